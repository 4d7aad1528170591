//! The measurements.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use pinard_sim::{Discussable, IssueRef};
use pinard_types::Status;
use tokio::time::{sleep, timeout};

use crate::{
    PATIENCE, Result,
    daemon::Daemon,
    world::{AGE, LARGE, World, live, tended},
};

/// The default interval.
const POLL: Duration = Duration::from_secs(30);
const BETWEEN_LOOKS: Duration = Duration::from_millis(100);
const LOOK: Duration = Duration::from_millis(500);
/// One restart's CPU time varies by more than the room that its target leaves, so the median one counts.
const RESTARTS: usize = 3;

/// What one size of world costs.
pub struct Costs {
    pub runs: usize,
    pub restart: Restart,
    pub idle: Idle,
    pub status: Duration,
    pub peak_megabytes: f64,
}

/// The times count from the start of the process.
pub struct Restart {
    pub ready: Duration,
    /// Until the first poll is over, and the journals are checked.
    pub caught_up: Duration,
    /// Until then.
    pub cpu: Duration,
}

pub struct Idle {
    /// Of one core.
    pub percent: f64,
    pub requests_a_poll: f64,
    pub megabytes: f64,
    /// Those that ended meanwhile count as one.
    pub children: usize,
}

/// Starts a daemon on the runs that the last one left, and leaves it running.
pub async fn restart_and_idle(world: &World, polls: usize) -> Result<(Costs, Daemon)> {
    let (first, mut daemon) = restart(world).await?;
    let (mut restarts, mut peak) = (vec![first], 0.0);
    while restarts.len() < RESTARTS {
        peak = daemon.process.megabytes("VmHWM")?.max(peak);
        daemon.stop().await?;
        let another;
        (another, daemon) = restart(world).await?;
        restarts.push(another);
    }
    restarts.sort_by_key(|restart| restart.cpu);
    let ready = restarts.iter().map(|restart| restart.ready).max().unwrap_or_default();
    let restart = Restart { ready, ..restarts.swap_remove(RESTARTS / 2) };

    let idle = idle(world, &daemon, polls).await?;
    let status = status(world).await?;

    let after = daemon.until("the status", LOOK, |_, status| Some(status)).await?;
    if tended(&after) != world.runs || !after.problems.is_empty() {
        return Err(format!("{} of {} runs still wait: {:?}", tended(&after), world.runs, after.problems).into());
    }
    let peak_megabytes = daemon.process.megabytes("VmHWM")?.max(peak);
    Ok((Costs { runs: world.runs, restart, idle, status, peak_megabytes }, daemon))
}

/// Leaves the daemon running, after its second poll.
async fn restart(world: &World) -> Result<(Restart, Daemon)> {
    // It is the newest issue of the last vigne, so no order of reading favours it.
    let last = (0..world.projects.len()).max_by_key(usize::to_string).unwrap_or_default();
    let issue = world.assign_issue(&world.projects[last]).await?;
    let mut daemon = Daemon::start(world)?;
    let has_new_run = |daemon: &Daemon, status| (live(&status).count() > world.runs).then(|| daemon.started.elapsed());
    let ready = daemon.until("the new issue's run", BETWEEN_LOOKS, has_new_run).await?;
    // Asking for a longer status for a longer time would itself cost the daemon more than linearly.
    daemon.until_it_logs("checked the journals", BETWEEN_LOOKS).await?;
    let polled = |daemon: &Daemon, status: Status| status.polled_at.map(|_| daemon.started.elapsed());
    let caught_up = daemon.until("the first poll", LOOK, polled).await?;
    let restart = Restart { ready, caught_up, cpu: daemon.process.cpu()? };

    // A merge request is read once more after its run's journal was checked.
    world.owner.closes(&issue).await?;
    let now = Some(Timestamp::now());
    let is_calm = |status: Status| status.polled_at > now && live(&status).count() == world.runs;
    daemon.until("the second poll", LOOK, |_, status| is_calm(status).then_some(())).await?;
    Ok((restart, daemon))
}

async fn idle(world: &World, Daemon { process, .. }: &Daemon, polls: usize) -> Result<Idle> {
    let requests = world.gitlab.requests().len();
    let (began, cpu, faults) = (Instant::now(), process.cpu()?, process.page_faults_of_children()?);
    sleep(POLL * u32::try_from(polls)?).await;
    Ok(Idle {
        percent: 100.0 * (process.cpu()? - cpu).div_duration_f64(began.elapsed()),
        requests_a_poll: (world.gitlab.requests().len() - requests) as f64 / polls as f64,
        megabytes: process.megabytes("VmRSS")?,
        children: process.living_children()? + usize::from(process.page_faults_of_children()? != faults),
    })
}

/// The median time of the whole command.
pub async fn status(world: &World) -> Result<Duration> {
    let mut times = vec![];
    for _ in 0..21 {
        let began = Instant::now();
        if !world.aoc("status").status().await?.success() {
            return Err("`aoc status` failed".into());
        }
        times.push(began.elapsed());
    }
    times.sort();
    Ok(times[times.len() / 2])
}

/// For each of that many issues, the time from the list that shows it to the first model call. The shortest is first.
pub async fn first_call(world: &World, daemon: &mut Daemon, issues: usize) -> Result<Vec<Duration>> {
    let mut times = vec![];
    for _ in 0..issues {
        let calls = world.model.requests().len();
        let issue = world.assign_issue(&world.large).await?;
        let called = world.model.until(|| (world.model.requests().len() > calls).then(Timestamp::now));
        let called = timeout(PATIENCE, called).await.map_err(|_| "the model was never called")?;
        times.push(called.duration_since(listed_at(world, &issue).ok_or("no list showed the issue")?).try_into()?);
        let has_ended = |_: &Daemon, status| live(&status).all(|run| run.project != LARGE).then_some(());
        daemon.until("the run to end", LOOK, has_ended).await?;
    }
    times.sort();
    Ok(times)
}

/// When GitLab answered for the last page of the list that led the daemon to the issue.
fn listed_at(world: &World, issue: &IssueRef) -> Option<Timestamp> {
    let (requests, path) = (world.gitlab.requests(), format!("{}/", issue.api_path()));
    let first_read = requests.iter().position(|request| request.path.starts_with(&path))?;
    Some(requests[..first_read].iter().rfind(|request| request.path == "/issues")?.time + AGE)
}
