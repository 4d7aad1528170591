//! From a task's definition to what the engine does for it. No I/O.
//!
//! The SDK checks nothing but that a kind is text, so whatever can be understood is accepted.

mod agent;
mod fields;
mod gate;
mod prompt;
mod shell;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use fields::{Fields, text};
use jiff::Timestamp;
use pinard_types::worker_label;
use serde_json::Value;

use crate::{
    StepKind, StepWork,
    history::whole_milliseconds,
    limits,
    record::Wait,
    schema::{Schema, Schemas},
    script::StepCall,
    source::check_path,
};

/// A step, understood.
pub struct Plan {
    pub title: Option<String>,
    pub how: Resolution,
    /// Files to store in the run's folder first, by path.
    pub blobs: BTreeMap<String, String>,
}

/// How a step gets its outcome.
pub enum Resolution {
    Perform(Job),
    Wait(Wait),
    /// The definition is unusable, for this reason.
    Fail(String),
}

/// Work for the host.
pub struct Job {
    pub work: StepWork,
    /// What an agent's result must fit. A shell task's only adds fields to the result of a dry run.
    pub schema: Option<Arc<Schema>>,
    /// The label that a worker needs for it.
    pub label: Option<String>,
    /// Why the work cannot really be done. A dry run only warns of it, since its made-up values may be the cause.
    pub flaw: Option<String>,
}

impl Plan {
    /// Reads a wish. Timeouts count from `now`.
    pub fn of(ask: &StepCall, now: Timestamp, schemas: &mut Schemas) -> Self {
        let read = limits::from_json("its arguments", &ask.args)
            .and_then(|args| Ok((args, limits::from_json("its definition", &ask.definition)?)));
        let (args, definition) = match read {
            Ok(read) => read,
            Err(reason) => return Self { title: None, how: Resolution::Fail(reason), blobs: BTreeMap::new() },
        };
        let how =
            how(&definition, &args, now, schemas).map_or_else(Resolution::Fail, |how| with_label(how, &definition));
        let title = match &how {
            Resolution::Wait(Wait::Gate(gate)) => gate.title.clone(),
            _ => None,
        };
        let blobs = definition["blobs"].as_object().into_iter().flatten().filter(|(path, _)| check_path(path).is_ok());
        let blobs = blobs.filter(|(path, _)| path.starts_with("tasks/"));
        let blobs = blobs.filter_map(|(path, blob)| Some((path.clone(), blob.as_str()?.into()))).collect();
        Self { title: text(&definition["title"]).or(title), how, blobs }
    }

    pub fn kind(&self) -> StepKind {
        match &self.how {
            Resolution::Perform(Job { work: StepWork::Agent(_), .. }) => StepKind::Agent,
            Resolution::Perform(Job { work: StepWork::Shell(_), .. }) => StepKind::Shell,
            Resolution::Perform(Job { work: StepWork::Action { .. }, .. }) => StepKind::Action,
            Resolution::Wait(Wait::Gate(_)) => StepKind::Breakpoint,
            Resolution::Wait(Wait::Event { .. }) => StepKind::Event,
            Resolution::Wait(Wait::Sleep { .. }) => StepKind::Sleep,
            Resolution::Fail(_) => StepKind::Invalid,
        }
    }
}

fn how(definition: &Value, args: &Value, now: Timestamp, schemas: &mut Schemas) -> Result<Resolution, String> {
    if let Some(reason) = definition["unwritable"].as_str() {
        return Err(reason.into());
    }
    let kind = definition["kind"].as_str().unwrap_or_default();
    let fields = Fields(vec![&definition[kind], definition]);
    let mut shell = |job| Resolution::Perform(Job { schema: agent::declared_schema(definition, schemas), ..job });
    Ok(match kind {
        "shell" => shell(shell::command(&fields)),
        "node" if fields.text(&["entry"]).is_some() => shell(shell::node(&fields)),
        "action" => Resolution::Perform(action(&fields)?),
        "event" => Resolution::Wait(event(&fields, now)?),
        "sleep" => Resolution::Wait(sleep(&fields)?),
        "breakpoint" => Resolution::Wait(Wait::Gate(gate::gate(definition, args))),
        _ if agent::is_for_an_agent(kind, definition) => Resolution::Perform(agent::job(definition, args, schemas)),
        _ => {
            let kind = Some(&definition["kind"]).filter(|kind| !kind.is_null());
            let what = kind.map_or("it has no kind".into(), |kind| format!("its kind is {kind}"));
            let flaw = Some(format!("{what}; use one of agent, shell, action, event, breakpoint and sleep"));
            Resolution::Perform(Job { flaw, ..agent::job(definition, args, schemas) })
        }
    })
}

fn with_label(how: Resolution, definition: &Value) -> Resolution {
    let Resolution::Perform(job) = how else { return how };
    Resolution::Perform(match text(&definition["worker"]["label"]).as_deref().map(worker_label).transpose() {
        Ok(label) => Job { label, ..job },
        Err(problem) => Job { flaw: job.flaw.or(Some(problem)), ..job },
    })
}

fn action(fields: &Fields) -> Result<Job, String> {
    let name = fields.0[0].as_str().map(String::from).or_else(|| fields.text(&["name"]));
    let name = name.ok_or("it needs `action: {name, args}`")?;
    let args = Some(fields.get(&["args"]).clone()).filter(|args| !args.is_null());
    let work = StepWork::Action { name, args: args.unwrap_or_else(|| serde_json::json!({})) };
    Ok(Job { work, schema: None, label: None, flaw: None })
}

fn event(fields: &Fields, now: Timestamp) -> Result<Wait, String> {
    let types = match fields.get(&["types", "type"]) {
        Value::Null => vec![],
        Value::String(name) => vec![name.clone()],
        list => {
            serde_json::from_value(list.clone()).map_err(|_| format!("its types must be a list of names: {list}"))?
        }
    };
    let after = |timeout: Duration| whole_milliseconds(now.checked_add(timeout).unwrap_or(Timestamp::MAX));
    Ok(Wait::Event { types, until: fields.timeout()?.map(after) })
}

fn sleep(fields: &Fields) -> Result<Wait, String> {
    let (first, last) = (Timestamp::MIN.as_millisecond(), Timestamp::MAX.as_second() * 1000);
    let by_number = fields.get(&["targetEpochMs"]).as_f64().map(|time| (time.ceil() as i64).clamp(first, last));
    let until = match by_number {
        Some(time) => Timestamp::from_millisecond(time).ok(),
        None => fields.text(&["iso"]).and_then(|iso| iso.parse().ok()).map(whole_milliseconds),
    };
    Ok(Wait::Sleep { until: until.ok_or("it needs `sleep: {iso}` with a time zone, or `sleep: {targetEpochMs}`")? })
}
