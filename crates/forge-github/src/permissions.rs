//! What the bot lacks in a repository, for each of the three ways to sign in.

use std::collections::BTreeMap;

use pinard_forge::{ErrorKind, Finding, Forge, Result, optional};
use pinard_forge_http::{encode, encode_path};
use reqwest::Method;
use serde_json::{Value, json};

use crate::{installations::Installation, repo::RepoClient, wire};

/// A permission by its name in the API and in the settings, its level, and what is lost without it, if not all.
type Need = (&'static str, &'static str, &'static str, Option<&'static str>);

const NEEDS: [Need; 8] = [
    ("contents", "Contents", "write", None),
    ("issues", "Issues", "write", None),
    ("pull_requests", "Pull requests", "write", None),
    ("actions", "Actions", "read", None),
    ("statuses", "Commit statuses", "read", None),
    ("checks", "Checks", "read", Some("sees no checks of other systems than Actions")),
    ("actions", "Actions", "write", Some("cannot run a job again")),
    ("workflows", "Workflows", "write", Some(NO_WORKFLOWS)),
];
const NO_WORKFLOWS: &str = "cannot push a change under .github/workflows";

impl RepoClient {
    pub async fn examine_permissions(&self) -> Result<Finding> {
        let (repository, bot) = (self.refresh().await?, &self.me.username);
        let path = &repository.full_name;
        let failed = |problem: String| Ok(Finding::Failed(problem));
        if !self.may_write(&repository) {
            return failed(format!(
                "{bot} may not write to {path}; give it the role Write, in Settings > Collaborators"
            ));
        } else if repository.archived {
            return failed(format!("{path} is archived; unarchive it, or remove the vigne"));
        } else if !repository.has_issues {
            return failed(format!("{path} has its issues switched off; switch them on in its Settings"));
        }
        let fact = format!("{bot} may write to {path}");
        if let Some(app) = &self.client.shared.app {
            let route = format!("/repos/{}/installation", encode_path(path));
            let Some(installation) = optional(self.client.as_the_app(app, Method::GET, &route).await)? else {
                return failed(format!("the App is not installed on {path}; add that to its repository access"));
            };
            let Installation { permissions, html_url, .. } = installation;
            let remedy = format!("add them in the App's settings, and accept that at {html_url}");
            return Ok(judge(fact, &lacking(&permissions), &remedy));
        }
        let remedy = format!("edit the token at {}/settings/tokens", self.client.shared.url);
        let Some(scopes) = self.client.token().await?.scopes else {
            return Ok(judge(fact, &self.try_permissions(&repository).await?, &remedy));
        };
        let has = |scope| scopes.iter().any(|it| it == scope);
        Ok(if !has("repo") && (repository.private || !has("public_repo")) {
            Finding::Failed(format!("the token lacks the scope repo; {remedy}"))
        } else if !has("workflow") {
            Finding::Warning(format!("{fact}, but without the scope workflow it {NO_WORKFLOWS}; {remedy}"))
        } else {
            Finding::Ok(fact)
        })
    }

    /// Nothing describes a fine-grained token. So each write is tried with what GitHub has to refuse, and it looks at the
    /// permission first. There is no such try for Workflows or for writing to Actions, and no such token has Checks.
    async fn try_permissions(&self, repository: &wire::Repository) -> Result<Vec<Need>> {
        let branch = repository.default_branch.as_deref().unwrap_or("main");
        let tries = [
            ("git/refs".into(), Some(json!({"ref": format!("refs/heads/{branch}"), "sha": "0".repeat(40)}))),
            ("issues".into(), Some(json!({"title": ""}))),
            ("pulls".into(), Some(json!({"head": branch, "base": branch, "title": "None"}))),
            ("actions/runs?per_page=1".into(), None),
            (format!("commits/{}/status", encode(branch)), None),
        ];
        let mut lacking = vec![];
        for (need, (route, body)) in NEEDS.into_iter().zip(tries) {
            let answer: Result<Value> = match body {
                Some(body) => self.write(Method::POST, &route, body).await,
                None => self.get(&route).await,
            };
            match answer {
                Err(error) if error.is_transient() => return Err(error),
                Err(error) if error.kind == ErrorKind::MissingPermission => lacking.push(need),
                _ => {}
            }
        }
        Ok(lacking)
    }
}

fn lacking(granted: &BTreeMap<String, String>) -> Vec<Need> {
    let is_lacking = |(key, _, level, _): &Need| granted.get(*key).is_none_or(|it| *level == "write" && it == "read");
    NEEDS.into_iter().filter(is_lacking).collect()
}

fn judge(fact: String, lacking: &[Need], remedy: &str) -> Finding {
    let name = |(_, name, level, loss): &Need| match loss {
        Some(loss) => format!("{name} ({level}), without which it {loss}"),
        None => format!("{name} ({level})"),
    };
    let names = lacking.iter().map(name).collect::<Vec<_>>().join("; ");
    if lacking.is_empty() {
        Finding::Ok(fact)
    } else if lacking.iter().any(|(.., loss)| loss.is_none()) {
        Finding::Failed(format!("the bot lacks these permissions: {names}. To fix that, {remedy}"))
    } else {
        Finding::Warning(format!("{fact}, but lacks these permissions: {names}. To fix that, {remedy}"))
    }
}
