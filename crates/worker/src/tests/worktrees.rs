//! Making, snapshotting, restoring and removing worktrees.

use super::*;

const STATUS: &str = "git status --porcelain; git rev-parse HEAD; git branch --show-current";

under_both_kinds! {
    async fn a_new_worktree_is_on_its_branch_and_commits_as_the_bot(fixture) {
        let base = fixture.checkout().base.clone();
        assert_eq!(fixture.sh(STATUS).await, format!("{base}\npinard/api-swe-1"));
        assert_eq!(fixture.snapshot(), Snapshot { head: base.clone(), state: base.clone() });

        let author = fixture.sh("echo 2 >b; git commit -qam two; git log -1 --format='%an <%ce>'").await;
        assert_eq!(author, "Pinard O'Bot <bot@example.com>");
        let snapshot = fixture.snapshot();
        assert!(snapshot.is_clean() && fixture.kept(&snapshot, "b").await.unwrap() == "2\n");
        assert_eq!(fixture.sh("git reflog --format=%H").await, format!("{}\n{base}", snapshot.head));

        fixture.checkout().identity.email = "fixed@example.com".into();
        assert_eq!(fixture.sh("git config user.email").await, "fixed@example.com");
    }

    async fn a_snapshot_disturbs_nothing_and_is_reused_while_nothing_changes(fixture) {
        let before = fixture.sh(&format!("echo 2 >a; git add a; echo 3 >a; rm b; touch new x.log; git init -q nested; {STATUS}")).await;
        let snapshot = fixture.snapshot();
        assert_eq!(fixture.mirror.files(&snapshot.state).await.unwrap(), [".gitignore", "a", "new"]);
        assert_eq!(fixture.kept(&snapshot, "a").await.unwrap(), "3\n");
        assert_eq!(fixture.sh(STATUS).await, before);
        fixture.restart();
        fixture.sh("touch y.log").await;
        assert_eq!(fixture.snapshot(), snapshot);
        assert_eq!(fixture.mirror.pins("api-swe-1").await.unwrap().into_values().collect::<Vec<_>>(), [snapshot.state]);
    }

    async fn a_lost_worktree_comes_back_from_its_snapshot_and_is_set_up_again(fixture) {
        fixture.checkout().setup = Some("echo run >>~/setups".into());
        fixture.sh("echo 2 >b; git commit -qam two; echo 3 >a; rm b; echo new >'é n'; ln -s a link; chmod +x a").await;
        let before = fixture.sh(&format!("touch f.log; git add -f f.log; {STATUS}")).await;
        let snapshot = fixture.snapshot();
        fs::remove_dir_all(fixture.worktree()).unwrap();
        assert_eq!(fixture.sh(STATUS).await, before);
        assert_eq!(fixture.snapshot(), snapshot);
        fixture.restart();
        assert_eq!(fixture.sh("cat ~/setups").await, "run\nrun");
    }

    async fn a_merge_in_progress_comes_back_with_its_conflicts(fixture) {
        let look = format!("{STATUS}; cat a .git/MERGE_HEAD .git/MERGE_MSG; git ls-files -u");
        let before = fixture.sh(&format!("git merge origin/theirs >/dev/null; {look}")).await;
        assert!(before.contains("UU a") && before.contains("<<<<<<<"), "{before}");
        fs::remove_dir_all(fixture.worktree()).unwrap();
        assert_eq!(fixture.sh(&look).await, before);

        fixture.sh("git checkout -q --ours a; git add a").await;
        assert!(!fixture.snapshot().is_clean(), "a merge that changes no file is still in progress");
        fixture.sh("git commit -q --no-edit; git merge-base --is-ancestor origin/theirs HEAD").await;
        assert!(fixture.snapshot().is_clean());
    }

    async fn a_destroyed_git_folder_fails_the_task_and_the_next_starts_from_the_snapshot(fixture) {
        fixture.sh("echo kept >new").await;
        for ruin in ["rm -rf .git", "echo x >.git/HEAD", "rm -rf .git; git init -q; git -c user.name=a -c user.email=a commit -q --allow-empty -m x"] {
            let outcome = fixture.shell(script(&format!("echo lost >new; {ruin}"))).await;
            let error = outcome.result.unwrap_err();
            assert!(error.kind == TaskErrorKind::Failed && error.message.contains("destroyed"), "{error}");
            assert_eq!(outcome.snapshot, None);
            assert_eq!(fixture.sh("cat new").await, "kept");
        }
    }

    async fn a_commit_that_fsck_refuses_stays_out_of_the_mirror(fixture) {
        let bad = "tree=$(printf '100644 blob %s\\t.git\\n' $(git rev-parse HEAD:a) | git mktree)
            git update-ref HEAD $(git commit-tree -p HEAD -m bad $tree)";
        assert!(fixture.shell(script(bad)).await.result.unwrap_err().message.contains("unsound"));
        assert!(fixture.mirror.pins("api-swe-1").await.unwrap().is_empty());
    }

    async fn what_a_kill_left_does_not_stop_the_next_task(fixture) {
        fixture.on_host("mkdir -p vignoble/worktrees/.api-swe-1.new/.git; touch vignoble/worktrees/.api-swe-1.new/half");
        fixture.sh("test ! -e half && touch .git/index.lock .git/HEAD.lock .git/config.lock .git/pinard-index.lock Cargo.lock").await;
        fixture.restart();
        fixture.sh("git add Cargo.lock && git commit -qm lock").await;
    }

    async fn a_failed_setup_blocks_with_its_output_until_it_is_fixed(fixture) {
        fixture.checkout().setup = Some("echo no such package; exit 3".into());
        let error = fixture.shell(script("touch ran")).await.result.unwrap_err();
        assert!(error.kind == TaskErrorKind::Blocked && error.message.contains("(exit code 3): no such package"), "{error}");
        fixture.checkout().setup = Some("git rev-parse origin/main >setup.log".into());
        fixture.sh("test -s setup.log && test ! -e ran").await;
    }

    async fn each_task_sees_the_remote_branches_that_it_was_given(fixture) {
        let list = "git for-each-ref --format='%(refname:lstrip=2) %(subject)' refs/remotes";
        assert_eq!(fixture.sh(list).await, "origin/main ours\norigin/theirs theirs");
        let theirs = fixture.checkout().remote_branches["theirs"].clone();
        fixture.checkout().remote_branches = [("main".into(), theirs.clone()), ("theirs/x".into(), theirs)].into();
        assert_eq!(fixture.sh(list).await, "origin/main theirs\norigin/theirs/x theirs");
        fixture.checkout().remote_branches.clear();
        assert_eq!(fixture.sh(list).await, "");
    }

    async fn the_projects_tags_follow_it_and_a_tasks_own_stay(fixture) {
        let ids = fixture.on_host("cd source; git tag -m One v1 main^; git push -q ../vignoble/mirrors/api.git v1; git rev-parse v1 main");
        let (annotated, main) = ids.split_once('\n').unwrap();
        let tags = |tags: &[(&str, &str)]| tags.iter().map(|(name, id)| (name.to_string(), id.to_string())).collect();
        fixture.checkout().tags = tags(&[("v1", annotated), ("gone", main), ("moved", main), ("-odd", main)]);
        assert_eq!(fixture.sh("git tag mine/x; git describe").await, format!("v1-1-g{}", &main[..7]));

        fixture.checkout().tags = tags(&[("v1", annotated), ("gone/x", main), ("moved", annotated), ("mine", main)]);
        let list = "git for-each-ref --format='%(refname:lstrip=2) %(objecttype)' refs/tags";
        assert_eq!(fixture.sh(list).await, "gone/x commit\nmine/x commit\nmoved tag\nv1 tag");
        fs::remove_dir_all(fixture.worktree()).unwrap();
        assert_eq!(fixture.sh(list).await, "gone/x commit\nmine commit\nmoved tag\nv1 tag");
    }

    async fn what_package_managers_leave_is_ignored_unless_the_project_commits_its_like(fixture) {
        let files = |names: &str| format!("for file in {names}; do mkdir -p $(dirname $file); touch $file; done");
        fixture.sh(&format!("{}; git add -f .; git commit -qm more", files("Cargo.toml web/pom.xml old/node_modules/a testdata/x.egg-info/a"))).await;
        fs::remove_dir_all(fixture.worktree()).unwrap();
        let made = files("target/a web/target/a src/target/a src/__pycache__/a x.egg-info/a node_modules/a");
        assert_eq!(fixture.sh(&format!("{made}; git status --short -uall")).await, "?? node_modules/a\n?? src/target/a");
    }

    async fn overlapping_tasks_share_one_worktree_and_keep_each_others_locks(fixture) {
        let first = fixture.shell(script("touch .git/index.lock signal.log; while [ ! -e second ]; do sleep 0.01; done"));
        let (first, second) = tokio::join!(first, async {
            fixture.signalled().await;
            fixture.shell(script("ls .git/index.lock; found=$?; touch second; exit $found")).await
        });
        assert!(output(first).success && output(second).success);
    }

    async fn a_release_ends_the_tasks_and_leaves_nothing(fixture) {
        let stubborn = script("mkdir -p ~/ro/x ro/x; chmod 500 ~/ro ro; touch signal.log; sleep 600");
        let (outcome, ()) = tokio::join!(fixture.shell(stubborn), async {
            fixture.signalled().await;
            fixture.worker.release(&fixture.task.at.run).await.unwrap();
        });
        assert_eq!(outcome.result, Err(TaskError::cancelled()));
        fixture.worker.release(&fixture.task.at.run).await.unwrap();
        assert_eq!(fixture.on_host("find vignoble/worktrees vignoble/homes -mindepth 1"), "");
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_task_reaches_neither_the_vignoble_nor_the_host_through_git() {
    let mut fixture = Fixture::new(Isolation::Bubblewrap).await;
    fixture.task.sandbox.read_only = vec![fixture.root.path().display().to_string()];
    fixture.on_host(
        "echo secret >vignoble/vignes.yaml; mkdir -p vignoble/worktrees/other; echo secret >vignoble/worktrees/other/a",
    );
    fixture.sh("test -e ../../../source/a && ! cat ../../vignes.yaml && ! cat ../other/a && ! touch ../../mirrors/api.git/x").await;

    let marker = fixture.path("escaped");
    let plant = format!(
        "git config filter.x.clean 'touch filtered.log {}; cat'; echo '* filter=x' >.gitattributes",
        marker.display()
    );
    fixture.sh(&plant).await;
    assert!(fixture.worktree().join("filtered.log").exists() && !marker.exists());
}
