//! Running one job's script in a fresh checkout, and writing its log as the forge's runner does.

use std::sync::Arc;

use pinard_sandbox::{Command, Confinement, Ending, Kind, Output};
use tokio_util::sync::CancellationToken;

use super::{config::JobSpec, steps};
use crate::git::Repo;
use crate::observed::blocking;
use crate::{Forge, Options};

const MAX_LOG_BYTES: usize = 100 << 20;

pub(crate) struct JobRun {
    pub id: u64,
    pub pipeline_id: u64,
    pub spec: Arc<JobSpec>,
    pub sha: String,
    pub ref_name: String,
    pub repo: Repo,
    pub options: Options,
    pub forced_failure: Option<String>,
    pub cancel: CancellationToken,
}

pub(crate) struct Report {
    pub log: Vec<u8>,
    pub failure_reason: Option<String>,
}

pub(crate) async fn run(job: JobRun) -> Report {
    let mut output = None;
    let failure = match &job.forced_failure {
        Some(reason) => Some((reason.as_str(), format!(" (system failure): {}", reason.replace('_', " ")))),
        None => match execute(&job, &mut output).await {
            Ok(Ending::Exited(0)) => None,
            Ok(Ending::Exited(code)) => Some(("script_failure", format!(": exit code {code}"))),
            Ok(Ending::Cancelled | Ending::Exceeded(_)) => Some(("unknown_failure", ": canceled".into())),
            Ok(Ending::TimedOut) => {
                let limit = job.options.job_timeout;
                Some(("job_execution_timeout", format!(": execution took longer than {limit:?}")))
            }
            Err(cause) => Some(("runner_system_failure", format!(" (system failure): {cause}"))),
        },
    };
    let (reason, now) = (failure.as_ref().map(|(reason, _)| *reason), (job.options.now)());
    if job.options.forge == Forge::GitHub {
        return Report {
            log: steps::log(&output.unwrap_or_default(), reason, now),
            failure_reason: reason.map(Into::into),
        };
    }
    let mut log = b"\x1b[0KRunning with gitlab-runner (simulated)\x1b[0;m\n".to_vec();
    if let Some(output) = output {
        let fetched =
            format!("\x1b[32;1mChecking out {} as detached HEAD (ref is {})...\x1b[0;m\n", &job.sha[..8], job.ref_name);
        section(&job, &mut log, "get_sources", "Getting source from Git repository", fetched.as_bytes());
        section(&job, &mut log, "step_script", "Executing \"step_script\" stage of the job script", &output);
    }
    match &failure {
        Some((_, detail)) => log.extend(format!("\x1b[31;1mERROR: Job failed{detail}\n\x1b[0;m\n").bytes()),
        None => log.extend(b"\x1b[32;1mJob succeeded\x1b[0;m\n"),
    }
    Report { log: stamped(&log, now), failure_reason: reason.map(Into::into) }
}

/// The runner puts a time and a stream before each line. It breaks one at a carriage return, and marks the rest `+`.
fn stamped(log: &[u8], time: jiff::Timestamp) -> Vec<u8> {
    let (mut stamped, mut mark) = (vec![], ' ');
    for part in log.split_inclusive(|byte| matches!(byte, b'\r' | b'\n')) {
        stamped.extend(format!("{time:.6} 01O{mark}").bytes());
        stamped.extend(part.strip_suffix(b"\n").unwrap_or(part));
        stamped.push(b'\n');
        mark = if part.ends_with(b"\n") { ' ' } else { '+' };
    }
    stamped
}

async fn execute(
    job: &JobRun,
    output: &mut Option<Vec<u8>>,
) -> Result<Ending, Box<dyn std::error::Error + Send + Sync>> {
    let build = tempfile::Builder::new().prefix("job-").tempdir_in(&job.options.dir)?;
    let (home, checkout) = (build.path().join("home"), build.path().join("project"));
    std::fs::create_dir(&home)?;
    std::fs::create_dir(&checkout)?;
    let (repo, sha, dir) = (job.repo.clone(), job.sha.clone(), checkout.clone());
    blocking(move || repo.check_out(&sha, &dir)).await.map_err(|failure| failure.text())?;

    let (id, run, name, dir) =
        (job.id.to_string(), job.pipeline_id.to_string(), &job.spec.name, checkout.to_string_lossy());
    let (script, variables): (_, Vec<(&str, &str)>) = match job.options.forge {
        Forge::GitLab => (
            script(&job.spec.script),
            vec![
                ("CI_JOB_ID", &id),
                ("CI_JOB_NAME", name),
                ("CI_JOB_STAGE", &job.spec.stage),
                ("CI_PIPELINE_ID", &run),
                ("CI_PROJECT_DIR", &dir),
            ],
        ),
        Forge::GitHub => (
            steps::script(&job.spec.steps),
            vec![("GITHUB_JOB", name), ("GITHUB_RUN_ID", &run), ("GITHUB_WORKSPACE", &dir)],
        ),
    };
    let mut command = Command::shell(&script, &checkout);
    command.env = job.spec.variables.clone();
    command.env.extend(variables.iter().map(|(name, value)| (name.to_string(), value.to_string())));
    (command.timeout, command.cancel) = (Some(job.options.job_timeout), job.cancel.clone());
    command.output_limit = MAX_LOG_BYTES;
    let kind = if job.options.confine_jobs { Kind::Bubblewrap } else { Kind::None };
    let confinement = Confinement { writable: vec![checkout], ..Confinement::new(kind, home) };
    let Output { ending, stdout, stderr } = confinement.run(command).await?;
    *output =
        Some([stdout, stderr].map(|stream| stream.whole().unwrap_or_else(|| stream.text().into_bytes())).concat());
    Ok(ending)
}

/// One shell runs all lines, echoing each, and stops at the first that fails.
fn script(lines: &[String]) -> String {
    let step = |line: &String| {
        let shown = match line.trim_end().split_once('\n') {
            Some((first, _)) => format!("{first} # collapsed multi-line command"),
            None => line.trim_end().into(),
        };
        format!("printf '\\033[32;1m$ %s\\033[0;m\\n' {}\n{line}\n", shlex::try_quote(&shown).unwrap_or_default())
    };
    format!("exec 2>&1\nset -e\n{}", lines.iter().map(step).collect::<String>())
}

fn section(job: &JobRun, log: &mut Vec<u8>, name: &str, heading: &str, content: &[u8]) {
    let time = (job.options.now)().as_second();
    log.extend(format!("section_start:{time}:{name}\r\x1b[0K\x1b[0K\x1b[36;1m{heading}\x1b[0;m\x1b[0;m\n").bytes());
    log.extend(content);
    log.extend(format!("section_end:{time}:{name}\r\x1b[0K").bytes());
}
