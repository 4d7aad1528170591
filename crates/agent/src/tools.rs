//! The shell and file tools.

mod search;

use std::time::Duration;

use async_trait::async_trait;
use pinard_api::{TaskError, action::Tool};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::conversation::ANSWER_LIMIT;

/// Leaves room for the line that follows a tool's output.
const OUTPUT_LIMIT: usize = ANSWER_LIMIT - 1000;
const READ_LINES: usize = 2000;
const COMMAND_SECONDS: u64 = 600;
/// Linux takes no argument over 128 KiB.
const COMMAND_BYTES: usize = 120_000;

/// The place where an agent works. Each method acts inside the sandbox, and ends when the task is cancelled.
#[async_trait]
pub trait Workspace: Send + Sync {
    /// Runs a shell command, and keeps `limit` bytes of its output: the start and the end.
    async fn bash(&self, command: &str, timeout: Duration, limit: usize) -> Result<CommandOutput, ToolError>;

    /// A whole file.
    async fn read(&self, path: &str) -> Result<Vec<u8>, ToolError>;

    /// Creates or replaces a file, and the folders above it.
    async fn write(&self, path: &str, content: &[u8]) -> Result<(), ToolError>;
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

#[derive(Deserialize)]
struct Read {
    #[serde(alias = "file_path")]
    path: String,
    offset: Option<usize>,
    limit: Option<usize>,
}

#[derive(Deserialize)]
struct Write {
    #[serde(alias = "file_path")]
    path: String,
    content: String,
}

#[derive(Deserialize)]
struct Edit {
    #[serde(alias = "file_path")]
    path: String,
    #[serde(alias = "old_string")]
    old: String,
    #[serde(alias = "new_string")]
    new: String,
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
            "Create or replace a file. Missing folders are created.",
            json!({"path": path, "content": text}),
            &["path", "content"],
        ),
        tool(
            "edit",
            "Replace `old` with `new` in a file. `old` must match exactly, whitespace included, and only once.",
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
        "read" => read(workspace, args).await,
        "write" => write(workspace, args).await,
        "edit" => edit(workspace, args).await,
        "search" => search::search(workspace, args).await,
        _ => return None,
    })
}

fn parse<T: DeserializeOwned>(args: &Value) -> Result<T, ToolError> {
    T::deserialize(args).map_err(|error| ToolError::Told(format!("wrong arguments: {error}")))
}

/// Runs a command, unless no shell could be started with it.
async fn run(workspace: &dyn Workspace, command: &str, timeout: Duration) -> Result<CommandOutput, ToolError> {
    if command.contains('\0') {
        return Err(ToolError::Told("the arguments hold a NUL character; write it as an escape".into()));
    }
    if command.len() > COMMAND_BYTES {
        return Err(ToolError::Told("the command is too long; put its text in a file with write".into()));
    }
    workspace.bash(command, timeout, OUTPUT_LIMIT).await
}

async fn bash(workspace: &dyn Workspace, args: &Value) -> Result<String, ToolError> {
    let Bash { command, timeout_seconds } = parse(args)?;
    let seconds = timeout_seconds.filter(|seconds| *seconds > 0).unwrap_or(COMMAND_SECONDS);
    let CommandOutput { text, exit_code } = run(workspace, &command, Duration::from_secs(seconds)).await?;
    let ending = match exit_code {
        Some(0) => return Ok(text),
        Some(code) => format!("[exit code {code}]"),
        None => format!("[stopped after {seconds} s; set timeout_seconds if it needs longer]"),
    };
    Ok(format!("{}\n{ending}", text.trim_end()).trim_start_matches('\n').to_owned())
}

async fn read(workspace: &dyn Workspace, args: &Value) -> Result<String, ToolError> {
    let Read { path, offset, limit } = parse(args)?;
    let bytes = workspace.read(&path).await?;
    if bytes.contains(&0) {
        return Err(ToolError::Told(format!("{path} is a binary file of {} bytes", bytes.len())));
    }
    excerpt(&String::from_utf8_lossy(&bytes), offset.unwrap_or(1), limit.unwrap_or(READ_LINES)).map_err(ToolError::Told)
}

