//! After the storm: whether the work gets done, which the history checker does not ask.

use std::time::{Duration, Instant};

use pinard_sim::{MrRef, State, Status};
use serde_json::Value;

use super::{
    people::{self, Expects, Hope},
    restarts,
    work::GREETING,
};
use crate::world::World;

/// With no change in GitLab for this long, the daemon is stuck.
const PATIENCE: Duration = Duration::from_secs(120);

/// Reviews every merge request until all runs have ended, and says what is amiss then.
pub async fn finish(world: &World, hopes: &[Hope]) -> Vec<String> {
    let mut breaches: Vec<_> = drain(world, hopes).await.err().into_iter().collect();
    let events = world.events().await;
    let alarms = events.iter().filter(|event| ["process_failed", "breakpoint"].iter().any(|it| event["type"] == *it));
    let alarms = alarms.filter(|event| !restarts::is_justified(&world.home, event));
    breaches.extend(alarms.map(|event| format!("{} needed a person: {}", event["run"], event["message"])));
    breaches.extend(hopes.iter().flat_map(|hope| dashed(world, hope, &events)));
    breaches.extend(world.project.merge_requests().iter().flat_map(double_replies));
    breaches
}

pub fn merges(world: &World) -> usize {
    world.project.merge_requests().iter().filter(|mr| mr.view().merged_by.as_deref() == Some("pinard")).count()
}

/// People who keep pushing to a broken branch can make five pipelines fail in a row, which rightly ends its run.
fn is_to_be_merged(world: &World, hope: &Hope) -> bool {
    let branch = format!("pinard/pricing-swe-{}", hope.issue.iid());
    let mut pipelines = world.project.pipelines();
    pipelines.retain(|pipeline| pipeline.ref_name == branch);
    let trips_the_breaker = pipelines.windows(5).any(|five| five.iter().all(|it| it.status == Status::Failed));
    hope.expects == Expects::Merge && !trips_the_breaker
}

async fn drain(world: &World, hopes: &[Hope]) -> Result<(), String> {
    let (mut commits, mut changed_at) = (0, Instant::now());
    loop {
        restarts::retry(&world.home).await;
        world.polls(2).await;
        let status = world.status().await;
        let live: Vec<_> = status["runs"].as_array().unwrap().iter().filter(|run| run["ending"].is_null()).collect();
        let is_owed = |hope: &Hope| is_to_be_merged(world, hope) && hope.issue.view().state == State::Opened;
        let is_stuck = |run: &&Value| !run["gate"].is_null() && !restarts::is_at_the_gate(run);
        if live.iter().all(is_stuck) && (!live.is_empty() || !hopes.iter().any(is_owed)) {
            world.settle().await;
            return Ok(());
        }
        for run in &live {
            let Some(mr) = run["mr"].as_u64().and_then(|iid| world.project.merge_request(iid)) else { continue };
            _ = people::resolve_answered(world, &mr).await;
            if run["waiting_for"].as_str().is_some_and(|what| what.contains("approval")) {
                _ = people::approve_afresh(world, &mr).await;
            }
            if run["waiting_for"].as_str().is_some_and(|what| what.contains("requested changes")) {
                _ = people::relent(world, &mr).await;
            }
        }
        // Approvals are not progress: they would go on for ever.
        let now = world.events().await.iter().filter(|event| event["type"] != "needs_approval").count();
        if now != commits {
            (commits, changed_at) = (now, Instant::now());
        } else if changed_at.elapsed() > PATIENCE {
            return Err(format!(
                "the daemon is stuck: {:#}\n{:#}",
                Value::from_iter(live.into_iter().cloned()),
                status["problems"]
            ));
        }
    }
}

fn dashed(world: &World, hope @ Hope { issue, expects }: &Hope, events: &[Value]) -> Vec<String> {
    let (view, run) = (issue.view(), format!("pricing-swe-{}", issue.iid()));
    let greetings = view.comments().iter().filter(|note| note.body.starts_with(GREETING)).count();
    let is_whole =
        ["first", "second"].iter().all(|half| world.project.file("main", &format!("{half}-{run}.txt")).is_some());
    let has_run = |id: &str| events.iter().any(|event| event["run"] == id);
    let faults = [
        (greetings > 1, "has its agent's one comment twice"),
        (view.has_label("in-progress"), "is still labelled in-progress"),
        (has_run(&format!("{run}-2")), "was started twice"),
        (*expects == Expects::NoRun && has_run(&run), "was started without approval"),
        (is_to_be_merged(world, hope) && (view.state != State::Closed || !view.has_label("done")), "is not done"),
        (is_to_be_merged(world, hope) && (!is_whole || greetings == 0), "lacks a part of its work"),
    ];
    faults.iter().filter(|(holds, _)| *holds).map(|(_, what)| format!("#{} {what}", issue.iid())).collect()
}

fn double_replies(mr: &MrRef) -> Vec<String> {
    let threads = mr.view().threads().into_iter();
    let doubled =
        threads.filter(|thread| thread.notes.iter().filter(|it| it.author == "pinard" && !it.system).count() > 1);
    doubled.map(|thread| format!("!{} has two replies to {:?}", mr.iid(), thread.notes[0].body)).collect()
}
