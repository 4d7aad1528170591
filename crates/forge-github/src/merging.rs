//! Merging, at once or by the merge queue.

use pinard_forge::{Error, ErrorKind, MergeOrder, MergeOutcome, MergeRequest, MergeRequests, MrState, Result};
use pinard_types::ItemRef;
use reqwest::Method;
use serde_json::{Value, json};

use crate::{
    records::{Details, UNSEEN},
    repo::RepoClient,
    rules::Rules,
    wire,
};

const ENQUEUE: &str = "mutation Enqueue($pull: ID!, $head: GitObjectID!) {
  enqueuePullRequest(input: {pullRequestId: $pull, expectedHeadOid: $head}) { clientMutationId }
}";
const DEQUEUE: &str = "mutation Dequeue($pull: ID!) { dequeuePullRequest(input: {id: $pull}) { clientMutationId } }";

/// The ways to merge that the repository and the target's rules allow, the best first.
pub(crate) fn methods(repository: &wire::Repository, rules: &Rules, wants_squash: Option<bool>) -> Vec<&'static str> {
    let mut methods = [
        ("merge", repository.allow_merge_commit),
        ("squash", repository.allow_squash_merge),
        ("rebase", repository.allow_rebase_merge),
    ];
    methods.sort_by_key(|(method, _)| wants_squash.is_some_and(|wanted| wanted != (*method == "squash")));
    methods.into_iter().filter(|(method, is_on)| *is_on != Some(false) && rules.allow(method)).map(|it| it.0).collect()
}

impl RepoClient {
    pub async fn merge_now(&self, order: MergeOrder<'_>) -> Result<MergeOutcome> {
        let mr = match self.last_look(order).await? {
            Ok(mr) => mr,
            Err(outcome) => return Ok(outcome),
        };
        // An administrator's token would merge past the rules.
        match &*mr.details.read::<Details>()?.state {
            "behind" => return Ok(MergeOutcome::Behind("its branch is behind its target".into())),
            "blocked" | "unknown" => return Ok(MergeOutcome::Refused(format!("it says {}", mr.merge_status))),
            _ => {}
        }
        let mut answer = Err(Error::new(ErrorKind::Refused, "the repository and its rules allow no way to merge"));
        for method in methods(&*self.refresh().await?, &self.rules(order.target).await?, order.wanted_squash) {
            let body = json!({"sha": order.sha, "merge_method": method});
            answer = self.write::<Value>(Method::PUT, &format!("pulls/{}/merge", order.iid), body).await;
            // Only an administrator can read that the older kind of protection wants a linear history.
            if !answer
                .as_ref()
                .is_err_and(|it| it.status == Some(405) && it.message.to_lowercase().contains("merge commits"))
            {
                break;
            }
        }
        Ok(match (self.mr(order.iid).await?, answer) {
            (Some(mr), _) if mr.state != MrState::Open => MergeOutcome::Ended(Box::new(mr)),
            (_, Err(error)) if error.is_transient() => return Err(error),
            (_, Err(error)) => MergeOutcome::Refused(error.message),
            (_, Ok(_)) => MergeOutcome::Refused("it gave no reason".into()),
        })
    }

    pub async fn enqueue(&self, order: MergeOrder<'_>) -> Result<MergeOutcome> {
        let pull = match self.last_look(order).await? {
            Ok(mr) => mr.details.read::<Details>()?.node_id,
            Err(outcome) => return Ok(outcome),
        };
        Ok(match self.client.mutate(ENQUEUE, json!({"pull": pull, "head": order.sha})).await {
            Err(error) if error.is_transient() => return Err(error),
            // A person may have put it there already.
            Err(error) if self.history(ItemRef::Mr(order.iid)).await?.car.is_none() => {
                MergeOutcome::Refused(format!("it was not let into the merge queue: {error}"))
            }
            _ => MergeOutcome::Queued,
        })
    }

    pub async fn dequeue(&self, number: u64) -> Result<()> {
        let is_queued = async || {
            let car = self.history(ItemRef::Mr(number)).await?.car;
            Ok::<_, Error>(car.is_some_and(|car| car.user.id == self.me.id))
        };
        if !is_queued().await? {
            return Ok(());
        }
        let pull: wire::PullRequest = self.get(&format!("pulls/{number}")).await?;
        match self.client.mutate(DEQUEUE, json!({"pull": pull.node_id})).await {
            Err(error) if error.is_transient() || is_queued().await? => Err(error),
            _ => Ok(()),
        }
    }

    /// The pull request as it is now, or why not to ask for the merge. GitHub takes a head to insist on, but no target.
    async fn last_look(&self, order: MergeOrder<'_>) -> Result<std::result::Result<MergeRequest, MergeOutcome>> {
        let refused = |why: &str| Ok(Err(MergeOutcome::Refused(why.into())));
        let Some(mr) = self.mr(order.iid).await? else { return refused("it is gone") };
        if mr.state != MrState::Open {
            Ok(Err(MergeOutcome::Ended(Box::new(mr))))
        } else if mr.target_branch != *order.target {
            refused("its target has changed")
        } else if mr.details.read::<Details>()?.state == "unstable" && self.check_runs(&mr.sha).await?.is_none() {
            refused(&format!("it says {UNSEEN}"))
        } else {
            Ok(Ok(mr))
        }
    }
}
