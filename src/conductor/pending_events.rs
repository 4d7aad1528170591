//! The events that a conductor has yet to be told of.

use std::{collections::VecDeque, time::Duration};

use console::style;
use pinard_types::{Control, Event, EventPage};
use serde_json::json;

use super::{Toolbox, marking};
use crate::{link, output};

/// Of more than this, the oldest are only counted.
const MOST: usize = 50;
const LONG_POLL: Duration = Duration::from_secs(30);

pub(super) struct PendingEvents<'a> {
    toolbox: &'a Toolbox,
    cursor: u64,
    untold: VecDeque<Event>,
    passed_over: usize,
}

impl<'a> PendingEvents<'a> {
    /// With what has happened since `cursor`. A new conductor has missed nothing.
    pub async fn new(toolbox: &'a Toolbox, cursor: Option<u64>) -> Self {
        let mut pending = Self { toolbox, cursor: cursor.unwrap_or(0), untold: VecDeque::new(), passed_over: 0 };
        pending.catch_up().await;
        if cursor.is_none() {
            (pending.untold, pending.passed_over) = (VecDeque::new(), 0);
        }
        pending
    }

    pub fn cursor(&self) -> u64 {
        self.cursor
    }

    pub fn needs_a_person(&self) -> bool {
        self.untold.iter().any(|event| event.kind.needs_a_person())
    }

    pub async fn catch_up(&mut self) {
        while self.read(Duration::ZERO).await == Some(true) {}
    }

    /// Returns once there is an event that needs a person. The others cost no turn, and wait for the next.
    pub async fn wait_for_urgent(&mut self) {
        while !self.needs_a_person() {
            if self.read(LONG_POLL).await.is_none() {
                // The daemon may be restarting.
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        }
    }

    /// The events as a message for the model. Those that need a person are shown too, whatever it makes of them.
    pub fn take(&mut self) -> Option<String> {
        let (events, older) = (std::mem::take(&mut self.untold), std::mem::take(&mut self.passed_over));
        for event in events.iter().filter(|event| event.kind.needs_a_person()) {
            let line =
                format!("\r{} {}", style(event.kind.name()).for_stderr().yellow(), output::brief(&event.message, 160));
            output::tell(line);
        }
        self.toolbox.shown_gates.notice(&json!(events));
        let lines: Vec<_> = events.iter().map(|event| marking::marked(json!(event)).to_string()).collect();
        let older = if older > 0 { format!(", after {older} that get_agent_events can show") } else { String::new() };
        (!lines.is_empty()).then(|| format!("Events from Pinard{older}:\n{}", lines.join("\n")))
    }

    /// Reads a page, and says whether it had anything. It changes nothing until it has it all, so it can be dropped.
    async fn read(&mut self, wait: Duration) -> Option<bool> {
        let daemon = link::running(&self.toolbox.vignoble).await.ok()?;
        let EventPage { mut events, cursor } = daemon.events(self.cursor, wait).await.ok()?;
        self.toolbox.keep_own(&mut events).await.ok()?;
        self.untold.extend(events);
        while self.untold.len() > MOST {
            let least = self.untold.iter().position(|event| !event.kind.needs_a_person()).unwrap_or(0);
            self.untold.remove(least);
            self.passed_over += 1;
        }
        Some(std::mem::replace(&mut self.cursor, cursor) != cursor)
    }
}
