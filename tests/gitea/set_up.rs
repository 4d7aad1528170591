//! `aoc init` and `aoc doctor`.

use serde_json::json;

use crate::world::{
    Home, Team, World,
    forge::{ALICE, Gitea, PINARD, TestForge},
};

#[tokio::test]
#[ignore = "needs gitea"]
async fn init_makes_a_vignoble_that_the_doctor_passes_until_the_token_or_the_role_is_wrong() {
    let (team, mut home) = (Team::not_started(Gitea::start().await, World::script()).await, Home::new());
    let (url, model) = (team.url(), team.model.base_url());
    let init = format!(
        "init --gitea-host {url} --owner alice --repo {url}/cellar/pricing.git --sandbox none --provider openai \
         --model scripted --base-url {model}"
    );
    let said = home.aoc(&init.split(' ').collect::<Vec<_>>()).await.succeeds().stderr;
    assert!(said.contains("export PINARD_GITEA_TOKEN=..."), "{said}");
    home.set("OPENAI_API_KEY", team.model.api_key());
    let mut reports = vec![home.aoc(&["daemon"]).await.fails_with(2)];

    home.set("PINARD_GITEA_TOKEN", &team.token(PINARD));
    reports.push(home.aoc(&["doctor"]).await.succeeds().stdout);
    let exports = home.aoc(&["env-exports"]).await.succeeds().stdout;
    assert_eq!(
        home.sh(&format!("{exports}echo $GITEA_SERVER_URL $GITEA_SERVER_TOKEN")).await,
        format!("{url} {}\n", team.token(PINARD))
    );

    let reader = team
        .server
        .admin("user generate-access-token -u pinard -t r --raw --scopes read:repository,read:issue,read:user");
    team.api(ALICE, "PUT", "collaborators/pinard", json!({"permission": "read"})).await;
    home.set("PINARD_GITEA_TOKEN", reader.trim());
    let report = home.aoc(&["doctor"]).await.stdout;
    reports.extend(report.lines().filter(|line| line.starts_with("FAILED")).map(Into::into));
    reports.push(home.aoc(&["daemon"]).await.fails_with(2));
    home.set("PINARD_GITEA_TOKEN", "not-a-token");
    reports.push(home.aoc(&["daemon"]).await.fails_with(2));
    insta::assert_snapshot!(reports.join("\n").replace(url, "GITEA").replace(home.root().to_str().unwrap(), "~"));
}
