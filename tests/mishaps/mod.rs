//! Trouble on the daemon's own machine.
