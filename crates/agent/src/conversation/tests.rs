//! Long conversations with a model whose context has a size.

use std::sync::Mutex;

use pinard_types::SystemClock;
use serde_json::json;

use super::*;

const FIRST: &str = "Task: implement\n\nMake the totals add up.";

/// Calls two tools on every turn, and refuses what a provider would.
#[derive(Default)]
struct SmallWindowModel {
    window: u64,
    writes_notes: bool,
    /// The tokens of each request that was answered.
    answered: Mutex<Vec<u64>>,
    refusals: Mutex<usize>,
    transcript: Mutex<Vec<TranscriptEntry>>,
}

#[async_trait]
impl Model for SmallWindowModel {
    async fn complete(&self, request: &Request) -> Result<Reply, ModelError> {
        // Fewer bytes to the token than is usual, so only the reported usage tells how full the context is.
        let tokens = json!(request).to_string().len() as u64 / 2;
        let wants_notes = request.tools.is_empty();
        if tokens > self.window || (wants_notes && !self.writes_notes) {
            *self.refusals.lock().unwrap() += 1;
            return Err(ModelError::Rejected { message: "prompt is too long".into() });
        }
        self.answered.lock().unwrap().push(tokens);
        let usage = Usage::new(tokens, 0);
        if wants_notes {
            return Ok(Reply { text: "The bug is in sum().".into(), calls: vec![], usage, ..Reply::default() });
        }
        assert_eq!(request.messages[0], Message::User { text: FIRST.into() });
        let mut open = vec![];
        for message in &request.messages {
            let (answered, opened) = match message {
                Message::User { .. } => (vec![], vec![]),
                Message::Assistant { calls, .. } => (vec![], calls.iter().map(|call| &call.id).collect()),
                Message::Tool { results } => (results.iter().map(|result| &result.call_id).collect(), vec![]),
            };
            assert_eq!(std::mem::replace(&mut open, opened), answered);
        }
        assert!(open.is_empty());
        let call =
            |id| ToolCall { id: format!("{id}{tokens}"), name: "read".into(), args: json!({}), signatures: vec![] };
        Ok(Reply { text: String::new(), calls: vec![call("a"), call("b")], usage, ..Reply::default() })
    }
}

#[async_trait]
impl Transcript for SmallWindowModel {
    async fn record(&self, entry: TranscriptEntry) {
        self.transcript.lock().unwrap().push(entry);
    }
}

impl SmallWindowModel {
    /// Plays 40 turns whose results have `bytes` each, and gives the messages that are left.
    async fn converse(&self, bytes: usize) -> Result<String, TaskError> {
        let tools = crate::tools::definitions();
        let request = Request { model: "m".into(), system: String::new(), messages: vec![], tools };
        let mut conversation = Conversation::new(self, &SystemClock, self, request);
        conversation.say(FIRST.into()).await;
        for turn in 0..40 {
            let Turn::Calls(calls) = conversation.ask(&CancellationToken::new()).await? else { panic!("no calls") };
            let left = json!(conversation.request.messages).to_string();
            assert!(turn == 0 || left.contains(&format!("end of {}", turn - 1)), "the newest result was dropped");
            for call in calls {
                conversation.answer(&call, Ok(format!("{} end of {turn}", "é\n".repeat(bytes / 3)))).await;
            }
        }
        assert_eq!(conversation.usage().total(), self.answered.lock().unwrap().iter().sum::<u64>());
        Ok(json!(conversation.request.messages).to_string())
    }
}

#[tokio::test]
async fn room_is_made_before_a_large_window_is_full() {
    let model = SmallWindowModel { window: 128_000, writes_notes: true, ..SmallWindowModel::default() };
    assert!(model.converse(5000).await.unwrap().contains("The bug is in sum()."));
    assert_eq!(*model.refusals.lock().unwrap(), 0);
    let transcript = json!(*model.transcript.lock().unwrap()).to_string();
    assert!(transcript.contains("The context is full: notes take") && transcript.contains("The bug is in sum()."));
}

#[tokio::test]
async fn a_small_window_is_learned_from_a_few_refusals() {
    for (window, bytes) in [(4000, 300), (4000, 49_000), (30_000, 9000)] {
        let model = SmallWindowModel { window, writes_notes: true, ..SmallWindowModel::default() };
        assert!(model.converse(bytes).await.unwrap().contains("The bug is in sum()."));
        assert!((1..10).contains(&*model.refusals.lock().unwrap()), "{window} {bytes}");
    }
}

#[tokio::test]
async fn an_extract_stands_in_for_notes_that_the_model_will_not_write() {
    let model = SmallWindowModel { window: 8000, ..SmallWindowModel::default() };
    assert!(model.converse(1000).await.unwrap().contains("Call: read {}"));
}

/// Reasons on each turn, and refuses to be shown that again.
struct NoReplayModel;

#[async_trait]
impl Model for NoReplayModel {
    async fn complete(&self, request: &Request) -> Result<Reply, ModelError> {
        if request.messages.iter().any(|message| matches!(message, Message::Assistant { reasoning: Some(_), .. })) {
            return Err(ModelError::Rejected { message: "The encrypted content could not be verified.".into() });
        }
        Ok(Reply { text: "Yes.".into(), reasoning: Some(json!("Hm.")), ..Reply::default() })
    }
}

#[tokio::test]
async fn reasoning_that_the_provider_no_longer_accepts_is_left_out() {
    let request = Request { model: "m".into(), system: String::new(), messages: vec![], tools: vec![] };
    let transcript = SmallWindowModel::default();
    let mut conversation = Conversation::new(&NoReplayModel, &SystemClock, &transcript, request);
    for _ in 0..2 {
        conversation.say("Well?".into()).await;
        assert_eq!(conversation.ask(&CancellationToken::new()).await, Ok(Turn::Ended));
    }
}

#[tokio::test]
async fn a_first_message_that_does_not_fit_fails_with_the_remedy() {
    let error = SmallWindowModel { window: 100, ..SmallWindowModel::default() }.converse(0).await.unwrap_err();
    assert!(error.message.ends_with("use a model with a larger context"), "{error}");
}

/// Is cancelled while it takes in an entry.
#[derive(Default)]
struct CancellingTranscript {
    cancel: CancellationToken,
    steps: Mutex<Vec<&'static str>>,
}

#[async_trait]
impl Transcript for CancellingTranscript {
    async fn record(&self, entry: TranscriptEntry) {
        if matches!(entry, TranscriptEntry::Spent(_)) {
            self.steps.lock().unwrap().push("sent");
            self.cancel.cancel();
            for _ in 0..3 {
                tokio::task::yield_now().await;
            }
            self.steps.lock().unwrap().push("taken");
        }
    }
}

#[tokio::test]
async fn a_paid_reply_is_recorded_once_though_the_task_is_cancelled_meanwhile() {
    let request = Request { model: "m".into(), system: String::new(), messages: vec![], tools: vec![] };
    let transcript = CancellingTranscript::default();
    let mut conversation = Conversation::new(&NoReplayModel, &SystemClock, &transcript, request);
    assert_eq!(conversation.ask(&transcript.cancel).await, Err(TaskError::cancelled()));
    assert_eq!(*transcript.steps.lock().unwrap(), ["sent", "taken"]);
}
