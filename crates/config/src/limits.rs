//! The `limits` setting.

use std::{fmt, time::Duration};

use bytesize::ByteSize;
use pinard_policy::budget::Budgets;
use pinard_types::{Dollars, ResourceLimits};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};

use crate::{forms::Span, money::Amount};

#[derive(Debug, Default, Deserialize, JsonSchema)]
pub(crate) struct LimitsSection {
    workers: Option<usize>,
    task_timeout: Option<Span>,
    tokens_per_run: Option<Tokens>,
    tokens_per_day: Option<Tokens>,
    cost_per_run: Option<Amount>,
    cost_per_day: Option<Amount>,
    review_rounds: Option<u64>,
    /// For each command of a task, such as `8GB`. By default, three quarters of the machine's.
    memory: Option<Size>,
    /// For each command of a task, with their threads.
    processes: Option<u64>,
    /// What each task may write, such as `20GB`.
    disk: Option<Size>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
pub(crate) struct VigneLimits {
    /// In place of the one at the top.
    cost_per_run: Option<Amount>,
    /// For this vigne's runs together. The one at the top holds too.
    cost_per_day: Option<Amount>,
}

impl VigneLimits {
    pub fn over(self, usual: Budgets) -> Result<Budgets, String> {
        Ok(Budgets {
            cost_per_run: more_than_nothing("cost_per_run", self.cost_per_run)?.or(usual.cost_per_run),
            vignes_cost_per_day: more_than_nothing("cost_per_day", self.cost_per_day)?,
            ..usual
        })
    }
}

fn more_than_nothing(key: &str, limit: Option<Amount>) -> Result<Option<Dollars>, String> {
    match limit {
        Some(Amount(limit)) if limit == Dollars::default() => Err(format!("limits.{key} must be more than 0")),
        limit => Ok(limit.map(|amount| amount.0)),
    }
}

/// A number of bytes, such as `500MB` or `2GiB`.
#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(extend("type" = ["number", "string"]))]
struct Size(u64);

impl TryFrom<String> for Size {
    type Error = String;

    /// Less than a megabyte is a number whose unit was forgotten.
    fn try_from(text: String) -> Result<Self, String> {
        let size = text.trim().replace('_', "").parse::<ByteSize>().ok().filter(|size| *size >= ByteSize::mb(1));
        size.map(|size| Self(size.as_u64()))
            .ok_or_else(|| format!("{text:?} is not a size of 1MB or more; write it like 500MB or 8GB"))
    }
}

/// Bounds on the work done.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limits {
    /// How many agent and shell tasks run at once on the daemon's machine. With 0, all go to other machines.
    pub workers: usize,
    pub task_timeout: Duration,
    pub budgets: Budgets,
    pub resources: ResourceLimits,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            workers: 4,
            task_timeout: Duration::from_mins(30),
            budgets: Budgets::default(),
            resources: ResourceLimits::default(),
        }
    }
}

impl LimitsSection {
    /// The limits with their defaults filled in, or what is wrong with them.
    pub fn check(self) -> Result<Limits, String> {
        let default = Limits::default();
        let budgets = Budgets {
            tokens_per_run: self.tokens_per_run.map_or(default.budgets.tokens_per_run, |tokens| tokens.0),
            tokens_per_day: self.tokens_per_day.map_or(default.budgets.tokens_per_day, |tokens| tokens.0),
            review_rounds: self.review_rounds.unwrap_or(default.budgets.review_rounds),
            cost_per_run: more_than_nothing("cost_per_run", self.cost_per_run)?,
            cost_per_day: more_than_nothing("cost_per_day", self.cost_per_day)?,
            vignes_cost_per_day: None,
        };
        let limits = Limits {
            budgets,
            resources: ResourceLimits {
                memory: self.memory.map(|size| size.0),
                processes: self.processes.unwrap_or(default.resources.processes),
                disk: self.disk.map_or(default.resources.disk, |size| size.0),
            },
            workers: self.workers.unwrap_or(default.workers),
            task_timeout: self.task_timeout.map_or(default.task_timeout, |span| span.0),
        };
        let zeros = [
            ("task_timeout", limits.task_timeout.is_zero()),
            ("tokens_per_run", budgets.tokens_per_run == 0),
            ("tokens_per_day", budgets.tokens_per_day == 0),
            ("processes", limits.resources.processes == 0),
            ("review_rounds", budgets.review_rounds == 0),
        ];
        match zeros.iter().find(|(_, is_zero)| *is_zero) {
            Some((key, _)) => Err(format!("limits.{key} must be more than 0")),
            None => Ok(limits),
        }
    }
}

