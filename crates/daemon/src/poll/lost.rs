//! Going on from the run of a lost state.

use pinard_forge::MrState;
use pinard_policy::{LostRun, MrWatch, ProcessFrom, Run, issue::Decision, run::NewRun};
use pinard_runner::{Order, Repository, Result, Runner, TEND};
use pinard_types::ItemRef;

/// Takes up its merge request, or carries out `order` if it has left nothing, or else asks. `last` is the newest run on
/// record.
pub(super) async fn go_on(
    runner: &Runner,
    repository: &Repository,
    mut order: Order<'_>,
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
    match (mr, tip) {
        (Some(mr), Some(tip)) if mr.state == MrState::Open => {
            (order.process, order.route.target) = (TEND.into(), Some(mr.target_branch));
            let new = order.plan(runner, repository).await?;
            let run = Run::from(NewRun {
                branch: mr.source_branch,
                continued_from: Some(tip),
                earlier_mr: None,
                process_from: ProcessFrom::Name,
                ..new
            });
            let watch =
                MrWatch::new(&run, mr.iid, mr.web_url).caught_up(&api.discussions(ItemRef::Mr(mr.iid)).await?, people);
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
