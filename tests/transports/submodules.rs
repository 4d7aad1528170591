//! Submodules are fetched by the daemon, and checked out where there is no credential.

use pinard_sim::{Project, Role, sample};

use super::{front::Front, implementing, merge_an_issue, run_says};
use crate::world::{Plan, RUN, World};

/// A project that the bot may read, whose file `name` holds its path.
async fn library(world: &World, path: &str) -> Project {
    let project = world.gitlab.add_project(path, &[("name", &format!("{path}\n"))]).await.unwrap();
    project.add_member(&world.owner, Role::Maintainer);
    project.add_member(&world.pinard, Role::Reporter);
    project
}

/// Gives `parent` these submodules, each as its path, its address and perhaps more lines, and its project.
async fn link(world: &World, parent: &Project, submodules: &[(&str, &str, &Project)]) {
    let section = |(path, url, _): &(&str, &str, _)| format!("[submodule \"{path}\"]\npath = {path}\nurl = {url}\n");
    let mut files = vec![(".gitmodules", submodules.iter().map(section).collect::<String>())];
    files.extend(submodules.iter().map(|(path, _, project)| (*path, gitlink(project))));
    let files: Vec<_> = files.iter().map(|(path, text)| (*path, text.as_str())).collect();
    world.owner.pushes_to(parent, "main", &files, "Link submodules").await.unwrap();
}

fn gitlink(project: &Project) -> String {
    format!("Subproject commit {}", project.tip("main").unwrap())
}

async fn submodules_are_checked_out(sandbox: &'static str) {
    let script = implementing(
        "git submodule update --init --recursive && cat 'vendor/my vat/name' tax/name tax/rates/name old/name >NOTES.md",
    );
    let mut world =
        World::not_started(Plan { script, sandbox, vigne: "setup: test -f tax/rates/name", ..Plan::default() }).await;
    let (vat, tax) = (library(&world, "cellar/vat").await, library(&world, "state/tax").await);
    let (rates, old) = (library(&world, "state/rates").await, library(&world, "cellar/old").await);
    link(&world, &tax, &[("rates", "../rates.git", &rates)]).await;
    old.rename("attic/old");
    let submodules = [
        ("vendor/my vat", "../vat.git", &vat),
        ("tax", &tax.http_url(), &tax),
        ("old", "git@127.0.0.1:cellar/old.git", &old),
        ("unwanted", "../nowhere.git\nupdate = none", &old),
    ];
    link(&world, &world.project, &submodules).await;
    world.start().await;

    merge_an_issue(&world).await;
    assert_eq!(world.project.file("main", "NOTES.md").unwrap(), "cellar/vat\nstate/tax\nstate/rates\ncellar/old\n");
    let changed = format!("git -C '{}' diff --name-only main^ main", world.project.git_dir().display());
    assert_eq!(world.home.sh(&changed).await, "NOTES.md\n");
}

