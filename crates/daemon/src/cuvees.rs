//! Cuvées: branches that gather several merge requests before the default branch.

use pinard_forge::MrState;
use pinard_policy::{Intent, NewMr, Write, description, route};
use pinard_runner::{Context, Error, Repository, Result};
use pinard_types::{
    BranchName,
    action::{CreateCuvee, Cuvee, Cuvees, ListCuvees, MrLink, OpenCuveeMr},
    check_branch,
};

/// One that exists is left as it is.
pub(crate) async fn create(context: &Context, args: CreateCuvee) -> Result<Cuvee> {
    let (repository, branch) = (context.repository_or_only(args.project.as_deref())?, branch(&args.name)?);
    let mirror = repository.fetch().await?;
    if mirror.remote_tip(&branch).await?.is_none() {
        repository.create_cuvee(&branch).await?;
    }
    describe(&repository, branch).await
}

/// No run tends this merge request, so Pinard never merges it.
pub(crate) async fn open_mr(context: &Context, args: OpenCuveeMr) -> Result<MrLink> {
    let (repository, source) = (context.repository_or_only(args.project.as_deref())?, branch(&args.name)?);
    let target = repository.default_branch().await?;
    if let Some(mr) = repository.api().await?.mr_from(&source, &target).await? {
        let over =
            || Error::refused(format!("{source} has had its merge request, which is {}: {}", mr.state, mr.web_url));
        return (mr.state == MrState::Open).then(|| MrLink { iid: mr.iid, url: mr.web_url.clone() }).ok_or_else(over);
    }
    let mirror = repository.fetch().await?;
    let tips = mirror.remote_tip(&target).await?.zip(mirror.remote_tip(&source).await?);
    let (base, head) =
        tips.ok_or_else(|| Error::invalid(format!("there is no {source}; `aoc cuvee list` shows them")))?;
    let changed = mirror.changed_files(&base, &head).await?;
    if changed.is_empty() {
        return Err(Error::refused(format!(
            "{source} holds no change yet; label an issue `target:{source}` to fill it"
        )));
    }
    let mut reviewers = repository.vigne.reviewers(&repository.session.account, None).into_iter();
    let mr = NewMr {
        title: args.title.unwrap_or(format!("Cuvée {}", source.trim_start_matches("cuvee/"))),
        description: description::of_cuvee(
            &describe(&repository, source.clone()).await?.merged,
            &repository.warning(&changed).await?,
        ),
        is_draft: false,
        reviewer: reviewers.next(),
        more_reviewers: reviewers.collect(),
        labels: repository.vigne.mr.labels.clone(),
        squash: None,
        remove_source_branch: true,
        source,
        target,
    };
    let vigne = repository.vigne.name.clone();
    let receipt = pinard_runner::outbox::send_and_wait(
        context,
        Intent { key: format!("{vigne}:{}", mr.source), vigne, write: Write::OpenMr(mr) },
    )
    .await?;
    Ok(MrLink { iid: receipt.id.unwrap_or_default(), url: receipt.url })
}

pub(crate) async fn list(context: &Context, args: ListCuvees) -> Result<Cuvees> {
    let only = args.project.as_deref().map(|name| context.repository(name)).transpose()?;
    let mut cuvees = vec![];
    for repository in
        only.map_or(context.settings().repositories.values().cloned().collect(), |repository| vec![repository])
    {
        for branch in repository.fetch().await?.remote_branches().await?.into_keys() {
            if route::is_cuvee(&branch) {
                cuvees.push(describe(&repository, branch.into()).await?);
            }
        }
    }
    Ok(Cuvees { cuvees })
}

async fn describe(repository: &Repository, branch: BranchName) -> Result<Cuvee> {
    let (api, target) = (repository.api().await?, repository.default_branch().await?);
    let (incoming, own) = tokio::try_join!(api.mrs_into(&branch), api.mr_from(&branch, &target))?;
    let in_state = |state| incoming.iter().filter(|mr| mr.state == state).map(|mr| mr.iid).collect();
    let mr = own.map(|mr| MrLink { iid: mr.iid, url: mr.web_url });
    Ok(Cuvee {
        project: repository.vigne.name.to_string(),
        branch: branch.into(),
        merged: in_state(MrState::Merged),
        open: in_state(MrState::Open),
        mr,
    })
}

fn branch(name: &str) -> Result<BranchName> {
    let branch = format!("cuvee/{}", name.strip_prefix("cuvee/").unwrap_or(name));
    check_branch(&branch).map(|()| branch.into()).map_err(Error::invalid)
}
