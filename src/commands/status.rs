//! `aoc status`

use console::style;
use pinard_config::{Config, Environment, Vignoble};
use pinard_daemon::Offline;
use pinard_types::{
    Control, NeedKind, NeedStatus, RunState, RunStatus, Status, WorkerStatus,
    action::{Action, GetOverview, Overview},
};

use super::Context;
use crate::{
    failure::{Failure, Outcome},
    link, output,
};

/// How many ended runs the table shows without `--all`.
const RECENT: usize = 5;

#[derive(clap::Args)]
pub struct Args {
    /// Show every run that has ended, not just the last few
    #[arg(long)]
    all: bool,
    /// Show what each run, mirror and cache takes on the disk
    #[arg(long, conflicts_with = "all")]
    disk: bool,
}

impl Args {
    pub(super) async fn run(self, Context { environment, json }: Context<'_>) -> Outcome {
        let vignoble = Vignoble::find(environment)?;
        if self.disk {
            return super::disk_use::show(&vignoble, json);
        }
        let (status, hidden) = read(&vignoble, environment, json || self.all).await?;
        if json {
            output::print_json(&status)
        } else {
            self.show(&status, hidden)
        }
        Ok(())
    }

    fn show(&self, status: &Status, hidden: usize) {
        let daemon =
            if status.daemon { "the daemon is running" } else { "no daemon is running; `aoc daemon` starts one" };
        output::print(format!("{}: {daemon}", style(&status.vignoble).bold()));
        if status.paused {
            output::print(format!(
                "{} no task starts and nothing is merged until `aoc resume`",
                style("paused:").yellow().bold()
            ));
        }
        let limit = status.tokens_per_day.map(|limit| format!(" of {limit}")).unwrap_or_default();
        let most = status.cost_per_day.map(|limit| format!(" of {limit}")).unwrap_or_default();
        output::print(format!("Tokens today (UTC): {}{limit}", status.tokens_today));
        output::print(format!("Cost today (UTC): {}{most}", status.cost_today));
        for problem in &status.problems {
            output::print(format!("{} {}", style("problem:").red().bold(), output::printable(problem)));
        }
        let is_a_warning =
            |need: &&NeedStatus| need.kind == NeedKind::Problem && !status.problems.contains(&need.message);
        for warning in status.needs.iter().filter(is_a_warning) {
            output::print(format!("{} {}", style("warning:").yellow().bold(), output::printable(&warning.message)));
        }
        let (ended, live): (Vec<_>, Vec<_>) = status.runs.iter().partition(|run| run.ending.is_some());

        let rows: Vec<_> = ended.iter().chain(&live).map(|run| row(run)).collect();
        output::print("");
        if rows.is_empty() {
            output::print("No runs yet. Assign an issue to the bot, or use `aoc spawn`.");
        } else {
            output::table(["RUN", "STATE", "MR", "TOKENS", "COST", "NOW"], rows);
        }
        if hidden > 0 {
            output::print(format!("{hidden} more have ended; --all shows them."));
        }
        if !status.workers.is_empty() {
            output::print("");
            output::table(["WORKER", "SLOTS", "LABELS", "AT WORK ON"], status.workers.iter().map(worker_row).collect());
        }
        for issue in &status.issues {
            output::print(format!(
                "{}#{} waits for {}",
                issue.project,
                issue.iid,
                output::printable(&issue.waiting_for)
            ));
        }
        let needs: Vec<_> = status.needs.iter().filter(|need| need.kind != NeedKind::Problem).map(need_row).collect();
        if !needs.is_empty() {
            output::print("");
            output::table(["NEEDS YOU", "WHERE", "WHAT"], needs);
        }
        for run in ended.iter().chain(&live).filter(|run| !run.refused_hosts.is_empty()) {
            let command = pinard_types::allow_command(&run.project, &run.refused_hosts);
            output::print(format!(
                "\nThe sandbox refused hosts to {}. To allow those that you trust:\n  {command}",
                style(&run.id).bold()
            ));
        }
        for (run, gate, id) in live.iter().filter_map(|run| Some((&run.id, run.gate.as_ref()?, run.gate_id.as_ref()?)))
        {
            let (question, options) = (output::printable(&gate.question), output::printable(&gate.options.join(" | ")));
            output::print(format!(
                "\n{} asks: {question}\n  aoc answer {run} <{options}> {}",
                style(run).bold(),
                pinard_types::gate_flag(id)
            ));
        }
    }
}

/// The status, and how many ended runs it leaves out unless it is to be `whole`.
async fn read(vignoble: &Vignoble, environment: &Environment, whole: bool) -> Outcome<(Status, usize)> {
    let recent = GetOverview { take: RECENT, ..GetOverview::default() };
    let only = |status| Overview { status, ..Overview::default() };
    let answer = match (link::daemon(vignoble).await?, whole) {
        (Some(daemon), true) => Some(daemon.status().await.map(only).map_err(Failure::from)),
        (Some(_), false) => Some(link::act_in(vignoble, Action::GetOverview(recent.clone())).await),
        (None, _) => None,
    };
    // The daemon may end while it is asked. A killed one even keeps its lock while a child of it is still starting.
    let answer = answer.filter(|answer| answer.is_ok() || pinard_daemon::is_running(vignoble));
    let Overview { mut status, ended, matching, .. } = match (answer, whole) {
        (Some(answer), _) => answer?,
        (None, true) => only(Offline::open(vignoble)?.status()?),
        (None, false) => Offline::open(vignoble)?.overview(&recent)?,
    };
    if !status.daemon
        && let Ok(Config { limits, .. }) = Config::load(vignoble, environment)
    {
        (status.tokens_per_day, status.cost_per_day) =
            (Some(limits.budgets.tokens_per_day), limits.budgets.cost_per_day);
    }
    let hidden = matching.saturating_sub(ended.len());
    status.runs.extend(ended.into_iter().rev());
    Ok((status, hidden))
}

fn need_row(NeedStatus { kind, message, run, project, issue, .. }: &NeedStatus) -> [String; 3] {
    let of_issue = || format!("{}#{}", project.as_deref().unwrap_or_default(), issue.unwrap_or_default());
    [kind.name().replace('_', " "), run.as_ref().map_or_else(of_issue, ToString::to_string), output::brief(message, 90)]
}

fn row(run: &RunStatus) -> [String; 6] {
    let state = style(run.state.as_str());
    let state = match run.state {
        RunState::Running => state.cyan(),
        RunState::Waiting => state.yellow(),
        RunState::Failed => state.red(),
        RunState::Completed => state.green(),
        RunState::Stopped => state.dim(),
    };
    let waiting = run.waiting_for.as_ref().map(|what| format!("waits for {what}"));
    let on = run.worker.as_ref().map(|worker| format!(", on {worker}")).unwrap_or_default();
    let step = run.step.as_ref().map(|step| format!("{step}{on}"));
    let now = run.ending.clone().or(waiting).or(step).unwrap_or("starting".into());
    let mr = run.mr.map_or("-".into(), |iid| format!("!{iid}"));
    [run.id.to_string(), state.to_string(), mr, run.tokens.to_string(), run.cost.to_string(), output::brief(&now, 70)]
}

fn worker_row(WorkerStatus { card, runs }: &WorkerStatus) -> [String; 4] {
    let list = |items: Vec<String>| if items.is_empty() { "-".into() } else { output::brief(&items.join(", "), 70) };
    let runs = runs.iter().map(ToString::to_string).collect();
    [output::brief(&card.name, 40), card.slots.to_string(), list(card.labels.clone()), list(runs)]
}
