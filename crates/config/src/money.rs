//! Amounts of money in the settings, and `models.prices`.

use pinard_policy::prices::Rates;
use pinard_types::Dollars;
use schemars::JsonSchema;
use serde::Deserialize;

/// US dollars, such as `5`, `0.25` or `$20`.
#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(extend("type" = ["number", "string"]))]
pub(crate) struct Amount(pub Dollars);

impl TryFrom<String> for Amount {
    type Error = String;

    /// A comma could be the decimal one, or stand between thousands.
    fn try_from(text: String) -> Result<Self, String> {
        let plain = text.to_lowercase().replace("usd", "").replace(['$', '_'], "");
        let number = plain.trim().parse::<f64>().ok().filter(|number| (0.0..1e9).contains(number));
        number
            .map(|number| Self(number.into()))
            .ok_or_else(|| format!("{text:?} is not an amount of US dollars; write it like 5 or 0.25"))
    }
}

/// US dollars for a million tokens of each kind.
#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
pub(crate) struct Price {
    input: Amount,
    output: Amount,
    /// By default, as much as other input.
    cache_read: Option<Amount>,
    /// By default, as much as other input.
    cache_write: Option<Amount>,
}

impl Price {
    pub fn rates(self) -> Rates {
        let Self { input, output, cache_read, cache_write } = self;
        [input, cache_read.unwrap_or(input), cache_write.unwrap_or(input), output].map(|amount| amount.0)
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use crate::{Config, Environment};

    fn parse(text: &str) -> Result<Config, String> {
        Config::parse(Path::new("vignes.yaml"), text, &Environment::default()).map_err(|error| error.0)
    }

    #[test]
    fn an_amount_is_read_as_people_write_it_or_refused_with_the_remedy() {
        let limit = |text| parse(&format!("limits:\n  cost_per_day: {text}")).map(|it| it.limits.budgets.cost_per_day);
        for text in ["2.5", "$2.50", "2.5$", "'2.5'", "2.50 USD", "USD 2.5"] {
            assert_eq!(limit(text), Ok(Some(2.5.into())), "{text}");
        }
        for text in ["2,50", "1,000", "€5", "-1", "lots", "inf", "nan"] {
            assert!(limit(text).unwrap_err().ends_with("write it like 5 or 0.25"), "{text}");
        }
        assert!(limit("0").unwrap_err().ends_with("limits.cost_per_day must be more than 0"));
    }

    #[test]
    fn a_limit_that_could_never_be_reached_for_want_of_a_price_is_refused() {
        let vignes = "vignes: {api: {repo: g/api, model: mine, limits: {cost_per_run: 1}}}\n";
        assert!(parse(vignes).unwrap_err().contains("mine has no price"));
        let priced = parse(&format!("{vignes}models: {{prices: {{mine: {{input: 0, output: 1}}}}}}")).unwrap();
        assert_eq!(priced.vignes["api"].budgets.cost_per_run, Some(1.0.into()));
    }
}
