//! Measures a real daemon with many waiting runs. `scripts/bench-scale` runs it, and docs/reference/performance.md has the method.

mod daemon;
mod finished;
mod measure;
mod proc;
mod report;
mod world;

use std::{
    env,
    path::Path,
    process::ExitCode,
    time::{Duration, Instant},
};

use world::World;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// How long to wait for anything, even on a busy machine.
const PATIENCE: Duration = Duration::from_mins(15);

#[tokio::main]
async fn main() -> ExitCode {
    // `cargo test --all-targets` and `cargo bench` run it too, and name no binary.
    let Some(aoc) = env::args().skip(1).find(|argument| !argument.starts_with('-')) else {
        eprintln!("Nothing was measured: run scripts/bench-scale.");
        return ExitCode::SUCCESS;
    };
    match run(Path::new(&aoc)).await {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::from(2)
        }
    }
}

/// Whether every target is met.
async fn run(aoc: &Path) -> Result<bool> {
    let (vignes, files) = (number("SCALE_VIGNES", 100)?, number("SCALE_FILES", 5000)?);
    let (few, many) = (number("SCALE_FEW", 100)?, number("SCALE_MANY", 1000)?);
    let (polls, issues) = (number("SCALE_POLLS", 3)?, number("SCALE_ISSUES", 3)?);
    if few >= many {
        return Err("SCALE_FEW must be less than SCALE_MANY".into());
    }
    let began = Instant::now();
    let tell = |what: String| eprintln!("{:>4} s  {what}", began.elapsed().as_secs());

    tell("Copying a finished run".into());
    let counts = [200, number("SCALE_FINISHED", 20_000)?.max(201)];
    let costs = finished::costs(&World::new(&aoc.canonicalize()?, 1, 1).await?, counts).await?;
    let finished_are_cheap = report::print_finished(counts, costs);

    tell(format!("Making {vignes} vignes, and one of {files} files"));
    let mut world = World::new(&aoc.canonicalize()?, vignes, files).await?;
    let mut stage = async |runs| -> Result<_> {
        tell(format!("Growing to {runs} runs"));
        world.grow_to(runs).await?;
        tell("Restarting, and then idling".into());
        measure::restart_and_idle(&world, polls).await
    };
    let (small, daemon) = stage(few).await?;
    daemon.stop().await?;
    let (large, mut daemon) = stage(many).await?;
    tell(format!("Assigning {issues} issue(s), one for each poll"));
    let first_call = measure::first_call(&world, &mut daemon, issues).await?;
    daemon.stop().await?;
    tell("Done".into());
    Ok(report::print(&small, &large, &first_call) && finished_are_cheap)
}

fn number(variable: &str, default: usize) -> Result<usize> {
    let Ok(text) = env::var(variable) else { return Ok(default) };
    Ok(text.parse().ok().filter(|number| *number > 0).ok_or(format!("{variable} must be a number above 0"))?)
}
