//! Finding things within one project.

use super::ProjectState;
use crate::{Issuable, Kind, MergeRequest, Pipeline};

impl ProjectState {
    /// The group or the user that it belongs to.
    pub fn owner(&self) -> &str {
        self.path.rsplit_once('/').map_or("", |(owner, _)| owner)
    }

    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    pub fn numbers(&self, kind: Kind) -> Vec<u64> {
        match kind {
            Kind::Issue => self.issues.iter().map(|issue| issue.iid).collect(),
            Kind::MergeRequest => self.mrs.iter().map(|mr| mr.iid).collect(),
        }
    }

    pub fn position(&self, kind: Kind, iid: u64) -> Result<usize, usize> {
        match kind {
            Kind::Issue => self.issues.binary_search_by_key(&iid, |issue| issue.iid),
            Kind::MergeRequest => self.mrs.binary_search_by_key(&iid, |mr| mr.iid),
        }
    }

    /// For a number that exists. Any other gives an index out of bounds.
    pub fn index(&self, kind: Kind, iid: u64) -> usize {
        self.position(kind, iid).unwrap_or(usize::MAX)
    }

    pub fn issue(&self, iid: u64) -> &Issuable {
        &self.issues[self.index(Kind::Issue, iid)]
    }

    pub fn mr(&self, iid: u64) -> &MergeRequest {
        &self.mrs[self.index(Kind::MergeRequest, iid)]
    }

    /// The commit that a branch, a tag, `HEAD` or a (short) commit id names.
    pub fn resolve(&self, revision: &str) -> Option<String> {
        let revision = if revision == "HEAD" { &self.settings.default_branch } else { revision };
        let named = self.branches.get(revision).or_else(|| self.tags.get(revision).map(|tag| &tag.commit));
        named.cloned().or_else(|| self.repo.commit_id(revision))
    }

    pub fn pipeline(&self, id: u64) -> Option<&Pipeline> {
        self.pipelines.iter().find(|pipeline| pipeline.id == id)
    }

    /// The pipelines of a merge request's commits: its own first, then the branch's, each newest first.
    pub fn pipelines_of(&self, mr: &MergeRequest) -> Vec<&Pipeline> {
        let has_commit = |sha: &str| mr.versions.iter().flat_map(|version| &version.commits).any(|c| c.sha == sha);
        let belongs = |pipeline: &&Pipeline| match pipeline.mr {
            _ if pipeline.source == "parent_pipeline" => false,
            Some(iid) => iid == mr.iid,
            None => !pipeline.tag && pipeline.ref_name == mr.source_branch && has_commit(&pipeline.sha),
        };
        let mut pipelines: Vec<_> = self.pipelines.iter().rev().filter(belongs).collect();
        pipelines.sort_by_key(|pipeline| pipeline.mr.is_none());
        pipelines
    }
}
