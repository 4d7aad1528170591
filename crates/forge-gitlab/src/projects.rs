//! Accounts, projects, members and refs.

use jiff::civil::Date;
use pinard_types::gitlab::{Authorship, Project, User};
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Client, ProjectClient, Result, client::encode, error::optional};

const DEVELOPER: u32 = 30;

/// A rule for protected branches.
#[derive(Deserialize)]
struct Protection {
    /// `*` stands for anything.
    name: String,
    #[serde(default)]
    push_access_levels: Vec<Grant>,
    #[serde(default)]
    merge_access_levels: Vec<Grant>,
}

/// Whom a rule lets in: a role and those above it, or in paid editions a user or a group.
#[derive(Deserialize)]
struct Grant {
    access_level: Option<u32>,
    user_id: Option<u64>,
    group_id: Option<u64>,
    deploy_key_id: Option<u64>,
}

impl Grant {
    /// None for a group, whose members are not known here.
    fn admits(&self, user: u64, level: u32) -> Option<bool> {
        match self {
            Self { user_id: Some(id), .. } => Some(*id == user),
            Self { group_id: Some(_), .. } => None,
            Self { deploy_key_id: Some(_), .. } => Some(false),
            // The level 0 is "no one".
            Self { access_level, .. } => Some(access_level.is_some_and(|least| (1..=level).contains(&least))),
        }
    }
}

fn covers(pattern: &str, branch: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == branch };
    let Some(tail) = branch.strip_prefix(start) else { return false };
    (0..=tail.len()).filter_map(|skipped| tail.get(skipped..)).any(|tail| covers(rest, tail))
}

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

    /// The day on which the token stops working; none if it never does, or this GitLab does not tell.
    pub async fn token_expiry(&self) -> Result<Option<Date>> {
        #[derive(Deserialize)]
        struct Token {
            expires_at: Option<Date>,
        }
        Ok(optional(self.get::<Token>("/personal_access_tokens/self").await)?.and_then(|token| token.expires_at))
    }

    /// The account of that name.
    pub async fn user_named(&self, username: &str) -> Result<Option<User>> {
        let users: Vec<User> = self.list(&format!("/users?username={}", encode(username))).await?;
        Ok(users.into_iter().find(|user| user.is(username)))
    }

    /// The account with that id, which tells whether it is a bot's.
    pub async fn user(&self, id: u64) -> Result<Option<User>> {
        optional(self.get(&format!("/users/{id}")).await)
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

    /// Whether the token's own `user`, of that access level, may merge into a branch; none if GitLab does not tell.
    pub async fn may_merge(&self, branch: &str, user: u64, level: u32) -> Result<Option<bool>> {
        #[derive(Deserialize, Default)]
        #[serde(default)]
        struct Branch {
            can_push: bool,
            developers_can_merge: bool,
        }
        let route = self.route(format!("repository/branches/{}", encode(branch)));
        let shown = optional(self.client.get::<Branch>(&route).await)?.unwrap_or_default();
        if level >= DEVELOPER && (shown.can_push || shown.developers_can_merge) {
            return Ok(Some(true));
        }
        self.admits(branch, user, level, |rule| rule.merge_access_levels).await
    }

    /// Whether a user of that access level may push to a branch, which need not exist; none if GitLab does not tell.
    pub async fn may_push(&self, branch: &str, user: u64, level: u32) -> Result<Option<bool>> {
        self.admits(branch, user, level, |rule| rule.push_access_levels).await
    }

    async fn admits(
        &self,
        branch: &str,
        user: u64,
        level: u32,
        grants: fn(Protection) -> Vec<Grant>,
    ) -> Result<Option<bool>> {
        if level < DEVELOPER {
            return Ok(Some(false));
        }
        let mut rules: Vec<Protection> = match self.client.list(&self.route("protected_branches")).await {
            // Older versions show the rules only to Maintainers.
            Err(error) if error.status() == Some(403) => return Ok(None),
            rules => rules?,
        };
        rules.retain(|rule| covers(&rule.name, branch));
        let is_open = rules.is_empty();
        // Of several rules, the most permissive holds.
        let verdicts: Vec<_> = rules.into_iter().flat_map(grants).map(|grant| grant.admits(user, level)).collect();
        let is_admitted = is_open || verdicts.contains(&Some(true));
        Ok((is_admitted || !verdicts.contains(&None)).then_some(is_admitted))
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

    /// Makes a branch. Who may merge into a protected one but not push to it can make it in this way alone.
    pub async fn create_branch(&self, name: &str, sha: &str) -> Result<()> {
        let (route, body) = (self.route("repository/branches"), json!({"branch": name, "ref": sha}));
        self.client.write::<Value>(Method::POST, &route, body).await.map(drop)
    }

    /// A commit's parents; empty if the commit is gone.
    pub async fn parents(&self, sha: &str) -> Result<Vec<String>> {
        let commit =
            optional(self.client.get::<Commit>(&self.route(format!("repository/commits/{}", encode(sha)))).await)?;
        Ok(commit.map(|commit| commit.parent_ids).unwrap_or_default())
    }

    /// What a rebase would keep of a commit; none if the commit is gone.
    pub async fn authorship(&self, sha: &str) -> Result<Option<Authorship>> {
        optional(self.client.get(&self.route(format!("repository/commits/{}", encode(sha)))).await)
    }

    /// Some branch that the token's account may push to, if there is one among the first hundred.
    pub async fn writable_branch(&self) -> Result<Option<String>> {
        #[derive(Deserialize)]
        struct Branch {
            name: String,
            #[serde(default)]
            can_push: bool,
        }
        let branches: Vec<Branch> = self.client.get(&self.route("repository/branches?per_page=100")).await?;
        Ok(branches.into_iter().find(|branch| branch.can_push).map(|branch| branch.name))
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
