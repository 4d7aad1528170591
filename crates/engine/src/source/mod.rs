//! A process's files: their paths, their labels, and a run's own copy.

mod imports;
mod label;
mod pin;

pub use imports::{candidates, check_path, follow, is_relative};
pub use label::{is_same_code, labelled, labels};
pub use pin::{Pin, unpack, unpacked_path};
