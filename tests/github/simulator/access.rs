//! Accounts, tokens, Apps and rate limits.

use aws_lc_rs::{rand::SystemRandom, rsa::KeyPair, signature::RSA_PKCS1_SHA256};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::SignedDuration;
use pinard_sim::{Access, App, Resource, Visibility};
use serde_json::{Value, json};

use super::{Answer, REPO, Tour, column};
use crate::world::forge::{ALICE, BOB, CAROL, PINARD, SimulatedGitHub, TestForge};

const CHANGE_THE_WORKFLOW: &str =
    "echo '# More' >> .github/workflows/ci.yml && git commit -qam More && git push origin HEAD:more";

/// A JSON web token in the name of `issuer`, signed with the key of `signer`.
fn jwt(tour: &Tour, issuer: &App, signer: &App, life: i64) -> String {
    let der: String = signer.private_key().lines().filter(|line| !line.starts_with('-')).collect();
    let (key, now) = (KeyPair::from_der(&BASE64_STANDARD.decode(der).unwrap()).unwrap(), tour.now().as_second());
    let parts =
        [json!({"alg": "RS256", "typ": "JWT"}), json!({"iss": issuer.client_id(), "iat": now - 60, "exp": now + life})];
    let signed = parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    let mut signature = vec![0; key.public_modulus_len()];
    key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), signed.as_bytes(), &mut signature).unwrap();
    format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature))
}

#[tokio::test]
#[ignore = "needs GitHub's API descriptions"]
async fn accounts_repositories_and_roles_are_shown() {
    let tour = Tour::start().await;
    tour.server.add_project("cellar/secret", &[]).await.unwrap();
    assert_eq!([&tour.get("/user").await["login"], &tour.get("/users/Cellar").await["type"]], [PINARD, "Organization"]);
    assert_eq!(tour.get("/meta").await["verifiable_password_authentication"], false);
    for path in ["/user/repos", "/orgs/cellar/repos", "/users/cellar/repos"] {
        assert_eq!(column(&tour.get(path).await, "/full_name"), json!(["cellar/pricing"]));
    }
    tour.send(BOB, "GET", "/repos/cellar/secret", Value::Null).await.is(404);
    let (own, strangers) = (tour.get(REPO).await, tour.send(CAROL, "GET", REPO, Value::Null).await.is(200));
    assert_eq!([&own["permissions"]["push"], &own["allow_squash_merge"]], [true, true]);
    assert_eq!([&strangers["permissions"]["push"], &strangers["allow_squash_merge"]], [&json!(false), &Value::Null]);

    tour.sample.project.add_member(&tour.sample.reviewer, pinard_sim::Role::Maintainer);
    for (who, permission, role) in [(ALICE, "admin", "admin"), (BOB, "write", "maintain"), (CAROL, "read", "read")] {
        let shown = tour.get(&format!("collaborators/{who}/permission")).await;
        assert_eq!([&shown["permission"], &shown["role_name"]], [permission, role]);
    }
    tour.send(CAROL, "GET", "collaborators/bob/permission", Value::Null).await.refuses(403, "push access");
}

#[tokio::test]
#[ignore = "needs GitHub's API descriptions"]
async fn a_classic_token_has_scopes_and_an_end() {
    let tour = Tour::start().await;
    let end = tour.now().to_zoned(jiff::tz::TimeZone::UTC).date() + jiff::Span::new().days(2);
    let token = tour.sample.reviewer.with_token(&["repo"], Some(end));
    let answer = tour.send_with(token.token(), "GET", "/user", Value::Null).await;
    assert_eq!(answer.header("x-oauth-scopes"), Some("repo"));
    assert_eq!(answer.header("github-authentication-token-expiration").unwrap(), format!("{end} 00:00:00 UTC"));

    let refused = tour.in_a_clone(token.token(), CHANGE_THE_WORKFLOW).await;
    assert!(refused.stderr.contains("workflow `.github/workflows/ci.yml` without `workflow` scope"), "{refused:?}");
    tour.in_a_clone(&tour.token(BOB), CHANGE_THE_WORKFLOW).await.succeeds();
    let strangers = tour.in_a_clone(&tour.token(CAROL), "git push origin HEAD:mine").await;
    assert!(strangers.stderr.contains("denied to carol"), "{strangers:?}");

    tour.pass(SignedDuration::from_hours(48));
    tour.send_with(token.token(), "GET", "/user", Value::Null).await.refuses(401, "Bad credentials");
}

#[tokio::test]
#[ignore = "needs GitHub's API descriptions"]
async fn a_fine_grained_token_has_only_its_permissions_and_never_that_for_checks() {
    let permissions = [("contents", Access::Read), ("issues", Access::Read), ("checks", Access::Read)];
    let tour = Tour::on(SimulatedGitHub::with_fine_grained_token(&permissions).await);
    let issue = tour.opens_issue(BOB, "Title", "Text").await;
    assert_eq!(tour.get(&format!("issues/{issue}")).await["title"], "Title");
    let answer = tour.send(PINARD, "POST", "issues/1/comments", json!({"body": "Hello"})).await;
    assert_eq!(
        (answer.header("x-accepted-github-permissions"), answer.header("x-oauth-scopes")),
        (Some("issues=write"), None)
    );
    answer.refuses(403, "Resource not accessible by personal access token");
    tour.send(PINARD, "GET", "commits/main/check-runs", Value::Null).await.is(403);
    let pushed = tour.in_a_clone(&tour.token(PINARD), "git push origin HEAD:mine").await;
    assert!(pushed.stderr.contains("Write access to repository not granted"), "{pushed:?}");

    let comment = "mutation($id: ID!) { addComment(input: {subjectId: $id, body: \"Hello\"}) { clientMutationId } }";
    let reply =
        tour.ask(&tour.sample.pinard, comment, json!({"id": tour.get("issues/1").await["node_id"]})).await.is(200);
    assert_eq!(column(&reply["errors"], "/type"), json!(["FORBIDDEN"]));
    tour.sample.project.configure(|settings| settings.visibility = Visibility::Public);
    tour.get("commits/main/check-runs").await;
}

