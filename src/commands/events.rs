//! `aoc events`

use std::time::Duration;

use console::style;
use pinard_config::Vignoble;
use pinard_daemon::Offline;
use pinard_types::{Control, Event, EventPage, RunId};

use super::Context;
use crate::{failure::Outcome, link, output};

#[derive(clap::Args)]
pub struct Args {
    /// Go on printing new events, across restarts of the daemon
    #[arg(short, long)]
    follow: bool,
}

impl Args {
    pub(super) async fn run(self, Context { environment, json }: Context<'_>) -> Outcome {
        let vignoble = Vignoble::find(environment)?;
        let (mut cursor, mut wait) = (0, Duration::ZERO);
        loop {
            let page = next_page(&vignoble, cursor, wait).await?;
            for event in &page.events {
                output::report(json, event, line(event));
            }
            if page.events.is_empty() && !self.follow {
                return Ok(());
            }
            cursor = page.cursor;
            wait = if page.events.is_empty() { Duration::from_secs(30) } else { Duration::ZERO };
        }
    }
}

/// From the daemon, or from its database when it is away.
async fn next_page(vignoble: &Vignoble, after: u64, wait: Duration) -> Outcome<EventPage> {
    if let Ok(Some(daemon)) = link::daemon(vignoble).await
        && let Ok(page) = daemon.events(after, wait).await
    {
        return Ok(page);
    }
    tokio::time::sleep(wait.min(Duration::from_secs(1))).await;
    Ok(Offline::open(vignoble)?.events(after)?)
}

fn line(event: &Event) -> String {
    let time = output::local_time(event.timestamp);
    let subject = event.run.as_ref().map_or(event.project.as_str(), RunId::as_str);
    format!(
        "{}  {:<20}  {}  {}",
        style(time).dim(),
        event.kind.name(),
        style(subject).bold(),
        output::brief(&event.message, 200)
    )
}
