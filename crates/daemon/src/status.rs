//! Reading the state for people, with or without a daemon.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp, ToSpan};
use pinard_policy::{IssueWatch, Run, Write, texts};
use pinard_runner::{Context, Error, Result};
use pinard_store::Transaction;
use pinard_types::{
    IssueStatus, NeedStatus, RunStatus, Status,
    action::{DaySpending, GetOverview, GetReport, Overview, Report, RunTotals},
};
use serde_json::json;

/// Nothing tells that somebody has mended by hand what an ended run left, so it stops being a need by age.
const NEEDED_FOR: SignedDuration = SignedDuration::from_hours(7 * 24);
/// How many days of spending are shown, unless more are asked for.
pub(crate) const DAYS: u16 = 14;

/// The part of the status that the store holds, with every run on record.
pub(crate) fn status(state: &Transaction, now: Timestamp) -> pinard_store::Result<Status> {
    let status = of_the_live(state, now)?;
    Ok(Status { runs: with_mrs(state, state.runs()?)?, ..status })
}

pub(crate) fn overview(state: &Transaction, asked: &GetOverview, now: Timestamp) -> pinard_store::Result<Overview> {
    let (status, mut totals) = (of_the_live(state, now)?, state.ended_totals()?);
    let (ended, matching) = if asked.filter.trim().is_empty() {
        (with_mrs(state, state.ended_runs(asked.skip, asked.take)?)?, totals.iter().map(|it| it.runs).sum())
    } else {
        let mut all = with_mrs(state, state.ended_runs(0, usize::MAX)?)?;
        all.retain(|run| run.matches(&asked.filter));
        (all.iter().skip(asked.skip).take(asked.take).cloned().collect(), all.len())
    };
    totals.extend(status.runs.iter().map(|run| RunTotals {
        project: run.project.clone(),
        parcelle: run.parcelle.clone(),
        state: run.state,
        is_merged: run.mr_state.as_deref() == Some("merged"),
        runs: 1,
        tokens: run.tokens,
        cost: run.cost,
    }));
    Ok(Overview { status, ended, matching, totals, days: days(state, DAYS, now)? })
}

pub(crate) fn report(state: &Transaction, asked: &GetReport, now: Timestamp) -> pinard_store::Result<Report> {
    let since = asked.since.unwrap_or(now.saturating_sub(SignedDuration::from_hours(30 * 24)).unwrap_or(now));
    let mut models = state.main_models(since)?;
    let outcome = |run: Run| Ok(run.outcome(state.mrs_of(run.id())?.first(), models.remove(run.id().as_str())));
    Ok(pinard_policy::report::of(
        since,
        state.runs_since(since)?.into_iter().map(outcome).collect::<pinard_store::Result<_>>()?,
    ))
}

/// So many days up to today, without their models.
pub(crate) fn days(state: &Transaction, count: u16, now: Timestamp) -> pinard_store::Result<Vec<DaySpending>> {
    let today = pinard_policy::budget::day(now);
    let first = today.saturating_sub(i32::from(count - 1).days());
    let spent = state.spending(first, today)?;
    let of_day = |day| {
        let spent = || spent.iter().filter(move |it| it.day == day);
        DaySpending {
            day,
            by_vigne: spent().filter_map(|it| Some((it.vigne.clone()?, it.tokens))).collect(),
            conductor: spent().find(|it| it.vigne.is_none()).map_or(0, |it| it.tokens),
            cost: spent().map(|it| it.cost).sum(),
            by_model: vec![],
        }
    };
    Ok(first.series(1.day()).take(count.into()).map(of_day).collect())
}

fn with_mrs(state: &Transaction, runs: Vec<Run>) -> pinard_store::Result<Vec<RunStatus>> {
    runs.into_iter().map(|run| Ok(run.status(state.mr_of(run.id())?.as_ref()))).collect()
}

/// The status with the runs that have not ended.
fn of_the_live(state: &Transaction, now: Timestamp) -> pinard_store::Result<Status> {
    let cost_today = days(state, 1, now)?.iter().map(|day| day.cost).sum();
    let mut status =
        Status { paused: state.is_paused()?, tokens_today: state.tokens_today(now)?, cost_today, ..Status::default() };
    for run in [state.runs_left_to_people(now.saturating_sub(NEEDED_FOR).unwrap_or(now))?, state.unreaped_runs()?]
        .into_iter()
        .flatten()
    {
        let mr = state.mr_of(run.id())?;
        let asked = run.open_question().flatten().map_or(Ok(None), |key| state.entry(key))?;
        let question = asked.as_ref().and_then(|entry| match &entry.write {
            Write::Note { body, .. } => Some(texts::asked_in(body)),
            _ => None,
        });
        let brief = run.status(mr.as_ref());
        status.needs.extend(run.need(&brief, mr.as_ref(), question));
        status.runs.extend((!run.is_reaped()).then_some(brief));
    }
    for watch in state.waiting_issues()? {
        let IssueWatch { vigne, iid, title, url, waiting_for, needs_a_person, .. } = watch;
        let issue =
            IssueStatus { project: vigne.into(), iid, title, url, waiting_for: waiting_for.unwrap_or_default() };
        status.needs.extend(needs_a_person.then(|| NeedStatus::of_issue(&issue)));
        status.issues.push(issue);
    }
    // Within a kind the oldest is first, so that a newcomer seldom moves what somebody is reading.
    status.needs.sort_by_key(|need| need.kind);
    Ok(status)
}

/// Brings `.state/mr-watcher.yaml` up to date. Nothing reads it back.
pub(crate) fn write_mr_view(context: &Context) -> Result<()> {
    let mut watched = BTreeMap::new();
    for mr in context.store.read(|state| state.unreaped_mrs())? {
        let repo = context.repository(&mr.vigne).ok().map(|repository| repository.vigne.repo.clone());
        let entry = json!({"project": mr.vigne, "repo": repo, "mr": mr.iid, "state": mr.state(), "pipeline_fail_count": mr.fail_count});
        watched.insert(mr.run, entry);
    }
    let yaml = serde_saphyr::to_string(&json!({"watched": watched})).map_err(Error::failed)?;
    let text = format!("# A view of state.db. Editing it changes nothing.\n{yaml}");
    let (path, draft) = (context.vignoble.state("mr-watcher.yaml"), context.vignoble.state("mr-watcher.tmp"));
    if std::fs::read_to_string(&path).is_ok_and(|current| current == text) {
        return Ok(());
    }
    std::fs::write(&draft, text).and_then(|()| std::fs::rename(&draft, &path)).map_err(|error| Error::io(&path, error))
}
