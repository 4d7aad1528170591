//! Questions about commits and their files.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::File,
};

use crate::{GitError, Mirror, names};

impl Mirror {
    /// Whether `email` has committed anything that `tip` leads to and none of `known` does.
    pub async fn has_new_commits_by(&self, email: &str, tip: &str, known: &[&str]) -> Result<bool, GitError> {
        let known =
            known.iter().map(|sha| Ok(format!("^{}\n", names::sha(sha)?))).collect::<Result<String, GitError>>()?;
        let list = self.git(&[
            "rev-list",
            "--no-commit-header",
            "--format=%ce",
            "--ignore-missing",
            "--stdin",
            names::sha(tip)?,
        ]);
        Ok(list.input(known).text().await?.lines().any(|committer| committer.eq_ignore_ascii_case(email)))
    }

    /// Whether the mirror holds that commit.
    pub async fn has(&self, sha: &str) -> Result<bool, GitError> {
        let commit = format!("{}^{{commit}}", names::sha(sha)?);
        self.git(&["rev-parse", "--quiet", "--verify", &commit]).holds().await
    }

    /// Whether merging two commits would stop at a conflict. None if git cannot tell, as before version 2.38.
    pub async fn conflict(&self, one: &str, other: &str) -> Result<Option<bool>, GitError> {
        let merged = self
            .git(&["merge-tree", "--write-tree", "--no-messages", names::sha(one)?, names::sha(other)?])
            .run()
            .await?;
        Ok(merged.code.filter(|code| matches!(code, 0 | 1) && !merged.stdout.is_empty()).map(|code| code == 1))
    }

    /// Whether `descendant` is `ancestor` or contains it. The mirror must hold both.
    pub async fn is_ancestor(&self, ancestor: &str, descendant: &str) -> Result<bool, GitError> {
        self.git(&["merge-base", "--is-ancestor", names::sha(ancestor)?, names::sha(descendant)?]).holds().await
    }

    /// The newest commit that both contain.
    pub async fn merge_base(&self, one: &str, other: &str) -> Result<String, GitError> {
        self.git(&["merge-base", names::sha(one)?, names::sha(other)?]).text().await
    }

    /// The files that `head` has added or changed since `base`, each with the name that it had there.
    pub async fn old_names(&self, base: &str, head: &str) -> Result<BTreeMap<String, String>, GitError> {
        let diff = [
            "diff",
            "--find-renames",
            "--name-status",
            "--diff-filter=AMR",
            "-z",
            names::sha(base)?,
            names::sha(head)?,
            "--",
        ];
        let (mut fields, mut found) = (records(&self.git(&diff).bytes().await?).into_iter(), BTreeMap::new());
        while let Some((status, old)) = fields.next().zip(fields.next()) {
            let new = if status.starts_with('R') { fields.next() } else { None };
            found.insert(new.unwrap_or(old.clone()), old);
        }
        Ok(found)
    }

    /// The paths of all that a commit holds.
    pub async fn files(&self, sha: &str) -> Result<Vec<String>, GitError> {
        Ok(records(&self.git(&["ls-tree", "-r", "-z", "--name-only", names::sha(sha)?]).bytes().await?))
    }

    /// A file's content in a commit. None if it is absent, or is a folder, a symlink or a submodule.
    pub async fn read(&self, sha: &str, path: &str) -> Result<Option<Vec<u8>>, GitError> {
        match self.entry(sha, path).await? {
            Some((mode, id)) if mode.starts_with("100") => self.git(&["cat-file", "blob", &id]).bytes().await.map(Some),
            _ => Ok(None),
        }
    }

    /// The mode and the id of what a commit has at `path`.
    pub(crate) async fn entry(&self, sha: &str, path: &str) -> Result<Option<(String, String)>, GitError> {
        let path = path.trim_start_matches("./");
        if path.contains('\0') || path.split('/').any(|part| matches!(part, "" | "." | "..")) {
            return Ok(None);
        }
        let entry = self.git(&["ls-tree", names::sha(sha)?, "--", path]).text().await?;
        Ok(match entry.split_whitespace().collect::<Vec<_>>()[..] {
            [mode, _, id, ..] => Some((mode.into(), id.into())),
            _ => None,
        })
    }

    /// The paths that `head` changed since its merge base with `target`. A renamed file has both its names listed.
    pub async fn changed_files(&self, target: &str, head: &str) -> Result<Vec<String>, GitError> {
        let range = since_merge_base(target, head)?;
        Ok(records(&self.git(&["diff", "--no-renames", "--name-only", "-z", &range, "--"]).bytes().await?))
    }

