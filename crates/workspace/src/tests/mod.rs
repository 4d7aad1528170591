//! The requests on real git, with the daemon's bookkeeping and none of its machinery.

mod contents;
mod histories;
mod pushes;

use std::{cell::Cell, ffi::OsString, process::Command};

use pinard_types::Snapshot;
use tempfile::TempDir;

use crate::{Branch, Gather, Outcome, Report, Request, git::Git};

const BOT: &str = "bot@example.com";
/// Runs what follows as bob, in a second working tree that is at the tip of `$1`, and leaves that branch there.
const AS_BOB: &str = r#"branch=refs/remotes/origin/$1 script=$2
    git worktree add -q --detach ../bob $branch && cd ../bob
    export GIT_AUTHOR_NAME=bob GIT_AUTHOR_EMAIL=bob@example.com GIT_COMMITTER_NAME=bob GIT_COMMITTER_EMAIL=bob@example.com
    eval "$script"
    git update-ref $branch HEAD && git worktree remove --force ."#;

/// A worktree on the branch `work`. Its `origin/*` stand for GitLab.
struct Repo {
    folder: TempDir,
    branch: Branch,
    /// Each command has a second of its own, so that a history is the same on every run.
    seconds: Cell<u64>,
}

impl Repo {
    /// With what `script` makes as the first commit.
    fn new(script: &str) -> Self {
        let branch = Branch { name: "work".into(), target: "main".into(), email: BOT.into(), ..Branch::default() };
        let mut repo = Self { folder: TempDir::new().unwrap(), branch, seconds: Cell::new(1_700_000_000) };
        std::fs::create_dir(repo.folder.path().join("work")).unwrap();
        repo.branch.base = repo.sh(&format!(
            "git init -q --template= -b work
            printf '[user]\\nname = bot\\nemail = {BOT}\\n[gc]\\nauto = 0\\n[maintenance]\\nauto = false\\n[core]\\nfsync = none\\n' >>.git/config
            {script}
            git add -A; git commit -qm Start --author 'bob <bob@example.com>'; git update-ref refs/remotes/origin/main HEAD; git rev-parse HEAD"
        ));
        repo
    }

    fn env(&self) -> Vec<(OsString, OsString)> {
        let date = format!("{} +0000", self.seconds.replace(self.seconds.get() + 1));
        let fixed = [
            ("GIT_CONFIG_GLOBAL", "/dev/null"),
            ("GIT_CONFIG_NOSYSTEM", "1"),
            ("GIT_EDITOR", ":"),
            ("GIT_AUTHOR_DATE", &date),
            ("GIT_COMMITTER_DATE", &date),
        ];
        fixed.into_iter().map(|(name, value)| (name.into(), value.into())).collect()
    }

    fn git(&self) -> Git {
        Git::new(&self.folder.path().join("work"), self.env())
    }

    #[track_caller]
    fn sh_with(&self, script: &str, args: &[&str]) -> String {
        let mut sh = Command::new("sh");
        sh.envs(self.env()).current_dir(self.git().dir).args(["-ec", script, "sh"]).args(args);
        let output = sh.output().unwrap();
        assert!(output.status.success(), "{script} {args:?}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).trim_end().into()
    }

    #[track_caller]
    fn sh(&self, script: &str) -> String {
        self.sh_with(script, &[])
    }

    /// bob changes a branch in GitLab, and the daemon fetches.
    fn bob(&mut self, branch: &str, script: &str) {
        self.sh_with(AS_BOB, &[branch, script]);
        if branch == "work" {
            let tip = self.sh("git rev-parse origin/work");
            self.branch.log.notice(&tip, &mut self.branch.published);
        }
    }

    /// Gives the report, and the head that it left.
    fn ask(&mut self, request: Request) -> (Report, String) {
        let is_tidying = matches!(request, Request::Tidy(_));
        let report = crate::perform(&self.git().dir, self.env(), request).unwrap();
        let head = self.git().text(["rev-parse", "HEAD"]).unwrap();
        let is_staged = report.base.is_some() && (is_tidying || matches!(report.outcome, Outcome::Refused(_)));
        let state =
            if is_staged { self.sh("git commit-tree -p HEAD -m Snapshot $(git write-tree)") } else { head.clone() };
        self.branch.log.advance(report.progress(&Snapshot { head: head.clone(), state }), &mut self.branch.published);
        (report, head)
    }

    fn gathering(&self, options: Gather) -> Request {
        Request::Gather(
            self.branch.clone(),
            Gather { message: "Work".into(), merge_message: "Merge".into(), ..options },
        )
    }

    /// Gathers, and pushes if it may.
    fn push(&mut self) -> Report {
        let (report, head) = self.ask(self.gathering(Gather::default()));
        if report.outcome == Outcome::Ready {
            self.pushed(&head);
        }
        report
    }

    fn pushed(&mut self, head: &str) {
        self.git().run(["update-ref", "refs/remotes/origin/work", head]).unwrap();
        self.branch.log.pushed(head, &mut self.branch.published);
    }

    /// The lines of the pushed branch's files, each after its file's name.
    fn pushed_files(&self) -> String {
        self.sh("git grep -a '' origin/work | cut -d: -f2- | tr '\\n' ' '")
    }

    /// The subjects of the pushed branch's own commits, oldest first.
    fn pushed_commits(&self) -> String {
        self.sh("git log --reverse --format=%s origin/main..origin/work | paste -sd,")
    }
}

#[track_caller]
fn objection(report: &Report) -> String {
    let Outcome::Objections(reasons) = &report.outcome else { panic!("no objection: {report:?}") };
    reasons.join(" ")
}
