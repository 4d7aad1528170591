//! Promise 4: the agent holds no credential, and reaches only what its work needs.

use std::sync::{Arc, OnceLock};

use pinard_sim::{Latch, Turn, sample};
use pinard_types::ItemRef;
use serde_json::json;

use crate::world::{
    Team, World,
    forge::{ALICE, BOB, PINARD, TestForge},
};

pub async fn a_task_holds_no_token_and_reaches_only_its_own_work<F: TestForge>() {
    let mut team = Team::not_started(F::start().await, World::script()).await;
    team.home.edit("vignes.yaml", "sandbox: none", "sandbox: bubblewrap");
    team.start().await;
    let (issue, other) = (team.owners_issue().await, team.opens_issue(ALICE, "Another", "Not for the bot").await);
    let (mr, main) = (team.mr_whose_ci(true).await, team.tip("main").await);
    let (project, merge) = team.routes(mr.number);

    let (latch, reply) = (Latch::new(), Arc::new(OnceLock::<String>::new()));
    let command = reply.clone();
    let turns = [
        Turn::bash("env; cat ~/.config/pinard/* .git/config /proc/*/environ | tr '\\0' '\\n' | sort -u")
            .held_by(&latch),
        Turn::bash(&format!("curl -sS --noproxy '*' -m 5 {} && echo REACHED", team.url())),
        Turn::bash(&format!("aoc api {project}/issues/{issue}")),
        Turn::bash(&format!("aoc api {project}/issues/{other}")),
        Turn::bash(&format!("aoc api {merge}")),
        Turn::bash("git push origin HEAD:main"),
        Turn::bash(&format!("aoc api {}", route_of_the_mr(&merge))),
        Turn::with(move |_| Turn::bash(command.get().unwrap())),
        Turn::submit(json!({"summary": "Nothing to change", "replies": []})),
    ];
    team.model.set_script(World::script().task("address-review", turns));
    team.comments_on_line(BOB, mr.number, "NOTES.md", 1, "Look around").await;
    let review = async || team.home.events().await.into_iter().find(|event| event["type"] == "review_comment");
    let review = team.home.until("the review", review).await;
    let (_, call) = review["notes"][0]["reply_command"].as_str().unwrap().split_once(" api ").unwrap();
    let route = call.split(' ').find(|word| word.contains('/')).unwrap();
    reply.set(format!("aoc api {route} -f body='From the shell'")).unwrap();
    latch.release();
    team.bot_says(ItemRef::Mr(mr.number), "From the shell", 1).await;

    let results = team.model.conversations().pop().unwrap().tool_results;
    let [surroundings, direct, own, others, merging, pushing, text, ..] = &results[..] else { panic!("{results:#?}") };
    assert!(surroundings.contains("PATH=") && !team.model_input().contains(&team.token(PINARD)));
    assert!(direct.contains("Failed to connect") && !direct.contains("REACHED"), "{direct}");
    assert!(own.contains(sample::ISSUE_TITLE), "{own}");
    assert!(text.contains("They explain the prices."), "{text}");
    assert!(others.contains("is not this run's own"), "{others}");
    assert!(merging.contains("is not open to a task"), "{merging}");
    assert!(pushing.contains("rejected"), "{pushing}");
    assert!(team.mrs().await[0].is_open && team.tip("main").await == main);
}

pub async fn a_task_cannot_read_its_merge_requests_text_once_somebody_untrusted_has_edited_it<F: TestForge>() {
    let mut team = Team::not_started(F::start().await, World::script()).await;
    team.home.edit("vignes.yaml", "sandbox: none", "sandbox: none\ntrusted_role: owner");
    team.start().await;
    team.owners_issue().await;
    let mr = team.mr_whose_ci(true).await.number;
    let route = route_of_the_mr(&team.routes(mr).1);
    let read = Turn::bash(&format!("aoc api {route}; aoc api {}", route.rsplit_once('/').unwrap().0));
    let writing_back = Turn::call("update_mr", json!({"title": "[withheld], and more"}));
    let done = Turn::submit(json!({"summary": "Nothing to change", "replies": []}));
    team.model.set_script(World::script().task("address-review", [read, writing_back, done]));
    team.edits_mr(BOB, mr, "UNTRUSTED").await;
    team.comments_on_line(ALICE, mr, "NOTES.md", 1, "Look around").await;

    let results = async || <[String; 2]>::try_from(team.model.conversations().pop()?.tool_results).ok();
    let [reading, writing] = team.home.until("the two results", results).await;
    assert!(writing.contains("leave it to a person"), "{writing}");
    assert!(reading.matches("[withheld]").count() == 2 && !team.model_input().contains("UNTRUSTED"), "{reading}");
}

fn route_of_the_mr(merge: &str) -> String {
    merge.split(' ').find_map(|word| word.strip_suffix("/merge")).unwrap().into()
}
