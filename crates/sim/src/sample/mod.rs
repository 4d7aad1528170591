//! A ready-made GitLab: four people, one small project, and the material for a story about it.
//!
//! The project needs only POSIX sh and awk. Its pipeline runs the tests, and also checks that the README describes
//! every option, which [`TEST_COMMAND`] does not.

pub mod follow_up;
pub mod review;
mod story;

pub use story::{ISSUE_DESCRIPTION, ISSUE_TITLE, REVIEW_COMMENT, REVIEW_FILE, REVIEW_LINE, script};

use crate::{GitLab, Person, Project, Result, Role, Visibility};

/// The project's path.
pub const PROJECT: &str = "cellar/pricing";

/// The command that runs the project's tests.
pub const TEST_COMMAND: &str = "sh test.sh";

/// The project's files.
pub const FILES: &[(&str, &str)] = &[
    (".gitlab-ci.yml", include_str!("project/gitlab-ci.yml")),
    ("README.md", include_str!("project/README.md")),
    ("check-docs.sh", include_str!("project/check-docs.sh")),
    ("price.sh", include_str!("project/price.sh")),
    ("test.sh", include_str!("project/test.sh")),
];

/// The people and the project.
#[derive(Clone)]
pub struct Sample {
    /// An internal project, so every user can read it.
    pub project: Project,
    /// alice, a Maintainer.
    pub owner: Person,
    /// bob, a Developer.
    pub reviewer: Person,
    /// carol, who has no role, and can open issues and comment.
    pub stranger: Person,
    /// The bot, a Developer.
    pub pinard: Person,
}

/// Adds the sample's people and project to a GitLab.
pub async fn install(gitlab: &GitLab) -> Result<Sample> {
    let [owner, reviewer, stranger, pinard] = ["alice", "bob", "carol", "pinard"].map(|name| gitlab.add_user(name));
    let project = gitlab.add_project(PROJECT, FILES).await?;
    project.configure(|settings| settings.visibility = Visibility::Internal);
    project.add_member(&owner, Role::Maintainer);
    project.add_member(&reviewer, Role::Developer);
    project.add_member(&pinard, Role::Developer);
    Ok(Sample { project, owner, reviewer, stranger, pinard })
}
