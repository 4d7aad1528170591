//! Finding the pipelines that test a merge.

use jiff::SignedDuration;
use pinard_forge::{Landed, Landing, LocalGit, Result};
use pinard_types::Sha;

use super::selection::{is_of_a_push, latest_per_ref};
use crate::{client::ProjectClient, wire::Pipeline};

/// GitLab records a merge after its push, by when that may have its pipeline.
const RECORDING: SignedDuration = SignedDuration::from_mins(1);
/// How many of the target's pipelines are tried for the one that holds the merge.
const MAX_CANDIDATES: usize = 30;

impl ProjectClient {
    pub(super) async fn landed(&self, merge: Landing<'_>, git: &dyn LocalGit) -> Result<Landed> {
        let (target, source) = (merge.target.as_str(), merge.source.as_str());
        let (mut pushes, mut landed) = (self.pushes_of(merge.sha).await?, Landed::default());
        // After a fast-forward the source branch's old pipelines have this commit too, so the ref decides.
        if pushes.iter().all(|it| it.git_ref != target)
            && let Some(commit) = self.tested_as(merge, git).await?
        {
            (pushes, landed.tested_as) = (self.pushes_of(&commit).await?, Some(commit));
        }
        let sha = landed.tested_as.as_ref().unwrap_or(merge.sha);
        let might_be_tag = |name: &str| name != target && name != source && !name.starts_with("refs/");
        let tags =
            if pushes.iter().any(|it| might_be_tag(&it.git_ref)) { self.tags_containing(sha).await? } else { vec![] };
        pushes.retain(|it| it.git_ref == target || tags.contains(&it.git_ref));
        for mut pipeline in pushes {
            self.true_status(&mut pipeline).await?;
            // The next merge may cancel this one's pipeline, and then its own tests both changes.
            if pipeline.status == "canceled" && pipeline.git_ref == target {
                pipeline = self.newest_pipeline(target).await?.unwrap_or(pipeline);
                self.true_status(&mut pipeline).await?;
            }
            landed.pipelines.push(pipeline.into());
        }
        Ok(landed)
    }

    async fn pushes_of(&self, sha: &str) -> Result<Vec<Pipeline>> {
        Ok(latest_per_ref(self.commit_pipelines(sha).await?.into_iter().filter(|it| it.sha == sha && is_of_a_push(it))))
    }

    /// The tip of the push that brought the merge to its target, if that push has a pipeline and the merge has none.
    ///
    /// A person may have pushed more along with it. Or GitLab has rebased at the merge, and names the result nowhere.
    async fn tested_as(&self, merge: Landing<'_>, git: &dyn LocalGit) -> Result<Option<Sha>> {
        let Landing { sha, target, merged_at, .. } = merge;
        let mut pushes = self.pipelines_since(target, merged_at.checked_sub(RECORDING).unwrap_or(merged_at)).await?;
        pushes.truncate(MAX_CANDIDATES);
        if pushes.is_empty() {
            return Ok(None);
        }
        let holds_it = |tip: Option<Sha>| async move {
            let Some(tip) = tip else { return Ok(false) };
            git.contains(&tip, sha).await
        };
        if holds_it(git.fetch_tip(target).await?).await? {
            for push in pushes {
                if holds_it(Some(push.sha.as_str().into())).await? {
                    let before = self.pipeline(push.id).await?.and_then(|pipeline| pipeline.before_sha);
                    return Ok((!holds_it(before.map(Into::into)).await?).then_some(push.sha.into()));
                }
            }
            return Ok(None);
        }
        let original = self.authorship(sha).await?.filter(|it| it.title.is_some() && it.authored_date.is_some());
        for push in &pushes {
            if original.is_some() && self.authorship(&push.sha).await? == original {
                return Ok(Some(push.sha.as_str().into()));
            }
        }
        // Time alone can point to the late pipeline of the merge before, so it is the last resort.
        let first_after = pushes.iter().find(|push| push.created_at >= Some(merged_at));
        let nearest = first_after.or(pushes.last().filter(|_| original.is_none()));
        Ok(nearest.filter(|_| merge.is_past_grace).map(|push| push.sha.as_str().into()))
    }
}
