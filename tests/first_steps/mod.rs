//! Setting up, checking the set-up, and running the daemon as a service.

mod doctor;
mod guide;
mod init;
mod references;
mod schema;
mod service;

use crate::world::Home;

/// Stops the daemon that a story has started in the background, however the story ends.
struct Background<'a>(&'a Home);

impl Drop for Background<'_> {
    fn drop(&mut self) {
        _ = self.0.command(&["daemon", "stop"]).as_std_mut().output();
    }
}
