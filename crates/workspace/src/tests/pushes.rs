//! People's changes, the agent's detours, and conflicts.

use super::{Repo, objection};
use crate::{Gather, Method, Outcome, Request};

/// The bot has pushed `a`, and bob `b`, which the worktree has taken in.
fn with_bobs_commit() -> Repo {
    let mut repo = Repo::new("echo 0 >base");
    repo.sh("echo 1 >a");
    repo.push();
    repo.bob("work", "echo 2 >b; git add b; git commit -qm Bob");
    repo.push();
    repo
}

fn conflict_in(file: &str) -> Outcome {
    Outcome::Conflicts(vec![file.into()])
}

#[test]
fn work_that_is_made_away_from_the_branch_is_put_on_it() {
    for detour in [
        "git checkout -q origin/main; echo 3 >c",
        "git checkout -q HEAD~1; echo 3 >c; git add c; git commit -qm Work",
        "git checkout -q -b other origin/main; echo 3 >c",
        "git checkout -q -b other; echo 3 >c",
        "echo 3 >c; git add c; git commit -qm Work; git checkout -q origin/main",
    ] {
        let mut repo = with_bobs_commit();
        repo.bob("main", "echo 4 >later; git add later; git commit -qm Later");
        repo.sh(detour);
        let report = repo.push();
        assert_eq!((report.outcome, report.dropped.len(), report.left_out.len()), (Outcome::Ready, 0, 0), "{detour}");
        assert_eq!([repo.pushed_files(), repo.pushed_commits()], ["a:1 b:2 base:0 c:3", "Work,Bob,Work"], "{detour}");
        assert_eq!(repo.sh("git status -sb"), "## work");
    }
}

#[test]
fn undoing_a_persons_change_takes_a_persons_word_and_keeps_their_commit() {
    for undoing in
        ["git reset -q --hard HEAD^", "git revert --no-edit HEAD", "rm b", "git reset -q --hard HEAD^; echo 3 >b"]
    {
        let mut repo = with_bobs_commit();
        repo.sh(undoing);
        let report = repo.push();
        assert!(objection(&report).contains("`Bob` by `bob`, in `b`"), "{undoing}: {report:?}");
        repo.branch.log.overruled.push(objection(&report));
        assert_eq!(repo.push().outcome, Outcome::Ready);
        assert!(repo.pushed_commits().starts_with("Work,Bob,") && !repo.pushed_files().contains("b:2"), "{undoing}");
    }
}

#[test]
fn editing_moving_or_squashing_a_persons_change_needs_nobody() {
    for (work, files) in [
        ("echo 3 >b", "a:1 b:3 base:0"),
        ("git mv b c", "a:1 base:0 c:2"),
        ("cat b >>a; rm b", "a:1 a:2 base:0"),
        ("echo 3 >>b; git commit -qa --amend -m Mine", "a:1 b:2 b:3 base:0"),
        ("git reset -q --soft origin/main; echo 3 >c", "a:1 b:2 base:0 c:3"),
    ] {
        let mut repo = with_bobs_commit();
        repo.sh(work);
        assert_eq!(repo.push().outcome, Outcome::Ready, "{work}");
        assert_eq!([repo.pushed_files(), repo.pushed_commits()], [files, "Work,Bob,Work"], "{work}");
    }
}

#[test]
fn a_rebase_that_keeps_a_persons_commit_as_it_was_is_pushed_as_it_is() {
    let mut repo = with_bobs_commit();
    repo.bob("main", "echo 4 >later; git add later; git commit -qm Later");
    repo.ask(repo.gathering(Gather { target: Some(Method::Rebase), ..Gather::default() }));
    assert_eq!(repo.push().dropped, [""; 0]);
    assert_eq!([repo.pushed_files(), repo.pushed_commits()], ["a:1 b:2 base:0 later:4", "Work,Bob"]);
}

#[test]
fn what_a_person_takes_off_stays_off_whatever_the_agent_does_meanwhile_or_later() {
    let mut repo = with_bobs_commit();
    let old = repo.sh("git rev-parse HEAD");
    repo.sh("echo 3 >c; git add c; git commit -q --amend -m Mine");
    repo.bob("work", "git reset -q --hard HEAD^");
    assert_eq!(repo.push().outcome, Outcome::Ready);
    assert_eq!([repo.pushed_files(), repo.pushed_commits()], ["a:1 base:0 c:3", "Work,Work"]);

    repo.sh(&format!("git cherry-pick {old}"));
    assert!(objection(&repo.push()).starts_with(&format!("It brings back the commit {} `Bob`", &old[..8])));
}

#[test]
fn a_commit_that_the_agent_pulled_and_a_person_then_took_off_stays_off() {
    let mut repo = with_bobs_commit();
    repo.bob("work", "echo secret >key; git add key; git commit -qm Oops");
    repo.sh("git merge -q origin/work; echo 3 >c");
    repo.bob("work", "git reset -q --hard HEAD^");
    repo.push();
    assert_eq!([repo.pushed_files(), repo.pushed_commits()], ["a:1 b:2 base:0 c:3", "Work,Bob,Work"]);
}

