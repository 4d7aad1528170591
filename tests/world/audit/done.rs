//! Whether what was called done was green on its target, and whether an agent was sent only after the merge's own failure.

use pinard_sim::{Change, Event, Kind, Status};
use serde_json::Value;

use super::{Facts, Run, pipelines::Pipelines};

pub fn unearned_dones(facts: &Facts) -> Vec<String> {
    let labels = facts.history.iter().enumerate().filter(|(_, event)| event.actor == facts.bot);
    let unearned = labels.filter_map(|(end, event)| {
        let Change::Labelled { kind: Kind::Issue, iid, label, added: true } = &event.change else { return None };
        let runs = facts.runs.iter().filter(|run| label == "done" && run.issue == Some((event.project, *iid)));
        let merges = runs.flat_map(|run| events(run, &["auto_merged", "mr_merged"]));
        let is_before = |mr: &u64| facts.history[..end].iter().any(|it| is_merge(it, event.project, *mr));
        let mr = merges.filter_map(|merge| merge["mr"].as_u64()).filter(is_before).max()?;
        (!was_sound(facts, event.project, mr, end)?)
            .then(|| format!("#{iid} was called done with a target that was not green"))
    });
    unearned.collect()
}

fn events<'a>(run: &'a Run, types: &'a [&str]) -> impl Iterator<Item = &'a Value> {
    let results = run.journal.records("finished").map(|record| &record["result"]);
    results.filter(|result| types.iter().any(|it| result["type"] == *it))
}

fn is_merge(event: &Event, project: u64, mr: u64) -> bool {
    event.project == project && matches!(event.change, Change::Merged { iid, .. } if iid == mr)
}

/// Whether the pipeline of the merge's push had passed at some moment before `end`; none if none came within the grace.
fn was_sound(facts: &Facts, project: u64, mr: u64, end: usize) -> Option<bool> {
    let merge = facts.history.iter().find(|event| is_merge(event, project, mr))?;
    let Change::Merged { target_branch, tip, .. } = &merge.change else { return None };
    let deadline = merge.time + facts.post_merge_grace?;
    let (start, id) = facts.history[..end].iter().enumerate().find_map(|(index, event)| match &event.change {
        Change::Pipeline { id, ref_name, sha, source: "push", .. } if ref_name == target_branch && sha == tip => {
            (event.time < deadline).then_some((index, *id))
        }
        _ => None,
    })?;
    Some((start + 1..=end).filter(|end| !matches!(facts.history[*end].change, Change::FailureHidden { .. })).any(
        |end| {
            let pipelines = Pipelines::after(&facts.history[..end]);
            let pushes = pipelines
                .by_id
                .iter()
                .filter(|(_, it)| (it.project, it.ref_name, it.source) == (project, target_branch, "push"));
            // The next push may cancel it, and then that one's pipeline tests both changes.
            let was_cancelled = pipelines.by_id[&id].status == Status::Canceled;
            let deciding = pushes.map(|(id, _)| *id).max().filter(|_| was_cancelled).unwrap_or(id);
            pipelines.all_are(deciding, &[Status::Success, Status::Skipped, Status::Manual])
        },
    ))
}

pub fn misplaced_blame(facts: &Facts) -> Vec<String> {
    let pipelines = Pipelines::after(&facts.history);
    let failures = facts.runs.iter().flat_map(|run| events(run, &["main_pipeline_failed"]));
    let misplaced = failures.filter_map(|failure| {
        let id = failure["url"].as_str()?.rsplit('/').next()?.parse().ok()?;
        let source = pipelines.by_id.get(&id)?.source;
        (!["push", "external"].contains(&source))
            .then(|| format!("!{} was blamed for a pipeline from {source}", failure["mr"]))
    });
    misplaced.collect()
}
