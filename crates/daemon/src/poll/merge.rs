//! Gathering the evidence for a merge, and making it.

use pinard_policy::{
    Noteable,
    mr::{self, Decision, MergeEvidence, MergePermit, Seen},
};

use super::{issues, mrs::Tracked};
use crate::{error::Result, runs};

pub(super) async fn evidence(tracked: Tracked<'_>, seen: &Seen) -> Result<MergeEvidence> {
    let Tracked { estate, site, run, watch } = tracked;
    let (api, iid) = (site.api().await?, watch.iid);
    let approvals = api.approvals(iid).await?;
    let mut evidence = MergeEvidence {
        any_approval: approvals.approved_by.iter().any(|approval| !site.people.is_bot(&approval.user)),
        approvals_left: approvals.approvals_left.unwrap_or(0),
        ..MergeEvidence::default()
    };
    if evidence.any_approval {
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

/// The only call of GitLab's merge route.
///
/// It does not go through the outbox: a permit is good only while what it rests on is fresh, and GitLab merges one
/// commit once by itself.
pub(super) async fn merge(tracked: Tracked<'_>, permit: &MergePermit, mut decision: Decision) -> Result<Decision> {
    let Tracked { estate, site, run, watch } = tracked;
    let api = site.api().await?;
    // A stop or a discard need not show in the list of issues.
    if let Some(issue) = &run.issue
        && let Some(issue) = api.issue(issue.iid).await?
        && issues::decide(estate, site, issue).await?.is_none()
    {
        estate.paces.hasten(&watch.vigne, Noteable::Mr(watch.iid));
        return Ok(decision);
    }
    // The approvals were read after the comments, and a reviewer often gives both within a moment.
    if !watch.new_comments(&api.discussions(watch.iid).await?, &site.people).is_empty() {
        estate.paces.hasten(&watch.vigne, Noteable::Mr(watch.iid));
        return Ok(decision);
    }
    if !is_idle(tracked)? || estate.store.read(|state| state.is_paused())? {
        return Ok(decision);
    }
    let answer = api.merge(permit.iid(), permit.sha(), permit.squash()).await;
    // Whatever the answer, only the merge request itself says whether it is merged.
    match (api.mr(permit.iid()).await?, answer) {
        (Some(mr), _) if mr.state != "opened" => decision.no_longer_open(&mr, tracked.context()),
        (_, Err(error)) if error.is_outage() => return Err(error.into()),
        (_, Err(error)) if error.status() == Some(401) => {
            let reason =
                format!("{} may not merge into {}; allow Developers to merge there", site.people.bot, watch.target);
            decision.refused(permit, &reason, &site.people);
        }
        (_, Err(error)) => decision.refused(permit, &error.to_string(), &site.people),
        (_, Ok(reason)) => decision.refused(permit, reason.as_deref().unwrap_or("it gave no reason"), &site.people),
    }
    Ok(decision)
}
