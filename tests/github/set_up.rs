//! `aoc init` and `aoc doctor`.

use pinard_sim::{Access, Visibility};

use crate::world::{
    Home, Team, World,
    forge::{PINARD, SimulatedGitHub, TestForge},
};

/// What is not well.
async fn findings(home: &Home) -> String {
    let report = home.aoc(&["doctor"]).await.stdout;
    report
        .lines()
        .filter(|line| !line.starts_with("ok") && !line.contains("sandbox"))
        .map(|it| format!("{it}\n"))
        .collect()
}

#[tokio::test]
#[ignore = "needs GitHub's API descriptions"]
async fn init_and_the_doctor_name_each_permission_that_each_kind_of_bot_lacks() {
    let (team, mut home) = (Team::not_started(SimulatedGitHub::start().await, World::script()).await, Home::new());
    let (url, model, pinard, project) = (team.url(), team.model.base_url(), &team.sample.pinard, &team.sample.project);
    let init = format!(
        "init --github-host {url} --owner alice --repo {url}/cellar/pricing/issues --sandbox none --provider openai \
         --model scripted --base-url {model}"
    );
    let mut reports = vec![home.aoc(&init.split(' ').collect::<Vec<_>>()).await.succeeds().stderr];
    home.set("OPENAI_API_KEY", team.model.api_key());
    home.set("PINARD_GITHUB_TOKEN", &team.token(PINARD));
    reports.push(home.aoc(&["doctor"]).await.succeeds().stdout);

    project.configure(|settings| settings.visibility = Visibility::Private);
    let (before, few) = (team.server.history().len(), [("contents", Access::Write), ("issues", Access::Read)]);
    let [all, few] =
        [&SimulatedGitHub::PERMISSIONS[..5], &few].map(|it| pinard.with_fine_grained_token(&[project], it, None));
    for bot in [pinard.with_token(&["repo"], None), pinard.with_token(&["gist"], None), all, few] {
        home.set("PINARD_GITHUB_TOKEN", bot.token());
        reports.push(findings(&home).await);
    }
    let elsewhere = format!("{init} --path other");
    home.set("AOC_CONFIG", "another/vignes.yaml");
    reports.push(home.aoc(&elsewhere.split(' ').collect::<Vec<_>>()).await.succeeds().stderr);
    home.variables.remove("AOC_CONFIG");
    assert_eq!(team.server.history().len(), before, "the doctor has changed something");

    let app = team.server.add_app("helper", &[("contents", Access::Read), ("issues", Access::Write)]).unwrap();
    super::sign_in_as(&app, &mut home, url);
    reports.push(findings(&home).await);
    app.install(project);
    reports.push(findings(&home).await);
    home.write("../.config/pinard/app.pem", "a token");
    reports.push(home.aoc(&["daemon"]).await.fails_with(2));
    let reports = reports.join("\n").replace(url, "GITHUB").replace(home.root().to_str().unwrap(), "~");
    let reports = regex::Regex::new("(/|App )[0-9]+").unwrap().replace_all(&reports, "${1}ID");
    insta::assert_snapshot!(reports);
}
