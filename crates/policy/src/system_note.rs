//! GitLab's records of changes. The API gives them no type, only English text.

use pinard_types::gitlab::Note;

/// The changes that a rule depends on.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Change<'a> {
    /// These usernames became assignees, and those ceased to be.
    Assigned {
        added: Vec<&'a str>,
        removed: Vec<&'a str>,
    },
    /// The title or the description was edited.
    Edited,
    /// The issue was moved or cloned here, perhaps with the notes of its original.
    Copied,
    /// It is written some time after the approval, and bears that later time.
    Approved,
    Unapproved,
    /// A push has removed the approvals of these usernames.
    ApprovalsReset(Vec<&'a str>),
    ChangesRequested,
    /// Requested changes were set aside, or with false made to count again.
    ReviewsBypassed(bool),
    /// It was taken off the merge train: by GitLab, for this reason, or else by the note's author.
    LeftTrain(Option<&'a str>),
    Pushed,
    Retargeted,
}

/// What a note records. Titles are quoted in these notes, so only their beginnings can be believed.
pub(crate) fn change(note: &Note) -> Option<Change<'_>> {
    if !note.system {
        return None;
    }
    let body = note.body.trim_start().trim_start_matches("<p>").trim_start_matches("<div>");
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| body.starts_with(prefix));
    if starts(&["assigned to ", "unassigned "]) {
        let (added, removed) = match body.strip_prefix("unassigned ") {
            Some(removed) => ("", removed),
            None => body.split_once(" and unassigned ").unwrap_or((body, "")),
        };
        Some(Change::Assigned { added: usernames(added), removed: usernames(removed) })
    // An edit that also ticks a checkbox is recorded only as the tick.
    } else if starts(&["changed the description", "changed title", "marked the checklist item", "marked the task"]) {
        Some(Change::Edited)
    } else if starts(&["moved from ", "cloned from "]) {
        Some(Change::Copied)
    } else if starts(&["approved this merge request"]) {
        Some(Change::Approved)
    } else if starts(&["unapproved this merge request"]) {
        Some(Change::Unapproved)
    } else if starts(&["reset approvals from "]) {
        Some(Change::ApprovalsReset(usernames(body)))
    } else if starts(&["requested changes"]) {
        Some(Change::ChangesRequested)
    } else if starts(&["bypassed reviews on ", "removed the bypass on "]) {
        Some(Change::ReviewsBypassed(starts(&["bypassed"])))
    } else if let Some(rest) = body.strip_prefix("removed this merge request from the merge train") {
        let reason = rest.strip_prefix(" because ").and_then(|reason| reason.split(" [Learn more]").next());
        Some(Change::LeftTrain(reason.map(|reason| reason.trim_end_matches('.'))))
    } else if starts(&["changed target branch", "deleted the `", "changed automatically target branch"]) {
        Some(Change::Retargeted)
    } else {
        let counted = body.strip_prefix("added ")?.trim_start_matches(|c: char| c.is_ascii_digit());
        counted.starts_with(" commit").then_some(Change::Pushed)
    }
}

fn usernames(text: &str) -> Vec<&str> {
    text.split([' ', ',', '\n']).filter_map(|word| word.strip_prefix('@')).collect()
}
