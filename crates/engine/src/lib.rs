//! Runs a JavaScript process against a journal.
//!
//! A process sees only its inputs, a seed and its steps' results, each with the time at which it came. The journal
//! holds all of these in order, so giving them to the process again brings it to the very same point.
//!
//! From the inside out: `script` is QuickJS with the modules under `js/`; `journal` is the file, `record` its lines
//! and `history` their meaning; `replay` brings a script up to a history; `run` takes it on from there, a turn at a
//! time; and `drive` carries out what each turn asks for.

mod checks;
mod drive;
mod engine;
mod error;
mod gather;
mod history;
mod host;
mod inspect;
mod journal;
mod limits;
mod plan;
mod pool;
mod record;
mod repair;
mod replay;
mod run;
mod run_dir;
mod schema;
mod script;
mod source;
mod summary;
#[cfg(test)]
mod tests;
mod transcript;

pub use drive::Driven;
pub use engine::{Engine, NewRun};
pub use error::EngineError;
pub use gather::{gather, gather_file, gather_file_from};
pub use host::{Host, Progress, StepRequest, StepWork};
pub use journal::FORMAT as JOURNAL_FORMAT;
pub use limits::{
    Limits, MAX_COMPUTE_TIME, MAX_LOG_BYTES, MAX_MEMORY_BYTES, MAX_STACK_BYTES, MAX_STEPS, MAX_VALUE_BYTES,
    MAX_VALUE_DEPTH,
};
pub use repair::Rewound;
pub use run::Answers;
pub use run_dir::RunDir;
pub use summary::{Ending, LogLine, StepKind, StepSummary, Summary};

/// The TypeScript declarations of `@a5c-ai/babysitter-sdk`, for authors' editors.
pub const TYPE_DECLARATIONS: &str = include_str!("../js/babysitter-sdk.d.ts");
