//! A run's steps, as operators see them.

use pinard_engine::{StepKind, StepSummary};
use pinard_runner::{Context, Result};
use pinard_types::{
    action::{Inspect, Inspected, StepInfo},
    text::{bounded, field},
};
use serde_json::Value;

const MOST_STEPS: usize = 200;
const LONGEST_RESULT: usize = 2000;
const LONGEST_OUTPUT: usize = 4000;
/// That of a step which went wrong is what people have come for.
const LONGEST_FAILURE: usize = 30_000;

pub(crate) fn inspect(context: &Context, asked: &Inspect) -> Result<Inspected> {
    let run = context.run(&asked.run)?;
    let dir = context.run_dir(&run);
    let mut steps = if dir.exists() { dir.summary()?.steps } else { vec![] };
    steps.retain(|step| asked.before.is_none_or(|before| step.number < before));
    let earlier_steps = steps.len().saturating_sub(MOST_STEPS);
    let steps = steps[earlier_steps..].iter().map(|step| step_info(step, asked.output)).collect();
    Ok(Inspected {
        status: run.status(context.mr_of(&run)?.as_ref()),
        steps,
        earlier_steps,
        last_answer: run.last_answer(),
    })
}

fn step_info(step: &StepSummary, with_output: bool) -> StepInfo {
    let (state, result) = match &step.result {
        Some(Ok(event)) if step.kind == StepKind::Event => ("done", event["type"].as_str().map(str::to_owned)),
        Some(Ok(value)) => ("done", Some(value.to_string())),
        Some(Err(message)) => ("failed", Some(message.clone())),
        None => (if step.cancelled { "cancelled" } else { "pending" }, None),
    };
    let value = step.result.as_ref().and_then(|it| it.as_ref().ok()).filter(|_| step.kind != StepKind::Event);
    let trouble = value.and_then(|value| trouble(step.kind, value));
    let longest = if trouble.is_some() || state == "failed" { LONGEST_FAILURE } else { LONGEST_OUTPUT };
    let output =
        || value.map(|value| readable(step.kind, value, longest)).or(result.as_ref().map(|it| bounded(it, longest)));
    StepInfo {
        number: step.number,
        title: step.title.clone().unwrap_or(step.task.clone()),
        kind: step.kind.to_string(),
        state: state.into(),
        attempts: step.attempts,
        started_at: step.started_at,
        finished_at: step.finished_at,
        tokens: step.usage.total(),
        output: with_output.then(output).flatten().filter(|text| !text.trim().is_empty()),
        result: result.map(|text| text[..text.floor_char_boundary(LONGEST_RESULT)].to_owned()),
        trouble,
    }
}

/// A command, a push or a tidying that goes wrong gives a result like any other.
fn trouble(kind: StepKind, result: &Value) -> Option<String> {
    match (kind, result["status"].as_str()) {
        (StepKind::Shell, _) if result["success"] == false => Some(format!("exit code {}", result["exitCode"])),
        (StepKind::Action, Some(status @ ("conflict" | "hook_failed" | "rejected" | "too_late"))) => {
            Some(status.replace('_', " "))
        }
        (StepKind::Action, _) if result["ready"] == false => Some("not ready".into()),
        _ => None,
    }
}

fn readable(kind: StepKind, result: &Value, longest: usize) -> String {
    let unless_empty = |(name, value): (&String, &Value)| (!value.is_null() && value != "").then(|| field(name, value));
    match result {
        _ if kind == StepKind::Shell => {
            let streams =
                ["stdout", "stderr"].into_iter().filter_map(|name| result[name].as_str()).filter(|it| !it.is_empty());
            streams.map(|text| bounded(text.trim_end(), longest)).collect::<Vec<_>>().join("\n")
        }
        Value::Object(fields) => {
            bounded(&fields.iter().filter_map(unless_empty).collect::<Vec<_>>().join("\n"), longest)
        }
        Value::Null => String::new(),
        other => bounded(&format!("{other:#}"), longest),
    }
}
