//! `aoc demo`
//!
//! It starts the simulator and a real `aoc daemon`, plays the people, and tells what the daemon does.

mod follow_up_runs;
mod people;
mod reporter;
mod review;
mod setup;

use std::{
    io::{self, IsTerminal},
    time::Duration,
};

use people::People;
use pinard_engine::{RunDir, StepKind};
use pinard_types::{Control, Isolation, RunStatus};
use reporter::Reporter;
use serde_json::json;
use setup::Demo;

use super::{Context, Sandbox, sim::Forge};
use crate::{
    failure::{Failure, Outcome},
    model, output, signals,
};

/// How often the story is looked at. It only paces the output.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

#[derive(clap::Args)]
pub struct Args {
    /// Which forge to simulate
    #[arg(long, default_value = "gitlab")]
    forge: Forge,
    /// Use this real model; its provider's key has to be set
    #[arg(long, value_name = "ID")]
    model: Option<String>,
    /// Keep the vignoble afterwards, to look around in; on a terminal and without --json, also --stay
    #[arg(long)]
    keep: bool,
    /// Keep the vignoble, and serve its dashboard with more runs in it until Ctrl-C
    #[arg(long)]
    stay: bool,
    /// By default bubblewrap; the scripted model also does without
    #[arg(long)]
    sandbox: Option<Sandbox>,
}

impl Args {
    pub(super) async fn run(self, Context { environment, json }: Context<'_>) -> Outcome {
        let stop = signals::stop_on_signal()?;
        let real = self.model.as_deref().map(|id| model::from_variables(Some(id), environment)).transpose()?;
        real.iter().try_for_each(|models| model::require_key(models, environment))?;
        let (isolation, sandbox) = self.choose_sandbox().await?;
        let mut reporter = Reporter::new(json, self.forge);
        reporter.introduce(self.model.as_deref(), &sandbox);

        let mut demo = Demo::set_up(self.forge, real, isolation, environment).await?;
        let stays = self.stay || (self.keep && !json && io::stdin().is_terminal() && io::stdout().is_terminal());
        let keeps = self.keep || self.stay;
        let mut told = false;
        let show = async {
            let mut summary = play(&mut demo, &mut reporter).await?;
            let daemon = demo.daemon().await?;
            summary["review_comments"] = json!(review::play(&mut demo, &daemon, &reporter).await?);
            summary["sandbox"] = json!(isolation);
            summary["model"] = json!(self.model.as_deref().unwrap_or("scripted"));
            summary["vignoble"] = json!(keeps.then_some(&demo.vignoble.root));
            if stays {
                // Nobody asked for a real model's tokens to be spent on more than the story.
                if self.model.is_none() {
                    follow_up_runs::populate(&mut demo, &daemon, &reporter).await?;
                }
                summary["dashboard"] = json!(daemon.address().dashboard_link());
            }
            reporter.conclude(&summary);
            told = true;
            if stays { Err(follow_up_runs::linger(&mut demo).await) } else { Ok(()) }
        };
        let ended: Option<Outcome> = stop.run_until_cancelled(show).await;
        if let Some(vignoble) = demo.strike(keeps).await {
            output::tell(format!("\nThe vignoble is kept. Try: cd {} && aoc status && aoc events", vignoble.display()));
            if !stays {
                output::tell(
                    "For a live dashboard, run `aoc demo --keep` on a terminal, or `aoc demo --stay` anywhere.",
                );
            }
        }
        match ended {
            Some(outcome) if !stop.is_cancelled() => outcome,
            _ if told => Ok(()),
            _ => Err(Failure::Interrupted("the demo was stopped".into())),
        }
    }

    /// The sandbox to use, and what to say about it.
    async fn choose_sandbox(&self) -> Outcome<(Isolation, String)> {
        if matches!(self.sandbox, Some(Sandbox::None)) {
            return Ok((Isolation::None, "off, as you asked".into()));
        }
        match pinard_worker::probe(Isolation::Bubblewrap).await {
            Ok(()) => Ok((Isolation::Bubblewrap, "on (bubblewrap)".into())),
            Err(_) if self.model.is_none() && self.sandbox.is_none() => {
                Ok((Isolation::None, "off, since bubblewrap does not run here; only scripted commands are run".into()))
            }
            Err(error) => Err(Failure::usage(format!("{error}\nTo run the demo without one, add --sandbox none."))),
        }
    }
}

/// Plays the story to its end, and gives its figures.
async fn play(demo: &mut Demo, reporter: &mut Reporter) -> Outcome<serde_json::Value> {
    let daemon = demo.daemon().await?;
    let mut people = People::enter(&demo.sample, reporter).await?;
    let mut cursor = 0;
    loop {
        demo.check_daemon()?;
        // The status is read first, so that all that led to it has been told before anyone acts on it.
        let run = daemon.status().await?.runs.pop();
        let page = daemon.events(cursor, Duration::ZERO).await?;
        cursor = page.cursor;
        let journal =
            run.as_ref().map(|run| RunDir::new(demo.vignoble.run_dir(&run.parcelle, &run.id))).filter(RunDir::exists);
        let steps = journal.map(|dir| dir.summary()).transpose()?.map(|summary| summary.steps).unwrap_or_default();
        reporter.catch_up(&page.events, &steps);
        match run {
            Some(RunStatus { gate: Some(gate), .. }) => return Err(Failure::failed(gate.question)),
            Some(run) if run.ending.is_some() && people.has_seen_the_end(reporter) => {
                return Ok(json!({
                    "mr_state": people.mr_state(),
                    "issue_state": people.issue_state(),
                    "run": run.id,
                    "run_status": run.state,
                    "agent_tasks": steps.iter().filter(|step| step.kind == StepKind::Agent).count(),
                    "tokens": run.tokens,
                }));
            }
            run => people.react(run.as_ref(), reporter).await?,
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}
