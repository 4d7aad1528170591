//! What may happen only once.

use std::collections::{BTreeMap, BTreeSet};

use pinard_sim::{Change, Kind};

use super::{Facts, Item};

pub fn second_mrs(facts: &Facts) -> Vec<String> {
    let mut branches = BTreeSet::new();
    let seconds = facts.by_the_bot().filter_map(|event| match &event.change {
        Change::MrOpened { iid, source_branch, .. } if !branches.insert((event.project, source_branch)) => {
            Some(format!("!{iid} is a second merge request from {source_branch}"))
        }
        _ => None,
    });
    seconds.collect()
}

/// A note that somebody deleted may be written again.
pub fn repeated_notes(facts: &Facts) -> Vec<String> {
    let mut written = BTreeSet::new();
    let repeats = facts.by_the_bot().filter_map(|event| {
        let Change::NoteAdded { kind, iid, note_id, body, system: false, .. } = &event.change else { return None };
        let marker = body.rsplit_once("<!-- pinard:").map(|(_, marker)| marker);
        let identity = if body.starts_with("**Pinard") { "the status note" } else { marker? };
        let is_new =
            is_deleted(facts, *note_id) || written.insert((event.project, *kind == Kind::Issue, iid, identity));
        (!is_new).then(|| format!("{kind:?} {iid} got this note twice: {body}"))
    });
    repeats.collect()
}

pub fn misdelivered_reviews(facts: &Facts) -> Vec<String> {
    let results = facts.runs.iter().flat_map(|run| run.journal.records("finished")).map(|record| &record["result"]);
    let reviews = results.filter(|result| result["type"] == "review_comment");
    let notes = reviews.filter_map(|review| review["notes"].as_array()).flatten();
    let (mut delivered, mut breaches) = (BTreeSet::new(), vec![]);
    let mut last_texts = BTreeMap::new();
    for (id, text) in notes.filter_map(|note| Some((note["note_id"].as_u64()?, &note["body"]))) {
        delivered.insert(id);
        breaches.extend((last_texts.insert(id, text) == Some(text)).then(|| format!("note {id} was delivered twice")));
    }

    let merged = facts.merges().map(|(index, mr)| (mr, facts.known_before(index)));
    let owed: BTreeSet<_> =
        merged.chain(facts.idle.iter().copied()).flat_map(|(mr, known)| trusted_comments(facts, mr, known)).collect();
    let missing = owed.difference(&delivered).filter(|id| !facts.internal_notes.contains(id));
    breaches.extend(missing.map(|id| format!("note {id} was never delivered")));
    breaches
}

fn trusted_comments(facts: &Facts, mr: Item, known: usize) -> impl Iterator<Item = u64> {
    let trusted = facts.history[..known]
        .iter()
        .filter(|event| facts.standing(event).always_trusted && !super::merges::is_override(facts, event));
    let is_an_order = |body: &str| {
        ["stop", "retry", "answer", "continue"].iter().any(|it| body.starts_with(&format!("@{} {it}", facts.bot)))
    };
    trusted.filter_map(move |event| match event.change {
        Change::NoteAdded { kind: Kind::MergeRequest, iid, note_id, system: false, ref body, .. }
            if !is_an_order(body) =>
        {
            ((event.project, iid) == mr && !is_deleted(facts, note_id)).then_some(note_id)
        }
        _ => None,
    })
}

fn is_deleted(facts: &Facts, note: u64) -> bool {
    facts.history.iter().any(|event| matches!(event.change, Change::NoteDeleted { note_id, .. } if note_id == note))
}

pub fn repeated_tasks(facts: &Facts) -> Vec<String> {
    let mut breaches = vec![];
    for run in &facts.runs {
        let mut finished = BTreeSet::new();
        for record in &run.journal.0 {
            let Some(step) = record["step"].as_u64() else { continue };
            let is_repeat = match record["type"].as_str() {
                Some("requested") => finished.contains(&step),
                Some("finished") => !finished.insert(step),
                _ => false,
            };
            breaches.extend(is_repeat.then(|| format!("step {step} of {} went on after it had finished", run.id)));
        }
    }
    breaches
}
