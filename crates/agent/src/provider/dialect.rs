//! The choices in a request on which servers of one format differ, and how a server's refusal corrects them.

use pinard_api::{ModelSettings, model::Request};

use super::{formats::Format, signs};

const LEAST_OUTPUT: u64 = 1000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Dialect {
    pub output_limit: Option<u64>,
    pub is_streamed: bool,
    /// Whether the limit is called `max_completion_tokens`, and not `max_tokens`.
    pub says_completion_tokens: bool,
    /// Whether to send `stream_options`.
    pub asks_for_usage: bool,
    /// Whether to ask for encrypted reasoning.
    pub asks_for_reasoning: bool,
}

impl Dialect {
    /// What to try first.
    pub fn usual(format: Format, model: &str, settings: ModelSettings) -> Self {
        let share = settings.context_window.map_or(u64::MAX, |window| window / 4);
        let usual = format.usual_output_limit(model).map(|tokens| tokens.min(share));
        Self {
            output_limit: settings.max_output_tokens.or(usual),
            is_streamed: true,
            says_completion_tokens: ["gpt-5", "gpt-6", "o1", "o3", "o4"].iter().any(|it| model.starts_with(it)),
            asks_for_usage: true,
            asks_for_reasoning: true,
        }
    }

    /// What to try after `refusal`, if that is about one of these choices. Each step gives something up for good.
    pub fn after(self, refusal: &str, request: &Request, settings: ModelSettings) -> Option<Self> {
        let said = refusal.to_lowercase();
        let mentions = |words: &[&str]| words.iter().any(|word| said.contains(word));
        let is_too_long = signs::is_too_long(refusal);
        let next = if mentions(&["max_completion_tokens' instead", "use max_completion_tokens"]) {
            Self { says_completion_tokens: true, ..self }
        } else if mentions(&["stream_options", "include_usage"]) {
            Self { asks_for_usage: false, ..self }
        } else if mentions(&["encrypted content is not supported"]) {
            Self { asks_for_reasoning: false, ..self }
        } else if signs::is_about_streaming(refusal) {
            Self { is_streamed: false, ..self }
        } else {
            let limit = self.output_limit.filter(|it| settings.max_output_tokens.is_none() && *it > LEAST_OUTPUT)?;
            // Some servers count the limit against the window. Where the request is most of the sum, that must shrink.
            let is_counted = said.contains(&limit.to_string()) || request.messages.len() == 1;
            let is_to_blame = if is_too_long {
                is_counted && limit > request.estimated_tokens() / 2
            } else {
                signs::is_about_the_output_limit(refusal)
            };
            Self { output_limit: Some(if is_to_blame { limit / 2 } else { limit }), ..self }
        };
        (next != self).then_some(next)
    }
}
