//! What a run needs before its first step: a base commit, a process, and inputs.

use std::{fs::DirBuilder, os::unix::fs::DirBuilderExt};

use pinard_config::TestStrategy;
use pinard_engine::NewRun;
use pinard_policy::{
    Run, route,
    run::{BranchChange, Input},
};
use pinard_types::Inputs;
use serde_json::Value;

use crate::{Error, Repository, Result, Services};

const IN_A_PATH: &percent_encoding::AsciiSet =
    &percent_encoding::NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// Creates the run's journal. Up to then, all of this can be repeated.
pub(super) async fn prepare(services: &Services, repository: &Repository, run: &Run) -> Result<()> {
    let mirror = repository.fetch().await?;
    let base = match repository.tip(run.target()).await? {
        Some(tip) => tip,
        None if route::is_cuvee(run.target()) => repository.create_cuvee(run.target()).await?,
        None => return Err(Error::failed(format!("the target branch `{}` is gone; push it again", run.target()))),
    };
    repository.fetch_submodules(&base, &[]).await?;
    if mirror.uses_lfs(&base).await? {
        tracing::warn!(
            "{}: Git LFS files are only pointers in the worktree, and no change to them is pushed",
            run.id()
        );
    }
    mirror.pin(run.id().as_str(), "base", &base).await?;
    let run = &services.transition(run.id(), BranchChange::Based(base))?;
    let source = match run.source() {
        Some(source) => source.clone(),
        None => services.processes.first(repository, run.process()).await?,
    };
    let (id, process, mut inputs) = (run.id().clone(), run.process().to_string(), inputs(repository, run));
    if let Some(template) = repository.find_template(run).await?.transpose()? {
        inputs["mrTemplate"] = template.into();
    }
    let new = NewRun { id, process, source, inputs, env: Default::default(), dry_run: false };
    // Transcripts hold the text of issues and code, which other users of the machine may not be meant to read.
    let runs = services.vignoble.runs_dir(run.parcelle());
    DirBuilder::new().recursive(true).mode(0o700).create(&runs).map_err(|error| Error::io(&runs, error))?;
    services.engine.create(&services.run_dir(run), new).await?;
    services.transition(run.id(), Input::JournalCreated).map(drop)
}

/// The default inputs, under the run's own arguments.
fn inputs(repository: &Repository, run: &Run) -> Value {
    let tests = &repository.vigne.tests;
    let inputs = Inputs {
        project: run.vigne().to_string(),
        host: repository.session.account.host().into(),
        repo: run.repo().to_string(),
        encoded_repo: percent_encoding::utf8_percent_encode(run.repo(), IN_A_PATH).to_string(),
        target_branch: run.target().to_string(),
        session: run.id().to_string(),
        assignee: repository.people.bot.clone(),
        reviewer: repository.session.account.reviewer.clone().unwrap_or_default(),
        test_strategy: if tests.strategy == TestStrategy::None { "none" } else { "local" }.into(),
        test_command: tests.command.clone().unwrap_or_default(),
        issue_id: run.issue().map(|issue| issue.iid.to_string()).unwrap_or_default(),
        parcelle: run.parcelle().to_string(),
        run_id: run.id().to_string(),
        prompt: run.prompt().to_string(),
    };
    inputs.under(run.args())
}
