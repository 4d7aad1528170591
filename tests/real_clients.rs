//! GitLab's own command line and python-gitlab drive the simulator, which shows that it has the real routes and shapes.

use std::path::Path;

use pinard_sim::{Person, State, Status, sample};
use serde_json::{Value, json};

use crate::world::{Home, Plan, World};

/// A home in which glab and python-gitlab act as `person`. scripts/tools installs them.
fn home_of(world: &World, person: &Person) -> Home {
    let (mut home, tools) = (Home::new(), Path::new(env!("CARGO_MANIFEST_DIR")).join("target/tools"));
    let path = format!("{0}/python-gitlab/bin:{0}/glab/bin:{1}", tools.display(), home.variables["PATH"]);
    for (name, value) in [
        ("PATH", path.as_str()),
        ("GITLAB_HOST", world.gitlab.url().trim_start_matches("http://")),
        ("API_PROTOCOL", "http"),
        ("GITLAB_TOKEN", person.token()),
        ("GLAB_CHECK_UPDATE", "false"),
        ("GLAB_SEND_TELEMETRY", "false"),
        ("GLAB_NO_PROMPT", "true"),
    ] {
        home.set(name, value);
    }
    home
}

async fn glab(home: &Home, command: &str) -> String {
    home.sh(&format!("glab {command} --repo {}", sample::PROJECT)).await
}

async fn glab_json(home: &Home, command: &str) -> Value {
    serde_json::from_str(&glab(home, &format!("{command} --output json")).await).unwrap()
}

/// A GitLab with pages of two, and a branch `notes`. No daemon runs.
async fn gitlab_with_a_branch() -> World {
    let world = World::not_started(Plan::default()).await;
    world.gitlab.set_max_page_size(2);
    world.owner.pushes_to(&world.project, "notes", &[("NOTES.md", "Notes\n")], "Add notes").await.unwrap();
    world.gitlab.idle().await;
    world
}

#[tokio::test]
#[ignore = "needs glab"]
async fn glab_takes_an_issue_to_a_merge() {
    let world = gitlab_with_a_branch().await;
    let (alice, bob) = (home_of(&world, &world.owner), home_of(&world, &world.reviewer));
    glab(&alice, "issue create --title Notes --description Please --label docs --assignee pinard --yes").await;
    let listed = glab_json(&bob, "issue list --assignee pinard").await;
    assert_eq!([&listed[0]["title"], &listed[0]["labels"]], [&json!("Notes"), &json!(["docs"])]);

    for number in 1..=5 {
        glab(&bob, &format!("issue note 1 --message 'Note {number}'")).await;
    }
    let pages = bob.sh("glab api --paginate 'projects/cellar%2Fpricing/issues/1/notes?sort=asc'").await;
    let pages: Vec<Vec<Value>> = serde_json::Deserializer::from_str(&pages).into_iter().map(Result::unwrap).collect();
    let bodies: Vec<_> = pages.iter().flatten().map(|note| note["body"].as_str().unwrap()).collect();
    assert_eq!(bodies, ["assigned to @pinard", "Note 1", "Note 2", "Note 3", "Note 4", "Note 5"]);
    assert_eq!(pages.len(), 3);

    // It wants to be in a clone, though it is told everything.
    alice.sh(&format!("git init -q && git remote add origin {}", world.project.http_url())).await;
    glab(&alice, "mr create -s notes -b main --title 'Add notes' --description 'Closes #1' --reviewer bob --yes").await;
    world.gitlab.idle().await;
    let tip = world.project.tip("notes").unwrap();
    assert_eq!(glab_json(&bob, "mr list").await[0]["source_branch"], "notes");
    let seen = glab_json(&bob, "mr view 1").await;
    assert_eq!([&seen["sha"], &seen["head_pipeline"]["status"]], [&json!(tip), &json!("success")]);
    assert_eq!(glab_json(&bob, "ci list").await[0]["sha"], tip);
    let pipeline = glab_json(&bob, &format!("ci get --pipeline-id {}", seen["head_pipeline"]["id"])).await;
    assert_eq!(pipeline["jobs"][0]["status"], "success");

    glab(&bob, "mr note 1 --message LGTM").await;
    glab(&bob, &format!("mr approve 1 --sha {tip}")).await;
    glab(&alice, &format!("mr merge 1 --yes --auto-merge=false --sha {tip}")).await;
    world.gitlab.idle().await;
    let mr = world.project.merge_request(1).unwrap().view();
    assert_eq!((mr.state, mr.approvals[0].user.as_str()), (State::Merged, "bob"));
    assert_eq!(glab_json(&bob, "issue view 1").await["state"], "closed");
}

#[tokio::test]
#[ignore = "needs python-gitlab"]
async fn python_gitlab_takes_an_issue_to_a_merge() {
    let world = gitlab_with_a_branch().await;
    let alice = home_of(&world, &world.owner);
    let script = ["-c", include_str!("real_clients/tour.py"), world.gitlab.url(), world.reviewer.token()];
    alice.finish(alice.program("python3", &script)).await.succeeds();

    world.gitlab.idle().await;
    assert_eq!(world.project.merge_request(1).unwrap().view().state, State::Merged);
    assert_eq!(world.project.issue(1).unwrap().view().state, State::Closed);
    assert!(world.project.pipelines().iter().all(|pipeline| pipeline.status == Status::Success));
}

#[tokio::test]
#[ignore = "needs glab"]
async fn the_reply_command_of_a_review_answers_in_the_right_thread() {
    let world = World::with(Plan { script: sample::script(), ..Plan::default() }).await;
    world.owners_issue().await;
    let (mr, bob) = (world.green_mr().await, &world.reviewer);
    let threads = [
        bob.comments_on_line(&mr, sample::REVIEW_FILE, sample::REVIEW_LINE, sample::REVIEW_COMMENT).await.unwrap(),
        bob.starts_thread(&mr, "Does the README say so?").await.unwrap(),
        bob.comments_on(&mr, "Please add a test as well.").await.unwrap(),
    ];

    let alice = home_of(&world, &world.owner);
    for thread in &threads {
        let command = async || {
            let reviews = world.events().await.into_iter().filter(|event| event["type"] == "review_comment");
            let mut notes = reviews.flat_map(|event| event["notes"].as_array().unwrap().clone());
            Some(notes.find(|note| note["discussion_id"] == thread.id())?["reply_command"].as_str()?.to_owned())
        };
        let command = world.until("the review's event", command).await;
        alice.sh(&command.replace("<reply>", &format!("About {}", thread.id()))).await;
    }

    let notes = mr.view().issuable.notes;
    let answer = |id: &str| notes.iter().find(|note| note.body == format!("About {id}")).unwrap();
    for thread in &threads[..2] {
        assert_eq!(answer(thread.id()).discussion_id, thread.id());
    }
    assert!(!answer(threads[2].id()).threaded, "a reply within a plain comment would make it an unresolved thread");
}
