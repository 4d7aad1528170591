//! `aoc run`

mod ask;
mod host;
mod progress;

use std::{io::IsTerminal, path::PathBuf, sync::Arc, time::Duration};

use host::LocalHost;
use pinard_config::Environment;
use pinard_engine::{Answers, Driven, Ending, Engine, NewRun, RunDir, Summary};
use pinard_types::{Clock, Harness, HostPattern, Inputs, Network, RunId, SystemClock};
use progress::Display;
use serde_json::{Map, Value, json};
use tokio_util::sync::CancellationToken;

use super::{Context, Sandbox, user};
use crate::{
    failure::{Failure, Outcome},
    output,
    run_location::RunsDir,
    signals, source,
};

/// With no terminal, a run that has to sleep for longer than this exits instead.
const LONGEST_UNATTENDED_SLEEP: Duration = Duration::from_mins(10);

#[derive(clap::Args)]
pub struct Args {
    /// A process file, or the name of one in ./pinard/ or of a built-in one
    #[arg(value_name = "FILE|NAME")]
    process: String,
    /// What to do: the input `prompt`
    #[arg(long, value_name = "TEXT")]
    prompt: Option<String>,
    /// Inputs, merged over the default ones
    #[arg(long, value_name = "JSON", value_parser = super::json_object)]
    args: Option<Map<String, Value>>,
    /// The run's id; the same id resumes it
    #[arg(long, value_name = "ID")]
    run_id: Option<RunId>,
    #[command(flatten)]
    runs: RunsDir,
    /// The model; its provider follows from its name and from the keys that are set
    #[arg(long, value_name = "ID")]
    model: Option<String>,
    /// The agent: builtin, claude, codex, gemini or opencode
    #[arg(long, value_name = "NAME")]
    agent: Option<Harness>,
    /// What confines the tasks
    #[arg(long, default_value = "bubblewrap")]
    sandbox: Sandbox,
    /// Let tasks reach this host too, besides the machine's package indexes
    #[arg(long, value_name = "HOST")]
    allow_host: Vec<HostPattern>,
    /// Let tasks reach all that this machine can
    #[arg(long, conflicts_with = "allow_host")]
    open_network: bool,
    /// Execute no task, and make up each result from its schema
    #[arg(long)]
    dry_run: bool,
    /// For a dry run: a JSON file that maps a task's id to the results to give first
    #[arg(long, value_name = "FILE", requires = "dry_run")]
    answers: Option<PathBuf>,
}

impl Args {
    pub(super) async fn run(self, Context { environment, json }: Context<'_>) -> Outcome {
        let stop = signals::stop_on_signal()?;
        let engine = Engine::new(Arc::new(SystemClock)).with_auto_approve(super::passes_gates(environment));
        let found = source::find(&self.process, environment)?;
        let new = self.new_run(&found, environment)?;
        let dir = self.runs.local(&new.id, environment);
        let display = Arc::new(Display::new(self.dry_run));
        let (shown, answers) = (display.clone(), self.answers()?);
        let show = move |progress| shown.show(progress);

        let summary = if self.dry_run && self.runs.runs_dir.is_none() {
            engine.dry_run(new, answers, show, stop.clone()).await?
        } else if self.dry_run {
            self.open(&engine, &dir, new, &found).await?;
            engine.drive_dry(&dir, answers, show, stop.clone()).await?.summary
        } else {
            let allowed = (!self.allow_host.is_empty()).then(|| Network::Allow(self.allow_host.clone()));
            let network = if self.open_network { Some(Network::Open) } else { allowed };
            let host = LocalHost::new(
                &dir,
                self.agent.clone(),
                self.model.as_deref(),
                (self.sandbox.into(), network),
                display.clone(),
                environment,
            )?;
            self.open(&engine, &dir, new, &found).await?;
            attend(&engine, &dir, Arc::new(host), &stop, environment).await?
        };
        display.finish();
        self.conclude(&summary, stop.is_cancelled(), json)
    }

    fn new_run(&self, found: &source::Found, environment: &Environment) -> Outcome<NewRun> {
        let id = match &self.run_id {
            Some(id) => id.clone(),
            None => {
                let now = SystemClock.now();
                let name = format!("{}-{}-{:03}", found.name, now.strftime("%Y%m%d-%H%M%S"), now.subsec_millisecond());
                name.parse().map_err(Failure::usage)?
            }
        };
        let prompt = self.prompt.clone().unwrap_or_default();
        let inputs = Inputs { session: id.to_string(), run_id: id.to_string(), prompt, ..Inputs::default() };
        let inputs = inputs.under(&self.args.clone().unwrap_or_default());
        let starts = !self.dry_run && !self.runs.local(&id, environment).exists();
        if starts && found.needs_prompt() && inputs["prompt"] == "" {
            return Err(Failure::usage(format!("say what to do: aoc run {} --prompt \"...\"", found.name)));
        }
        let (process, source) = (found.name.clone(), found.source.clone());
        Ok(NewRun { id, process, source, inputs, env: Default::default(), dry_run: self.dry_run })
    }