#[test]
fn a_squash_onto_a_target_that_has_moved_does_not_undo_the_targets_commits() {
    let mut repo = with_bobs_commit();
    repo.bob("main", "echo 4 >later; git add later; git commit -qm Later");
    repo.sh("git reset -q --soft origin/main");
    assert_eq!(objection(&repo.push()), "It undoes what has just been merged into `main`, in `later`.");
}

#[test]
fn an_aborted_conflict_comes_again_and_neither_side_is_discarded_unasked() {
    for theirs in ["git commit -qam More", "git commit -qa --amend --no-edit"] {
        let mut repo = with_bobs_commit();
        repo.sh("echo ours >b");
        repo.bob("work", &format!("echo theirs >b; {theirs}"));
        for (attempt, said) in [
            ("git merge --abort", None),
            ("git checkout -q --ours b", Some("It resolves a conflict by discarding what the branch has, in `b`.")),
            ("git checkout -q MERGE_HEAD -- b", Some("The finished work on `b` is gone from it.")),
        ] {
            repo.sh(if repo.git().private("MERGE_HEAD").exists() { "git merge --abort" } else { ":" });
            assert_eq!(repo.push().outcome, conflict_in("b"), "{theirs}");
            repo.sh(attempt);
            let report = repo.push();
            match said {
                None => assert_eq!(report.outcome, conflict_in("b")),
                Some(said) => assert!(objection(&report).starts_with(said), "{theirs}, {attempt}: {report:?}"),
            }
        }
        repo.sh("echo both >b");
        assert_eq!(repo.push().outcome, Outcome::Ready);
        assert_eq!(repo.pushed_files(), "a:1 b:both base:0");
    }
}

#[test]
fn a_conflict_without_markers_is_open_until_a_side_is_chosen() {
    for (ours, theirs) in [
        ("printf 'ours\\0' >b", "printf 'theirs\\0' >b"),
        ("echo ours >b", "rm b"),
        ("rm b", "echo theirs >b"),
        ("ln -sf ours b", "ln -sf theirs b"),
        ("echo 'b -merge' >.gitattributes; echo ours >b", "echo theirs >b"),
    ] {
        let mut repo = Repo::new("echo 0 >b");
        repo.sh(&format!("{ours}; echo 1 >a"));
        repo.push();
        repo.bob("main", &format!("{theirs}; git commit -qam Theirs"));
        let (report, _) = repo.ask(repo.gathering(Gather { target: Some(Method::Merge), ..Gather::default() }));
        assert_eq!(report.outcome, conflict_in("b"), "{ours}");
        for evasion in [":", "git add -A", "git commit -qm Resolved", "sed -i '/^[<=>]/d' b"] {
            repo.sh(evasion);
            assert_eq!(repo.push().outcome, conflict_in("b"), "{ours}, {evasion}");
        }
        repo.sh("rm b; git checkout -q origin/main -- b || :");
        assert_eq!(repo.push().outcome, Outcome::Ready, "{ours}");
        assert_eq!(repo.sh("git diff --name-only origin/main origin/work -- b"), "");
    }
}

#[test]
fn taking_one_side_of_a_conflict_with_the_target_drops_no_other_hunk_unsaid() {
    for side in ["ours", "theirs"] {
        let mut repo = Repo::new("seq 9 >a");
        repo.sh("sed -i 's/1/ours/; s/5/feature/' a; touch b");
        repo.push();
        repo.bob("main", "sed -i 's/1/theirs/; s/9/check/' a; git commit -qam Theirs");
        repo.ask(repo.gathering(Gather { target: Some(Method::Merge), ..Gather::default() }));
        repo.sh(&format!("git checkout -q --{side} a"));
        let report = repo.push();
        match side {
            "ours" => assert_eq!(objection(&report), "It undoes what has just been merged into `main`, in `a`."),
            _ => assert_eq!(report.dropped, ["a"]),
        }
    }
}

#[test]
fn the_targets_line_in_the_very_place_of_the_branchs_is_named_and_in_that_of_a_persons_stops_the_push() {
    for is_bobs in [false, true] {
        let mut repo = Repo::new("seq 9 >a");
        repo.sh(if is_bobs { "touch b" } else { "touch b; sed -i s/1/ours/ a" });
        repo.push();
        if is_bobs {
            repo.bob("work", "sed -i s/1/ours/ a; git commit -qam Bob");
            repo.push();
        }
        repo.bob("main", "sed -i s/1/theirs/ a; git commit -qam Later");
        repo.sh("git merge -q -X theirs --no-edit origin/main");
        let report = repo.push();
        if is_bobs {
            assert!(objection(&report).ends_with("`Bob` by `bob`, in `a`."));
        } else {
            assert_eq!(report.dropped, ["a"]);
        }
    }
}

