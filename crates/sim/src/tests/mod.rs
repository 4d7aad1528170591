//! The simulator, tested over real HTTP and with real git.
