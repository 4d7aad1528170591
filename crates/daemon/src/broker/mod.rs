//! The rules for `git` and `glab` in the sandbox.
//!
//! No request is forwarded. Each is matched against a list of routes, and then carried out as an action, or answered
//! from a read that the daemon words itself.

mod reading;
mod routes;
mod screen;

use pinard_policy::{Noteable, Unread};
use pinard_types::{
    ActionError, ApiReply, ApiRequest, Branches, BrokerRequest, Whereabouts,
    action::{Action, IssueLink, MrLink, MrOpened, Replied, Reply, RetryJobs, UpdateIssue},
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use self::{
    reading::Reader,
    routes::{Ci, Own, Read, Route},
};
use crate::{
    actions::{self, Deed},
    error::{Error, Result},
    runs::Step,
};

pub(crate) async fn serve(step: &Step, errand: BrokerRequest) -> Result<Value> {
    let site = step.site()?;
    Ok(match errand {
        BrokerRequest::Locate => json!(Whereabouts { host: step.estate.host().into(), repo: step.run()?.repo }),
        BrokerRequest::Fetch => {
            let mirror = site.fetch().await?;
            let (tips, tags) = (step.remote_branches(mirror).await?, mirror.tags().await?);
            json!(Branches { tips, default: site.default_branch().await?, tags })
        }
        BrokerRequest::UnreadInstructions { message } => json!(step.report_unread_instructions(message)?),
        BrokerRequest::RefusedHosts { hosts } => json!(step.report_refused_hosts(hosts)?),
        BrokerRequest::UnseenPicture => json!(step.report_unread(&Unread::picture())?),
        BrokerRequest::Push { branch, sha } => actions::carry_out(step, Deed::PushHead { branch, sha }).await?,
        BrokerRequest::Api(request) => json!(call_api(step, &request).await.unwrap_or_else(refusal)),
    })
}

/// Fails unless the job is one whose log the run may read.
pub(crate) async fn check_job(step: &Step, job: u64) -> Result<()> {
    let (run, site) = (step.run()?, step.site()?);
    let reader =
        Reader { estate: &step.estate, site: &site, api: site.api().await?, run: &run, own: &own(step).await? };
    reader.read(Read::Ci { of: Ci::Job(job), part: None }).await.map(drop)
}

async fn own(step: &Step) -> Result<Own> {
    let run = step.run()?;
    let (project, mrs) = (step.site()?.project().await?, step.estate.store.read(|state| state.mrs_of(&run.id))?);
    Ok(Own {
        project: [project.id.to_string(), project.path_with_namespace, run.repo.clone()],
        issue: run.issue.as_ref().map(|issue| issue.iid),
        mrs: mrs.iter().map(|mr| mr.iid).collect(),
        branch: run.branch.clone(),
        target: run.target.clone(),
        bot: step.estate.bot.clone(),
    })
}

async fn call_api(step: &Step, request: &ApiRequest) -> Result<ApiReply> {
    let (run, site, own) = (step.run()?, step.site()?, own(step).await?);
    let route = routes::route(request, &own)?;
    let reader = Reader { estate: &step.estate, site: &site, api: site.api().await?, run: &run, own: &own };
    let read = match route {
        Route::Read(read) => read,
        Route::Comment { on: on @ Noteable::Issue(_), body } => {
            let update = UpdateIssue { comment: Some(body.clone()), ..UpdateIssue::default() };
            act::<IssueLink>(step, Action::UpdateIssue(update)).await?;
            return Ok(posted(on, None, &body, &own));
        }
        Route::Comment { on, body } => {
            let Replied { note_id } = parse(actions::carry_out(step, Deed::CommentOnMr(body.clone())).await?)?;
            return Ok(posted(on, note_id, &body, &own));
        }
        Route::Reply { mr, discussion_id, body } => {
            let Replied { note_id } = act(step, Action::Reply(Reply { discussion_id, body: body.clone() })).await?;
            let id = note_id.ok_or_else(|| Error::invalid(format!("!{mr} has no such thread")))?;
            return Ok(posted(Noteable::Mr(mr), Some(id), &body, &own));
        }
        Route::UpdateIssue(update) => Read::Issue(act::<IssueLink>(step, Action::UpdateIssue(update)).await?.iid),
        Route::CreateIssue(issue) => {
            let IssueLink { iid, url, .. } = act(step, Action::CreateIssue(issue)).await?;
            return Ok(ApiReply { status: 201, body: json!({"iid": iid, "web_url": url, "state": "opened"}) });
        }
        Route::OpenMr(mr) => match act(step, Action::OpenMr(mr)).await? {
            MrOpened { iid: Some(iid), .. } => Read::Mr { iid, part: None },
            MrOpened { push, .. } if push.detail.is_empty() => {
                return Err(Error::invalid("the branch changes nothing"));
            }
            MrOpened { push, .. } => return Err(Error::invalid(format!("the branch is not pushed: {}", push.detail))),
        },
        Route::UpdateMr(update) => {
            Read::Mr { iid: act::<MrLink>(step, Action::UpdateMr(update)).await?.iid, part: None }
        }
        Route::Retry(ci) => {
            reader.check_is_of_the_mr(ci).await?;
            act::<Value>(step, Action::RetryJobs(RetryJobs {})).await?;
            Read::Ci { of: ci, part: None }
        }
    };
    Ok(ApiReply { status: if request.method == "POST" { 201 } else { 200 }, body: reader.read(read).await? })
}

async fn act<T: DeserializeOwned>(step: &Step, action: Action) -> Result<T> {
    parse(actions::perform(step, action).await?)
}

fn parse<T: DeserializeOwned>(value: Value) -> Result<T> {
    serde_json::from_value(value).map_err(Error::failed)
}

fn posted(on: Noteable, id: Option<u64>, body: &str, own: &Own) -> ApiReply {
    let (Noteable::Issue(iid) | Noteable::Mr(iid)) = on;
    let author = json!({"id": own.bot.id, "username": own.bot.username});
    ApiReply { status: 201, body: json!({"id": id, "noteable_iid": iid, "body": body, "author": author}) }
}

/// An error as GitLab would word it, so that `glab` shows the reason.
fn refusal(error: Error) -> ApiReply {
    let status = match &error {
        Error::Action(ActionError::Invalid(_)) => 400,
        Error::Action(ActionError::Refused(_)) => 403,
        Error::GitLab(error) if error.status() == Some(404) => 404,
        // Clients repeat a request after a 5xx, and a write must not be made twice.
        _ => 422,
    };
    ApiReply { status, body: json!({"message": format!("Pinard: {error}")}) }
}
