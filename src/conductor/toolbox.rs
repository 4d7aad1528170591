//! The conductor's actions, over the whole vignoble or one parcelle.

use pinard_config::Vignoble;
use pinard_types::{
    Event, RunId, RunStatus,
    action::{Action, Entry, Events, ListParcelles, ListWorkers, Parcelles, Role, Schedules, Tool, Workers},
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{marking, shown_gates::ShownGates};
use crate::link;

/// These concern the whole vignoble, so a maître does not have them.
const NOT_FOR_A_PARCELLE: [&str; 3] = ["pause", "resume", "list_capsules"];

type ToolOutcome<T> = Result<T, String>;

pub struct Toolbox {
    pub vignoble: Vignoble,
    pub parcelle: Option<String>,
    pub(super) shown_gates: ShownGates,
}

/// What a parcelle has.
struct ParcelleScope {
    vigne: Option<String>,
    issues: Vec<u64>,
    runs: Vec<RunId>,
    /// The live runs of other parcelles.
    others: Vec<RunStatus>,
}

/// Whether an action neither spends, authorises nor changes anything.
pub(super) fn only_reads(action: &Action) -> bool {
    matches!(
        action,
        Action::ReadIssue(_)
            | Action::Recall(_)
            | Action::ListWorkers(_)
            | Action::ListParcelles(_)
            | Action::ListCuvees(_)
            | Action::ListCapsules(_)
            | Action::Inspect(_)
            | Action::DiffRun(_)
            | Action::GetEvents(_)
            | Action::GetSpending(_)
            | Action::GetSchedules(_)
    )
}

impl Toolbox {
    pub fn new(vignoble: Vignoble, parcelle: Option<String>) -> Self {
        Self { vignoble, parcelle, shown_gates: ShownGates::default() }
    }

    pub fn tools(&self) -> Vec<Tool> {
        let is_offered = |entry: &&Entry| self.parcelle.is_none() || !NOT_FOR_A_PARCELLE.contains(&entry.name);
        Entry::all(Role::Conductor).filter(is_offered).map(Entry::tool).collect()
    }

    /// The action that a call stands for, held within the parcelle.
    pub async fn prepare(&self, name: &str, args: &Value) -> ToolOutcome<Action> {
        let tools = self.tools();
        let tool = tools.iter().find(|tool| tool.name == name).ok_or(format!("there is no tool {name:?}"))?;
        let mut args = pinard_agent::read_arguments(tool, args)?;
        let parse = |args| Action::parse(Role::Conductor, name, args).map_err(|error| error.to_string());
        if let Value::Object(args) = &mut args {
            // In whose name a gate is answered is not a model's to say.
            args.remove("by");
        }
        let (action, Some(parcelle)) = (parse(args.clone())?, &self.parcelle) else { return parse(args) };

        let (mut args, scope) = (json!(action)["args"].take(), self.scope(parcelle).await?);
        let outside =
            |what: &Value| format!("{what} is not in the parcelle {parcelle}; the vignoble's conductor can reach it");
        if args["run"].is_string() && !scope.runs.iter().any(|run| args["run"] == run.as_str()) {
            return Err(outside(&args["run"]));
        }
        for (key, own) in [("parcelle", Some(parcelle)), ("project", scope.vigne.as_ref())] {
            let Some(own) = own.filter(|_| tool.parameters["properties"].get(key).is_some()) else { continue };
            if args[key].as_str().is_some_and(|given| given != own) {
                return Err(outside(&args[key]));
            }
            args[key] = json!(own);
        }
        let is_about = |run: &&RunStatus| {
            let names =
                |keys: &[&str], own: Option<u64>| own.is_some_and(|own| keys.iter().any(|key| args[key] == own));
            args["project"].as_str().is_none_or(|project| project == run.project)
                && (names(&["iid", "issue"], run.issue) || names(&["mr"], run.mr))
        };
        if let Some(run) = scope.others.iter().find(is_about) {
            return Err(outside(&json!(run.id)));
        }
        if let Action::RemoveSchedule(removal) = &action {
            let Schedules { schedules } = self.ask(Action::GetSchedules(Default::default())).await?;
            let mut own = schedules
                .iter()
                .map(|it| &it.schedule)
                .filter(|it| it.parcelle.as_ref().unwrap_or(&it.project) == parcelle);
            own.find(|it| it.name == removal.name).ok_or_else(|| outside(&args["name"]))?;
        }
        parse(args)
    }

    /// Carries out a prepared action, and gives its result as a model is to read it.
    pub async fn call(&self, action: Action) -> ToolOutcome<String> {
        let result = match action {
            Action::GetEvents(_) => {
                let Events { mut events } = self.ask(action).await?;
                self.keep_own(&mut events).await?;
                json!(Events { events })
            }
            Action::Answer(mut answer) => {
                let run = answer.run.clone();
                if answer.step.is_none() && answer.gate_id.is_none() {
                    answer.gate_id = self.shown_gates.of(&run);
                }
                let hint = |why| {
                    format!("{why}. inspect_run gives its question and gate_id; tell the operator if that is new")
                };
                let answered = self.ask(Action::Answer(answer)).await.map_err(hint)?;
                self.shown_gates.forget(&run);
                answered
            }
            _ => self.ask(action).await?,
        };
        self.shown_gates.notice(&result);
        Ok(marking::marked(result).to_string())
    }

    /// Leaves the events of the parcelle's runs, and of the issues that would start one there.
    pub(super) async fn keep_own(&self, events: &mut Vec<Event>) -> ToolOutcome<()> {
        let Some(parcelle) = self.parcelle.as_ref().filter(|_| !events.is_empty()) else { return Ok(()) };
        let ParcelleScope { vigne, issues, runs, .. } = self.scope(parcelle).await?;
        let is_claimed =
            |event: &Event| Some(&event.project) == vigne.as_ref() && event.iid.is_some_and(|it| issues.contains(&it));
        events.retain(|event| {
            event.run.as_ref().map_or(event.project == *parcelle || is_claimed(event), |run| runs.contains(run))
        });
        Ok(())
    }

    async fn scope(&self, parcelle: &str) -> ToolOutcome<ParcelleScope> {
        let Parcelles { parcelles, .. } = self.ask(Action::ListParcelles(ListParcelles {})).await?;
        let Workers { runs, .. } = self.ask(Action::ListWorkers(ListWorkers { parcelle: None, all: true })).await?;
        let info = parcelles.into_iter().find(|info| info.name == parcelle).unwrap_or_default();
        let (own, mut others): (Vec<_>, Vec<_>) = runs.into_iter().partition(|run| run.parcelle == parcelle);
        others.retain(|run| run.ending.is_none());
        Ok(ParcelleScope {
            vigne: info.project,
            issues: info.issues,
            runs: own.into_iter().map(|run| run.id).collect(),
            others,
        })
    }

    async fn ask<T: DeserializeOwned>(&self, action: Action) -> ToolOutcome<T> {
        link::act_in(&self.vignoble, action).await.map_err(|failure| failure.message().to_owned())
    }
}
