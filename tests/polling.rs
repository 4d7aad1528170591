//! What polling costs and how soon it notices, counted on a simulated clock at the default interval.

use std::{sync::Arc, time::Duration};

use pinard_sim::{GitLab, MrRef, Options, Person, Project, Role, Work};
use pinard_types::{Clock, EventKind, ManualClock, RunState};
use serde_json::json;

use crate::world::{Clocked, Home, eventually};

pub const POLL: Duration = Duration::from_secs(30);
pub const HOUR: usize = 120;

/// In place of swe and tend: it takes up the merge request that the story pushed, and reads every event.
pub const WATCH: &str = "
import { defineTask } from '@a5c-ai/babysitter-sdk';
const step = defineTask('step', (definition) => definition);
export async function process(inputs, ctx) {
  await ctx.task(step, { kind: 'event', event: { types: ['issues_comment'] } });
  await ctx.task(step, { kind: 'action', action: { name: 'track_mr' } });
  for (;;) await ctx.task(step, { kind: 'event', event: {} });
}";

struct Field {
    clock: ManualClock,
    gitlab: GitLab,
    daemon: Clocked,
    alice: Person,
    bot: Person,
    projects: Vec<Project>,
    mrs: Vec<MrRef>,
    _home: Home,
}

impl Field {
    /// Each vigne has `each` live runs with a green merge request, and nothing has happened for ten minutes.
    async fn new(vignes: usize, each: usize) -> Self {
        Self::waiting_for("an approval", vignes, each).await
    }

    /// The same, or with `the pipeline` each has one that never ends.
    async fn waiting_for(what: &str, vignes: usize, each: usize) -> Self {
        let (mut home, clock) = (Home::new(), ManualClock::new(jiff::Timestamp::now()));
        let now = Arc::new({
            let clock = clock.clone();
            move || clock.now()
        });
        let gitlab = GitLab::start(Options { now, ..Options::new(home.root().join("gitlab")) }).await.unwrap();
        let [alice, bot] = ["alice", "pinard"].map(|name| gitlab.add_user(name));
        let (mut projects, mut issues) = (vec![], vec![]);
        for number in 0..vignes {
            let project = gitlab
                .add_project(&format!("g/v{number}"), &[(".gitlab-ci.yml", "test: {script: ':'}")])
                .await
                .unwrap();
            project.add_member(&alice, Role::Maintainer);
            project.add_member(&bot, Role::Developer);
            for _ in 0..each {
                let issue = alice.opens_issue(&project, "Work", "").await.unwrap();
                alice.assigns(&issue, &bot).await.unwrap();
                issues.push((number, issue));
            }
            projects.push(project);
        }
        if what == "the pipeline" {
            gitlab.hold(Work::Jobs);
        }
        let daemon = start_daemon(&mut home, &gitlab, &bot, vignes, &clock).await;
        let mut field = Self { clock, gitlab, daemon, alice, bot, projects, mrs: vec![], _home: home };
        field.rest().await;

        for (number, issue) in issues {
            let (project, branch) = (&field.projects[number], format!("pinard/v{number}-swe-{}", issue.iid()));
            field.bot.pushes_to(project, &branch, &[("work.txt", &branch)], "Work").await.unwrap();
            field.mrs.push(field.bot.opens_mr(project, &branch, "main", "Work").await.unwrap());
            field.alice.comments_on(&issue, "@pinard it is pushed").await.unwrap();
        }
        field.polls(20).await;
        let runs = field.daemon.control.status().await.unwrap().runs;
        assert_eq!(runs.iter().filter(|run| run.waiting_for.as_deref() == Some(what)).count(), vignes * each);
        field
    }

    /// Waits for the poll that is due, and for all that follows from it.
    async fn rest(&self) {
        let rests = async || {
            let status = self.daemon.control.status().await.unwrap();
            (status.polled_at == Some(self.clock.now()) && status.runs.iter().all(|run| run.state != RunState::Running))
                .then_some(())
        };
        // Hundreds of runs take long to start, so only a daemon that has stopped asking is stuck.
        let mut asked = self.gitlab.requests().len();
        while eventually(&rests).await.is_none() {
            let before = std::mem::replace(&mut asked, self.gitlab.requests().len());
            assert!(asked > before, "{:#?}", self.daemon.control.status().await.unwrap().problems);
        }
    }

    /// Lets that many polls pass, and gives the number of requests in each.
    async fn polls(&self, count: usize) -> Vec<usize> {
        let mut requests = vec![];
        for _ in 0..count {
            self.gitlab.idle().await;
            let before = self.gitlab.requests().len();
            self.clock.advance(POLL);
            self.rest().await;
            requests.push(self.gitlab.requests().len() - before);
        }
        requests
    }

    /// How many polls pass until the daemon has logged `count` events of a kind.
    async fn polls_until(&self, count: usize, is_it: fn(&EventKind) -> bool) -> usize {
        for polls in 0..=HOUR {
            if self
                .daemon
                .control
                .events(0, Duration::ZERO)
                .await
                .unwrap()
                .events
                .iter()
                .filter(|it| is_it(&it.kind))
                .count()
                >= count
            {
                return polls;
            }
            self.polls(1).await;
        }
        panic!("an hour passed");
    }
}

