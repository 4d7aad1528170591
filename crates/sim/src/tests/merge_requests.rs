use super::*;
use crate::{Change, MergeMethod, SquashOption, State, Work};

#[tokio::test]
async fn a_duplicate_is_refused_and_a_missing_branch_is_not() {
    let b = Fixture::ce().await;
    b.mr().await;
    let open = |source| {
        b.send(
            &b.bot,
            "POST",
            "merge_requests",
            json!({ "source_branch": source, "target_branch": "main", "title": "x" }),
        )
    };
    let message = "Another open merge request already exists for this source branch: !1";
    assert_eq!(open("fix").await, (409, json!({ "message": [message] })));
    assert_eq!(open("main").await.0, 422);
    let (status, ghost) = open("ghost").await;
    assert_eq!((status, &ghost["detailed_merge_status"]), (201, &json!("preparing")));
    assert_eq!(b.merge_status(&b.project.merge_request(2).unwrap()).await, "commits_status");
}

#[tokio::test]
async fn only_the_single_get_starts_a_check_and_a_push_to_either_branch_voids_it() {
    let b = Fixture::ce().await;
    let mr = b.mr().await;
    assert_eq!(b.get("/merge_requests").await[0]["detailed_merge_status"], "unchecked");
    assert_eq!(b.get(&mr.api_path()).await["detailed_merge_status"], "checking");
    assert_eq!(b.merge_status(&mr).await, "mergeable");
    b.push("main", "a.txt", "other\n").await;
    assert_eq!(b.get("/merge_requests").await[0]["has_conflicts"], false);
    assert_eq!(b.merge_status(&mr).await, "conflict");
    assert_eq!(b.merge(&mr).await.0, 405);
}

#[tokio::test]
async fn after_a_push_the_sha_the_head_pipeline_and_the_projects_list_each_lag() {
    let b = Fixture::ce().await;
    let mr = b.mr().await;
    let old = b.get("merge_requests").await[0]["sha"].clone();
    b.gitlab.hold(Work::MrRefresh);
    b.gitlab.hold(Work::PipelineCreation);
    let new = b.push("fix", "a.txt", "three\n").await;
    assert_eq!(b.get("/merge_requests").await[0]["sha"], old);

    b.gitlab.release(Work::MrRefresh);
    b.gitlab.idle().await;
    assert_eq!(b.get("merge_requests").await[0]["sha"], old);
    assert_eq!(b.get("merge_requests?with_labels_details=true").await[0]["sha"], new);
    let pipeline = b.get(&mr.api_path()).await["head_pipeline"].clone();
    assert_eq!((&pipeline["sha"], &pipeline["status"]), (&old, &json!("success")));
    assert_eq!(column(&b.get("merge_requests/1/versions").await, "head_commit_sha"), json!([new, old]));
    assert!(system_notes(&mr)[0].starts_with("added 1 commit\n"));

    b.gitlab.release(Work::PipelineCreation);
    b.gitlab.idle().await;
    assert_eq!(b.get(&mr.api_path()).await["head_pipeline"]["sha"], new);
}

#[tokio::test]
async fn a_reply_turns_a_comment_into_a_thread_that_blocks_only_if_the_project_says_so() {
    let b = Fixture::ce().await;
    let mr = b.mr().await;
    let comment = b.bob.comments_on(&mr, "Nice").await.unwrap();
    let before = b.get(&comment.api_path()).await;
    assert_eq!((&before["individual_note"], before["notes"][0].get("resolved")), (&json!(true), None));
    b.bot.replies_to(&comment, "Thanks").await.unwrap();
    assert_eq!(column(&b.get(&comment.api_path()).await["notes"], "resolved"), json!([false, false]));
    assert_eq!(b.get(&mr.api_path()).await["blocking_discussions_resolved"], true);

    b.project.configure(|settings| settings.only_allow_merge_if_all_discussions_are_resolved = true);
    assert_eq!(b.merge_status(&mr).await, "discussions_not_resolved");
    assert!(b.carol.resolves(&comment).await.is_err());
    b.bob.resolves(&comment).await.unwrap();
    b.bot.replies_to(&comment, "Born resolved").await.unwrap();
    assert_eq!(b.merge_status(&mr).await, "mergeable");
    assert_eq!(system_notes(&mr), ["resolved all threads"]);
}

