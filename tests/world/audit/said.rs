//! That what was said arrived, and was taken for what it was.

use pinard_sim::{Change, Event, Kind};
use serde_json::Value;

use super::{Facts, Run};

/// Replies that GitLab never got, and gates that a settled run had not asked about on its issue.
pub fn lost_notes(facts: &Facts) -> Vec<String> {
    let mut breaches = vec![];
    for run in &facts.runs {
        for reply in run.journal.records("requested").filter(|start| start["task"] == "reply") {
            let Some(end) = end_of(run, reply) else { continue };
            let is_posted = |id| facts.history.iter().any(|event| comment(event).is_some_and(|it| it.0 == id));
            let is_lost = end["error"].as_str().is_some_and(|error| error.contains("403"))
                || end["result"]["note_id"].as_u64().is_some_and(|id| !is_posted(id));
            breaches.extend(is_lost.then(|| format!("the reply at step {} of {} is lost", reply["step"], run.id)));
        }
        let unasked = gates(run).filter(|gate| run.issue.is_some() && note_of(facts, run, gate).is_none());
        for gate in unasked.filter(|gate| run.waited_at.contains(&gate["step"])) {
            breaches.push(format!("the gate at step {} of {} has no note", gate["step"], run.id));
        }
    }
    breaches
}

/// Verdicts that rest on a comment from before their gate's note.
pub fn early_answers(facts: &Facts) -> Vec<String> {
    let mut breaches = vec![];
    for run in &facts.runs {
        for gate in gates(run) {
            let Some(by) = end_of(run, gate).and_then(|end| end["result"]["respondedBy"].as_str()) else { continue };
            let order = format!("@{} answer", facts.bot);
            let orders = on_the_issue(facts, run).filter(|(event, _, body)| event.actor == by && body.contains(&order));
            // An operator answers in the owner's name, and leaves no trace in GitLab.
            let Some(last) = orders.map(|(_, id, _)| id).max().filter(|_| !run.had_an_operator) else { continue };
            let retries =
                on_the_issue(facts, run).filter(|(event, _, body)| event.actor == by && body.contains("retry"));
            let last = retries.map(|(_, id, _)| id).fold(last, u64::max);
            if note_of(facts, run, gate).is_none_or(|asked| asked > last) {
                breaches.push(format!("{by} answered before step {} of {} asked", gate["step"], run.id));
            }
        }
    }
    breaches
}

/// Review comments whose last text, by a trusted person, had not reached the run when it was idle or merged.
pub fn lost_edits(facts: &Facts) -> Vec<String> {
    let results = facts.runs.iter().flat_map(|run| run.journal.records("finished")).map(|record| &record["result"]);
    let delivered: Vec<_> = results.filter_map(|result| result["notes"].as_array()).flatten().collect();
    let plain = |text: &str| text.to_lowercase().replace("[x]", "[ ]");
    let merged = facts.merges().map(|(index, mr)| (mr, facts.known_before(index)));
    let mut breaches = vec![];
    for (mr, known) in merged.chain(facts.idle.iter().copied()) {
        for (index, event) in facts.history[..known].iter().enumerate() {
            let Change::NoteEdited { kind: Kind::MergeRequest, iid, note_id, body } = &event.change else { continue };
            let is_overtaken = facts.history[index + 1..].iter().any(|later| {
                matches!(later.change, Change::NoteEdited { note_id: id, .. } | Change::NoteDeleted { note_id: id, .. } if id == *note_id)
            });
            let texts: Vec<_> = delivered.iter().filter(|note| note["note_id"] == *note_id).collect();
            let has_arrived = texts.iter().any(|note| note["body"].as_str().map(plain) == Some(plain(body)));
            let is_owed = (event.project, *iid) == mr && facts.standing(event).always_trusted && !texts.is_empty();
            if is_owed && !is_overtaken && !has_arrived {
                breaches.push(format!("the edit of note {note_id} was never delivered"));
            }
        }
    }
    breaches.sort();
    breaches.dedup();
    breaches
}

fn gates(run: &Run) -> impl Iterator<Item = &Value> {
    let needed_nobody = |start| end_of(run, start).is_some_and(|end| end["result"]["respondedBy"] == "auto-approve");
    run.journal.records("requested").filter(move |start| start["wait"]["gate"].is_object() && !needed_nobody(*start))
}

fn end_of<'a>(run: &'a Run, start: &Value) -> Option<&'a Value> {
    run.journal.records("finished").find(|end| end["step"] == start["step"])
}

fn comment(event: &Event) -> Option<(u64, &str)> {
    let Change::NoteAdded { note_id, body, system: false, .. } = &event.change else { return None };
    Some((*note_id, body))
}

