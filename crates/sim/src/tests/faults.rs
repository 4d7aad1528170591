use super::*;
use crate::CannedReply;

impl Fixture {
    fn creation(&self) -> reqwest::RequestBuilder {
        self.request(&self.bot, "POST", "issues?title=x")
    }
}

#[tokio::test]
async fn a_canned_reply_takes_the_place_of_just_the_chosen_requests() {
    let b = Fixture::ce().await;
    b.gitlab
        .on("POST", "/projects/*/issues")
        .by(&b.bot)
        .skip(1)
        .times(2)
        .reply(CannedReply::status(429).retry_after(7));
    b.gitlab.on("*", "/user").reply(CannedReply::status(502).html());
    assert_eq!(Answer::to(b.creation()).await.status, 201);
    assert_eq!(b.send(&b.bob, "POST", "issues", json!({ "title": "x" })).await.0, 201);
    assert_eq!(b.send(&b.bot, "POST", "issues/1/notes", json!({ "body": "x" })).await.0, 201);
    assert_eq!(Answer::to(b.creation()).await.headers["retry-after"], "7");
    assert_eq!(Answer::to(b.creation()).await.status, 429);
    assert_eq!(Answer::to(b.creation()).await.body["iid"], 3);
    assert_eq!(b.get_as(&b.bot, "/user").await.headers["content-type"], "text/html");
    let seen: Vec<_> = b.gitlab.requests().into_iter().map(|request| request.status).collect();
    assert_eq!(seen, [201, 201, 201, 429, 429, 201, 502]);
}

#[tokio::test]
async fn a_request_whose_reply_is_lost_cut_or_replaced_is_still_performed() {
    let b = Fixture::ce().await;
    b.gitlab.on("POST", "**").drop_reply();
    assert!(b.creation().send().await.is_err());
    b.gitlab.on("POST", "**").cut_reply();
    assert!(b.creation().send().await.unwrap().bytes().await.is_err());
    b.gitlab.on("POST", "**").replace_reply(504);
    assert_eq!(Answer::to(b.creation()).await.status, 504);
    assert_eq!(b.project.issues().len(), 3);
}

#[tokio::test]
async fn a_request_can_be_held_before_it_is_performed() {
    let b = Fixture::ce().await;
    let latch = b.gitlab.on("POST", "**").hang_before();
    let request = tokio::spawn(Answer::to(b.creation()));
    latch.reached().await;
    assert!(b.project.issues().is_empty());
    latch.release();
    assert_eq!(request.await.unwrap().status, 201);
}

#[tokio::test]
async fn a_push_can_be_held_after_it_has_moved_the_branch() {
    let b = Fixture::ce().await;
    let latch = b.gitlab.on_push().hang_after();
    let script = format!("{}; git push origin HEAD:refs/heads/x", git::CLONE_AND_COMMIT);
    let mut push = std::pin::pin!(b.runs(&b.bot, &script));
    tokio::select! {
        () = &mut push => panic!("the push was not held"),
        () = latch.reached() => assert!(b.project.tip("x").is_some()),
    }
    latch.release();
    push.await;
}

#[tokio::test]
async fn dropping_the_handle_breaks_a_held_request() {
    let b = Fixture::ce().await;
    let latch = b.gitlab.on("POST", "**").hang_before();
    let request = tokio::spawn(b.creation().send());
    latch.reached().await;
    drop(b.gitlab);
    assert!(request.await.unwrap().is_err());
}
