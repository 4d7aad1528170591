//! Accounts, projects, members and refs.

use pinard_api::gitlab::{Project, User};
use serde::Deserialize;

use crate::{Client, ProjectClient, Result, client::encode, error::optional};

#[derive(Deserialize)]
struct Commit {
    id: String,
    #[serde(default)]
    parent_ids: Vec<String>,
}

impl Client {
    /// The account that the token belongs to.
    pub async fn current_user(&self) -> Result<User> {
        self.get("/user").await
    }

    /// The token's scopes; none if this GitLab does not tell.
    pub async fn token_scopes(&self) -> Result<Option<Vec<String>>> {
        #[derive(Deserialize)]
        struct Token {
            scopes: Option<Vec<String>>,
        }
        Ok(optional(self.get::<Token>("/personal_access_tokens/self").await)?.and_then(|token| token.scopes))
    }

    /// The account of that name.
    pub async fn user_named(&self, username: &str) -> Result<Option<User>> {
        let users: Vec<User> = self.list(&format!("/users?username={}", encode(username))).await?;
        Ok(users.into_iter().find(|user| user.is(username)))
    }

    /// The project at that path, or that was there before it was renamed.
    pub async fn find_project(&self, path: &str) -> Result<Option<Project>> {
        optional(self.get(&format!("/projects/{}", encode(path))).await)
    }
}

impl ProjectClient {
    /// The project as it is now.
    pub async fn details(&self) -> Result<Project> {
        self.client.get(&format!("/projects/{}", self.id)).await
    }

    /// A user's access level, inherited ones included; none for a non-member.
    pub async fn access_level(&self, user: u64) -> Result<Option<u32>> {
        #[derive(Deserialize)]
        struct Member {
            access_level: u32,
        }
        let member = optional(self.client.get::<Member>(&self.route(format!("members/all/{user}"))).await)?;
        Ok(member.map(|member| member.access_level))
    }

    /// The commit that a branch is at; none if there is no such branch.
    pub async fn branch_tip(&self, name: &str) -> Result<Option<String>> {
        #[derive(Deserialize)]
        struct Branch {
            commit: Commit,
        }
        let route = self.route(format!("repository/branches/{}", encode(name)));
        Ok(optional(self.client.get::<Branch>(&route).await)?.map(|branch| branch.commit.id))
    }

    /// A commit's parents; empty if the commit is gone.
    pub async fn parents(&self, sha: &str) -> Result<Vec<String>> {
        let commit =
            optional(self.client.get::<Commit>(&self.route(format!("repository/commits/{}", encode(sha)))).await)?;
        Ok(commit.map(|commit| commit.parent_ids).unwrap_or_default())
    }

    /// The tags that contain a commit, later ones included.
    pub async fn tags_containing(&self, sha: &str) -> Result<Vec<String>> {
        #[derive(Deserialize)]
        struct Ref {
            name: String,
        }
        let route = self.route(format!("repository/commits/{}/refs?type=tag", encode(sha)));
        Ok(optional(self.client.list::<Ref>(&route).await)?.into_iter().flatten().map(|tag| tag.name).collect())
    }
}
