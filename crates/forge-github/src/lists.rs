//! The lists of a poll. Each has the same address every time, so that it is free while it does not change.

use std::collections::HashMap;

use futures::{StreamExt, TryStreamExt, stream};
use pinard_forge::{Access, Issue, MergeRequest, MergeRequests, Mergeability, Project, Result, User, unless_denied};
use pinard_forge_http::encode;

use crate::{
    client::Client,
    records::{self, ListedPull},
    repo::RepoClient,
    wire,
};

/// GitHub asks for few requests at a time.
const AT_ONCE: usize = 4;

impl Client {
    /// One that is denied gives nothing. Its items are then read one by one, and each says what is wrong.
    pub(crate) async fn in_each<T, F: Future<Output = Result<Vec<T>>>>(
        &self,
        projects: &[Project],
        me: &User,
        list: impl Fn(RepoClient) -> F,
    ) -> Result<Vec<T>> {
        let lists: Vec<_> = projects.iter().map(|project| list(RepoClient::new(self, project, me))).collect();
        stream::iter(lists).buffered(AT_ONCE).map(unless_denied).try_concat().await
    }

    pub(crate) async fn list_assigned(&self, projects: &[Project]) -> Result<Vec<Issue>> {
        let me = self.shared.me.get().cloned().unwrap_or_default();
        if let Some(label) = &self.shared.label {
            let query = &format!("state=open&labels={}", encode(label));
            return self.in_each(projects, &me, |repo| async move { repo.issues(query).await }).await;
        }
        let mut issues = vec![];
        for issue in self.list::<wire::Issue>("/issues?filter=assigned&state=open").await? {
            let project = projects.iter().find(|it| issue.repository.as_ref().is_some_and(|own| own.id == it.id));
            if let Some(project) = project.filter(|_| issue.pull_request.is_none()) {
                let repository = RepoClient::new(self, project, &me).repository().await?;
                issues.push(records::issue(issue, &repository, &self.accounts()));
            }
        }
        Ok(issues)
    }
}

impl RepoClient {
    /// A list does not say whether one has a conflict, so each is read again when it or its target has moved.
    pub async fn own_open_pulls(&self) -> Result<Vec<MergeRequest>> {
        let known = self.client.shared.pulls.lock().get(&self.id).cloned().unwrap_or_default();
        let (mut tips, mut pulls) = (HashMap::new(), vec![]);
        for mr in self.pulls("state=open").await?.into_iter().filter(|mr| mr.author.id == self.me.id) {
            if !tips.contains_key(&mr.target_branch) {
                tips.insert(mr.target_branch.clone(), self.branch_tip(&mr.target_branch).await?);
            }
            let listed = (mr.updated_at, mr.sha.clone(), tips[&mr.target_branch].clone());
            let holds = |it: &&ListedPull| {
                it.mr.id == mr.id && it.listed == listed && it.mr.mergeability != Mergeability::Checking
            };
            match known.iter().find(holds) {
                Some(pull) => pulls.push(pull.clone()),
                None => pulls.extend(self.mr(mr.iid).await?.map(|mr| ListedPull { listed, mr })),
            }
        }
        self.client.shared.pulls.lock().insert(self.id, pulls.clone());
        Ok(pulls.into_iter().map(|pull| pull.mr).collect())
    }
}
