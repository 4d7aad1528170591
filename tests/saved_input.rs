//! Files as people really save them.

use crate::{
    broker::assert_has,
    world::{Plan, RUN, World},
};

fn from_windows(text: &str) -> String {
    format!("\u{feff}{}", text.replace('\n', "\r\n"))
}

#[tokio::test]
async fn files_from_windows_with_pasted_names_take_an_issue_to_its_merge() {
    let mut world = World::not_started(Plan { vigne: "path: ~/checkout", ..Plan::default() }).await;
    let (url, token) = (world.gitlab.url().to_owned(), world.home.variables.remove("PINARD_GITLAB_TOKEN").unwrap());
    let vignes =
        world.home.read("vignes.yaml").replace("cellar/pricing", &format!("'{url}/Cellar/PRICING/-/tree/main'"));
    for (file, text) in [
        ("vignes.yaml", vignes.as_str()),
        ("../.config/pinard/credentials.yaml", &format!("owner: '@Alice'\ngitlab:\n  host: {url}/\n  user: PINARD\n")),
        ("../.config/pinard/env", &format!("export PINARD_GITLAB_TOKEN={token}\n")),
        ("parcelles/notes/parcelle.yaml", "project: Pricing\nissues: [1]\n"),
        ("vignes/pricing/VIGNE.md", "Prices are in euros.\n"),
        ("vignes/pricing/processes/swe.js", include_str!("../processes/swe.js")),
    ] {
        world.home.write(file, &from_windows(text));
    }
    world.start().await;
    let issue = world.owners_issue().await;
    world.approve_and_finish(&world.green_mr().await, &issue).await;

    assert_eq!(world.run_shows(RUN, "state", "completed").await["parcelle"], "notes");
    assert_has(&world.model.conversations()[0].prompt, "repository\n\nPrices are in euros.");
    let exposed = "git init -q; git status --porcelain .state; find parcelles/notes/runs -prune ! -perm 700";
    assert_eq!(world.home.sh(exposed).await, "");
    assert!(!world.log().contains("unknown key"), "{}", world.log());
}
