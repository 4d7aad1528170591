//! A forge as the people of a story use it, in terms that fit every kind. None of Pinard's adapters has a part in it.

mod gitea;
mod gitlab;

pub use gitea::Gitea;
pub use gitlab::SimulatedGitLab;
use pinard_types::ItemRef;

use super::proxy::Peer;

/// The owner of the vignoble, who also administers the repository.
pub const ALICE: &str = "alice";
/// A writer, who can edit other people's texts. His word starts no work.
pub const BOB: &str = "bob";
/// A stranger, who can open issues and comment.
pub const CAROL: &str = "carol";
/// The bot, a writer.
pub const PINARD: &str = "pinard";

#[derive(Debug, Clone)]
pub struct Issue {
    pub is_open: bool,
    pub labels: Vec<String>,
}

#[derive(Debug, Clone)]
pub struct Comment {
    pub author: String,
    pub body: String,
    /// It is about a line of the diff.
    pub is_inline: bool,
}

#[derive(Debug, Clone)]
pub struct Mr {
    pub number: u64,
    pub branch: String,
    pub head: String,
    pub is_open: bool,
    pub merged_by: Option<String>,
}

/// A server with those four people and the sample project, whose CI runs `test.sh` and `check-docs.sh`.
///
/// An act that the forge refuses fails the story, unless it says whether it was taken.
pub trait TestForge: Sized {
    /// Its section in credentials.yaml.
    const KEY: &str;
    const TOKEN_VARIABLE: &str;
    const PEER: Peer;

    async fn start() -> Self;
    fn url(&self) -> &str;
    fn token(&self, who: &str) -> String;
    /// The path of the project's routes in the API, and the one that merges a merge request, with its method.
    fn routes(&self, mr: u64) -> (String, String);

    async fn opens_issue(&self, who: &str, title: &str, body: &str) -> u64;
    async fn assigns_the_bot(&self, who: &str, issue: u64);
    async fn edits_issue(&self, who: &str, issue: u64, body: &str);
    /// Gives the comment's id.
    async fn comments(&self, who: &str, on: ItemRef, body: &str) -> u64;
    async fn edits_comment(&self, who: &str, issue: u64, comment: u64, body: &str);
    async fn comments_on_line(&self, who: &str, mr: u64, file: &str, line: u32, body: &str);
    /// Resolves every thread.
    async fn resolves(&self, who: &str, mr: u64);
    /// Approves the head as the forge shows it, and says whether the forge took that.
    async fn approves(&self, who: &str, mr: u64) -> bool;
    async fn requests_changes(&self, who: &str, mr: u64);
    /// Commits a file to a branch, and gives the commit.
    async fn pushes(&self, who: &str, branch: &str, file: &str, text: &str) -> String;

    async fn issue(&self, number: u64) -> Issue;
    /// Oldest first.
    async fn comments_under(&self, item: ItemRef) -> Vec<Comment>;
    /// Oldest first.
    async fn mrs(&self) -> Vec<Mr>;
    async fn file(&self, revision: &str, path: &str) -> Option<String>;
    async fn tip(&self, branch: &str) -> Option<String>;
    /// Whether CI has passed on a commit; none until it has finished.
    async fn is_green(&self, commit: &str) -> Option<bool>;
}
