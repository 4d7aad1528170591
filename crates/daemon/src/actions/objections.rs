//! What people are asked before a push, and what they are told after it.

use pinard_api::TaskError;
use pinard_policy::{Noteable, Write, push};

use super::Call;
use crate::error::Result;

impl Call<'_> {
    /// Calls the step off for a gate, after which it runs again. If the person there has chosen to have the change
    /// mended, or if an agent is the caller, it gives the words for that agent instead.
    pub(super) fn object(&self, reasons: &[String], tip: Option<&str>) -> Result<String> {
        let run = self.step.run()?;
        let mr = self.step.estate.mr_of(&run)?.filter(|mr| mr.branch == run.branch);
        let has_ended = mr.as_ref().is_some_and(|mr| mr.state() != "opened");
        if self.step.is_within_a_task || run.objections.are_upheld(reasons) || has_ended {
            return Ok(push::for_an_agent(reasons));
        }
        self.update_run(|run| run.objections.ask(reasons, tip, mr.as_ref()))?;
        self.step.cancel.cancel();
        Err(TaskError::cancelled().into())
    }

    /// Says on the merge request what the pushes have left out or dropped, unless that has been said.
    pub(super) async fn tell_omissions(&self, mr: u64) -> Result<()> {
        let Some(body) = self.step.run()?.omissions.untold() else { return Ok(()) };
        let on = self.confidential_issue().await?.map_or(Noteable::Mr(mr), Noteable::Issue);
        self.write(format!("omissions/{}", pinard_policy::digest(&body)), Write::Note { on, body }).await?;
        self.update_run(|run| run.omissions.told())
    }
}
