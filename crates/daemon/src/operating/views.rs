//! What operators can look at.

use std::{
    collections::BTreeMap,
    fs,
    fs::File,
    io,
    io::{BufRead, BufReader, Seek, SeekFrom},
    path::Path,
};

use pinard_config::read_parcelles;
use pinard_policy::route::Parcelle;
use pinard_runner::{Context, Error, Result};
use pinard_types::{
    Status,
    action::{
        Events, GetEvents, GetSpending, ListWorkers, ParcelleInfo, Parcelles, ReadTranscript, Spending, TranscriptLine,
        TranscriptPage, Workers,
    },
};

use crate::status;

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
    Ok(context.store.read(|state| {
        let mut days = status::days(state, days.unwrap_or(status::DAYS).clamp(1, 366), context.clock.now())?;
        let span = days.first().zip(days.last());
        for (of, usage) in span.map_or(Ok(vec![]), |(first, last)| state.usage_by_day(first.day, last.day))? {
            days.iter_mut().filter(|it| it.day == of).for_each(|day| day.by_model.push(usage.clone()));
        }
        Ok(Spending { days })
    })?)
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