#[tokio::test]
async fn a_diff_thread_needs_a_line_of_a_changed_file_and_notes_when_it_changes() {
    let b = Fixture::ce().await;
    let mr = b.mr().await;
    assert!(b.bob.comments_on_line(&mr, "a.txt", 3, "?").await.is_err());
    assert!(b.bob.comments_on_line(&mr, "price.sh", 1, "?").await.is_err());
    let thread = b.bob.comments_on_line(&mr, "a.txt", 2, "Why two?").await.unwrap();
    b.push("fix", "a.txt", "one\n2\n").await;
    let notes = b.get(&thread.api_path()).await["notes"].clone();
    assert_eq!((&notes[0]["type"], &notes[0]["position"]["new_line"]), (&json!("DiffNote"), &json!(2)));
    assert_eq!(column(&notes, "system"), json!([false, true]));
}

#[tokio::test]
async fn on_ce_an_author_may_approve_and_approvals_outlive_a_push() {
    let b = Fixture::ce().await;
    let mr = b.mr().await;
    let approved = mr.view().sha;
    assert_eq!(b.get("merge_requests/1/approvals").await["approved"], false);
    assert_eq!(b.send(&b.bob, "POST", "merge_requests/1/approve", json!({ "sha": "stale" })).await.0, 409);
    assert_eq!(b.send(&b.carol, "POST", "merge_requests/1/approve", json!({})).await.0, 403);
    b.bot.comments_on(&mr, "/approve").await.unwrap();
    assert_eq!(b.send(&b.bot, "POST", "merge_requests/1/approve", json!({})).await.0, 401);
    b.push("fix", "a.txt", "other").await;
    assert_eq!(b.get("merge_requests/1/approvals").await["approved_by"][0]["user"]["username"], "pinard");
    assert!(b.gitlab.history().iter().any(|event| event.change == Change::Approved { iid: 1, sha: approved.clone() }));
    assert_eq!(b.get_as(&b.bot, "merge_requests/1/approval_state").await.body, json!({ "error": "404 Not Found" }));

    b.bob.requests_changes(&mr).await.unwrap();
    assert_eq!(b.get("merge_requests/1/reviewers").await[0]["state"], "requested_changes");
    assert_eq!(b.merge_status(&mr).await, "mergeable");
}

#[tokio::test]
async fn on_ee_nobody_is_approval_enough_and_approvals_outlive_only_a_rebase() {
    let b = Fixture::ee().await;
    let mr = b.mr().await;
    let approvals = b.get("merge_requests/1/approvals").await;
    assert_eq!((&approvals["approved"], &approvals["approved_by"]), (&json!(true), &json!([])));
    assert_eq!(b.send(&b.bot, "POST", "merge_requests/1/approve", json!({})).await.0, 401);
    b.project
        .configure(|settings| (settings.approvals_required, settings.merge_method) = (1, MergeMethod::FastForward));
    b.bob.approves(&mr).await.unwrap();

    b.push("main", "b.txt", "b").await;
    assert_eq!(b.merge_status(&mr).await, "need_rebase");
    assert_eq!(b.send(&b.bot, "PUT", "merge_requests/1/rebase", json!({})).await.0, 202);
    b.gitlab.idle().await;
    assert_eq!(b.merge_status(&mr).await, "mergeable");
    b.push("fix", "a.txt", "other").await;
    assert_eq!(b.merge_status(&mr).await, "not_approved");
}

#[tokio::test]
async fn a_rebase_that_conflicts_is_accepted_and_fails_later() {
    let b = Fixture::ce().await;
    let mr = b.mr().await;
    b.push("main", "a.txt", "other\n").await;
    assert_eq!(b.send(&b.bot, "PUT", "merge_requests/1/rebase", json!({})).await.0, 202);
    b.gitlab.idle().await;
    assert!(mr.view().merge_error.unwrap().starts_with("Rebase failed"));
    assert_eq!(mr.view().versions.len(), 1);
}

