//! The routes of GitLab's API that a task may use. docs/reference/broker.md lists them.

#[cfg(test)]
mod tests;

use percent_encoding::percent_decode_str;
use pinard_forge::{Params, Scope, TaskApiError, TaskResult, TaskWrite, User, own_number};
use pinard_forge_http::encode;
use pinard_types::{
    ApiRequest, ItemRef,
    action::{CreateIssue, IssueState, OpenMr, UpdateIssue, UpdateMr},
};

/// What can be read of a merge request besides its comments.
const MR_PARTS: [&str; 7] = ["pipelines", "commits", "changes", "diffs", "versions", "approvals", "approval_state"];
const PIPELINE_FILTERS: [&str; 7] = ["ref", "sha", "status", "order_by", "sort", "per_page", "page"];

/// All that a run may reach.
pub(super) struct Own<'a> {
    /// The project's number, and its path now and when the run began.
    pub project: [String; 3],
    pub scope: &'a Scope,
    pub bot: &'a User,
}

/// What an allowed request asks for.
#[derive(Debug, PartialEq)]
pub(super) enum Route {
    Read(Read),
    Write(TaskWrite),
    Retry(Ci),
}

#[derive(Debug, PartialEq)]
pub(super) enum Read {
    Bot,
    UserNamed(String),
    Project,
    Issue(u64),
    Mrs,
    Mr {
        iid: u64,
        part: Option<&'static str>,
    },
    Notes(ItemRef),
    Discussions {
        on: ItemRef,
        id: Option<String>,
    },
    /// With this query.
    Pipelines(String),
    Ci {
        of: Ci,
        part: Option<&'static str>,
    },
    /// A later page of a list whose first page held it all.
    PastTheEnd,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Ci {
    Pipeline(u64),
    Job(u64),
}

impl Ci {
    pub fn path(self) -> String {
        match self {
            Self::Pipeline(id) => format!("pipelines/{id}"),
            Self::Job(id) => format!("jobs/{id}"),
        }
    }
}

/// What `request` asks for, or why it may not.
pub(super) fn route(request: &ApiRequest, own: &Own) -> TaskResult<Route> {
    let segments = request.path.trim_matches('/').split('/');
    let segments: Vec<_> = segments.map(|segment| percent_decode_str(segment).decode_utf8_lossy()).collect();
    let path: Vec<&str> = segments.iter().map(AsRef::as_ref).collect();
    let call = Call { method: &request.method, params: Params(&request.params), own };
    let route = match (call.method, &path[..]) {
        ("GET", ["user"]) => Some(Route::Read(Read::Bot)),
        ("GET", ["users"]) => Some(Route::Read(Read::UserNamed(call.params.required("username")?))),
        (_, ["projects", name, rest @ ..]) if own.project.iter().any(|it| it.eq_ignore_ascii_case(name)) => {
            call.in_project(rest)?
        }
        (_, ["projects", ..]) => return refuse(format!("this run can reach only the project {}", own.project[1])),
        _ => None,
    };

    match route {
        Some(Route::Read(read)) if call.params.is_past_the_end() && !matches!(read, Read::Pipelines(_)) => {
            Ok(Route::Read(Read::PastTheEnd))
        }
        Some(route) => Ok(route),
        None => refuse(format!(
            "{} {} is not open to a task. It can read and comment on its own issue and merge request, open and reword that merge \
             request, and read and retry its pipelines. Merging, approving and resolving threads are for people",
            request.method, request.path
        )),
    }
}

fn refuse<T>(why: String) -> TaskResult<T> {
    Err(TaskApiError::refused(why))
}

struct Call<'a> {
    method: &'a str,
    params: Params<'a>,
    own: &'a Own<'a>,
}

