//! Issues.

use serde_json::{Value, json};

use super::paging::Paging;
use super::{Call, Reply, created, ok, with};
use crate::Kind;
use crate::error::{Failure, Outcome};
use crate::world::Target;
use crate::world::copies::Copying;

impl Call<'_> {
    pub fn issue_routes(&mut self, project: usize, path: &[&str]) -> Outcome<Reply> {
        let (target, path) = match (self.method, path) {
            ("GET", []) => return self.list_issues(Some(project)),
            ("POST", []) => {
                self.params.required("title")?;
                let changes = self.changes(Kind::Issue)?;
                let target = self.world.open_issue(self.user, project, changes)?;
                return created(self.issue_json(target)?);
            }
            (_, []) => return Err(Failure::no_route()),
            (_, [iid, rest @ ..]) => (self.find(project, Kind::Issue, iid)?, rest),
        };
        match (self.method, path) {
            ("GET", []) => ok(self.issue_json(target)?),
            ("PUT", []) => {
                self.update(target, &["confidential"])?;
                ok(self.issue_json(target)?)
            }
            ("POST", ["clone"]) => self.copy(target, Copying::Clone { with_notes: self.params.is_set("with_notes")? }),
            ("POST", ["move"]) => self.copy(target, Copying::Move),
            ("GET", ["resource_label_events"]) => self.label_events(target),
            _ => self.note_routes(target, path),
        }
    }

    pub fn list_issues(&self, project: Option<usize>) -> Outcome<Reply> {
        let mut rows = self.search(project, Kind::Issue)?;
        let issue_type = self.params.option("issue_type", &["issue", "incident", "test_case", "task"])?;
        rows.retain(|_| issue_type == "issue");
        self.page_with(Paging::default(), rows, |target| self.issue_json(target).ok())
    }

    fn copy(&mut self, source: Target, how: Copying) -> Outcome<Reply> {
        let project = self.world.project_by_id_or_path(&self.params.required("to_project_id")?);
        let copy =
            self.world.copy_issue(self.user, source, project.ok_or_else(|| Failure::missing("Project"))?, how)?;
        created(self.issue_json(copy)?)
    }

    fn issue_json(&self, target: Target) -> Outcome<Value> {
        let issue = self.world.item(target);
        let own = json!({ "confidential": issue.confidential, "type": "ISSUE", "issue_type": "issue", "moved_to_id": issue.moved_to_id });
        Ok(with(self.issuable_json(target)?, own))
    }
}
