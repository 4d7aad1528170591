//! Gathering the evidence for a merge, and making it.

use pinard_forge_gitlab::ProjectClient;
use pinard_policy::{
    Effect, Noteable,
    mr::{self, Decision, MergeEvidence, MergePermit, Seen},
};
use pinard_types::gitlab::MergeRequest;

use super::{issues, mrs::Tracked};
use crate::{error::Result, runs};

pub(super) async fn evidence(tracked: Tracked<'_>, seen: &Seen) -> Result<MergeEvidence> {
    let Tracked { estate, site, run, watch } = tracked;
    let (api, iid) = (site.api().await?, watch.iid);
    let mut approvals = api.approvals(iid).await?;
    let mut evidence =
        MergeEvidence { approvals_left: approvals.approvals_left.unwrap_or(0), ..MergeEvidence::default() };
    for approval in approvals.approved_by {
        let user = &approval.user;
        match if site.people.is_person(user) { site.is_automated(user).await? } else { Some(true) } {
            Some(true) => evidence.approved_by_bots.push(approval),
            Some(false) => evidence.approved_by.push(approval),
            None => evidence.unknown_approver = Some(approval.user.username),
        }
    }
    approvals.approved_by = evidence.approved_by.clone();
    if !approvals.approved_by.is_empty() {
        let approved = mr::approved_commits(watch, seen, &approvals, &api.versions(iid).await?, &site.people);
        evidence.change_approved = approved.contains(&seen.mr.sha) || is_same_change(tracked, seen, &approved).await?;
    }
    if evidence.change_approved {
        evidence.reviewers = api.reviewers(iid).await?;
        evidence.paused = estate.store.read(|state| state.is_paused())?;
        evidence.run_idle = is_idle(tracked)?;
        evidence.all_pushed = runs::unpushed_work(&estate.run(&run.id)?).is_none();
    }
    Ok(evidence)
}

/// Whether the head makes exactly the change that one of the `approved` commits made, as after a clean rebase.
async fn is_same_change(Tracked { site, .. }: Tracked<'_>, seen: &Seen, approved: &[String]) -> Result<bool> {
    if approved.is_empty() {
        return Ok(false);
    }
    let (mirror, head) = (site.fetch().await?, &seen.mr.sha);
    let Some(target) = mirror.remote_tip(&seen.mr.target_branch).await? else { return Ok(false) };
    let change_of = async |sha: &str| -> Result<_> {
        Ok(if mirror.has(sha).await? { mirror.patch_id(&target, sha).await? } else { None })
    };
    let Some(change) = change_of(head).await? else { return Ok(false) };
    for sha in approved {
        if change_of(sha).await?.as_ref() == Some(&change) {
            return Ok(true);
        }
    }
    Ok(false)
}

fn is_idle(Tracked { estate, run, .. }: Tracked<'_>) -> Result<bool> {
    let (run, inbox) = estate.store.read(|state| Ok((state.run(&run.id)?, state.inbox(&run.id)?)))?;
    Ok(inbox.is_empty()
        && run.is_some_and(|run| run.is_live() && run.activity.idle && !estate.supervisors.is_active(&run.id)))
}

/// The only call of GitLab's routes that merge.
///
/// It does not go through the outbox: a permit is good only while what it rests on is fresh, and GitLab merges one
/// commit once by itself.
pub(super) async fn merge(tracked: Tracked<'_>, permit: &MergePermit, mut decision: Decision) -> Result<Decision> {
    let Tracked { estate, site, run, watch } = tracked;
    let (api, has_trains) = (site.api().await?, site.refresh().await?.merge_trains_enabled);
    // A stop or a discard need not show in the list of issues.
    if let Some(issue) = &run.issue
        && let Some(issue) = api.issue(issue.iid).await?
        && issues::decide(estate, site, issue).await?.is_none()
    {
        estate.paces.hasten(&watch.vigne, Noteable::Mr(watch.iid));
        return Ok(decision);
    }
    // The approvals were read after the comments, and a reviewer often gives both within a moment.
    let discussions = api.discussions(watch.iid).await?;
    if permit.is_outdated_by(&discussions) || !decision.watch().new_comments(&discussions, &site.people).is_empty() {
        estate.paces.hasten(&watch.vigne, Noteable::Mr(watch.iid));
        return Ok(decision);
    }
    if !is_idle(tracked)? || estate.store.read(|state| state.is_paused())? {
        return Ok(decision);
    }
    if has_trains {
        return join_train(tracked, &api, permit, decision).await;
    }
    let answer = api.merge(permit.iid(), permit.sha(), permit.squash()).await;
    // Whatever the answer, only the merge request itself says whether it is merged.
    match (api.mr(permit.iid()).await?, answer) {
        (Some(mr), _) if mr.state != "opened" => decision.no_longer_open(&mr, tracked.context()),
        (_, Err(error)) if error.is_outage() => return Err(error.into()),
        (mr, Err(error)) => decision.refused(permit, &refusal(tracked, &error, mr), &site.people),
        (mr, Ok(reason)) => {
            let reason = reason.or(mr.and_then(|mr| mr.merge_error));
            decision.refused(permit, reason.as_deref().unwrap_or("it gave no reason"), &site.people);
        }
    }
    Ok(decision)
}

async fn join_train(
    tracked: Tracked<'_>,
    api: &ProjectClient,
    permit: &MergePermit,
    mut decision: Decision,
) -> Result<Decision> {
    let (Tracked { estate, site, run, watch }, iid) = (tracked, permit.iid());
    estate.commit([Effect::WatchMr(watch.joining(permit).into())])?;
    let answer = api.join_train(iid, permit.sha(), permit.squash()).await;
    // A run that has ended meanwhile found no car to take off.
    if !estate.run(&run.id)?.is_live() {
        api.leave_train(iid, estate.bot.id).await?;
    }
    match answer {
        Err(error) if error.is_outage() => return Err(error.into()),
        // A person may have put it there already.
        Err(error) if api.car(iid).await?.is_none() => {
            let reason = format!("it was not let on the merge train: {}", refusal(tracked, &error, api.mr(iid).await?));
            decision.refused(permit, &reason, &site.people);
        }
        _ => decision.joined_train(permit),
    }
    Ok(decision)
}

/// GitLab's answer says little, and leaves the reason in the merge request.
fn refusal(
    Tracked { site, watch, .. }: Tracked<'_>,
    error: &pinard_forge_gitlab::Error,
    mr: Option<MergeRequest>,
) -> String {
    let MergeRequest { merge_error, detailed_merge_status: status, .. } = mr.unwrap_or_default();
    match (error.status(), merge_error) {
        (Some(401), _) => {
            format!("{} may not merge into {}; allow Developers to merge there", site.people.bot, watch.target)
        }
        (Some(400 | 405), _) if !matches!(status.as_str(), "mergeable" | "") => format!("it says {status} ({error})"),
        (Some(405 | 406 | 422), Some(reason)) => format!("{reason} ({error})"),
        _ => error.to_string(),
    }
}
