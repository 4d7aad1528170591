//! Carries out one task in a worktree, and snapshots it.
