//! Posting a review of a person's merge request.

use pinard_policy::{
    Intent, RequestedMr, Write, review,
    review::{MOST_INLINE, Placed, Tally},
    run::Input,
};
use pinard_store::OutboxEntry;
use pinard_types::action::{Finding, PostReview, ReviewPosted};

use super::Call;
use crate::{Error, Result, outbox};

impl Call<'_> {
    pub(super) async fn post_review(&self, PostReview { summary, findings }: PostReview) -> Result<ReviewPosted> {
        let (iid, mr) =
            self.run.requested_mr().ok_or_else(|| Error::refused("this run was asked about no merge request"))?;
        let mut tally = Tally::default();
        if !summary.trim().is_empty() || !findings.is_empty() {
            for (placed, findings) in self.place(&findings, mr, &mut tally).await? {
                match self.post_finding(iid, placed).await {
                    Ok(true) => tally.inline += 1,
                    Ok(false) => tally.repeated += findings.len(),
                    // The forge knows no such line.
                    Err(Error::Action(_)) => tally.elsewhere.extend(findings),
                    Err(error) => return Err(error),
                }
            }
            let body = review::summary(&self.with_evidence(&summary, None), &tally, &mr.head, mr.reviewed.as_ref());
            self.write("summary", Write::EndReview { mr: iid, head: mr.head.clone(), body }).await?;
        }
        self.transition(Input::RequestAnswered)?;
        Ok(ReviewPosted { inline: tally.inline, repeated: tally.repeated })
    }

    /// One comment for each line, with the findings that it holds. Those with no line go to the tally.
    async fn place<'a>(
        &self,
        findings: &'a [Finding],
        mr: &RequestedMr,
        tally: &mut Tally<'a>,
    ) -> Result<Vec<(Placed, Vec<&'a Finding>)>> {
        let mirror = self.repository.mirror().await?;
        let target = self.repository.tip(self.run.target()).await?.unwrap_or(mr.head.clone());
        let base = mirror.merge_base(&target, &mr.head).await?;
        let (old_names, mut comments) = (mirror.old_names(&base, &mr.head).await?, Vec::<(Placed, Vec<_>)>::new());
        let said = self.earlier_summaries()?;
        for finding in findings {
            let (path, mut placed) = (finding.file.trim_start_matches("./"), None);
            if let Some(old) = old_names.get(path).filter(|_| comments.len() < MOST_INLINE) {
                let paths = [old.clone(), path.to_owned()];
                let diff = mirror.file_diff(&base, &mr.head, &paths).await?;
                placed = review::place(finding, (&paths, &diff), &mr.head, self.repository.dialect());
            }
            let twin = comments.iter_mut().find(|(it, _)| placed.as_ref().is_some_and(|placed| placed.key == it.key));
            match (placed, twin) {
                (Some(placed), Some((first, together))) => {
                    first.body += &format!("\n\n{}", placed.body);
                    together.push(finding);
                }
                (Some(placed), None) => comments.push((placed, vec![finding])),
                (None, _) if said.iter().any(|summary| summary.contains(&review::place_in_summary(finding))) => {
                    tally.repeated += 1
                }
                (None, _) => tally.elsewhere.push(finding),
            }
        }
        Ok(comments)
    }

    fn earlier_summaries(&self) -> Result<Vec<String>> {
        let entries = self.step.services.store.read(|state| {
            let runs = self.run.request().map_or(Ok(vec![]), |it| state.runs_of_requests(self.run.vigne(), it.on))?;
            let others = runs.iter().filter(|run| run.id() != self.run.id());
            others
                .map(|run| state.entries_under(&format!("{}/step/", run.id())))
                .collect::<pinard_store::Result<Vec<_>>>()
        })?;
        let summary =
            |entry: OutboxEntry| if let Write::EndReview { body, .. } = entry.write { Some(body) } else { None };
        Ok(entries.into_iter().flatten().filter_map(summary).collect())
    }

    /// False if an earlier review has commented on that line. The outbox remembers that, since the key is the line's.
    async fn post_finding(&self, mr: u64, Placed { line, body, key }: Placed) -> Result<bool> {
        let (services, vigne, run) = (&self.step.services, self.run.vigne().clone(), self.run.id().clone());
        let mut key = format!("{vigne}!{mr}/finding/{key}");
        let earlier = services.store.read(|state| state.entry(&key))?.filter(|entry| entry.error.is_none());
        if earlier.is_some_and(|entry| !matches!(entry.write, Write::Finding { run: by, .. } if by == run)) {
            if self.run.prompt().is_empty() {
                return Ok(false);
            }
            // Whoever says what to look for is told of it, whatever else the line has had.
            key = format!("{key}/{run}");
        }
        outbox::send_and_wait(services, Intent { key, vigne, write: Write::Finding { mr, line, body, run } })
            .await
            .map(|_| true)
    }
}
