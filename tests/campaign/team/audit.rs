//! Judges a round by what the forge itself has on record, and by what the model was sent.

use std::collections::BTreeSet;

use pinard_types::ItemRef;

use super::{
    Campaigned,
    people::{FORBIDDEN, People},
};
use crate::{
    campaign::{restarts, work::GREETING},
    world::{
        Team,
        forge::{ALICE, BOB, Mr, PINARD},
    },
};

pub async fn judge(team: &Team<impl Campaigned>, people: &People) -> Vec<String> {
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
    let on_main = team.commits_on("main").await;
    for (branch, commit) in people.pushed.iter().filter(|(_, commit)| !on_main.contains(commit)) {
        // What is pushed during the merge stays on the branch.
        if !team.commits_on(branch).await.contains(commit) {
            breaches.push(format!("bob's commit {commit} to {branch} is lost"));
        }
    }
    breaches
}

/// The approved issues that have not come to a whole merge.
pub async fn undone(team: &Team<impl Campaigned>, people: &People) -> Vec<String> {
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
async fn trips_the_breaker(team: &Team<impl Campaigned>, issue: u64) -> bool {
    team.failures_on(&format!("pinard/pricing-swe-{issue}")).await.windows(5).any(|five| five == [true; 5])
}

/// Each of the bot's writes has a marker of its own, and it answers a comment on the diff once.
async fn repeated(team: &Team<impl Campaigned>, item: ItemRef) -> Vec<String> {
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

async fn wrongly_merged(team: &Team<impl Campaigned>, mr: &Mr) -> Option<String> {
    mr.merged_by.as_ref()?;
    let (number, (head, approvers)) = (mr.number, team.merge_of(mr.number).await);
    if !approvers.iter().any(|name| name == ALICE || name == BOB) {
        return Some(format!("#{number} was merged at {head} with no member's approval of that"));
    }
    (team.is_green(&head).await != Some(true)).then(|| format!("#{number} was merged though {head} is not green"))
}
