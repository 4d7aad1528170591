//! Makes the index hold the change, and nothing else.

use std::collections::BTreeSet;

use bstr::{BString, ByteSlice};

use crate::{
    baseline::{self, Baseline},
    edits::{self, Edit, Edits, Entry},
    git::Result,
    history, ignore, junk, line_endings,
    objections::list,
    size, submodules,
    worktree::{Step, View, Worktree},
};

/// What a change has that must not be pushed as it is.
#[derive(Default)]
pub(crate) struct Unwanted {
    /// Folders that a tool has marked as its own, and core dumps.
    junk: BTreeSet<BString>,
    /// Edits that are `setup`'s.
    of_setup: Edits,
    /// Repositories that are no submodules.
    nested: Vec<BString>,
}

impl Unwanted {
    pub fn paths(&self) -> impl Iterator<Item = &BString> {
        self.junk.iter().chain(self.of_setup.keys()).chain(&self.nested)
    }
}

impl Worktree<'_> {
    /// Stages every file that is neither ignored nor part of the baseline.
    pub fn stage(&self, baseline: &Baseline) -> Step {
        let published = self.report.tip.iter().chain([&self.target, &self.branch.base]).map(String::as_str);
        line_endings::protect(self.git, &published.collect::<Vec<_>>())?;
        let mut in_submodules = submodules::edits(self.git)?;
        in_submodules.retain(|path, edit| !baseline.has(path, edit));
        if !in_submodules.is_empty() {
            let files = list(in_submodules.keys());
            self.object(vec![format!("It edits {files} inside a submodule, where Pinard cannot push. To continue is to go on without those edits.")])?;
            submodules::stash(self.git, &in_submodules.into_keys().collect::<Vec<_>>())?;
        }
        self.add_all()
    }

    fn add_all(&self) -> Step {
        while self.git.call(["add", "--all"]).attempt()?.is_err() {
            // Git refuses a repository that has no commit.
            let mut nested = self.git.records(["ls-files", "-z", "--others", "--exclude-standard"])?;
            nested.retain_mut(|path| path.pop() == Some(b'/'));
            if nested.is_empty() {
                return Ok(self.git.run(["add", "--all"])?);
            }
            self.dissolve(&nested)?;
        }
        Ok(())
    }

    fn dissolve(&self, nested: &[BString]) -> Step {
        for path in nested {
            if submodules::is_a_clone(self.git, path)? {
                let folder = list([path]);
                self.object(vec![format!("It holds a clone of another repository at {folder}. To continue is to commit its files as plain ones.")])?;
            }
            submodules::dissolve(self.git, path)?;
        }
        Ok(())
    }

    /// What has been ignored by name and is staged all the same was added by force, and is wanted.
    pub fn unwanted(&self, view: &View, baseline: &Baseline) -> Result<Unwanted> {
        let (mut unwanted, registered) = (Unwanted::default(), submodules::registered(self.git)?);
        for (path, edit @ Edit { old, new }) in &view.edits {
            let is_a_link = |entry: &Option<Entry>| entry.as_ref().is_some_and(Entry::is_gitlink);
            if is_a_link(new) && !is_a_link(old) && !registered.contains(path) {
                unwanted.nested.push(path.clone());
            } else if baseline.has(path, edit) {
                unwanted.of_setup.insert(path.clone(), edit.clone());
            } else if old.is_none() && junk::is_a_dump(self.git, path) {
                unwanted.junk.insert(path.clone());
            } else if let Some(folder) = junk::marked_folder(path).filter(|_| old.is_none()) {
                let tracked = self.git.call(
                    ["--literal-pathspecs", "ls-tree", view.start(), "--"]
                        .map(Into::into)
                        .into_iter()
                        .chain([folder.to_os_str_lossy().into_owned()]),
                );
                unwanted.junk.extend(tracked.bytes()?.is_empty().then_some(folder));
            }
        }
        // If the issue is a stale lock file, then what `setup` writes there is the very change.
        let is_all = unwanted.of_setup.len() == view.edits.len() && view.edits.values().all(|edit| edit.old.is_some());
        if is_all && (view.base.is_none() || view.is_committed()) {
            unwanted.of_setup.clear();
        }
        unwanted.junk = ignore::not_yet(self.git, unwanted.junk)?.into_iter().collect();
        Ok(unwanted)
    }

    /// Takes what is unwanted out of the index, and out of the commits that an agent has made.
    pub fn leave_out(&self, mut view: View, baseline: &Baseline) -> Step<View> {
        loop {
            let unwanted = self.unwanted(&view, baseline)?;
            if self.has_needless_history(&view, &unwanted)? {
                self.squash(&view)?;
            } else if unwanted.paths().next().is_none() {
                return Ok(view);
            }
            self.dissolve(&unwanted.nested)?;
            self.git.on_paths(&["rm", "--quiet", "-r", "--cached", "--force"], &unwanted.junk)?;
            ignore::add(self.git, unwanted.junk.clone())?;
            ignore::enforce(self.git, &unwanted.junk.into_iter().filter(|path| path.ends_with(b"/")).collect())?;
            baseline::restore(self.git, view.start(), &unwanted.of_setup)?;
            if !unwanted.nested.is_empty() {
                self.add_all()?;
            }
            view = self.view()?;
        }
    }

    /// Whether the unpushed commits hold what is unwanted, or something large that a later one removed. The forge would
    /// keep that for ever.
    pub fn has_needless_history(&self, view: &View, unwanted: &Unwanted) -> Result<bool> {
        let ids: String = self.unpushed(view)?.iter().map(|commit| format!("{}\n", commit.id)).collect();
        if ids.is_empty() {
            return Ok(false);
        }
        let diff = ["diff-tree", "--stdin", "-r", "-z", "--no-renames", "--no-commit-id", "--diff-filter=d"];
        let output = self.git.call(diff).input(ids).bytes()?;
        let records: Vec<_> = output.split_str("\0").map(BString::from).collect();
        let mut past: Vec<_> = edits::parse(&records).collect();
        let is_unwanted =
            |path: &BString| unwanted.paths().any(|it| it == path || (it.ends_with(b"/") && path.starts_with(it)));
        if past.iter().any(|(path, _)| is_unwanted(path)) {
            return Ok(true);
        }
        // The copies that a rebase makes of pushed commits bring nothing new.
        let is_new = |edit: &Edit| view.is_ahead || edit.old.is_none();
        let all = if past.is_empty() { Edits::new() } else { edits::between(self.git, &view.fork, &view.commit)? };
        past.retain(|(path, edit)| is_new(edit) && all.get(path).is_none_or(|now| now.new != edit.new));
        Ok(!size::objections(self.git, past.iter().map(|(path, edit)| (path, edit)))?.is_empty())
    }

    /// Turns the unpushed commits back into uncommitted work.
    pub fn squash(&self, view: &View) -> Result<()> {
        let shared = history::merge_base(self.git, &view.commit, view.start())?;
        self.reset_to(shared.as_ref().unwrap_or(&view.fork), Some(&view.fork))
    }

    /// What the worktree has or had, and the change does not.
    pub fn left_out(&self, view: &View, baseline: &Baseline) -> Result<Vec<String>> {
        let ignored = ignore::hidden_by_pinard(self.git)?;
        let is_listed = |path: &BString| junk::folders_of(path).any(|folder| ignored.iter().any(|it| it == folder));
        let undone = baseline.undone().filter(|path| !view.edits.contains_key(*path) && !is_listed(path));
        let mut all: Vec<_> =
            ignored.iter().chain(undone).collect::<BTreeSet<_>>().iter().map(ToString::to_string).collect();
        let refs = [
            "for-each-ref",
            "--format=%(objectname) %(refname)",
            "--no-merged",
            &view.commit,
            "refs/heads",
            "refs/stash",
        ];
        for (id, name) in self.git.lines(refs)?.iter().filter_map(|row| row.split_once(' ')) {
            if !history::only_in(self.git, id, &[&view.commit, view.start(), "--remotes=origin"])?.is_empty() {
                all.insert(
                    0,
                    name.strip_prefix("refs/heads/").map_or("(a stash)".into(), |it| format!("(the branch {it})")),
                );
            }
        }
        Ok(all)
    }
}
