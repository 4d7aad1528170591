//! The baseline: what `setup` and planning left in the worktree, which is no part of the change.
//!
//! Their edits of tracked files are undone at once, and their new files are ignored until an agent changes them. So no
//! snapshot holds any of it, and a worktree that is made anew needs no record of the old one's baseline.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
};

use bstr::{BString, ByteSlice};
use serde::{Deserialize, Serialize};

use crate::{
    edits::{self, Edit, Edits},
    git::{Git, Result, terminated},
    ignore, junk, line_endings, submodules, take_in,
};

/// Its file in `.git`.
pub const BASELINE: &str = "pinard-baseline";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
enum Source {
    Setup,
    Planning,
    /// By a task that was only to read, and undone. If an agent makes it again, it is meant.
    Trial,
    /// A new file of `setup`'s or planning's that a `!` rule of the project's keeps git from ignoring.
    Unignorable,
    /// An edit that `setup` has hidden from git, as with `git update-index --skip-worktree`.
    Hidden,
    /// Within a submodule, by anything but an agent.
    Submodule,
    /// An agent's edit there. It is no part of the baseline, and is noted so that no later command makes it one.
    Agent,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Baseline(BTreeMap<BString, (Source, Edit)>);

impl Baseline {
    pub fn load(git: &Git) -> Result<Self> {
        let json = git.read_private(BASELINE)?;
        let items: Vec<_> = if json.is_empty() { vec![] } else { serde_json::from_slice(&json)? };
        Ok(Self(items.into_iter().collect()))
    }

    fn save(&self, git: &Git) -> Result<()> {
        // With no file, the worker has nothing to ask after a task.
        if self.0.is_empty() && !git.private(BASELINE).exists() {
            return Ok(());
        }
        git.write_private(BASELINE, serde_json::to_vec(&Vec::from_iter(&self.0))?)
    }

    /// Whether that edit is one that `setup` makes, as when the tests run the same installer.
    pub fn has(&self, path: &BString, edit: &Edit) -> bool {
        let is_it = |(source, known): &(Source, Edit)| match source {
            Source::Setup => edit.old.is_some() && known == edit,
            Source::Submodule | Source::Unignorable => known.new == edit.new,
            Source::Planning | Source::Trial | Source::Hidden | Source::Agent => false,
        };
        self.0.get(path).is_some_and(is_it)
    }

    /// What a reader of the change may miss, beside the files that are still there and ignored.
    pub fn undone(&self) -> impl Iterator<Item = &BString> {
        self.0.iter().filter(|(_, (source, edit))| *source != Source::Setup || edit.old.is_some()).map(|(path, _)| path)
    }

    /// The files that git has been told, one by one, not to see.
    fn unseen(&self) -> impl Iterator<Item = (&BString, &(Source, Edit))> {
        let is_unseen = |(source, edit): &(Source, Edit)| match source {
            Source::Setup | Source::Planning => edit.old.is_none(),
            other => *other == Source::Hidden,
        };
        self.0.iter().filter(move |(_, item)| is_unseen(item))
    }

    /// Removes the files of planning that nobody has changed or added, so that no test can depend on them.
    pub fn sweep(&mut self, git: &Git) -> Result<()> {
        let mut swept = BTreeSet::new();
        for (path, (source, _)) in self.0.iter_mut().filter(|(_, (source, _))| *source == Source::Planning) {
            *source = Source::Trial;
            swept.insert(path.clone());
        }
        if swept.is_empty() {
            return Ok(());
        }
        for path in git.records(["ls-files", "-z", "--others"])?.iter().filter(|path| swept.contains(*path)) {
            fs::remove_file(git.file(path))?;
        }
        ignore::remove(git, &swept)?;
        self.save(git)
    }

