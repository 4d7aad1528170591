//! The outcomes of a dry run's steps. No I/O.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;
use pinard_types::{
    EventKind, Gate, Verdict,
    action::{Action, Entry, Role},
};
use serde_json::{Value, json};

use crate::{
    StepWork,
    history::History,
    plan::Job,
    record::{Requested, Wait},
    schema,
};

/// By task id, the results that a dry run gives first. The id of `ctx.breakpoint` is `breakpoint`.
///
/// `{"$error": "why"}` makes the task fail. A gate's answer may be just an option, and an event's just a type.
/// The fields that a shell result, a verdict or an event leaves out are filled in.
pub type Answers = BTreeMap<String, Vec<Value>>;

/// Makes up outcomes.
pub struct DryRun {
    answers: Answers,
    /// How many outcomes each task has had.
    given: HashMap<String, usize>,
    /// How many events each task has had from each list of types.
    events: HashMap<(String, Vec<String>), usize>,
}

type Outcome = Result<Value, String>;

impl DryRun {
    /// Goes on where the history's finished steps left off.
    pub fn new(answers: Answers, history: &History) -> Self {
        let mut dry_run = Self { answers, given: HashMap::new(), events: HashMap::new() };
        for step in history.steps.iter().filter(|step| step.finished.is_some()) {
            let answer = dry_run.answer(&step.request.task);
            if let (None, Some(Wait::Event { types, .. })) = (answer, &step.request.wait) {
                dry_run.next_type(&step.request.task, types);
            }
        }
        dry_run
    }

    pub fn work(&mut self, task: &str, job: &Job) -> Outcome {
        let answer = self.answer(task);
        match &job.work {
            StepWork::Agent(_) => {
                let Some(schema) = &job.schema else { return answer.unwrap_or(Ok(json!({}))) };
                let Some(answer) = answer else { return Ok(schema.sample().clone()) };
                answer.and_then(|answer| schema.check(&answer).map(|()| answer))
            }
            StepWork::Shell(spec) => {
                let answer = answer.unwrap_or(Ok(json!({})))?;
                let expected = i64::from(spec.expected_exit_code);
                let usual = if answer["success"] == false { i64::from(expected == 0) } else { expected };
                let code = answer["exitCode"].as_i64().unwrap_or(usual);
                let declared = job.schema.as_ref().map(|schema| schema.sample().clone()).unwrap_or_default();
                let output = json!({"success": code == expected, "exitCode": code, "stdout": "", "stderr": ""});
                Ok(over(over(declared, output), answer))
            }
            StepWork::Action { name, args } => {
                Action::parse(Role::Run, name, args.clone()).map_err(|error| error.to_string())?;
                let entry = Entry::find(Role::Run, name).map_err(|error| error.to_string())?;
                Ok(over(schema::sample(&(entry.output_schema)()), answer.unwrap_or(Ok(json!({})))?))
            }
        }
    }

    pub fn gate(&mut self, task: &str, gate: &Gate) -> Outcome {
        const BY: &str = "dry-run";
        let Some(answer) = self.answer(task).transpose()? else { return Ok(json!(approval(&gate.options[0], BY))) };
        let answer = match answer {
            Value::Bool(_) => json!({"approved": answer}),
            Value::Object(_) => answer,
            option => json!({"option": option}),
        };
        let response = answer["response"].as_str().or(answer["feedback"].as_str()).unwrap_or_default();
        let verdict = match answer["option"].as_str() {
            Some(option) => gate.verdict(option, response, BY).map_err(|error| error.to_string())?,
            None => {
                let verdicts = || gate.options.iter().filter_map(|option| gate.verdict(option, response, BY).ok());
                let fitting = verdicts().find(|verdict| verdict.approved == (answer["approved"] != false));
                fitting.or_else(|| verdicts().next_back()).unwrap_or_else(|| approval(&gate.options[0], BY))
            }
        };
        let option = json!({"option": verdict.option});
        Ok(over(over(json!(verdict), answer), option))
    }

    /// Gives the time of the outcome too: a timeout takes as long as it says.
    pub fn event(&mut self, request: &Requested, types: &[String], now: Timestamp) -> (Timestamp, Outcome) {
        let answer = match self.answer(&request.task) {
            Some(Err(message)) => return (now, Err(message)),
            Some(Ok(name @ Value::String(_))) => json!({"type": name}),
            Some(Ok(answer)) => answer,
            None => json!({"type": self.next_type(&request.task, types)}),
        };
        match answer["type"].as_str().or(types.first().map(String::as_str)).unwrap_or(EventKind::FOR_RUNS[0]) {
            "timeout" => (request.wait.as_ref().and_then(Wait::until).map_or(now, |until| until.max(now)), Ok(answer)),
            name => (now, Ok(over(made_up_event(name, request.step, now), answer))),
        }
    }

    fn answer(&mut self, task: &str) -> Option<Outcome> {
        let answers = self.answers.get(task)?;
        let given = self.given.entry(task.into()).or_default();
        *given += 1;
        let answer = answers.get(*given - 1)?;
        Some(answer["$error"].as_str().map_or_else(|| Ok(answer.clone()), |message| Err(message.into())))
    }

    fn next_type(&mut self, task: &str, types: &[String]) -> String {
        let given = self.events.entry((task.into(), types.into())).or_default();
        *given += 1;
        match types.len() {
            0 => EventKind::FOR_RUNS[(*given - 1) % EventKind::FOR_RUNS.len()].into(),
            count => types[(*given - 1) % count].clone(),
        }
    }
}

/// A verdict that approves, whatever the option says.
pub fn approval(option: &str, by: &str) -> Verdict {
    let (response, feedback) = Default::default();
    Verdict { approved: true, option: option.into(), response, feedback, responded_by: by.into() }
}

/// `top`'s fields over `base`'s, or just `top` if it is no object.
fn over(base: Value, top: Value) -> Value {
    match (base, top) {
        (Value::Object(mut base), Value::Object(top)) => {
            base.extend(top);
            Value::Object(base)
        }
        (_, top) => top,
    }
}

fn made_up_event(name: &str, step: u64, now: Timestamp) -> Value {
    let jobs = json!([{"id": 100, "name": "x", "failure_reason": "script_failure", "excerpt": "x"}]);
    let own = match name {
        "review_comment" => json!({"notes": [{
            "note_id": 100, "discussion_id": "x", "author": "x", "body": "x", "file": "x", "line": 100,
            "earlier_bytes": 0, "reply_command": "x",
        }]}),
        "pipeline_failed" => json!({"attempt": 1, "max": 5, "jobs": jobs}),
        "main_pipeline_failed" => json!({"jobs": jobs}),
        "tag_pipeline_passed" => json!({"tag": "x"}),
        "tag_pipeline_failed" => json!({"tag": "x", "jobs": jobs}),
        "post_merge_done" => json!({"success": true}),
        "circuit_breaker" => json!({"fail_count": 5}),
        "issues_new" | "issues_comment" => json!({"author": "x", "trusted": true, "body": "x"}),
        "breakpoint" => json!({"question": "x", "options": ["Approve", "Reject"]}),
        _ => json!({}),
    };
    let common = json!({
        "id": format!("dry-run-{step}"), "type": name, "timestamp": now, "message": "x", "project": "x", "repo": "x",
        "mr": 100, "iid": 100, "url": "x", "sha": "x",
    });
    over(common, own)
}
