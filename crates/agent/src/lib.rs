//! The built-in agent: a tool loop around a model.
