//! What the built-in agent's tools do in the sandbox.

use std::time::Duration;

use async_trait::async_trait;
use pinard_agent::{CommandOutput, ToolError, Workspace};
use pinard_api::TaskErrorKind;
use pinard_sandbox::{Command, Ending, Output};

use crate::site::Site;

const FILE_LIMIT: usize = 16 << 20;

const BASH: &str = r#"exec 2>&1; command -v bash >/dev/null && exec bash -c -- "$1"; exec /bin/sh -c -- "$1""#;

const READ: &str = r#"[ ! -e "$1" ] || [ -f "$1" ] || { echo "$1 is not a regular file" >&2; exit 1; }
exec head -c "$2" -- "$1""#;

const WRITE: &str = include_str!("write.sh");

impl Site {
    async fn tool(&self, command: Command) -> Result<Output, ToolError> {
        self.run(command).await.map_err(|error| match error.kind {
            TaskErrorKind::Failed => ToolError::Told(error.message),
            _ => ToolError::Fatal(error),
        })
    }

    async fn file_tool(&self, failure: &str, command: Command) -> Result<Output, ToolError> {
        let output = self.tool(command).await?;
        if output.success() {
            return Ok(output);
        }
        Err(ToolError::Told(format!("{failure}: {}", output.stderr.text().trim())))
    }
}

#[async_trait]
impl Workspace for Site {
    async fn bash(&self, command: &str, timeout: Duration, limit: usize) -> Result<CommandOutput, ToolError> {
        let command = self.command(&["/bin/sh", "-c", BASH, "sh", command]);
        let output = self.tool(Command { timeout: Some(timeout), output_limit: limit, ..command }).await?;
        let exit_code = if let Ending::Exited(code) = output.ending { Some(code) } else { None };
        Ok(CommandOutput { text: output.stdout.text(), exit_code })
    }

    async fn read(&self, path: &str) -> Result<Vec<u8>, ToolError> {
        let command = self.script(READ, &[path, &(FILE_LIMIT + 1).to_string()]);
        let output =
            self.file_tool(&format!("cannot read {path}"), Command { output_limit: FILE_LIMIT, ..command }).await?;
        output
            .stdout
            .whole()
            .ok_or_else(|| ToolError::Told(format!("{path} is too large; look at parts of it with bash")))
    }

    async fn write(&self, path: &str, content: &[u8]) -> Result<(), ToolError> {
        let command = self.script(WRITE, &[path, &content.len().to_string()]);
        self.file_tool(
            &format!("{path} is unchanged, since it cannot be written"),
            Command { stdin: Some(content.to_vec()), ..command },
        )
        .await
        .map(drop)
    }
}