#[test]
fn a_part_of_a_persons_commit_that_is_gone_is_named() {
    let mut repo = Repo::new("seq 9 >a");
    repo.sh("touch b");
    repo.push();
    repo.sh("sed -i s/1/ours/ a");
    repo.bob("work", "sed -i 's/1/theirs/; s/5/five/; s/9/nine/' a; git commit -qam Bob");
    assert_eq!(repo.push().outcome, conflict_in("a"));
    repo.sh("sed -i '/^[<=>]/d; /theirs/d' a");
    assert_eq!(repo.push().replaced, ["a"]);
    repo.sh("sed -i s/five/5/ a");
    assert_eq!(repo.push().replaced, ["a"]);
    repo.sh("sed -i s/nine/neuf/ a");
    assert_eq!(repo.push().replaced, [""; 0]);
}

#[test]
fn what_a_person_changed_in_a_merge_is_theirs_and_what_they_only_rebased_is_not() {
    let mut repo = Repo::new("echo 0 >base");
    for value in [2, 3] {
        repo.sh(&format!("echo {value} >a"));
        repo.push();
    }
    repo.bob("main", "echo 4 >later; git add later; git commit -qm Later");
    repo.bob("work", "git rebase -q origin/main");
    repo.push();
    repo.sh("echo 2 >a");
    assert_eq!(repo.push().outcome, Outcome::Ready);

    repo.bob("main", "echo 5 >later; git commit -qam Again");
    repo.bob("work", "git merge -q --no-commit origin/main; echo adapted >>a; git commit -qam Adapt");
    repo.push();
    repo.sh("git rebase -q origin/main");
    assert!(objection(&repo.push()).ends_with("`Adapt` by `bob`, in `a`."));
}

#[test]
fn work_that_a_later_task_throws_away_is_named() {
    let mut repo = with_bobs_commit();
    repo.sh("echo 3 >c; echo 4 >d");
    repo.ask(Request::Tidy(repo.branch.clone()));
    repo.sh("git stash -q");
    assert!(objection(&repo.push()).starts_with("The finished work on `c`, `d` is gone"));
    repo.sh("git checkout -q stash -- c");
    let report = repo.push();
    assert_eq!([report.dropped, report.left_out], [["d"], ["(a stash)"]]);

    repo.sh("git reset -q --hard HEAD^");
    assert_eq!(repo.push().dropped, ["c"]);
    assert_eq!(repo.pushed_commits(), "Work,Bob");
    repo.sh("rm a");
    assert_eq!(repo.push().dropped, ["a"]);
}

#[test]
fn an_amend_of_the_targets_commit_and_an_orphan_become_commits_on_top() {
    for work in ["git commit -q --amend -m Mine", "git checkout -q --orphan fresh; git commit -qm Mine"] {
        let mut repo = Repo::new("echo 0 >base");
        repo.sh(&format!("echo 1 >a; git add a; {work}"));
        repo.push();
        assert_eq!(repo.sh("git log --format=%s origin/work | xargs"), "Work Start", "{work}");
    }
}

#[test]
fn a_branch_is_not_emptied_unasked() {
    let mut repo = Repo::new("echo 0 >base");
    repo.sh("echo 1 >a");
    repo.push();
    repo.sh("git reset -q --hard origin/main");
    for request in [Request::Inspect(repo.branch.clone()), repo.gathering(Gather::default())] {
        assert_eq!(objection(&repo.ask(request).0), "It takes back all that the branch has changed.");
    }
}

#[test]
fn a_kill_at_the_very_end_of_pinards_rebase_loses_no_commit() {
    let mut repo = with_bobs_commit();
    repo.bob("work", "echo 3 >c; git add c; git commit -qm More");
    repo.sh("echo 4 >d; git add d; git commit -qm Mine
        mkdir .git/hooks; printf '#!/bin/sh\\nkill -9 $PPID\\n' >.git/hooks/post-rewrite; chmod +x .git/hooks/*
        : >.git/PINARD_REBASE; git rebase origin/work || :; rm .git/hooks/post-rewrite; test -d .git/rebase-merge");
    repo.push();
    assert_eq!(repo.pushed_commits(), "Work,Bob,More,Mine");
}

#[test]
fn no_commit_message_of_the_agents_closes_an_issue() {
    let mut repo = with_bobs_commit();
    repo.sh("echo 3 >c; git add c; git commit -qm One -m 'Fixes #7'; echo 4 >c; git commit -qam Two");
    assert!(objection(&repo.ask(Request::Inspect(repo.branch.clone())).0).ends_with("would close an issue."));
    repo.push();
    assert_eq!(repo.sh("git log -2 --format=%B origin/work | xargs; git status -s"), "Two One re #7");
}
