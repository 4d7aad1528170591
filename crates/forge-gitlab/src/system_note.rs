//! GitLab's records of changes. The API gives them no type, only English text.

use pinard_forge::Change;

/// What a system note records. Titles are quoted in these notes, so only their beginnings can be believed.
pub(crate) fn change(body: &str) -> Change {
    let body = body.trim_start().trim_start_matches("<p>").trim_start_matches("<div>");
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| body.starts_with(prefix));
    if starts(&["assigned to ", "unassigned "]) {
        let (added, removed) = match body.strip_prefix("unassigned ") {
            Some(removed) => ("", removed),
            None => body.split_once(" and unassigned ").unwrap_or((body, "")),
        };
        Change::Assigned { added: usernames(added), removed: usernames(removed) }
    // An edit that also ticks a checkbox is recorded only as the tick.
    } else if starts(&["changed the description", "changed title", "marked the checklist item", "marked the task"]) {
        Change::Edited
    } else if starts(&["moved from ", "cloned from "]) {
        Change::Copied
    } else if starts(&["approved this merge request"]) {
        Change::Approved
    } else if starts(&["unapproved this merge request"]) {
        Change::Unapproved
    } else if starts(&["reset approvals from "]) {
        Change::ApprovalsReset(usernames(body))
    } else if starts(&["requested changes"]) {
        Change::ChangesRequested
    } else if starts(&["requested review from "]) {
        Change::ReviewRequested(usernames(body.split(" and removed review request ").next().unwrap_or_default()))
    } else if starts(&["bypassed reviews on ", "removed the bypass on "]) {
        Change::ReviewsBypassed(starts(&["bypassed"]))
    } else if let Some(rest) = body.strip_prefix("removed this merge request from the merge train") {
        let reason = rest.strip_prefix(" because ").and_then(|reason| reason.split(" [Learn more]").next());
        Change::LeftTrain(reason.map(|reason| reason.trim_end_matches('.').to_owned()))
    } else if starts(&["changed target branch", "deleted the `", "changed automatically target branch"]) {
        Change::Retargeted
    } else {
        let counted = body.strip_prefix("added ").map(|rest| rest.trim_start_matches(|c: char| c.is_ascii_digit()));
        if counted.is_some_and(|rest| rest.starts_with(" commit")) { Change::Pushed } else { Change::Other }
    }
}

fn usernames(text: &str) -> Vec<String> {
    text.split([' ', ',', '\n']).filter_map(|word| word.strip_prefix('@')).map(Into::into).collect()
}
