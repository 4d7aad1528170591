//! `aoc runs show`

use std::time::Duration;

use console::style;
use pinard_engine::{Ending, RunDir, StepKind, StepSummary, Summary};
use serde_json::{Value, json};

use super::{state, usage::RunUsage};
use crate::{failure::Outcome, output};

const WIDTH: usize = 72;

pub fn show(dir: &RunDir, json: bool) -> Outcome {
    let run = &dir.summary()?;
    let usage = RunUsage::read(dir, run)?;
    if json {
        output::print_json(&as_json(run, &usage));
        return Ok(());
    }
    let dry = if run.dry_run { ", a dry run" } else { "" };
    output::print(format!("{}: {} ({}{dry})", style(&run.id).bold(), state(run), run.process));
    output::print(format!("Started {}; {} tokens\n", output::local_time(run.started_at), run.usage.total()));

    let (mut rows, mut logs) = (vec![], run.logs.iter().peekable());
    let log_row = |message: &str| {
        std::array::from_fn(|at| {
            if at == 5 { style(output::brief(message, WIDTH)).dim().to_string() } else { String::new() }
        })
    };
    for step in &run.steps {
        rows.extend(
            std::iter::from_fn(|| logs.next_if(|log| log.after_step < step.number)).map(|log| log_row(&log.message)),
        );
        let attempts = if step.attempts > 1 { format!(" (attempt {})", step.attempts) } else { String::new() };
        rows.push([
            step.number.to_string(),
            format!("{}{attempts}", output::brief(&step.task, 32)),
            step.kind.to_string(),
            step.duration().map(length).unwrap_or_default(),
            Some(step.usage.total()).filter(|&tokens| tokens > 0).map(|tokens| tokens.to_string()).unwrap_or_default(),
            outcome(run, step),
        ]);
    }
    rows.extend(logs.map(|log| log_row(&log.message)));
    output::table(["STEP", "TASK", "KIND", "TOOK", "TOKENS", "RESULT"], rows);
    usage.print();

    match &run.ending {
        Some(Ending::Completed(result)) => output::print(format!("\nResult: {result:#}")),
        Some(Ending::Failed(why) | Ending::Halted { reason: why, .. } | Ending::Stopped(why)) => {
            output::print(format!("\nIt {}: {}", state(run), output::printable(why)));
        }
        None => {}
    }
    Ok(())
}

/// Spelled out here, since this is a promise to users and the engine's types are not.
fn as_json(run: &Summary, usage: &RunUsage) -> Value {
    let step = |step: &StepSummary| {
        let result = step.result.as_ref();
        json!({
            "step": step.number, "task": step.task, "title": step.title, "kind": step.kind, "args": step.args,
            "attempts": step.attempts, "started_at": step.started_at, "finished_at": step.finished_at,
            "duration_ms": step.duration().map(|took| took.as_millis() as u64), "tokens": step.usage.total(),
            "result": result.and_then(|it| it.as_ref().ok()), "error": result.and_then(|it| it.as_ref().err()),
            "cancelled": step.cancelled, "by_model": usage.of_step(step.number),
        })
    };
    let (result, error) = match &run.ending {
        Some(Ending::Completed(result)) => (Some(result), None),
        Some(Ending::Halted { reason, payload }) => (Some(payload), Some(reason)),
        Some(Ending::Failed(why) | Ending::Stopped(why)) => (None, Some(why)),
        None => (None, None),
    };
    let gates =
        run.gates.iter().map(|(step, gate)| json!({"step": step, "question": gate.question, "options": gate.options}));
    let logs = run.logs.iter().map(|log| json!({"at": log.at, "after_step": log.after_step, "message": log.message}));
    json!({
        "id": run.id, "process": run.process, "state": state(run), "dry_run": run.dry_run, "inputs": run.inputs,
        "started_at": run.started_at, "ended_at": run.ended_at, "tokens": run.usage.total(),
        "steps": run.steps.iter().map(step).collect::<Value>(), "gates": gates.collect::<Value>(),
        "logs": logs.collect::<Value>(), "result": result, "error": error, "by_model": usage.of_run(),
    })
}

/// What a step gave, in a line.
fn outcome(run: &Summary, step: &StepSummary) -> String {
    let result = match &step.result {
        Some(Ok(result)) => result,
        Some(Err(error)) => return style(output::brief(&format!("failed: {error}"), WIDTH)).red().to_string(),
        None if step.cancelled => return "cancelled".into(),
        None => {
            let gate = run.gates.iter().find(|(number, _)| *number == step.number);
            let asks = gate.map(|(_, gate)| format!("asks: {} ({})", gate.question, gate.options.join(" | ")));
            return style(output::brief(asks.as_deref().unwrap_or("not finished"), WIDTH)).yellow().to_string();
        }
    };
    let text = |field: &str| result[field].as_str().unwrap_or_default().trim();
    let (what, detail) = match step.kind {
        StepKind::Breakpoint => (format!("{}, by {}", text("option"), text("respondedBy")), text("response")),
        StepKind::Shell => {
            let last_line = text("stdout").lines().chain(text("stderr").lines()).last();
            (format!("exit {}", result["exitCode"]), last_line.unwrap_or_default())
        }
        StepKind::Event => (text("type").to_owned(), text("message")),
        StepKind::Sleep => ("woke".into(), ""),
        _ => (result.to_string(), ""),
    };
    output::brief(&if detail.is_empty() { what } else { format!("{what}: {detail}") }, WIDTH)
}

fn length(duration: Duration) -> String {
    match duration.as_secs() {
        0 => format!("{}ms", duration.as_millis()),
        1..60 => format!("{:.1}s", duration.as_secs_f64()),
        seconds @ 60..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h{:02}m", seconds / 3600, seconds % 3600 / 60),
    }
}
