//! Mirrors, bundles and pushes.
