//! Cuvées: branches that gather several merge requests before the default branch.

use std::sync::Arc;

use pinard_policy::{Intent, NewMr, Write, description, route};
use pinard_types::{
    action::{CreateCuvee, Cuvee, Cuvees, ListCuvees, MrLink, OpenCuveeMr},
    check_branch,
};

use crate::{
    error::{Error, Result},
    estate::Estate,
    outbox, runs,
    site::Site,
};

/// One that exists is left as it is.
pub(crate) async fn create(estate: &Estate, args: CreateCuvee) -> Result<Cuvee> {
    let (site, branch) = (site(estate, args.project.as_deref())?, branch(&args.name)?);
    let mirror = site.fetch().await?;
    if mirror.remote_tip(&branch).await?.is_none() {
        runs::create_cuvee(&site, mirror, &branch).await?;
    }
    describe(&site, branch).await
}

/// No run tends this merge request, so Pinard never merges it.
pub(crate) async fn open_mr(estate: &Arc<Estate>, args: OpenCuveeMr) -> Result<MrLink> {
    let (site, source) = (site(estate, args.project.as_deref())?, branch(&args.name)?);
    if let Some(mr) = site.api().await?.mr_from(&source).await? {
        let over =
            || Error::refused(format!("{source} has had its merge request, which is {}: {}", mr.state, mr.web_url));
        return (mr.state == "opened").then(|| MrLink { iid: mr.iid, url: mr.web_url.clone() }).ok_or_else(over);
    }
    let (mirror, target) = (site.fetch().await?, site.default_branch().await?);
    let tips = mirror.remote_tip(&target).await?.zip(mirror.remote_tip(&source).await?);
    let (base, head) =
        tips.ok_or_else(|| Error::invalid(format!("there is no {source}; `aoc cuvee list` shows them")))?;
    let changed = mirror.changed_files(&base, &head).await?;
    if changed.is_empty() {
        return Err(Error::refused(format!(
            "{source} holds no change yet; label an issue `target:{source}` to fill it"
        )));
    }
    let mr = NewMr {
        title: args.title.unwrap_or(format!("Cuvée {}", source.trim_start_matches("cuvee/"))),
        description: description::of_cuvee(
            &describe(&site, source.clone()).await?.merged,
            &description::warning(&changed, &site.project().await?),
        ),
        reviewer: estate.current().credentials.reviewer.clone(),
        labels: site.vigne.mr.labels.clone(),
        squash: None,
        remove_source_branch: true,
        source,
        target,
    };
    let vigne = site.vigne.name.clone();
    let receipt = outbox::send_and_wait(
        estate,
        Intent { key: format!("{vigne}:{}", mr.source), vigne, write: Write::OpenMr(mr) },
    )
    .await?;
    Ok(MrLink { iid: receipt.id.unwrap_or_default(), url: receipt.url })
}

pub(crate) async fn list(estate: &Estate, args: ListCuvees) -> Result<Cuvees> {
    let only = args.project.as_deref().map(|name| estate.site(name)).transpose()?;
    let mut cuvees = vec![];
    for site in only.map_or(estate.current().sites.values().cloned().collect(), |site| vec![site]) {
        for branch in site.fetch().await?.remote_branches().await?.into_keys() {
            if route::is_cuvee(&branch) {
                cuvees.push(describe(&site, branch).await?);
            }
        }
    }
    Ok(Cuvees { cuvees })
}

async fn describe(site: &Site, branch: String) -> Result<Cuvee> {
    let api = site.api().await?;
    let (incoming, own) = tokio::try_join!(api.mrs_into(&branch), api.mr_from(&branch))?;
    let in_state = |state| incoming.iter().filter(|mr| mr.state == state).map(|mr| mr.iid).collect();
    let mr = own.map(|mr| MrLink { iid: mr.iid, url: mr.web_url });
    Ok(Cuvee { project: site.vigne.name.clone(), branch, merged: in_state("merged"), open: in_state("opened"), mr })
}

/// The vigne of that name, or the only one.
pub(crate) fn site(estate: &Estate, name: Option<&str>) -> Result<Arc<Site>> {
    let sites = &estate.current().sites;
    let only = sites.keys().next().filter(|_| sites.len() == 1).map(String::as_str);
    estate.site(name.or(only).ok_or_else(|| Error::invalid("say which vigne, with --project"))?)
}

fn branch(name: &str) -> Result<String> {
    let branch = format!("cuvee/{}", name.strip_prefix("cuvee/").unwrap_or(name));
    check_branch(&branch).map(|()| branch).map_err(Error::invalid)
}
