//! Removing what old runs have left.
