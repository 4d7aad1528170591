//! From the worktree to an open merge request, by the repository's rules.

use pinard_sim::{Turn, sample};
use serde_json::json;

use super::{BRANCH, Story, plan_where, replying, summing_up, world_with_files};
use crate::world::{Plan, RUN, World};

/// The daemon is restarted with one more key for the vigne.
async fn fix_the_config(world: &mut World, key: &str) {
    world.stop().await;
    let vignes = world.home.read("vignes.yaml").replace("pricing: {", &format!("pricing: {{{key}, "));
    world.home.write("vignes.yaml", &vignes);
    world.start().await;
}

#[tokio::test]
async fn when_the_reply_to_its_creation_is_lost_there_is_one_merge_request_and_it_is_as_the_settings_say() {
    let vigne = "branch: 'bot/{issue}/{run}', commit_message: 'feat(#{issue}): {title}', \
                 mr: {labels: [bot, docs], draft: true, squash: true, remove_source_branch: false}";
    let world = World::with(Plan { vigne, ..Plan::default() }).await;
    let lost = world.gitlab.on("POST", "/projects/*/merge_requests").drop_reply();
    let story = Story::opened_in(world).await;
    story.green_mr().await;
    story.reviewer.approves(&story.mr).await.unwrap();
    story.is_held_up_by("the draft to be marked as ready").await;
    assert_eq!((lost.arrivals(), story.project.merge_requests().len()), (1, 1));
    assert_eq!(story.events_of("needs_approval").await.len(), 0);
    let (mr, branch) = (story.mr.view(), "bot/1/pricing-swe-1");
    assert_eq!([&mr.title, &mr.source_branch, &mr.labels.join(" ")], ["Draft: Add notes", branch, "bot docs"]);
    assert_eq!(story.project.commits(branch)[0].title(), "feat(#1): Add notes");

    story.alice_updates_the_mr(json!({"title": "Add notes"})).await;
    story.ends_merged().await;
    assert!(story.mr.view().squash_commit_sha.is_some() && story.project.tip(branch).is_some());
    assert_eq!(story.event("main_pipeline_passed", 1).await["sha"], story.project.tip("main").unwrap());
}

#[tokio::test]
async fn a_push_rule_opens_a_gate_with_gitlabs_message_and_a_retry_uses_the_fixed_config() {
    let mut world = World::new().await;
    world.project.configure(|settings| {
        settings.branch_name_regex = Some("^feature/".into());
        settings.commit_message_regex = Some("^WINE-[0-9]+ ".into());
    });
    world.owners_issue().await;
    for (complaint, remedy) in [
        ("Branch name 'pinard/pricing-swe-1' does not follow the pattern '^feature/'", "branch: 'feature/{run}'"),
        ("Commit message does not follow the pattern '^WINE-[0-9]+ '", "commit_message: 'WINE-{issue} {title}'"),
    ] {
        world.run_shows(RUN, "waiting_for", complaint).await;
        fix_the_config(&mut world, remedy).await;
        world.aoc(&["answer", RUN, "Retry"]).await.succeeds();
    }

    assert_eq!(world.green_mr().await.view().source_branch, "feature/pricing-swe-1");
    assert_eq!(world.project.commits("feature/pricing-swe-1")[0].title(), "WINE-1 Add notes");
    assert_eq!(world.model.tasks(), ["analyze-work", "implement"]);
}

