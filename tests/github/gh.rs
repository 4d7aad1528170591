//! GitHub's own command line drives the simulator, which shows that it has the real routes and shapes.

use std::path::Path;

use axum::{
    Router,
    body::Bytes,
    http::{HeaderMap, Method, Uri},
};
use pinard_sim::sample;
use pinard_types::ItemRef;
use serde_json::{Value, json};

use crate::world::{
    Home,
    forge::{ALICE, BOB, PINARD, SimulatedGitHub, TestForge},
};

/// A home in which gh acts as alice. It opens no connection but to one socket, behind which is the simulator.
///
/// gh speaks plain HTTP only to `github.localhost`, whose API it expects at the root of a host, as on github.com.
fn home_with_gh(forge: &SimulatedGitHub) -> Home {
    let (mut home, tools) = (Home::new(), Path::new(env!("CARGO_MANIFEST_DIR")).join("target/tools"));
    let (socket, origin) = (home.root().join("github.sock"), forge.url().to_owned());
    home.write("gh/config.yml", &format!("version: \"1\"\nhttp_unix_socket: {}\n", socket.display()));
    for (name, value) in [
        ("PATH", format!("{}/gh/bin:{}", tools.display(), home.variables["PATH"]).as_str()),
        ("GH_CONFIG_DIR", &home.path("gh").display().to_string()),
        ("GH_HOST", "github.localhost"),
        ("GH_REPO", sample::PROJECT),
        ("GH_TOKEN", &forge.token(ALICE)),
        ("GH_NO_UPDATE_NOTIFIER", "1"),
        ("GH_PROMPT_DISABLED", "1"),
        ("GH_TELEMETRY", "false"),
        ("DO_NOT_TRACK", "1"),
    ] {
        home.set(name, value);
    }
    // gh sends its token only to that host, also when it follows a link to the next page.
    forge.server.set_external_url("http://api.github.localhost");
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let relay = async move |method: Method, uri: Uri, headers: HeaderMap, body: Bytes| {
        let root = match uri.path() {
            "/graphql" => "/api",
            path if path.starts_with("/api/v3/") => "",
            _ => "/api/v3",
        };
        let url = format!("{origin}{root}{}", uri.path_and_query().unwrap());
        let reply = client.request(method, url).headers(headers).body(body).send().await.unwrap();
        (reply.status(), reply.headers().clone(), reply.bytes().await.unwrap())
    };
    tokio::spawn(
        axum::serve(tokio::net::UnixListener::bind(socket).unwrap(), Router::new().fallback(relay)).into_future(),
    );
    home
}

#[tokio::test]
#[ignore = "needs gh and GitHub's API descriptions"]
async fn gh_lists_views_and_comments_on_issues_and_pull_requests() {
    let forge = SimulatedGitHub::start().await;
    forge.server.set_max_page_size(2);
    let home = home_with_gh(&forge);
    let json = async |command: &str| serde_json::from_str::<Value>(&home.sh(command).await).unwrap();
    for title in ["One", "Two", "Three"] {
        forge.opens_issue(BOB, title, "Please").await;
    }
    forge.assigns_the_bot(ALICE, 2).await;
    let pull = forge.opens_mr(BOB, "notes", "main", ("NOTES.md", "Notes\n")).await;
    forge.server.idle().await;

    assert_eq!(json("gh issue list --json number").await, json!([{"number": 3}, {"number": 2}, {"number": 1}]));
    let assigned = home.sh("gh issue list --assignee pinard").await;
    assert!(assigned.starts_with("2\tOPEN\tTwo") && assigned.lines().count() == 1, "{assigned}");
    home.sh("gh issue comment 2 --body 'From gh'").await;
    assert_eq!(forge.comments_under(ItemRef::Issue(2)).await[0].body, "From gh");
    let shown = home.sh("gh issue view 2").await;
    assert!(shown.contains(&format!("assignees:\t{PINARD}")) && shown.contains("comments:\t1"), "{shown}");

    assert!(home.sh("gh pr list").await.starts_with("4\tA change by hand\tnotes\tOPEN"));
    home.sh("gh pr comment 4 --body 'Looks fine'").await;
    assert!(forge.approves(ALICE, pull).await);
    let shown = home.sh("gh pr view 4").await;
    assert!(shown.contains("reviewers:\talice (Approved)") && shown.contains("additions:\t1"), "{shown}");
    let seen = json("gh pr view 4 --json headRefOid,comments").await;
    assert_eq!(
        [&seen["headRefOid"], &seen["comments"][0]["body"]],
        [&json!(forge.tip("notes").await), &json!("Looks fine")]
    );
    let checks = "gh pr view 4 --json statusCheckRollup --jq '.statusCheckRollup[] | .name + \" \" + .conclusion'";
    assert_eq!(home.sh(checks).await, "test SUCCESS\ndocs SUCCESS\n");
    assert_eq!(
        json("gh run list --json conclusion,event").await,
        json!([{"conclusion": "success", "event": "pull_request"}])
    );
    assert_eq!(home.sh("gh api --paginate repos/cellar/pricing/issues --jq '.[].number'").await, "4\n3\n2\n1\n");
}
