//! Repositories with no commits, and with files in Git LFS.

use pinard_sim::{Role, sample};

use super::{implementing, merge_an_issue, run_says};
use crate::world::{Plan, World};

const POINTER: &str = "version https://git-lfs.github.com/spec/v1\n\
    oid sha256:4d7a214614ab2935c943f9e0ff69d22eadbb8f32b1258daaa5e2ca24d17e2393\nsize 12345\n";

#[tokio::test]
async fn an_empty_repository_asks_for_a_first_commit_and_then_goes_on() {
    let mut world = World::not_started(Plan::default()).await;
    let empty = world.gitlab.add_project("cellar/new", &[]).await.unwrap();
    empty.add_member(&world.owner, Role::Maintainer);
    empty.add_member(&world.pinard, Role::Developer);
    world.home.edit("vignes.yaml", "cellar/pricing", "cellar/new");
    world.start().await;
    let issue = world.owner.opens_issue(&empty, "Add notes", "On the prices.").await.unwrap();
    world.owner.assigns(&issue, &world.pinard).await.unwrap();
    let note = world.until("a word on the issue", async || issue.view().comments().pop()).await;
    assert!(format!("{note:?}").contains("`main` does not exist"), "{note:?}");

    world.owner.pushes_to(&empty, "main", sample::FILES, "Start").await.unwrap();
    world.until("a merge request", async || empty.merge_requests().pop()).await;
}

/// A project with label.png in Git LFS, and a model that runs `command`.
async fn with_lfs(command: &str) -> World {
    let world = World::with(Plan { script: implementing(command), ..Plan::default() }).await;
    let files = [(".gitattributes", "*.png filter=lfs diff=lfs merge=lfs -text\n"), ("label.png", POINTER)];
    world.owner.pushes_to(&world.project, "main", &files, "Add the label").await.unwrap();
    world
}

#[tokio::test]
async fn lfs_files_with_no_content_stay_pointers_even_when_they_move_and_a_filter_is_installed() {
    // As `git lfs install` would, but with a filter that cannot work here.
    let install = "git config --global filter.lfs.process false; git config --global filter.lfs.required true";
    let world = with_lfs(&format!("{install}; mv label.png front.png; echo Notes >NOTES.md")).await;
    merge_an_issue(&world).await;
    assert_eq!(world.project.file("main", "front.png").as_deref(), Some(POINTER));
    assert!(world.log().contains("some Git LFS files stay pointers"));
}

async fn is_kept_back(command: &str, file: &str) {
    let world = with_lfs(command).await;
    world.owners_issue().await;
    run_says(&world, &format!("belong in Git LFS, but this change has no pointer and content for them: {file}.")).await;
    assert_eq!(world.project.branches(), ["main"]);
}

#[tokio::test]
async fn content_in_the_place_of_an_lfs_pointer_is_not_pushed() {
    is_kept_back("echo pixels >label.png; rm .gitattributes", "label.png").await;
}

#[tokio::test]
async fn a_pointer_to_nothing_is_not_pushed() {
    is_kept_back("echo '*.tif filter=lfs' >>.gitattributes; sed s/4d7a/0000/ label.png >back.tif", "back.tif").await;
}