async fn start_daemon(home: &mut Home, gitlab: &GitLab, bot: &Person, vignes: usize, clock: &ManualClock) -> Clocked {
    let vignes: serde_json::Map<_, _> =
        (0..vignes).map(|it| (format!("v{it}"), json!({"repo": format!("g/v{it}")}))).collect();
    let unasked = json!({"provider": "openai", "base_url": gitlab.url()});
    home.write("vignes.yaml", &json!({"auto_merge": true, "models": unasked, "vignes": vignes}).to_string());
    home.write(
        "../.config/pinard/credentials.yaml",
        &json!({"owner": "alice", "gitlab": {"host": gitlab.url()}}).to_string(),
    );
    home.set("PINARD_GITLAB_TOKEN", bot.token());
    Clocked::start(home, clock, |_| Some(WATCH)).await
}

/// The costliest hour in two.
async fn requests_an_hour(waiting_for: &str, vignes: usize, each: usize) -> usize {
    let requests = Field::waiting_for(waiting_for, vignes, each).await.polls(2 * HOUR).await;
    let most = requests.windows(HOUR).map(|hour| hour.iter().sum()).max().unwrap();
    println!(
        "{vignes} vignes, {} MRs: at most {most} requests an hour, and {} a poll",
        vignes * each,
        requests.iter().max().unwrap()
    );
    most
}

#[tokio::test(flavor = "multi_thread")]
async fn ten_quiet_vignes_cost_at_most_450_requests_an_hour() {
    assert!(requests_an_hour("an approval", 10, 1).await <= 450);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs minutes, so scripts/release-check runs it"]
async fn at_scale_500_quiet_merge_requests_cost_at_most_5000_requests_an_hour() {
    assert!(requests_an_hour("an approval", 100, 5).await <= 5000);
}

#[tokio::test(flavor = "multi_thread")]
async fn what_a_list_shows_is_acted_on_within_a_poll_and_the_rest_within_an_hour() {
    let field = Field::new(1, 1).await;
    let (alice, project, mr) = (&field.alice, &field.projects[0], &field.mrs[0]);
    alice.assigns(&alice.opens_issue(project, "More", "").await.unwrap(), &field.bot).await.unwrap();
    field.polls(1).await;
    assert_eq!(field.daemon.control.status().await.unwrap().runs.len(), 2);

    alice.comments_on(mr, "Why?").await.unwrap();
    assert_eq!(field.polls_until(1, |kind| matches!(kind, EventKind::ReviewComment { .. })).await, 1);

    // The pipeline runs for twenty minutes, long after the push has been forgotten.
    field.gitlab.hold(Work::Jobs);
    alice.pushes_to(project, &mr.view().source_branch, &[("more.txt", "")], "More").await.unwrap();
    field.polls(40).await;
    field.gitlab.release(Work::Jobs);
    assert_eq!(field.polls_until(2, |kind| *kind == EventKind::PipelinePassed).await, 1);

    // A pipeline that is started by hand changes nothing that a list shows.
    field.polls(10).await;
    let updated_at = mr.view().updated_at;
    let route = format!("/projects/{}/pipeline", project.id());
    assert_eq!(alice.api("POST", &route, json!({"ref": mr.view().source_branch})).await.0, 201);
    assert!(field.polls_until(3, |kind| *kind == EventKind::PipelinePassed).await <= HOUR);
    assert_eq!(mr.view().updated_at, updated_at);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs minutes, so scripts/release-check runs it"]
async fn at_scale_100_running_pipelines_cost_at_most_5000_requests_an_hour() {
    assert!(requests_an_hour("the pipeline", 10, 10).await <= 5000);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_vignes_running_pipelines_are_asked_about_at_once() {
    let field = Field::waiting_for("the pipeline", 1, 5).await;
    let before = field.gitlab.requests().len();
    field.polls(5).await;
    let asked = |part| field.gitlab.requests()[before..].iter().filter(|it| it.path.ends_with(part)).count();
    assert_eq!((asked("/pipelines"), asked("/discussions")), (10, 0));
    field.gitlab.release(Work::Jobs);
    assert_eq!(field.polls_until(5, |kind| *kind == EventKind::PipelinePassed).await, 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_long_discussion_is_read_again_only_once_it_has_changed() {
    let field = Field::new(1, 1).await;
    let (mr, mut threads) = (&field.mrs[0], vec![]);
    for number in 0..300 {
        threads.push(field.alice.comments_on(mr, &format!("Remark {number}")).await.unwrap());
    }
    field.polls(1).await;
    let before = field.gitlab.requests().len();
    field.polls(2).await;
    let mut requests = field.gitlab.requests().split_off(before);
    requests.retain(|it| it.path.contains("/merge_requests/1/"));
    assert!(requests.iter().any(|it| it.path.ends_with("/notes")), "it was not read at all");
    assert!(requests.iter().map(|it| it.bytes).sum::<usize>() < 20_000, "{requests:#?}");
    field.alice.edits_comment(&threads[7], "Something else").await.unwrap();
    assert_eq!(field.polls_until(2, |kind| matches!(kind, EventKind::ReviewComment { .. })).await, 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn what_lags_is_a_problem_until_it_ends() {
    let field = Field::new(1, 1).await;
    let latch = field.gitlab.on("GET", "**/discussions").hang_before();
    field.alice.comments_on(&field.mrs[0], "Why?").await.unwrap();
    field.clock.advance(POLL);
    latch.reached().await;
    field.clock.advance(2 * POLL);
    let problems = field.daemon.control.problems().await.unwrap();
    assert!(problems.iter().any(|it| it.starts_with("reading v0!1: GitLab is slow")), "{problems:?}");
    latch.release();
    field.rest().await;
    assert_eq!(field.daemon.control.problems().await.unwrap(), [""; 0]);
}
