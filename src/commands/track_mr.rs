//! `aoc track-mr`

use pinard_api::{
    RunId,
    action::{Action, MrLink, TrackMr},
};

use super::Context;
use crate::{failure::Outcome, link, output};

#[derive(clap::Args)]
pub struct Args {
    /// The run that is to tend it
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
    pub(super) async fn run(self, Context { environment, json }: Context<'_>) -> Outcome {
        let track = TrackMr { mr: Some(self.mr), run: Some(self.session.clone()) };
        let mr: MrLink = link::act(environment, Action::TrackMr(track)).await?;
        output::report(json, &mr, format!("{} tends {}", self.session, mr.url));
        Ok(())
    }
}
