//! Going on from the run of a lost state.

use pinard_forge::{MergeRequest, MrState};
use pinard_policy::{LostRun, MrWatch, ProcessFrom, Run, issue::Decision, run::NewRun};
use pinard_runner::{Order, Repository, Result, Runner, TEND};
use pinard_types::{ItemRef, Sha};

/// Takes up its merge request, or carries out `order` if it has left nothing, or else asks. `last` is the newest run on
/// record.
pub(super) async fn go_on(
    runner: &Runner,
    repository: &Repository,
    order: Order<'_>,
    lost: &LostRun,
    last: Option<&Run>,
    decision: &mut Decision,
) -> Result<()> {
    let (api, people) = (repository.api().await?, &repository.people);
    let own = last.filter(|run| run.id().as_str() == lost.id);
    let usual = lost.id.parse().ok().map(|id| repository.vigne.branch(&id, order.issue.map(|issue| issue.iid)));
    let branch = own.map(|run| run.branch().clone()).or(usual).unwrap_or_default();
    // The status note may not have caught up with the merge request.
    let target = order.route.target.clone().unwrap_or(repository.default_branch().await?);
    let iid = match lost.mr {
        Some(iid) => Some(iid),
        None => api.mr_from(&branch, &target).await?.map(|mr| mr.iid),
    };
    let mr = match iid {
        Some(iid) => api.mr(iid).await?.filter(|mr| people.is_bot(&mr.author) && !mr.is_from_fork),
        None => None,
    };
    let tip = api.branch_tip(mr.as_ref().map_or(&branch, |mr| &mr.source_branch)).await?;
    let is_tended = |mr: &MergeRequest| {
        let watch = runner.store.read(|state| state.watch_of_mr(&repository.vigne.name, mr.iid))?;
        watch.map_or(Ok(false), |watch| runner.run(&watch.run).map(|run| run.is_live()))
    };
    match (mr, tip) {
        (Some(mr), _) if is_tended(&mr)? => {
            decision.ask_about_lost_run(&format!("left !{}, which another run has taken up", mr.iid), people)
        }
        (Some(mr), Some(tip)) if mr.state == MrState::Open => {
            let (run, watch) = tending(runner, repository, order, &mr, tip).await?;
            decision.take_up(run, watch);
        }
        (Some(mr), _) => decision.ask_about_lost_run(&format!("left !{}, which is {}", mr.iid, mr.state), people),
        (None, Some(_)) => {
            decision.ask_about_lost_run(&format!("pushed the branch `{branch}`, which has no merge request"), people)
        }
        (None, None) if lost.has_spoken => decision.ask_about_lost_run("written here, and pushed nothing", people),
        (None, None) => decision.start(order.plan(runner, repository).await?.into(), None),
    }
    Ok(())
}

/// A run of `tend` for a merge request that is not on record, and its watch.
pub(super) async fn tending(
    runner: &Runner,
    repository: &Repository,
    mut order: Order<'_>,
    mr: &MergeRequest,
    tip: Sha,
) -> Result<(Run, MrWatch)> {
    (order.process, order.route.target) = (TEND.into(), Some(mr.target_branch.clone()));
    let new = order.plan(runner, repository).await?;
    let run = Run::from(NewRun {
        branch: mr.source_branch.clone(),
        continued_from: Some(tip),
        earlier_mr: None,
        process_from: ProcessFrom::Name,
        ..new
    });
    let discussions = repository.api().await?.discussions(ItemRef::Mr(mr.iid)).await?;
    let watch = MrWatch::new(&run, mr.iid, mr.web_url.clone()).caught_up(&discussions, &repository.people);
    Ok((run, watch))
}
