//! Tells the demo's story from the daemon's own events and the run's journal.

use std::{collections::BTreeMap, time::Instant};

use console::style;
use jiff::Timestamp;
use pinard_engine::{StepKind, StepSummary};
use pinard_types::{Event, EventKind};
use serde_json::{Value, json};

use super::Forge;
use crate::output;

pub struct Reporter {
    pub forge: Forge,
    json: bool,
    began: Instant,
    /// The task ids of the finished steps that have been told, by step.
    told: BTreeMap<u64, String>,
}

/// One thing that happened.
struct Entry {
    at: Timestamp,
    who: &'static str,
    what: String,
    quote: Option<String>,
    evidence: Vec<String>,
}

impl Reporter {
    pub fn new(json: bool, forge: Forge) -> Self {
        Self { forge, json, began: Instant::now(), told: BTreeMap::new() }
    }

    pub fn mr_noun(&self) -> &'static str {
        if self.forge == Forge::GitLab { "merge request" } else { "pull request" }
    }

    /// How the forge refers to a merge request.
    pub fn mr(&self, number: u64) -> String {
        format!("{}{number}", if self.forge == Forge::GitLab { '!' } else { '#' })
    }

    pub fn introduce(&self, model: Option<&str>, sandbox: &str) {
        let forge = self.forge.name();
        let simulated = match model {
            Some(model) => format!("{forge} is simulated. The model is real: {model}."),
            None => format!("{forge} and the model are simulated, on this machine."),
        };
        let text = format!("{simulated} The daemon, git and the tests are real.\nThe sandbox is {sandbox}.");
        output::report(
            self.json,
            &json!({"who": "demo", "what": text}),
            format!("{}\n{text}\n", style("Pinard demo").bold()),
        );
    }

    pub fn say(&self, who: &str, what: &str) {
        let seconds = self.began.elapsed().as_secs_f64();
        let name = style(format!("{who:<10}")).bold();
        let name = match who {
            "Pinard" | "vendangeur" => name.magenta(),
            _ if who == self.forge.name() => name.yellow(),
            _ => name.cyan(),
        };
        let line = format!("{}  {name}  {what}", style(format!("{seconds:4.1}s")).dim());
        output::report(self.json, &json!({"seconds": seconds, "who": who, "what": what}), line);
    }

    /// Shows the start of somebody's words under the last line.
    pub fn quote(&self, words: &str) {
        let words = words.split("<!--").next().unwrap_or_default().trim();
        output::report(
            self.json,
            &json!({"quote": words}),
            style(format!("{:19}│ {}", "", output::brief(words, 96))).dim(),
        );
    }

    /// The same for each line of them.
    pub fn quote_lines(&self, words: &str) {
        let lines = words.split("<!--").next().unwrap_or_default().lines();
        lines.filter(|line| !line.trim().is_empty()).for_each(|line| self.quote(line));
    }

    /// Tells what is new, in the order in which it happened.
    pub fn catch_up(&mut self, events: &[Event], steps: &[StepSummary]) {
        let finished = steps.iter().filter(|step| step.result.is_some());
        let new: Vec<_> = finished.filter(|step| self.told.insert(step.number, step.task.clone()).is_none()).collect();
        let of_steps = new.into_iter().filter_map(|step| of_step(self, step));
        let mut entries: Vec<_> = of_steps.chain(events.iter().filter_map(|event| of_event(self, event))).collect();
        entries.sort_by_key(|entry| entry.at);
        for entry in entries {
            self.say(entry.who, &entry.what);
            entry.quote.inspect(|words| self.quote(words));
            entry.evidence.iter().for_each(|line| self.quote(line));
        }
    }

    pub fn has_told_of(&self, task: &str) -> bool {
        self.told.values().any(|told| told == task)
    }

    pub fn conclude(&self, summary: &Value) {
        let (forge, noun) = (self.forge.name(), self.mr_noun());
        let invitation = summary["dashboard"].as_str().map(|link| {
            let limit = format!("Its links to {forge} lead nowhere, since the simulator has no web pages.");
            format!("\n\nThe dashboard is up until you press Ctrl-C:\n  {}\n{limit}", style(link).bold())
        });
        let text = format!(
            "\nThe {noun} is {} after {} agent tasks; code did the rest.\nTo try it on your own {forge}: aoc init --help",
            summary["mr_state"].as_str().unwrap_or("not needed"),
            summary["agent_tasks"]
        );
        output::report(self.json, summary, text + &invitation.unwrap_or_default());
    }
}

