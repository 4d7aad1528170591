//! Other agents than the built-in one, over the Agent Client Protocol.
