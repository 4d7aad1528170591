//! Forgetting what old runs have left.
