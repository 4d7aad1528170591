//! `aoc doctor`

use jiff::{Timestamp, ToSpan, tz::TimeZone};
use pinard_sim::{Protection, Role};

use crate::world::{Plan, World};

const CREDENTIALS: &str = "../.config/pinard/credentials.yaml";

/// The checks that have that status, as `check: message`.
async fn findings(world: &World, options: &[&str], status: &str) -> Vec<String> {
    let ran = world.aoc(&[&["doctor", "--json"], options].concat()).await;
    let report = ran.json();
    let checks = report["checks"].as_array().unwrap();
    let is_well = checks.iter().all(|check| check["status"] != "failed");
    assert_eq!((ran.code, report["ok"] == true), (i32::from(!is_well), is_well), "{ran:#?}");
    let line = |check: &serde_json::Value| {
        let message = check["message"].as_str().unwrap().replace(world.gitlab.url(), "GITLAB");
        let message = message.replace(world.model.url(), "MODEL").replace(world.home.root().to_str().unwrap(), "~");
        format!("{}: {message}", check["check"].as_str().unwrap())
    };
    checks.iter().filter(|check| check["status"] == status).map(line).collect()
}

async fn failures(world: &World) -> String {
    findings(world, &[], "failed").await.join("\n")
}

#[tokio::test]
async fn a_sound_set_up_passes_beside_its_daemon_and_nothing_is_changed() {
    let world = World::with(Plan { vigne: "setup: touch ready", ..Plan::default() }).await;
    world.home.edit("vignes.yaml", "sh test.sh", "test -f ready && sh test.sh");
    let history = world.gitlab.history().len();
    let report = world.aoc(&["doctor", "--build"]).await.succeeds().stdout;
    insta::assert_snapshot!(report.replace(world.gitlab.url(), "GITLAB"));

    assert_eq!((world.gitlab.history().len(), world.project.branches()), (history, vec!["main".into()]));
    assert_eq!(world.model.requests().len(), 1);
    assert!(!world.home.sh("ls -R .state").await.contains("doctor"));
}

#[tokio::test]
async fn every_fault_is_found_in_one_go_and_comes_with_its_remedy() {
    let mut world = World::not_started(Plan::default()).await;
    let reader = world.pinard.with_token(&["read_api", "read_repository"], None);
    let reviewer = world.reviewer.token().to_owned();
    world.home.set("PINARD_GITLAB_TOKEN", reader.token());
    world.home.set("MODEL_KEY", "not-the-key");
    world.home.set("OWNERS", &reviewer);
    world.home.edit(CREDENTIALS, "alice\ngitlab:", "alicia\ngitlab:\n  owner_token_env: OWNERS");
    let more = "vignes:\n  gone: {repo: cellar/gone, agent: {command: [no-such-agent]}}";
    world.home.edit("vignes.yaml", "vignes:", more);
    world.home.write("schedules.yaml", "schedules: [{name: a, project: prices, cron: '@daily', prompt: Tidy}]");
    world.project.configure(|settings| settings.protected_branches = vec![Protection::new("main")]);
    insta::assert_snapshot!(failures(&world).await);
}

#[tokio::test]
async fn a_broken_file_does_not_keep_the_other_from_being_checked() {
    let mut world = World::not_started(Plan::default()).await;
    world.home.edit("vignes.yaml", "250ms", "soon");
    assert!(failures(&world).await.starts_with("settings: ~/work/vignes.yaml:4:16: \"soon\" is not a duration"));
    assert!(findings(&world, &[], "ok").await.contains(&"owner: alice".into()));

    world.home.edit("vignes.yaml", "soon", "1s");
    world.home.set("PINARD_GITLAB_TOKEN", "");
    assert!(failures(&world).await.starts_with("token: the GitLab token is missing"));
    assert!(findings(&world, &[], "ok").await.contains(&"model: scripted answers".into()));
    assert!(world.aoc(&["doctor"]).await.stdout.contains("\n0 of 1 vigne(s) are well"));
}

