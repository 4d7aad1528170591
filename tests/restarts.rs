//! A step that is broken off again and again asks for a person, and one that only waits never does.

use pinard_sim::{Latch, Script, Turn};
use serde_json::{Value, json};

use crate::world::{Plan, RUN, World};

/// A process of one agent task, `work`.
const WORK: &str = "
import { defineTask } from '@a5c-ai/babysitter-sdk';
const work = defineTask('work', () => ({ kind: 'agent', agent: { prompt: 'Work', outputSchema: { type: 'object' } } }));
export const process = (inputs, ctx) => ctx.task(work);";

/// A world, not started, whose run takes those turns in each attempt.
pub async fn working(turns: impl IntoIterator<Item = Turn>) -> World {
    let world = World::not_started(Plan { script: Script::new().task("work", turns), ..Plan::default() }).await;
    world.home.write("vignes/pricing/processes/swe.js", WORK);
    world.owners_issue().await;
    world
}

pub async fn attempt_reaches(world: &World, latch: &Latch, attempt: usize) {
    world.until("the attempt", async || (latch.arrivals() == attempt).then_some(())).await;
}

#[tokio::test]
async fn a_step_in_which_the_daemon_dies_three_times_waits_for_a_person_across_further_starts() {
    let latch = Latch::new();
    let mut world = working([Turn::submit(json!({})).held_by(&latch)]).await;
    for attempt in 1..=3 {
        world.start().await;
        attempt_reaches(&world, &latch, attempt).await;
        world.kill().await;
    }
    for _ in 0..2 {
        world.start().await;
        world.polls(2).await;
        let cause = "step 1 (work) was broken off 3 times: each time, the daemon crashed or was killed";
        assert_eq!(world.run_shows(RUN, "waiting_for", cause).await["gate"]["options"], json!(["Retry", "Abort"]));
        world.settle().await;
        world.kill().await;
    }
    assert_eq!((latch.arrivals(), world.events_of("breakpoint").await.len()), (3, 1));

    // A Retry is good for three more.
    world.aoc(&["answer", RUN, "Retry"]).await.succeeds();
    world.start().await;
    attempt_reaches(&world, &latch, 4).await;
    world.kill().await;
    latch.release();
    world.start().await;
    world.run_shows(RUN, "state", "completed").await;
}

#[tokio::test]
async fn a_merge_request_that_is_opened_after_its_step_was_given_up_is_the_runs() {
    let mut world = World::not_started(Plan::default()).await;
    let opening = world.gitlab.on("POST", "/projects/*/merge_requests").times(3).hang_before();
    world.owners_issue().await;
    for attempt in 1..=3 {
        world.start().await;
        attempt_reaches(&world, &opening, attempt).await;
        world.kill().await;
    }
    world.start().await;
    world.run_shows(RUN, "waiting_for", "(Open the merge request) was broken off 3 times").await;
    let mr = world.until("the merge request", async || world.project.merge_requests().pop()).await;
    world.owner.comments_on(&mr, "@pinard stop").await.unwrap();
    let has_stopped = async || world.home.polling().await?.runs.iter().all(|run| run.gate.is_none()).then_some(());
    world.until("the run to stop", has_stopped).await;
}

#[tokio::test]
async fn a_mention_on_a_merge_request_whose_opening_is_unanswered_goes_to_its_run() {
    let script = World::script().task("address-review", [Turn::submit(json!({"replies": []}))]);
    let mut world = World::not_started(Plan { script, ..Plan::default() }).await;
    let opening = world.gitlab.on("POST", "/projects/*/merge_requests").hang_after();
    world.owners_issue().await;
    world.start().await;
    world.reaches(&opening).await;
    world.owner.comments_on(&world.project.merge_requests()[0], "@pinard why this way?").await.unwrap();
    world.polls(3).await;
    opening.release();
    world.until("a third task", async || (world.model.tasks().len() > 2).then_some(())).await;
    world.polls(2).await;
    assert_eq!(world.model.tasks(), ["analyze-work", "implement", "address-review"]);
}

#[tokio::test]
async fn stops_of_the_daemon_and_interrupts_spend_no_attempts() {
    let latch = Latch::new();
    let mut world = working([Turn::bash("true"), Turn::submit(json!({})).held_by(&latch)]).await;
    world.start().await;
    for round in 0..3 {
        attempt_reaches(&world, &latch, round * 2 + 1).await;
        world.stop().await;
        world.start().await;
        attempt_reaches(&world, &latch, round * 2 + 2).await;
        crate::control_room::act(&world, "interrupt_worker", json!({"run": RUN})).await;
    }
    latch.release();
    world.run_shows(RUN, "state", "completed").await;
    assert_eq!(world.events_of("breakpoint").await.len(), 0);
}

#[tokio::test]
async fn a_quota_that_ends_in_mid_task_again_and_again_spends_no_attempts() {
    let mut world = working([Turn::bash("true"), Turn::errors(4, 402, None), Turn::submit(json!({}))]).await;
    world.start().await;
    hurry_until(&world, "completed").await;
    assert_eq!((world.model.tasks().len(), world.events_of("breakpoint").await.len()), (5, 0));
}

/// Waits for the run's `state`, and meanwhile cuts short each wait for the provider, which whoever resumes has tried at once.
async fn hurry_until(world: &World, state: &str) -> Value {
    let reached = async || {
        world.aoc(&["resume"]).await.succeeds();
        world.status().await["runs"].get(0).cloned().filter(|run| run["state"] == state)
    };
    world.until(state, reached).await
}

#[tokio::test]
async fn a_provider_that_hangs_opens_a_gate_that_says_so() {
    let latch = Latch::new();
    let mut world = working([Turn::submit(json!({})).held_by(&latch)]).await;
    let settings = world.home.read("vignes.yaml");
    world.home.write("vignes.yaml", &settings.replace("models: {", "models: {idle_timeout: 1s, "));
    world.start().await;
    let question = hurry_until(&world, "failed").await["gate"]["question"].to_string();
    assert!(question.contains("broken off 3 times: each time, the model at"), "{question}");
    assert!(question.contains("sent nothing for 1 s. If it is only slow, raise models.idle_timeout"), "{question}");
    assert_eq!(world.journal(RUN).starts().len(), 3);

    world.stop().await;
    world.home.write("vignes.yaml", &settings);
    latch.release();
    world.aoc(&["answer", RUN, "Retry"]).await.succeeds();
    world.start().await;
    hurry_until(&world, "completed").await;
}

#[tokio::test]
async fn an_outage_counts_only_against_an_attempt_that_had_done_work() {
    // The second wait is too short for a spent quota, and too long for a task that has waited already.
    let down = |attempts| (0..attempts).flat_map(|_| [Turn::error(503, Some(1)), Turn::error(503, Some(180))]);
    let mut world = working(down(4).chain([Turn::bash("true")]).chain(down(3))).await;
    world.start().await;
    let question = hurry_until(&world, "failed").await["gate"]["question"].to_string();
    assert!(question.contains("broken off 3 times") && question.contains("503"), "{question}");
    assert_eq!(world.journal(RUN).starts().len(), 7);
}
