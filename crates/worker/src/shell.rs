//! Shell tasks.

use std::{path::PathBuf, time::Duration};

use pinard_sandbox::{Command, Ending};
use pinard_types::{ShellOutput, ShellSpec, TaskError};
use serde_json::{Value, json};

use crate::{own_commands::CommandResult, task_environment::TaskEnvironment};

/// As the `timeout` program reports it.
const TIMED_OUT: i32 = 124;

pub(crate) async fn run(
    environment: &TaskEnvironment,
    spec: &ShellSpec,
    timeout: Duration,
) -> Result<Value, TaskError> {
    let argv: Vec<&str> = match &spec.args {
        Some(args) => [&spec.command].into_iter().chain(args).map(String::as_str).collect(),
        None => vec!["/bin/sh", "-c", "--", &spec.command],
    };
    let mut command =
        Command { cwd: cwd(environment, spec.cwd.as_deref())?, timeout: Some(timeout), ..environment.command(&argv) };
    command.env.extend(spec.env.clone());
    let CommandResult { output, refusals, exceeded } = environment.run_own(command, None).await?;
    exceeded.map_or(Ok(()), Err)?;
    let (stdout, mut stderr) = (output.stdout.text(), with_lines(output.stderr.text(), &refusals));
    let (success, exit_code) = match output.ending {
        Ending::Exited(code) => (code == spec.expected_exit_code, code),
        Ending::Cancelled => return Err(TaskError::cancelled()),
        Ending::TimedOut | Ending::Exceeded(_) => {
            stderr = with_lines(stderr, &format!("The command timed out after {timeout:?} and was stopped.\n"));
            (false, TIMED_OUT)
        }
    };
    Ok(json!(ShellOutput { success, exit_code, stdout, stderr }))
}

/// A command's output with Pinard's own words below it.
pub(crate) fn with_lines(output: String, lines: &str) -> String {
    let gap = if lines.is_empty() || output.is_empty() || output.ends_with('\n') { "" } else { "\n" };
    output + gap + lines
}

fn cwd(environment: &TaskEnvironment, wanted: Option<&str>) -> Result<PathBuf, TaskError> {
    let Some(wanted) = wanted else { return Ok(environment.dir.clone()) };
    let found = environment.dir.join(wanted).canonicalize().ok();
    found
        .filter(|folder| folder.starts_with(&environment.dir) && folder.is_dir())
        .ok_or_else(|| TaskError::failed(format!("the task's cwd {wanted:?} is not a folder within the worktree")))
}