    /// What `head` changed since its merge base with `target`, as a patch.
    pub async fn diff(&self, target: &str, head: &str) -> Result<String, GitError> {
        let range = since_merge_base(target, head)?;
        self.git(&["diff", "--no-ext-diff", "--no-textconv", &range, "--"])
            .setting("core.quotePath", "false")
            .text()
            .await
    }

    /// Like [`Self::diff`] for these paths alone, with an id that a clean rebase keeps. No attribute hides a line of it.
    pub async fn diff_of(&self, target: &str, head: &str, paths: &[String]) -> Result<(String, String), GitError> {
        let diff = self.git(&[
            "diff",
            "--no-ext-diff",
            "--no-textconv",
            "--no-renames",
            "--text",
            &since_merge_base(target, head)?,
            "--",
        ]);
        let diff = paths.iter().fold(diff, |diff, path| diff.arg(path)).bytes().await?;
        let id = self.git(&["hash-object", "--stdin"]).input(without_positions(&diff)).text().await?;
        Ok((String::from_utf8_lossy(&diff).into_owned(), id))
    }

    /// Writes each object that `head` adds to the `known` commits: a line `type size path`, its bytes, and a line feed.
    pub async fn write_new_objects(&self, head: &str, known: &BTreeSet<String>, file: File) -> Result<(), GitError> {
        let left_out = known.iter().map(|sha| Ok(format!("^{}\n", names::sha(sha)?)));
        let revisions: String =
            left_out.chain([Ok(format!("{}\n", names::sha(head)?))]).collect::<Result<_, GitError>>()?;
        let objects = self.git(&["rev-list", "--objects", "--stdin"]).input(revisions).bytes().await?;
        let contents = self.git(&["cat-file", "--batch=%(objecttype) %(objectsize) %(rest)"]);
        contents.input(objects).output_file(file).bytes().await.map(drop)
    }

    /// Whether a file of one of these commits has that text, which is of one line.
    pub async fn has_text(&self, commits: &BTreeSet<String>, text: &[u8]) -> Result<bool, GitError> {
        let grep = self.git(&["grep", "--quiet", "--fixed-strings", "-f", "-"]).input(text);
        commits
            .iter()
            .try_fold(grep, |grep, sha| Ok::<_, GitError>(grep.arg(names::sha(sha)?)))?
            .arg("--")
            .holds()
            .await
    }

    /// One file's diff between two commits, with all its other lines as context. `paths` are its old and new names.
    pub async fn file_diff(&self, base: &str, head: &str, [old, new]: &[String; 2]) -> Result<String, GitError> {
        let (base, head, options) = (names::sha(base)?, names::sha(head)?, ["--no-ext-diff", "--no-textconv"]);
        let args = [&["diff", "--find-renames=1%", "--unified=10000000"], &options[..], &[base, head, "--", old, new]];
        self.git(&args.concat()).text().await
    }

    /// An id for what `head` changed since its merge base with `target`, which a clean rebase keeps. None if nothing.
    ///
    /// As with `git patch-id --verbatim`, whitespace counts and line numbers do not. The ids are not that command's,
    /// which older gits lack: compare them only with each other.
    pub async fn patch_id(&self, target: &str, head: &str) -> Result<Option<String>, GitError> {
        let range = since_merge_base(target, head)?;
        let diff = self.git(&["diff", "--no-renames", "--full-index", &range, "--"]).bytes().await?;
        if diff.is_empty() {
            return Ok(None);
        }
        self.git(&["hash-object", "--stdin"]).input(without_positions(&diff)).text().await.map(Some)
    }
}

fn since_merge_base(target: &str, head: &str) -> Result<String, GitError> {
    Ok(format!("{}...{}", names::sha(target)?, names::sha(head)?))
}

pub(crate) fn records(output: &[u8]) -> Vec<String> {
    let records = output.split(|byte| *byte == 0).filter(|record| !record.is_empty());
    records.map(|record| String::from_utf8_lossy(record).into_owned()).collect()
}

/// A diff without what a rebase changes: line numbers, and the ids of text files. A binary file has only its id.
/// A line of content starts with a space, `+` or `-`, so it cannot pass for a header.
fn without_positions(diff: &[u8]) -> Vec<u8> {
    let mut kept = Vec::with_capacity(diff.len());
    let mut lines = diff.split_inclusive(|byte| *byte == b'\n').peekable();
    while let Some(line) = lines.next() {
        if line.starts_with(b"@@ ") {
            kept.extend(b"@@\n");
        } else if !(line.starts_with(b"index ") && lines.peek().is_some_and(|next| next.starts_with(b"--- "))) {
            kept.extend(line);
        }
    }
    kept
}
