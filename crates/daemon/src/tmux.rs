//! With `tmux: true`, a tmux session for each live run, which shows `aoc attach`.

use std::{collections::HashSet, env, ffi::OsStr, path::Path, process::Stdio, time::Duration};

use pinard_runner::{Context, Error, Result};
use pinard_types::RunId;
use tokio::process::Command;

/// All that tmux is given of the daemon's variables, since its server keeps them for every window.
const PASSED: [&str; 6] = ["HOME", "PATH", "LANG", "TERM", "TMUX_TMPDIR", "PINARD_CREDENTIALS"];
const TIME_LIMIT: Duration = Duration::from_secs(10);

/// Opens a session for each new run, and closes it at the end. One that a person closes stays closed until the daemon restarts.
pub(crate) async fn forever(context: &Context) {
    let (program, mut commits) = (env::current_exe().unwrap_or("aoc".into()), context.commits());
    let mut opened = HashSet::new();
    loop {
        let wanted =
            if context.settings().config.tmux { open_all(context, &program, &mut opened).await } else { Ok(()) };
        context.report("tmux", wanted);
        // Commits come in bursts. The wait fails only when the sender is gone, and the context holds that.
        let _ = commits.changed().await;
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
}

async fn open_all(context: &Context, program: &Path, opened: &mut HashSet<RunId>) -> Result<()> {
    let runs = context.store.read(|state| state.unreaped_runs())?;
    let ended: Vec<_> = opened.extract_if(|id| runs.iter().all(|run| run.id() != id)).collect();
    for id in ended {
        // `aoc attach` may have ended it already, by ending with the run.
        let _ = tmux(context, &["kill-session", "-t", &format!("={}", session(&id))].map(OsStr::new)).await;
    }
    for id in runs.iter().filter(|run| run.is_live()).map(|run| run.id().clone()) {
        if opened.contains(&id) {
            continue;
        }
        let name = session(&id);
        let args = ["new-session", "-d", "-s", &name, "--"].map(OsStr::new);
        match tmux(context, &[&args[..], &[program.as_os_str(), "attach".as_ref(), id.as_str().as_ref()]].concat())
            .await
        {
            Err(error) if !error.to_string().contains("duplicate session") => return Err(error),
            _ => opened.insert(id),
        };
    }
    Ok(())
}

/// To tmux, a dot in a name means a pane.
fn session(run: &RunId) -> String {
    run.as_str().replace('.', "_")
}

async fn tmux(context: &Context, args: &[&OsStr]) -> Result<()> {
    let mut tmux = Command::new("tmux");
    tmux.args(["-L", &format!("pinard-{}", context.vignoble.name())]).args(args).current_dir(&context.vignoble.root);
    tmux.env_clear().envs(PASSED.iter().filter_map(|name| Some((name, env::var_os(name)?))));
    tmux.env("AOC_CONFIG", &context.vignoble.file).stdin(Stdio::null()).kill_on_drop(true);
    let output =
        tokio::time::timeout(TIME_LIMIT, tmux.output()).await.map_err(|_| Error::failed("it does not answer"))?;
    let output = output
        .map_err(|error| Error::failed(format!("it cannot be run ({error}); install it, or say `tmux: false`")))?;
    if output.status.success() { Ok(()) } else { Err(Error::failed(String::from_utf8_lossy(&output.stderr).trim())) }
}
