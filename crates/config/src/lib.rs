//! Reads and checks the YAML files.
