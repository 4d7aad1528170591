//! From an issue to a merge.

use pinard_sim::sample;
use pinard_types::ItemRef;
use serde_json::json;

use crate::world::{
    Team, World,
    forge::{ALICE, BOB, Gitea, PINARD, SimulatedGitLab, TestForge},
    vignes_file,
};

#[tokio::test]
#[ignore = "needs gitea"]
async fn an_issue_goes_to_a_merge_through_a_red_check_and_a_review() {
    let mut team = super::team_on(async |gitea| gitea.add_repository("pricing", true, &[]).await).await;
    team.model.set_script(sample::script());
    team.start().await;
    let issue = team.owners_issue().await;
    let mr = team.mr_whose_ci(true).await;
    let failure = team.prompt_of("fix-pipeline");
    assert!(
        failure.contains("Run sh check-docs.sh") && failure.contains("does not describe the option --case-discount"),
        "{failure}"
    );

    team.comments_on_line(BOB, mr.number, sample::REVIEW_FILE, sample::REVIEW_LINE, sample::REVIEW_COMMENT).await;
    team.bot_says(ItemRef::Mr(mr.number), "is now refused", 1).await;
    let review = team.prompt_of("address-review");
    assert!(review.contains(sample::REVIEW_COMMENT) && review.contains("--case-discount) discount=$2"), "{review}");
    let places: Vec<_> =
        team.inline_comments(mr.number).await.iter().map(|it| json!([it["path"], it["position"]])).collect();
    assert_eq!(places, vec![json!([sample::REVIEW_FILE, sample::REVIEW_LINE]); 2]);

    let mr = team.mr_whose_ci(true).await;
    assert!(team.approves(BOB, mr.number).await);
    team.is_held_up_by("1 thread(s) to be resolved").await;
    team.resolves(BOB, mr.number).await;
    team.finishes(issue, &mr).await;
    assert_eq!(team.model.tasks(), ["analyze-work", "implement", "fix-pipeline", "address-review"]);
    assert!(team.file("main", "price.sh").await.unwrap().contains("cannot exceed 100"));
    assert_eq!(team.tip(&mr.branch).await, None);
    let note = team.bot_says(ItemRef::Issue(issue), "**Pinard", 1).await.replace(team.url(), "GITEA");
    let steady: Vec<_> = note.lines().filter(|line| !line.starts_with("- Tokens")).collect();
    insta::assert_snapshot!(steady.join("\n"));
}

#[tokio::test]
#[ignore = "needs gitea"]
async fn one_vignoble_works_on_two_forges_with_an_owner_for_each() {
    let (gitlab, mut team) =
        (SimulatedGitLab::start().await, Team::not_started(Gitea::start().await, World::script()).await);
    team.home.set(SimulatedGitLab::TOKEN_VARIABLE, &gitlab.token(PINARD));
    let credentials =
        format!("owner: alice\ngitlab: {{host: '{}'}}\ngitea: {{host: '{}', owner: bob}}\n", gitlab.url(), team.url());
    team.home.write("../.config/pinard/credentials.yaml", &credentials);
    team.home.write("vignes.yaml", &vignes_file(&team.model));
    for vigne in ["lab", "tea --forge gitea"] {
        let command = format!("add vigne {vigne} --repo {} --test-command true", sample::PROJECT);
        team.home.aoc(&command.split(' ').collect::<Vec<_>>()).await.succeeds();
    }
    team.start().await;

    let (on_gitlab, on_gitea) = (gitlab.opens_issue(ALICE, "Add notes", "").await, team.owners_issue().await);
    gitlab.assigns_the_bot(ALICE, on_gitlab).await;
    assert!(team.bot_says(ItemRef::Issue(on_gitea), "`@pinard approve`", 1).await.contains("@bob"));
    team.comments(BOB, ItemRef::Issue(on_gitea), "@pinard approve").await;
    team.approve_and_finish(on_gitea).await;

    let mr = team.home.until("GitLab's merge request", async || gitlab.mrs().await.pop()).await;
    assert!(gitlab.issue(on_gitlab).await.is_open && gitlab.approves(BOB, mr.number).await);
    team.home
        .until("GitLab's issue to be closed", async || (!gitlab.issue(on_gitlab).await.is_open).then_some(()))
        .await;
    assert!(gitlab.file("main", "NOTES.md").await.is_some());
}

#[tokio::test]
#[ignore = "needs gitea"]
async fn work_goes_on_in_a_renamed_repository_and_stops_when_the_bot_is_taken_off() {
    let (team, issue, mr) = super::with_a_green_mr(World::script()).await;
    team.api(ALICE, "PATCH", "", json!({"name": "prices"})).await;
    let api = async |method, rest: &str, body| {
        team.server.api(ALICE, method, &format!("repos/cellar/prices/{rest}"), body).await
    };
    api("PATCH", &format!("issues/{issue}"), json!({"assignees": []})).await;
    let reaped = async || team.home.events().await.into_iter().find(|event| event["type"] == "reaped");
    let reaped = team.home.until("the end of the run", reaped).await;
    assert!(reaped["message"].as_str().unwrap().contains("unassigned"), "{reaped}");
    let is_unlabelled =
        async || (api("GET", &format!("issues/{issue}"), json!(null)).await["labels"] == json!([])).then_some(());
    team.home.until("the label to go", is_unlabelled).await;
    assert_eq!(api("GET", &format!("pulls/{}", mr.number), json!(null)).await["merged"], false);
}
