//! The catalogue of actions: mechanical work that never goes to a model.
//!
//! Each is defined once, here. A process calls it as a task, an agent as a tool, and a person as a command.

mod capsule;
mod inputs;
mod memory;
mod operating;
mod outputs;
mod overview;
mod reading;
mod retention;
mod review;
mod schedule;

pub use capsule::*;
pub use inputs::*;
pub use memory::*;
pub use operating::*;
pub use outputs::*;
pub use overview::*;
pub use reading::*;
pub use retention::*;
pub use review::*;
pub use schedule::*;
use schemars::{JsonSchema, generate::SchemaSettings};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::ActionError;
pub use crate::model::Tool;

/// Who calls an action.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// A run's process or one of its agents. It acts on the run's own project, issue, branch and MR.
    Run,
    /// Whoever holds the control secret.
    Operator,
    /// A model that works for an operator: the conductor, or a client of `aoc mcp`.
    Conductor,
}

/// One entry of the catalogue.
#[derive(Debug)]
pub struct Entry {
    pub name: &'static str,
    pub description: &'static str,
    pub roles: &'static [Role],
    pub input_schema: fn() -> Value,
    pub output_schema: fn() -> Value,
}

macro_rules! catalogue {
    ($($name:literal: $input:ident -> $output:ty, [$($role:ident),+], $description:literal;)+) => {
        /// A call of one action.
        #[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
        #[serde(tag = "name", content = "args")]
        pub enum Action {
            $(#[doc = $description] #[serde(rename = $name)] $input($input),)+
        }

        impl Action {
            /// The action's name in the catalogue.
            pub fn name(&self) -> &'static str {
                match self { $(Self::$input(_) => $name,)+ }
            }
        }

        /// Every action. None merges or approves a merge request.
        pub const CATALOGUE: &[Entry] = &[$(Entry {
            name: $name,
            description: $description,
            roles: &[$(Role::$role),+],
            input_schema: schema_of::<$input>,
            output_schema: schema_of::<$output>,
        },)+];
    };
}

