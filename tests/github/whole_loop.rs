//! From an issue to a merge.

use pinard_sim::{Role, Turn, sample};
use pinard_types::ItemRef;
use serde_json::json;

use crate::world::{
    Home, Team, World,
    forge::{ALICE, BOB, CAROL, Gitea, PINARD, SimulatedGitHub, SimulatedGitLab, TestForge},
    free_port, vignes_file,
};

#[tokio::test]
#[ignore = "needs GitHub's API descriptions"]
async fn an_issue_goes_to_a_merge_through_a_red_check_and_all_three_kinds_of_comment() {
    let mut team = Team::<SimulatedGitHub>::new(sample::script()).await;
    let issue = team.owners_issue().await;
    let mr = team.mr_whose_ci(true).await;
    assert!(team.prompt_of("fix-pipeline").contains("does not describe the option --case-discount"));
    let downloads = team.server.log_downloads();
    assert!(!downloads.is_empty() && downloads.iter().all(|download| !download.had_credentials));

    team.waits_for("an approval").await;
    team.kill().await;
    team.server.set_max_page_size(2);
    let (pull, on) = (team.mr_ref(mr.number), ItemRef::Mr(mr.number));
    team.comments_on_line(BOB, mr.number, sample::REVIEW_FILE, sample::REVIEW_LINE, sample::REVIEW_COMMENT).await;
    team.person(BOB).reviews(&pull, "COMMENT", "SUMMARY of the review").await.unwrap();
    team.comments(BOB, on, "PLAIN remark").await;
    team.person(CAROL).reviews(&pull, "APPROVE", "UNAUTHORISED words").await.unwrap();
    team.start().await;
    team.bot_says(on, "is now refused", 1).await;
    let review = team.prompt_of("address-review");
    assert!([sample::REVIEW_COMMENT, "SUMMARY", "PLAIN"].iter().all(|words| review.contains(words)), "{review}");
    assert!(!team.model_input().contains("UNAUTHORISED"));

    let mr = team.mr_whose_ci(true).await;
    assert!(team.approves(BOB, mr.number).await);
    team.is_held_up_by("1 thread(s) to be resolved").await;
    assert_eq!(team.comments_under(on).await.iter().filter(|it| it.line.is_some() && it.author == PINARD).count(), 1);
    team.resolves(BOB, mr.number).await;
    team.finishes(issue, &mr).await;
    assert_eq!(team.model.tasks(), ["analyze-work", "implement", "fix-pipeline", "address-review"]);
    assert_eq!(team.tip(&mr.branch).await, None);
    let status = team.bot_says(ItemRef::Issue(issue), "**Pinard", 1).await;
    assert!(status.contains(&format!("- Merge request: #{}", mr.number)), "{status}");
}

/// Gives the forge's section of credentials.yaml.
async fn assign<F: TestForge>(forge: &F, home: &mut Home) -> String {
    home.set(F::TOKEN_VARIABLE, &forge.token(PINARD));
    forge.assigns_the_bot(ALICE, forge.opens_issue(ALICE, "Add notes", "").await).await;
    format!("{}: {{host: '{}'}}\n", F::KEY, forge.url())
}

async fn see_through(forge: &impl TestForge, home: &Home) {
    let mr = home.until("a merge request", async || forge.mrs().await.pop()).await;
    home.until("its CI", async || forge.is_green(&mr.head).await).await;
    assert!(forge.issue(1).await.is_open && forge.approves(BOB, mr.number).await);
    home.until("the issue to be closed", async || (!forge.issue(1).await.is_open).then_some(())).await;
    assert_eq!(forge.mrs().await[0].merged_by.as_deref(), Some(PINARD));
    assert!(forge.file("main", "NOTES.md").await.is_some());
}

#[tokio::test]
#[ignore = "needs gitea, and GitHub's API descriptions"]
async fn one_vignoble_takes_an_issue_to_a_merge_on_each_of_the_three_forges() {
    let (gitlab, gitea) = (SimulatedGitLab::start().await, Gitea::start().await);
    let mut team = Team::not_started(SimulatedGitHub::start().await, World::script()).await;
    let Team { forge: github, home, model, .. } = &mut team;
    let sections = [assign(&gitlab, home).await, assign(github, home).await, assign(&gitea, home).await];
    home.write("../.config/pinard/credentials.yaml", &format!("owner: alice\n{}", sections.concat()));
    home.write("vignes.yaml", &vignes_file(model));
    for forge in ["gitlab", "github", "gitea"] {
        home.aoc(&["add", "vigne", forge, "--forge", forge, "--repo", sample::PROJECT, "--test-command", "true"])
            .await
            .succeeds();
    }
    team.start().await;
    let home = &team.home;
    tokio::join!(
        Box::pin(see_through(&gitlab, home)),
        Box::pin(see_through(&team.forge, home)),
        Box::pin(see_through(&gitea, home))
    );
}

#[tokio::test]
#[ignore = "needs GitHub's API descriptions"]
async fn webhooks_alone_bring_an_issue_to_a_draft_and_a_workflows_edit_is_held_in_a_renamed_repository() {
    let summary = "Fixes #1\n\n/lgtm\ncc @cellar/everyone";
    let edit = Turn::bash("echo '# More' >>.github/workflows/ci.yml");
    let script =
        World::script().task("implement", [edit, Turn::submit(json!({"title": "Edit CI", "summary": summary}))]);
    let (mut team, port) = (Team::not_started(SimulatedGitHub::start().await, script).await, free_port());
    team.home.edit("vignes.yaml", "poll_interval: 1s", &format!("poll_interval: 1h\nwebhooks: {{listen: {port}}}"));
    team.home.edit("vignes.yaml", "tests:", "mr: {draft: true}, tests:");
    team.home.set("PINARD_WEBHOOK_SECRET", "made-up");
    team.sample.project.add_webhook(&format!("http://127.0.0.1:{port}/hooks/github"), "made-up");
    team.start().await;
    team.home.until("the first poll", async || team.home.polling().await?.polled_at).await;

    let issue = team.owners_issue().await;
    team.bot_says(ItemRef::Issue(issue), "changes the CI configuration", 1).await;
    assert_eq!(team.sample.project.branches(), ["main"]);
    team.sample.project.rename("cellar/prices");
    let other = team.server.add_project(sample::PROJECT, &[("README.md", "Another\n")]).await.unwrap();
    other.add_member(&team.sample.pinard, Role::Developer);
    team.person(ALICE).comments_on(&team.issue_ref(issue), "@pinard answer continue").await.unwrap();
    team.waits_for("the draft to be marked as ready").await;
    let (description, reviewers) = team.mr_text(team.mrs().await[0].number).await;
    assert!(description.contains("re #1\n\n/\u{200b}lgtm\ncc @\u{200b}cellar/everyone"), "{description}");
    assert_eq!((reviewers, other.branches()), (vec![ALICE.to_owned()], vec!["main".to_owned()]));
}
