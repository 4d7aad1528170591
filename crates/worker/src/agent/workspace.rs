//! What the built-in agent's tools do in the sandbox.

use std::time::Duration;

use async_trait::async_trait;
use pinard_agent::{CommandOutput, ToolError, Workspace, Written};
use pinard_sandbox::{Command, Ending, Output};
use pinard_types::{TaskError, TaskErrorKind};

use crate::{own_commands::CommandResult, shell::with_lines, task_environment::TaskEnvironment};

const FILE_LIMIT: usize = 16 << 20;

const BASH: &str = r#"exec 2>&1; command -v bash >/dev/null && exec bash -c -- "$1"; exec /bin/sh -c -- "$1""#;

const NO_SUCH_FILE: i32 = 66;
const READ: &str = r#"[ -e "$1" ] || exit 66
[ -f "$1" ] || { echo "$1 is not a regular file" >&2; exit 1; }
exec head -c "$2" -- "$1""#;

const WRITE: &str = include_str!("write.sh");

impl TaskEnvironment {
    async fn tool(&self, command: Command) -> Result<Output, ToolError> {
        self.run(command).await.map_err(tool_error)
    }
}

fn tool_error(error: TaskError) -> ToolError {
    if error.kind == TaskErrorKind::Failed { ToolError::Told(error.message) } else { ToolError::Fatal(error) }
}

fn succeeded(failure: &str, output: Output) -> Result<Output, ToolError> {
    if output.success() {
        return Ok(output);
    }
    Err(ToolError::Told(format!("{failure}: {}", output.stderr.text().trim())))
}

#[async_trait]
impl Workspace for TaskEnvironment {
    async fn bash(&self, command: &str, timeout: Duration, limit: usize) -> Result<CommandOutput, ToolError> {
        let command = self.command(&["/bin/sh", "-c", BASH, "sh", command]);
        let command = Command { timeout: Some(timeout), output_limit: limit, ..command };
        let CommandResult { output, refusals, exceeded } = self.run_own(command, None).await.map_err(tool_error)?;
        if let Some(error) = exceeded.or((output.ending == Ending::Cancelled).then(TaskError::cancelled)) {
            return Err(ToolError::Fatal(error));
        }
        let exit_code = if let Ending::Exited(code) = output.ending { Some(code) } else { None };
        Ok(CommandOutput { text: with_lines(output.stdout.text(), &refusals), exit_code })
    }

    async fn read(&self, path: &str) -> Result<Option<Vec<u8>>, ToolError> {
        let command = self.script(READ, &[path, &(FILE_LIMIT + 1).to_string()]);
        let output = self.tool(Command { output_limit: FILE_LIMIT, ..command }).await?;
        if output.ending == Ending::Exited(NO_SUCH_FILE) {
            return Ok(None);
        }
        let bytes = succeeded(&format!("cannot read {path}"), output)?.stdout.whole();
        bytes.map(Some).ok_or_else(|| ToolError::Told(format!("{path} is too large for this tool; use bash")))
    }

    async fn write(&self, path: &str, content: &[u8]) -> Result<Written, ToolError> {
        let command = self.script(WRITE, &[path, &content.len().to_string()]);
        let output = self.tool(Command { stdin: Some(content.to_vec()), ..command }).await?;
        let output = succeeded(&format!("{path} is unchanged, since it cannot be written"), output)?;
        Ok(Written { is_excluded: output.stdout.text() == "excluded\n" })
    }
}
