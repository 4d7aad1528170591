//! One request, from its path to its reply.

use axum::body::{Body, Bytes};
use axum::http::{HeaderMap, HeaderValue};
use axum::response::Response;
use futures::StreamExt;
use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::player::{self, Answer, Player, Refusal, Tokens, demand};
use super::request::ParsedRequest;
use super::script::StreamFault;
use super::{Conversation, ModelRequest, Wire, anthropic, bedrock, gemini, ollama, openai, prefix, responses};
use super::{errors, rules, stream};
use crate::observed::Observed;
use crate::wire::Reply;

pub(super) async fn respond(
    player: &Observed<Player>,
    wire: Wire,
    path: &str,
    headers: HeaderMap,
    raw: &[u8],
) -> Response {
    let body: Value = serde_json::from_slice(raw).unwrap_or_default();
    let (model, is_streamed) = model_and_mode(wire, path, &body);
    let pictures = rules::pictures(&body);
    let tokens = raw.len().saturating_sub(pictures.iter().map(String::len).sum()).div_ceil(4) + pictures.len() * 1600;
    let asked = ParsedRequest { wire, model, is_streamed, body: &body, tokens };
    let (key, script) = player.read(|player| (player.key.clone(), player.script.clone()));
    let parsed = parse(&asked, path.contains("/publishers/"), &key, headers).map(|conversation| {
        let signatures = String::from_utf8_lossy(raw).matches(prefix::SIGNED).count();
        Conversation { pictures, signatures, ..conversation }
    });
    let task = parsed.as_ref().ok().and_then(|conversation| conversation.task.clone());
    let index = player.change(|player| {
        player.requests.push(ModelRequest { wire, task, model: asked.model.clone(), body: body.clone(), status: None });
        player.requests.len() - 1
    });
    let answer = match parsed.and_then(|it| rules::check(&asked, &it, &script).map(|()| it)) {
        Ok(conversation) => player::play(player, conversation).await,
        Err(refusal) => Err(refusal),
    };
    let response = match answer {
        Ok(mut answer) => {
            rules::shape(&asked, &mut answer);
            let (read, written) = player.change(|player| prefix::use_cache(&asked, &mut player.cache));
            let tokens = Tokens { input: tokens, output: answer.bytes().div_ceil(4), read, written };
            deliver(&asked, &render(&asked, &answer, index, tokens), answer.fault)
        }
        Err(refusal) => refuse(wire, &refusal).into_http(),
    };
    player.change(|player| player.requests[index].status = Some(response.status().as_u16()));
    response
}

/// Google and Amazon have in the path what the others have in the body.
fn model_and_mode(wire: Wire, path: &str, body: &Value) -> (String, bool) {
    let segments: Vec<_> = path.split('/').collect();
    match (wire, &segments[..], path.rsplit('/').next().and_then(|call| call.split_once(':'))) {
        (Wire::Bedrock, [.., model, method], _) => {
            (percent_decode_str(model).decode_utf8_lossy().into(), *method == "converse-stream")
        }
        (_, _, Some((model, method))) => (model.into(), method.starts_with("stream")),
        _ => (
            body["model"].as_str().unwrap_or_default().into(),
            body["stream"].as_bool().unwrap_or(wire == Wire::Ollama),
        ),
    }
}

fn parse(asked: &ParsedRequest, is_vertex: bool, key: &str, mut headers: HeaderMap) -> Result<Conversation, Refusal> {
    let ParsedRequest { wire, model, body, .. } = asked;
    if is_vertex {
        if openai::bearer(&headers) != Some(key) {
            return Err(Refusal::new(401, "Request had invalid authentication credentials."));
        }
        if *wire == Wire::Anthropic {
            demand(body["anthropic_version"] == "vertex-2023-10-16", "anthropic_version: Field required")?;
            demand(body["model"].is_null(), "model: Extra inputs are not permitted")?;
        }
        // Vertex passes the request on under its own account.
        let own = HeaderValue::from_str(key).map_err(|error| Refusal::new(500, error.to_string()))?;
        ["x-api-key", "x-goog-api-key", "anthropic-version"]
            .into_iter()
            .for_each(|it| _ = headers.insert(it, own.clone()));
    }
    match wire {
        Wire::OpenAi => openai::parse(key, &headers, body),
        Wire::Anthropic => anthropic::parse(key, &headers, model, body),
        Wire::Responses => responses::parse(key, &headers, body),
        Wire::Gemini => gemini::parse(key, &headers, model, body),
        Wire::Bedrock => bedrock::parse(key, &headers, model, body),
        Wire::Ollama => ollama::parse(model, body, asked.tokens),
    }
}

fn render(asked: &ParsedRequest, answer: &Answer, number: usize, tokens: Tokens) -> Value {
    match asked.wire {
        Wire::OpenAi => openai::render(answer, &asked.model, number, tokens),
        Wire::Anthropic => anthropic::render(answer, asked, number, tokens),
        Wire::Responses => responses::render(answer, asked, number, tokens),
        Wire::Gemini => gemini::render(answer, &asked.model, number, tokens),
        Wire::Bedrock => bedrock::render(answer, asked, tokens),
        Wire::Ollama => ollama::render(answer, &asked.model, tokens),
    }
}

/// A fault comes after all of the content, and before the provider says that the reply is whole.
fn deliver(asked: &ParsedRequest, whole: &Value, fault: Option<StreamFault>) -> Response {
    let (content_type, mut body, end) = if asked.is_streamed {
        stream::encode(asked, whole)
    } else {
        let mut text = whole.to_string().into_bytes();
        let end = text.split_off(text.len() - 1);
        ("application/json", text, end)
    };
    match fault {
        None => body.extend(end),
        Some(StreamFault::Error) if asked.is_streamed => {
            body.extend(stream::error(asked.wire, &Refusal::new(529, "Overloaded")))
        }
        Some(StreamFault::Error) => return refuse(asked.wire, &Refusal::new(529, "Overloaded")).into_http(),
        Some(StreamFault::End | StreamFault::Silence) => {}
    }
    let response = Reply::empty(200).header("content-type", content_type).into_http();
    if fault != Some(StreamFault::Silence) {
        return response.map(|_| body.into());
    }
    let begun = futures::stream::iter([std::io::Result::Ok(Bytes::from(body))]);
    response.map(|_| Body::from_stream(begun.chain(futures::stream::pending())))
}

fn refuse(wire: Wire, refusal: &Refusal) -> Reply {
    let reply = Reply::json(refusal.status, &errors::body(wire, refusal));
    match refusal.retry_after {
        Some(seconds) => reply.header("retry-after", seconds.to_string()),
        None => reply,
    }
}
