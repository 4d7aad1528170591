//! What idle polling costs on Gitea, counted on a simulated clock at the default interval.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use pinard_types::{Clock, ManualClock, RunState};
use serde_json::json;

use crate::{
    polling::{HOUR, POLL, WATCH},
    world::{
        Clocked, Home, eventually,
        forge::{ALICE, Gitea, PINARD, TestForge},
        proxy::{self, Fate, Faults, Peer},
    },
};

#[derive(Default)]
struct Counter(AtomicUsize);

impl Faults for Counter {
    fn decide(&self, _: Peer, _: &str) -> Fate {
        self.0.fetch_add(1, Ordering::Relaxed);
        Fate::Pass
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs gitea"]
async fn ten_quiet_vignes_cost_at_most_450_requests_an_hour() {
    let (mut gitea, mut home, mut vignes) = (Gitea::empty().await, Home::new(), serde_json::Map::new());
    gitea.stop_runner();
    let post = async |who, vigne: &str, route: &str, body| {
        gitea.server.api(who, "POST", &format!("repos/cellar/{vigne}/{route}"), body).await
    };
    for vigne in (0..10).map(|number| format!("v{number}")) {
        gitea.add_repository(&vigne, false, &[(".gitea/workflows/ci.yml", "on: [release]\njobs: {}\n")]).await;
        post(ALICE, &vigne, "issues", json!({"title": "Work", "assignees": [PINARD]})).await;
        vignes.insert(vigne.clone(), json!({"repo": format!("cellar/{vigne}")}));
    }
    let (counter, clock) = (Arc::new(Counter::default()), ManualClock::new(jiff::Timestamp::now()));
    let host = proxy::tap(gitea.url(), Peer::Gitea, counter.clone()).await;
    let unasked = json!({"provider": "openai", "base_url": host});
    let settings = json!({"pressoir": "gitea", "auto_merge": true, "models": unasked, "vignes": vignes});
    home.write("vignes.yaml", &settings.to_string());
    home.write("../.config/pinard/credentials.yaml", &json!({"owner": "alice", "gitea": {"host": host}}).to_string());
    home.set(Gitea::TOKEN_VARIABLE, &gitea.token(PINARD));
    let daemon = Clocked::start(&home, &clock, |_| Some(WATCH)).await;
    let rests = async || {
        let status = daemon.control.status().await.unwrap();
        let is_at_rest = status.runs.iter().all(|run| run.state != RunState::Running);
        (status.polled_at == Some(clock.now()) && is_at_rest).then_some(status.runs)
    };
    let poll = async || {
        clock.advance(POLL);
        eventually(&rests).await.unwrap()
    };
    assert_eq!(eventually(&rests).await.unwrap().len(), 10);

    for vigne in vignes.keys() {
        let branch = format!("pinard/{vigne}-swe-1");
        let pushed = post(PINARD, vigne, "contents/work.txt", json!({"content": "", "new_branch": branch})).await;
        let status = format!("statuses/{}", pushed["commit"]["sha"].as_str().unwrap());
        post(ALICE, vigne, &status, json!({"state": "success", "context": "ci"})).await;
        post(PINARD, vigne, "pulls", json!({"title": "Work", "head": branch, "base": "main"})).await;
        post(ALICE, vigne, "issues/1/comments", json!({"body": "@pinard it is pushed"})).await;
    }
    let all_wait =
        async || poll().await.iter().all(|run| run.waiting_for.as_deref() == Some("an approval")).then_some(());
    eventually(all_wait).await.unwrap();
    // Gitea's own clock has to leave the second of the last change, which is the status notes' edit at this poll.
    poll().await;
    let last = jiff::Timestamp::now().as_second();
    eventually(async || (jiff::Timestamp::now().as_second() > last + 1).then_some(())).await.unwrap();

    let mut totals = vec![];
    for _ in 0..20 + 2 * HOUR {
        poll().await;
        totals.push(counter.0.load(Ordering::Relaxed));
    }
    let most = totals[20..].windows(HOUR + 1).map(|hour| hour[HOUR] - hour[0]).max().unwrap();
    let in_a_poll = totals[20..].windows(2).map(|it| it[1] - it[0]).max().unwrap();
    println!("10 vignes, 10 MRs on Gitea: at most {most} requests an hour, and {in_a_poll} a poll");
    assert!(most <= 450);

    post(ALICE, "v3", "issues", json!({"title": "More", "assignees": [PINARD]})).await;
    assert_eq!(poll().await.len(), 11);
}
