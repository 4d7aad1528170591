//! Agent tasks: the built-in agent with its tools in the sandbox, or an ACP agent.

mod external;

use std::time::Duration;

use async_trait::async_trait;
use pinard_agent::{Agent, Assignment, CommandOutput, Launch, ToolError, Workspace};
use pinard_api::{
    AgentWork, Attempt, Broker, Clock, Model, Task, TaskError, TaskErrorKind, TaskOutcome,
    model::{ModelError, Reply, Request},
};
use pinard_sandbox::{Command, Ending, Output};

use crate::{settings::User, site::Site};

const INSTRUCTION_FILES: [&str; 2] = ["VIGNE.md", "AGENTS.md"];
const FILE_LIMIT: usize = 16 << 20;

/// Prints the start of each file under its name. The second is often a link to the first.
const INSTRUCTIONS: &str = r#"for file do
    [ -f "$file" ] && { [ "$file" = "$1" ] || ! [ "$file" -ef "$1" ]; } || continue
    printf '## %s\n\n' "$file"; head -c 32000 "$file"
    [ "$(wc -c <"$file")" -le 32000 ] || printf '\n[cut here: read the file for the rest]'
    printf '\n\n'
done"#;

const BASH: &str = r#"exec 2>&1; command -v bash >/dev/null && exec bash -c -- "$1"; exec /bin/sh -c -- "$1""#;

const READ: &str = r#"[ ! -e "$1" ] || [ -f "$1" ] || { echo "$1 is not a regular file" >&2; exit 1; }
exec head -c "$2" -- "$1""#;

/// The content must arrive whole before the file is touched: a kill of the daemon looks like the end of the input.
const WRITE: &str = r#"[ ! -e "$1" ] || [ -f "$1" ] || { echo "$1 is not a regular file" >&2; exit 1; }
staged=$(mktemp) || exit; trap 'rm -f "$staged"' EXIT
cat >"$staged" && [ "$(wc -c <"$staged")" -eq "$2" ] && mkdir -p -- "$(dirname -- "$1")" && cat "$staged" >"$1""#;

/// What an agent task needs besides its site.
pub(crate) struct Surroundings<'a> {
    pub user: &'a User,
    pub model: &'a dyn Model,
    pub clock: &'a dyn Clock,
    pub broker: &'a dyn Broker,
}

pub(crate) async fn run(
    site: &Site,
    task: &Task,
    work: &AgentWork,
    timeout: Duration,
    with: Surroundings<'_>,
) -> TaskOutcome {
    let launch = match Launch::prepare(&work.agent, &task.sandbox, &with.user.variables) {
        Ok(launch) => launch,
        Err(problem) => return Err(TaskError::blocked(problem)).into(),
    };
    let limited = Site { cancel: site.cancel.child_token(), ..site.clone() };
    let working = async {
        let instructions = match instructions(&limited, &work.instructions).await {
            Ok(instructions) => instructions,
            Err(error) => return Err(error).into(),
        };
        let work = AgentWork { instructions, ..work.clone() };
        let assignment = Assignment { at: &task.at, id: &task.id, work: &work };
        if let Some(launch) = &launch {
            let outcome = external::run(&limited, launch, assignment, with.broker).await;
            return outcome.unwrap_or_else(|error| Err(error).into());
        }
        let funded = FundedModel { broker: with.broker, at: &task.at };
        let model = if work.funded { &funded } else { with.model };
        let agent = Agent { model, clock: with.clock, broker: with.broker, workspace: &limited };
        agent.run(assignment, &limited.cancel).await
    };
    tokio::pin!(working);
    // Cancelled rather than dropped, so that its processes are gone and its usage is known.
    if let Ok(outcome) = tokio::time::timeout(timeout, &mut working).await {
        let is_stopped = site.cancel.is_cancelled()
            && matches!(&outcome.result, Err(error) if matches!(error.kind, TaskErrorKind::Postponed { .. }));
        return if is_stopped { TaskOutcome { result: Err(TaskError::cancelled()), ..outcome } } else { outcome };
    }
    limited.cancel.cancel();
    let mut outcome = working.await;
    if outcome.result == Err(TaskError::cancelled()) && !site.cancel.is_cancelled() {
        let remedy = "raise its timeout or limits.task_timeout, or split the task";
        outcome.result = Err(TaskError::failed(format!("{} timed out after {timeout:?}; {remedy}", task.id)));
    }
    outcome
}

/// A colleague's model, which the daemon knows how to reach.
struct FundedModel<'a> {
    broker: &'a dyn Broker,
    at: &'a Attempt,
}

#[async_trait]
impl Model for FundedModel<'_> {
    async fn complete(&self, request: &Request) -> Result<Reply, ModelError> {
        self.broker.complete(self.at, request).await
    }
}

/// It runs even when there is nothing to read, so that a broken sandbox is found before a token is spent.
async fn instructions(site: &Site, given: &str) -> Result<String, TaskError> {
    let output = site.run(site.script(INSTRUCTIONS, &INSTRUCTION_FILES)).await?;
    Ok(format!("{}\n\n{}", given.trim(), output.stdout.text()).trim().to_owned())
}

impl Site {
    async fn tool(&self, command: Command) -> Result<Output, ToolError> {
        self.run(command).await.map_err(|error| match error.kind {
            TaskErrorKind::Failed => ToolError::Told(error.message),
            _ => ToolError::Fatal(error),
        })
    }

    async fn file_tool(&self, path: &str, command: Command) -> Result<Output, ToolError> {
        let output = self.tool(command).await?;
        if output.success() {
            return Ok(output);
        }
        Err(ToolError::Told(format!("cannot use {path}: {}", output.stderr.text().trim())))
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
        let output = self.file_tool(path, Command { output_limit: FILE_LIMIT, ..command }).await?;
        output
            .stdout
            .whole()
            .ok_or_else(|| ToolError::Told(format!("{path} is too large; look at parts of it with bash")))
    }

    async fn write(&self, path: &str, content: &[u8]) -> Result<(), ToolError> {
        let command = self.script(WRITE, &[path, &content.len().to_string()]);
        self.file_tool(path, Command { stdin: Some(content.to_vec()), ..command }).await.map(drop)
    }
}
