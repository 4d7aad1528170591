//! What a call of a model costs.

mod table;

use std::collections::BTreeMap;

use pinard_types::{Dollars, ModelUsage};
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

    /// The cost of one call; none if its model has no price.
    pub fn of(&self, call: &ModelUsage) -> Option<Dollars> {
        let tokens = [call.uncached_input_tokens, call.cache_read_tokens, call.cache_write_tokens, call.output_tokens];
        let rates = self.rates(call.model.as_deref()?, tokens[..3].iter().copied().fold(0, u64::saturating_add))?;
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
    fn a_model_that_is_only_named_alike_has_no_price_until_the_operator_gives_one() {
        let own = Prices::from_iter([("GPT-5.5-pro".into(), [1.0; 4].map(Dollars::from))]);
        assert_eq!([Prices::default(), own].map(|it| cost(&it, "gpt-5.5-pro", [250_000; 4])), [None, Some(1.0)]);
    }
}
