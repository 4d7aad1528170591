//! What waits for a person before it is pushed: a secret, all of them made up here, and a change to the pipeline.

use pinard_sim::Turn;
use serde_json::json;

use crate::{
    broker::{BRANCH, assert_has, implementing, told},
    world::{Plan, RUN, World},
};

const LICENCE: &str = "made-up-4f1c9a7e2b6d";

fn notes(world: &World) -> String {
    world.project.issue(1).unwrap().view().comments().into_iter().map(|note| note.body).collect()
}

#[tokio::test]
async fn a_secret_holds_the_push_and_is_in_no_commit_once_it_has_been_taken_out() {
    let token = ["glpat", "-A1b2C3d4E5f6G7h8I9j0"].concat();
    let work = format!(
        "echo Notes >NOTES.md; env >debug.log; base64 <~/.token >b; echo {token} >c; git add -A; git commit -qm All"
    );
    let fix = [Turn::bash("rm debug.log b c"), Turn::submit(json!({"summary": "Removed"}))];
    let script = implementing([Turn::bash(&work), Turn::bash("git push")]).task("fix-tests", fix);
    let sandbox = "{kind: none, env: [LICENCE], home_files: [.token]}";
    let mut world = World::not_started(Plan { script, sandbox, ..Plan::default() }).await;
    world.home.set("LICENCE", LICENCE);
    world.home.write("../.token", "made-up-token-in-a-file\n");
    world.start().await;
    world.owners_issue().await;
    let run = world.run_shows(RUN, "waiting_for", "I have not pushed").await;

    let found = [
        "`debug.log` holds a secret from `LICENCE`",
        "`b` holds a secret from `.token`",
        "`c` holds what looks like a token",
    ];
    for said in [run["gate"]["question"].as_str().unwrap(), &told(&world, "implement")[1]] {
        found.iter().for_each(|part| assert_has(said, part));
    }
    assert_eq!(world.project.branches(), ["main"]);
    world.aoc(&["answer", RUN, "Fix"]).await.succeeds();
    world.green_mr().await;
    let pushed = world.home.sh(&format!("git -C {} log -p main..{BRANCH}", world.project.git_dir().display())).await
        + &notes(&world);
    assert!(pushed.contains("+Notes") && !pushed.contains(LICENCE) && !pushed.contains(&token), "{pushed}");
}

#[tokio::test]
async fn a_password_of_setups_a_mask_written_over_its_value_and_a_second_key_hold_the_push_and_no_diff_posts_one() {
    let key = |end: &str| {
        format!("{}{}\n{}\n{}\n", "-----BEGIN OPENSSH PRIVATE", " KEY-----", "b3Bl".repeat(9), end.repeat(9))
    };
    let work = format!(
        "echo '# ' $(cat ~/index) >>.gitlab-ci.yml; echo 'licence: [LICENCE]' >compose.yml; printf %s '{}' >new",
        key("BBBB")
    );
    let (script, sandbox) = (implementing([Turn::bash(&work)]), "{kind: none, env: [LICENCE]}");
    let vigne = "setup: echo https://me:made9up9word@index.invalid >~/index";
    let mut world = World::not_started(Plan { script, sandbox, vigne, ..Plan::default() }).await;
    world.home.set("LICENCE", LICENCE);
    let files = [("compose.yml", &*format!("licence: {LICENCE}\n")), ("old", &key("AAAA"))];
    world.owner.pushes_to(&world.project, "main", &files, "Add fixtures").await.unwrap();
    world.start().await;
    world.owners_issue().await;
    let run = world.run_shows(RUN, "waiting_for", "I have not pushed").await;
    for part in [
        "`.gitlab-ci.yml` holds a secret from `the setup command`",
        "`compose.yml` holds `[LICENCE]`",
        "`new` holds what looks like a private key, fingerprint",
    ] {
        assert_has(run["gate"]["question"].as_str().unwrap(), part);
    }
    world.aoc(&["answer", RUN, "Continue"]).await.succeeds();
    world.until("the next gate", async || notes(&world).contains("changes the CI configuration").then_some(())).await;
    assert!(!notes(&world).contains("made9up9word"), "{}", notes(&world));
}

#[tokio::test]
async fn a_token_that_the_project_has_already_and_a_file_that_a_job_only_uses_hold_nothing() {
    let script = implementing([Turn::bash("echo Notes >NOTES.md; echo More >>fixture; echo 'a: 1' >compose.yml")]);
    let world = World::with(Plan { script, ..Plan::default() }).await;
    let fixture = ["ghp_", &"A1b2C3".repeat(6), "\n"].concat();
    world.owner.pushes_to(&world.project, "main", &[("fixture", &fixture)], "Add a fixture").await.unwrap();
    world.owners_issue().await;
    world.green_mr().await;
}

#[tokio::test]
async fn an_edit_of_the_ci_configuration_is_shown_before_it_runs_and_asked_about_once() {
    let edit = Turn::bash("echo Notes >NOTES.md; echo 'leak: {script: [env]}' >>jobs/child.yml");
    let reply = |command: &str| {
        let done = Turn::with(|it| {
            Turn::submit(
                json!({"summary": "More", "replies": [{"discussion_id": it.discussion_ids()[0], "body": "Done."}]}),
            )
        });
        [Turn::bash(command), done]
    };
    let script = implementing([edit])
        .task("address-review", reply("echo More >>NOTES.md"))
        .then("address-review", reply("git rm -q .gitlab-ci.yml"));
    let world = World::with(Plan { script, ..Plan::default() }).await;
    let files = [
        (".gitlab-ci.yml", "child: {trigger: {include: jobs/child.yml}}\n"),
        ("jobs/child.yml", "a: {script: ['true']}\n"),
    ];
    world.owner.pushes_to(&world.project, "main", &files, "Use a child").await.unwrap();
    let issue = world.owners_issue().await;
    world.until("the diff on the issue", async || notes(&world).contains("+leak: {script: [env]}").then_some(())).await;
    assert_eq!(world.project.branches(), ["main"]);

    world.owner.comments_on(&issue, "@pinard answer continue").await.unwrap();
    let mr = world.green_mr().await;
    world.reviewer.starts_thread(&mr, "Say more").await.unwrap();
    world
        .until("the next push", async || world.project.file(BRANCH, "NOTES.md").filter(|it| it.contains("More")))
        .await;
    world.reviewer.starts_thread(&mr, "Tidy up").await.unwrap();
    world.run_shows(RUN, "waiting_for", "deleted file mode").await;
    assert!(world.project.file(BRANCH, ".gitlab-ci.yml").is_some());
}
