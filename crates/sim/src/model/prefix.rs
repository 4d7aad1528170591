//! What depends on all that came before in a request: Claude's signatures, and the providers' caches.

use std::collections::HashSet;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::conversation::items;
use super::player::{Refusal, demand};
use super::request::ParsedRequest;

/// Starts each signature.
pub(super) const SIGNED: &str = "sim-signature-";

/// A request up to the end of its system prompt and tools, or of a message.
struct Prefix {
    digest: String,
    bytes: usize,
    has_mark: bool,
}

pub(super) fn messages<'a>(asked: &ParsedRequest<'a>) -> &'a [Value] {
    ["messages", "contents", "input"].iter().find_map(|name| asked.body.get(name)).map_or(&[], items)
}

/// One more than there are messages.
fn prefixes(asked: &ParsedRequest) -> Vec<Prefix> {
    let head = json!(["system", "instructions", "systemInstruction", "tools", "toolConfig"].map(|it| &asked.body[it]));
    let (mut digest, mut bytes) = (Sha256::new(), 0);
    let prefix = |part: &Value| {
        let mut has_mark = false;
        let text = plain(part, &mut has_mark).to_string();
        digest.update(&text);
        bytes += text.len();
        Prefix { digest: hex::encode(digest.clone().finalize()), bytes, has_mark }
    };
    [&head].into_iter().chain(messages(asked)).map(prefix).collect()
}

/// Without cache marks, which may move, and with a lone block of text as that text.
fn plain(value: &Value, has_mark: &mut bool) -> Value {
    match value {
        Value::Object(fields) => {
            *has_mark |= fields.contains_key("cache_control");
            let mut fields: Vec<_> = fields.iter().filter(|(name, _)| *name != "cache_control").collect();
            fields.sort_by_key(|(name, _)| *name);
            fields.into_iter().map(|(name, value)| (name.clone(), plain(value, has_mark))).collect()
        }
        Value::Array(all) => {
            let blocks: Vec<_> = all.iter().filter(|block| block["cachePoint"].is_null()).collect();
            *has_mark |= blocks.len() < all.len();
            match &blocks.into_iter().map(|block| plain(block, has_mark)).collect::<Vec<_>>()[..] {
                [only] if only["type"] == "text" => only["text"].clone(),
                blocks => blocks.into(),
            }
        }
        other => other.clone(),
    }
}

/// For the reply to this request.
pub(super) fn signature(asked: &ParsedRequest) -> String {
    format!("{SIGNED}{}", prefixes(asked).last().map_or("", |prefix| &prefix.digest))
}

pub(super) fn check_binding(asked: &ParsedRequest) -> Result<(), Refusal> {
    if asked.body["thinking"]["block_binding"]["prefix_mismatch_behavior"] == "drop_block" {
        return Ok(());
    }
    for (index, (message, before)) in messages(asked).iter().zip(prefixes(asked)).enumerate() {
        let blocks = items(&message["content"]).iter().chain(items(&message["reasoning_details"]));
        let mut signatures =
            blocks.filter_map(|it| it.get("signature").or(it.pointer("/reasoningContent/reasoningText/signature")));
        demand(
            signatures.all(|signature| *signature == format!("{SIGNED}{}", before.digest)),
            format!(
                "messages.{index}.content.0: Invalid `signature` in `thinking` block. The block is bound to a \
                 different conversation."
            ),
        )?;
    }
    Ok(())
}

/// The tokens read from the cache, and those written to it. Claude caches up to a mark, and the others by themselves.
pub(super) fn use_cache(asked: &ParsedRequest, cache: &mut HashSet<String>) -> (usize, usize) {
    let mut prefixes = if asked.reasons() { prefixes(asked) } else { vec![] };
    let is_stored = |prefix: &Prefix| prefix.has_mark || !asked.is_claude();
    prefixes.truncate(prefixes.iter().rposition(is_stored).map_or(0, |last| last + 1));
    let tokens = |prefix: Option<&Prefix>| prefix.map_or(0, |prefix| prefix.bytes / 4).min(asked.tokens);
    let (read, all) = (tokens(prefixes.iter().rfind(|it| cache.contains(&it.digest))), tokens(prefixes.last()));
    cache.extend(prefixes.into_iter().filter(is_stored).map(|prefix| prefix.digest));
    (read, all - read)
}
