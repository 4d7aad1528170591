//! What `git`, `glab` and `aoc` can do inside the sandbox.
