//! Reading and writing one bare repository. Revisions are commit ids, never names from a client.

use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::run::{Git, Signature};
use crate::{
    Commit,
    error::{Failure, Outcome},
};

#[derive(Clone)]
pub(crate) struct Repo {
    pub dir: PathBuf,
}

impl Repo {
    pub fn init(dir: PathBuf, default_branch: &str) -> Outcome<Self> {
        std::fs::create_dir_all(&dir).map_err(Failure::internal)?;
        Git::new(&dir, &["init", "--bare", "--template=", "--initial-branch", default_branch]).text()?;
        Ok(Self { dir })
    }

    pub fn git<'a>(&self, args: &[&str]) -> Git<'a> {
        Git::new(&self.dir, args)
    }

    pub fn set_head(&self, branch: &str) -> Outcome<()> {
        self.git(&["symbolic-ref", "HEAD", &format!("refs/heads/{branch}")]).text().map(drop)
    }

    pub fn set_ref(&self, name: &str, value: Option<&str>) -> Outcome<()> {
        match value {
            Some(value) => self.git(&["update-ref", name, value]).text().map(drop),
            None => self.git(&["update-ref", "-d", name]).text().map(drop),
        }
    }

    /// Copies a commit with its history. No ref keeps it yet.
    pub fn copy_from(&self, other: &Self, commit: &str) -> Outcome<()> {
        self.git(&["fetch", "--no-tags", &other.dir.to_string_lossy(), commit]).text().map(drop)
    }

    pub fn is_valid_ref(&self, name: &str) -> bool {
        !name.contains("/-") && self.git(&["check-ref-format", name]).succeeds().unwrap_or(false)
    }

    /// The full id of the commit that a commit's or a tag object's id names.
    pub fn commit_id(&self, id: &str) -> Option<String> {
        let is_id = id.len() >= 7 && id.chars().all(|c| c.is_ascii_hexdigit());
        is_id.then(|| self.git(&["rev-parse", "--verify", &format!("{id}^{{commit}}")]).text().ok())?
    }

    pub fn is_ancestor(&self, ancestor: &str, of: &str) -> bool {
        self.git(&["merge-base", "--is-ancestor", ancestor, of]).succeeds().unwrap_or(false)
    }

    pub fn merge_base(&self, one: &str, other: &str) -> Option<String> {
        self.git(&["merge-base", one, other]).text().ok()
    }

    pub fn file(&self, commit: &str, path: &str) -> Option<Vec<u8>> {
        self.git(&["cat-file", "blob", &format!("{commit}:{}", path.trim_start_matches('/'))]).bytes().ok()
    }

    /// A line of a file, counted from 1.
    pub fn line(&self, commit: &str, path: &str, number: u64) -> Option<String> {
        let index = usize::try_from(number.checked_sub(1)?).ok()?;
        String::from_utf8_lossy(&self.file(commit, path)?).lines().nth(index).map(str::to_owned)
    }

    /// Newest first.
    pub fn log(&self, revisions: &[&str]) -> Outcome<Vec<Commit>> {
        let args = [
            &["log", "-z", "--topo-order", "--format=%H%n%T%n%P%n%an%n%ae%n%cn%n%ce%n%at%n%ct%n%B"],
            revisions,
            &["--"],
        ]
        .concat();
        let parse = |entry: &str| {
            let mut fields = entry.splitn(10, '\n');
            Some(Commit {
                sha: fields.next()?.into(),
                tree: fields.next()?.into(),
                parents: fields.next()?.split_whitespace().map(str::to_owned).collect(),
                author_name: fields.next()?.into(),
                author_email: fields.next()?.into(),
                committer_name: fields.next()?.into(),
                committer_email: fields.next()?.into(),
                authored_at: Timestamp::from_second(fields.next()?.parse().ok()?).ok()?,
                committed_at: Timestamp::from_second(fields.next()?.parse().ok()?).ok()?,
                message: fields.next()?.into(),
            })
        };
        Ok(self.git(&args).text()?.split('\0').filter_map(parse).collect())
    }

    /// Whether it has a signature, which nothing here verifies.
    pub fn is_signed(&self, commit: &str) -> bool {
        let object = self.git(&["cat-file", "commit", commit]).text().unwrap_or_default();
        object.lines().take_while(|line| !line.is_empty()).any(|line| line.starts_with("gpgsig "))
    }

    pub fn changed_files(&self, from: &str, to: &str) -> Outcome<Vec<String>> {
        let names = self.git(&["diff", "--name-only", "-z", from, to, "--"]).text()?;
        Ok(names.split_terminator('\0').map(str::to_owned).collect())
    }

    /// As in GitLab, it ignores whitespace. An empty diff has none.
    pub fn patch_id(&self, from: &str, to: &str) -> Outcome<Option<String>> {
        let diff = self.git(&["diff", "--full-index", "--binary", from, to, "--"]).bytes()?;
        Ok(self.git(&["patch-id", "--stable"]).input(&diff).text()?.split_whitespace().next().map(str::to_owned))
    }

