//! Whether the bot's pushes will get pipelines that it can read.

use pinard_forge::{Finding, Requirements, Result};
use serde::Deserialize;

use crate::client::ProjectClient;

impl ProjectClient {
    /// Has GitLab go through the making of a pipeline as the bot, which starts nothing.
    pub async fn try_a_pipeline(&self, target: &str, requirements: Requirements) -> Result<Finding> {
        let bot = &self.me.username;
        if self.details().await?.has_no_ci {
            return Ok(requirements.without_ci("CI is switched off"));
        }
        match self.newest_pipeline(target).await {
            Err(error) if error.is_outage() => return Err(error),
            Err(error) => {
                return Ok(Finding::Failed(format!("{error}; let the token of {bot} read pipelines and jobs")));
            }
            Ok(_) => {}
        }
        let errors = match self.dry_run(target).await {
            Ok(errors) => errors.join("; "),
            Err(error) => return Ok(Finding::Warning(format!("a pipeline could not be tried: {error}"))),
        };
        let says = |words: &[&str]| words.iter().any(|words| errors.to_lowercase().contains(words));
        Ok(if errors.is_empty() {
            Finding::Ok(format!("{bot} can start pipelines"))
        } else if says(&["please provide content", "missing ci config"]) {
            requirements.without_ci(&format!("{target} has no CI configuration"))
        } else if says(&["would have been empty", "no stages / jobs", "filtered out by workflow", "workflow:rules"]) {
            Finding::Ok(format!("the CI configuration is valid, and has no jobs for a push to {target}"))
        } else if is_protected(&errors) {
            Finding::Warning(format!(
                "a pipeline could not be tried, since {bot} may start none on any branch there is"
            ))
        } else if says(&["verif", "credit card"]) {
            Finding::Failed(format!(
                "{bot} cannot start a pipeline: {errors}; sign in as {bot} and verify its identity"
            ))
        } else {
            Finding::Failed(format!(
                "{bot} cannot start a pipeline: {errors}; fix the CI configuration of {target}, and let {bot} read each \
             project that it includes"
            ))
        })
    }

    /// Only who may merge into a protected branch may run a pipeline there, so another branch may have to stand in.
    async fn dry_run(&self, target: &str) -> Result<Vec<String>> {
        let errors = self.lint(target, Some(target)).await?;
        if !is_protected(&errors.concat()) {
            return Ok(errors);
        }
        match self.writable_branch().await? {
            Some(branch) => self.lint(target, Some(&branch)).await,
            None => self.lint(target, None).await.map(|found| if found.is_empty() { errors } else { found }),
        }
    }

    /// Some branch that the token's account may push to, if there is one among the first hundred.
    async fn writable_branch(&self) -> Result<Option<String>> {
        #[derive(Deserialize)]
        struct Branch {
            name: String,
            #[serde(default)]
            can_push: bool,
        }
        let branches: Vec<Branch> = self.client.get(&self.route("repository/branches?per_page=100")).await?;
        Ok(branches.into_iter().find(|branch| branch.can_push).map(|branch| branch.name))
    }
}

fn is_protected(error: &str) -> bool {
    error.contains("sufficient permission")
}
