//! What a vignoble may spend, and how its runs wait when it may not.

mod costs;
mod days;
mod pausing;
mod reviews;
mod tokens;
mod workers;

use pinard_sim::Turn;
use serde_json::json;

use crate::world::{Plan, World, without_marker};

/// A process of one agent task, `work`.
const WORK: &str = "
import { defineTask } from '@a5c-ai/babysitter-sdk';
const work = defineTask('work', () => ({ kind: 'agent', agent: { prompt: 'Work', outputSchema: { type: 'object' } } }));
export const process = (inputs, ctx) => ctx.task(work);";

fn limited(settings: &'static str) -> Plan {
    Plan { settings, ..Plan::default() }
}

fn done() -> Turn {
    Turn::submit(json!({"title": "Add notes", "summary": "Notes."}))
}

/// The bot's notes, on any issue, that page the owner.
fn calls_for_the_owner(world: &World) -> Vec<String> {
    let notes = world.project.issues().into_iter().flat_map(|issue| issue.view().comments());
    let calls = notes.filter(|note| note.author == "pinard" && note.body.starts_with("@alice"));
    calls.map(|note| without_marker(&note.body).to_owned()).collect()
}

/// Whatever the run waited for, its process has seen no error.
#[track_caller]
fn assert_nothing_failed(world: &World, run: &str) {
    let journal = world.journal(run);
    assert_eq!(journal.records("finished").find(|step| !step["error"].is_null()), None);
    assert_eq!(journal.records("retried").next(), None);
}