#[tokio::test]
async fn the_merge_call_checks_in_gitlabs_order() {
    let b = Fixture::ce().await;
    let mr = b.mr().await;
    b.bot.pushes_to(&b.project, "fix", &[("b.txt", "b")], "fixup! Change a file").await.unwrap();
    b.gitlab.idle().await;
    b.project
        .configure(|settings| (settings.require_sha_for_merge, settings.squash_option) = (true, SquashOption::Always));
    let merge = |who, body| b.send(who, "PUT", "merge_requests/1/merge", body);
    assert_eq!(merge(&b.carol, json!({})).await.0, 400);
    assert_eq!(merge(&b.carol, json!({ "sha": "stale" })).await.0, 401);
    assert_eq!(merge(&b.bot, json!({ "sha": "stale" })).await.0, 409);
    assert_eq!((b.merge(&mr).await.0, mr.view().title.as_str()), (405, "Draft: Fix"));
    b.bot.comments_on(&mr, "/ready").await.unwrap();
    assert_eq!(b.merge(&mr).await, (422, json!({ "message": "Branch cannot be merged" })));
    assert_eq!(merge(&b.bot, json!({ "sha": mr.view().sha, "squash": true })).await.1["state"], "merged");
    assert_eq!(b.merge(&mr).await.0, 405);
}

#[tokio::test]
async fn each_merge_method_reports_the_new_tip_in_its_own_field() {
    let cases = [
        (MergeMethod::MergeCommit, false, "merge_commit_sha", 3),
        (MergeMethod::SemiLinear, true, "merge_commit_sha", 3),
        (MergeMethod::FastForward, false, "sha", 2),
        (MergeMethod::FastForward, true, "squash_commit_sha", 2),
    ];
    for (method, squash, field, commits) in cases {
        let b = Fixture::ce().await;
        b.project.configure(|settings| (settings.merge_method, settings.jobs_enabled) = (method, false));
        b.mr().await;
        let (_, mr) = b.send(&b.bot, "PUT", "merge_requests/1/merge", json!({ "squash": squash })).await;
        assert_eq!(mr[field], b.project.tip("main").unwrap());
        assert_eq!(mr["merge_commit_sha"].is_null(), method == MergeMethod::FastForward);
        assert_eq!((mr["squash_commit_sha"].is_string(), b.project.commits("main").len()), (squash, commits));
        assert_eq!(mr.get("head_pipeline"), None);
    }
}

#[tokio::test]
async fn a_merge_joins_both_sides_and_closes_issues_only_on_the_default_branch() {
    for (target, state) in [("main", State::Closed), ("cuvee", State::Opened)] {
        let b = Fixture::ce().await;
        let issue = b.issue().await;
        b.push("fix", "a.txt", "ours").await;
        b.push(target, "b.txt", "theirs").await;
        let body = json!({ "source_branch": "fix", "target_branch": target, "title": "x", "description": "Closes #1", "remove_source_branch": true });
        b.send(&b.bot, "POST", "merge_requests", body).await;
        b.bob.merges(&b.project.merge_requests()[0]).await.unwrap();
        b.gitlab.idle().await;
        assert_eq!(["a.txt", "b.txt"].map(|path| b.project.file(target, path).unwrap()), ["ours", "theirs"]);
        assert_eq!((issue.view().state, b.project.tip("fix")), (state, None));
    }
}

#[tokio::test]
async fn a_red_pipeline_blocks_only_where_pipelines_must_succeed() {
    let b = Fixture::ce().await;
    b.gitlab.fail_next_job("script_failure");
    let mr = b.mr().await;
    assert_eq!(b.merge_status(&mr).await, "mergeable");
    b.project.configure(|settings| settings.only_allow_merge_if_pipeline_succeeds = true);
    assert_eq!(b.merge_status(&mr).await, "ci_must_pass");
    b.gitlab.hold(Work::Jobs);
    b.push("fix", "a.txt", "again").await;
    assert_eq!(b.merge_status(&mr).await, "ci_still_running");

    b.bob.comments_on(&mr, "/merge").await.unwrap();
    assert_eq!(b.get(&mr.api_path()).await["merge_when_pipeline_succeeds"], false);
    b.send(
        &b.bob,
        "POST",
        "merge_requests/1/notes",
        json!({ "body": "/merge", "merge_request_diff_head_sha": mr.view().sha }),
    )
    .await;
    assert_eq!(mr.view().state, State::Opened);
    b.gitlab.release(Work::Jobs);
    b.gitlab.idle().await;
    assert_eq!(mr.view().merged_by.as_deref(), Some("bob"));
}
