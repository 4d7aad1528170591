//! Where the conductor's conversation goes: its words to the operator, and its calls on the vignoble's record.

use async_trait::async_trait;
use console::style;
use pinard_agent::Transcript;
use pinard_config::Vignoble;
use pinard_daemon::Offline;
use pinard_types::{
    ModelCall, TranscriptEntry,
    action::{Action, Done, RecordUsage},
};

use crate::{failure::Outcome, link, output};

pub(super) struct Terminal<'a>(pub &'a Vignoble);

#[async_trait]
impl Transcript for Terminal<'_> {
    async fn record(&self, entry: TranscriptEntry) {
        let aside = |text: String| output::tell(style(output::brief(&text, 160)).for_stderr().dim());
        match entry {
            TranscriptEntry::Said { text } => output::print(output::printable(text.trim())),
            TranscriptEntry::ToolCall { name, args } => aside(format!("● {name} {args}")),
            TranscriptEntry::ToolResult { text, is_error: true, .. } | TranscriptEntry::Notice { text } => aside(text),
            TranscriptEntry::Spent(call) => {
                // A daemon may stop between being found and being asked. The call's id makes a second try harmless.
                if self.record_call(&call).await.is_err()
                    && let Err(failure) = self.record_call(&call).await
                {
                    output::warn(format!("{} tokens are not on record: {}", call.usage.total(), failure.message()));
                }
            }
            _ => {}
        }
    }
}

impl Terminal<'_> {
    async fn record_call(&self, call: &ModelCall) -> Outcome {
        if !pinard_daemon::is_running(self.0) {
            return Ok(Offline::record_for_conductor(self.0, call)?);
        }
        link::act_in(self.0, Action::RecordUsage(RecordUsage { call: call.clone() })).await.map(|Done {}| ())
    }
}
