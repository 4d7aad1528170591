use super::*;
use crate::Role;

#[tokio::test]
async fn tokens_are_checked_for_existence_scope_expiry_and_revocation() {
    let b = Fixture::ce().await;
    let url = format!("{}/api/v4/user", b.gitlab.url());
    assert_eq!(Answer::to(b.client.get(&url)).await.pair(), (401, json!({ "message": "401 Unauthorized" })));
    assert_eq!(Answer::to(b.client.get(&url).bearer_auth(b.bot.token())).await.body["username"], "pinard");

    let reader = b.bot.with_token(&["read_api"], Some(jiff::civil::date(2027, 1, 16)));
    assert_eq!(b.get_as(&reader, "issues").await.status, 200);
    let (status, body) = b.send(&reader, "POST", "issues", json!({ "title": "x" })).await;
    assert_eq!((status, &body["error"]), (403, &json!("insufficient_scope")));
    assert_eq!(b.get_as(&reader, "/personal_access_tokens/self").await.body["expires_at"], "2027-01-16");
    b.pass(86_400);
    assert_eq!(b.get_as(&reader, "issues").await.body["error"], "invalid_token");

    let git_only = b.bot.with_token(&["write_repository"], None);
    assert_eq!(b.get_as(&git_only, "/user").await.status, 403);
    assert_eq!(b.get_as(&git_only, "/personal_access_tokens/self").await.status, 200);
    b.bot.revoke_token();
    assert_eq!(b.get_as(&b.bot, "/user").await.body["error"], "invalid_token");
    b.bob.set_blocked(true);
    assert_eq!(b.get_as(&b.bob, "/user").await.status, 403);
}

#[tokio::test]
async fn each_kind_of_error_has_its_own_body() {
    let b = Fixture::ce().await;
    b.issue().await;
    b.gitlab.add_project("secret/app", &[]).await.unwrap();
    let long = "x".repeat(256);
    let cases = [
        ("GET", "/projects/secret%2Fapp", json!({}), 404, json!({ "message": "404 Project Not Found" })),
        ("GET", "/projects/cellar/pricing", json!({}), 404, json!({ "error": "404 Not Found" })),
        ("GET", "issues/0", json!({}), 404, json!({ "message": "404 Not found" })),
        ("GET", "issues?per_page=0", json!({}), 400, json!({ "error": "per_page does not have a valid value" })),
        ("GET", "issues?state=open", json!({}), 400, json!({ "error": "state does not have a valid value" })),
        (
            "GET",
            "issues?updated_after=2027-01-01T00:00:00+10:00",
            json!({}),
            400,
            json!({ "error": "updated_after is invalid" }),
        ),
        ("POST", "issues/1/notes", json!({}), 400, json!({ "error": "body is missing" })),
        (
            "POST",
            "issues",
            json!({ "title": long }),
            400,
            json!({ "message": { "title": ["is too long (maximum is 255 characters)"] } }),
        ),
    ];
    for (method, path, body, status, expected) in cases {
        assert_eq!(b.send(&b.bot, method, path, body).await, (status, expected), "{path}");
    }
    assert_eq!(b.send(&b.carol, "PUT", "issues/1", json!({ "title": "x" })).await.0, 403);
}

#[tokio::test]
async fn a_project_is_found_under_a_prefix_by_any_case_of_its_path_and_redirects_once_renamed() {
    let b = Fixture::with(|options| options.path_prefix = "gitlab/".into()).await;
    assert!(b.gitlab.url().ends_with("/gitlab"));
    let project = b.gitlab.add_project("top/sub/app", &[]).await.unwrap();
    b.gitlab.add_group_member("top", &b.bot, Role::Maintainer);
    let json = b.get("/projects/Top%2FSub%2fAPP").await;
    assert_eq!(json["permissions"], json!({ "project_access": null, "group_access": { "access_level": 40 } }));
    assert_eq!(json["empty_repo"], true);
    let members = format!("/projects/{}/members", project.id());
    assert_eq!(b.get(&format!("{members}/all/{}", b.bot.id())).await["access_level"], 40);
    assert_eq!(b.get_as(&b.bot, &format!("{members}/{}", b.bot.id())).await.status, 404);

    project.rename("top/app");
    let moved = b.get_as(&b.bot, "/projects/top%2Fsub%2Fapp/issues?page=2").await;
    assert_eq!(moved.status, 301);
    assert_eq!(moved.headers["location"], format!("{}/api/v4/projects/{}/issues?page=2", b.gitlab.url(), project.id()));
    assert_eq!(b.send(&b.bot, "POST", "/projects/top%2Fsub%2Fapp/issues", json!({ "title": "x" })).await.0, 405);
}

