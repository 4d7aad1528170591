//! What an agent says that a turn cost.

use agent_client_protocol::v1::schema as acp;
use pinard_types::{ModelCall, Usage};
use serde_json::Value;

/// What a round of calls is taken to cost if the agent does not say. Else one that always breaks off would be free.
const TOKENS_A_ROUND: u64 = 20_000;

/// An agent's report at the end of a turn.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct Report {
    whole: Usage,
    /// It may come to more than `whole`, which for Claude leaves out its subagents and compactions.
    by_model: Vec<(String, Usage)>,
}

impl Report {
    /// The protocol names no model. Claude, Codex and Gemini do, in `_meta.quota.model_usage`.
    pub fn of(response: &acp::PromptResponse) -> Self {
        let whole = response.usage.as_ref().map(|told| {
            let cache = [told.cached_read_tokens, told.cached_write_tokens].map(Option::unwrap_or_default);
            usage(told.total_tokens, told.input_tokens, told.output_tokens, cache)
        });
        let rows = response.meta.as_ref().and_then(|meta| meta.get("quota")?["model_usage"].as_array());
        Self { whole: whole.unwrap_or_default(), by_model: rows.into_iter().flatten().filter_map(row).collect() }
    }

    pub fn is_empty(&self) -> bool {
        self.whole.total() == 0 && self.total_by_model() == 0
    }

    /// The calls to put on record for a turn of that many rounds. `given` is the model that the agent was told to use.
    pub fn calls(&self, given: Option<&str>, rounds: u32) -> Vec<ModelCall> {
        let model = if let [(only, _)] = &self.by_model[..] { Some(only.as_str()) } else { given };
        let mut calls = if self.is_empty() {
            vec![ModelCall::estimated(model, Usage::new(u64::from(rounds) * TOKENS_A_ROUND, 0))]
        } else if self.total_by_model() >= self.whole.total() {
            self.by_model.iter().map(|(model, usage)| ModelCall::reported(Some(model), *usage)).collect()
        } else {
            vec![ModelCall::reported(model, self.whole)]
        };
        calls.retain(|call| call.usage.total() > 0);
        calls.iter_mut().for_each(|call| call.is_a_sum = true);
        calls
    }

    fn total_by_model(&self) -> u64 {
        self.by_model.iter().map(|(_, usage)| usage.total()).fold(0, u64::saturating_add)
    }
}

fn row(row: &Value) -> Option<(String, Usage)> {
    let count = |name: &str| row["token_count"][name].as_u64().unwrap_or_default();
    // Claude has the first name for it, and Codex the second.
    let cache = [count("cachedInputTokens"), count("cachedWriteTokens").max(count("cacheWriteInputTokens"))];
    Some((
        row["model"].as_str()?.to_owned(),
        usage(count("totalTokens"), count("inputTokens"), count("outputTokens"), cache),
    ))
}

/// Agents differ on whether the input count includes cached tokens, but the total always does.
fn usage(total: u64, input: u64, output_tokens: u64, [cache_read_tokens, cache_write_tokens]: [u64; 2]) -> Usage {
    let cached = cache_read_tokens.saturating_add(cache_write_tokens);
    let input_tokens = total.saturating_sub(output_tokens).max(input).max(cached);
    Usage { input_tokens, output_tokens, cache_read_tokens, cache_write_tokens }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn calls(mut response: Value, given: Option<&str>) -> Vec<(Option<String>, [u64; 4], bool)> {
        response["stopReason"] = "end_turn".into();
        let calls = Report::of(&serde_json::from_value(response).unwrap()).calls(given, 2);
        let kinds =
            |it: Usage| [it.uncached_input_tokens(), it.cache_read_tokens, it.cache_write_tokens, it.output_tokens];
        calls.into_iter().map(|call| (call.model, kinds(call.usage), call.estimated)).collect()
    }

    #[test]
    fn a_turn_is_recorded_by_the_models_that_the_agent_names_or_else_by_the_one_that_it_was_given() {
        let usage = json!({"totalTokens": 110, "inputTokens": 10, "outputTokens": 10, "cachedReadTokens": 70, "cachedWriteTokens": 20});
        let big = json!({"model": "big", "token_count":
            {"totalTokens": 110, "inputTokens": 10, "outputTokens": 10, "cachedInputTokens": 70, "cachedWriteTokens": 20}});
        let small = json!({"model": "small", "token_count": {"totalTokens": 7, "inputTokens": 5, "outputTokens": 2}});
        let with_rows = |rows| json!({"usage": usage, "_meta": {"quota": {"model_usage": rows}}});
        let whole = |model: Option<&str>| (model.map(String::from), [10, 70, 20, 10], false);

        let both = [whole(Some("big")), (Some("small".into()), [5, 0, 0, 2], false)];
        assert_eq!(calls(with_rows(json!([big, small])), Some("given")), both);
        assert_eq!(calls(with_rows(json!([{"model": "big"}])), None), [whole(Some("big"))]);
        assert_eq!(calls(json!({"usage": usage}), Some("given")), [whole(Some("given"))]);
        assert_eq!(calls(json!({"usage": usage}), None), [whole(None)]);
        assert_eq!(calls(json!({}), None), [(None, [40_000, 0, 0, 0], true)]);
    }
}
