//! What only GitHub lets an administrator choose.

use serde::Serialize;

use super::Role;

/// A repository's settings, under GitHub's names.
///
/// [`super::Settings::protected_branches`] are its classic branch protections. They also ask for `required_checks`,
/// and for the approvals and the resolved threads that the other settings name.
#[derive(Debug, Clone)]
pub struct GitHubSettings {
    /// What `allow_merge_commit`, `allow_squash_merge` and `allow_rebase_merge` allow.
    pub merge_strategies: Vec<MergeStrategy>,
    pub allow_auto_merge: bool,
    pub delete_branch_on_merge: bool,
    pub required_checks: Vec<String>,
    pub rulesets: Vec<Ruleset>,
}

impl Default for GitHubSettings {
    fn default() -> Self {
        Self {
            merge_strategies: MergeStrategy::ALL.into(),
            allow_auto_merge: false,
            delete_branch_on_merge: false,
            required_checks: Vec::new(),
            rulesets: Vec::new(),
        }
    }
}

/// GitHub's `merge_method`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum MergeStrategy {
    #[default]
    Merge,
    Squash,
    Rebase,
}

impl MergeStrategy {
    pub const ALL: [Self; 3] = [Self::Merge, Self::Squash, Self::Rebase];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Merge => "merge",
            Self::Squash => "squash",
            Self::Rebase => "rebase",
        }
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|strategy| strategy.name().eq_ignore_ascii_case(name))
    }
}

/// An active ruleset for branches.
#[derive(Debug, Clone)]
pub struct Ruleset {
    /// A branch name, in which `*` stands for anything but a slash and `**` for anything.
    pub branches: String,
    pub rules: Vec<Rule>,
    /// The lowest role that is not bound by it.
    pub bypass: Option<Role>,
}

impl Ruleset {
    /// One that binds everybody.
    pub fn new(branches: &str, rules: impl Into<Vec<Rule>>) -> Self {
        Self { branches: branches.into(), rules: rules.into(), bypass: None }
    }
}

/// A rule of a [`Ruleset`].
#[derive(Debug, Clone, PartialEq)]
pub enum Rule {
    Creation,
    Update,
    Deletion,
    NonFastForward,
    RequiredLinearHistory,
    /// Any signature counts as verified.
    RequiredSignatures,
    PullRequest(PullRequestRule),
    /// With `strict`, a pull request must also contain its base's tip.
    RequiredStatusChecks {
        contexts: Vec<String>,
        strict: bool,
    },
    MergeQueue(MergeStrategy),
}

/// What a pull request needs before it is merged.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct PullRequestRule {
    pub required_approving_review_count: usize,
    pub dismiss_stale_reviews_on_push: bool,
    pub require_last_push_approval: bool,
    pub required_review_thread_resolution: bool,
    pub allowed_merge_methods: Vec<MergeStrategy>,
}

impl Default for PullRequestRule {
    fn default() -> Self {
        Self {
            required_approving_review_count: 0,
            dismiss_stale_reviews_on_push: false,
            require_last_push_approval: false,
            required_review_thread_resolution: false,
            allowed_merge_methods: MergeStrategy::ALL.into(),
        }
    }
}
