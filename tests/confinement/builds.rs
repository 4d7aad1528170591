//! What a real build needs of the sandbox.

use pinard_sim::Turn;

use crate::{
    broker::{assert_has, implementing, told},
    world::{Plan, RUN, World},
};

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_vignes_cache_outlives_its_runs_and_the_private_home_does_not() {
    let count = "for file in ~/.npm/a ~/.cargo/registry/b $PINARD_CACHE/c ~/d; do echo x >>$file; wc -l <$file; done";
    let script = implementing([Turn::bash(count)]);
    let world = World::with(Plan { script, sandbox: "{cache: true}", ..Plan::default() }).await;
    for (run, counts) in [(RUN, "1\n1\n1\n1"), ("pricing-swe-2", "2\n2\n2\n1")] {
        world.owners_issue().await;
        world.run_shows(run, "state", "completed").await;
        assert_has(&told(&world, "implement")[0], counts);
    }
}

#[tokio::test]
async fn a_cache_that_holds_the_home_is_refused_before_any_model_call() {
    let world = World::with(Plan { sandbox: "{kind: none, cache: '~/'}", ..Plan::default() }).await;
    world.owners_issue().await;
    world.run_shows(RUN, "waiting_for", "sandbox.cache would let tasks write").await;
    assert_eq!(world.model.requests().len(), 0);
}

#[tokio::test]
async fn a_failing_setup_gates_before_any_model_call_and_runs_again_on_retry() {
    let vigne = "setup: 'test -e ~/tried || { touch ~/tried; echo No such package; exit 3; }'";
    let world = World::with(Plan { vigne, ..Plan::default() }).await;
    world.owners_issue().await;
    world.run_shows(RUN, "waiting_for", "(exit code 3): No such package").await;
    assert_eq!(world.model.requests().len(), 0);

    world.aoc(&["answer", RUN, "Retry"]).await.succeeds();
    world.green_mr().await;
}
