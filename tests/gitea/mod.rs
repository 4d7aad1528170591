//! What is particular to Gitea, on a real one. The promises that hold on every forge are in `conformance`.

mod checks;
mod merging;
mod polling;
mod set_up;
mod texts;
mod whole_loop;

use pinard_sim::Script;

use crate::world::{
    Team, World,
    forge::{Gitea, Mr},
};

/// A team whose owner's issue has become a green pull request.
async fn with_a_green_mr(script: Script) -> (Team<Gitea>, u64, Mr) {
    let team = Team::<Gitea>::new(script).await;
    let issue = team.owners_issue().await;
    let mr = team.mr_whose_ci(true).await;
    (team, issue, mr)
}

/// A team whose repository is made by `prepare`, with its daemon not yet started.
async fn team_on(prepare: impl AsyncFnOnce(&Gitea)) -> Team<Gitea> {
    let gitea = Gitea::empty().await;
    prepare(&gitea).await;
    Team::not_started(gitea, World::script()).await
}
