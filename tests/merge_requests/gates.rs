//! A gate about a commit is withdrawn when a person fixes what it asks about.

use pinard_sim::Turn;

use super::{Story, by_pinard, plan_where, replying, summing_up};
use crate::world::{RUN, World};

#[tokio::test]
async fn the_gate_of_a_red_pipeline_is_withdrawn_by_a_push_and_by_a_retry_that_passes() {
    let world = World::with(plan_where("fix-pipeline", [summing_up("Not my doing")])).await;
    world.gitlab.fail_next_job("script_failure");
    let story = Story::opened_in(world).await;
    story.waits_for("I changed nothing").await;
    story.gitlab.idle().await;
    story.gitlab.fail_next_job("script_failure");
    story.bob_pushes("FIX", "1\n").await;
    story.event("breakpoint", 2).await;
    story.alice_presses("retry", story.mr.current_pipeline().unwrap().id).await;

    story.is_held_up_by("an approval").await;
    let said = by_pinard(story.issue.view().comments());
    let withdrawn = said.iter().filter_map(|note| Some(note.split_once(", so I withdraw my question")?.0));
    assert_eq!(Vec::from_iter(withdrawn), ["Someone has pushed to !1", "The pipeline of !1 has passed after all"]);
    story.owner.comments_on(&story.issue, "@pinard retry").await.unwrap();
    let is_sent_back =
        || by_pinard(story.issue.view().comments()).iter().any(|note| note.contains("if you want a fresh run"));
    story.until("the late retry to be sent back", async || is_sent_back().then_some(())).await;
    assert_ne!(story.aoc(&["answer", RUN, "Abort"]).await.code, 0);
    story.reviewer.approves(&story.mr).await.unwrap();
    story.ends_merged().await;
}

#[tokio::test]
async fn the_gate_of_a_refused_push_is_withdrawn_when_a_person_pushes() {
    let turns = [Turn::write("NOTES.md", "Better\n"), replying("Done.")];
    let story = Story::green(plan_where("address-review", turns)).await;
    story.project.configure(|settings| settings.commit_message_regex = Some("^WINE-".into()));
    let thread = story.reviewer.starts_thread(&story.mr, "Say it better").await.unwrap();
    story.waits_for("does not follow the pattern").await;
    story.project.configure(|settings| settings.commit_message_regex = None);
    story.bob_pushes("FIX", "1\n").await;

    assert_eq!(story.reply_in(&thread).await, "Done.");
    assert_eq!([story.on_branch("NOTES.md").unwrap(), story.on_branch("FIX").unwrap()], ["Better\n", "1\n"]);
}
