//! Reads a run's issue and merge request for its agent.
//!
//! None of it is journaled. It is read when a task starts, so a comment that was edited or deleted counts as it is now.

use std::collections::HashMap;

use pinard_forge::{ErrorKind, Note};
use pinard_policy::{
    RunIssue,
    background::{Anchor, Extent, IssueBackground, MrBackground},
};
use pinard_types::{Include, ItemRef};

use crate::{Error, Repository, Result, step::Step};

/// Each costs a call of git.
const MOST_DIFFS: usize = 100;

/// What `include` asks for, within the size of a prompt.
pub(crate) async fn for_prompt(step: &Step, include: &Include) -> Result<String> {
    let (run, extent, mut parts) = (step.run()?, Extent::Prompt(&include.comments), vec![]);
    if let Some(approved) = run.issue().filter(|_| include.issue) {
        parts.push(issue(step, approved, extent).await?);
    }
    let (own, repository) = (step.mr()?, step.repository()?);
    if let Some(earlier) = run.earlier_mr().filter(|_| include.issue && own.is_none()) {
        match mr(step, earlier, Extent::Prompt(&[])).await {
            Err(Error::Forge(error)) if error.kind == ErrorKind::NotFound => {}
            view => parts.push(view?.render_as_earlier()),
        }
    }
    if let Some(iid) = own.filter(|_| include.mr) {
        match mr(step, iid, extent).await {
            // It was deleted, and the run is about to hear of that.
            Err(Error::Forge(error)) if error.kind == ErrorKind::NotFound => {}
            view => {
                let view = view?;
                step.has_read_mr(view.version_shown(extent, repository.dialect().draft_marks()));
                parts.push(view.render(extent));
            }
        }
    }
    Ok(parts.join("\n\n"))
}

/// The run's issue as it was approved, with its comments as they are.
pub(crate) async fn issue(step: &Step, approved: &RunIssue, extent: Extent<'_>) -> Result<String> {
    let repository = step.repository()?;
    let notes = match repository.notes(ItemRef::Issue(approved.iid)).await {
        // The run is about to be stopped, unless its merge request is merged.
        Err(Error::Forge(error)) if error.kind == ErrorKind::NotFound => vec![],
        notes => notes?,
    };
    let roles = repository.roles_of(&notes).await?;
    Ok(IssueBackground::new(approved, &notes, &step.people()?, &roles, extent).render(extent))
}

/// One of the run's merge requests, with its threads and their hunks.
pub(crate) async fn mr(step: &Step, iid: u64, extent: Extent<'_>) -> Result<MrBackground> {
    let repository = &step.repository()?;
    let api = repository.api().await?;
    let text = api.mr_text(iid).await?;
    // Read after the text, so that they tell of every edit that it has.
    let discussions = repository.discussions(iid).await?;
    let notes = discussions.iter().flat_map(|thread| &thread.notes);
    let authors = notes.flat_map(Note::writers).cloned().chain([text.author.clone()]).collect();
    let roles = repository.roles(authors).await?;
    let mut view = MrBackground::new(iid, text, &discussions, &step.people()?, &roles, extent);
    let anchors = view.threads.iter_mut().rev().filter_map(|thread| thread.anchor.as_mut()).collect();
    add_hunks(repository, anchors).await?;
    Ok(view)
}

async fn add_hunks(repository: &Repository, anchors: Vec<&mut Anchor>) -> Result<()> {
    let mut by_diff: HashMap<_, Vec<_>> = HashMap::new();
    for anchor in anchors {
        let key = (anchor.base.clone(), anchor.head.clone(), anchor.paths.clone());
        if by_diff.len() < MOST_DIFFS || by_diff.contains_key(&key) {
            by_diff.entry(key).or_default().push(anchor);
        }
    }
    for ((base, head, paths), anchors) in by_diff {
        // A commit that was forced off the branch before any fetch is not in the mirror. Its thread has no hunk.
        if let Ok(diff) = repository.mirror().await?.file_diff(&base, &head, &paths).await {
            anchors.into_iter().for_each(|anchor| anchor.find_hunk(&diff));
        }
    }
    Ok(())
}
