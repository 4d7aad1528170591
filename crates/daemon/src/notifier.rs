//! Hands each event that needs a person to the user's `notify` command, in order, also across restarts.

use std::{process::Stdio, time::Duration};

use pinard_runner::{Context, Error, Result};
use pinard_types::Event;
use tokio::{io::AsyncWriteExt, process::Command};

const READER: &str = "notify";
const TIME_LIMIT: Duration = Duration::from_secs(30);
/// The pauses between tries. After the last try the event is passed over, so that it cannot hold up the rest.
const RETRIES: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(10)];

/// A command that was just configured hears of what happens from now on, and not of the whole past.
pub(crate) fn prepare(context: &Context) -> Result<()> {
    context.change(|state| match context.settings().config.notify {
        Some(_) => state.next_event_for(READER).map(drop),
        None => state.forget_reader(READER),
    })
}

pub(crate) async fn forever(context: &Context) {
    let mut commits = context.commits();
    loop {
        let had_one = match &context.settings().config.notify {
            Some(command) => context.report("the event log", next(context, command).await) == Some(true),
            None => false,
        };
        if !had_one {
            // It fails only when the sender is gone, and the context holds that.
            let _ = commits.changed().await;
        }
    }
}

/// Deals with one event, and says whether there was one.
async fn next(context: &Context, command: &str) -> Result<bool> {
    let (Some(event), _) = context.store.write(|state| state.next_event_for(READER))? else { return Ok(false) };
    let mut retries = RETRIES.into_iter();
    while event.kind.needs_a_person()
        && context.report("the notify command", run(context, command, &event).await).is_none()
        && let Some(pause) = retries.next()
    {
        context.clock.sleep(pause).await;
    }
    context.store.write(|state| state.advance_reader(READER, &event.id))?;
    Ok(true)
}

async fn run(context: &Context, command: &str, event: &Event) -> Result<()> {
    let mut shell = Command::new("sh");
    shell.args(["-c", command]).current_dir(&context.vignoble.root).kill_on_drop(true);
    context.settings().credentials.token_variables().for_each(|name| _ = shell.env_remove(name));
    let mut child = shell.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().map_err(Error::failed)?;
    let (stdin, line) = (child.stdin.take(), format!("{}\n", serde_json::json!(event)));
    let finish = async {
        if let Some(mut stdin) = stdin {
            // A command need not read its input.
            let _ = stdin.write_all(line.as_bytes()).await;
        }
        child.wait().await
    };
    match tokio::time::timeout(TIME_LIMIT, finish).await {
        Ok(Ok(status)) if status.success() => Ok(()),
        Ok(Ok(status)) => Err(Error::failed(format!("it ended with {status}; what it said is in the daemon's log"))),
        Ok(Err(error)) => Err(Error::failed(error)),
        Err(_) => Err(Error::failed(format!("it did not end within {}s", TIME_LIMIT.as_secs()))),
    }
}