    /// Notes the tracked files that git has been told to take for unchanged.
    fn add_hidden(&mut self, git: &Git) -> Result<()> {
        let rows = git.records(["ls-files", "-z", "-v"])?;
        let is_hidden = |row: &&BString| row.first().is_some_and(|tag| *tag == b'S' || tag.is_ascii_lowercase());
        let paths: Vec<BString> =
            rows.iter().filter(is_hidden).filter_map(|row| row.get(2..)).map(Into::into).collect();
        let found = edits::on_disk(git, &paths)?.into_iter();
        self.0.extend(found.map(|(path, new)| (path, (Source::Hidden, Edit { old: None, new: Some(new) }))));
        Ok(())
    }

    fn add_submodules(&mut self, git: &Git, source: Source) -> Result<()> {
        for (path, edit) in submodules::edits(git)? {
            if !self.has(&path, &edit) && !matches!(self.0.get(&path), Some((Source::Agent, _))) {
                // A build may well write there, so such a file is only listed as left out.
                let source =
                    if edit.old.is_none() && junk::is_a_product(git, &path) { Source::Submodule } else { source };
                self.0.insert(path, (source, edit));
            }
        }
        Ok(())
    }
}

pub(crate) fn after_setup(git: &Git, before: &str) -> Result<()> {
    extend(git, before, Source::Setup)
}

pub(crate) fn after_reading(git: &Git, branch: &str, before: &str) -> Result<()> {
    let own = format!("refs/heads/{branch}");
    let place = git.lines(["rev-parse", "--symbolic-full-name", "HEAD"])?;
    take_in::abandon(git)?;
    if let Some(other) = place.last().filter(|name| **name != own) {
        git.run(["symbolic-ref", "HEAD", &own])?;
        if other != "HEAD" {
            git.run(["update-ref", "-d", other])?;
        }
    }
    git.run(["reset", "--quiet", "--mixed", before])?;
    after_task(git, false)?;
    extend(git, before, Source::Planning)
}

/// Adds whatever differs from the commit `before`.
fn extend(git: &Git, before: &str, source: Source) -> Result<()> {
    line_endings::protect(git, &[before])?;
    let mut baseline = Baseline::load(git)?;
    let untracked = git.records(["ls-files", "-z", "--others", "--exclude-standard"])?;
    let differences =
        git.records(["diff-index", "-z", "--no-renames", "--ignore-submodules", "--diff-filter=u", before, "--"])?;
    // What an agent had added before the worktree was made anew is in `before`, and not in the index.
    let old: BTreeMap<_, _> = edits::parse(&differences).map(|(path, edit)| (path, edit.old)).collect();
    let is_new = |path: &BString| old.get(path).is_none_or(Option::is_none);
    let new: Vec<_> = untracked.iter().chain(old.keys()).filter(|path| is_new(path)).cloned().collect();
    let staged: Vec<_> = old.keys().filter(|path| is_new(path)).cloned().collect();
    git.on_paths(&["rm", "--quiet", "--cached", "--force"], &staged)?;

    let folders = new_folders(git, before, &new, source)?;
    let is_loose = |path: &&BString| !junk::folders_of(path).any(|folder| folders.contains(folder.as_bstr()));
    // A dotfile of setup's holds local settings, and often a secret, so not even an edit makes it part of the change.
    let is_local =
        |path: &&BString| source == Source::Setup && path.rsplit_str("/").next().is_some_and(|it| it.starts_with(b"."));
    let (local, loose): (Vec<_>, Vec<_>) = new.iter().filter(is_loose).partition(is_local);
    let mut now = edits::on_disk(git, loose.iter().copied().chain(old.keys().filter(|path| !is_new(path))))?;
    let mut changed = Edits::new();
    for (path, old) in old.iter().filter(|(_, old)| old.is_some()) {
        changed.insert(path.clone(), Edit { old: old.clone(), new: now.remove(path) });
    }
    changed.retain(|_, edit| edit.old != edit.new);

    let of_edits = if source == Source::Setup { source } else { Source::Trial };
    for (path, edit) in &changed {
        // Planning often runs the installer that `setup` ran.
        if !baseline.has(path, edit) {
            baseline.0.insert(path.clone(), (of_edits, edit.clone()));
        }
    }
    baseline.0.extend(now.into_iter().map(|(path, new)| (path, (source, Edit { old: None, new: Some(new) }))));
    baseline.add_submodules(git, Source::Submodule)?;
    if source == Source::Setup {
        baseline.add_hidden(git)?;
    }
    // It is saved before anything is ignored, so that a kill cannot leave a file ignored for good.
    baseline.save(git)?;
    if !new.is_empty() {
        ignore::add(git, folders.iter().chain(local).chain(loose).cloned())?;
        let visible = edits::on_disk(git, &ignore::enforce(git, &folders)?)?;
        let visible = visible.into_iter().filter(|(path, _)| is_new(path));
        baseline.0.extend(visible.map(|(path, new)| (path, (Source::Unignorable, Edit { old: None, new: Some(new) }))));
        baseline.save(git)?;
    }
    restore(git, before, &changed)
}

/// The folders of these new files that are left out whole. Git lists a repository within the worktree as a folder.
fn new_folders(git: &Git, before: &str, new: &[BString], source: Source) -> Result<BTreeSet<BString>> {
    if new.is_empty() {
        return Ok(BTreeSet::new());
    }
    let tracked: BTreeSet<_> = git.records(["ls-tree", "-r", "-d", "-z", "--name-only", before])?.into_iter().collect();
    let mut folders = junk::generated_folders(new, source == Source::Setup, |folder| {
        !tracked.contains(folder[..folder.len() - 1].as_bstr())
    });
    folders.extend(new.iter().filter(|path| path.ends_with(b"/")).cloned());
    Ok(folders)
}

/// Makes the edited files what `commit` has.
pub(crate) fn restore(git: &Git, commit: &str, edits: &Edits) -> Result<()> {
    if edits.is_empty() {
        return Ok(());
    }
    git.on_paths(&["restore", "--quiet", "--staged", "--worktree", "--source", commit], edits.keys())?;
    // A filter that `setup` has installed can make a file look changed for ever.
    let now = edits::on_disk(git, edits.keys())?;
    let filtered = edits.iter().filter(|(path, edit)| now.get(*path) != edit.old.as_ref());
    line_endings::set_attributes(git, filtered.map(|(path, _)| path), "-filter -ident -working-tree-encoding")
}

/// An unseen file of the baseline that an agent has changed is its work. One that a program has changed, as tests do to
/// a database, stays in the baseline.
pub(crate) fn after_task(git: &Git, by_agent: bool) -> Result<()> {
    let (old, mut baseline) = (Baseline::load(git)?, Baseline::load(git)?);
    let mut now = edits::on_disk(git, old.unseen().map(|(path, _)| path))?;
    let mut claimed = vec![];
    for (path, (source, edit)) in old.unseen() {
        match now.remove(path).filter(|now| edit.new.as_ref() != Some(now)) {
            Some(_) if by_agent && (*source == Source::Hidden || !junk::is_a_product(git, path)) => claimed.push(path),
            Some(new) => _ = baseline.0.insert(path.clone(), (*source, Edit { old: None, new: Some(new) })),
            None => {}
        }
    }
    if !claimed.is_empty() {
        ignore::remove(git, claimed.iter().copied())?;
        let hidden = terminated(claimed.iter().copied().filter(|path| old.0[*path].0 == Source::Hidden));
        for flag in ["--no-skip-worktree", "--no-assume-unchanged"].into_iter().filter(|_| !hidden.is_empty()) {
            git.call(["update-index", flag, "-z", "--stdin"]).input(hidden.clone()).bytes()?;
        }
        claimed.into_iter().for_each(|path| _ = baseline.0.remove(path));
    }
    baseline.add_submodules(git, if by_agent { Source::Agent } else { Source::Submodule })?;
    if baseline == old { Ok(()) } else { baseline.save(git) }
}
