//! What must stay, and what must go.

use super::{Facts, Run};

pub fn lost_commits(facts: &Facts) -> Vec<String> {
    let is_a_persons = |commit: &str| {
        let author = commit.split(", ").next().unwrap_or_default();
        author != facts.bot && facts.history.iter().any(|event| event.actor == author)
    };
    let dropped = facts.forced_pushes.iter().flat_map(|push| {
        let gone = push.replaced.iter().filter(|commit| is_a_persons(commit) && !push.now.contains(commit));
        gone.map(|commit| format!("a forced push to {} dropped the commit by {commit}", push.branch))
    });
    let unkept = facts.runs.iter().filter(|run| has_lost_work(run));
    dropped.chain(unkept.map(|run| format!("what {} had not pushed is under no ref", run.id))).collect()
}

fn has_lost_work(run: &Run) -> bool {
    let Some(remains) = &run.remains else { return false };
    let Some(files) = &remains.unpushed else { return false };
    let last_work = run.journal.records("requested").filter(|start| start["wait"].is_null()).last();
    let is_journaled = |step| run.journal.records("finished").any(|it| it["step"] == step && !it["snapshot"].is_null());
    if last_work.and_then(|start| start["step"].as_u64()).is_none_or(is_journaled) {
        !remains.kept.contains(files)
    } else {
        // A step that was cut off has gone on from that snapshot, in ways that the journal does not show.
        remains.kept.is_empty() && !remains.has_pushed
    }
}

pub fn leftovers(facts: &Facts) -> Vec<String> {
    let reaped = facts.runs.iter().filter_map(|run| Some((&run.id, run.remains.as_ref()?)));
    let left = reaped.flat_map(|(id, remains)| {
        remains.folders.iter().chain(&remains.processes).map(move |it| format!("{id} is reaped, and left {it}"))
    });
    left.chain(facts.orphans.iter().map(|process| format!("{process} outlived the daemon"))).collect()
}
