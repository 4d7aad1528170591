//! A forge as the people of a story use it, in terms that fit every kind. None of Pinard's adapters has a part in it.

mod gitea;
mod github;
mod gitlab;

pub use gitea::Gitea;
pub use github::SimulatedGitHub;
pub use gitlab::SimulatedGitLab;
use pinard_types::ItemRef;

use super::proxy::Peer;

/// Makes a test for each forge of each story that is generic over [`TestForge`].
macro_rules! on_every_forge {
    ($($module:ident::$story:ident)*) => {
        on_every_forge!(@forge gitlab SimulatedGitLab [] $($module $story)*);
        on_every_forge!(@forge github SimulatedGitHub [#[ignore = "needs GitHub's API descriptions"]] $($module $story)*);
        on_every_forge!(@forge gitea Gitea [#[ignore = "needs gitea"]] $($module $story)*);
    };
    (@forge $name:ident $forge:ident $needs:tt $($module:ident $story:ident)*) => {
        mod $name {
            $(on_every_forge!(@story $forge $needs $module $story);)*
        }
    };
    (@story $forge:ident [$($needs:tt)*] $module:ident $story:ident) => {
        #[tokio::test]
        $($needs)*
        async fn $story() {
            Box::pin(super::$module::$story::<crate::world::forge::$forge>()).await;
        }
    };
}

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
    pub assignees: Vec<String>,
}

#[derive(Debug, Clone)]
pub struct Comment {
    pub author: String,
    pub body: String,
    /// The file and the line of the diff that it is about.
    pub line: Option<(String, u64)>,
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
    /// The fence of a change to one line that a reader can apply.
    const SUGGESTION: Option<&str>;
    /// What stands before a merge request's number in the bot's notes.
    const MR_SIGN: char = '!';
    /// Whether somebody can read a project's issues and not its code.
    const CAN_HIDE_CODE: bool = true;

    async fn start() -> Self;
    fn url(&self) -> &str;
    fn token(&self, who: &str) -> String;
    /// The path of the project's routes in the API, and the one that merges a merge request, with its method.
    fn routes(&self, mr: u64) -> (String, String);

    async fn opens_issue(&self, who: &str, title: &str, body: &str) -> u64;
    async fn assigns_the_bot(&self, who: &str, issue: u64);
    async fn edits_issue(&self, who: &str, issue: u64, body: &str);
    async fn edits_mr(&self, who: &str, mr: u64, body: &str);
    /// Gives the comment's id.
    async fn comments(&self, who: &str, on: ItemRef, body: &str) -> u64;
    /// Answers the last comment on an issue: in its thread, on a forge that has those.
    async fn follows_up(&self, who: &str, on: ItemRef, body: &str) {
        self.comments(who, on, body).await;
    }
    async fn edits_comment(&self, who: &str, issue: u64, comment: u64, body: &str);
    async fn comments_on_line(&self, who: &str, mr: u64, file: &str, line: u32, body: &str);
    /// Resolves every thread.
    async fn resolves(&self, who: &str, mr: u64);
    /// Approves the head as the forge shows it, and says whether the forge took that.
    async fn approves(&self, who: &str, mr: u64) -> bool;
    async fn requests_changes(&self, who: &str, mr: u64);
    /// Commits a file to a branch, and gives the commit.
    async fn pushes(&self, who: &str, branch: &str, file: &str, text: &str) -> String;

    /// Opens a merge request from a new branch with that file.
    async fn opens_mr(&self, who: &str, branch: &str, target: &str, file: (&str, &str)) -> u64;
    /// The same from the branch `main` of a new fork.
    async fn opens_mr_from_a_fork(&self, who: &str, files: &[(&str, &str)]) -> u64;
    async fn pushes_to_the_fork(&self, who: &str, file: (&str, &str));
    async fn asks_the_bot_to_review(&self, who: &str, mr: u64);
    /// alice tells the forge to merge it once it is green, which it must not be.
    async fn sets_auto_merge(&self, mr: u64);
    /// alice protects a branch, and still lets every writer push.
    async fn protects(&self, branch: &str);
    async fn closes_issue(&self, who: &str, issue: u64);
    /// The project turns private, and carol may read its issues but not its code.
    async fn hides_the_code_from_carol(&self);

    async fn issue(&self, number: u64) -> Issue;
    /// Oldest first.
    async fn comments_under(&self, item: ItemRef) -> Vec<Comment>;
    /// Oldest first.
    async fn mrs(&self) -> Vec<Mr>;
    async fn file(&self, revision: &str, path: &str) -> Option<String>;
    async fn tip(&self, branch: &str) -> Option<String>;
    /// The description, and who is asked to review.
    async fn mr_text(&self, mr: u64) -> (String, Vec<String>);
    /// Whether the merge request's own record has the head that its branch has.
    async fn has_noticed(&self, mr: u64, head: &str) -> bool;
    /// What the bot has done to people's merge requests, other than to comment and to add commits.
    async fn intrusions(&self) -> Vec<String>;
    /// Whether CI has passed on a commit; none until it has finished.
    async fn is_green(&self, commit: &str) -> Option<bool>;
}