catalogue! {
    "read_issue": ReadIssue -> IssueText, [Run, Operator, Conductor],
        "Read an issue, with the comments of trusted people.";
    "read_discussion": ReadDiscussion -> Page, [Run],
        "Read the whole text and comments of the run's issue, a linked issue or the merge request, a page at a time.";
    "read_upload": ReadUpload -> Upload, [Run],
        "Read a text file or look at a picture that is attached to the issue or to a comment.";
    "read_job_log": ReadJobLog -> Page, [Run],
        "Read or search the whole log of a CI job, a page at a time.";
    "read_pipeline": ReadPipeline -> PipelineState, [Run],
        "Read how CI stands on the merge request, with the relevant part of each failed job's log.";
    "update_issue": UpdateIssue -> IssueLink, [Run, Operator, Conductor],
        "Comment on an issue, or change its labels, state or assignee.";
    "create_issue": CreateIssue -> IssueLink, [Run, Operator, Conductor],
        "Open a new, unassigned issue.";
    "push": Push -> Pushed, [Run],
        "Commit what is uncommitted, take in what others pushed to the run's branch, and push it.";
    "open_mr": OpenMr -> MrOpened, [Run],
        "Push the run's branch, open its merge request and track it. If it is open already, only push.";
    "update_mr": UpdateMr -> MrLink, [Run],
        "Change the title or the description of the run's merge request.";
    "track_mr": TrackMr -> MrLink, [Run, Operator, Conductor],
        "Have the daemon watch an open merge request from the run's branch.";
    "reply": Reply -> Replied, [Run],
        "Answer a comment on the run's merge request, or the comment that started the run.";
    "post_review": PostReview -> ReviewPosted, [Run],
        "Post findings on the lines of the merge request that the run was asked about, and one summary. It approves nothing.";
    "check_tests": CheckTests -> TestsChecked, [Run],
        "Find out what the unpushed change does to the tests, and whether its new tests fail without the rest of it.";
    "retry_jobs": RetryJobs -> Retried, [Run],
        "Run the failed and cancelled jobs of the merge request's pipeline again.";
    "tidy": Tidy -> Tidied, [Run],
        "Make the worktree's files what a push would hold, so that tests run on exactly that.";
    "sync_branch": SyncBranch -> Synced, [Run],
        "Bring what others pushed to the run's branch, and optionally the target branch, into the worktree.";
    "aoc_notify": Notify -> Done, [Run, Operator, Conductor],
        "Send a message to the people who operate Pinard.";
    "mem_save": MemSave -> Memory, [Run, Operator, Conductor],
        "Save something that later runs should know, such as a convention or a trap.";
    "save_lesson": SaveLesson -> Done, [Run],
        "Save a lesson for later runs, but only if the pipeline passes on the commit that was pushed last.";
    "recall": Recall -> Recalled, [Run, Operator, Conductor],
        "Read what earlier runs saved: one entry by its id, those that match some words, or the newest.";
    "forget_memory": Forget -> Done, [Operator],
        "Remove an entry from the memory.";
    "pause": Pause -> Done, [Operator, Conductor],
        "Start no more agent or shell tasks until resume. Those under way finish.";
    "resume": Resume -> Done, [Operator, Conductor],
        "Go on after a pause.";
    "start_run": Spawn -> Spawned, [Operator],
        "Start a vendangeur on an issue or a prompt, past the owner gate.";
    "spawn_agent": SpawnAgent -> AgentSpawned, [Operator, Conductor],
        "Start a vendangeur on a prompt or a process, or assign an issue to the bot in the owner's name.";
    "list_workers": ListWorkers -> Workers, [Operator, Conductor],
        "List the runs with what each is doing or waiting for, and the issues that wait to start.";
    "inspect_run": Inspect -> Inspected, [Operator, Conductor],
        "Show one run with its steps.";
    "read_transcript": ReadTranscript -> TranscriptPage, [Operator],
        "Read what a run's agents were told, said and did.";
    "diff_run": DiffRun -> Diff, [Operator, Conductor],
        "Show what a run has changed.";
    "get_agent_events": GetEvents -> Events, [Operator, Conductor],
        "Read the newest events.";
    "get_spending": GetSpending -> Spending, [Operator, Conductor],
        "Show the tokens spent on each day, by vigne and by model.";
    "get_overview": GetOverview -> Overview, [Operator],
        "Give the status with a page of the runs that have ended, and the sums of all.";
    "get_report": GetReport -> Report, [Operator],
        "Show what has come of the runs, and what they cost, by vigne, model and requester.";
    "dismiss_need": Dismiss -> Done, [Operator],
        "Say that a person has dealt with what an ended run has left: a red target, or a tripped circuit breaker.";
    "record_usage": RecordUsage -> Done, [Operator],
        "Put one of the conductor's model calls on record.";
    "send_message": SendMessage -> Done, [Operator, Conductor],
        "Tell a run's agent something. If none is at work, the next one is told.";
    "interrupt_worker": Interrupt -> Done, [Operator, Conductor],
        "End the task that a run is in, and start it again in the worktree as it is.";
    "comment_mr": CommentMr -> Replied, [Operator, Conductor],
        "Comment on a merge request as the bot.";
    "list_parcelles": ListParcelles -> Parcelles, [Operator, Conductor],
        "List the workstreams and the repositories.";
    "get_schedules": GetSchedules -> Schedules, [Operator, Conductor],
        "List the schedules, with when each fires next.";
    "create_schedule": Schedule -> Schedules, [Operator, Conductor],
        "Add a schedule, which starts a run at the times of a cron expression.";
    "remove_schedule": RemoveSchedule -> Schedules, [Operator, Conductor],
        "Remove a schedule.";
    "answer_breakpoint": Answer -> Answered, [Operator, Conductor],
        "Answer the gate that a run waits at.";
    "untrack_mr": UntrackMr -> MrLink, [Operator],
        "Stop watching a run's merge request. The run stays, and track_mr takes it up again.";
    "create_cuvee": CreateCuvee -> Cuvee, [Operator, Conductor],
        "Make a branch cuvee/<name> from the default branch, to gather several merge requests.";
    "open_cuvee_mr": OpenCuveeMr -> MrLink, [Operator, Conductor],
        "Open the merge request from a cuvée to the default branch. A person merges it.";
    "list_cuvees": ListCuvees -> Cuvees, [Operator, Conductor],
        "List the cuvées, with the merge requests into and from each.";
    "offer_capsule": OfferCapsule -> CapsuleStatus, [Operator],
        "Offer an issue for colleagues to fund, and assign it to the bot. The owner's key no longer pays for it.";
    "accept_funder": AcceptFunder -> CapsuleStatus, [Operator],
        "Let a colleague's machine answer the model calls for a capsule, and so see its prompts and code.";
    "cancel_capsule": CancelCapsule -> CapsuleStatus, [Operator],
        "Take an offer back. The owner's key pays for the issue again.";
    "list_capsules": ListCapsules -> Capsules, [Operator, Conductor],
        "List the issues that were offered for funding, with what each funder has pledged and paid.";
    "rewind_run": Rewind -> Rewound, [Operator],
        "Take a waiting or failed run back, files included, so that a step and all after it run again.";
    "upgrade_run": Upgrade -> Upgraded, [Operator],
        "Give a waiting or failed run the newest version of its process, if that replays what has happened.";
    "collect_garbage": Collect -> Collected, [Operator],
        "Remove the files of the runs that ended longer ago than the retention.";
    "kill_worker": Stop -> Done, [Operator, Conductor],
        "Stop a run and reap it. Unpushed work is kept in the mirror.";
}

