//! Signing a commit with an SSH key, as git does with `gpg.format=ssh`.

use std::{path::Path, process::Stdio};

use tokio::{io::AsyncWriteExt, process::Command};

use crate::GitError;

/// The signature for a commit as git stores it.
pub async fn sign(key: &Path, commit: &[u8]) -> Result<String, GitError> {
    let failed =
        |said: &dyn std::fmt::Display| GitError::NotSigned { key: key.into(), said: said.to_string().trim().into() };
    let program = which::which("ssh-keygen").map_err(|_| failed(&"there is no ssh-keygen on the PATH"))?;
    let mut command = Command::new(program);
    // With no way to ask, a key with a passphrase fails at once.
    command
        .args(["-Y", "sign", "-n", "git", "-f"])
        .arg(key)
        .env_clear()
        .envs([("SSH_ASKPASS_REQUIRE", "force"), ("SSH_ASKPASS", "/bin/false")]);
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .map_err(|it| failed(&it))?;
    if let Some(mut stdin) = child.stdin.take() {
        // If it stops reading, its own message says why.
        let _ = stdin.write_all(commit).await;
    }
    let output = child.wait_with_output().await.map_err(|it| failed(&it))?;
    if !output.status.success() {
        return Err(failed(&String::from_utf8_lossy(&output.stderr)));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into())
}
