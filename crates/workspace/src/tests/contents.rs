//! What a change holds, and what is left out of it.

use super::{Repo, objection};
use crate::{Outcome, Request};

const PICTURE: &str = r"printf '\211PNG\r\n\032\n\0\r\n'";

impl Repo {
    fn set_up(&mut self, script: &str) {
        self.sh(script);
        self.ask(Request::AfterSetup { before: self.branch.base.clone() });
    }

    fn plan(&mut self, script: &str) {
        self.sh(script);
        self.ask(Request::AfterReading { branch: "work".into(), before: self.branch.base.clone() });
    }

    /// The files that any of the pushed commits changes.
    fn touched(&self) -> String {
        self.sh("git log --format= --name-only origin/main..origin/work | sort -u | xargs")
    }
}

#[test]
fn only_what_has_changed_since_setup_and_planning_is_pushed_even_if_the_agent_commits_it_all() {
    for commit in [":", "git add -A; git commit -qm All"] {
        let mut repo = Repo::new("echo 1 >lock; echo 1 >code; echo 1 >tried");
        repo.set_up(
            "echo 2 >lock; mkdir gen deps; echo 1 >gen/a; echo 1 >gen/b; echo 1 >deps/a; echo 1 >.env; echo 1 >db",
        );
        repo.plan("git checkout -q -b mine; echo 2 >code; echo 2 >tried; echo 1 >draft; git add draft; git commit -qm Try; echo 1 >'a [note]'");
        assert_eq!(repo.sh("git status -sb; cat lock code"), "## work\n1\n1");
        repo.sh("echo 2 >db");
        repo.ask(Request::AfterTask { by_agent: false });
        repo.sh(
            "echo 2 >lock; echo 2 >code; echo 2 >>draft; echo 2 >gen/b; echo 1 >gen/c; echo 1 >deps/b; echo 2 >.env",
        );
        repo.sh(commit);

        let report = repo.push();
        assert_eq!(repo.touched(), "code draft gen/b gen/c", "{commit}");
        assert_eq!(report.left_out, [".env", "a [note]", "db", "deps/", "gen/a", "lock", "tried"]);
        assert_eq!(repo.sh("git status -s; ls -d a* gen/a deps 2>/dev/null || :"), "deps\ngen/a");
    }
}

#[test]
fn the_agents_own_edit_of_a_file_that_setup_writes_is_pushed() {
    let mut repo = Repo::new("echo 1 >lock");
    repo.set_up("echo 2 >>lock");
    repo.sh("echo 2 >>lock; echo 3 >>lock");
    assert_eq!(repo.push().left_out, [""; 0]);
    assert_eq!(repo.pushed_files(), "lock:1 lock:2 lock:3");
}

#[test]
fn a_stale_lock_file_can_be_the_whole_change_and_an_edit_that_setup_hid_is_pushed_once_an_agent_adds_to_it() {
    let mut repo = Repo::new("echo 1 >lock; echo 1 >conf");
    repo.set_up("echo 2 >lock; echo 2 >conf; git update-index --skip-worktree conf");
    repo.sh("echo 2 >lock");
    assert_eq!(repo.push().left_out, ["conf"]);
    assert_eq!([repo.pushed_files(), repo.sh("cat conf")], ["conf:1 lock:2", "2"]);
    repo.sh("echo 3 >>conf");
    repo.push();
    assert_eq!(repo.pushed_files(), "conf:2 conf:3 lock:2");
}

#[test]
fn planning_hides_none_of_the_work_and_the_tests_products_stay_out() {
    let mut repo = Repo::new("echo 1 >code");
    repo.set_up(r"mkdir db; touch db/test.log; printf '\0' >db/data");
    repo.plan("mkdir .ci; echo 1 >.ci/lint; touch empty");
    repo.sh(r"echo 2 >.ci/lint; echo 1 >.ci/test; echo 1 >>db/test.log; printf 1 >>db/data");
    repo.ask(Request::Tidy(repo.branch.clone()));
    repo.sh("test ! -e empty; touch empty");
    assert_eq!(repo.push().left_out, ["db/"]);
    assert_eq!(repo.touched(), ".ci/lint .ci/test empty");
}

#[test]
fn a_gitignore_that_lists_what_is_wanted_lets_nothing_of_setups_in() {
    let mut repo = Repo::new(r"printf '*\n!*/\n!*.py\n!.gitignore\n' >.gitignore");
    repo.set_up("mkdir venv; touch local.py venv/a.py");
    repo.sh("touch new.py; git add -A; git commit -qm All");
    repo.push();
    assert_eq!([repo.touched(), repo.sh("git status -s; ls venv")], ["new.py", "a.py"]);
}

