//! `aoc schedule`

use pinard_config::{Config, ScheduleFile, Vignoble};
use pinard_daemon::Offline;
use pinard_types::action::{Schedule, ScheduleStatus, Schedules};
use serde_json::{Map, Value};

use super::Context;
use crate::{failure::Outcome, output};

#[derive(clap::Subcommand)]
pub enum Args {
    /// Add a schedule to schedules.yaml
    Add(Box<New>),
    /// Show the schedules, and when each fires next
    List,
    /// Take a schedule out of schedules.yaml
    Remove {
        /// The schedule's name
        name: String,
    },
}

#[derive(clap::Args)]
pub struct New {
    /// The schedule's name
    name: String,
    /// The vigne to work in
    #[arg(long, value_name = "VIGNE")]
    project: String,
    /// When to fire, such as "0 6 * * MON"
    #[arg(long, value_name = "EXPRESSION")]
    cron: String,
    /// A name such as Europe/Paris; by default the daemon's own zone
    #[arg(long, value_name = "ZONE")]
    timezone: Option<String>,
    /// What to do; with no --process, one agent task does it
    #[arg(long, value_name = "TEXT", required_unless_present = "process")]
    prompt: Option<String>,
    /// The process to run
    #[arg(long, value_name = "NAME")]
    process: Option<String>,
    /// Inputs, merged over the default ones
    #[arg(long, value_name = "JSON", value_parser = super::json_object)]
    args: Option<Map<String, Value>>,
    /// The workstream that its runs belong to
    #[arg(long, value_name = "NAME")]
    parcelle: Option<String>,
    /// Fire only the first time
    #[arg(long)]
    once: bool,
}

impl Args {
    pub(super) fn run(self, Context { environment, json }: Context<'_>) -> Outcome {
        let vignoble = Vignoble::find(environment)?;
        let file = ScheduleFile::read(&vignoble)?;
        file.warnings.iter().for_each(output::warn);
        let removed = if let Self::Remove { name } = &self { Some(name.clone()) } else { None };
        let file = match self {
            Self::Add(new) => {
                let New { name, project, cron, timezone, prompt, process, args, parcelle, once } = *new;
                let once = once.then_some(true);
                let new =
                    Schedule { name, project, cron, timezone, prompt, process, args, parcelle, enabled: None, once };
                file.add(&new, &Offline::open(&vignoble)?.knowing(Config::load(&vignoble, environment)?)?)?
            }
            Self::List => file,
            Self::Remove { name } => file.remove(&name)?,
        };
        let listed: Schedules = Offline::schedules(&vignoble, file, removed.as_deref())?;
        if json {
            output::print_json(&listed);
        } else if listed.schedules.is_empty() {
            output::print("There is no schedule. `aoc schedule add` makes one.");
        } else {
            output::table(
                ["NAME", "VIGNE", "CRON", "NEXT", "LAST RUN", "DOES"],
                listed.schedules.into_iter().map(row).collect(),
            );
        }
        Ok(())
    }
}

fn row(ScheduleStatus { schedule, next, last_run }: ScheduleStatus) -> [String; 6] {
    let Schedule { name, project, cron, timezone, prompt, process, .. } = schedule;
    let cron = output::brief(&format!("{cron} {}", timezone.unwrap_or_default()), 50);
    let (next, last) =
        (next.map_or("never".into(), output::local_time), last_run.map_or("-".into(), |run| run.to_string()));
    [name, project, cron, next, last, output::brief(&process.or(prompt).unwrap_or_default(), 50)]
}
