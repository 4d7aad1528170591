//! Reads a run's issue and merge request for its agent.
//!
//! None of it is journaled. It is read when a task starts, so a comment that was edited or deleted counts as it is now.

use std::collections::HashMap;

use futures::future::OptionFuture;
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
    let (run, extent, own) = (step.run()?, Extent::Prompt(&include.comments), step.mr()?);
    let of_the_issue =
        OptionFuture::from(run.issue().filter(|_| include.issue).map(|approved| issue(step, approved, extent)));
    let of_the_mr = async {
        // One that is not found was deleted, and the run is about to hear of that.
        let unless_deleted = |read| match read {
            Err(Error::Forge(error)) if error.kind == ErrorKind::NotFound => Ok(None),
            read => read.map(Some),
        };
        Ok::<_, Error>(match (own, run.earlier_mr()) {
            (None, Some(earlier)) if include.issue => {
                unless_deleted(mr(step, earlier, Extent::Prompt(&[])).await)?.map(|view| view.render_as_earlier())
            }
            (Some(iid), _) if include.mr => {
                let marks = step.repository()?.dialect().draft_marks();
                let view = unless_deleted(mr(step, iid, extent).await)?;
                view.inspect(|view| step.has_read_mr(view.version_shown(extent, marks))).map(|view| view.render(extent))
            }
            _ => None,
        })
    };
    let (of_the_issue, of_the_mr) = tokio::join!(Box::pin(of_the_issue), Box::pin(of_the_mr));
    Ok(of_the_issue.transpose()?.into_iter().chain(of_the_mr?).collect::<Vec<_>>().join("\n\n"))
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
    let mut view = mr_without_hunks(step, iid, extent).await?;
    let anchors = view.threads.iter_mut().rev().filter_map(|thread| thread.anchor.as_mut()).collect();
    add_hunks(&*step.repository()?, anchors).await?;
    Ok(view)
}

pub(crate) async fn mr_without_hunks(step: &Step, iid: u64, extent: Extent<'_>) -> Result<MrBackground> {
    let repository = &step.repository()?;
    let api = repository.api().await?;
    let text = api.mr_text(iid).await?;
    // Read after the text, so that they tell of every edit that it has.
    let discussions = repository.discussions(iid).await?;
    let notes = discussions.iter().flat_map(|thread| &thread.notes);
    let authors = notes.flat_map(Note::writers).cloned().chain([text.author.clone()]).collect();
    let roles = repository.roles(authors).await?;
    Ok(MrBackground::new(iid, text, &discussions, &step.people()?, &roles, extent))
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
