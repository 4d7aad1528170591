//! What operators can look at.

use std::{
    collections::BTreeMap,
    fs,
    fs::File,
    io,
    io::{BufRead, BufReader, Seek, SeekFrom},
    path::Path,
};

use jiff::{ToSpan, tz::TimeZone};
use pinard_config::read_parcelles;
use pinard_engine::{StepKind, StepSummary};
use pinard_policy::route::Parcelle;
use pinard_runner::{Context, Error, Result};
use pinard_types::{
    RunId, Status,
    action::{
        DaySpending, Diff, Events, GetEvents, GetSpending, Inspected, ListWorkers, ParcelleInfo, Parcelles,
        ReadTranscript, Spending, StepInfo, TranscriptLine, TranscriptPage, Workers,
    },
};

const MOST_STEPS: usize = 200;
const LONGEST_RESULT: usize = 2000;
const LONGEST_PATCH: usize = 400_000;
const PAGE_BYTES: u64 = 1 << 20;

pub(crate) fn workers(status: Status, ListWorkers { parcelle, all }: ListWorkers) -> Workers {
    let Status { mut runs, issues: waiting_issues, workers, paused, problems, .. } = status;
    runs.retain(|run| (all || run.ending.is_none()) && parcelle.as_ref().is_none_or(|name| run.parcelle == *name));
    Workers { runs, waiting_issues, workers, paused, problems }
}

/// Those that have a file, those that are a vigne's own, and those that only a label has named.
pub(crate) fn parcelles(context: &Context) -> Result<Parcelles> {
    let vignes: BTreeMap<_, _> =
        context.settings().config.vignes.values().map(|it| (it.name.to_string(), it.repo.clone())).collect();
    let bare =
        |name: &str, vigne: &str| ParcelleInfo { name: name.into(), project: Some(vigne.into()), ..Default::default() };
    let mut all: BTreeMap<_, _> = vignes.keys().map(|name| (name.clone(), bare(name, name))).collect();
    for Parcelle { name, project, archived, target_branch, issues } in read_parcelles(&context.vignoble, &mut vec![])? {
        let project = project.or(vignes.contains_key(&name).then(|| name.clone()));
        all.insert(name.clone(), ParcelleInfo { name, project, archived, target_branch, issues, live_runs: vec![] });
    }
    for run in context.store.read(|state| state.unreaped_runs())? {
        all.entry(run.parcelle().into())
            .or_insert_with(|| bare(run.parcelle(), run.vigne()))
            .live_runs
            .push(run.id().clone());
    }
    Ok(Parcelles { parcelles: all.into_values().collect(), vignes })
}

pub(crate) fn events(context: &Context, GetEvents { run, limit }: GetEvents) -> Result<Events> {
    run.as_ref().map(|id| context.run(id)).transpose()?;
    Ok(Events { events: context.store.read(|state| state.last_events(run.as_ref(), limit.unwrap_or(20).min(500)))? })
}

pub(crate) fn spending(context: &Context, GetSpending { days }: GetSpending) -> Result<Spending> {
    let (today, count) = (TimeZone::UTC.to_datetime(context.clock.now()).date(), days.unwrap_or(14).clamp(1, 366));
    let first = today.saturating_sub(i32::from(count - 1).days());
    let (spent, by_model) =
        context.store.read(|state| Ok((state.spending(first, today)?, state.usage_by_day(first, today)?)))?;
    let of_day = |day| {
        let spent = || spent.iter().filter(move |it| it.day == day);
        DaySpending {
            day,
            by_vigne: spent().filter_map(|it| Some((it.vigne.clone()?, it.tokens))).collect(),
            conductor: spent().find(|it| it.vigne.is_none()).map_or(0, |it| it.tokens),
            by_model: by_model.iter().filter(|(of, _)| *of == day).map(|(_, usage)| usage.clone()).collect(),
        }
    };
    Ok(Spending { days: first.series(1.day()).take(count.into()).map(of_day).collect() })
}

