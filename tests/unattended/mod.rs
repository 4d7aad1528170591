//! What a year with nobody watching brings: slow neighbours, dead tokens, new projects, old backups.

mod collecting;
mod credentials;
mod groups;
mod lfs;
mod neighbours;
mod recovery;
mod restored_outbox;
#[cfg(target_os = "linux")]
mod rootfs;
mod signing;
mod webhooks;

use pinard_sim::{MrRef, Script, Turn};
use serde_json::{Value, json};

use crate::world::{Home, Plan, World};

on_every_forge! {
    recovery::an_old_backup_and_a_lost_state_give_no_second_merge_request_note_or_push
    recovery::a_review_is_not_made_again_after_a_restore_and_a_new_question_is_answered
}

/// It opens a merge request at little cost, which `tend` then takes over.
const OPEN: &str = "
import { defineTask } from '@a5c-ai/babysitter-sdk';
const step = defineTask('step', (definition) => definition);
export async function process(inputs, ctx) {
  await ctx.task(step, { kind: 'shell', shell: { command: `echo work >${inputs.runId}.txt` } });
  await ctx.task(step, { kind: 'action', action: { name: 'open_mr', args: { title: 'Work' } } });
}";

fn asks_before_opening() -> String {
    let opens = "  await ctx.task(step, { kind: 'action'";
    OPEN.replace(opens, &format!("  await ctx.breakpoint({{ question: 'Go on?' }});\n{opens}"))
}

/// A model that answers each thread of a review, after these turns.
fn answering(turns: impl IntoIterator<Item = Turn>) -> Script {
    let answer = Turn::with(|conversation| {
        let reply = |id| json!({"discussion_id": id, "body": "Done."});
        Turn::submit(
            json!({"summary": "Follow the review", "replies": conversation.discussion_ids().into_iter().map(reply).collect::<Value>()}),
        )
    });
    World::script().task("address-review", turns.into_iter().chain([answer]))
}

/// Its daemon has not started.
async fn opening(plan: Plan) -> World {
    let world = World::not_started(Plan { vigne: "process: open", ..plan }).await;
    world.home.write("vignes/pricing/processes/open.js", OPEN);
    world
}

async fn next_mr(world: &World) -> MrRef {
    let run = format!("pricing-open-{}", world.owners_issue().await.iid());
    let iid = world.run_shows(&run, "waiting_for", "an approval").await["mr"].as_u64().unwrap();
    world.project.merge_request(iid).unwrap()
}

async fn is_answered(world: &World, mr: &MrRef) {
    world
        .until("the reply", async || mr.view().comments().iter().any(|it| it.body.contains("Done.")).then_some(()))
        .await;
}

async fn problems_with(home: &Home, words: &str) -> String {
    home.until(words, async || Some(home.status().await["problems"].to_string()).filter(|it| it.contains(words))).await
}