#[tokio::test]
async fn submodules_on_the_same_gitlab_are_checked_out_whatever_the_form_of_their_address() {
    submodules_are_checked_out("none").await;
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn submodules_are_checked_out_inside_the_sandbox() {
    submodules_are_checked_out("bubblewrap").await;
}

#[tokio::test]
async fn a_submodule_that_a_colleague_moves_is_followed_and_not_moved_back() {
    let world = World::with(Plan { script: sample::script(), ..Plan::default() }).await;
    let vat = library(&world, "cellar/vat").await;
    link(&world, &world.project, &[("vat", "../vat.git", &vat)]).await;
    world.owners_issue().await;
    let mr = world.green_mr().await;
    let branch = mr.view().source_branch;

    world.owner.pushes_to(&vat, "main", &[("name", "newer\n")], "Rename").await.unwrap();
    world.reviewer.pushes_to(&world.project, &branch, &[("vat", &gitlink(&vat))], "Update vat").await.unwrap();
    let thread = world.reviewer.starts_thread(&mr, sample::REVIEW_COMMENT).await.unwrap();
    let reply = async || thread.view().notes.into_iter().find(|note| note.author == "pinard" && !note.system);
    world.until("the reply", reply).await;

    assert_eq!(world.project.commits(&branch)[0].author_name, "pinard");
    let linked = format!("git -C '{}' rev-parse {branch}:vat", world.project.git_dir().display());
    assert_eq!(world.home.sh(&linked).await.trim(), vat.tip("main").unwrap());
    assert_eq!(world.home.read(&format!(".state/worktrees/{RUN}/vat/name")), "newer\n");
}

#[tokio::test]
async fn a_submodule_that_the_bot_cannot_read_stops_the_run_before_any_model_works() {
    let world = World::new().await;
    let vat = library(&world, "cellar/vat").await;
    vat.remove_member(&world.pinard);
    link(&world, &world.project, &[("vat", "../vat.git", &vat)]).await;
    let issue = world.owners_issue().await;
    run_says(&world, "the submodule vat (../vat.git) cannot be fetched. pinard cannot see a project cellar/vat").await;
    assert_eq!(world.model.tasks(), [""; 0]);

    vat.add_member(&world.pinard, Role::Reporter);
    world.aoc(&["answer", RUN, "Retry"]).await.succeeds();
    world.approve_and_finish(&world.green_mr().await, &issue).await;
}

#[tokio::test]
async fn a_submodules_commit_that_was_never_pushed_is_named() {
    let world = World::new().await;
    let (_vat, other) = (library(&world, "cellar/vat").await, library(&world, "cellar/other").await);
    link(&world, &world.project, &[("vat", "../vat.git", &other)]).await;
    world.owners_issue().await;
    run_says(&world, &format!("cellar/vat.git has no commit {}", other.tip("main").unwrap())).await;
}

#[tokio::test]
async fn a_public_submodule_on_another_host_is_fetched_without_the_token() {
    let world = World::with(Plan { script: implementing("cp vat/name NOTES.md"), ..Plan::default() }).await;
    let (vat, other_host) = (library(&world, "cellar/vat").await, Front::public(&world.gitlab, &world.owner).await);
    let url = format!("http://localhost:{}/cellar/vat.git", other_host.port);
    link(&world, &world.project, &[("vat", &url, &vat)]).await;
    merge_an_issue(&world).await;

    assert_eq!(world.project.file("main", "NOTES.md").unwrap(), "cellar/vat\n");
    assert!(!other_host.has_seen("authorization"));
}

#[tokio::test]
async fn a_private_submodule_on_another_host_gets_no_token_either() {
    let world = World::new().await;
    let (vat, other_host) = (library(&world, "cellar/vat").await, Front::open(&world.gitlab, None).await);
    link(&world, &world.project, &[("vat", &format!("http://localhost:{}/cellar/vat.git", other_host.port), &vat)])
        .await;
    world.owners_issue().await;

    run_says(&world, "Pinard has no credential for this host, so the repository must be public").await;
    assert!(other_host.has_seen("GET /cellar/vat.git/info/refs") && !other_host.has_seen("authorization"));
}

#[tokio::test]
async fn what_an_agent_writes_in_gitmodules_fetches_nothing() {
    let script = implementing("git config -f .gitmodules submodule.vat.url ../secret.git");
    let world = World::with(Plan { script, ..Plan::default() }).await;
    let (vat, _secret) = (library(&world, "cellar/vat").await, library(&world, "cellar/secret").await);
    link(&world, &world.project, &[("vat", "../vat.git", &vat)]).await;
    merge_an_issue(&world).await;

    assert!(world.project.file("main", ".gitmodules").unwrap().contains("secret"));
    assert!(world.gitlab.requests().iter().all(|request| !request.path.contains("secret")));
}

#[tokio::test]
async fn an_edit_inside_a_submodule_is_put_to_a_person_before_any_test_passes_on_it() {
    let script = implementing("echo mine >vat/name; echo Notes >NOTES.md");
    let world = World::with(Plan { script, ..Plan::default() }).await;
    link(&world, &world.project, &[("vat", "../vat.git", &library(&world, "cellar/vat").await)]).await;
    world
        .owner
        .pushes_to(&world.project, "main", &[("test.sh", "cat vat/name >>~/tested || true\n")], "Test")
        .await
        .unwrap();
    world.owners_issue().await;
    run_says(&world, "It edits `vat/name` inside a submodule").await;
    assert_eq!(world.project.branches(), ["main"]);

    world.aoc(&["answer", RUN, "Continue"]).await.succeeds();
    let description = world.green_mr().await.view().description.clone();
    assert!(description.contains("Left out, as no part of the change: `vat/name`."), "{description}");
    assert_eq!(world.home.read(&format!(".state/homes/{RUN}/home/tested")), "cellar/vat\n");
}

#[tokio::test]
async fn a_commit_made_inside_a_submodule_is_not_pushed_as_a_link_to_nowhere() {
    let script = implementing("git -C vat -c user.name=a -c user.email=a@invalid commit --allow-empty -m Mine");
    let world = World::with(Plan { script, ..Plan::default() }).await;
    link(&world, &world.project, &[("vat", "../vat.git", &library(&world, "cellar/vat").await)]).await;
    world.owners_issue().await;
    run_says(&world, "Pinard does not push to submodules").await;
    assert_eq!(world.project.branches(), ["main"]);
}
