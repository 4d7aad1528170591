//! Finds out whether bubblewrap works here.

use std::time::Duration;

use crate::{Command, Confinement, Kind, SandboxError, unavailable::refused};

/// Runs a trivial command under that kind of confinement. The error gives the cause and the remedy.
pub async fn probe(kind: Kind) -> Result<(), SandboxError> {
    let command = Command { timeout: Some(Duration::from_secs(60)), ..Command::shell(":", "/") };
    // A folder that does not exist is not mounted, so the probe may write nothing.
    let output = Confinement::new(kind, "/dev/null/home").run(command).await?;
    if output.success() {
        return Ok(());
    }
    Err(refused(&format!("a trivial command ended as {:?} {}", output.ending, output.stderr.text())))
}
