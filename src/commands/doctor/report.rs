//! What the doctor has found, printed as it comes.

use std::{collections::BTreeSet, fmt::Display};

use console::style;
use serde::Serialize;
use serde_json::json;

use crate::{
    failure::{Failure, Outcome},
    output,
};

/// The result of one check. Whatever is not well comes with its remedy.
#[derive(Debug, Serialize)]
#[serde(tag = "status", content = "message", rename_all = "snake_case")]
pub enum Finding {
    Ok(String),
    Warning(String),
    Failed(String),
    Skipped(String),
}

impl Finding {
    pub fn failed(problem: impl Display) -> Self {
        Self::Failed(problem.to_string())
    }
}

impl From<pinard_forge::Finding> for Finding {
    fn from(finding: pinard_forge::Finding) -> Self {
        match finding {
            pinard_forge::Finding::Ok(fact) => Self::Ok(fact),
            pinard_forge::Finding::Warning(fact) => Self::Warning(fact),
            pinard_forge::Finding::Failed(fact) => Self::Failed(fact),
        }
    }
}

#[derive(Serialize)]
struct Check {
    check: &'static str,
    vigne: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    forge: Option<&'static str>,
    #[serde(flatten)]
    finding: Finding,
}

pub struct Report {
    /// The forge that the next checks are about, where there are several.
    pub forge: Option<&'static str>,
    /// What is well is not printed.
    pub is_brief: bool,
    /// The names of the vignes that stand for a group, whose projects are counted in their place.
    pub groups: Vec<String>,
    json: bool,
    checks: Vec<Check>,
}

impl Report {
    pub fn new(json: bool) -> Self {
        Self { forge: None, is_brief: false, groups: vec![], json, checks: vec![] }
    }

    pub fn add(&mut self, check: &'static str, vigne: Option<&str>, finding: Finding) {
        let (label, message) = match &finding {
            Finding::Ok(message) => (style("ok").green(), message),
            Finding::Warning(message) => (style("warning").yellow().bold(), message),
            Finding::Failed(message) => (style("FAILED").red().bold(), message),
            Finding::Skipped(message) => (style("skipped").dim(), message),
        };
        if !(self.json || (self.is_brief && matches!(finding, Finding::Ok(_)))) {
            let name = vigne.or(self.forge).map_or(check.to_owned(), |subject| format!("{subject}: {check}"));
            let message = output::printable(message).replace('\n', "\n         ");
            output::print(format!("{label:<7}  {:<16}  {message}", style(name).bold()));
        }
        self.checks.push(Check { check, vigne: vigne.map(str::to_owned), forge: self.forge, finding });
    }

    /// Adds the outcome of a check, which may have ended early.
    pub fn note(&mut self, check: &'static str, vigne: Option<&str>, outcome: Outcome<Finding>) {
        self.add(check, vigne, outcome.unwrap_or_else(|failure| Finding::failed(failure.message())));
    }

    /// What later checks need, or else its failure is added.
    pub fn need<T>(&mut self, check: &'static str, vigne: Option<&str>, outcome: Outcome<T>) -> Option<T> {
        outcome.map_err(|failure| self.add(check, vigne, Finding::failed(failure.message()))).ok()
    }

    pub fn warn_of(&mut self, check: &'static str, warnings: &[String]) {
        warnings.iter().for_each(|warning| self.add(check, None, Finding::Warning(warning.clone())));
    }

    pub fn skip(&mut self, checks: &[&'static str], vigne: Option<&str>, needed: &str) {
        checks.iter().for_each(|check| self.add(check, vigne, Finding::Skipped(format!("it needs {needed}"))));
    }

    fn summary(&self) -> String {
        let count = |is_it: fn(&Finding) -> bool| self.checks.iter().filter(|check| is_it(&check.finding)).count();
        let is_unwell = |check: &&Check| matches!(check.finding, Finding::Failed(_) | Finding::Warning(_));
        let vignes: BTreeSet<_> = self
            .checks
            .iter()
            .filter_map(|check| check.vigne.as_ref())
            .filter(|it| !self.groups.contains(it))
            .collect();
        let unwell: BTreeSet<_> =
            self.checks.iter().filter(is_unwell).filter_map(|check| check.vigne.as_ref()).collect();
        // The push comes last of the checks that need the forge.
        let has_passed = |vigne: &&&String| {
            let mut own = self.checks.iter().filter(|it| it.vigne.as_ref() == Some(**vigne));
            own.any(|it| it.check == "push" && matches!(it.finding, Finding::Ok(_)))
        };
        format!(
            "{} of {} vigne(s) are well. {} check(s) passed, {} warned, {} failed.",
            vignes.difference(&unwell).filter(has_passed).count(),
            vignes.len(),
            count(|it| matches!(it, Finding::Ok(_))),
            count(|it| matches!(it, Finding::Warning(_))),
            count(|it| matches!(it, Finding::Failed(_)))
        )
    }

    pub fn conclude(self) -> Outcome {
        let failed = self.checks.iter().filter(|check| matches!(check.finding, Finding::Failed(_))).count();
        if self.json {
            output::print_json(&json!({"ok": failed == 0, "checks": self.checks}));
        } else {
            output::print(format!("\n{}", self.summary()));
        }
        match failed {
            0 => Ok(()),
            1 => Err(Failure::failed("1 check failed; fix it, and run `aoc doctor` again")),
            _ => Err(Failure::failed(format!("{failed} checks failed; fix them, and run `aoc doctor` again"))),
        }
    }
}
