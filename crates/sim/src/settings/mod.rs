//! What an administrator chooses.

mod github;

use serde::Serialize;

pub use self::github::{GitHubSettings, MergeStrategy, PullRequestRule, Rule, Ruleset};

/// Which forge is simulated.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Forge {
    GitLab,
    /// Served as Enterprise Server is, with its API under `/api/v3`.
    GitHub,
}

/// GitLab's edition. `Ee` is a licensed one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Edition {
    Ce,
    Ee,
}

/// A member's role. Its value is GitLab's access level.
///
/// On GitHub a Guest has `read`, a Planner or a Reporter `triage`, a Developer `write`, a Maintainer `maintain` and an
/// Owner `admin`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Guest = 10,
    Planner = 15,
    Reporter = 20,
    Developer = 30,
    Maintainer = 40,
    Owner = 50,
}

/// Who sees a project besides its members. Every request needs a token, so `Internal` and `Public` act alike.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Visibility {
    Private,
    Internal,
    Public,
}

/// How a merge request reaches its target.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub enum MergeMethod {
    #[serde(rename = "merge")]
    MergeCommit,
    /// A merge commit, but only of a branch that contains the target's tip.
    #[serde(rename = "rebase_merge")]
    SemiLinear,
    #[serde(rename = "ff")]
    FastForward,
}

/// Whether a merge request's commits are squashed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum SquashOption {
    Never,
    Always,
    DefaultOn,
    DefaultOff,
}

/// A protected branch.
#[derive(Debug, Clone)]
pub struct Protection {
    /// A branch name, in which `*` stands for anything.
    pub name: String,
    /// The lowest role that may push; `None` is no one.
    pub push: Option<Role>,
    /// The lowest role that may merge; `None` is no one.
    pub merge: Option<Role>,
    pub allow_force_push: bool,
}

impl Protection {
    /// GitLab's default: Maintainers push and merge, and nobody forces.
    pub fn new(name: &str) -> Self {
        Self { name: name.into(), push: Some(Role::Maintainer), merge: Some(Role::Maintainer), allow_force_push: false }
    }

    pub(crate) fn covers(&self, branch: &str) -> bool {
        let pattern = format!("^{}$", regex::escape(&self.name).replace(r"\*", ".*"));
        regex::Regex::new(&pattern).is_ok_and(|pattern| pattern.is_match(branch))
    }
}

/// A project's settings, under GitLab's names.
#[derive(Debug, Clone)]
pub struct Settings {
    pub default_branch: String,
    pub visibility: Visibility,
    pub archived: bool,
    pub protected_branches: Vec<Protection>,
    pub merge_method: MergeMethod,
    pub squash_option: SquashOption,
    pub jobs_enabled: bool,
    pub only_allow_merge_if_pipeline_succeeds: bool,
    pub allow_merge_on_skipped_pipeline: bool,
    pub only_allow_merge_if_all_discussions_are_resolved: bool,
    /// Only the default of the web form's checkbox: it has no effect on merge requests made through the API.
    pub remove_source_branch_after_merge: bool,
    pub autoclose_referenced_issues: bool,
    /// A merge call without `sha` gets 400.
    pub require_sha_for_merge: bool,
    /// Push rule: a regular expression for the names of new branches.
    pub branch_name_regex: Option<String>,
    /// Push rule: a regular expression for the messages of new commits.
    pub commit_message_regex: Option<String>,
    /// EE: merge request pipelines run on a temporary merge commit.
    pub merge_pipelines_enabled: bool,
    /// EE, with `merge_pipelines_enabled`: merge requests can be queued. A plain merge still goes past the queue.
    pub merge_trains_enabled: bool,
    /// With a linear history, a branch that is behind is rebased as it is merged, and does not need a rebase before.
    pub automatic_rebase_enabled: bool,
    /// What a server hook says as it declines every merge.
    pub merge_hook_error: Option<String>,
    /// EE: how many approvals a merge needs.
    pub approvals_required: usize,
    /// EE: an author may approve their own merge request.
    pub merge_requests_author_approval: bool,
    /// EE: a push that changes the patch id removes the approvals.
    pub reset_approvals_on_push: bool,
    pub github: GitHubSettings,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            default_branch: "main".into(),
            visibility: Visibility::Private,
            archived: false,
            protected_branches: vec![Protection { merge: Some(Role::Developer), ..Protection::new("main") }],
            merge_method: MergeMethod::MergeCommit,
            squash_option: SquashOption::DefaultOff,
            jobs_enabled: true,
            only_allow_merge_if_pipeline_succeeds: false,
            allow_merge_on_skipped_pipeline: false,
            only_allow_merge_if_all_discussions_are_resolved: false,
            remove_source_branch_after_merge: true,
            autoclose_referenced_issues: true,
            require_sha_for_merge: false,
            branch_name_regex: None,
            commit_message_regex: None,
            merge_pipelines_enabled: false,
            merge_trains_enabled: false,
            automatic_rebase_enabled: false,
            merge_hook_error: None,
            approvals_required: 0,
            merge_requests_author_approval: false,
            reset_approvals_on_push: true,
            github: GitHubSettings::default(),
        }
    }
}
