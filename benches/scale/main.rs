//! Measures a daemon with many runs.

fn main() {}
