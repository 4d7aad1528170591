//! A person's merge request: its commits, and whether more may be added.

use pinard_forge::{MergeRequest, MrState};
use pinard_policy::request::Branch;
use pinard_types::{BranchName, Sha};

use super::Repository;
use crate::{Error, Result};

impl Repository {
    /// Makes sure that the mirror has a commit that the merge request has had, perhaps from a fork.
    pub(crate) async fn fetch_head(&self, mr: u64, head: &Sha) -> Result<()> {
        let mirror = self.mirror().await?;
        if !mirror.has(head).await? {
            mirror.fetch_ref(&self.remote().await?, &self.dialect().head_ref(mr)).await?;
        }
        if mirror.has(head).await? {
            return Ok(());
        }
        Err(Error::failed(format!(
            "!{mr} no longer has the commit {head:.8} that I was asked about; abort, and ask me again"
        )))
    }

    /// Why nothing may be pushed to a person's merge request on top of `head`, as a clause.
    pub async fn refusal_to_push(&self, mr: &MergeRequest, head: &Sha, target: &BranchName) -> Result<Option<String>> {
        let (api, source) = (self.api().await?, &mr.source_branch);
        let mut branch = Branch::default();
        if mr.state == MrState::Open && !mr.is_from_fork {
            branch.tip = api.branch_tip(source).await?;
        }
        if branch.tip.is_some() {
            branch.is_default = self.refresh().await?.default_branch.as_ref() == Some(source)
                || self.default_branch().await? == *source;
            branch.is_protected = api.is_protected(source).await?;
            branch.is_a_target = api.mrs_into(source).await?.iter().any(|other| other.state == MrState::Open);
            branch.has_auto_merge = api.has_auto_merge(mr).await?;
        }
        Ok(branch.refusal(mr, head, target))
    }
}