#[tokio::test]
async fn the_query_is_merged_with_a_json_or_a_form_body() {
    let b = Fixture::ce().await;
    let (_, issue) = b.send(&b.bot, "POST", "issues?labels=b,a", json!({ "title": "JSON" })).await;
    assert_eq!((&issue["labels"], &issue["created_at"]), (&json!(["a", "b"]), &json!("2027-01-15T08:00:00.000Z")));
    let form = b.request(&b.bot, "POST", "issues?title=Form").body(format!("assignee_ids%5B%5D={}", b.bob.id()));
    assert_eq!(Answer::to(form).await.body["assignee"]["username"], "bob");
    assert_eq!(column(&b.get("issues?not[labels]=a").await, "title"), json!(["Form"]));
    assert_eq!(column(&b.get("issues?iids[]=1&iids[]=9").await, "title"), json!(["JSON"]));
}

#[tokio::test]
async fn an_empty_page_is_not_the_end_of_the_notes() {
    let b = Fixture::ce().await;
    let issue = b.issue().await;
    b.bob.comments_on(&issue, "public").await.unwrap();
    b.send(&b.bob, "POST", "issues/1/notes", json!({ "body": "secret", "internal": true })).await;
    b.gitlab.set_max_page_size(1);

    let first = b.get_as(&b.carol, "issues/1/notes?per_page=100").await;
    assert_eq!(first.body, json!([]));
    let headers = ["x-per-page", "x-next-page", "x-prev-page", "x-total"].map(|name| &first.headers[name]);
    assert_eq!(headers, ["1", "2", "", "2"]);
    assert!(first.headers["link"].to_str().unwrap().contains("/notes?page=2&per_page=1>; rel=\"next\""));
    let second = b.get_as(&b.carol, "issues/1/notes?page=2").await;
    assert_eq!(column(&second.body, "body"), json!(["public"]));
    assert_eq!(second.headers["x-next-page"], "");
    assert_eq!(column(&b.get("issues/1/notes").await, "body"), json!(["secret"]));
    assert!(!b.get_as(&b.bot, "repository/commits").await.headers.contains_key("x-total"));
}

#[tokio::test]
async fn an_unchanged_body_gives_304_to_its_etag() {
    let b = Fixture::ce().await;
    let etag = b.get_as(&b.bot, "issues").await.headers["etag"].clone();
    let again = || Answer::to(b.request(&b.bot, "GET", "issues").header("if-none-match", &etag));
    assert_eq!(again().await.status, 304);
    b.issue().await;
    assert_eq!(again().await.status, 200);
}

#[tokio::test]
async fn branches_tell_who_may_merge_and_later_tags_contain_earlier_commits() {
    let b = Fixture::ce().await;
    let main = b.get("repository/branches/main").await;
    assert_eq!([&main["protected"], &main["can_push"], &main["developers_can_merge"]], [true, false, true]);
    assert_eq!(b.get("protected_branches/main").await["merge_access_levels"][0]["access_level"], 30);
    let first = b.project.tip("main").unwrap();
    assert_eq!(
        b.send(&b.bot, "POST", "repository/branches", json!({ "branch": "cuvee/x", "ref": "main" })).await.0,
        201
    );
    assert_eq!(b.get("repository/branches/cuvee%2Fx").await["commit"]["id"], first);
    assert_eq!(b.send(&b.bot, "POST", "repository/branches", json!({ "branch": "a..b", "ref": "main" })).await.0, 400);

    let second = b.push("main", "a.txt", "a").await;
    let (_, tag) =
        b.send(&b.bot, "POST", "repository/tags", json!({ "tag_name": "v1", "ref": "main", "message": "m" })).await;
    assert_eq!(tag["commit"]["id"], second);
    assert_ne!(tag["target"], second);
    assert_eq!(
        b.get(&format!("repository/commits/{first}/refs?type=tag")).await,
        json!([{ "type": "tag", "name": "v1" }])
    );
    assert_eq!(b.get(&format!("repository/commits/{second}")).await["parent_ids"], json!([first]));
    assert_eq!(b.get("repository/files/a.txt/raw?ref=v1").await, "a");
}
