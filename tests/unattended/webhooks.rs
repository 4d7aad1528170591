//! Webhooks. The poll interval is an hour, so whatever happens is their doing.

use pinard_sim::{State, sample};
use pinard_types::ItemRef;
use serde_json::json;

use super::{answering, is_answered, next_mr, opening};
use crate::world::{
    Home, Plan, Team,
    forge::{ALICE, BOB, Gitea, TestForge},
    free_port,
};

const SECRET: &str = "made-up-webhook-secret";

/// Gives the address for that forge.
fn listen(home: &mut Home, forge: &str) -> String {
    let port = free_port();
    home.write("vignes.yaml", &format!("webhooks: {{listen: {port}}}\n{}", home.read("vignes.yaml")));
    home.set("PINARD_WEBHOOK_SECRET", SECRET);
    format!("http://127.0.0.1:{port}/hooks/{forge}")
}

async fn post(url: &str, header: (&str, &str), body: String) -> u16 {
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    client.post(url).header(header.0, header.1).body(body).send().await.unwrap().status().as_u16()
}

#[tokio::test]
async fn a_webhook_only_says_what_to_read_and_needs_the_secret() {
    let mut world = opening(Plan { script: answering([]), poll_interval: "1h", ..Plan::default() }).await;
    let url = listen(&mut world.home, "gitlab");
    world.project.add_webhook(&url, SECRET);
    let doctor = world.aoc(&["doctor"]).await.stdout;
    assert!(
        doctor.contains(&format!("add one with the URL {url} and the secret in PINARD_WEBHOOK_SECRET")),
        "{doctor}"
    );
    world.start().await;
    let mr = next_mr(&world).await;
    let unassigned = world.owner.opens_issue(&world.project, "Not for the bot", "").await.unwrap();

    let forged = |key: &str, iid| {
        let note = json!({"note": "@pinard FORGED"});
        json!({"object_kind": "note", "project": {"id": world.project.id()}, "object_attributes": note, key: {"iid": iid}}).to_string()
    };
    assert_eq!(post(&url, ("x-gitlab-token", "wrong"), forged("merge_request", mr.iid())).await, 401);
    assert_eq!(post(&url, ("x-gitlab-token", SECRET), " ".repeat((4 << 20) + 1)).await, 413);
    assert_eq!(
        post(&url.replace("hooks/gitlab", "api/v1/status"), ("x-gitlab-token", SECRET), String::new()).await,
        404
    );
    for body in [forged("merge_request", mr.iid()), forged("issue", unassigned.iid()), forged("issue", 99), "{".into()]
    {
        assert_eq!(post(&url, ("x-gitlab-token", SECRET), body).await, 200);
    }

    world.reviewer.comments_on(&mr, "Why?").await.unwrap();
    is_answered(&world, &mr).await;
    assert_eq!(world.model.tasks(), ["doctor", "address-review"]);
    assert_eq!(world.status().await["runs"].as_array().unwrap().len(), 1);
    assert!(world.model.requests().iter().all(|request| !request.body.to_string().contains("FORGED")));
    assert_eq!(mr.view().state, State::Opened);
}

#[tokio::test]
#[ignore = "needs gitea"]
async fn a_real_giteas_webhook_brings_an_issue_and_a_review() {
    let gitea = Gitea::with_settings("[webhook]\nALLOWED_HOST_LIST = loopback\n").await;
    let mut team = Team::not_started(gitea, answering([])).await;
    team.home.edit("vignes.yaml", "poll_interval: 1s", "poll_interval: 1h");
    let url = listen(&mut team.home, "gitea");
    let events = ["issues", "issue_comment", "pull_request", "pull_request_review", "pull_request_comment", "status"];
    let config = json!({"url": url, "content_type": "json", "secret": SECRET});
    team.api(ALICE, "POST", "hooks", json!({"type": "gitea", "active": true, "events": events, "config": config}))
        .await;
    team.start().await;
    team.home.until("the first poll", async || team.home.polling().await?.polled_at).await;
    assert_eq!(post(&url, ("x-gitea-signature", &"0".repeat(64)), "{}".into()).await, 401);

    team.owners_issue().await;
    let mr = team.mr_whose_ci(true).await;
    team.waits_for("an approval").await;
    team.comments_on_line(BOB, mr.number, "NOTES.md", 1, sample::REVIEW_COMMENT).await;
    team.bot_says(ItemRef::Mr(mr.number), "Done.", 1).await;
}
