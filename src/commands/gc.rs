//! `aoc gc`

use indicatif::HumanBytes;
use jiff::{Span, SpanRelativeTo};
use pinard_config::{Config, Vignoble};
use pinard_daemon::Offline;
use pinard_types::action::{Action, Collect, Collected, CollectedMirror, CollectedRun};

use super::Context;
use crate::{
    failure::{Failure, Outcome},
    link, output,
};

#[derive(clap::Args)]
pub struct Args {
    /// Only say what would go
    #[arg(long)]
    dry_run: bool,
    /// Remove the runs that ended longer ago than this, such as 30d or 12h; by default the `retention` setting
    #[arg(long, value_name = "DURATION", value_parser = seconds)]
    older_than: Option<u64>,
}

impl Args {
    pub(super) async fn run(self, Context { environment, json }: Context<'_>) -> Outcome {
        let vignoble = Vignoble::find(environment)?;
        let args = Collect { dry_run: self.dry_run, older_than_seconds: self.older_than };
        let collected: Collected = if pinard_daemon::is_running(&vignoble) {
            link::act_in(&vignoble, Action::Collect(args)).await?
        } else {
            Offline::collect(&vignoble, &Config::load(&vignoble, environment)?, args).await?
        };
        if !json && !collected.runs.is_empty() {
            output::table(["RUN", "ENDED", "SIZE"], collected.runs.iter().map(row).collect());
        }
        if !json && !collected.mirrors.is_empty() {
            output::table(["MIRROR", "BEFORE", "AFTER", ""], collected.mirrors.iter().map(mirror_row).collect());
        }
        output::report(json, &collected, total(&collected));
        if collected.problems.is_empty() { Ok(()) } else { Err(Failure::failed(collected.problems.join("\n"))) }
    }
}

pub(super) fn seconds(text: &str) -> Result<u64, String> {
    let duration = text.parse::<Span>().and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    let seconds = duration.ok().and_then(|duration| duration.as_secs().try_into().ok());
    seconds.ok_or_else(|| "give a number of weeks, days, hours, minutes or seconds, such as 30d or 12h".into())
}

fn row(run: &CollectedRun) -> [String; 3] {
    [run.id.to_string(), output::local_time(run.ended_at), HumanBytes(run.bytes).to_string()]
}

fn mirror_row(CollectedMirror { vigne, before, after, is_pruned }: &CollectedMirror) -> [String; 4] {
    let remark = if *is_pruned { "" } else { "only packed, since a run may need any of it" };
    [vigne.clone(), HumanBytes(*before).to_string(), HumanBytes(*after).to_string(), remark.into()]
}

fn total(Collected { dry_run, runs, bytes, .. }: &Collected) -> String {
    let verb = if *dry_run { "Would remove" } else { "Removed" };
    match runs.len() {
        0 => "There is no run to remove.".into(),
        1 => format!("{verb} 1 run, {}.", HumanBytes(*bytes)),
        count => format!("{verb} {count} runs, {}.", HumanBytes(*bytes)),
    }
}
