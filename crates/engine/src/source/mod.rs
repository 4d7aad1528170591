//! A process's files: finding them, and keeping a run's own copy.

mod gather;
mod imports;
mod label;
mod pin;

pub use gather::{gather, gather_file, gather_file_from};
pub use imports::{candidates, check_path, is_relative};
pub use label::{is_same_code, labels};
pub use pin::{Pin, unpack, unpacked_path};
