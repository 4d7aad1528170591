//! `aoc sim`

use std::path::PathBuf;

use clap::ValueEnum;
use pinard_api::Isolation;
use pinard_sim::{GitLab, Options, sample};
use serde_json::json;

use crate::{failure::Outcome, output, signals};

#[derive(clap::Args)]
pub struct Args {
    /// Where its repositories go
    #[arg(long, value_name = "FOLDER")]
    dir: PathBuf,
    /// The port on 127.0.0.1; by default a free one
    #[arg(long, default_value_t = 0, hide_default_value = true)]
    port: u16,
    /// Whose approval rules to follow
    #[arg(long, default_value = "ce")]
    edition: Edition,
}

#[derive(Clone, Copy, ValueEnum)]
enum Edition {
    Ce,
    Ee,
}

impl Args {
    pub(super) async fn run(self) -> Outcome {
        let stop = signals::stop_on_signal()?;
        let edition = match self.edition {
            Edition::Ce => pinard_sim::Edition::Ce,
            Edition::Ee => pinard_sim::Edition::Ee,
        };
        // A rehearsal may use a real model, whose code the pipelines then run.
        let sandbox = pinard_worker::probe(Isolation::Bubblewrap).await;
        let options = Options { port: self.port, edition, confine_jobs: sandbox.is_ok(), ..Options::new(&self.dir) };
        let gitlab = GitLab::start(options).await?;
        let sample::Sample { owner, reviewer, stranger, pinard, .. } = sample::install(&gitlab).await?;
        let tokens = json!({"owner": owner.token(), "reviewer": reviewer.token(), "stranger": stranger.token(), "pinard": pinard.token()});
        output::print_json(&json!({"url": gitlab.url(), "project": sample::PROJECT, "tokens": tokens}));
        if let Err(error) = sandbox {
            output::warn(format!("pipelines run whatever is pushed with no sandbox: {error}"));
        }
        output::tell("Serving a simulated GitLab; Ctrl-C ends it.");
        stop.cancelled().await;
        Ok(())
    }
}