impl Call<'_> {
    fn in_project(&self, path: &[&str]) -> TaskResult<Option<Route>> {
        Ok(Some(match (self.method, path) {
            ("GET", []) => Route::Read(Read::Project),
            ("POST", ["issues"]) => Route::Write(TaskWrite::CreateIssue(CreateIssue {
                project: None,
                title: self.params.required("title")?,
                description: self.params.text("description").unwrap_or_default(),
                labels: self.params.list("labels"),
            })),
            (_, ["issues", iid, rest @ ..]) => {
                return self.in_issue(own_number(iid, "issue", &self.own.scope.issue)?, rest);
            }
            ("GET", ["merge_requests"]) => Route::Read(Read::Mrs),
            ("POST", ["merge_requests"]) => Route::Write(TaskWrite::OpenMr(self.new_mr()?)),
            (_, ["merge_requests", iid, rest @ ..]) => {
                return self.in_mr(own_number(iid, "merge request", &self.own.scope.mrs)?, rest);
            }
            ("GET", ["pipelines"]) => {
                let filter = |name: &&str| Some(format!("{name}={}", encode(&self.params.text(name)?)));
                Route::Read(Read::Pipelines(PIPELINE_FILTERS.iter().filter_map(filter).collect::<Vec<_>>().join("&")))
            }
            (_, ["pipelines", id, rest @ ..]) => return Ok(self.in_ci(id, Ci::Pipeline, &["jobs", "bridges"], rest)),
            (_, ["jobs", id, rest @ ..]) => return Ok(self.in_ci(id, Ci::Job, &["trace"], rest)),
            _ => return Ok(None),
        }))
    }

    fn in_issue(&self, iid: u64, path: &[&str]) -> TaskResult<Option<Route>> {
        match (self.method, path) {
            ("GET", []) => Ok(Some(Route::Read(Read::Issue(iid)))),
            ("PUT", []) => self.issue_update().map(|update| Some(Route::Write(TaskWrite::UpdateIssue(update)))),
            _ => self.in_conversation(ItemRef::Issue(iid), path),
        }
    }

    fn in_mr(&self, iid: u64, path: &[&str]) -> TaskResult<Option<Route>> {
        let part = |name: &str| MR_PARTS.into_iter().find(|part| *part == name);
        Ok(Some(match (self.method, path) {
            ("GET", []) => Route::Read(Read::Mr { iid, part: None }),
            ("GET", [name]) if part(name).is_some() => Route::Read(Read::Mr { iid, part: part(name) }),
            ("POST" | "PUT", _) if self.own.scope.mrs.last() != Some(&iid) => {
                return refuse(format!("this run has left !{iid}"));
            }
            ("PUT", []) => {
                self.params.only("a merge request's", &["title", "description"])?;
                let [title, description] = ["title", "description"].map(|name| self.params.text(name));
                Route::Write(TaskWrite::UpdateMr(UpdateMr { title, description }))
            }
            ("POST", ["discussions", id, "notes"]) => Route::Write(TaskWrite::Reply {
                mr: iid,
                discussion_id: (*id).to_owned(),
                body: self.params.required("body")?,
            }),
            _ => return self.in_conversation(ItemRef::Mr(iid), path),
        }))
    }

    fn in_conversation(&self, on: ItemRef, path: &[&str]) -> TaskResult<Option<Route>> {
        Ok(Some(match (self.method, path) {
            ("GET", ["notes"]) => Route::Read(Read::Notes(on)),
            ("GET", ["discussions"]) => Route::Read(Read::Discussions { on, id: None }),
            ("GET", ["discussions", id]) => Route::Read(Read::Discussions { on, id: Some((*id).to_owned()) }),
            // A new thread would block the merge, so it becomes a plain comment.
            ("POST", ["notes" | "discussions"] | ["discussions", _, "notes"]) => {
                Route::Write(TaskWrite::Comment { on, body: self.params.required("body")? })
            }
            _ => return Ok(None),
        }))
    }

    fn in_ci(&self, id: &str, kind: fn(u64) -> Ci, parts: &[&'static str], path: &[&str]) -> Option<Route> {
        let of = kind(id.parse().ok()?);
        match (self.method, path) {
            ("GET", []) => Some(Route::Read(Read::Ci { of, part: None })),
            ("GET", [name]) => Some(Route::Read(Read::Ci { of, part: Some(parts.iter().find(|it| *it == name)?) })),
            ("POST", ["retry"]) => Some(Route::Retry(of)),
            _ => None,
        }
    }

    /// Reviewers, labels and the like come from the vigne's settings, so those parameters are ignored.
    fn new_mr(&self) -> TaskResult<OpenMr> {
        let Scope { branch, target, .. } = self.own.scope;
        let differs = |name, own: &str| self.params.text(name).is_some_and(|given| given != own);
        if differs("source_branch", branch) || differs("target_branch", target) || self.params.has("target_project_id")
        {
            return refuse(format!("this run's merge request has to go from `{branch}` to `{target}`"));
        }
        Ok(OpenMr {
            title: self.params.text("title"),
            description: self.params.text("description"),
            ..OpenMr::default()
        })
    }

    fn issue_update(&self) -> TaskResult<UpdateIssue> {
        self.params
            .only("an issue's", &["add_labels", "remove_labels", "state_event", "assignee_id", "assignee_ids"])?;
        let state = match self.params.text("state_event").as_deref() {
            None => None,
            Some("close") => Some(IssueState::Closed),
            Some("reopen") => Some(IssueState::Opened),
            Some(_) => return Err(TaskApiError::invalid("state_event must be close or reopen")),
        };
        let ids = [self.params.list("assignee_id"), self.params.list("assignee_ids")].concat();
        let assignee = match &ids[..] {
            _ if !self.params.has("assignee_id") && !self.params.has("assignee_ids") => None,
            [] => Some(String::new()),
            [id] if id == "0" || id == "[]" => Some(String::new()),
            [id] if id.trim_matches(['[', ']']) == self.own.bot.id.to_string() => Some(self.own.bot.username.clone()),
            _ => return refuse("to assign someone else, call the update_issue action with their username".into()),
        };
        let (labels, remove_labels) = (self.params.list("add_labels"), self.params.list("remove_labels"));
        Ok(UpdateIssue { labels, remove_labels, state, assignee, ..UpdateIssue::default() })
    }
}
