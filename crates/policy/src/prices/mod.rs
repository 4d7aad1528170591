//! What a call of a model costs.

mod table;

use std::collections::BTreeMap;

use pinard_types::{Dollars, ModelCall, ModelUsage};
use table::TABLE;

/// The operator's own prices, by model, which come before the table's.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Prices(BTreeMap<String, Rates>);

/// For a million tokens of uncached input, cache reads, cache writes and output.
pub type Rates = [Dollars; 4];

impl FromIterator<(String, Rates)> for Prices {
    fn from_iter<I: IntoIterator<Item = (String, Rates)>>(own: I) -> Self {
        Self(own.into_iter().map(|(model, rates)| (model.trim().to_lowercase(), rates)).collect())
    }
}

impl Prices {
    pub fn has(&self, model: &str) -> bool {
        self.rates(model, 0).is_some()
    }

    /// The cost of a call; none if its model has no price. An alias counts if the operator has priced it.
    pub fn of_call(&self, call: &ModelCall) -> Option<Dollars> {
        let alias = call.alias.clone().filter(|alias| {
            self.0.contains_key(&alias.to_lowercase()) || !call.model.as_ref().is_some_and(|model| self.has(model))
        });
        self.of(&ModelUsage { model: alias.or(call.model.clone()), calls: 1 + u64::from(call.is_a_sum), ..call.into() })
    }

    /// The same for a model's usage. Only a single call can be told to be long.
    pub fn of(&self, usage: &ModelUsage) -> Option<Dollars> {
        let tokens =
            [usage.uncached_input_tokens, usage.cache_read_tokens, usage.cache_write_tokens, usage.output_tokens];
        let input = if usage.calls > 1 { 0 } else { tokens[..3].iter().copied().fold(0, u64::saturating_add) };
        let rates = self.rates(usage.model.as_deref()?, input)?;
        let part = |(tokens, rate): (u64, Dollars)| u128::from(tokens) * u128::from(rate.billionths());
        let sum = tokens.into_iter().zip(rates).map(part).fold(0, u128::saturating_add);
        Some(Dollars::from_billionths(sum.div_ceil(1_000_000).try_into().unwrap_or(u64::MAX)))
    }

    fn rates(&self, model: &str, input: u64) -> Option<Rates> {
        let model = model.to_lowercase();
        let family = without_its_date(model.trim_end_matches("[1m]"));
        let listed = || {
            let (_, usual, long) = TABLE.iter().find(|row| row.0 == family)?;
            Some(long.filter(|(most, _)| input > *most).map_or(*usual, |(_, rates)| rates).map(Dollars::from))
        };
        self.0.get(&model).or(self.0.get(family)).copied().or_else(listed)
    }
}

/// A reply may name a snapshot, such as `claude-haiku-4-5-20251001` or `gpt-5.5-2026-04-23`.
fn without_its_date(model: &str) -> &str {
    let cut = |shape: &str| {
        let (name, date) = model.split_at_checked(model.len().checked_sub(shape.len())?)?;
        let fits = |(found, wanted): (char, char)| if wanted == '-' { found == '-' } else { found.is_ascii_digit() };
        date.chars().zip(shape.chars()).all(fits).then_some(name)
    };
    cut("-YYYYMMDD").or(cut("-YYYY-MM-DD")).unwrap_or(model)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cost(prices: &Prices, model: &str, tokens: [u64; 4]) -> Option<f64> {
        let [uncached_input_tokens, cache_read_tokens, cache_write_tokens, output_tokens] = tokens;
        let model = Some(model.into());
        let call = ModelUsage {
            model,
            uncached_input_tokens,
            cache_read_tokens,
            cache_write_tokens,
            output_tokens,
            ..ModelUsage::default()
        };
        prices.of(&call).map(f64::from)
    }

    #[test]
    fn each_kind_of_token_has_its_rate_and_a_long_request_a_higher_one() {
        let listed = Prices::default();
        assert_eq!(cost(&listed, "claude-haiku-4-5-20251001", [1000, 20_000, 4000, 500]), Some(0.0105));
        assert_eq!(cost(&listed, "gpt-6.2-sol-2026-11-02", [2000, 270_000, 0, 1000]), Some(0.041));
        assert_eq!(cost(&listed, "gpt-6.2-sol", [2000, 271_000, 0, 1000]), Some(0.0772));
    }

    #[test]
    fn a_whole_turn_is_no_long_request_and_an_alias_has_the_operators_price() {
        let own = Prices::from_iter([("mine".into(), [1.0; 4].map(Dollars::from))]);
        let call = ModelCall::reported(Some("gpt-6.2-sol"), pinard_types::Usage::new(1_000_000, 0));
        let calls =
            [ModelCall { is_a_sum: true, ..call.clone() }, call.clone().asked_of("other"), call.asked_of("mine")];
        assert_eq!(calls.map(|call| own.of_call(&call).map(f64::from)), [2.0, 4.0, 1.0].map(Some));
    }

    #[test]
    fn a_model_that_is_only_named_alike_has_no_price_until_the_operator_gives_one() {
        let own = Prices::from_iter([("GPT-5.5-pro".into(), [1.0; 4].map(Dollars::from))]);
        assert_eq!([Prices::default(), own].map(|it| cost(&it, "gpt-5.5-pro", [250_000; 4])), [None, Some(1.0)]);
    }
}
