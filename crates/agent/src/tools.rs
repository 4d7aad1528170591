//! The shell and file tools.

mod files;
mod pattern;
mod search;
mod text_file;

use std::time::Duration;

use async_trait::async_trait;
use pinard_types::{TaskError, action::Tool};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use self::files::READ_LINES;
use crate::conversation::ANSWER_LIMIT;

/// Leaves room for the line that follows a tool's output.
const OUTPUT_LIMIT: usize = ANSWER_LIMIT - 1000;
const COMMAND_SECONDS: u64 = 600;
/// Linux takes no argument over 128 KiB.
const COMMAND_BYTES: usize = 120_000;

/// The place where an agent works. Each method acts inside the sandbox, and ends when the task is cancelled.
#[async_trait]
pub trait Workspace: Send + Sync {
    /// Runs a shell command, and keeps `limit` bytes of its output: the start and the end.
    async fn bash(&self, command: &str, timeout: Duration, limit: usize) -> Result<CommandOutput, ToolError>;

    /// A whole file. None if there is no such file.
    async fn read(&self, path: &str) -> Result<Option<Vec<u8>>, ToolError>;

    /// Creates a file and the folders above it, or replaces one whole or not at all.
    async fn write(&self, path: &str, content: &[u8]) -> Result<Written, ToolError>;
}

/// What is known of a file that has been written.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Written {
    /// Git ignores it by a rule of this clone's, which the project's own files do not show.
    pub is_excluded: bool,
}

/// What a shell command gave.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CommandOutput {
    /// Both streams, as they were written.
    pub text: String,
    /// None if it ran out of time.
    pub exit_code: Option<i32>,
}

/// Why a tool gave nothing.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ToolError {
    /// The model is told this, and goes on.
    Told(String),
    /// The task cannot go on.
    Fatal(TaskError),
}

#[derive(Deserialize)]
struct Bash {
    command: String,
    timeout_seconds: Option<u64>,
}

pub(crate) fn definitions() -> Vec<Tool> {
    let tool = |name: &str, description: &str, properties: Value, required: &[&str]| Tool {
        name: name.into(),
        description: description.into(),
        parameters: json!({"type": "object", "properties": properties, "required": required}),
    };
    let text = json!({"type": "string"});
    let path = json!({"type": "string", "description": "Relative to the working folder."});
    let number = |description: String| json!({"type": "integer", "minimum": 1, "description": description});
    vec![
        tool(
            "bash",
            "Run a shell command in the working folder. Each call starts afresh: the folder, variables, background \
             processes and /tmp do not carry over, while the working folder's and $HOME's files do. There is no \
             input. Long output keeps its start and end.",
            json!({"command": text, "timeout_seconds": number(format!("Default: {COMMAND_SECONDS}."))}),
            &["command"],
        ),
        tool(
            "read",
            "Read a text file, or some lines of it.",
            json!({
                "path": path,
                "offset": number("The first line to read, counting from 1.".into()),
                "limit": number(format!("How many lines to read. Default: {READ_LINES}.")),
            }),
            &["path"],
        ),
        tool(
            "write",
            "Create or replace a file. Missing folders are created. A file that exists keeps its line endings and byte \
             order mark.",
            json!({"path": path, "content": text}),
            &["path", "content"],
        ),
        tool(
            "edit",
            "Replace `old` with `new` in a file. `old` must match exactly, whitespace included, and only once. \
             Write line breaks as LF: the file keeps its own line endings and encoding.",
            json!({"path": path, "old": text, "new": text}),
            &["path", "old", "new"],
        ),
        tool(
            "search",
            "Find the lines that match `pattern`, as path:line:text. Without a pattern, list files. What .gitignore \
             names is left out.",
            json!({
                "pattern": {"type": "string", "description": "A regular expression."},
                "glob": {"type": "string", "description": "Only such files, like *.{js,ts} or src/**/test_*.py."},
                "path": path,
                "ignore_case": {"type": "boolean"},
            }),
            &[],
        ),
    ]
}

/// Carries out a call. None if it names no tool of this module.
pub(crate) async fn call(workspace: &dyn Workspace, name: &str, args: &Value) -> Option<Result<String, ToolError>> {
    Some(match name {
        "bash" => bash(workspace, args).await,
        "read" => files::read(workspace, args).await,
        "write" => files::write(workspace, args).await,
        "edit" => files::edit(workspace, args).await,
        "search" => search::search(workspace, args).await,
        _ => return None,
    })
}

fn parse<T: DeserializeOwned>(args: &Value) -> Result<T, ToolError> {
    T::deserialize(args).map_err(|error| ToolError::Told(format!("wrong arguments: {error}")))
}

/// Runs a command, unless no shell could be started with it.
async fn run(
    workspace: &dyn Workspace,
    command: &str,
    timeout: Duration,
    limit: usize,
) -> Result<CommandOutput, ToolError> {
    if command.contains('\0') {
        return Err(ToolError::Told("the arguments hold a NUL character; write it as an escape".into()));
    }
    if command.len() > COMMAND_BYTES {
        return Err(ToolError::Told("the command is too long; put its text in a file with write".into()));
    }
    workspace.bash(command, timeout, limit).await
}

async fn bash(workspace: &dyn Workspace, args: &Value) -> Result<String, ToolError> {
    let Bash { command, timeout_seconds } = parse(args)?;
    let seconds = timeout_seconds.filter(|seconds| *seconds > 0).unwrap_or(COMMAND_SECONDS);
    let CommandOutput { text, exit_code } =
        run(workspace, &command, Duration::from_secs(seconds), OUTPUT_LIMIT).await?;
    let ending = match exit_code {
        Some(0) => return Ok(text),
        Some(code) => format!("[exit code {code}]"),
        None => format!("[stopped after {seconds} s; set timeout_seconds if it needs longer]"),
    };
    Ok(format!("{}\n{ending}", text.trim_end()).trim_start_matches('\n').to_owned())
}
