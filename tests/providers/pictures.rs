//! Pictures in the results of tools.

use std::sync::Mutex;

use async_trait::async_trait;
use pinard_agent::{Conversation, HttpModel, Provider, Transcript};
use pinard_types::{
    ModelSettings, SystemClock, TranscriptEntry,
    action::Tool,
    model::{Image, Request},
};
use tokio_util::sync::CancellationToken;

use super::*;

#[derive(Default)]
struct Kept(Mutex<Vec<TranscriptEntry>>);

#[async_trait]
impl Transcript for Kept {
    async fn record(&self, entry: TranscriptEntry) {
        self.0.lock().unwrap().push(entry);
    }
}

/// As text it would be 250,000 tokens.
fn picture() -> String {
    "QUJD".repeat(250_000)
}

/// Answers the first of two calls with a picture. Gives what the model had in the end, and the transcript.
async fn show(Service(name, id, path): Service, script: Script) -> (pinard_sim::Conversation, String) {
    let look = || Turn::call("look", json!({}));
    let server = ModelServer::start(script.task("work", [Turn::together([look(), look()]), Turn::say("Seen.")])).await;
    let server = server.unwrap();
    let model = HttpModel::new(Provider {
        name: name.into(),
        base_url: Some(format!("{}{path}", server.url())),
        api_key: Some(server.api_key().into()),
        key_variable: "KEY".into(),
        settings: ModelSettings { context_window: Some(8000), ..ModelSettings::default() },
    });
    let tools = vec![Tool { name: "look".into(), description: "Looks.".into(), parameters: json!({"type": "object"}) }];
    let request = Request { model: id.into(), system: "Look.".into(), messages: vec![], tools };
    let (model, kept, cancel) = (model.unwrap(), Kept::default(), CancellationToken::new());
    let mut conversation = Conversation::new(&model, &SystemClock, &kept, request);
    conversation.say("Task: work".into()).await;
    let Ok(pinard_agent::Turn::Calls(calls)) = conversation.ask(&cancel).await else { panic!("no calls") };
    let images = vec![Image { media_type: "image/png".into(), data: picture() }];
    conversation.answer_with_images(&calls[0], Ok("A screenshot.".into()), images).await;
    conversation.answer(&calls[1], Ok("Nothing.".into())).await;
    assert_eq!(conversation.ask(&cancel).await, Ok(pinard_agent::Turn::Ended), "{name}");
    (server.conversations().pop().unwrap(), json!(*kept.0.lock().unwrap()).to_string())
}

#[tokio::test]
async fn a_picture_reaches_the_model_in_each_format_and_not_the_transcript() {
    for service in FORMATS.into_iter().chain([OPEN_ROUTER]) {
        let (seen, transcript) = show(service, Script::new()).await;
        assert!(seen.pictures == [picture()] && seen.tool_results.len() == 2, "{service:?}");
        assert!(transcript.contains("[a picture, image/png]") && !transcript.contains("QUJD"), "{service:?}");
    }
}

#[tokio::test]
async fn a_model_that_cannot_see_is_told_so_and_goes_on() {
    for service in FORMATS {
        let (seen, transcript) = show(service, Script::new().blind()).await;
        assert!(seen.pictures.is_empty() && seen.tool_results[0].contains("A picture was left out"), "{service:?}");
        assert!(transcript.contains("Asking again without a picture"), "{service:?}");
    }
}
