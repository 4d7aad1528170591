//! Waits that take minutes or days, on a simulated clock.

use std::time::Duration;

use pinard_sim::{IssueRef, Note, Script, Turn};
use pinard_types::{
    EventKind, ManualClock, RunState, RunStatus, Status,
    action::{Action, Answer},
};

use super::{WORK, assert_nothing_failed, calls_for_the_owner, done, limited};
use crate::world::{Clocked, Plan, RUN, World, audit, eventually};

const DAY: Duration = Duration::from_hours(24);

/// Noon tomorrow: no story meets a midnight by chance, and GitLab's own times are in the past.
fn noon() -> ManualClock {
    let tomorrow = jiff::Timestamp::now().to_zoned(jiff::tz::TimeZone::UTC).tomorrow().unwrap();
    ManualClock::new(tomorrow.start_of_day().unwrap().timestamp() + DAY / 2)
}

fn working(turns: impl IntoIterator<Item = Turn>, settings: &'static str) -> Plan {
    Plan { script: Script::new().task("work", turns), ..limited(settings) }
}

/// Waits until there are `count` runs, and `is` holds of all.
async fn all_runs(daemon: &Clocked, count: usize, is: impl Fn(&RunStatus) -> bool) -> Status {
    let status = async || daemon.control.status().await.unwrap();
    match eventually(async || Some(status().await).filter(|it| it.runs.len() == count && it.runs.iter().all(&is))).await
    {
        Some(status) => status,
        None => panic!("waited in vain: {:#?}", status().await),
    }
}

fn waits_for(what: &str) -> impl Fn(&RunStatus) -> bool {
    move |run| run.state == RunState::Waiting && run.waiting_for.as_ref().is_some_and(|it| it.contains(what))
}

fn is_complete(run: &RunStatus) -> bool {
    run.state == RunState::Completed
}

async fn times_told(daemon: &Clocked) -> usize {
    let events = daemon.control.events(0, Duration::ZERO).await.unwrap().events;
    events.iter().filter(|event| event.kind == EventKind::BudgetExhausted).count()
}

fn processes(world: &World) -> Vec<String> {
    audit::processes::working_in(&world.home.path(".state/worktrees"))
}

#[tokio::test(flavor = "multi_thread")]
async fn when_the_quota_ends_ten_runs_wait_one_tries_at_a_time_and_all_go_on() {
    let plan = working([Turn::errors(usize::MAX, 402, None)], "limits: {workers: 3}");
    let (world, clock) = (World::not_started(plan).await, noon());
    for _ in 0..10 {
        world.owners_issue().await;
    }
    let daemon = Clocked::start(&world.home, &clock, |_| Some(WORK)).await;
    all_runs(&daemon, 10, waits_for("the model's provider: the quota")).await;
    let asked = world.model.requests().len();
    assert!(asked <= 3 && processes(&world).is_empty(), "{asked}");

    for tries in 1..=3 {
        clock.advance(Duration::from_mins(10));
        eventually(async || (world.model.requests().len() >= asked + tries).then_some(())).await.unwrap();
        all_runs(&daemon, 10, waits_for("the quota")).await;
        assert_eq!(world.model.requests().len(), asked + tries);
    }
    // Status notes are sent with the next poll.
    clock.advance(Duration::from_secs(1));
    let says_why = |note: &Note| note.body.lines().any(|line| line.ends_with("Waiting for: the model's provider"));
    let shows_why = |issue: &IssueRef| issue.view().comments().iter().any(says_why);
    eventually(async || world.project.issues().iter().all(shows_why).then_some(())).await.unwrap();

    world.model.set_script(Script::new().task("work", [done()]));
    clock.advance(Duration::from_mins(10));
    for run in all_runs(&daemon, 10, is_complete).await.runs {
        assert_nothing_failed(&world, run.id.as_str());
    }
    assert_eq!((times_told(&daemon).await, calls_for_the_owner(&world).len()), (1, 1));
    daemon.stop().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn when_the_days_tokens_are_spent_runs_wait_for_midnight() {
    let plan = working([Turn::write("NOTES.md", ""), done()], "limits: {workers: 1, tokens_per_day: 1}");
    let (world, clock) = (World::not_started(plan).await, noon());
    world.owners_issue().await;
    world.owners_issue().await;
    let daemon = Clocked::start(&world.home, &clock, |_| Some(WORK)).await;
    let status = all_runs(&daemon, 2, waits_for("midnight UTC")).await;
    assert!(status.tokens_today > 0 && status.runs.iter().all(|run| run.gate.is_none()));
    assert_eq!((world.model.requests().len(), times_told(&daemon).await), (1, 1));

    world.model.set_script(Script::new().task("work", [done()]));
    clock.advance(DAY / 2);
    eventually(async || (times_told(&daemon).await == 2).then_some(())).await.unwrap();
    let status = all_runs(&daemon, 2, |run| is_complete(run) || waits_for("midnight UTC")(run)).await;
    assert_eq!((status.runs.iter().filter(|run| is_complete(run)).count(), world.model.requests().len()), (1, 2));

    daemon.stop().await;
    world.home.edit("vignes.yaml", "per_day: 1}", "per_day: 1M}");
    let daemon = Clocked::start(&world.home, &clock, |_| Some(WORK)).await;
    all_runs(&daemon, 2, is_complete).await;
    daemon.stop().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_gate_waits_three_days_across_restarts_with_no_process_and_no_worker() {
    let (world, clock) = (World::not_started(working([done()], "limits: {workers: 1}")).await, noon());
    let gated = "async (inputs, ctx) => {
        await ctx.task(work);
        if (inputs.issueId === '1' && (await ctx.breakpoint({ question: 'Go on?' })).approved) await ctx.task(work);
    }";
    world.home.write("vignes/pricing/processes/swe.js", &WORK.replace("(inputs, ctx) => ctx.task(work)", gated));
    let at_the_gate =
        |run: &RunStatus| if run.id.as_str() == RUN { waits_for("Go on?")(run) } else { is_complete(run) };

    // Each day another run needs the only worker.
    for runs in 1..=4 {
        world.owners_issue().await;
        let daemon = Clocked::start(&world.home, &clock, |_| None).await;
        all_runs(&daemon, runs, at_the_gate).await;
        assert_eq!(processes(&world), [""; 0]);
        // A note that a stop cuts off is tried again after some seconds, which never pass on this clock.
        eventually(async || calls_for_the_owner(&world).pop()).await.unwrap();
        daemon.stop().await;
        clock.advance(DAY);
    }
    assert_eq!(world.journal(RUN).starts(), ["work", "breakpoint"]);

    let daemon = Clocked::start(&world.home, &clock, |_| None).await;
    let answer = Answer {
        run: RUN.parse().unwrap(),
        option: "approve".into(),
        response: None,
        step: None,
        gate_id: None,
        by: None,
    };
    daemon.control.act(Action::Answer(answer)).await.unwrap();
    all_runs(&daemon, 4, is_complete).await;
    assert_eq!((world.model.requests().len(), calls_for_the_owner(&world).len()), (5, 1));
    daemon.stop().await;
}
