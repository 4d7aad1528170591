//! A process's files: finding them, and keeping a run's own copy.

mod gather;
mod imports;
mod pin;

pub use gather::{gather, gather_file};
pub use imports::{candidates, check_path, is_relative};
pub use pin::{Pin, unpack, unpacked_path};
