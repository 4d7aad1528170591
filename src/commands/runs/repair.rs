//! `aoc runs rewind` and `aoc runs upgrade`

use std::{path::PathBuf, sync::Arc};

use pinard_daemon::Offline;
use pinard_engine::{Engine, Summary, gather_file};
use pinard_types::{
    SystemClock,
    action::{Action, Rewind, Rewound, Upgrade, Upgraded},
};

use crate::{
    commands::Context,
    failure::{Failure, Outcome},
    link, output,
    run_location::{RunLocation, RunsDir},
    source,
    source::process_file,
};

pub async fn rewind(
    RunLocation { dir, vignoble }: RunLocation,
    to: &str,
    Context { json, .. }: Context<'_>,
) -> Outcome {
    let summary = dir.summary()?;
    let (step, run) = (step_named(&summary, to)?, summary.id);
    let rewound = match &vignoble {
        Some(vignoble) if pinard_daemon::is_running(vignoble) => {
            link::act_in(vignoble, Action::Rewind(Rewind { run, step })).await?
        }
        _ => {
            let _occupancy = match &vignoble {
                Some(vignoble) => Some(Offline::open(vignoble)?.for_repair(&run).await?),
                None => None,
            };
            let old_journal = Engine::new(Arc::new(SystemClock)).rewind(&dir, step).await?.old_journal;
            Rewound::new(run, step, &old_journal)
        }
    };
    let Rewound { run, step, old_journal } = &rewound;
    output::report(
        json,
        &rewound,
        format!("Rewound {run} to step {step}. The old journal is {}.", dir.path().join(old_journal).display()),
    );
    output::tell(match vignoble {
        Some(_) => "The daemon restores its files and goes on. What was sent to the forge stays.".into(),
        None => format!("Your files are untouched. To go on, repeat `aoc run` with --run-id {run}."),
    });
    Ok(())
}

fn step_named(summary: &Summary, name: &str) -> Outcome<u64> {
    let step = summary.steps.iter().find(|step| name.parse() == Ok(step.number));
    let step = step.or(summary.steps.iter().rfind(|step| step.task == name));
    let missing = || Failure::usage(format!("{0} has no step {name}; `aoc runs show {0}` lists them", summary.id));
    step.map(|step| step.number).ok_or_else(missing)
}

pub async fn upgrade(
    RunLocation { dir, vignoble }: RunLocation,
    file: Option<PathBuf>,
    runs: &RunsDir,
    context: Context<'_>,
) -> Outcome {
    let Context { environment, json } = context;
    let summary = dir.summary()?;
    let run = summary.id;
    let given = file.or(process_file(environment)?).map(|file| gather_file(&file)).transpose()?;
    let engine = Engine::new(Arc::new(SystemClock));
    let changed = match (&vignoble, given) {
        (Some(vignoble), Some(source)) if !pinard_daemon::is_running(vignoble) => {
            let _occupancy = Offline::open(vignoble)?.for_repair(&run).await?;
            engine.upgrade(&dir, source).await
        }
        // Only the daemon can read the repository's default branch.
        (Some(vignoble), source) => {
            Ok(link::act_in::<Upgraded>(vignoble, Action::Upgrade(Upgrade { run: run.clone(), source })).await?.changed)
        }
        (None, Some(source)) => engine.upgrade(&dir, source).await,
        (None, None) => {
            engine
                .upgrade(&dir, source::find(&source::origin(&dir).unwrap_or(summary.process), environment)?.source)
                .await
        }
    };
    let changed = changed.map_err(|error| Failure::failed(error.with_remedy(&dir, &runs.as_option())))?;
    let text = if changed { "replays its journal, and takes the old one's place" } else { "is the one that it has" };
    output::report(json, &Upgraded { changed }, format!("The process for {run} {text}."));
    Ok(())
}