pub(crate) fn inspect(context: &Context, id: &RunId) -> Result<Inspected> {
    let run = context.run(id)?;
    let dir = context.run_dir(&run);
    let steps = if dir.exists() { dir.summary()?.steps } else { vec![] };
    let steps = steps[steps.len().saturating_sub(MOST_STEPS)..].iter().map(step_info).collect();
    Ok(Inspected { status: run.status(context.mr_of(&run)?.as_ref()), steps })
}

fn step_info(step: &StepSummary) -> StepInfo {
    let (state, result) = match &step.result {
        Some(Ok(event)) if step.kind == StepKind::Event => ("done", event["type"].as_str().map(str::to_owned)),
        Some(Ok(value)) => ("done", Some(value.to_string())),
        Some(Err(message)) => ("failed", Some(message.clone())),
        None => (if step.cancelled { "cancelled" } else { "pending" }, None),
    };
    StepInfo {
        number: step.number,
        title: step.title.clone().unwrap_or(step.task.clone()),
        kind: step.kind.to_string(),
        state: state.into(),
        attempts: step.attempts,
        started_at: step.started_at,
        finished_at: step.finished_at,
        tokens: step.usage.total(),
        result: result.map(|text| text[..text.floor_char_boundary(LONGEST_RESULT)].to_owned()),
    }
}

pub(crate) async fn diff(context: &Context, id: &RunId) -> Result<Diff> {
    let run = context.run(id)?;
    let (Some(base), Some(snapshot)) = (run.base(), run.snapshot()) else { return Ok(Diff::default()) };
    let repository = context.repository(run.vigne())?;
    let mirror = repository.mirror().await?;
    // Against the target, what the run has taken in from it is left out. Once merged, nothing would be left.
    let mut patch = match mirror.remote_tip(run.target()).await? {
        Some(tip) if !mirror.is_ancestor(&snapshot.head, &tip).await? => mirror.diff(&tip, &snapshot.state).await?,
        _ => mirror.diff(base, &snapshot.state).await?,
    };
    let truncated = patch.len() > LONGEST_PATCH;
    patch.truncate(patch.floor_char_boundary(LONGEST_PATCH));
    Ok(Diff { patch, truncated })
}

/// The cursor holds how much of each attempt's file has been read.
pub(crate) fn transcript(context: &Context, ReadTranscript { run, after }: ReadTranscript) -> Result<TranscriptPage> {
    let folder = context.run_dir(&context.run(&run)?).path().join("transcripts");
    let attempt = |entry: fs::DirEntry| {
        let name = entry.file_name().into_string().ok()?;
        let (step, attempt) = name.strip_suffix(".jsonl")?.split_once('-')?;
        Some((step.parse::<u64>().ok()?, attempt.parse::<u32>().ok()?))
    };
    let mut attempts: Vec<_> = fs::read_dir(&folder).into_iter().flatten().flatten().filter_map(attempt).collect();
    attempts.sort_unstable();
    let (mut page, mut room) = (TranscriptPage { lines: vec![], cursor: after }, PAGE_BYTES);
    for (step, attempt) in attempts {
        let (name, path) = (format!("{step}-{attempt}"), folder.join(format!("{step}-{attempt}.jsonl")));
        let lines =
            read_on(&path, page.cursor.entry(name).or_default(), &mut room).map_err(|it| Error::io(&path, it))?;
        page.lines.extend(lines.into_iter().map(|line| TranscriptLine { step, attempt, ..line }));
    }
    Ok(page)
}

/// The whole lines from `offset` on, until `room` is used up.
fn read_on(path: &Path, offset: &mut u64, room: &mut u64) -> io::Result<Vec<TranscriptLine>> {
    let (mut file, mut lines, mut line) = (BufReader::new(File::open(path)?), vec![], vec![]);
    file.seek(SeekFrom::Start(*offset))?;
    while *room > 0 && file.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
        (*offset, *room) = (*offset + line.len() as u64, room.saturating_sub(line.len() as u64));
        lines.extend(serde_json::from_slice::<TranscriptLine>(&std::mem::take(&mut line)));
    }
    Ok(lines)
}
