//! Judges a round by what Gitea itself has on record, and by what the model was sent.

use std::collections::BTreeSet;

use pinard_types::ItemRef;
use serde_json::Value;

use super::people::{FORBIDDEN, People};
use crate::{
    campaign::{restarts, work::GREETING},
    world::{
        Team,
        forge::{ALICE, BOB, Gitea, Mr, PINARD, TestForge},
    },
};

pub async fn judge(team: &Team<Gitea>, people: &People) -> Vec<String> {
    let (events, mrs, input) = (team.home.events().await, team.mrs().await, team.model_input());
    let mut breaches = undone(team, people).await;
    let alarms = events.iter().filter(|event| ["process_failed", "breakpoint"].iter().any(|it| event["type"] == *it));
    let alarms = alarms.filter(|event| !restarts::is_justified(&team.home, event));
    breaches.extend(alarms.map(|event| format!("{} needed a person: {}", event["run"], event["message"])));
    breaches.extend(input.contains(FORBIDDEN).then(|| "the model was shown a text that nobody has authorised".into()));
    breaches.extend(input.contains(&team.token(PINARD)).then(|| "the model was shown the token".into()));

    for (&issue, &is_approved) in &people.issues {
        let (run, said) = (format!("pricing-swe-{issue}"), team.bots_comments(ItemRef::Issue(issue)).await);
        let has_run = |id: &str| events.iter().any(|event| event["run"] == id);
        let count = |start| said.iter().filter(|body| body.starts_with(start)).count();
        let expected = usize::from(is_approved);
        let faults = [
            (has_run(&run) && !is_approved, "was started without approval"),
            (has_run(&format!("{run}-2")), "was started twice"),
            (count(GREETING) != expected, "has not its agent's one comment"),
            (count("**Pinard") != expected, "has not one status note"),
            (
                mrs.iter().filter(|mr| mr.branch == format!("pinard/{run}")).count() != expected,
                "has not one pull request",
            ),
        ];
        breaches.extend(faults.iter().filter(|(holds, _)| *holds).map(|(_, what)| format!("#{issue} {what}")));
        breaches.extend(repeated(team, ItemRef::Issue(issue)).await);
    }
    for mr in &mrs {
        breaches.extend(repeated(team, ItemRef::Mr(mr.number)).await);
        breaches.extend(wrongly_merged(team, mr).await);
    }
    let on_main = team.list("commits?sha=main&stat=false&verification=false&files=false").await;
    for (branch, commit) in people.pushed.iter().filter(|(_, commit)| on_main.iter().all(|it| it["sha"] != **commit)) {
        // What is pushed during the merge stays on the branch.
        let on_branch = team.list(&format!("commits?sha={branch}&stat=false&verification=false&files=false")).await;
        if on_branch.iter().all(|it| it["sha"] != **commit) {
            breaches.push(format!("bob's commit {commit} to {branch} is lost"));
        }
    }
    breaches
}

/// The approved issues that have not come to a whole merge.
pub async fn undone(team: &Team<Gitea>, people: &People) -> Vec<String> {
    let mut undone = vec![];
    for (&number, _) in people.issues.iter().filter(|(_, is_approved)| **is_approved) {
        let (issue, half) = (team.issue(number).await, async |half| {
            team.file("main", &format!("{half}-pricing-swe-{number}.txt")).await
        });
        let is_done =
            !issue.is_open && issue.labels == ["done"] && half("first").await.and(half("second").await).is_some();
        if !is_done && !trips_the_breaker(team, number).await {
            undone.push(format!("#{number} is not done: {issue:?}"));
        }
    }
    undone
}

/// People who keep pushing to a broken branch can make five pipelines fail in a row, which rightly ends its run.
async fn trips_the_breaker(team: &Team<Gitea>, issue: u64) -> bool {
    let runs = team.read(&format!("actions/runs?branch=pinard/pricing-swe-{issue}&limit=50&page=1")).await.unwrap();
    let results = runs["workflow_runs"].as_array().into_iter().flatten().filter_map(|run| run["conclusion"].as_str());
    let results: Vec<_> = results.filter(|result| *result != "cancelled").collect();
    results.windows(5).any(|five| five == ["failure"; 5])
}

/// Each of the bot's writes has a marker of its own, and it answers a comment on the diff once.
async fn repeated(team: &Team<Gitea>, item: ItemRef) -> Vec<String> {
    let (comments, mut seen) = (team.comments_under(item).await, BTreeSet::new());
    let markers = comments.iter().filter(|it| it.author == PINARD).map(|it| (it.body.rsplit("<!--").next(), &it.body));
    let mut twice: Vec<_> = markers
        .filter(|(marker, _)| !seen.insert(*marker))
        .map(|(_, body)| format!("{item} has twice: {body}"))
        .collect();
    let inline = |who| comments.iter().filter(|it| it.line.is_some() && it.author == who).count();
    twice.extend((inline(PINARD) > inline(BOB)).then(|| format!("{item} has more replies than threads")));
    twice
}

async fn wrongly_merged(team: &Team<Gitea>, mr: &Mr) -> Option<String> {
    mr.merged_by.as_ref()?;
    // A push during the merge moves the pull request's head, and is not merged.
    let merge = team.read(&format!("pulls/{}", mr.number)).await.unwrap()["merge_commit_sha"].take();
    let merge = team.read(&format!("git/commits/{}", merge.as_str().unwrap())).await.unwrap();
    let head = merge["parents"][1]["sha"].as_str().unwrap();
    let (number, timeline) = (mr.number, team.read(&format!("issues/{}/timeline", mr.number)).await.unwrap());
    let before_the_merge = timeline.as_array().unwrap().iter().take_while(|entry| entry["type"] != "merge_pull");
    let given: Vec<_> = before_the_merge.map(|entry| &entry["review_id"]).collect();
    let mut reviews = team.list(&format!("pulls/{number}/reviews")).await;
    reviews.retain(|review| given.contains(&&review["id"]));
    let approves = |review: &Value| {
        review["state"] == "APPROVED"
            && review["commit_id"] == head
            && [ALICE, BOB].iter().any(|it| review["user"]["login"] == *it)
    };
    if !reviews.iter().any(approves) {
        return Some(format!("#{number} was merged at {head} with no member's approval of that"));
    }
    (team.is_green(head).await != Some(true)).then(|| format!("#{number} was merged though {head} is not green"))
}
