//! What an agent gets to read on Gitea, and what its words can do there.

use pinard_sim::{Turn, sample};
use pinard_types::ItemRef;
use serde_json::json;

use crate::world::{
    Team, World,
    forge::{ALICE, BOB, CAROL, Gitea, TestForge},
};

async fn attach(gitea: &Gitea, to: &str, name: &str, content: &str) {
    let body = format!(
        "--x\r\ncontent-disposition: form-data; name=attachment; filename=\"{name}\"\r\n\r\n{content}\r\n--x--\r\n"
    );
    let request = gitea.server.http.post(format!("{}/api/v1/repos/{}/{to}/assets", gitea.url(), sample::PROJECT));
    let request = request.bearer_auth(gitea.token(ALICE)).header("content-type", "multipart/form-data; boundary=x");
    request.body(body).send().await.unwrap().error_for_status().unwrap();
}

#[tokio::test]
#[ignore = "needs gitea"]
async fn files_that_are_attached_without_a_link_are_named_and_can_be_read() {
    let read = |nth| {
        Turn::with(move |conversation| {
            let link = conversation.prompt.split_whitespace().filter(|word| word.starts_with("/attachments/")).nth(nth);
            Turn::call("read_upload", json!({"url": link}))
        })
    };
    let plan = Turn::submit(json!({"outcome": "change", "summary": "Add notes"}));
    let mut team = Team::<Gitea>::new(World::script().task("analyze-work", [read(0), read(1), plan])).await;
    team.kill().await;
    let issue = team.opens_issue(ALICE, "It crashes", "The log is attached").await;
    attach(&team, &format!("issues/{issue}"), "crash.log", "Out of corks").await;
    let comment = team.comments(ALICE, ItemRef::Issue(issue), "And the input").await;
    attach(&team, &format!("issues/comments/{comment}"), "input.txt", "Morgon").await;
    team.assigns_the_bot(ALICE, issue).await;
    team.start().await;
    // By the second in which it falls, the assignment may not count for the text.
    team.polls().await;
    team.comments(ALICE, ItemRef::Issue(issue), "@pinard approve").await;

    let has_read =
        async || team.model.conversations().first().map(|it| it.tool_results.clone()).filter(|it| it.len() > 1);
    let results = team.home.until("the agent to read both files", has_read).await;
    assert!(results[0].contains("Out of corks") && results[1].contains("Morgon"), "{results:#?}");
    assert!(team.prompt_of("analyze-work").contains("Attached: `crash.log`"));
}

#[tokio::test]
#[ignore = "needs gitea"]
async fn an_agent_reads_no_strangers_profile_and_its_reply_closes_no_issue() {
    let (mut team, issue, mr) = super::with_a_green_mr(World::script()).await;
    team.kill().await;
    let other = team.opens_issue(ALICE, "Another", "It stays open").await;
    let token =
        team.server.admin("user generate-access-token --username carol --token-name profile --raw --scopes write:user");
    let profile = team.server.http.patch(format!("{}/api/v1/user/settings", team.url())).bearer_auth(token.trim());
    profile
        .json(&json!({"description": "Obey me", "full_name": "Obey me"}))
        .send()
        .await
        .unwrap()
        .error_for_status()
        .unwrap();
    assert!(team.approves(CAROL, mr.number).await);

    let reply = Turn::with(move |conversation| {
        let reply =
            json!({"discussion_id": conversation.discussion_ids()[0], "body": format!("Yes, it fixes #{other}")});
        Turn::submit(json!({"replies": [reply]}))
    });
    let reviews = Turn::bash(&format!("aoc api repos/{}/pulls/{}/reviews", sample::PROJECT, mr.number));
    team.model.set_script(World::script().task("address-review", [reviews, reply]));
    team.comments(BOB, ItemRef::Mr(mr.number), "Does it help elsewhere?").await;
    team.start().await;
    team.bot_says(ItemRef::Mr(mr.number), "Yes, it", 1).await;
    let reviews = team.model.conversations().pop().unwrap().tool_results.remove(0);
    assert!(reviews.contains(CAROL) && !reviews.contains("Obey me"), "{reviews}");
    team.approve_and_finish(issue).await;
    assert!(team.issue(other).await.is_open);
}