fn of_step(reporter: &Reporter, step: &StepSummary) -> Option<Entry> {
    let result = step.result.as_ref()?.as_ref().ok()?;
    let text = |value: &Value| value.as_str().map(str::to_owned);
    let args = step.args.as_ref().unwrap_or(&Value::Null);
    let mut evidence = vec![];
    let (who, what, quote) = match step.task.as_str() {
        "fetch-issue" => ("Pinard", "starts a vendangeur in a private worktree".into(), None),
        "analyze-work" => ("vendangeur", "reads the code and plans the change".into(), text(&result["summary"])),
        "implement" => ("vendangeur", "changes the code".into(), text(&result["summary"])),
        "run-tests" => {
            let verdict = if result["success"] == true { "they pass" } else { "they fail" };
            ("Pinard", format!("runs the tests, `{}`: {verdict}", text(&args["command"])?), None)
        }
        "review-change" => {
            let found = result["findings"].as_array().map_or(0, Vec::len);
            ("vendangeur", format!("reviews the change with a fresh context: {found} finding(s)"), None)
        }
        "check-tests" if args["prove"] == true => {
            let report = result["report"].as_str()?;
            evidence = report.lines().filter_map(|line| line.strip_prefix("> - ")).map(Into::into).collect();
            ("Pinard", "runs the new tests without the rest of the change, as evidence for the reviewer".into(), None)
        }
        "fix-pipeline" => ("vendangeur", "reads the log and fixes the cause".into(), text(&result["summary"])),
        "address-review" => ("vendangeur", "addresses the review".into(), text(&result["summary"])),
        "open-mr" => (
            "Pinard",
            format!("commits, pushes, and opens {} {}", reporter.mr_noun(), reporter.mr(result["iid"].as_u64()?)),
            None,
        ),
        "push" if result["status"] == "pushed" => {
            ("Pinard", format!("commits and pushes {:.8}", text(&result["sha"])?), None)
        }
        "reply" => ("Pinard", "answers in the review's thread".into(), text(&args["body"])),
        _ if step.kind == StepKind::Agent => ("vendangeur", format!("is done with: {}", step.title.clone()?), None),
        _ => return None,
    };
    Some(Entry { at: step.finished_at?, who, what, quote, evidence })
}

fn of_event(reporter: &Reporter, event: &Event) -> Option<Entry> {
    let (forge, mut quote) = (reporter.forge.name(), None);
    let (who, what) = match &event.kind {
        EventKind::PipelineFailed { jobs, attempt, max, .. } => {
            let job = jobs.first()?;
            let is_the_runners = |line: &&str| {
                ["ERROR: Job failed", "Cleaning up", "Process completed", "Post job"]
                    .iter()
                    .any(|words| line.contains(words))
            };
            quote = job.excerpt.lines().rfind(|line| !is_the_runners(line)).map(str::to_owned);
            (forge, format!("the pipeline fails in the job `{}` (attempt {attempt} of {max})", job.name))
        }
        EventKind::PipelinePassed => (forge, "the pipeline passes".into()),
        EventKind::AutoMerged => {
            ("Pinard", format!("auto-merges {}: green, approved, and no open thread", reporter.mr(event.mr?)))
        }
        EventKind::MainPipelinePassed => (forge, "the main pipeline passes".into()),
        EventKind::MainPipelineFailed { .. } | EventKind::CircuitBreaker { .. } => (forge, event.message.clone()),
        EventKind::Reaped => ("Pinard", "reaps the vendangeur: the worktree goes, the journal stays".into()),
        _ => return None,
    };
    Some(Entry { at: event.timestamp, who, what, quote, evidence: vec![] })
}
