//! The routes for a task that only GitHub has. docs/reference/broker.md lists them.

use pinard_forge::{Params, Scope, TaskApiError, TaskResult, TaskWrite, own_number, rest};
use pinard_forge_http::encode;
use pinard_types::ApiRequest;

/// What an allowed request asks for.
#[derive(Debug, PartialEq)]
pub(super) enum Route {
    GraphQl,
    Read(Read),
    Write(TaskWrite),
    /// The failed jobs of that workflow run.
    Retry(u64),
}

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Read {
    Common(rest::Read),
    /// An Enterprise Server's version, by which gh chooses its queries.
    Server,
    Issues,
    LineComments(u64),
    Diff(u64),
    Ci(Ci),
}

/// Whether one of these is the run's own is only known once it is read.
#[derive(Debug, Clone, PartialEq)]
pub(super) enum Ci {
    /// These two are of a commit or a branch.
    Status(String),
    CheckRuns(String),
    Workflows,
    Workflow(u64),
    /// With this query.
    Runs(String),
    Run(u64),
    Jobs(u64),
    Artifacts(u64),
    LogArchive(u64),
    Job(u64),
    Log(u64),
    Annotations(u64),
}

impl From<rest::Read> for Read {
    fn from(read: rest::Read) -> Self {
        Self::Common(read)
    }
}

/// What `request` asks for, or why it may not.
pub(super) fn route(request: &ApiRequest, scope: &Scope) -> TaskResult<Route> {
    let (segments, params) = (rest::segments(request), Params(&request.params));
    let path: Vec<&str> = segments.iter().map(String::as_str).collect();
    let own = match (&*request.method, &path[..]) {
        ("POST", ["graphql"]) => Some(Route::GraphQl),
        // `gh auth status` asks for the root.
        ("GET", ["meta" | ""]) => Some(Route::Read(Read::Server)),
        (method, ["repos", owner, name, below @ ..]) => {
            rest::check_repository(owner, name, scope)?;
            match method {
                "GET" => read(below, params, scope)?.map(Route::Read),
                "POST" => post(below, request, scope)?,
                _ => None,
            }
        }
        _ => None,
    };
    match own {
        Some(Route::Read(_)) if params.is_past_the_end() => Ok(Route::Read(rest::Read::PastTheEnd.into())),
        Some(route) => Ok(route),
        None => common(request, scope),
    }
}

fn common(request: &ApiRequest, scope: &Scope) -> TaskResult<Route> {
    Ok(match rest::route(request, scope)? {
        rest::Route::Read(read) => Route::Read(read.into()),
        rest::Route::Write(write) => Route::Write(write),
    })
}

fn read(path: &[&str], params: Params, scope: &Scope) -> TaskResult<Option<Read>> {
    let own_pull = |number| own_number(number, "pull request", &scope.mrs);
    let by_id = |id: &str, kind: fn(u64) -> Ci| id.parse().ok().map(kind).map(Read::Ci);
    Ok(match path {
        ["issues"] => Some(Read::Issues),
        ["pulls", number, "comments"] => Some(Read::LineComments(own_pull(number)?)),
        // The wrapper of gh puts at the end what the `Accept` header asks for.
        ["pulls", name] if let Some(number) = name.strip_suffix(".diff") => Some(Read::Diff(own_pull(number)?)),
        ["pulls", name] if name.ends_with(".patch") => {
            let command = format!("git format-patch --stdout origin/{}..origin/{}", scope.target, scope.branch);
            return Err(TaskApiError::refused(format!("a task gets the patches from `{command}`")));
        }
        ["commits", name @ .., "status"] => Some(Read::Ci(Ci::Status(name.join("/")))),
        ["commits", name @ .., "check-runs"] => Some(Read::Ci(Ci::CheckRuns(name.join("/")))),
        ["check-runs", id, "annotations"] => by_id(id, Ci::Annotations),
        ["actions", "workflows"] => Some(Read::Ci(Ci::Workflows)),
        ["actions", "workflows", id] => by_id(id, Ci::Workflow),
        ["actions", "runs"] => Some(Read::Ci(Ci::Runs(runs_query(params, scope)))),
        ["actions", "runs", id] => by_id(id, Ci::Run),
        ["actions", "runs", id, "jobs"] => by_id(id, Ci::Jobs),
        ["actions", "runs", id, "artifacts"] => by_id(id, Ci::Artifacts),
        ["actions", "runs", id, "logs"] => by_id(id, Ci::LogArchive),
        ["actions", "jobs", id] => by_id(id, Ci::Job),
        ["actions", "jobs", id, "logs"] => by_id(id, Ci::Log),
        _ => None,
    })
}

/// Of all a busy repository's newest runs, none might be the task's, so the query always names a branch or a commit.
fn runs_query(params: Params, scope: &Scope) -> String {
    let given =
        ["branch", "head_sha", "event", "status"].into_iter().filter_map(|name| Some((name, params.text(name)?)));
    let usual = (!params.has("branch") && !params.has("head_sha")).then(|| ("branch", scope.branch.to_string()));
    given.chain(usual).map(|(name, value)| format!("{name}={}", encode(&value))).collect::<Vec<_>>().join("&")
}

fn post(path: &[&str], request: &ApiRequest, scope: &Scope) -> TaskResult<Option<Route>> {
    match (path, Params(&request.params).text("in_reply_to")) {
        (["actions", "runs", id, "rerun-failed-jobs"], _) => Ok(id.parse().ok().map(Route::Retry)),
        (["pulls", _, "comments"], Some(first)) => {
            let path = format!("{}/{}/replies", request.path.trim_end_matches('/'), encode(&first));
            common(&ApiRequest { path, ..request.clone() }, scope).map(Some)
        }
        _ => Ok(None),
    }
}