#[tokio::test]
#[ignore = "needs GitHub's API descriptions"]
async fn an_app_trades_its_signature_for_a_token_of_one_hour() {
    let (forge, app) = SimulatedGitHub::with_app(&SimulatedGitHub::PERMISSIONS).await;
    let tour = Tour::on(forge);
    let (signed, other) = (jwt(&tour, &app, &app, 540), tour.server.add_app("other", &[]).unwrap());
    let get = async |token: &str, path: &str| tour.send_with(token, "GET", path, Value::Null).await;
    get(&jwt(&tour, &app, &other, 540), "/app").await.refuses(401, "could not be decoded");
    get(&jwt(&tour, &app, &app, 900), "/app").await.refuses(401, "too far in the future");
    get(&jwt(&tour, &app, &app, -1), "/app").await.refuses(401, "future time");
    assert_eq!(get(&signed, "/app").await.is(200)["slug"], PINARD);
    let id = get(&signed, "/app/installations").await.is(200)[0]["id"].take();
    for path in ["installation", "/orgs/cellar/installation", &format!("/app/installations/{id}")] {
        assert_eq!(get(&signed, path).await.is(200)["id"], id);
    }
    let route = format!("/app/installations/{id}/access_tokens");
    tour.send_with(&signed, "POST", &route, json!({"permissions": {"workflows": "write"}})).await.is(422);
    let issued = tour.send_with(&signed, "POST", &route, Value::Null).await.is(201);
    let token = issued["token"].as_str().unwrap();

    assert_eq!(
        column(&get(token, "/installation/repositories").await.is(200)["repositories"], "/name"),
        json!(["pricing"])
    );
    for path in ["/user", "/issues"] {
        get(token, path).await.refuses(403, "Resource not accessible by integration");
    }
    let issue = tour.opens_issue(BOB, "Title", "Text").await;
    let comment = tour.send_with(token, "POST", "issues/1/comments", json!({"body": "Hello"})).await.is(201);
    assert_eq!([&comment["user"]["login"], &comment["user"]["type"]], ["pinard[bot]", "Bot"]);
    let seen = tour.fields("issue", issue, "comments(last: 1) { nodes { author { __typename login } } }").await;
    assert_eq!(seen["comments"]["nodes"][0]["author"], json!({"__typename": "Bot", "login": PINARD}));
    let assigned = tour.send(ALICE, "POST", "issues/1/assignees", json!({"assignees": ["pinard[bot]"]})).await;
    assert_eq!(assigned.is(201)["assignees"], json!([]));
    let refused = tour.in_a_clone(token, CHANGE_THE_WORKFLOW).await;
    assert!(refused.stderr.contains("without `workflows` permission"), "{refused:?}");

    tour.pass(SignedDuration::from_hours(1));
    get(token, "issues/1").await.refuses(401, "Bad credentials");
}

#[tokio::test]
#[ignore = "needs GitHub's API descriptions"]
async fn requests_count_against_their_limits_unless_nothing_has_changed() {
    let tour = Tour::start().await;
    let (bot, viewer) = (&tour.sample.pinard, "{ viewer { login } rateLimit { cost remaining resetAt } }");
    let list = || tour.request(bot.token(), "GET", "issues");
    let first = Answer::to(list()).await;
    let again = || Answer::to(list().header("if-none-match", first.header("etag").unwrap()));
    assert_eq!((again().await.status, again().await.header("x-ratelimit-remaining")), (304, Some("4999")));
    tour.opens_issue(BOB, "Title", "Text").await;
    assert_eq!((again().await.status, bot.counted(Resource::Core)), (200, 2));
    assert_eq!(tour.ask(bot, viewer, json!({})).await.is(200)["data"]["rateLimit"]["remaining"], 4999);

    bot.set_remaining(Resource::Core, 0, 60);
    let refused = Answer::to(list()).await;
    assert_eq!((refused.status, refused.header("x-ratelimit-remaining")), (403, Some("0")));
    assert_eq!(tour.get("/rate_limit").await["resources"]["graphql"]["used"], 1);
    bot.set_remaining(Resource::GraphQl, 0, 60);
    assert_eq!(tour.ask(bot, viewer, json!({})).await.is(200)["errors"][0]["type"], "RATE_LIMITED");
    tour.pass(SignedDuration::from_secs(60));
    tour.get("issues").await;

    tour.server.on("POST", "/api/graphql").containing("rateLimit").reply(502);
    tour.ask(bot, "{ viewer { login } }", json!({})).await.is(200);
    tour.ask(bot, viewer, json!({})).await.is(502);

    bot.hit_secondary_limit(429, 600);
    let refused = Answer::to(list()).await;
    assert!(refused.header("retry-after").unwrap().parse::<u64>().unwrap() > 500);
    refused.refuses(429, "secondary rate limit");
    tour.pass(SignedDuration::from_secs(600));
    tour.get("issues").await;
}
