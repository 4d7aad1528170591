//! Promise 2: the forge sees each effect once.

use std::sync::Arc;

use pinard_sim::sample;
use pinard_types::ItemRef;

use crate::world::{
    Team,
    forge::{BOB, PINARD, TestForge},
    proxy::{self, LostReplies},
};

pub async fn each_effect_is_seen_once_though_its_reply_is_lost<F: TestForge>() {
    let (mut team, lost) =
        (Team::not_started(F::start().await, sample::script()).await, Arc::new(LostReplies::default()));
    let detour = proxy::tap(team.url(), F::PEER, lost.clone()).await;
    team.home.edit("../.config/pinard/credentials.yaml", team.url(), &detour);
    team.start().await;

    let issue = team.owners_issue().await;
    let mr = team.mr_whose_ci(true).await;
    team.bot_says(ItemRef::Mr(mr.number), "", 1).await;
    team.comments_on_line(BOB, mr.number, sample::REVIEW_FILE, sample::REVIEW_LINE, sample::REVIEW_COMMENT).await;
    team.bot_says(ItemRef::Mr(mr.number), "is now refused", 1).await;
    team.resolves(BOB, mr.number).await;
    team.approve_and_finish(issue).await;
    team.bot_says(ItemRef::Issue(issue), "**Pinard", 1).await;

    let lost = lost.0.lock().unwrap().clone();
    assert!(lost.len() >= 7 && lost.iter().any(|write| write.ends_with("/merge")), "{lost:?}");
    assert_eq!(team.model.tasks(), ["analyze-work", "implement", "fix-pipeline", "address-review"]);
    assert_eq!(team.mrs().await.len(), 1);
    assert_eq!(team.bots_comments(ItemRef::Issue(issue)).await.len(), 1);
    let comments = team.comments_under(ItemRef::Mr(mr.number)).await;
    let comments: Vec<_> = comments.iter().map(|comment| (&*comment.author, comment.line.is_some())).collect();
    assert_eq!(comments, [(PINARD, false), (BOB, true), (PINARD, true)]);
}
