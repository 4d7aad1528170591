//! Gemini's Interactions, the one format that is left to genai. Its replies come whole.

use genai::chat::{
    self, ChatMessage, ChatOptions, ChatRequest, ChatResponse, ContentPart, MessageContent, ReasoningEffort, StopReason,
};
use pinard_types::Usage;
use serde_json::{Value, json};

use super::{
    formats::{ABOUT_PICTURES, Call, pictures},
    partial_reply::{Ending, Part, PartialReply},
    turns::{Piece, Turn},
};

pub(super) fn write(call: &Call) -> (ChatRequest, ChatOptions) {
    let system = Some(call.request.system.as_str()).filter(|system| !system.is_empty()).map(ChatMessage::system);
    let mut request = ChatRequest::new(system.into_iter().chain(call.turns.iter().flat_map(messages)).collect());
    for tool in &call.request.tools {
        let described = chat::Tool::new(tool.name.as_str()).with_description(&tool.description);
        request = request.append_tool(described.with_schema(tool.parameters.clone()));
    }
    let mut options = ChatOptions::default().with_capture_raw_body(true);
    options.max_tokens = call.dialect.output_limit.and_then(|tokens| tokens.try_into().ok());
    options.reasoning_effort = json!(call.settings.reasoning_effort).as_str().and_then(ReasoningEffort::from_keyword);
    (request, options)
}

fn messages(turn: &Turn) -> Vec<ChatMessage> {
    let part = |piece: &Piece| match piece {
        Piece::Text(text) => ContentPart::from_text(text),
        Piece::Opaque(signature) => ContentPart::ThoughtSignature(signature.as_str().unwrap_or_default().into()),
        Piece::Call { id, name, args, extra } => ContentPart::ToolCall(chat::ToolCall {
            call_id: id.clone(),
            fn_name: name.clone(),
            fn_arguments: args.clone(),
            thought_signatures: extra["thoughtSignature"].as_str().map(|signature| vec![signature.into()]),
        }),
    };
    match turn {
        Turn::User(text) => vec![ChatMessage::user(text.as_str())],
        Turn::Assistant(pieces) => vec![ChatMessage::assistant(pieces.iter().map(part).collect::<Vec<_>>())],
        Turn::Results(answers) => {
            let responses = answers.iter().map(|it| chat::ToolResponse {
                call_id: it.id.into(),
                fn_name: Some(it.name.clone()),
                content: it.text.into(),
            });
            let mut messages = vec![ChatMessage::tool(MessageContent::from_tool_responses(responses.collect()))];
            let mut shown = vec![ContentPart::from_text(ABOUT_PICTURES)];
            for image in pictures(answers) {
                shown.push(ContentPart::from_binary_base64(&image.media_type, image.data.as_str(), None));
            }
            messages.extend((shown.len() > 1).then(|| ChatMessage::user(shown)));
            messages
        }
    }
}

pub(super) fn read(response: ChatResponse, draft: &mut PartialReply) {
    for part in response.content {
        match part {
            ContentPart::Text(text) => draft.say(&text),
            ContentPart::ThoughtSignature(signature) => draft.parts.push(Part::Opaque(signature.into())),
            ContentPart::ToolCall(call) => {
                draft.parts.push(Part::call(
                    &call.call_id.into(),
                    &call.fn_name.into(),
                    &call.fn_arguments,
                    Value::Null,
                ));
            }
            _ => {}
        }
    }
    let count = |tokens: Option<i32>| tokens.and_then(|tokens| tokens.try_into().ok()).unwrap_or(0);
    let told = response.usage;
    draft.usage = Usage {
        cache_read_tokens: count(told.prompt_tokens_details.and_then(|details| details.cached_tokens)),
        ..Usage::new(count(told.prompt_tokens), count(told.completion_tokens))
    };
    let error = response.captured_raw_body.and_then(|mut body| body.get_mut("error").map(Value::take));
    draft.ending = match (error.filter(|error| !error.is_null()), response.stop_reason) {
        (Some(error), _) => Some(Ending::Error(json!({"error": error}))),
        (_, Some(StopReason::MaxTokens(_))) => Some(Ending::OutputLimit),
        (_, Some(StopReason::ContentFilter(why))) => Some(Ending::Refused(why)),
        _ => None,
    };
    draft.close();
}