#[tokio::test]
async fn the_right_to_merge_follows_the_role_and_matters_only_with_auto_merge() {
    let world = World::not_started(Plan::default()).await;
    let protect = |rule| world.project.configure(|settings| settings.protected_branches = vec![rule]);
    protect(Protection { push: None, ..Protection::new("ma*") });
    assert!(failures(&world).await.starts_with("merge: auto_merge is on, but pinard may not merge into main"));
    world.project.add_member(&world.pinard, Role::Maintainer);
    assert_eq!(failures(&world).await, "");

    protect(Protection { push: None, merge: None, ..Protection::new("*") });
    world.home.edit("vignes.yaml", "auto_merge: true", "auto_merge: false");
    assert!(failures(&world).await.starts_with("push: pinard may not push to a branch such as pinard/"));
    world.project.add_member(&world.pinard, Role::Reporter);
    assert!(failures(&world).await.starts_with("role: pinard is less than a Developer in cellar/pricing"));
}

#[tokio::test]
async fn an_account_that_cannot_start_pipelines_is_found_though_it_may_run_none_on_the_default_branch() {
    let world = World::not_started(Plan { auto_merge: false, ..Plan::default() }).await;
    world.pinard.set_verified(false);
    let unverified = "ci: pinard cannot start a pipeline: Identity verification is required";
    assert!(failures(&world).await.starts_with(unverified));

    world.project.configure(|settings| settings.protected_branches = vec![Protection::new("main")]);
    assert!(findings(&world, &[], "warning").await.concat().contains("a pipeline could not be tried"));
    world.reviewer.pushes_to(&world.project, "topic", &[("a", "a")], "Add a [skip ci]").await.unwrap();
    assert!(failures(&world).await.starts_with(unverified));
    assert!(world.project.pipelines().iter().all(|pipeline| pipeline.user == "bob"));
}

#[tokio::test]
async fn a_token_that_expires_soon_is_warned_of() {
    let mut world = World::not_started(Plan::default()).await;
    for (days, status) in [(3, "warning"), (60, "ok")] {
        let day = Timestamp::now().to_zoned(TimeZone::UTC).date() + days.days();
        let bot = world.pinard.with_token(&["api"], Some(day));
        world.home.set("PINARD_GITLAB_TOKEN", bot.token());
        assert!(findings(&world, &[], status).await.concat().contains(&format!("expires on {day}")));
    }
}

#[tokio::test]
async fn missing_programs_are_named() {
    let mut world = World::not_started(Plan { sandbox: "bubblewrap", settings: "tmux: true", ..Plan::default() }).await;
    world.home.set("PATH", "/nowhere");
    let failed = findings(&world, &[], "failed").await;
    let checks: Vec<_> = failed.iter().map(|line| line.split(':').next().unwrap()).collect();
    assert_eq!(checks, ["sandbox", "tmux", "fetch"], "{failed:#?}");
}

#[tokio::test]
async fn a_build_that_fails_shows_its_last_words() {
    let world = World::not_started(Plan { vigne: "setup: echo no $((6*7)) && false", ..Plan::default() }).await;
    assert_eq!(failures(&world).await, "");
    let failed = findings(&world, &["--build"], "failed").await.concat();
    assert!(failed.starts_with("build: ") && failed.contains("setup") && failed.contains("no 42"), "{failed}");

    world.home.edit("vignes.yaml", " && false", "");
    world.home.edit("vignes.yaml", "sh test.sh", "echo red $((6*7)) && exit 3");
    let failed = findings(&world, &["--build"], "failed").await.concat();
    assert!(failed.contains("exits with 3") && failed.ends_with("\nred 42"), "{failed}");
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn the_build_runs_in_the_sandbox_with_its_submodules() {
    let world = World::not_started(Plan { sandbox: "bubblewrap", ..Plan::default() }).await;
    let library = world.gitlab.add_project("cellar/rates", &[("vat", "20")]).await.unwrap();
    let link = format!("Subproject commit {}", library.tip("main").unwrap());
    let files = [(".gitmodules", "[submodule \"rates\"]\npath = rates\nurl = ../rates.git\n"), ("rates", &link)];
    world.owner.pushes_to(&world.project, "main", &files, "Add the rates").await.unwrap();
    let tests = format!("test -f rates/vat && ! cat {}", world.home.path("vignes.yaml").display());
    world.home.edit("vignes.yaml", "sh test.sh", &tests);
    assert!(findings(&world, &["--build"], "failed").await.concat().contains("cannot see a project cellar/rates"));
    library.add_member(&world.pinard, Role::Reporter);
    assert!(world.aoc(&["doctor", "--build"]).await.succeeds().stdout.contains("` passes"));
}
