//! The routes of GitLab's API that a task may use. docs/security.md lists them.

#[cfg(test)]
mod tests;

use percent_encoding::percent_decode_str;
use pinard_forge_gitlab::encode;
use pinard_policy::Noteable;
use pinard_types::{
    ActionError, ApiRequest,
    action::{CreateIssue, IssueState, OpenMr, UpdateIssue, UpdateMr},
    gitlab::User,
};
use serde_json::{Map, Value};

type Judged<T> = Result<T, ActionError>;

/// What can be read of a merge request besides its comments.
const MR_PARTS: [&str; 7] = ["pipelines", "commits", "changes", "diffs", "versions", "approvals", "approval_state"];
const PIPELINE_FILTERS: [&str; 7] = ["ref", "sha", "status", "order_by", "sort", "per_page", "page"];

/// All that a run may reach.
pub(super) struct Own {
    /// The project's number, and its path now and when the run began.
    pub project: [String; 3],
    pub issue: Option<u64>,
    /// Oldest first.
    pub mrs: Vec<u64>,
    pub branch: String,
    pub target: String,
    pub bot: User,
}

/// What an allowed request asks for.
#[derive(Debug, PartialEq)]
pub(super) enum Route {
    Read(Read),
    Comment { on: Noteable, body: String },
    Reply { mr: u64, discussion_id: String, body: String },
    UpdateIssue(UpdateIssue),
    CreateIssue(CreateIssue),
    OpenMr(OpenMr),
    UpdateMr(UpdateMr),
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
    Notes(Noteable),
    Discussions {
        on: Noteable,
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

/// What `request` asks for, or why it may not.
pub(super) fn route(request: &ApiRequest, own: &Own) -> Judged<Route> {
    let segments = request.path.trim_matches('/').split('/');
    let segments: Vec<_> = segments.map(|segment| percent_decode_str(segment).decode_utf8_lossy()).collect();
    let path: Vec<&str> = segments.iter().map(AsRef::as_ref).collect();
    let call = Call { method: &request.method, params: &request.params, own };
    let route = match (call.method, &path[..]) {
        ("GET", ["user"]) => Some(Route::Read(Read::Bot)),
        ("GET", ["users"]) => Some(Route::Read(Read::UserNamed(call.required("username")?))),
        (_, ["projects", name, rest @ ..]) if own.project.iter().any(|it| it.eq_ignore_ascii_case(name)) => {
            call.in_project(rest)?
        }
        (_, ["projects", ..]) => return refuse(format!("this run can reach only the project {}", own.project[1])),
        _ => None,
    };
    let is_later_page = call.text("page").is_some_and(|page| page != "1");
    match route {
        Some(Route::Read(read)) if is_later_page && !matches!(read, Read::Pipelines(_)) => {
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

fn refuse<T>(why: String) -> Judged<T> {
    Err(ActionError::Refused(why))
}

struct Call<'a> {
    method: &'a str,
    params: &'a Map<String, Value>,
    own: &'a Own,
}

impl Call<'_> {
    fn in_project(&self, path: &[&str]) -> Judged<Option<Route>> {
        Ok(Some(match (self.method, path) {
            ("GET", []) => Route::Read(Read::Project),
            ("POST", ["issues"]) => Route::CreateIssue(CreateIssue {
                project: None,
                title: self.required("title")?,
                description: self.text("description").unwrap_or_default(),
                labels: self.list("labels"),
            }),
            (_, ["issues", iid, rest @ ..]) => {
                return self.in_issue(self.own_number(iid, "issue", &self.own.issue)?, rest);
            }
            ("GET", ["merge_requests"]) => Route::Read(Read::Mrs),
            ("POST", ["merge_requests"]) => Route::OpenMr(self.new_mr()?),
            (_, ["merge_requests", iid, rest @ ..]) => {
                return self.in_mr(self.own_number(iid, "merge request", &self.own.mrs)?, rest);
            }
            ("GET", ["pipelines"]) => {
                let filter = |name: &&str| Some(format!("{name}={}", encode(&self.text(name)?)));
                Route::Read(Read::Pipelines(PIPELINE_FILTERS.iter().filter_map(filter).collect::<Vec<_>>().join("&")))
            }
            (_, ["pipelines", id, rest @ ..]) => return Ok(self.in_ci(id, Ci::Pipeline, &["jobs", "bridges"], rest)),
            (_, ["jobs", id, rest @ ..]) => return Ok(self.in_ci(id, Ci::Job, &["trace"], rest)),
            _ => return Ok(None),
        }))
    }

    fn in_issue(&self, iid: u64, path: &[&str]) -> Judged<Option<Route>> {
        match (self.method, path) {
            ("GET", []) => Ok(Some(Route::Read(Read::Issue(iid)))),
            ("PUT", []) => self.issue_update().map(|update| Some(Route::UpdateIssue(update))),
            _ => self.in_conversation(Noteable::Issue(iid), path),
        }
    }

    fn in_mr(&self, iid: u64, path: &[&str]) -> Judged<Option<Route>> {
        let part = |name: &str| MR_PARTS.into_iter().find(|part| *part == name);
        Ok(Some(match (self.method, path) {
            ("GET", []) => Route::Read(Read::Mr { iid, part: None }),
            ("GET", [name]) if part(name).is_some() => Route::Read(Read::Mr { iid, part: part(name) }),
            ("POST" | "PUT", _) if self.own.mrs.last() != Some(&iid) => {
                return refuse(format!("this run has left !{iid}"));
            }
            ("PUT", []) => match self.params.keys().find(|name| !matches!(name.as_str(), "title" | "description")) {
                Some(name) => {
                    return refuse(format!(
                        "a task cannot set a merge request's {name}; it can set title, description"
                    ));
                }
                None => Route::UpdateMr(UpdateMr { title: self.text("title"), description: self.text("description") }),
            },
            ("POST", ["discussions", id, "notes"]) => {
                Route::Reply { mr: iid, discussion_id: (*id).to_owned(), body: self.required("body")? }
            }
            _ => return self.in_conversation(Noteable::Mr(iid), path),
        }))
    }

    fn in_conversation(&self, on: Noteable, path: &[&str]) -> Judged<Option<Route>> {
        Ok(Some(match (self.method, path) {
            ("GET", ["notes"]) => Route::Read(Read::Notes(on)),
            ("GET", ["discussions"]) => Route::Read(Read::Discussions { on, id: None }),
            ("GET", ["discussions", id]) => Route::Read(Read::Discussions { on, id: Some((*id).to_owned()) }),
            // A new thread would block the merge, so it becomes a plain comment.
            ("POST", ["notes" | "discussions"] | ["discussions", _, "notes"]) => {
                Route::Comment { on, body: self.required("body")? }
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

    fn own_number<'a>(&self, given: &str, kind: &str, own: impl IntoIterator<Item = &'a u64>) -> Judged<u64> {
        let found = own.into_iter().find(|iid| iid.to_string() == given);
        found.copied().map_or_else(|| refuse(format!("{kind} {given} is not this run's own")), Ok)
    }

    /// Reviewers, labels and the like come from the vigne's settings, so those parameters are ignored.
    fn new_mr(&self) -> Judged<OpenMr> {
        let Own { branch, target, .. } = self.own;
        let differs = |name, own: &String| self.text(name).is_some_and(|given| given != *own);
        if differs("source_branch", branch) || differs("target_branch", target) || self.has("target_project_id") {
            return refuse(format!("this run's merge request has to go from `{branch}` to `{target}`"));
        }
        Ok(OpenMr { title: self.text("title"), description: self.text("description"), reword: false })
    }

    fn issue_update(&self) -> Judged<UpdateIssue> {
        const OPEN: [&str; 5] = ["add_labels", "remove_labels", "state_event", "assignee_id", "assignee_ids"];
        if let Some(name) = self.params.keys().find(|name| !OPEN.contains(&name.as_str())) {
            return refuse(format!("a task cannot set an issue's {name}; it can set {}", OPEN.join(", ")));
        }
        let state = match self.text("state_event").as_deref() {
            None => None,
            Some("close") => Some(IssueState::Closed),
            Some("reopen") => Some(IssueState::Opened),
            Some(_) => return Err(ActionError::Invalid("state_event must be close or reopen".into())),
        };
        let ids = [self.list("assignee_id"), self.list("assignee_ids")].concat();
        let assignee = match &ids[..] {
            _ if !self.has("assignee_id") && !self.has("assignee_ids") => None,
            [] => Some(String::new()),
            [id] if id == "0" || id == "[]" => Some(String::new()),
            [id] if id.trim_matches(['[', ']']) == self.own.bot.id.to_string() => Some(self.own.bot.username.clone()),
            _ => return refuse("to assign someone else, call the update_issue action with their username".into()),
        };
        let (labels, remove_labels) = (self.list("add_labels"), self.list("remove_labels"));
        Ok(UpdateIssue { labels, remove_labels, state, assignee, ..UpdateIssue::default() })
    }

    fn has(&self, name: &str) -> bool {
        self.params.contains_key(name)
    }

    fn text(&self, name: &str) -> Option<String> {
        self.params.get(name).and_then(as_text)
    }

    fn required(&self, name: &str) -> Judged<String> {
        let given = self.text(name).filter(|text| !text.trim().is_empty());
        given.ok_or_else(|| ActionError::Invalid(format!("{name} is missing")))
    }

    /// A list, or a text with commas.
    fn list(&self, name: &str) -> Vec<String> {
        let items = self.params.get(name).map(|it| it.as_array().map_or(std::slice::from_ref(it), Vec::as_slice));
        let joined = items.unwrap_or_default().iter().filter_map(as_text).collect::<Vec<_>>().join(",");
        joined.split(',').map(str::trim).filter(|item| !item.is_empty()).map(str::to_owned).collect()
    }
}

fn as_text(value: &Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        other => Some(other.to_string()),
    }
}
