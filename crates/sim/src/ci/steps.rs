//! The script that runs a job's steps, and its log as the runner of GitHub Actions writes it.

use jiff::Timestamp;

use super::config::Step;

const STEP_MARK: &str = "##[group]Run ";
const ERROR_MARK: &str = "##[error]";

/// Each step has a shell of its own. One that `uses` an action does nothing, since the checkout is there already.
pub(super) fn script(steps: &[Step]) -> String {
    let quote = |text: &str| shlex::try_quote(text).unwrap_or_default().into_owned();
    let step = |step: &Step| {
        let shown = step.run.iter().flat_map(|run| run.lines()).map(|line| format!("\x1b[36;1m{line}\x1b[0m\n"));
        let heading = format!("##[group]{}\n{}##[endgroup]", step.heading, shown.collect::<String>());
        let variables: String =
            step.variables.iter().map(|(name, value)| quote(&format!("{name}={value}")) + " ").collect();
        let (run, ending) = (step.run.as_deref().unwrap_or(":"), if step.allow_failure { ":" } else { "exit $code" });
        format!(
            "printf '%s\\n' {}\nenv {variables}sh -e -c {} || {{\n\
             code=$?; echo \"{ERROR_MARK}Process completed with exit code $code.\"; {ending}\n}}\n",
            quote(&heading),
            quote(run)
        )
    };
    format!("exec 2>&1\n{}", steps.iter().map(step).collect::<String>())
}

/// It begins with a byte order mark, and each line with a time.
pub(super) fn log(output: &[u8], failure_reason: Option<&str>, time: Timestamp) -> Vec<u8> {
    let error = match failure_reason {
        None | Some("script_failure") => String::new(),
        Some("job_execution_timeout") => format!("{ERROR_MARK}The job has exceeded the maximum execution time\n"),
        Some("unknown_failure") => format!("{ERROR_MARK}The operation was canceled.\n"),
        Some(_) => format!("{ERROR_MARK}The hosted runner lost communication with the server.\n"),
    };
    let end = format!("{error}Post job cleanup.\nCleaning up orphan processes\n");
    let parts = [b"Current runner version: 'simulated'\n", output, end.as_bytes()];
    let mut log = "\u{feff}".as_bytes().to_vec();
    for line in parts.iter().flat_map(|part| part.split_inclusive(|byte| *byte == b'\n')) {
        log.extend(format!("{time:.7} ").bytes());
        log.extend(line.strip_suffix(b"\n").unwrap_or(line));
        log.push(b'\n');
    }
    log
}

fn lines(log: &str) -> impl Iterator<Item = &str> {
    log.lines().filter_map(|line| Some(line.split_once(' ')?.1))
}

/// How many steps a log shows to have begun.
pub(crate) fn begun(log: &str) -> usize {
    lines(log).filter(|line| line.starts_with(STEP_MARK)).count()
}

/// The errors in a log, which become the job's annotations.
pub(crate) fn errors(log: &str) -> Vec<String> {
    lines(log).filter_map(|line| Some(line.split_once(ERROR_MARK)?.1.into())).collect()
}
