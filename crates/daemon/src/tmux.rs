//! With `tmux: true`, a tmux session for each live run, which shows `aoc attach`.

use std::{collections::HashSet, env, ffi::OsStr, path::Path, process::Stdio, sync::Arc, time::Duration};

use pinard_policy::Run;
use pinard_types::RunId;
use tokio::process::Command;

use crate::{
    error::{Error, Result},
    estate::Estate,
};

/// All that tmux is given of the daemon's variables, since its server keeps them for every window.
const PASSED: [&str; 6] = ["HOME", "PATH", "LANG", "TERM", "TMUX_TMPDIR", "PINARD_CREDENTIALS"];
const TIME_LIMIT: Duration = Duration::from_secs(10);

/// Opens a session for each new run. One that a person closes stays closed until the daemon restarts.
pub(crate) async fn forever(estate: &Arc<Estate>) {
    let (program, mut commits) = (env::current_exe().unwrap_or("aoc".into()), estate.commits.subscribe());
    let mut opened = HashSet::new();
    loop {
        let wanted = if estate.current().config.tmux { open_all(estate, &program, &mut opened).await } else { Ok(()) };
        estate.report("tmux", wanted);
        // Commits come in bursts. The wait fails only when the sender is gone, and the estate holds that.
        let _ = commits.changed().await;
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
}

async fn open_all(estate: &Estate, program: &Path, opened: &mut HashSet<RunId>) -> Result<()> {
    let runs = estate.store.read(|state| state.unreaped_runs())?;
    opened.retain(|id| runs.iter().any(|run| run.id == *id));
    for Run { id, .. } in runs.into_iter().filter(Run::is_live) {
        if opened.contains(&id) {
            continue;
        }
        let name = session(&id);
        let args = ["new-session", "-d", "-s", &name, "--"].map(OsStr::new);
        match tmux(estate, &[&args[..], &[program.as_os_str(), "attach".as_ref(), id.as_str().as_ref()]].concat()).await
        {
            Err(error) if !error.to_string().contains("duplicate session") => return Err(error),
            _ => opened.insert(id),
        };
    }
    Ok(())
}

/// Ends the run's session, if it has one. Without the setting, `aoc attach` ends it by ending with the run.
pub(crate) async fn close(estate: &Estate, run: &RunId) {
    if estate.current().config.tmux {
        let _ = tmux(estate, &["kill-session", "-t", &format!("={}", session(run))].map(OsStr::new)).await;
    }
}

/// To tmux, a dot in a name means a pane.
fn session(run: &RunId) -> String {
    run.as_str().replace('.', "_")
}

async fn tmux(estate: &Estate, args: &[&OsStr]) -> Result<()> {
    let mut tmux = Command::new("tmux");
    tmux.args(["-L", &format!("pinard-{}", estate.vignoble.name())]).args(args).current_dir(&estate.vignoble.root);
    tmux.env_clear().envs(PASSED.iter().filter_map(|name| Some((name, env::var_os(name)?))));
    tmux.env("AOC_CONFIG", &estate.vignoble.file).stdin(Stdio::null()).kill_on_drop(true);
    let output =
        tokio::time::timeout(TIME_LIMIT, tmux.output()).await.map_err(|_| Error::failed("it does not answer"))?;
    let output = output
        .map_err(|error| Error::failed(format!("it cannot be run ({error}); install it, or say `tmux: false`")))?;
    if output.status.success() { Ok(()) } else { Err(Error::failed(String::from_utf8_lossy(&output.stderr).trim())) }
}
