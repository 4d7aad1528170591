//! `aoc report`

use jiff::{SignedDuration, Timestamp, civil::Date, tz::TimeZone};
use pinard_config::Vignoble;
use pinard_daemon::Offline;
use pinard_types::action::{Action, GetReport, Outcomes, Report, RunOutcome};
use serde_json::{Value, json};

use super::{Context, gc};
use crate::{
    failure::{Failure, Outcome},
    link, output,
};

/// The fields of a run's JSON, and then those of its cost.
const COLUMNS: [&str; 17] = [
    "run",
    "project",
    "issue",
    "title",
    "process",
    "model",
    "requester",
    "started_at",
    "outcome",
    "mr",
    "seconds_to_mr",
    "seconds_to_merge",
    "review_rounds",
    "interventions",
    "tokens",
    "unpriced_tokens",
    "usd",
];

#[derive(clap::Args)]
pub struct Args {
    /// Count the runs that have started since a date in UTC, such as 2026-12-01, or in a span such as 7d; by default 30d
    #[arg(long, value_name = "WHEN", value_parser = since)]
    since: Option<Timestamp>,
    /// Print one row for each run, for a spreadsheet
    #[arg(long)]
    csv: bool,
}

impl Args {
    pub(super) async fn run(self, Context { environment, json }: Context<'_>) -> Outcome {
        if json && self.csv {
            return Err(Failure::usage("choose one of --json and --csv"));
        }
        let (vignoble, asked) = (Vignoble::find(environment)?, GetReport { since: self.since });
        let report: Report = if pinard_daemon::is_running(&vignoble) {
            link::act_in(&vignoble, Action::GetReport(asked)).await?
        } else {
            Offline::open(&vignoble)?.report(&asked)?
        };
        if json {
            output::print_json(&report);
        } else if self.csv {
            output::print(csv(&report.runs).map_err(|error| Failure::failed(error.to_string()))?.trim_end());
        } else {
            show(&report);
        }
        Ok(())
    }
}

fn since(text: &str) -> Result<Timestamp, String> {
    let day = || Some(text.parse::<Date>().ok()?.to_zoned(TimeZone::UTC).ok()?.timestamp());
    let ago = || Timestamp::now().checked_sub(SignedDuration::from_secs(gc::seconds(text).ok()?.try_into().ok()?)).ok();
    text.parse()
        .ok()
        .or_else(day)
        .or_else(ago)
        .ok_or_else(|| "give a date such as 2026-12-01, or a span such as 7d or 12w".into())
}

fn show(report: &Report) {
    output::print(format!("{} run(s) have started since {}.", report.total.runs, output::local_time(report.since)));
    let row = |name: &str, cells: [String; 8]| -> [String; 9] {
        std::array::from_fn(|column| column.checked_sub(1).map_or(name.into(), |at| cells[at].clone()))
    };
    let of = |name: &str, group: &Outcomes| row(&output::brief(name, 40), group.figures().map(|(_, words)| words));
    for (grouping, groups) in report.groupings().into_iter().filter(|(_, groups)| !groups.is_empty()) {
        let rows = groups.iter().map(|group| of(group.name.as_deref().unwrap_or("(none)"), group));
        let total = (groups.len() > 1).then(|| of("(all)", &report.total));
        let heading = row(&grouping.to_uppercase(), Outcomes::HEADINGS.map(str::to_uppercase));
        output::print("");
        output::table(heading.each_ref().map(String::as_str), rows.chain(total).collect());
    }
}

fn csv(runs: &[RunOutcome]) -> Result<String, Box<dyn std::error::Error>> {
    let mut sheet = csv::Writer::from_writer(vec![]);
    sheet.write_record(COLUMNS)?;
    for run in runs {
        let mut fields = json!(run);
        // A part of a cost must not be summed up as if it were all of it.
        (fields["usd"], fields["unpriced_tokens"]) = (json!(run.cost.whole()), json!(run.cost.unpriced_tokens));
        sheet.write_record(COLUMNS.map(|name| cell(&fields[name])))?;
    }
    Ok(String::from_utf8(sheet.into_inner()?)?)
}

/// A spreadsheet would run a text that begins like a formula.
fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) if text.trim_start().starts_with(['=', '+', '-', '@']) => {
            format!("'{}", output::printable(text))
        }
        Value::String(text) => output::printable(text),
        number => number.to_string(),
    }
}
