//! A step that is broken off again and again asks for a person, and one that only waits never does.

use pinard_sim::{Latch, Script, Turn};
use serde_json::json;

use crate::world::{Estate, Plan, RUN};

/// A process of one agent task, `work`.
const WORK: &str = "
import { defineTask } from '@a5c-ai/babysitter-sdk';
const work = defineTask('work', () => ({ kind: 'agent', agent: { prompt: 'Work', outputSchema: { type: 'object' } } }));
export const process = (inputs, ctx) => ctx.task(work);";

/// An estate, not started, whose run takes those turns in each attempt.
pub async fn working(turns: impl IntoIterator<Item = Turn>) -> Estate {
    let estate = Estate::not_started(Plan { script: Script::new().task("work", turns), ..Plan::default() }).await;
    estate.home.write("vignes/pricing/processes/swe.js", WORK);
    estate.owners_issue().await;
    estate
}

pub async fn attempt_reaches(estate: &Estate, latch: &Latch, attempt: usize) {
    estate.until("the attempt", async || (latch.arrivals() == attempt).then_some(())).await;
}

#[tokio::test]
async fn a_step_in_which_the_daemon_dies_three_times_waits_for_a_person_across_further_starts() {
    let latch = Latch::new();
    let mut estate = working([Turn::submit(json!({})).held_by(&latch)]).await;
    for attempt in 1..=3 {
        estate.start().await;
        attempt_reaches(&estate, &latch, attempt).await;
        estate.kill().await;
    }
    for _ in 0..2 {
        estate.start().await;
        estate.polls(2).await;
        let cause = "step 1 (work) was broken off 3 times: each time, the daemon crashed or was killed";
        assert_eq!(estate.run_shows(RUN, "waiting_for", cause).await["gate"]["options"], json!(["Retry", "Abort"]));
        estate.settle().await;
        estate.kill().await;
    }
    assert_eq!((latch.arrivals(), estate.events_of("breakpoint").await.len()), (3, 1));

    // A Retry is good for three more.
    estate.aoc(&["answer", RUN, "Retry"]).await.succeeds();
    estate.start().await;
    attempt_reaches(&estate, &latch, 4).await;
    estate.kill().await;
    latch.release();
    estate.start().await;
    estate.run_shows(RUN, "state", "completed").await;
}

#[tokio::test]
async fn stops_of_the_daemon_and_interrupts_spend_no_attempts() {
    let latch = Latch::new();
    let mut estate = working([Turn::bash("true"), Turn::submit(json!({})).held_by(&latch)]).await;
    estate.start().await;
    for round in 0..3 {
        attempt_reaches(&estate, &latch, round * 2 + 1).await;
        estate.stop().await;
        estate.start().await;
        attempt_reaches(&estate, &latch, round * 2 + 2).await;
        crate::control_room::act(&estate, "interrupt_worker", json!({"run": RUN})).await;
    }
    latch.release();
    estate.run_shows(RUN, "state", "completed").await;
    assert_eq!(estate.events_of("breakpoint").await.len(), 0);
}

#[tokio::test]
async fn a_quota_that_ends_in_mid_task_again_and_again_spends_no_attempts() {
    let mut estate = working([Turn::bash("true"), Turn::errors(4, 402, None), Turn::submit(json!({}))]).await;
    estate.start().await;
    // Whoever resumes has the provider tried at once.
    let completed = async || {
        estate.aoc(&["resume"]).await.succeeds();
        (estate.status().await["runs"][0]["state"] == "completed").then_some(())
    };
    estate.until("the run's end", completed).await;
    assert_eq!((estate.model.tasks().len(), estate.events_of("breakpoint").await.len()), (5, 0));
}
