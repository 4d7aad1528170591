//! What polling costs of GitHub's rate limit, counted on a simulated clock at the default interval.

use std::{sync::Arc, time::Duration};

use pinard_sim::{Options, Person, Project, Resource, Role, Server};
use pinard_types::{Clock, ManualClock, RunState, Status};
use rusqlite::{Connection, OpenFlags};
use serde_json::json;

use crate::{
    polling::{HOUR, POLL, WATCH},
    world::{Clocked, Home, contract::Contract, eventually, forge::SimulatedGitHub},
};

const WORKFLOW: &str = "on: pull_request\njobs: {test: {runs-on: ubuntu-latest, steps: [run: ':']}}\n";

#[derive(Debug, Clone, Copy, PartialEq)]
enum Bot {
    Account,
    App { has_digest_etags: bool },
}

struct Field {
    clock: ManualClock,
    github: Server,
    daemon: Clocked,
    alice: Person,
    bot: Person,
    projects: Vec<Project>,
    home: Home,
    _contract: Contract,
}

impl Field {
    /// Each vigne has a live run with a green pull request, and nothing has happened for ten minutes.
    async fn new(count: usize, kind: Bot) -> Self {
        let (mut home, clock, contract) = (Home::new(), ManualClock::new(jiff::Timestamp::now()), Contract::default());
        let now = Arc::new({
            let clock = clock.clone();
            move || clock.now()
        });
        let (observer, digest_etags) = (Some(contract.observer()), kind == Bot::App { has_digest_etags: true });
        let options = Options { now, observer, digest_etags, ..Options::github(home.root().join("github")) };
        let github = Server::start(options).await.unwrap();
        let [alice, mut bot] = ["alice", "pinard"].map(|name| github.add_user(name));
        let app = (kind != Bot::Account).then(|| github.add_app("pinard", &SimulatedGitHub::PERMISSIONS).unwrap());
        let mut projects = vec![];
        for number in 0..count {
            let project =
                github.add_project(&format!("g/v{number}"), &[(".github/workflows/ci.yml", WORKFLOW)]).await.unwrap();
            project.add_member(&alice, Role::Maintainer);
            let issue = alice.opens_issue(&project, "Work", "").await.unwrap();
            if let Some(app) = &app {
                app.install(&project);
                alice.labels(&issue, "pinard").await.unwrap();
            } else {
                project.add_member(&bot, Role::Developer);
                alice.assigns(&issue, &bot).await.unwrap();
            }
            projects.push(project);
        }
        let vignes: serde_json::Map<_, _> =
            (0..count).map(|it| (format!("v{it}"), json!({"repo": format!("g/v{it}")}))).collect();
        let unasked = json!({"provider": "openai", "base_url": github.url()});
        home.write(
            "vignes.yaml",
            &json!({"pressoir": "github", "auto_merge": true, "models": unasked, "vignes": vignes}).to_string(),
        );
        home.write(
            "../.config/pinard/credentials.yaml",
            &json!({"owner": "alice", "github": {"host": github.url()}}).to_string(),
        );
        home.set("PINARD_GITHUB_TOKEN", bot.token());
        if let Some(app) = &app {
            super::sign_in_as(app, &mut home, github.url());
            bot = app.bot();
        }
        let daemon = Clocked::start(&home, &clock, |_| Some(WATCH)).await;
        let field = Self { clock, github, daemon, alice, bot, projects, home, _contract: contract };
        field.rest().await;
        field.polls(1).await;

        for (number, project) in field.projects.iter().enumerate() {
            let branch = format!("pinard/v{number}-swe-1");
            field.bot.pushes_to(project, &branch, &[("work.txt", "")], "Work").await.unwrap();
            field.bot.opens_mr(project, &branch, "main", "Work").await.unwrap();
            field.alice.comments_on(&project.issue(1).unwrap(), "@pinard it is pushed").await.unwrap();
        }
        field.polls(10).await;
        field.send_all().await;
        field.polls(10).await;
        let runs = field.status().await.runs;
        assert!(
            runs.len() == count && runs.iter().all(|it| it.waiting_for.as_deref() == Some("an approval")),
            "{runs:#?}"
        );
        field
    }

    /// Writes are paced by the real clock, which the simulated one outruns.
    async fn send_all(&self) {
        let store =
            Connection::open_with_flags(self.home.path(".state/state.db"), OpenFlags::SQLITE_OPEN_READ_ONLY).unwrap();
        let unsent =
            || store.query_row("SELECT count(*) FROM outbox WHERE pending", [], |row| row.get::<_, i64>(0)).unwrap();
        while let before @ 1.. = unsent() {
            assert!(eventually(async || (unsent() != before).then_some(())).await.is_some(), "{before} stay unsent");
        }
    }

