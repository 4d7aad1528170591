//! A ready-made forge: four people, one small project, and the material for a story about it.
//!
//! The project needs only POSIX sh and awk. Its pipeline runs the tests, and also checks that the README describes
//! every option, which [`TEST_COMMAND`] does not.

pub mod follow_up;
pub mod review;
mod story;

pub use story::{ISSUE_DESCRIPTION, ISSUE_TITLE, REVIEW_COMMENT, REVIEW_FILE, REVIEW_LINE, script};

use crate::{Forge, Person, Project, PullRequestRule, Result, Role, Rule, Ruleset, Server, Visibility};

/// The project's path.
pub const PROJECT: &str = "cellar/pricing";

/// The command that runs the project's tests.
pub const TEST_COMMAND: &str = "sh test.sh";

/// The project's files on GitLab.
pub const FILES: &[(&str, &str)] = &[
    (".gitlab-ci.yml", include_str!("project/gitlab-ci.yml")),
    ("README.md", include_str!("project/README.md")),
    ("check-docs.sh", include_str!("project/check-docs.sh")),
    ("price.sh", include_str!("project/price.sh")),
    ("test.sh", include_str!("project/test.sh")),
];

/// What stands in place of `.gitlab-ci.yml` on GitHub. It runs for `main`, for pull requests and for a merge queue.
pub const WORKFLOW: (&str, &str) = (".github/workflows/ci.yml", include_str!("project/ci.yml"));

/// The people and the project.
#[derive(Clone)]
pub struct Sample {
    /// An internal project, or on GitHub a public one, so every user can read it.
    pub project: Project,
    /// alice, a Maintainer, or on GitHub an administrator.
    pub owner: Person,
    /// bob, a Developer.
    pub reviewer: Person,
    /// carol, who has no role, and can open issues and comment.
    pub stranger: Person,
    /// The bot, a Developer.
    pub pinard: Person,
}

/// Adds the sample's people and project to a forge. Only alice may push to `main`.
pub async fn install(server: &Server) -> Result<Sample> {
    let [owner, reviewer, stranger, pinard] = ["alice", "bob", "carol", "pinard"].map(|name| server.add_user(name));
    let is_github = server.forge() == Forge::GitHub;
    let files = if is_github { [&[WORKFLOW], &FILES[1..]].concat() } else { FILES.into() };
    let project = server.add_project(PROJECT, &files).await?;
    project.configure(|settings| {
        settings.visibility = if is_github { Visibility::Public } else { Visibility::Internal };
        let rules = [Rule::Deletion, Rule::NonFastForward, Rule::PullRequest(PullRequestRule::default())];
        settings.github.rulesets = vec![Ruleset { bypass: Some(Role::Owner), ..Ruleset::new("main", rules) }];
    });
    project.add_member(&owner, if is_github { Role::Owner } else { Role::Maintainer });
    project.add_member(&reviewer, Role::Developer);
    project.add_member(&pinard, Role::Developer);
    Ok(Sample { project, owner, reviewer, stranger, pinard })
}
