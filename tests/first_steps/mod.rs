//! Setting up, checking the set-up, and running the daemon as a service.