fn on_the_issue<'a>(facts: &'a Facts, run: &Run) -> impl Iterator<Item = (&'a Event, u64, &'a str)> {
    let issue = run.issue;
    let is_there = move |event: &&Event| matches!(event.change, Change::NoteAdded { kind: Kind::Issue, iid, .. } if Some((event.project, iid)) == issue);
    facts.history.iter().filter(is_there).filter_map(|event| comment(event).map(|(id, body)| (event, id, body)))
}

/// Of the gates that begin with the same words, each has the next note with those words.
fn note_of(facts: &Facts, run: &Run, gate: &Value) -> Option<u64> {
    // These characters are posted as they are.
    let opening = |gate: &Value| -> String {
        let question = gate["wait"]["gate"]["question"].as_str().unwrap_or_default().trim();
        question.chars().take_while(|c| !"@\r\n<".contains(*c)).take(200).collect()
    };
    let (words, command) = (opening(gate), format!("aoc answer {} ", run.id));
    let earlier = gates(run).take_while(|other| other["step"] != gate["step"]).filter(|other| opening(other) == words);
    let asks = |body: &str| body.contains(&command) && body.contains(&words);
    let mut notes = on_the_issue(facts, run).filter(|(event, _, body)| event.actor == facts.bot && asks(body));
    notes.nth(earlier.count()).map(|(_, id, _)| id)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{super::Standing, *};
    use crate::world::Journal;

    const ASKING: &str = "Deploy? Run `aoc answer r <option>`.";

    /// The notes get the ids 1, 2 and so on, on issue and merge request 1 of project 1.
    fn facts(kind: Kind, notes: &[(&str, &str)], journal: Value) -> Facts {
        let history = (1..).zip(notes).map(|(note_id, (actor, body))| {
            let (discussion_id, body) = (String::new(), body.to_string());
            let change = Change::NoteAdded { kind, iid: 1, note_id, discussion_id, body, system: false };
            Event { time: Default::default(), project: 1, actor: actor.to_string(), change }
        });
        let journal = Journal(serde_json::from_value(journal).unwrap());
        let runs = vec![Run { id: "r".into(), issue: Some((1, 1)), journal, ..Run::default() }];
        Facts { bot: "pinard".into(), history: history.collect(), runs, ..Facts::default() }
    }

    fn gate(step: u64) -> Value {
        json!({"type": "requested", "step": step, "wait": {"gate": {"question": "Deploy?"}}})
    }

    #[test]
    fn a_gate_that_was_waited_at_needs_its_own_note_and_a_reply_has_to_be_there() {
        for (asked, lost) in [(2, 0), (1, 1)] {
            let mut facts = facts(Kind::Issue, &vec![("pinard", ASKING); asked], json!([gate(1), gate(2)]));
            assert_eq!(lost_notes(&facts).len(), 0, "the note may be on its way");
            facts.runs[0].waited_at.push(json!(2));
            assert_eq!(lost_notes(&facts).len(), lost);
        }
        for (field, end, lost) in
            [("result", json!({"note_id": 1}), 0), ("result", json!({"note_id": 2}), 1), ("error", json!("403"), 1)]
        {
            let journal =
                json!([{"type": "requested", "step": 1, "task": "reply"}, {"type": "finished", "step": 1, field: end}]);
            assert_eq!(lost_notes(&facts(Kind::MergeRequest, &[("pinard", "Done.")], journal)).len(), lost);
        }
    }

    #[test]
    fn an_answer_has_to_follow_the_note_of_its_own_gate() {
        let journal = json!([gate(1), gate(2), {"type": "finished", "step": 2, "result": {"respondedBy": "bob"}}]);
        let (asks, answers) = (("pinard", ASKING), ("bob", "@pinard answer Approve"));
        for (notes, early) in [([asks, asks, answers], 0), ([asks, answers, asks], 1)] {
            assert_eq!(early_answers(&facts(Kind::Issue, &notes, journal.clone())).len(), early);
        }
    }

    #[test]
    fn a_trusted_edit_has_to_arrive() {
        for (texts, lost) in [(&["Tabs", "Spaces"][..], 0), (&["Tabs"], 1)] {
            let delivery = |body| json!({"type": "finished", "result": {"notes": [{"note_id": 1, "body": body}]}});
            let mut facts = facts(Kind::MergeRequest, &[("bob", "Tabs")], texts.iter().map(delivery).collect());
            let change = Change::NoteEdited { kind: Kind::MergeRequest, iid: 1, note_id: 1, body: "Spaces".into() };
            facts.history.push(Event { change, ..facts.history[0].clone() });
            facts.people.insert((1, "bob".into()), Standing { always_trusted: true, ..Standing::default() });
            facts.idle.push(((1, 1), 2));
            assert_eq!(lost_edits(&facts).len(), lost);
        }
    }
}
