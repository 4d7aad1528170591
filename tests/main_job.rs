//! An assigned issue becomes a merged merge request.

use pinard_sim::{State, sample};

use crate::world::{Plan, RUN, World};

async fn a_clean_issue_is_merged(plan: Plan) {
    let world = World::with(plan).await;
    let issue = world.owners_issue().await;
    let mr = world.green_mr().await;
    assert_eq!(issue.view().labels, ["in-progress"]);
    assert!(world.home.path(".state/worktrees").join(RUN).is_dir());

    world.approve_and_finish(&mr, &issue).await;
    assert_eq!(world.project.file("main", "NOTES.md").as_deref(), Some("Notes\n"));
    assert_eq!(world.model.tasks(), ["analyze-work", "implement"]);
    assert_eq!(issue.view().labels, ["done"]);
    world.run_shows(RUN, "state", "completed").await;
    assert!(!world.home.path(".state/worktrees").join(RUN).exists());
}

#[tokio::test]
async fn a_clean_issue_takes_two_agent_tasks_in_the_openai_format() {
    a_clean_issue_is_merged(Plan { provider: "openai", ..Plan::default() }).await;
}

#[tokio::test]
async fn a_clean_issue_takes_two_agent_tasks_in_the_anthropic_format() {
    a_clean_issue_is_merged(Plan { provider: "anthropic", ..Plan::default() }).await;
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_clean_issue_is_merged_from_inside_the_sandbox() {
    a_clean_issue_is_merged(Plan { sandbox: "bubblewrap", ..Plan::default() }).await;
}

#[tokio::test]
async fn a_colleagues_issue_goes_through_approval_a_red_pipeline_and_a_review() {
    let world = World::with(Plan { script: sample::script(), ..Plan::default() }).await;
    world.gitlab.set_max_page_size(2);
    let (bob, project) = (&world.reviewer, &world.project);
    let issue = bob.opens_issue(project, sample::ISSUE_TITLE, sample::ISSUE_DESCRIPTION).await.unwrap();
    bob.assigns(&issue, &world.pinard).await.unwrap();
    world.until("the request for approval", async || issue.view().comments().pop()).await;
    assert_eq!((issue.view().labels, world.model.tasks()), (vec!["pinard:awaiting-approval".into()], vec![]));

    world.owner.comments_on(&issue, "@pinard approve").await.unwrap();
    let mr = world.green_mr().await;
    world.run_shows(RUN, "waiting_for", "an approval").await;
    let thread =
        bob.comments_on_line(&mr, sample::REVIEW_FILE, sample::REVIEW_LINE, sample::REVIEW_COMMENT).await.unwrap();
    world
        .until("the reply", async || {
            thread.view().notes.into_iter().find(|note| note.author == "pinard" && !note.system)
        })
        .await;
    world.green_mr().await;
    bob.resolves(&thread).await.unwrap();
    world.approve_and_finish(&mr, &issue).await;

    assert_eq!(world.model.tasks(), ["analyze-work", "implement", "fix-pipeline", "address-review"]);
    assert!(world.model.conversations()[2].prompt.contains("does not describe the option --case-discount"));
    assert!(project.file("main", "price.sh").unwrap().contains("cannot exceed 100"));
    let events = world.events().await;
    // Whether the second commit is seen unapproved depends on how quick the reviewer is.
    let types = events.iter().map(|event| event["type"].as_str().unwrap()).filter(|it| *it != "needs_approval");
    assert_eq!(
        types.filter(|it| *it != "process_completed").collect::<Vec<_>>().join(" "),
        "issues_new notification issues_comment pipeline_failed pipeline_passed review_comment pipeline_passed auto_merged \
         main_pipeline_passed post_merge_done reaped"
    );
}

#[tokio::test]
async fn with_auto_merge_off_a_person_merges_and_the_rest_follows() {
    let world = World::with(Plan { auto_merge: false, ..Plan::default() }).await;
    let issue = world.owners_issue().await;
    let mr = world.green_mr().await;
    world.reviewer.approves(&mr).await.unwrap();
    world.settle().await;
    assert!(world.status_note(&issue).contains("- Waiting for: a person to review and merge"));
    assert!(world.events_of("auto_merged").await.is_empty());
    world.owner.merges(&mr).await.unwrap();
    world.until("the issue to be closed", async || (issue.view().state == State::Closed).then_some(())).await;

    let events = world.events().await;
    let count = |kind| events.iter().filter(|event| event["type"] == kind).count();
    assert_eq!(["mr_merged", "auto_merged", "needs_approval", "main_pipeline_passed"].map(count), [1, 0, 0, 1]);
}
