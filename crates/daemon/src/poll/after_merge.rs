//! Reading the pipelines on a merged commit.

use jiff::SignedDuration;
use pinard_forge_gitlab::ProjectClient;
use pinard_policy::mr::{self, AfterMerge, Context, Decision, Stage, is_of_a_push, latest_per_ref};
use pinard_types::gitlab::Pipeline;

use super::{failures, mrs::Tracked, pipelines};
use crate::error::Result;

/// GitLab records a merge after its push, by when that may have its pipeline.
const RECORDING: SignedDuration = SignedDuration::from_mins(1);
/// How many of the target's pipelines are tried for the one that holds the merge.
const MAX_CANDIDATES: usize = 30;

/// Decides about a merge request that GitLab says is merged as `sha`.
pub(super) async fn decide(tracked: Tracked<'_>, sha: &str) -> Result<Decision> {
    // The grace has to be over before the last look begins.
    let (watch, context) = (tracked.watch, tracked.context());
    Ok(match pipelines::unless_hidden(tracked.site, Box::pin(observe(tracked, sha, context)).await).await? {
        Ok((Some(commit), seen)) => mr::after_merge(&watch.landed_as(commit), &seen, context),
        Ok((None, seen)) => mr::after_merge(watch, &seen, context),
        Err(refusal) => mr::hidden_after_merge(watch, &refusal, context),
    })
}

/// The commit that the target was tested at, if that is not `sha`, and its pipelines: the target's and each tag's.
async fn observe(tracked: Tracked<'_>, sha: &str, context: Context<'_>) -> Result<(Option<String>, Vec<AfterMerge>)> {
    let (watch, api) = (tracked.watch, tracked.site.api().await?);
    let (mut all, mut landed) = (pushes_of(&api, sha).await?, None);
    // After a fast-forward the source branch's old pipelines have this commit too, so the ref decides.
    if all.iter().all(|it| it.git_ref != watch.target)
        && let Some(commit) = tested_as(tracked, &api, sha, context).await?
    {
        (all, landed) = (pushes_of(&api, &commit).await?, Some(commit));
    }
    let sha = landed.as_deref().unwrap_or(sha);
    let might_be_tag = |name: &str| name != watch.target && name != watch.branch && !name.starts_with("refs/");
    let tags = if all.iter().any(|it| might_be_tag(&it.git_ref)) { api.tags_containing(sha).await? } else { vec![] };
    let mut seen = vec![];
    for mut pipeline in all.into_iter().filter(|it| it.git_ref == watch.target || tags.contains(&it.git_ref)) {
        pipelines::true_status(&api, &mut pipeline).await?;
        // The next merge may cancel this one's pipeline, and then its own tests both changes.
        if pipeline.status == "canceled" && pipeline.git_ref == watch.target {
            pipeline = api.newest_pipeline(&watch.target).await?.unwrap_or(pipeline);
            pipelines::true_status(&api, &mut pipeline).await?;
        }
        let failure = match pipeline.status.as_str() {
            "failed" => failures::read(tracked, std::slice::from_mut(&mut pipeline), sha).await?,
            _ => None,
        };
        seen.push(AfterMerge { is_tag: pipeline.git_ref != watch.target, pipeline, failure });
    }
    Ok((landed, seen))
}

async fn pushes_of(api: &ProjectClient, sha: &str) -> Result<Vec<Pipeline>> {
    Ok(latest_per_ref(api.pipelines_of(sha).await?.into_iter().filter(|it| it.sha == sha && is_of_a_push(it))))
}

/// The tip of the push that brought the merge to its target, if that push has a pipeline and `sha` has none.
///
/// A person may have pushed more along with it. Or GitLab has rebased at the merge, and names the result nowhere.
async fn tested_as(
    tracked: Tracked<'_>,
    api: &ProjectClient,
    sha: &str,
    context: Context<'_>,
) -> Result<Option<String>> {
    let Tracked { site, watch, .. } = tracked;
    let Stage::Merged { seen_at, .. } = watch.stage else { return Ok(None) };
    let merged_at = watch.merged_at.unwrap_or(seen_at);
    let mut pushes = api.pipelines_since(&watch.target, merged_at.checked_sub(RECORDING).unwrap_or(merged_at)).await?;
    pushes.truncate(MAX_CANDIDATES);
    if pushes.is_empty() {
        return Ok(None);
    }
    let mirror = site.fetch().await?;
    let holds_it = async |tip: Option<&String>| -> Result<bool> {
        let Some(tip) = tip else { return Ok(false) };
        Ok(mirror.has(sha).await? && mirror.has(tip).await? && mirror.is_ancestor(sha, tip).await?)
    };
    if holds_it(mirror.remote_tip(&watch.target).await?.as_ref()).await? {
        for push in pushes {
            if holds_it(Some(&push.sha)).await? {
                let before = api.pipeline(push.id).await?.and_then(|pipeline| pipeline.before_sha);
                return Ok((!holds_it(before.as_ref()).await?).then_some(push.sha));
            }
        }
        return Ok(None);
    }
    let original = api.authorship(sha).await?.filter(|it| it.title.is_some() && it.authored_date.is_some());
    for push in &pushes {
        if original.is_some() && api.authorship(&push.sha).await? == original {
            return Ok(Some(push.sha.clone()));
        }
    }
    // Time alone can point to the late pipeline of the merge before, so it is the last resort.
    let first_after = pushes.iter().find(|push| push.created_at >= Some(merged_at));
    let nearest = first_after.or(pushes.last().filter(|_| original.is_none()));
    Ok(nearest.filter(|_| watch.is_past_grace(context)).map(|push| push.sha.clone()))
}
