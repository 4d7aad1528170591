//! The HTTP client, and a reply's body as events.

use std::time::Duration;

use futures::{StreamExt, stream};
use reqwest::{Response, header::CONTENT_TYPE};
use serde_json::{Value, json};
use sse_stream::SseByteStream;
use url::{Host, Url};

use super::{
    formats::Format,
    partial_reply::{Ending, PartialReply},
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
/// A stream wraps each token in a few hundred bytes.
const LARGEST_REPLY: usize = 128 << 20;

/// Why a body could not be read to its end.
#[derive(Debug, thiserror::Error)]
pub(super) enum BodyError {
    #[error(transparent)]
    Connection(#[from] reqwest::Error),
    #[error("it ends in the middle of something")]
    CutOff,
    #[error("{0}")]
    Unreadable(String),
    #[error("its content type is {0}")]
    NotJson(String),
}

pub(super) fn client(base_url: Option<&Url>, idle_timeout: Duration) -> reqwest::ClientBuilder {
    // A redirect would carry a key in `x-api-key` to wherever it leads.
    let mut http = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
    http = http.connect_timeout(CONNECT_TIMEOUT).read_timeout(idle_timeout).tcp_keepalive(Duration::from_secs(30));
    let is_local = match base_url.and_then(Url::host) {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        Some(Host::Domain(name)) => name == "localhost",
        None => false,
    };
    if is_local {
        http = http.no_proxy();
    }
    if is_local && base_url.is_some_and(|url| url.scheme() == "http") {
        // Loading the system's certificates takes time, and fails on a machine that has none.
        http = http.tls_certs_only([]);
    }
    http
}

/// Reads a successful response into `draft`, which keeps what came before a failure.
pub(super) async fn receive(mut response: Response, format: Format, draft: &mut PartialReply) -> Result<(), BodyError> {
    let content_type = response.headers().get(CONTENT_TYPE).and_then(|it| it.to_str().ok()).unwrap_or_default();
    let content_type = content_type.to_lowercase();
    if content_type.starts_with("text/event-stream") {
        return receive_events(response, format, draft).await;
    }
    let mut body = Vec::new();
    let read = loop {
        match response.chunk().await {
            Ok(Some(_)) if body.len() > LARGEST_REPLY => break Err(too_large()),
            Ok(Some(chunk)) => body.extend_from_slice(&chunk),
            Ok(None) => break Ok(()),
            Err(error) => break Err(BodyError::Connection(error)),
        }
    };
    if content_type.starts_with("application/vnd.amazon.eventstream") {
        return read.and(read_frames(&body, format, draft));
    }
    // One document, or Ollama's one for each line.
    let parsed = serde_json::Deserializer::from_slice(&body).into_iter::<Value>().try_for_each(|document| {
        match document? {
            Value::Array(events) => {
                draft.is_streamed = true;
                events.iter().for_each(|event| take(event, format, draft));
            }
            event => take(&event, format, draft),
        }
        Ok(())
    });
    read.and(parsed.map_err(|error: serde_json::Error| match content_type.contains("json") {
        true if error.is_eof() => BodyError::CutOff,
        true => BodyError::Unreadable(error.to_string()),
        false => BodyError::NotJson(content_type),
    }))
}

fn too_large() -> BodyError {
    BodyError::Unreadable(format!("it has more than {} MiB", LARGEST_REPLY >> 20))
}

fn take(event: &Value, format: Format, draft: &mut PartialReply) {
    if draft.is_closed {
        return;
    }
    format.read(event, draft);
    // Gateways, and streams that have begun, report a failure under a status that says success.
    if event["error"].is_object() || event["error"].is_string() {
        draft.ending = Some(Ending::Error(json!({"error": event["error"]})));
    } else if event["object"] == "error" {
        draft.ending = Some(Ending::Error(json!({"error": event})));
    }
    draft.is_closed |= matches!(draft.ending, Some(Ending::Error(_)));
}

async fn receive_events(response: Response, format: Format, draft: &mut PartialReply) -> Result<(), BodyError> {
    draft.is_streamed = true;
    let (mut bytes, mut unreadable, mut read) = (0, None, Ok(()));
    let chunks = response.bytes_stream().map(|chunk| {
        let chunk = chunk?;
        bytes += chunk.len();
        if bytes > LARGEST_REPLY { Err(too_large()) } else { Ok(chunk) }
    });
    // Some servers leave out the blank line after their last event.
    let mut events = std::pin::pin!(SseByteStream::new(chunks.chain(stream::iter([Ok("\n\n".into())]))));
    while !draft.is_closed
        && let Some(event) = events.next().await
    {
        let event = match event {
            Ok(event) => event,
            Err(sse_stream::Error::Body(cause)) => {
                read = Err(cause.downcast().map_or(BodyError::CutOff, |broken| *broken));
                break;
            }
            Err(other) => return Err(BodyError::Unreadable(other.to_string())),
        };
        let (data, is_error) =
            (event.data.as_deref().unwrap_or_default().trim(), event.event.as_deref() == Some("error"));
        match serde_json::from_str::<Value>(data) {
            Ok(said) if is_error && said["error"].is_null() => take(&json!({"error": said}), format, draft),
            Ok(event) => take(&event, format, draft),
            Err(_) if is_error => take(&json!({"error": data}), format, draft),
            Err(_) if data == "[DONE]" && format == Format::Chat => draft.close(),
            Err(_) if data.is_empty() || data == "[DONE]" || event.event.as_deref() == Some("ping") => {}
            // Only the count of tokens comes after the end, and that can be estimated.
            Err(_) if draft.is_whole => {}
            Err(error) => unreadable = Some(error.to_string()),
        }
    }
    match unreadable {
        Some(why) if draft.is_whole => Err(BodyError::Unreadable(why)),
        _ => read,
    }
}

/// Amazon's event stream. A frame is its length, its headers' length, a checksum, headers, JSON and a checksum.
fn read_frames(mut body: &[u8], format: Format, draft: &mut PartialReply) -> Result<(), BodyError> {
    let number = |bytes: &[u8], at: usize| Some(u32::from_be_bytes(*bytes.get(at..)?.first_chunk()?));
    draft.is_streamed = true;
    while !body.is_empty() {
        let (frame, rest) =
            number(body, 0).and_then(|it| body.split_at_checked(it as usize)).ok_or(BodyError::CutOff)?;
        let event = || {
            let (checked, checksum) = frame.split_last_chunk()?;
            (crc32fast::hash(checked) == u32::from_be_bytes(*checksum)).then_some(())?;
            let (headers, payload) = checked.get(12..)?.split_at_checked(number(frame, 4)? as usize)?;
            let payload: Value = serde_json::from_slice(payload).unwrap_or_default();
            Some(match header(headers, ":event-type") {
                Some(kind) => json!({kind: payload}),
                None => {
                    let kind = header(headers, ":exception-type").or(header(headers, ":error-code"))?;
                    let message = payload["message"].as_str().or(header(headers, ":error-message"));
                    json!({"error": {"type": kind, "message": message}})
                }
            })
        };
        take(&event().ok_or_else(|| BodyError::Unreadable("a frame of the stream is damaged".into()))?, format, draft);
        body = rest;
    }
    Ok(())
}

/// Bedrock's headers are all text: a name's length, the name, the type 7, the value's length and the value.
fn header<'a>(mut headers: &'a [u8], wanted: &str) -> Option<&'a str> {
    loop {
        let (length, rest) = headers.split_first()?;
        let (name, rest) = rest.split_at_checked(usize::from(*length))?;
        let (length, rest) = rest.strip_prefix(&[7])?.split_first_chunk()?;
        let (value, rest) = rest.split_at_checked(u16::from_be_bytes(*length).into())?;
        if name == wanted.as_bytes() {
            return str::from_utf8(value).ok();
        }
        headers = rest;
    }
}
