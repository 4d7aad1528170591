//! Agent tasks, and the SDK's other kinds that a model carries out.

use std::sync::Arc;

use pinard_types::{
    AgentSpec,
    action::{Entry, Role},
};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::{
    Job,
    fields::{Fields, text},
    prompt,
};
use crate::{
    StepWork,
    schema::{Schema, Schemas},
};

/// The fields that may hold an agent's settings.
const PLACES: [&str; 4] = ["agent", "skill", "orchestratorTask", "node"];

pub fn is_for_an_agent(kind: &str, definition: &Value) -> bool {
    matches!(kind, "agent" | "skill" | "orchestrator_task" | "node" | "auto")
        || PLACES.iter().chain(&["prompt"]).any(|field| !definition[field].is_null())
        || !definition[kind]["prompt"].is_null()
}

pub fn job(definition: &Value, args: &Value, schemas: &mut Schemas) -> Job {
    let fields = fields_of(definition);
    let schema = schemas.get(fields.get(&["outputSchema"]));
    let (timeout, flaw) = fields.work_timeout();
    let (given, wrongly_given) = match given(&definition["agent"]) {
        Ok(given) => (given, None),
        Err(flaw) => (AgentSpec::default(), Some(flaw)),
    };
    let spec = AgentSpec {
        name: text(&definition["agent"]).or_else(|| fields.text(&["name"])),
        prompt: prompt_of(definition, &fields, args),
        output_schema: schema.value.clone(),
        harness: fields.text(&["harness"]),
        model: fields.text(&["model"]),
        max_turns: fields.text(&["maxTurns"]).and_then(|turns| turns.parse().ok()).filter(|&turns| turns > 0),
        timeout,
        ..given
    };
    Job { work: StepWork::Agent(spec.into()), schema: Some(schema), label: None, flaw: flaw.or(wrongly_given) }
}

/// The part of the spec that says which tools and texts the agent is given.
fn given(agent: &Value) -> Result<AgentSpec, String> {
    fn field<T: DeserializeOwned>(agent: &Value, name: &str) -> Result<Option<T>, String> {
        serde_json::from_value(agent[name].clone()).map_err(|error| format!("its `agent.{name}` is wrong: {error}"))
    }
    let actions: Option<Vec<String>> = field(agent, "actions")?;
    for name in actions.iter().flatten() {
        Entry::find(Role::Run, name).map_err(|error| format!("its `agent.actions` is wrong: {error}"))?;
    }
    let (read_only, include) = (field(agent, "readOnly")?, field(agent, "include")?);
    Ok(AgentSpec {
        actions,
        read_only: read_only.unwrap_or_default(),
        include: include.unwrap_or_default(),
        ..AgentSpec::default()
    })
}

/// The result's schema, wherever a definition of any kind has put it.
pub fn declared_schema(definition: &Value, schemas: &mut Schemas) -> Option<Arc<Schema>> {
    Some(fields_of(definition).get(&["outputSchema"])).filter(|it| !it.is_null()).map(|it| schemas.get(it))
}

fn fields_of(definition: &Value) -> Fields<'_> {
    let kind = definition["kind"].as_str().unwrap_or_default();
    let places = [kind].into_iter().chain(PLACES).map(|field| &definition[field]);
    Fields(places.chain([definition, &definition["execution"], &definition["metadata"]]).collect())
}

/// The prompt, and what else the definition tells the agent.
fn prompt_of(definition: &Value, fields: &Fields, args: &Value) -> String {
    let written = prompt::render(fields.get(&["prompt", "payload"]));
    let mut more = Map::new();
    if written.is_empty() {
        let about = [text(&definition["title"]), fields.text(&["task"]), fields.text(&["description"])];
        more.insert("task".into(), about.into_iter().flatten().collect::<Vec<_>>().join("\n\n").into());
    }
    for part in ["role", "goal", "context", "instructions", "outputFormat", "script"] {
        more.insert(part.into(), fields.get(&[part]).clone());
    }
    let skills = [&definition["agent"]["skills"], &definition["skill"]["name"], &definition["skill"]];
    let skills = skills.into_iter().flat_map(|it| it.as_array().map_or(std::slice::from_ref(it), Vec::as_slice));
    more.insert("skills".into(), skills.filter_map(text).collect::<Vec<_>>().join(", ").into());
    // The SDK hands every task its arguments. A prompt that was built from them need not repeat them.
    more.insert("arguments".into(), if written.is_empty() { args } else { &definition["arguments"] }.clone());
    let parts = [written, prompt::render(&more.into())];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
}
