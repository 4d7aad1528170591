//! What a run needs before its first step: a base commit, a process, and inputs.

use std::{fs::DirBuilder, os::unix::fs::DirBuilderExt};

use pinard_config::{RepositoryFile, TestStrategy};
use pinard_engine::NewRun;
use pinard_policy::{
    Origin, ProcessFrom, Run, digest, route,
    run::{BranchChange, Input},
    texts,
};
use pinard_types::Inputs;
use serde_json::{Value, json};

use crate::{Error, Repository, Result, Services};

const IN_A_PATH: &percent_encoding::AsciiSet =
    &percent_encoding::NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// Creates the run's journal. Up to then, all of this can be repeated.
pub(super) async fn prepare(services: &Services, repository: &Repository, run: &Run) -> Result<()> {
    let mirror = repository.fetch().await?;
    let in_use = mirror.in_use().await;
    mirror.add_borrower(run.id().as_str())?;
    if let Some((iid, mr)) = run.requested_mr() {
        repository.fetch_head(iid, &mr.head).await?;
    }
    let taken_up = run.requested_mr().map(|(_, mr)| &mr.head).or(run.continued_from()).cloned();
    let base = match taken_up.or(repository.tip(run.target()).await?) {
        Some(tip) => tip,
        None if route::is_cuvee(run.target()) => repository.create_cuvee(run.target()).await?,
        None => return Err(Error::failed(format!("the target branch `{}` is gone; push it again", run.target()))),
    };
    mirror.pin(run.id().as_str(), "base", &base).await?;
    drop(in_use);
    repository.fetch_submodules_for(run, &base, &[]).await?;
    let run = &services.transition(run.id(), BranchChange::Based(base))?;
    let source = match run.source() {
        Some(source) => source.clone(),
        None if run.process_from() == ProcessFrom::Name => services.processes.find(repository, run.process()).await?,
        None => services.processes.first(repository, run.process()).await?,
    };
    let own_settings = adopt_settings(services, repository, run).await?;
    let (id, process, mut inputs) =
        (run.id().clone(), run.process().to_string(), inputs(repository, run, &own_settings));
    if let Some(request) = run.request() {
        let mr = request.mr.as_ref();
        inputs["request"] = json!({
            "note": request.note,
            "discussion": request.discussion,
            "byPush": request.is_by_push,
            "mr": mr.map(|_| request.on.number()),
            "head": mr.map(|mr| &mr.head),
            "reviewed": mr.and_then(|mr| mr.reviewed.as_ref()),
            "mayQuoteCode": mr.is_some() || repository.api().await?.issue_readers_read_code().await?,
        });
    } else if let Some(template) = repository.find_template(run).await?.transpose()? {
        inputs["mrTemplate"] = template.into();
    }
    let new = NewRun { id, process, source, inputs, env: Default::default(), dry_run: false };
    // Transcripts hold the text of issues and code, which other users of the machine may not be meant to read.
    let runs = services.vignoble.runs_dir(run.parcelle());
    DirBuilder::new().recursive(true).mode(0o700).create(&runs).map_err(|error| Error::io(&runs, error))?;
    services.engine.create(&services.run_dir(run), new).await?;
    services.transition(run.id(), Input::JournalCreated).map(drop)
}

/// Gives the run the repository's own settings as they were last fetched.
pub(super) async fn adopt_settings(services: &Services, repository: &Repository, run: &Run) -> Result<RepositoryFile> {
    let (settings, origin) = (repository.own_settings().await?, services.origin(run)?);
    if settings.setup.as_deref() != run.repository_setup() {
        services.transition(run.id(), Input::RepositorySetup(settings.setup.clone()))?;
    }
    if !settings.warnings.is_empty() {
        let warnings = settings.warnings.join("\n");
        let origin = Origin { scope: run.vigne().to_string(), ..origin };
        services.commit(origin.note(format!("settings/{}", digest(&warnings)), texts::ignored_settings(&warnings)))?;
    }
    Ok(settings)
}

/// The default inputs, under the run's own arguments.
fn inputs(repository: &Repository, run: &Run, own_settings: &RepositoryFile) -> Value {
    let (vigne, tests) = (&repository.vigne, &repository.vigne.tests);
    let inputs = Inputs {
        project: run.vigne().to_string(),
        host: repository.session.account.host().into(),
        repo: run.repo().to_string(),
        encoded_repo: percent_encoding::utf8_percent_encode(run.repo(), IN_A_PATH).to_string(),
        target_branch: run.target().to_string(),
        session: run.id().to_string(),
        assignee: repository.people.bot.clone(),
        reviewer: vigne.reviewers(&repository.session.account, run.requester()).into_iter().next().unwrap_or_default(),
        requester: run.requester().unwrap_or_default().into(),
        auto_review: vigne.auto_review.to_string(),
        test_strategy: if tests.strategy == TestStrategy::None { "none" } else { "local" }.into(),
        test_command: own_settings.test_command(vigne).unwrap_or_default().into(),
        issue_id: run.issue().map(|issue| issue.iid.to_string()).unwrap_or_default(),
        parcelle: run.parcelle().to_string(),
        run_id: run.id().to_string(),
        prompt: run.prompt().to_string(),
    };
    inputs.under(run.args())
}
