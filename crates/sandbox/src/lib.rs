//! Starts, confines and ends OS processes.