    async fn status(&self) -> Status {
        self.daemon.control.status().await.unwrap()
    }

    async fn rest(&self) {
        let rests = async || {
            let status = self.status().await;
            let is_done = status.polled_at == Some(self.clock.now()) && status.items_due == 0;
            (is_done && status.runs.iter().all(|run| run.state != RunState::Running)).then_some(())
        };
        assert!(eventually(rests).await.is_some(), "{:#?}", self.status().await.problems);
    }

    /// Lets that many polls pass, and gives how much has counted after each.
    async fn polls(&self, count: usize) -> Vec<u64> {
        let mut totals = vec![];
        for _ in 0..count {
            self.github.idle().await;
            self.clock.advance(POLL);
            self.rest().await;
            totals.push(self.bot.counted(Resource::Core) + self.bot.counted(Resource::GraphQl));
        }
        totals
    }

    async fn comment(&self, words: &str) {
        self.alice.comments_on(&self.projects[0].merge_request(2).unwrap(), words).await.unwrap();
    }

    async fn has_heard(&self, words: &str) -> bool {
        let events = self.daemon.control.events(0, Duration::ZERO).await.unwrap().events;
        events.iter().any(|event| format!("{:?}", event.kind).contains(words))
    }
}

/// The costliest hour in two. An App's token is replaced meanwhile, and none is used once it has expired.
async fn counted_in_an_hour(kind: Bot) -> u64 {
    let field = Field::new(10, kind).await;
    let (before, totals) = (field.github.requests().len(), field.polls(2 * HOUR).await);
    let most = totals.windows(HOUR + 1).map(|hour| hour[HOUR] - hour[0]).max().unwrap();
    let sent = field.github.requests().split_off(before);
    println!("10 pull requests on GitHub, as {kind:?}: at most {most} count in an hour, of {}", sent.len() / 2);
    assert!(sent.iter().all(|request| request.status != 401));

    field.comment("Why?").await;
    field.polls(1).await;
    assert!(field.has_heard("Why?").await);
    most
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs GitHub's API descriptions"]
async fn ten_quiet_pull_requests_count_at_most_100_requests_an_hour() {
    assert!(counted_in_an_hour(Bot::Account).await <= 100);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs GitHub's API descriptions"]
async fn an_app_replaces_its_tokens_in_time_and_counts_at_most_100_requests_an_hour() {
    assert!(counted_in_an_hour(Bot::App { has_digest_etags: true }).await <= 100);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs GitHub's API descriptions"]
async fn with_opaque_etags_each_new_token_of_an_app_pays_once_for_each_of_its_requests_an_hour() {
    // An ETag holds for one token. So four lists count twice in the worst hour, and the ten requests of each
    // reading once. A sweep takes 57 minutes, so that hour has eleven readings.
    assert!(counted_in_an_hour(Bot::App { has_digest_etags: false }).await <= 10 * 4 * 2 + 11 * 10);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs GitHub's API descriptions"]
async fn each_kind_of_rate_limit_is_waited_out_for_as_long_as_github_says() {
    let field = Field::new(1, Bot::Account).await;
    let limits: [&dyn Fn(); 4] = [
        &|| field.bot.set_remaining(Resource::Core, 0, 600),
        &|| field.bot.set_remaining(Resource::GraphQl, 0, 600),
        &|| field.bot.hit_secondary_limit(403, 600),
        &|| field.bot.hit_secondary_limit(429, 600),
    ];
    for (number, reach) in limits.into_iter().enumerate() {
        let (words, end) = (format!("Point {number}"), field.clock.after(Duration::from_secs(600)));
        field.comment(&words).await;
        reach();
        field.clock.advance(POLL);
        let named_time = async || {
            let problems = serde_json::to_string(&field.status().await.problems).unwrap();
            problems.split_once("rate limit is reached; waiting until ")?.1.get(..20)?.parse::<jiff::Timestamp>().ok()
        };
        let until = eventually(named_time).await.unwrap_or_else(|| panic!("limit {number} is not noticed"));
        assert!(
            until.duration_since(end).as_secs().abs() <= 2 && !field.has_heard(&words).await,
            "{number}: {until} {end}"
        );
        field.clock.advance(POLL * 20);
        assert!(eventually(async || field.has_heard(&words).await.then_some(())).await.is_some(), "{number}");
        field.polls(6).await;
    }
}