#[tokio::test]
async fn hooks_from_setup_run_and_are_obeyed_and_what_the_tests_leave_is_not_committed() {
    let sign = || Turn::bash("echo Signed >> NOTES.md");
    let script = World::script()
        .task("fix-tests", [sign(), summing_up("Sign")])
        .task("address-review", [Turn::write("NOTES.md", "Better\n"), replying("Done.")])
        .task("fix-pipeline", [sign(), summing_up("Sign again")]);
    let vigne = "setup: 'mkdir -p .git/hooks && install -m 755 hook.sh .git/hooks/pre-commit'";
    let files = [
        ("hook.sh", "#!/bin/sh\ngrep -q Signed NOTES.md || { echo The notes are unsigned; exit 1; }\n"),
        ("test.sh", "mkdir -p out && date > out/report.txt && date > coverage.txt\n"),
    ];
    let story = Story::opened_in(world_with_files(Plan { script, vigne, ..Plan::default() }, &files).await).await;
    assert!(story.last_prompt().contains("The notes are unsigned"));
    assert_eq!(story.on_branch("NOTES.md").unwrap(), "Notes\nSigned\n");

    story.reply_in(&story.reviewer.starts_thread(&story.mr, "Say it better").await.unwrap()).await;
    assert_eq!(story.on_branch("NOTES.md").unwrap(), "Better\nSigned\n");
    assert_eq!(story.later_tasks(), ["fix-tests", "address-review", "fix-pipeline"]);
    assert_eq!(["out/report.txt", "coverage.txt"].map(|file| story.on_branch(file)), [None, None]);
}

#[tokio::test]
async fn a_merge_request_that_touches_pinards_processes_or_later_the_ci_configuration_says_so_at_the_top() {
    let result = Turn::submit(json!({"title": "Add a process", "summary": "It says hello."}));
    let script = World::script()
        .task("implement", [Turn::write("pinard/hello/process.js", "// Soon\n"), result])
        .task("address-review", [Turn::bash("echo '# Tidied' >> .gitlab-ci.yml"), replying("Done.")]);
    let story = Story::green(Plan { script, ..Plan::default() }).await;
    let warning = "> **This changes the CI configuration or Pinard's own processes:**";
    let starts_with = |files: &str| {
        let description = story.mr.view().description.clone();
        assert!(description.starts_with(&format!("{warning} {files}\n\nIt says hello.")), "{description}");
    };
    starts_with("`pinard/hello/process.js`");

    let thread = story.reviewer.starts_thread(&story.mr, "Tidy up").await.unwrap();
    story.waits_for("It changes the CI configuration").await;
    story.aoc(&["answer", RUN, "Continue"]).await.succeeds();
    story.reply_in(&thread).await;
    starts_with("`.gitlab-ci.yml`, `pinard/hello/process.js`");
}

#[tokio::test]
async fn aoc_track_mr_has_a_run_tend_the_merge_request_that_a_person_opened_from_its_branch() {
    let process = "import { defineTask } from '@a5c-ai/babysitter-sdk';
        const write = defineTask('write', () => ({ kind: 'shell', shell: { command: 'echo Notes > NOTES.md' } }));
        const push = defineTask('push', () => ({ kind: 'action', action: { name: 'push' } }));
        export async function process(_, ctx) {
          await ctx.task(write);
          await ctx.task(push);
          await ctx.breakpoint({ question: 'Open it by hand' });
        }";
    let plan = plan_where("address-review", [replying("Because.")]);
    let world = world_with_files(plan, &[("pinard/swe/process.js", process)]).await;
    let issue = world.owners_issue().await;
    world.run_shows(RUN, "waiting_for", "Open it by hand").await;
    let mr = world.reviewer.opens_mr(&world.project, BRANCH, "main", sample::ISSUE_TITLE).await.unwrap();
    let story = Story { world, issue, mr };

    let wrong = story.aoc(&["track-mr", "--session", RUN, "--mr", "2"]).await;
    assert!(wrong.code != 0 && wrong.stderr.contains("!2 is not from `pinard/pricing-swe-1`; !1 is"), "{wrong:?}");
    story.aoc(&["track-mr", "--session", RUN, "--mr", "1", "--project", "pricing"]).await.succeeds();
    story.aoc(&["answer", RUN, "Approve"]).await.succeeds();
    let thread = story.reviewer.starts_thread(&story.mr, "Why?").await.unwrap();
    assert_eq!(story.reply_in(&thread).await, "Because.");
    story.reviewer.resolves(&thread).await.unwrap();
    story.reviewer.approves(&story.mr).await.unwrap();
    story.is_held_up_by("an approval").await;

    story.owner.approves(&story.mr).await.unwrap();
    story.ends_merged().await;
}
