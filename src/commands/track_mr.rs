//! `aoc track-mr` and `aoc untrack-mr`

use pinard_types::{
    RunId,
    action::{Action, MrLink, TrackMr, UntrackMr},
};

use super::Context;
use crate::{failure::Outcome, link, output};

#[derive(clap::Args)]
pub struct Args {
    /// The run's id
    #[arg(long, value_name = "RUN")]
    session: RunId,
    /// The merge request's number
    #[arg(long, value_name = "NUMBER")]
    mr: u64,
    /// Accepted for scripts that give it; the run already names its vigne
    #[arg(long = "project", value_name = "VIGNE")]
    _project: Option<String>,
}

impl Args {
    pub(super) async fn track(self, context: Context<'_>) -> Outcome {
        self.ask(Action::TrackMr(TrackMr { mr: Some(self.mr), run: Some(self.session.clone()) }), "tends", context)
            .await
    }

    pub(super) async fn untrack(self, context: Context<'_>) -> Outcome {
        self.ask(Action::UntrackMr(UntrackMr { mr: self.mr, run: self.session.clone() }), "no longer tends", context)
            .await
    }

    async fn ask(&self, action: Action, verb: &str, Context { environment, json }: Context<'_>) -> Outcome {
        let mr: MrLink = link::act(environment, action).await?;
        output::report(json, &mr, format!("{} {verb} {}", self.session, mr.url));
        Ok(())
    }
}