/// A number of tokens, such as `2000000`, `2_000_000`, `2M` or `500k`.
#[derive(Debug, Clone, Copy, JsonSchema)]
#[schemars(extend("type" = ["number", "string"]))]
pub(crate) struct Tokens(pub u64);

impl<'de> Deserialize<'de> for Tokens {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(TokensVisitor)
    }
}

struct TokensVisitor;

impl de::Visitor<'_> for TokensVisitor {
    type Value = Tokens;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a number of tokens, such as 2000000, 2M or 500k")
    }

    fn visit_u64<E: de::Error>(self, count: u64) -> Result<Tokens, E> {
        Ok(Tokens(count))
    }

    fn visit_i64<E: de::Error>(self, count: i64) -> Result<Tokens, E> {
        self.visit_str(&count.to_string())
    }

    fn visit_f64<E: de::Error>(self, count: f64) -> Result<Tokens, E> {
        self.visit_str(&count.to_string())
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Tokens, E> {
        parse_tokens(text).map(Tokens).map_err(E::custom)
    }
}

/// Reads a number of tokens as people write it.
pub fn parse_tokens(text: &str) -> Result<u64, String> {
    let plain = text.trim().to_lowercase().replace(['_', ' '], "");
    // As an exponent the unit leaves no rounding error, which 1.1 * 1000 would.
    let count = plain.replace('k', "e3").replace('m', "e6").parse::<f64>().ok();
    match count.filter(|count| *count >= 0.0 && count.fract() == 0.0) {
        Some(count) => Ok(count as u64),
        None => Err(format!("{text:?} is not a number of tokens; write it like 2000000, 2M or 500k")),
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use crate::{Config, Environment};

    fn tokens_per_day(text: &str) -> Result<u64, String> {
        let yaml = format!("limits:\n  tokens_per_day: {text}\n");
        let config = Config::parse(Path::new("vignes.yaml"), &yaml, &Environment::default()).map_err(|it| it.0)?;
        assert_eq!(config.warnings, [""; 0]);
        Ok(config.limits.budgets.tokens_per_day)
    }

    #[test]
    fn tokens_are_read_as_people_write_them() {
        for text in ["2000000", "2_000_000", "2M", "2m", "2000k", "2 M", "2e6", "'2000000'"] {
            assert_eq!(tokens_per_day(text), Ok(2_000_000), "{text}");
        }
        assert_eq!(tokens_per_day("1.1k"), Ok(1100));
    }

    #[test]
    fn a_size_is_read_as_people_write_it_or_refused_with_the_remedy() {
        let memory = |text: &str| {
            let config = Config::parse(
                Path::new("vignes.yaml"),
                &format!("limits: {{memory: {text}}}"),
                &Environment::default(),
            );
            config.map(|config| config.sandbox.limits.memory.unwrap()).map_err(|error| error.0)
        };
        ["2GB", "2 gb", "2G", "2000M", "2000000000", "2_000MB"]
            .iter()
            .for_each(|text| assert_eq!(memory(text), Ok(2_000_000_000)));
        assert_eq!((memory("1.5GiB"), memory("256Mi")), (Ok(3 << 29), Ok(256 << 20)));
        ["512", "0", "-1G", "lots", "50%"]
            .iter()
            .for_each(|text| assert!(memory(text).unwrap_err().contains("like 500MB")));
    }

    #[test]
    fn a_count_in_quotes_is_refused_with_the_remedy() {
        let error = Config::parse(Path::new("v"), "limits: {processes: '500'}", &Environment::default()).unwrap_err();
        assert_eq!(error.0, "v:1:21: expected a whole number, with no quotes");
    }

    #[test]
    fn what_is_no_finite_count_is_refused_with_the_remedy() {
        for text in ["-5", "1.5", "lots", "inf", "2MB", "M", "true", "[1]"] {
            let error = tokens_per_day(text).unwrap_err();
            assert!(error.starts_with("vignes.yaml:2") && error.contains("2M or 500k"), "{error}");
        }
        assert!(tokens_per_day("0").unwrap_err().ends_with("limits.tokens_per_day must be more than 0"));
    }
}
