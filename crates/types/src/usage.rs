//! What each call of a model cost, and the sums by model.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Usage;

/// One request that was paid for. For an ACP agent, which reports no more finely, it is one model's part of a turn.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ModelCall {
    /// Random, so that a call which is reported twice counts once.
    #[serde(default)]
    pub id: String,
    /// None if an agent chose its own, and did not say which.
    pub model: Option<String>,
    pub usage: Usage,
    /// The figures are Pinard's guess, since none were reported.
    #[serde(default)]
    pub estimated: bool,
    /// The model that was asked for, if the reply names another, as a gateway's does for an alias.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub alias: Option<String>,
    /// The figures are those of several requests, so they say nothing of how long each was.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_a_sum: bool,
}

impl ModelCall {
    /// A call with the figures that its provider gave.
    pub fn reported(model: Option<&str>, usage: Usage) -> Self {
        // An agent or a funder may be the one who names it.
        const LONGEST_NAME: usize = 200;
        let model = model.map(|name| name.chars().filter(|c| !c.is_control()).take(LONGEST_NAME).collect());
        Self {
            id: format!("{:032x}", fastrand::u128(..)),
            model,
            usage,
            estimated: false,
            alias: None,
            is_a_sum: false,
        }
    }

    /// The same call, of a request for that model.
    pub fn asked_of(self, model: &str) -> Self {
        Self { alias: Some(model.to_owned()).filter(|_| self.model.as_deref() != Some(model)), ..self }
    }

    /// A call for which no figures were given.
    pub fn estimated(model: Option<&str>, usage: Usage) -> Self {
        Self { estimated: true, ..Self::reported(model, usage) }
    }
}

/// What some calls of one model cost. The four kinds of tokens do not overlap, since each has its own price.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ModelUsage {
    /// Null if it is not known.
    pub model: Option<String>,
    pub calls: u64,
    /// Those of the calls whose figures are a guess.
    pub estimated_calls: u64,
    pub uncached_input_tokens: u64,
    pub cache_read_tokens: u64,
    pub cache_write_tokens: u64,
    pub output_tokens: u64,
}

impl ModelUsage {
    /// One sum for each model, in the order of their names.
    pub fn by_model(parts: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let mut sums = BTreeMap::<_, Self>::new();
        for part in parts {
            let sum = sums.entry(part.model.clone()).or_default();
            *sum = Self {
                model: part.model,
                calls: sum.calls.saturating_add(part.calls),
                estimated_calls: sum.estimated_calls.saturating_add(part.estimated_calls),
                uncached_input_tokens: sum.uncached_input_tokens.saturating_add(part.uncached_input_tokens),
                cache_read_tokens: sum.cache_read_tokens.saturating_add(part.cache_read_tokens),
                cache_write_tokens: sum.cache_write_tokens.saturating_add(part.cache_write_tokens),
                output_tokens: sum.output_tokens.saturating_add(part.output_tokens),
            };
        }
        sums.into_values().collect()
    }
}

impl From<&ModelCall> for ModelUsage {
    fn from(ModelCall { model, usage, estimated, .. }: &ModelCall) -> Self {
        Self {
            model: model.clone(),
            calls: 1,
            estimated_calls: u64::from(*estimated),
            uncached_input_tokens: usage.uncached_input_tokens(),
            cache_read_tokens: usage.cache_read_tokens,
            cache_write_tokens: usage.cache_write_tokens,
            output_tokens: usage.output_tokens,
        }
    }
}
