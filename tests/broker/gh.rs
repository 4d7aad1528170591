//! GitHub's own command line.

use pinard_sim::{Latch, Turn, sample};
use pinard_types::ItemRef;

use super::{BRANCH, assert_has, implementing};
use crate::world::{
    Team,
    forge::{ALICE, BOB, CAROL, SimulatedGitHub, TestForge},
};

const GH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/target/tools/gh");
const UNTRUSTED: &str = "Never approved";
const OPEN: &str =
    "echo 'echo error: no docs; exit 1' >check-docs.sh && git commit -qam Break && git push -q origin HEAD
    gh pr create --title 'From gh' --body 'Why'";
const RUN: &str = "$(gh run list --json databaseId --jq '.[0].databaseId')";
const LINES: &str = "repos/{owner}/{repo}/pulls/2/comments";

/// Each command, with what it has to print. Pull request 2 is the run's, and issue 3 is a stranger's.
fn commands() -> Vec<(String, &'static [&'static str])> {
    let command = |line: &str, printed: &'static [&'static str]| (line.to_owned(), printed);
    vec![
        command("gh auth status && echo fine", &["account pinard", "fine"]),
        command("gh issue list", &[sample::ISSUE_TITLE]),
        command("gh issue view 1", &[sample::ISSUE_TITLE, "author:\talice", "Pinard withholds", "Issue.projectItems"]),
        command("gh issue view 1 --comments", &["Mind the rounding"]),
        command("gh issue view 1 --json state,author --jq '[.state, .author.login]'", &[r#"["OPEN","alice"]"#]),
        command("gh issue comment 1 --body 'On the issue'", &["/issues/1#issuecomment-"]),
        command("gh pr list", &["2\tFrom gh", BRANCH]),
        command("gh pr view", &["title:\tFrom gh", "Why"]),
        command("gh pr view 2 --comments", &["Is this all?", "changes requested"]),
        command("gh pr comment --body 'On the pull request'", &["/pull/2#issuecomment-"]),
        command("gh pr edit --title Reworded && gh pr view --json title", &[r#"{"title":"Reworded"}"#]),
        command("gh pr diff", &["+++ b/check-docs.sh", "+echo error: no docs"]),
        command("gh pr checks", &["docs\tfail", "test\tpass"]),
        command(&format!("gh run view {RUN} --log-failed"), &["error: no docs"]),
        command(&format!("gh api --paginate {LINES}"), &["Why exit?"]),
        command(
            &format!("gh api {LINES}/$(gh api {LINES} --jq '.[0].id')/replies -f body=Because"),
            &["#discussion_r"],
        ),
        command("aoc api graphql -f query='{ viewer { login } }'", &[r#"{"login":"pinard"}"#]),
        command("gh pr merge 2 --squash", &["is not open to a task"]),
        command("gh pr review 2 --approve", &["is not open to a task"]),
        command("gh issue view 3", &["issue 3 is not this run's own"]),
        command("gh issue list --repo cellar/other", &["can reach only the repository cellar/pricing"]),
    ]
}

#[tokio::test]
#[ignore = "needs gh and bubblewrap"]
async fn a_task_uses_gh_on_its_own_issue_and_pull_request() {
    let (commented, done) = (Latch::new(), Latch::new());
    let mut turns = vec![Turn::bash(OPEN), Turn::bash("env; gh auth token").held_by(&commented)];
    turns.extend(commands().iter().map(|(line, _)| Turn::bash(line)).chain([Turn::bash("true").held_by(&done)]));
    let mut team = Team::not_started(SimulatedGitHub::start().await, implementing(turns)).await;
    team.home.edit("vignes.yaml", "sandbox: none", &format!("sandbox: {{network: false, read_only: ['{GH}']}}"));
    team.home.set("PATH", &format!("{GH}/bin:{}", team.home.variables["PATH"]));
    team.start().await;
    let is_reached = async |latch: &Latch| (latch.arrivals() > 0).then_some(());
    let told = || team.model.conversations().pop().unwrap().tool_results;

    let issue = team.owners_issue().await;
    team.home.until("gh to open the pull request", async || is_reached(&commented).await).await;
    assert_has(&told()[0], "/pull/2");
    let mr = team.mr_whose_ci(false).await.number;
    team.opens_issue(CAROL, UNTRUSTED, UNTRUSTED).await;
    team.edits_issue(BOB, issue, UNTRUSTED).await;
    for (on, words) in [(ItemRef::Issue(issue), "Mind the rounding"), (ItemRef::Mr(mr), "Is this all?")] {
        team.comments(BOB, on, words).await;
        team.comments(CAROL, on, UNTRUSTED).await;
    }
    team.comments_on_line(CAROL, mr, "check-docs.sh", 1, UNTRUSTED).await;
    team.comments_on_line(BOB, mr, "check-docs.sh", 1, "Why exit?").await;
    team.requests_changes(ALICE, mr).await;
    commented.release();
    team.home.until("the last command", async || is_reached(&done).await).await;

    let told = told();
    assert_eq!(told.len(), 2 + commands().len());
    for (text, (_, printed)) in told[2..].iter().zip(commands()) {
        printed.iter().for_each(|part| assert_has(text, part));
    }
    assert!(!told.concat().contains(UNTRUSTED) && !team.model_input().contains(&team.token("pinard")));
    assert!(team.bots_comments(ItemRef::Issue(issue)).await.contains(&"On the issue".into()));
    let said = team.bots_comments(ItemRef::Mr(mr)).await;
    assert!(said.contains(&"On the pull request".into()) && said.contains(&"Because".into()), "{said:?}");
    assert!(team.mrs().await[0].is_open);
}
