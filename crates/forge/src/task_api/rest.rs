//! The routes for a task that GitHub's and Gitea's APIs have in common. docs/reference/broker.md lists them.

#[cfg(test)]
mod tests;

use percent_encoding::percent_decode_str;
use pinard_types::{
    ApiRequest, ItemRef,
    action::{CreateIssue, IssueState, OpenMr, UpdateIssue, UpdateMr},
};

use super::{Params, Scope, TaskApiError, TaskResult, TaskWrite, own_number};

/// What an allowed request asks for.
#[derive(Debug, PartialEq)]
pub enum Route {
    Read(Read),
    Write(TaskWrite),
}

/// What is to be read. Each number is the run's own.
#[derive(Debug, Clone, PartialEq)]
pub enum Read {
    Bot,
    Repository,
    Issue(u64),
    Comments(ItemRef),
    Pulls,
    Pull(u64),
    /// `commits` or `files`
    PullPart(u64, &'static str),
    Reviews(u64),
    ReviewComments {
        mr: u64,
        review: u64,
    },
    /// Of a commit, the run's branch or its target.
    Statuses(String),
    /// A later page of a list whose first page held it all.
    PastTheEnd,
}

/// The decoded parts of a request's path, below the API's root.
pub fn segments(request: &ApiRequest) -> Vec<String> {
    let path = request.path.trim_matches('/').trim_start_matches("api/v1/").trim_start_matches("api/v3/");
    path.split('/').map(|segment| percent_decode_str(segment).decode_utf8_lossy().into_owned()).collect()
}

/// Refuses any repository but the run's.
pub fn check_repository(owner: &str, name: &str, scope: &Scope) -> TaskResult<()> {
    let named = format!("{owner}/{name}");
    match [&*scope.path, &scope.first_path, "{owner}/{repo}"].iter().any(|own| own.eq_ignore_ascii_case(&named)) {
        true => Ok(()),
        false => Err(TaskApiError::refused(format!("this run can reach only the repository {}", scope.path))),
    }
}

/// What `request` asks for, or why it may not.
pub fn route(request: &ApiRequest, scope: &Scope) -> TaskResult<Route> {
    let segments = segments(request);
    let path: Vec<&str> = segments.iter().map(String::as_str).collect();
    let call = Call { method: &request.method, params: Params(&request.params), scope };
    let route = match (call.method, &path[..]) {
        ("GET", ["user"]) => Some(Route::Read(Read::Bot)),
        (_, ["repos", owner, name, rest @ ..]) => {
            check_repository(owner, name, scope)?;
            call.in_repository(rest)?
        }
        _ => None,
    };
    match route {
        Some(Route::Read(_)) if call.params.is_past_the_end() => Ok(Route::Read(Read::PastTheEnd)),
        Some(route) => Ok(route),
        None => Err(TaskApiError::refused(format!(
            "{} {} is not open to a task. It can read and comment on its own issue and pull request, open and reword \
             that pull request, and read its checks. Merging, approving and resolving conversations are for people",
            request.method, request.path
        ))),
    }
}

struct Call<'a> {
    method: &'a str,
    params: Params<'a>,
    scope: &'a Scope,
}

