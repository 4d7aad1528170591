//! What an agent should have seen and could not. People will assume that it has, unless they are told.

use std::fmt;

use crate::{Effect, Origin, digest, texts};

/// Something that could not be read.
#[derive(Debug)]
pub struct Unread {
    pub what: String,
    /// A clause.
    pub why: String,
}

impl Unread {
    /// A job's log that the forge keeps to itself.
    pub fn log(job: u64, forge: &str) -> Self {
        Self { what: format!("the log of job {job}"), why: format!("{forge} does not show it to me") }
    }

    /// A picture that the provider turned down.
    pub fn picture() -> Self {
        Self { what: "an attached picture".into(), why: "my model did not take it".into() }
    }

    /// The note that says so, once for each run.
    pub fn note(&self, origin: &Origin) -> Option<Effect> {
        let origin = Origin { scope: origin.run.as_ref()?.to_string(), ..origin.clone() };
        origin.note(format!("unread/{}", digest(&self.what)), texts::unread(&self.what, &self.why))
    }
}

impl fmt::Display for Unread {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} cannot be read: {}. Go on without it", self.what, self.why)
    }
}
