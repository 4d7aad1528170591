//! Stories about GitHub, told against its simulator.

mod app;
mod checks;
mod gh;
mod merging;
mod polling;
mod set_up;
mod simulator;
mod whole_loop;

use pinard_sim::{App, Script};

use crate::world::{
    Home, Team, World,
    forge::{Mr, SimulatedGitHub},
};

/// A team whose owner's issue has become a green pull request.
async fn with_a_green_mr(github: SimulatedGitHub) -> (Team<SimulatedGitHub>, u64, Mr) {
    let team = started(github, World::script()).await;
    let issue = team.owners_issue().await;
    let mr = team.mr_whose_ci(true).await;
    (team, issue, mr)
}

async fn started(github: SimulatedGitHub, script: Script) -> Team<SimulatedGitHub> {
    let mut team = Team::not_started(github, script).await;
    team.start().await;
    team
}

/// Makes the App the bot, in the place of a token.
fn sign_in_as(app: &App, home: &mut Home, url: &str) {
    home.variables.remove("PINARD_GITHUB_TOKEN");
    home.write("../.config/pinard/app.pem", app.private_key());
    let github = format!("github: {{host: '{url}', app_id: {}, app_key: app.pem}}", app.id());
    home.write("../.config/pinard/credentials.yaml", &format!("owner: alice\n{github}\n"));
}
