//! An instruction on an issue that is not assigned, or is finished.

use pinard_sim::{Turn, sample};
use pinard_types::ItemRef;
use serde_json::json;

use super::audit;
use crate::world::{
    Team,
    forge::{ALICE, BOB, CAROL, PINARD, TestForge},
};

/// Its tests need what its `setup` makes.
const SETTINGS: &str =
    "\u{feff}setup: touch \"$HOME/ready\"\r\ntests:\r\n  command: test -f \"$HOME/ready\" && sh test.sh\r\n";

pub async fn an_instruction_on_any_issue_becomes_a_reviewed_merge_request_with_its_evidence<F: TestForge>() {
    let finding = json!({"findings": [{"file": "price.sh", "problem": "Nothing says what a full case is."}]});
    let script = sample::script()
        .task("review-change", [Turn::submit(finding)])
        .task("fix-findings", [Turn::write("CASES.md", "A case has 12 bottles.\n"), Turn::submit(json!({}))]);
    let mut team = Team::not_started(F::start().await, script).await;
    team.pushes(ALICE, "main", "pinard/config.yaml", SETTINGS).await;
    team.home.edit("vignes.yaml", "auto_review: false", "approvers: [bob]");
    team.home.edit("vignes.yaml", ", tests: {command: sh test.sh}", "");
    team.start().await;

    let issue = team.opens_issue(CAROL, sample::ISSUE_TITLE, sample::ISSUE_DESCRIPTION).await;
    let on = ItemRef::Issue(issue);
    team.closes_issue(ALICE, issue).await;
    team.comments(BOB, on, "@pinard please implement this, and keep it small").await;
    let mr = team.mr_whose_ci(true).await;
    assert_eq!(team.model.tasks(), ["analyze-work", "implement", "review-change", "fix-findings", "fix-pipeline"]);
    assert!(team.prompt_of("implement").contains("keep it small"));
    let review = team.prompt_of("review-change");
    assert!(review.contains("+discount=0") && review.contains("12 bottles or more of one wine"), "{review}");
    assert!(!review.contains("takes that much off each line"), "it has the author's own words: {review}");
    assert!(team.prompt_of("fix-findings").contains("Nothing says what a full case is."));
    assert!(team.file(&mr.head, "CASES.md").await.is_some());
    let taken = team.issue(issue).await;
    assert!(taken.is_open && taken.assignees == [PINARD], "{taken:?}");

    let (description, reviewers) = team.mr_text(mr.number).await;
    assert_eq!(reviewers, [BOB]);
    for words in [
        "> - `test -f \"$HOME/ready\" && sh test.sh` passed.",
        "> - The tests in `test.sh` fail before the change, and pass after it.",
        "Requested by bob.",
    ] {
        assert!(description.contains(words), "{description}");
    }
    let note =
        team.bot_says(ItemRef::Mr(mr.number), "to fix the pipeline: Describe --case-discount in the README", 1).await;
    assert!(note.contains(&mr.head[..8]) && note.ends_with("sh test.sh` passed."), "{note}");
    assert!(team.approves(ALICE, mr.number).await);
    team.finishes(issue, &mr).await;

    let asks = Turn::submit(json!({"outcome": "question", "summary": "Which magnums?"}));
    team.model.set_script(sample::script().task("analyze-work", [asks]));
    team.comments(BOB, on, "@pinard add the same for magnums").await;
    assert!(team.bot_says(on, "Which magnums?", 1).await.starts_with("@bob I have a question"));
    assert!(team.issue(issue).await.is_open);
    audit(&team, &[on, ItemRef::Mr(mr.number)]).await;
}