/// Whether a run's action of that name changes its branch, or anything on the forge.
pub fn is_a_write(name: &str) -> bool {
    !name.starts_with("read_") && !matches!(name, "recall" | "mem_save" | "save_lesson" | "aoc_notify")
}

/// Whether a run's action of that name is its process's alone, since no task may have a hand in the result.
pub fn is_for_processes(name: &str) -> bool {
    name == "check_tests"
}

impl Action {
    /// Reads a call by `role`, or says what is wrong with it.
    pub fn parse(role: Role, name: &str, args: Value) -> Result<Self, ActionError> {
        let entry = Entry::find(role, name)?;
        let args = if args.is_null() { json!({}) } else { args };
        serde_json::from_value(json!({"name": entry.name, "args": args}))
            .map_err(|error| ActionError::Invalid(format!("wrong arguments for {name}: {error}")))
    }
}

impl Entry {
    /// The actions that `role` may use.
    pub fn all(role: Role) -> impl Iterator<Item = &'static Self> {
        CATALOGUE.iter().filter(move |entry| entry.roles.contains(&role))
    }

    /// The action of that name, if `role` may use it.
    pub fn find(role: Role, name: &str) -> Result<&'static Self, ActionError> {
        Self::all(role).find(|entry| entry.name == name).ok_or_else(|| {
            let names: Vec<_> = Self::all(role).map(|entry| entry.name).collect();
            ActionError::Invalid(format!("there is no action {name:?} here; use one of: {}", names.join(", ")))
        })
    }

    /// The action as a model's tool.
    pub fn tool(&self) -> Tool {
        Tool { name: self.name.into(), description: self.description.into(), parameters: (self.input_schema)() }
    }
}

/// A self-contained schema, since not every provider follows `$ref`.
fn schema_of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.remove("title");
    schema.remove("description");
    schema.ensure_object().entry("properties").or_insert_with(|| json!({}));
    schema.to_value()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_cannot_use_an_operators_action() {
        let error = Action::parse(Role::Run, "spawn_agent", json!({"project": "api"})).unwrap_err();
        assert!(error.to_string().starts_with("there is no action \"spawn_agent\" here; use one of: read_issue,"));
        assert!(Action::parse(Role::Operator, "spawn_agent", json!({"project": "api"})).is_ok());
    }

    #[test]
    fn a_number_may_come_as_the_text_that_a_runs_inputs_hold() {
        for (args, iid) in
            [(json!({"iid": 12}), Some(12)), (json!({"issueId": "12"}), Some(12)), (json!({"iid": ""}), None)]
        {
            assert_eq!(
                Action::parse(Role::Run, "read_issue", args),
                Ok(Action::ReadIssue(ReadIssue { iid, project: None }))
            );
        }
        assert!(Action::parse(Role::Run, "read_issue", json!({"iid": "twelve"})).is_err());
    }

    #[test]
    fn every_tool_takes_an_object_that_needs_no_references() {
        for entry in CATALOGUE {
            let schema = entry.tool().parameters;
            assert_eq!(schema["type"], "object", "{}", entry.name);
            assert!(!schema.to_string().contains("$ref"), "{}", entry.name);
        }
    }
}