    fn answers(&self) -> Outcome<Answers> {
        let Some(file) = &self.answers else { return Ok(Answers::new()) };
        let wrong = |problem: String| Failure::usage(format!("--answers {}: {problem}", file.display()));
        let text = std::fs::read_to_string(file).map_err(|error| wrong(error.to_string()))?;
        let shape = r#"it must map each task's id to a list of results, as in {"run-tests": [{"success": false}]}"#;
        serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| wrong(format!("{error}; {shape}")))
    }

    /// Creates the run, or takes up the one that is there.
    async fn open(&self, engine: &Engine, dir: &RunDir, new: NewRun, found: &source::Found) -> Outcome {
        if !dir.exists() {
            engine.create(dir, new).await?;
            return found.sign(dir);
        }
        let summary = dir.summary()?;
        if (self.prompt.is_some() || self.args.is_some()) && summary.inputs != new.inputs {
            output::warn(format!("{} keeps the inputs that it started with; use a new --run-id for others", new.id));
        }
        let has_failed = matches!(summary.ending, Some(Ending::Failed(_)));
        if summary.ending.is_some() && !has_failed {
            output::tell(format!("{} has already ended, as below. To run it again, use a new --run-id.", new.id));
            return Ok(());
        }
        if found.is_built_in() {
            return Ok(());
        }
        let upgraded = engine.upgrade(dir, new.source).await;
        if upgraded.map_err(|error| Failure::failed(error.with_remedy(dir, &self.runs.as_option())))? {
            output::tell("The file has changed and still replays, so the run goes on with it.");
            if has_failed {
                engine.retry(dir).await?;
            }
        }
        Ok(())
    }

    fn conclude(&self, summary: &Summary, interrupted: bool, json: bool) -> Outcome {
        let (id, locator) = (&summary.id, self.runs.as_option());
        let model = self.model.as_ref().map(|model| format!(" --model {model}")).unwrap_or_default();
        let agent = self.agent.as_ref().map(|agent| format!(" --agent {agent}")).unwrap_or_default();
        let sandbox = if matches!(self.sandbox, Sandbox::None) { " --sandbox none" } else { "" };
        let dry_run = if self.dry_run { " --dry-run" } else { "" };
        let again = format!("aoc run {} --run-id {id}{locator}{agent}{model}{sandbox}{dry_run}", self.process);
        match &summary.ending {
            Some(Ending::Completed(result)) => {
                output::report(json || !std::io::stdout().is_terminal(), result, format!("{result:#}"));
                Ok(())
            }
            Some(Ending::Failed(cause)) => {
                let is_kept = !self.dry_run || self.runs.runs_dir.is_some();
                let last = summary.steps.last().filter(|step| is_kept && matches!(step.result, Some(Err(_))));
                let retry = last.map(|step| {
                    format!(
                        "\nTo try that step again:\n  aoc runs rewind {id} --to {}{locator}\n  {again}",
                        step.number
                    )
                });
                Err(Failure::failed(format!("{id} failed: {cause}{}", retry.unwrap_or_default())))
            }
            Some(Ending::Halted { reason, payload }) => {
                output::print_json(&json!({"status": "halted", "reason": reason, "payload": payload}));
                Err(Failure::failed(format!("{id} halted: {reason}")))
            }
            Some(Ending::Stopped(reason)) => Err(Failure::failed(format!("{id} was stopped: {reason}"))),
            None if interrupted => Err(Failure::Interrupted(format!("to go on: {again}"))),
            None => {
                let gate = summary.gates.first().map(|(_, gate)| gate);
                output::print_json(&json!({"status": "waiting", "run": id, "gate": gate, "until": summary.wake_at}));
                Err(Failure::Waiting(match (summary.gates.first(), summary.wake_at) {
                    (Some((step, gate)), _) => {
                        format!(
                            "{}\n  aoc answer {id} <{}> --step {step}{locator}\n  {again}",
                            gate.question,
                            gate.options.join(" | ")
                        )
                    }
                    (None, Some(time)) => format!("{id} sleeps until {time:.0}; then: {again}"),
                    (None, None) => format!("{id} waits for an event, and those come only to runs of `aoc spawn`"),
                }))
            }
        }
    }
}

/// Drives the run for as long as it can go on from here: through sleeps, and through gates if someone can answer.
async fn attend(
    engine: &Engine,
    dir: &RunDir,
    host: Arc<LocalHost>,
    stop: &CancellationToken,
    environment: &Environment,
) -> Outcome<Summary> {
    let attended = std::io::stdin().is_terminal() && std::io::stderr().is_terminal();
    loop {
        let Driven { summary, blocked } = engine.drive(dir, host.clone(), stop.clone()).await?;
        host.display.finish();
        if let Some(cause) = blocked {
            return Err(Failure::usage(format!("{cause}\nThen go on with --run-id {}.", summary.id)));
        }
        let is_soon = |time| attended || time <= SystemClock.after(LONGEST_UNATTENDED_SLEEP);
        match (summary.gates.first(), summary.wake_at) {
            _ if summary.ending.is_some() || stop.is_cancelled() => return Ok(summary),
            (Some((step, gate)), _) if attended => {
                let Some((option, response)) = stop.run_until_cancelled(ask::ask(gate.clone())).await.flatten() else {
                    return Ok(summary);
                };
                engine.answer(dir, Some(*step), &option, &response, &user(environment)).await?;
            }
            (None, Some(time)) if is_soon(time) => _ = stop.run_until_cancelled(SystemClock.sleep_until(time)).await,
            _ => return Ok(summary),
        }
    }
}