    /// The branches and tags that contain a commit, by their full names.
    pub fn refs_containing(&self, commit: &str) -> Outcome<Vec<String>> {
        let names = self.git(&["for-each-ref", "--format=%(refname)", "--contains", commit, "refs/heads", "refs/tags"]);
        Ok(names.text()?.lines().map(str::to_owned).collect())
    }

    pub fn commit_tree(&self, tree: &str, parents: &[&String], message: &str, by: &Signature) -> Outcome<String> {
        let mut args = vec!["commit-tree", tree];
        args.extend(parents.iter().flat_map(|parent| ["-p", parent]));
        self.git(&args).signed(by).input(format!("{}\n", message.trim_end()).as_bytes()).text()
    }

    /// A file that starts with `#!` is made executable. One that reads `Subproject commit <id>`, as in a diff, is made
    /// a submodule.
    pub fn commit_files(
        &self,
        parent: Option<&str>,
        files: &[(String, String)],
        message: &str,
        by: &Signature,
    ) -> Outcome<String> {
        let scratch = self.scratch()?;
        let indexed = |args: &[&str]| self.git(args).env("GIT_INDEX_FILE", scratch.path().join("index")).text();
        indexed(&["read-tree", parent.unwrap_or("--empty")])?;
        for (path, content) in files {
            let blob = || self.git(&["hash-object", "-w", "--stdin"]).input(content.as_bytes()).text();
            let (mode, id) = match content.strip_prefix("Subproject commit ") {
                Some(commit) => ("160000", commit.trim_end().to_owned()),
                None => (if content.starts_with("#!") { "100755" } else { "100644" }, blob()?),
            };
            indexed(&["update-index", "--add", "--cacheinfo", &format!("{mode},{id},{path}")])?;
        }
        let parent = parent.map(str::to_owned);
        self.commit_tree(&indexed(&["write-tree"])?, parent.as_ref().as_slice(), message, by)
    }

    pub fn annotated_tag(&self, name: &str, commit: &str, message: &str, by: &Signature) -> Outcome<String> {
        let tagger = format!("{} <{}> {} +0000", by.name, by.email, by.time.as_second());
        let object = format!("object {commit}\ntype commit\ntag {name}\ntagger {tagger}\n\n{message}\n");
        self.git(&["mktag"]).input(object.as_bytes()).text()
    }

    /// The tree that merging `theirs` into `ours` gives, or `None` if they conflict.
    pub fn merged_tree(&self, ours: &str, theirs: &str) -> Outcome<Option<String>> {
        if self.is_ancestor(ours, theirs) {
            return self.git(&["rev-parse", &format!("{theirs}^{{tree}}")]).text().map(Some);
        }
        // `git merge-tree --write-tree` would need git 2.38. The merge wants a name, though it makes no commit.
        let nobody =
            Signature { name: "GitLab".into(), email: "gitlab@example.com".into(), time: Timestamp::UNIX_EPOCH };
        self.in_worktree(ours, |dir| {
            let clean = Git::new(dir, &["merge", "--no-commit", "--no-ff", theirs]).signed(&nobody).succeeds()?;
            clean.then(|| Git::new(dir, &["write-tree"]).text()).transpose()
        })
    }

    /// The new head, or `None` if a commit conflicts.
    pub fn rebase(&self, head: &str, onto: &str, by: &Signature) -> Outcome<Option<String>> {
        self.rebase_with(head, &["rebase", onto], by)
    }

    /// The same, with new commits also where the old ones would do.
    pub fn rebase_anew(&self, head: &str, onto: &str, by: &Signature) -> Outcome<Option<String>> {
        self.rebase_with(head, &["rebase", "--force-rebase", onto], by)
    }

    fn rebase_with(&self, head: &str, args: &[&str], by: &Signature) -> Outcome<Option<String>> {
        self.in_worktree(head, |dir| {
            let clean = Git::new(dir, args).signed(by).succeeds()?;
            clean.then(|| Git::new(dir, &["rev-parse", "HEAD"]).text()).transpose()
        })
    }

    /// Makes `dir` a repository of its own that shares no file with this one, at `commit`.
    pub fn check_out(&self, commit: &str, dir: &Path) -> Outcome<()> {
        let origin = self.dir.to_string_lossy();
        Git::new(dir, &["init", "--template=", "--initial-branch=main"]).text()?;
        Git::new(dir, &["fetch", "--tags", &origin, "+refs/heads/*:refs/remotes/origin/*", commit]).text()?;
        Git::new(dir, &["checkout", "--detach", commit]).text().map(drop)
    }

    fn scratch(&self) -> Outcome<tempfile::TempDir> {
        tempfile::Builder::new().prefix("scratch-").tempdir_in(&self.dir).map_err(Failure::internal)
    }

    fn in_worktree<T>(&self, commit: &str, work: impl FnOnce(&Path) -> Outcome<T>) -> Outcome<T> {
        let scratch = self.scratch()?;
        self.git(&["worktree", "add", "--detach", &scratch.path().to_string_lossy(), commit]).text()?;
        let result = work(scratch.path());
        drop(scratch);
        self.git(&["worktree", "prune"]).text()?;
        result
    }
}
