//! The campaign on a real Gitea.

use serde_json::{Value, json};

use super::{
    KILLS_A_ROUND,
    saboteur::Tally,
    setting,
    team::{Campaigned, Review, round},
};
use crate::world::forge::Gitea;

/// What the daemon writes in the course of the loop.
const WRITES: [&str; 8] = [
    "POST issues/labels",
    "POST issues/comments",
    "PATCH issues/comments",
    "POST git-receive-pack",
    "POST pulls",
    "POST pulls/reviews",
    "POST pulls/merge",
    "PATCH issues",
];

fn text(value: &Value) -> String {
    value.as_str().unwrap().into()
}

impl Campaigned for Gitea {
    const RARITY: u32 = 3;

    async fn with_files(files: &[(&str, &str)]) -> Self {
        let gitea = Self::empty().await;
        gitea.add_repository("pricing", false, files).await;
        gitea
    }

    async fn tries_to_push(&self, who: &str, branch: &str, file: &str) -> Option<String> {
        self.try_push(who, branch, file, "By hand\n").await
    }

    async fn tries_to_review(&self, who: &str, mr: u64, review: Review) {
        let review = match review {
            Review::Approve(body) => json!({"event": "APPROVED", "body": body}),
            Review::RequestChanges(body) => json!({"event": "REQUEST_CHANGES", "body": body}),
            Review::FirstLineOf { file, body } => {
                json!({"event": "COMMENT", "comments": [{"path": file, "new_position": 1, "body": body}]})
            }
        };
        self.try_api(who, "POST", &format!("pulls/{mr}/reviews"), review).await;
    }

    async fn open_issues(&self) -> Vec<(u64, Vec<String>)> {
        let labels = |issue: &Value| issue["labels"].as_array().unwrap().iter().map(|it| text(&it["name"])).collect();
        self.list("issues?type=issues").await.iter().map(|it| (it["number"].as_u64().unwrap(), labels(it))).collect()
    }

    async fn commits_on(&self, branch: &str) -> Vec<String> {
        let commits = self.list(&format!("commits?sha={branch}&stat=false&verification=false&files=false")).await;
        commits.iter().map(|commit| text(&commit["sha"])).collect()
    }

    async fn failures_on(&self, branch: &str) -> Vec<bool> {
        let runs = self.read(&format!("actions/runs?branch={branch}&limit=50&page=1")).await.unwrap();
        let results =
            runs["workflow_runs"].as_array().into_iter().flatten().filter_map(|run| run["conclusion"].as_str());
        results.filter(|result| *result != "cancelled").map(|result| result == "failure").collect()
    }

    /// A push during the merge moves the pull request's head, and is not merged.
    async fn merge_of(&self, mr: u64) -> (String, Vec<String>) {
        let merge = text(&self.read(&format!("pulls/{mr}")).await.unwrap()["merge_commit_sha"]);
        let head = text(&self.read(&format!("git/commits/{merge}")).await.unwrap()["parents"][1]["sha"]);
        let timeline = self.read(&format!("issues/{mr}/timeline")).await.unwrap();
        let before_the_merge = timeline.as_array().unwrap().iter().take_while(|entry| entry["type"] != "merge_pull");
        let given: Vec<_> = before_the_merge.map(|entry| &entry["review_id"]).collect();
        let mut reviews = self.list(&format!("pulls/{mr}/reviews")).await;
        reviews.retain(|it| given.contains(&&it["id"]) && it["state"] == "APPROVED" && it["commit_id"] == *head);
        (head, reviews.iter().map(|review| text(&review["user"]["login"])).collect())
    }

    fn records(&self) -> String {
        self.server.database().display().to_string()
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs gitea"]
async fn a_short_campaign_breaks_no_promise() {
    let tally = Box::pin(round::<Gitea>(setting("CAMPAIGN_SEED", 1), 30)).await;
    eprintln!("{tally}");
    assert!(tally.has_killed_around("POST issues/comments") && tally.has_killed_around("POST issues/labels"));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs gitea, and half an hour"]
async fn a_campaign_at_scale_breaks_no_promise() {
    let (first, kills) = (setting("CAMPAIGN_SEED", fastrand::u64(..1 << 32)), setting("CAMPAIGN_KILLS", 300));
    let mut tally = Tally::default();
    for seed in (first..).take((kills as usize).div_ceil(KILLS_A_ROUND)) {
        tally.add(Box::pin(round::<Gitea>(seed, KILLS_A_ROUND)).await);
    }
    eprintln!("{tally}");
    let spared: Vec<_> = WRITES.iter().filter(|write| !tally.has_killed_around(write)).collect();
    assert!(spared.is_empty() || kills < 300, "no kill fell before and after {spared:?}");
}
