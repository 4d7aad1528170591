//! The rules of the rulesets that apply to a branch.

use pinard_forge::{PushRules, Result, unless_denied};
use pinard_forge_http::encode_path;
use serde::Deserialize;
use serde_json::Value;

use crate::repo::RepoClient;

#[derive(Debug, Default, Deserialize)]
pub(crate) struct Rules(Vec<Rule>);

#[derive(Debug, Deserialize)]
struct Rule {
    #[serde(rename = "type")]
    kind: String,
    #[serde(default)]
    parameters: Value,
    ruleset_id: Option<u64>,
}

/// Each keeps a plain push from a branch.
pub(crate) const AGAINST_PUSHES: &[&str] = &["update", "pull_request", "merge_queue", "required_status_checks"];

impl Rules {
    fn of<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a Value> {
        self.0.iter().filter(move |rule| rule.kind == kind).map(|rule| &rule.parameters)
    }

    pub fn has(&self, kind: &str) -> bool {
        self.of(kind).next().is_some()
    }

    pub fn required_approvals(&self) -> u64 {
        self.of("pull_request").filter_map(|rule| rule["required_approving_review_count"].as_u64()).max().unwrap_or(0)
    }

    pub fn required_checks(&self) -> impl Iterator<Item = &str> {
        let checks = self.of("required_status_checks").filter_map(|rule| rule["required_status_checks"].as_array());
        checks.flatten().filter_map(|check| check["context"].as_str())
    }

    /// Whether they allow that way to merge.
    pub fn allow(&self, method: &str) -> bool {
        let mut lists = self.of("pull_request").filter_map(|rule| rule["allowed_merge_methods"].as_array());
        lists.all(|allowed| allowed.iter().any(|it| it == method))
            && !(method == "merge" && self.has("required_linear_history"))
            // GitHub cannot sign the commits that it rebases.
            && !(method == "rebase" && self.has("required_signatures"))
    }

    /// What they ask of the commits on this branch, which is to be merged into `target`.
    pub fn for_pushes(&self, target: &Self) -> PushRules {
        let pattern = |kind| self.pattern(kind).or_else(|| target.pattern(kind));
        PushRules {
            wants_signatures: self.has("required_signatures") || target.has("required_signatures"),
            branch_name: self.pattern("branch_name_pattern"),
            commit_message: pattern("commit_message_pattern"),
            author_email: pattern("commit_author_email_pattern"),
        }
    }

    /// As a regular expression that has to be found.
    fn pattern(&self, kind: &str) -> Option<String> {
        let rule = self.of(kind).find(|rule| rule["negate"] != true)?;
        let pattern = rule["pattern"].as_str()?;
        Some(match rule["operator"].as_str()? {
            "starts_with" => format!("^{}", regex::escape(pattern)),
            "ends_with" => format!("{}$", regex::escape(pattern)),
            "contains" => regex::escape(pattern),
            _ => pattern.to_owned(),
        })
    }
}

impl RepoClient {
    /// The branch need not exist. A private repository on the free plan has none, and refuses the question.
    pub async fn rules(&self, branch: &str) -> Result<Rules> {
        unless_denied(self.list(&format!("rules/branches/{}", encode_path(branch))).await).map(Rules)
    }

    /// Whether a rule of one of these kinds binds this account.
    pub async fn is_bound_by(&self, rules: &Rules, kinds: &[&str]) -> Result<bool> {
        for rule in rules.0.iter().filter(|rule| kinds.contains(&&*rule.kind)) {
            let Some(id) = rule.ruleset_id else { return Ok(true) };
            let ruleset: Value = unless_denied(self.get(&format!("rulesets/{id}")).await)?;
            if !matches!(ruleset["current_user_can_bypass"].as_str(), Some("always" | "exempt")) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
