//! The records of the REST API and of webhooks, with every field that GitHub's description requires.

mod accounts;
mod ci;
mod issues;
mod pulls;
mod repositories;

use jiff::Timestamp;
use serde_json::{Value, json};

pub(super) use self::{accounts::*, ci::*, issues::*, pulls::*, repositories::*};
use crate::world::World;

/// In whole seconds.
pub(super) fn time(time: impl Into<Option<Timestamp>>) -> Value {
    json!(time.into().map(|time| time.strftime("%FT%TZ").to_string()))
}

/// `base` with the fields of `more`.
pub(super) fn with(mut base: Value, more: Value) -> Value {
    if let (Some(base), Value::Object(more)) = (base.as_object_mut(), more) {
        base.extend(more);
    }
    base
}

pub(super) fn api_url(world: &World) -> String {
    format!("{}/api/v3", world.url)
}

pub(super) fn repo_url(world: &World, project: usize) -> String {
    format!("{}/repos/{}", api_url(world), world.projects[project].path)
}

/// A field `NAME_url` for each name, whose address is `base/PATH`.
fn links(base: &str, paths: &[(&str, &str)]) -> Value {
    Value::Object(paths.iter().map(|(name, path)| (format!("{name}_url"), format!("{base}/{path}").into())).collect())
}
