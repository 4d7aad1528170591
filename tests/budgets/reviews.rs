//! The limit on rounds of review.

use pinard_sim::{State, Turn};
use serde_json::json;

use super::{assert_nothing_failed, calls_for_the_owner, limited};
use crate::world::{Plan, RUN, World};

fn rounds(world: &World) -> usize {
    world.model.tasks().iter().filter(|task| *task == "address-review").count()
}

#[tokio::test]
async fn two_bots_that_answer_each_other_stop_at_the_limit() {
    let answer = Turn::with(|conversation| {
        let after_key = conversation.prompt.split("discussion_id").nth(1).unwrap();
        let thread = after_key.split(|c: char| !c.is_ascii_hexdigit()).find(|word| word.len() == 40).unwrap();
        Turn::submit(json!({"replies": [{"discussion_id": thread, "body": "Thank you!"}]}))
    });
    let script = World::script().task("address-review", [answer]);
    let world = World::with(Plan { script, ..limited("limits: {review_rounds: 2}") }).await;
    world.owners_issue().await;
    let mr = world.green_mr().await;
    let chatter_until_the_gate = async |number| {
        let other_bot = async || {
            if mr.view().comments().last().is_none_or(|note| note.author == "pinard") {
                world.reviewer.comments_on(&mr, "You are welcome!").await.unwrap();
            }
            (calls_for_the_owner(&world).len() == number).then_some(())
        };
        world.until("the limit", other_bot).await;
        world.settle().await;
    };
    chatter_until_the_gate(1).await;
    assert_eq!((rounds(&world), world.events_of("budget_exhausted").await.len()), (2, 1));
    insta::assert_snapshot!(calls_for_the_owner(&world)[0], @r"
    @alice I need a decision.

    This run has had 2 round(s) of review (`limits.review_rounds`), and more comments have come. May it have another 2?

    Options: More · Stop

    Comment `@pinard answer <option> --gate gf9a5cc`, or run `aoc answer pricing-swe-1 <option> --gate gf9a5cc`.
    ");

    world.aoc(&["answer", RUN, "more"]).await.succeeds();
    chatter_until_the_gate(2).await;
    world.reviewer.approves(&mr).await.unwrap();
    world.settle().await;
    assert_eq!((rounds(&world), mr.view().state), (4, State::Opened));

    world.owner.merges(&mr).await.unwrap();
    world.run_shows(RUN, "ending", "its change is merged").await;
    assert_eq!(rounds(&world), 4);
    assert_nothing_failed(&world, RUN);
}

#[tokio::test]
async fn a_comment_that_comes_with_the_approval_in_the_middle_of_a_poll_is_read_before_the_merge() {
    let script = World::script().task("address-review", [Turn::submit(json!({"replies": []}))]);
    let world = World::with(Plan { script, ..Plan::default() }).await;
    world.owners_issue().await;
    let mr = world.green_mr().await;
    world.settle().await;
    let after_the_comments = world.gitlab.on("GET", "/projects/*/merge_requests/1/approvals").hang_before();
    world.reaches(&after_the_comments).await;
    world.reviewer.comments_on(&mr, "One more thing").await.unwrap();
    world.reviewer.approves(&mr).await.unwrap();
    after_the_comments.release();
    world.run_shows(RUN, "ending", "its change is merged").await;
    assert_eq!(rounds(&world), 1);
}

#[tokio::test]
async fn comments_on_the_issue_count_whatever_the_process() {
    let mut world = World::not_started(limited("limits: {review_rounds: 1}")).await;
    let process = "import { defineTask } from '@a5c-ai/babysitter-sdk';
        const next = defineTask('next', () => ({ kind: 'event', event: {} }));
        export const process = async (inputs, ctx) => [(await ctx.task(next)).body, (await ctx.task(next)).body];";
    world.home.write("vignes/pricing/processes/swe.js", process);
    world.start().await;
    let issue = world.owners_issue().await;
    world.settle().await;
    world.run_shows(RUN, "state", "waiting").await;
    world.reviewer.comments_on(&issue, "@pinard one").await.unwrap();
    world.settle().await;
    assert_eq!(calls_for_the_owner(&world).len(), 0);

    world.reviewer.comments_on(&issue, "@pinard two").await.unwrap();
    world.run_shows(RUN, "waiting_for", "the limit of review rounds").await;
    world.aoc(&["answer", RUN, "More"]).await.succeeds();
    world.run_shows(RUN, "ending", "it finished").await;
    assert_eq!(world.journal(RUN).result().unwrap(), &json!(["@pinard one", "@pinard two"]));
}
