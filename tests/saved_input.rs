//! Files as people really save them.

use crate::{
    broker::assert_has,
    world::{Estate, Plan, RUN},
};

fn from_windows(text: &str) -> String {
    format!("\u{feff}{}", text.replace('\n', "\r\n"))
}

#[tokio::test]
async fn files_from_windows_with_pasted_names_take_an_issue_to_its_merge() {
    let mut estate = Estate::not_started(Plan { vigne: "path: ~/checkout", ..Plan::default() }).await;
    let (url, token) = (estate.gitlab.url().to_owned(), estate.home.variables.remove("PINARD_GITLAB_TOKEN").unwrap());
    let vignes =
        estate.home.read("vignes.yaml").replace("cellar/pricing", &format!("'{url}/Cellar/PRICING/-/tree/main'"));
    for (file, text) in [
        ("vignes.yaml", vignes.as_str()),
        ("../.config/pinard/credentials.yaml", &format!("owner: '@Alice'\ngitlab:\n  host: {url}/\n  user: PINARD\n")),
        ("../.config/pinard/env", &format!("export PINARD_GITLAB_TOKEN={token}\n")),
        ("parcelles/notes/parcelle.yaml", "project: Pricing\nissues: [1]\n"),
        ("vignes/pricing/VIGNE.md", "Prices are in euros.\n"),
        ("vignes/pricing/processes/swe.js", include_str!("../processes/swe.js")),
    ] {
        estate.home.write(file, &from_windows(text));
    }
    estate.start().await;
    let issue = estate.owners_issue().await;
    estate.approve_and_finish(&estate.green_mr().await, &issue).await;

    assert_eq!(estate.run_shows(RUN, "state", "completed").await["parcelle"], "notes");
    assert_has(&estate.model.conversations()[0].prompt, "repository\n\nPrices are in euros.");
    let exposed = "git init -q; git status --porcelain .state; find parcelles/notes/runs -prune ! -perm 700";
    assert_eq!(estate.home.sh(exposed).await, "");
    assert!(!estate.log().contains("unknown key"), "{}", estate.log());
}
