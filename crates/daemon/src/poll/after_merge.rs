//! Reading the pipelines on a merged commit.

use pinard_policy::mr::{AfterMerge, latest_per_ref};

use super::{mrs::Tracked, pipelines};
use crate::error::Result;

/// The newest pipeline of the target, and of each tag, on `sha`.
pub(super) async fn observe(Tracked { site, watch, .. }: Tracked<'_>, sha: &str) -> Result<Vec<AfterMerge>> {
    let api = site.api().await?;
    // After a fast-forward the source branch's old pipelines have this commit too, so the ref decides.
    let all = latest_per_ref(api.pipelines_of(sha).await?.into_iter().filter(|pipeline| pipeline.sha == sha));
    let might_be_tag = |name: &str| name != watch.target && name != watch.branch && !name.starts_with("refs/");
    let tags = if all.iter().any(|it| might_be_tag(&it.git_ref)) { api.tags_containing(sha).await? } else { vec![] };
    let mut seen = vec![];
    for mut pipeline in all.into_iter().filter(|it| it.git_ref == watch.target || tags.contains(&it.git_ref)) {
        // The next merge may cancel this one's pipeline, and then its own tests both changes.
        if pipeline.status == "canceled" && pipeline.git_ref == watch.target {
            pipeline = api.newest_pipeline(&watch.target).await?.unwrap_or(pipeline);
        }
        let failure = match pipeline.status.as_str() {
            "failed" => pipelines::failure(&api, std::slice::from_mut(&mut pipeline), watch).await?,
            _ => None,
        };
        seen.push(AfterMerge { is_tag: pipeline.git_ref != watch.target, pipeline, failure });
    }
    Ok(seen)
}