async fn write(workspace: &dyn Workspace, args: &Value) -> Result<String, ToolError> {
    let Write { path, content } = parse(args)?;
    workspace.write(&path, content.as_bytes()).await?;
    Ok(format!("Wrote {} bytes to {path}.", content.len()))
}

async fn edit(workspace: &dyn Workspace, args: &Value) -> Result<String, ToolError> {
    let Edit { path, old, new } = parse(args)?;
    let text = String::from_utf8(workspace.read(&path).await?)
        .map_err(|_| ToolError::Told(format!("{path} is not UTF-8 text; change it with bash")))?;
    let edited =
        replace_once(&text, &old, &new).map_err(|why| ToolError::Told(format!("{path} is unchanged: {why}")))?;
    workspace.write(&path, edited.as_bytes()).await?;
    Ok(format!("Edited {path}."))
}

/// Whole lines from `first` on, as many as fit, and how to get the rest.
fn excerpt(text: &str, first: usize, limit: usize) -> Result<String, String> {
    let (skipped, total) = (first.saturating_sub(1), text.split_inclusive('\n').count());
    if skipped > 0 && skipped >= total {
        return Err(format!("the file has only {total} lines"));
    }
    let (mut excerpt, mut last) = (String::new(), skipped);
    for line in text.split_inclusive('\n').skip(skipped).take(limit.max(1)) {
        if last > skipped && excerpt.len() + line.len() > OUTPUT_LIMIT {
            break;
        }
        excerpt += line;
        last += 1;
    }
    if last < total {
        excerpt += &format!("[lines {} to {last} of {total}; go on with offset {}]", skipped + 1, last + 1);
    }
    Ok(excerpt)
}

fn replace_once(text: &str, old: &str, new: &str) -> Result<String, &'static str> {
    match (text.find(old), text.rfind(old)) {
        _ if old.is_empty() => Err("`old` is empty; use write to create a file"),
        (Some(first), Some(last)) if first == last => Ok(text.replacen(old, new, 1)),
        (Some(_), _) => Err("`old` occurs more than once; include more of the lines around it"),
        // Models write LF whatever they have read.
        _ if !old.contains('\r') && old.contains('\n') && text.contains("\r\n") => {
            replace_once(text, &old.replace('\n', "\r\n"), &new.replace("\r\n", "\n").replace('\n', "\r\n"))
        }
        _ => Err("`old` does not occur in it; read the file again and copy the text exactly"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_needs_exactly_one_match() {
        assert_eq!(replace_once("a b c", "b", "x").unwrap(), "a x c");
        assert_eq!(replace_once("a\r\nb\r\n", "a\nb", "x\ny").unwrap(), "x\r\ny\r\n");
        assert!(replace_once("aaa", "aa", "x").unwrap_err().contains("more than once"));
        assert!(replace_once("a\r\n", "b\n", "x").unwrap_err().contains("does not occur"));
        assert!(replace_once("", "", "x").unwrap_err().contains("empty"));
    }

    #[test]
    fn a_partial_read_says_how_to_go_on() {
        assert_eq!(excerpt("a\nb\nc", 1, 9).unwrap(), "a\nb\nc");
        assert_eq!(excerpt("a\nb\nc", 2, 1).unwrap(), "b\n[lines 2 to 2 of 3; go on with offset 3]");
        assert_eq!(excerpt("a\nb\nc", 4, 1).unwrap_err(), "the file has only 3 lines");
        assert_eq!(excerpt("", 1, 9).unwrap(), "");
        let wide = format!("{}\n", "x".repeat(20_000)).repeat(5);
        assert!(excerpt(&wide, 1, 9).unwrap().ends_with("[lines 1 to 2 of 5; go on with offset 3]"));
    }
}
