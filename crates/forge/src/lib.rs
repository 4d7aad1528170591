//! What Pinard needs of a forge, in terms that belong to none.
//!
//! An adapter implements [`Forge`], [`Repo`] and [`Dialect`]. It turns its forge's answers into these records once, so
//! that no rule reads a wire format.

pub mod log;
pub mod workflows;

mod access;
mod ci;
mod comments;
mod dialect;
mod error;
mod forge;
mod issues;
mod local;
mod merge_requests;
mod pipelines;
mod safe_text;
mod task_api;

pub use access::*;
pub use ci::Pipelines;
pub use comments::*;
pub use dialect::*;
pub use error::{Error, ErrorKind, Result, optional, unless_denied};
pub use forge::{Forge, GitLogin, Hint, Mention, Repo, Subject};
pub use issues::*;
pub use local::{LocalGit, Memo};
pub use merge_requests::*;
pub use pipelines::*;
pub use safe_text::{Marker, SafeText, code_in};
pub use task_api::*;
