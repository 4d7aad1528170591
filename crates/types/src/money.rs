//! Amounts of money, and what some tokens have cost.

use std::{fmt, iter::Sum, ops::Add};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const BILLION: f64 = 1e9;

/// US dollars. They are counted in billionths, so that sums are exact.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(from = "f64", into = "f64")]
pub struct Dollars(u64);

/// What some tokens have cost. Those of a model with no price are counted apart, and are not free.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Cost {
    pub usd: Dollars,
    pub unpriced_tokens: u64,
}

impl Dollars {
    pub fn from_billionths(count: u64) -> Self {
        Self(count)
    }

    pub fn billionths(self) -> u64 {
        self.0
    }

    pub fn saturating_sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl From<f64> for Dollars {
    fn from(dollars: f64) -> Self {
        Self((dollars * BILLION).round() as u64)
    }
}

impl From<Dollars> for f64 {
    fn from(amount: Dollars) -> Self {
        amount.0 as Self / BILLION
    }
}

impl Add for Dollars {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

/// In cents, unless that would make it look like nothing.
impl fmt::Display for Dollars {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.0 {
            1..100_000 => f.write_str("under $0.0001"),
            100_000..10_000_000 => write!(f, "${:.4}", f64::from(*self)),
            _ => write!(f, "${:.2}", f64::from(*self)),
        }
    }
}

impl Cost {
    /// Of so many `tokens`, of which the `priced` ones have cost `usd`.
    pub fn new(usd: Dollars, tokens: u64, priced: u64) -> Self {
        Self { usd, unpriced_tokens: tokens.saturating_sub(priced) }
    }

    /// The amount, if it is all of the cost.
    pub fn whole(self) -> Option<Dollars> {
        (self.unpriced_tokens == 0).then_some(self.usd)
    }
}

impl Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |sum, part| Self {
            usd: sum.usd + part.usd,
            unpriced_tokens: sum.unpriced_tokens.saturating_add(part.unpriced_tokens),
        })
    }
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (self.usd, self.unpriced_tokens) {
            (usd, 0) => usd.fmt(f),
            (Dollars(0), _) => f.write_str("unpriced"),
            (usd, _) => write!(f, "{usd} + unpriced"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_that_has_cost_something_looks_free() {
        let shown = [(0.0, 0), (0.0, 5), (1.5, 5), (12.345_6, 0), (0.004_2, 0), (0.000_001, 0)]
            .map(|(usd, unpriced_tokens)| Cost { usd: usd.into(), unpriced_tokens }.to_string());
        assert_eq!(shown, ["$0.00", "unpriced", "$1.50 + unpriced", "$12.35", "$0.0042", "under $0.0001"]);
    }
}