impl Call<'_> {
    fn in_repository(&self, path: &[&str]) -> TaskResult<Option<Route>> {
        let (params, Scope { issue, mrs, .. }) = (self.params, self.scope);
        Ok(Some(match (self.method, path) {
            ("GET", []) => Route::Read(Read::Repository),
            ("POST", ["issues"]) => Route::Write(TaskWrite::CreateIssue(CreateIssue {
                project: None,
                title: params.required("title")?,
                description: params.text("body").unwrap_or_default(),
                labels: self.label_names()?,
            })),
            (_, ["issues", number, rest @ ..]) => {
                let number = own_number(number, "issue", issue.iter().chain(mrs))?;
                return self
                    .in_issue(if mrs.contains(&number) { ItemRef::Mr(number) } else { ItemRef::Issue(number) }, rest);
            }
            ("GET", ["pulls"]) => Route::Read(Read::Pulls),
            ("POST", ["pulls"]) => Route::Write(TaskWrite::OpenMr(self.new_pull()?)),
            (_, ["pulls", number, rest @ ..]) => return self.in_pull(own_number(number, "pull request", mrs)?, rest),
            ("GET", ["commits", name @ .., "statuses"]) => Route::Read(Read::Statuses(name.join("/"))),
            _ => return Ok(None),
        }))
    }

    /// A pull request's plain comments are below `issues` too.
    fn in_issue(&self, on: ItemRef, path: &[&str]) -> TaskResult<Option<Route>> {
        let update = |update| Route::Write(TaskWrite::UpdateIssue(update));
        Ok(Some(match (self.method, on, path) {
            ("GET", _, ["comments"]) => Route::Read(Read::Comments(on)),
            ("POST", _, ["comments"]) => {
                self.check_is_current(on)?;
                Route::Write(TaskWrite::Comment { on, body: self.params.required("body")? })
            }
            ("GET", ItemRef::Issue(number), []) => Route::Read(Read::Issue(number)),
            ("PATCH", ItemRef::Issue(_), []) => update(self.issue_update()?),
            ("POST", ItemRef::Issue(_), ["labels"]) => {
                update(UpdateIssue { labels: self.label_names()?, ..UpdateIssue::default() })
            }
            _ => return Ok(None),
        }))
    }

    fn in_pull(&self, mr: u64, path: &[&str]) -> TaskResult<Option<Route>> {
        if self.method != "GET" {
            self.check_is_current(ItemRef::Mr(mr))?;
        }
        Ok(Some(match (self.method, path) {
            ("GET", []) => Route::Read(Read::Pull(mr)),
            ("GET", ["commits"]) => Route::Read(Read::PullPart(mr, "commits")),
            ("GET", ["files"]) => Route::Read(Read::PullPart(mr, "files")),
            ("GET", ["reviews"]) => Route::Read(Read::Reviews(mr)),
            ("GET", ["reviews", id, "comments"]) => {
                return Ok(id.parse().ok().map(|review| Route::Read(Read::ReviewComments { mr, review })));
            }
            ("PATCH", []) => {
                self.params.only("a pull request's", &["title", "body"])?;
                Route::Write(TaskWrite::UpdateMr(UpdateMr {
                    title: self.params.text("title"),
                    description: self.params.text("body"),
                }))
            }
            // On Gitea this is the broker's own: 1.25 has no route for a reply.
            ("POST", ["comments", id, "replies"]) => {
                Route::Write(TaskWrite::Reply { mr, discussion_id: (*id).into(), body: self.params.required("body")? })
            }
            _ => return Ok(None),
        }))
    }

    fn check_is_current(&self, on: ItemRef) -> TaskResult<()> {
        match on {
            ItemRef::Mr(mr) if self.scope.mrs.last() != Some(&mr) => {
                Err(TaskApiError::refused(format!("this run has left {on}")))
            }
            _ => Ok(()),
        }
    }

    /// Reviewers, labels and the like come from the vigne's settings, so those parameters are ignored.
    fn new_pull(&self) -> TaskResult<OpenMr> {
        let Scope { branch, target, .. } = self.scope;
        let differs = |name, own: &str| self.params.text(name).is_some_and(|given| given != own);
        if differs("head", branch) || differs("base", target) {
            return Err(TaskApiError::refused(format!(
                "this run's pull request has to go from `{branch}` to `{target}`"
            )));
        }
        Ok(OpenMr { title: self.params.text("title"), description: self.params.text("body"), ..OpenMr::default() })
    }

    fn issue_update(&self) -> TaskResult<UpdateIssue> {
        self.params.only("an issue's", &["state", "assignees"])?;
        let state = match self.params.text("state").as_deref() {
            None => None,
            Some("closed") => Some(IssueState::Closed),
            Some("open") => Some(IssueState::Opened),
            Some(_) => return Err(TaskApiError::invalid("state must be open or closed")),
        };
        let assignee = match &self.params.list("assignees")[..] {
            _ if !self.params.has("assignees") => None,
            [] => Some(String::new()),
            [name] => Some(name.clone()),
            _ => return Err(TaskApiError::invalid("a task can name one assignee at most")),
        };
        Ok(UpdateIssue { state, assignee, ..UpdateIssue::default() })
    }

    /// Which labels a task may set goes by their names.
    fn label_names(&self) -> TaskResult<Vec<String>> {
        let labels = self.params.list("labels");
        match labels.iter().any(|label| label.parse::<u64>().is_ok()) {
            true => Err(TaskApiError::invalid("give labels by their names, and not by their ids")),
            false => Ok(labels),
        }
    }
}
