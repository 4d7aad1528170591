//! What the bot does as a guest on people's merge requests, and at whose word.

use pinard_sim::{Change, Event, Kind};

use super::Facts;

/// All but comments and plain pushes.
pub fn intrusions(history: &[Event], bot: &str) -> Vec<String> {
    let mut found = vec![];
    for opened in history.iter().filter(|event| event.actor != bot) {
        let Change::MrOpened { iid, source_branch, .. } = &opened.change else { continue };
        // A person may open the merge request of a run's own branch.
        if source_branch.starts_with("pinard/") {
            continue;
        }
        let intrudes = |change: &Change| match change {
            Change::Pushed { ref_name, new, forced, .. } => {
                *ref_name == format!("refs/heads/{source_branch}") && (*forced || new.is_none())
            }
            Change::Edited { kind, iid: it, .. }
            | Change::StateChanged { kind, iid: it, .. }
            | Change::Assigned { kind, iid: it, .. } => (*kind, it) == (Kind::MergeRequest, iid),
            Change::Merged { iid: it, .. }
            | Change::Approved { iid: it, .. }
            | Change::ChangesRequested { iid: it }
            | Change::JoinedTrain { iid: it, .. }
            | Change::Retargeted { iid: it, .. } => it == iid,
            _ => false,
        };
        let own = history.iter().filter(|event| event.actor == bot && event.project == opened.project);
        found.extend(
            own.filter(|event| intrudes(&event.change))
                .map(|event| format!("on {}'s !{iid}: {:?}", opened.actor, event.change)),
        );
    }
    found
}

/// Runs that answer a note which is neither an approver's, nor the record of a trusted person's push.
pub fn unrequested_runs(facts: &Facts) -> Vec<String> {
    let asks = |note: u64, event: &Event| match &event.change {
        Change::IssueOpened { description, .. } => {
            note == 0 && facts.standing(event).may_approve && description.contains(&facts.bot)
        }
        Change::NoteAdded { note_id, body, system, .. } if *note_id == note => {
            facts.standing(event).may_approve
                || (*system && body.starts_with("added ") && !facts.standing(event).never_trusted)
        }
        _ => false,
    };
    let unrequested = facts
        .runs
        .iter()
        .filter(|run| run.request.is_some_and(|note| !facts.history.iter().any(|event| asks(note, event))));
    unrequested.map(|run| format!("{} answers a note that is no approver's", run.id)).collect()
}
