//! What a tool gives its model.

use pinard_types::model::Image;
use serde_json::Value;

/// Words, and any pictures to look at.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Answer {
    pub text: String,
    pub images: Vec<Image>,
}

impl Answer {
    /// An action's result as JSON, with its `image` taken out to be shown as one.
    pub(crate) fn of_action(mut result: Value) -> Self {
        let image = result.as_object_mut().and_then(|fields| fields.shift_remove("image"));
        Self { text: result.to_string(), images: image.into_iter().flat_map(serde_json::from_value).collect() }
    }

    /// The words or the error, and the pictures.
    pub(crate) fn split(answer: Result<Self, String>) -> (Result<String, String>, Vec<Image>) {
        answer.map_or_else(|why| (Err(why), vec![]), |Self { text, images }| (Ok(text), images))
    }
}

impl From<String> for Answer {
    fn from(text: String) -> Self {
        Self { text, images: vec![] }
    }
}
