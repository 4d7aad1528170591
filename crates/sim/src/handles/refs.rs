//! Names for issues, merge requests and threads, through which their present state is read.

use super::Project;
use crate::{Issuable, Kind, MergeRequest, Pipeline, Thread, world::Target};

/// An issue or a merge request.
pub trait Discussable: Sync {
    /// Its path under `/api/v4` or `/api/v3`, for [`crate::Person::api`].
    fn api_path(&self) -> String;
    /// What issues and merge requests have in common, as it stands now.
    fn issuable(&self) -> Issuable;
}

impl Project {
    /// Every issue, oldest first.
    pub fn issues(&self) -> Vec<IssueRef> {
        self.read(|project| project.numbers(Kind::Issue)).into_iter().map(|iid| IssueRef::new(self, iid)).collect()
    }

    /// The issue with this number.
    pub fn issue(&self, iid: u64) -> Option<IssueRef> {
        self.issues().into_iter().find(|issue| issue.iid() == iid)
    }

    /// Every merge request, oldest first.
    pub fn merge_requests(&self) -> Vec<MrRef> {
        self.read(|project| project.numbers(Kind::MergeRequest)).into_iter().map(|iid| MrRef::new(self, iid)).collect()
    }

    /// The merge request with this number.
    pub fn merge_request(&self, iid: u64) -> Option<MrRef> {
        self.merge_requests().into_iter().find(|mr| mr.iid() == iid)
    }
}

/// An issue.
#[derive(Clone)]
pub struct IssueRef {
    pub(super) project: Project,
    iid: u64,
}

impl IssueRef {
    pub(super) fn new(project: &Project, iid: u64) -> Self {
        Self { project: project.clone(), iid }
    }

    /// Its number in the project.
    pub fn iid(&self) -> u64 {
        self.iid
    }

    pub(super) fn target(&self) -> Target {
        Target { project: self.project.index, kind: Kind::Issue, iid: self.iid }
    }

    /// The issue as it stands now.
    pub fn view(&self) -> Issuable {
        self.project.read(|project| project.issue(self.iid).clone())
    }

    /// Its threads and plain comments, oldest first.
    pub fn threads(&self) -> Vec<ThreadRef> {
        self.view().threads().into_iter().map(|thread| ThreadRef::new(self, thread.id)).collect()
    }
}

impl Discussable for IssueRef {
    fn api_path(&self) -> String {
        format!("{}/{}/{}", self.project.api_path(), Kind::Issue.route(), self.iid)
    }

    fn issuable(&self) -> Issuable {
        self.view()
    }
}

/// A merge request.
#[derive(Clone)]
pub struct MrRef {
    project: Project,
    iid: u64,
}

impl MrRef {
    pub(super) fn new(project: &Project, iid: u64) -> Self {
        Self { project: project.clone(), iid }
    }

    /// Its number in the project.
    pub fn iid(&self) -> u64 {
        self.iid
    }

    /// The merge request as it stands now.
    pub fn view(&self) -> MergeRequest {
        self.project.read(|project| project.mr(self.iid).clone())
    }

    /// The pipeline that GitLab shows on it, which may be an earlier commit's.
    pub fn head_pipeline(&self) -> Option<Pipeline> {
        self.project.read(|project| project.pipeline(project.mr(self.iid).head_pipeline?).cloned())
    }

    /// The newest pipeline for the source branch's real tip, or for the last head once the branch is gone.
    pub fn current_pipeline(&self) -> Option<Pipeline> {
        self.project.read(|project| {
            let mr = project.mr(self.iid);
            let tip = project.branches.get(&mr.source_branch).or(mr.sha.as_ref())?;
            project.pipelines_of(mr).into_iter().find(|pipeline| pipeline.source_sha == *tip).cloned()
        })
    }

    /// Its threads and plain comments, oldest first.
    pub fn threads(&self) -> Vec<ThreadRef> {
        self.view().threads().into_iter().map(|thread| ThreadRef::new(self, thread.id)).collect()
    }
}

impl Discussable for MrRef {
    fn api_path(&self) -> String {
        let route = if self.project.is_on_github() { "pulls" } else { Kind::MergeRequest.route() };
        format!("{}/{route}/{}", self.project.api_path(), self.iid)
    }

    fn issuable(&self) -> Issuable {
        self.view().issuable
    }
}

/// A thread, or a plain comment that a reply would turn into one.
#[derive(Clone)]
pub struct ThreadRef {
    parent: std::sync::Arc<dyn Discussable + Send>,
    id: String,
}

impl ThreadRef {
    pub(super) fn new(parent: &(impl Discussable + Clone + Send + 'static), id: String) -> Self {
        Self { parent: std::sync::Arc::new(parent.clone()), id }
    }

    /// The one with the note that has this id. It is empty if there is none.
    pub(super) fn of_note(parent: &(impl Discussable + Clone + Send + 'static), id: &serde_json::Value) -> Self {
        let note = parent.issuable().notes.into_iter().find(|note| *id == note.id);
        Self::new(parent, note.map(|note| note.discussion_id).unwrap_or_default())
    }

    pub(super) fn parent_path(&self) -> String {
        self.parent.api_path()
    }

    /// The discussion id: 40 hex digits.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The thread as it stands now. It has no notes if they were all deleted.
    pub fn view(&self) -> Thread {
        let notes = self.parent.issuable().notes.into_iter().filter(|note| note.discussion_id == self.id).collect();
        Thread { id: self.id.clone(), notes }
    }

    /// Its path under GitLab's `/api/v4`.
    pub fn api_path(&self) -> String {
        format!("{}/discussions/{}", self.parent.api_path(), self.id)
    }

    pub(super) fn first_note_path(&self) -> String {
        format!("{}/notes/{}", self.parent.api_path(), self.view().notes.first().map_or(0, |note| note.id))
    }
}