#[test]
fn an_environment_and_a_core_dump_stay_out_under_any_name_and_a_source_file_called_core_does_not() {
    for commit in [":", "git add -A; git commit -qm All"] {
        let mut repo = Repo::new("echo 1 >code");
        repo.sh(r"mkdir -p py/lib bin; touch py/pyvenv.cfg py/lib/a; echo '#!/bin/sh' >bin/core
            printf '\177ELF\2\1\1\0\0\0\0\0\0\0\0\0\4\0' >core.123");
        repo.sh(commit);
        assert_eq!(repo.push().left_out, ["core.123", "py/"]);
        assert_eq!((repo.touched().as_str(), repo.sh("ls py").as_str()), ("bin/core", "lib\npyvenv.cfg"));
    }
}

#[test]
fn a_change_of_implausible_size_takes_a_persons_word_and_what_is_fixed_leaves_the_history() {
    let mut repo = Repo::new("mkdir old; cd old; seq 600 | split -l 1 -a 3; cd ..");
    repo.sh("git mv old new; head -c 11000000 /dev/zero >big; git add big; git commit -qm Big");
    assert_eq!(objection(&repo.push()), "It writes 11 MB, with files of over 10 MB: `big`.");
    repo.sh("git rm -q big; git commit -qm Fix");
    assert_eq!(repo.push().outcome, Outcome::Ready);
    assert!(!repo.touched().contains("big"));

    repo.sh("rm -r new");
    assert!(objection(&repo.push()).starts_with("It changes 600 files, such as `new/xaaa`"));
}

#[test]
fn attributes_corrupt_no_picture_and_change_no_file_that_nobody_edited() {
    for attributes in ["* text eol=lf", "* text eol=crlf", "* eol=lf"] {
        let mut repo = Repo::new(&format!(
            r#"{PICTURE} >'a [1].png'; printf 'a\r\nb\n' >mixed; git add .; git commit -qm Before; echo '{attributes}' >.gitattributes
            git add .gitattributes; git() {{ [ $1 = add ] || command git "$@"; }}"#
        ));
        repo.sh("rm *.png mixed; git checkout -q .");
        repo.set_up(":");
        repo.sh(&format!("touch *.png mixed; {PICTURE} >new.png; git add -A 2>/dev/null; git commit -qm All"));
        repo.push();
        assert_eq!(repo.touched(), "new.png", "{attributes}");
        let pictures = "git rev-parse origin/work:new.png 'origin/main:a [1].png'; git hash-object --no-filters *.png";
        assert_eq!(repo.sh(&format!("({pictures}) | sort -u | wc -l; git status -s")), "1", "{attributes}");
    }
}

#[test]
fn a_nested_repository_is_pushed_as_its_files_and_a_clone_only_on_a_persons_word() {
    let commit = "git -C lib add .; git -C lib -c user.name=a -c user.email=a@invalid commit -qm One";
    for then in [":", commit, &format!("{commit}; git add -A 2>/dev/null; git commit -qm All")] {
        let mut repo = Repo::new("echo 1 >code");
        repo.sh(&format!("git init -q lib; echo 1 >lib/a; {then}"));
        repo.push();
        assert_eq!(repo.touched(), "lib/a", "{then}");
    }
    let mut repo = Repo::new("echo 1 >code");
    repo.sh("git clone -q . other");
    let reason = objection(&repo.push());
    assert!(reason.starts_with("It holds a clone of another repository at `other`"), "{reason}");
    repo.branch.log.overruled.push(reason);
    repo.push();
    assert_eq!(repo.touched(), "other/code");
}

#[test]
fn an_agents_edit_in_a_submodule_takes_a_persons_word_and_a_builds_does_not() {
    let mut repo = Repo::new(
        "git init -q lib; echo 1 >lib/a; git -C lib add .; git -C lib -c user.name=a -c user.email=a@invalid commit -qm One
        git config -f .gitmodules submodule.lib.path lib; exec 2>/dev/null",
    );
    repo.set_up("echo 1 >lib/config.h");
    repo.sh(r"printf '\0' >lib/a.o; echo 2 >lib/a; echo 1 >lib/new; echo 1 >code");
    repo.ask(Request::AfterTask { by_agent: true });
    repo.ask(Request::AfterTask { by_agent: false });
    let reason = objection(&repo.push());
    assert!(reason.starts_with("It edits `lib/a`, `lib/new` inside a submodule"), "{reason}");
    repo.branch.log.overruled.push(reason);
    assert_eq!(repo.push().left_out, ["lib/a", "lib/a.o", "lib/config.h", "lib/new"]);
    assert_eq!(repo.sh("cat lib/a; ls lib"), "1\na\na.o\nconfig.h");
}
