//! An issue and a merge request as Markdown for an agent: whole, or shortened to fit a prompt.
//!
//! Only what [`People::may_show`] allows gets this far, along with the bot's own words. Whatever is left out is
//! counted, with the way to read it.

mod anchor;
mod thread;

#[cfg(test)]
mod tests;

pub use anchor::Anchor;
pub(crate) use anchor::rows;
use pinard_forge::{Change, Discussion, EditHistory, MrText, Note, Roles};
use pinard_types::text::{bounded_with, fenced};
pub(crate) use thread::size_in_prompt;
pub use thread::{Comment, Thread};

use crate::{People, RunIssue, description, page, texts};

/// The most bytes of each part in a prompt. Together they take about a quarter of a window of 128,000 tokens.
const ISSUE_TEXT: usize = 20_000;
const ISSUE_COMMENTS: usize = 16_000;
const MR_TEXT: usize = 8_000;
const MR_THREADS: usize = 60_000;
/// What stands in the place of a merge request's title, and of its description.
pub const WITHHELD_TITLE: &str = "[withheld]";
pub const WITHHELD: &str = "Its title and description are withheld, since someone without a trusted role has written or \
                            edited them, or they have changed since the request.";

/// How much to show.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Extent<'a> {
    /// What fits a prompt. The comments with these ids are marked as new, and never left out.
    Prompt(&'a [u64]),
    /// The comment with that id, uncut.
    Comment(u64),
    Whole,
}

/// An issue, and what may be read under it.
#[derive(Debug)]
pub struct IssueBackground<'a> {
    issue: &'a RunIssue,
    comments: Thread,
}

/// A merge request, and what may be read under it.
#[derive(Debug)]
pub struct MrBackground {
    iid: u64,
    /// None if someone who is not trusted has written any of it.
    text: Option<MrText>,
    /// In the order of their first comments, but those with a new one last.
    pub threads: Vec<Thread>,
    /// Threads of which nothing is shown for want of room.
    left_out: usize,
}

impl<'a> IssueBackground<'a> {
    /// The issue with those of its notes that `extent` has room for.
    pub fn new(issue: &'a RunIssue, notes: &[Note], people: &People, roles: &Roles, extent: Extent) -> Self {
        let said = notes.iter().filter(|note| !people.is_bot(&note.author) || !texts::is_routine(&note.body));
        let mut comments = Thread::of_notes(said, people, roles);
        comments.shorten("issue", extent);
        if let Extent::Prompt(_) = extent {
            comments.fit(ISSUE_COMMENTS);
        }
        Self { issue, comments }
    }

    /// The Markdown, for the same `extent`.
    pub fn render(&self, extent: Extent) -> String {
        let RunIssue { iid, title, description, confidential, .. } = self.issue;
        // A run that 0.1.0 began has stored them whole.
        let (title, description) = (crate::visible::line(title), &crate::visible::description(description));
        let secrecy = confidential.then(|| {
            "This issue is confidential, and the branch and the merge request are not. Keep its details out of code, \
             comments, tests and commit messages."
                .to_owned()
        });
        let comments = self.comments.render("issue");
        paragraphs([
            Some(format!("# Issue #{iid}: {title}")),
            secrecy,
            body(description, ISSUE_TEXT, "issue", extent),
            (!comments.is_empty()).then(|| format!("## Comments on the issue, oldest first\n\n{comments}")),
        ])
    }
}

impl MrBackground {
    /// The merge request with those of its threads that `extent` has room for, still without their hunks.
    pub fn new(
        iid: u64,
        text: MrText,
        discussions: &[Discussion],
        people: &People,
        roles: &Roles,
        extent: Extent,
    ) -> Self {
        let mut edits = discussions.iter().flat_map(|it| &it.notes).filter(|note| note.records(&Change::Edited));
        let hides_no_editor = match text.edit_history {
            EditHistory::Known => true,
            EditHistory::Unknown(editors) => people.trusts_all_from(editors),
        };
        let is_trusted = hides_no_editor
            && edits
                .clone()
                .map(|note| &note.author)
                .chain([&text.author])
                .all(|user| people.is_bot(user) || people.is_trusted(user, roles));
        let mut threads: Vec<_> = discussions.iter().map(|it| Thread::of_discussion(it, people, roles)).collect();
        threads.iter_mut().for_each(|thread| thread.shorten("mr", extent));
        threads.retain(|thread| !thread.comments.is_empty());
        let all = threads.len();
        if let Extent::Prompt(_) = extent {
            threads = thread::fit_all(threads, MR_THREADS);
        }
        // What a request has authorised is the text that its author saw.
        let is_as_shown = people.shown_until.is_none_or(|(id, _)| !edits.any(|note| note.id > id));
        Self { iid, text: (is_trusted && is_as_shown).then_some(text), left_out: all - threads.len(), threads }
    }

    /// The title and the description, unless they are withheld.
    pub fn text(&self) -> Option<&MrText> {
        self.text.as_ref()
    }

    /// The Markdown for a run that follows the one whose merge request this was.
    pub fn render_as_earlier(&self) -> String {
        let intro = "# An earlier run on this issue\n\nThe merge request below was an earlier run's. Unless it was merged, \
                     its change is not in your worktree. Heed what people said there, and answer none of it.";
        format!("{intro}\n\n{}", self.render(Extent::Prompt(&[])))
    }

    /// The [version](description::version) of those, if a reader is shown all of them in a prompt or on a first page.
    pub fn version_shown(&self, extent: Extent, draft_marks: &[&str]) -> Option<String> {
        let room = match extent {
            Extent::Prompt(_) => MR_TEXT,
            Extent::Whole => page::PAGE_BYTES - 1000,
            Extent::Comment(_) => return None,
        };
        self.text()
            .filter(|text| description::words_of(&text.description).len() <= room)
            .map(|text| description::version(text, draft_marks))
    }

    /// The Markdown, for the same `extent`.
    pub fn render(&self, extent: Extent) -> String {
        let iid = self.iid;
        let head = match &self.text {
            Some(MrText { title, description, .. }) => paragraphs([
                Some(format!("# Merge request !{iid}: {title}")),
                body(&description::words_of(description), MR_TEXT, "mr", extent),
            ]),
            None => format!("# Merge request !{iid}\n\n{WITHHELD}"),
        };
        let left_out = (self.left_out > 0).then(|| {
            format!("[{} more threads are left out; read_discussion with on: \"mr\" has them all.]", self.left_out)
        });
        let threads =
            self.threads.iter().map(|thread| Some(format!("{}\n\n{}", thread.heading(), thread.render("mr"))));
        paragraphs([Some(head), left_out].into_iter().chain(threads))
    }
}

fn body(text: &str, limit: usize, on: &str, extent: Extent) -> Option<String> {
    match extent {
        Extent::Comment(_) => None,
        _ if text.trim().is_empty() => Some("It has no description.".into()),
        Extent::Prompt(_) => {
            Some(fenced(&bounded_with(text, limit, &format!("read_discussion with on: \"{on}\" has them"))))
        }
        Extent::Whole => Some(fenced(text)),
    }
}

fn paragraphs(parts: impl IntoIterator<Item = Option<String>>) -> String {
    parts.into_iter().flatten().collect::<Vec<_>>().join("\n\n")
}
