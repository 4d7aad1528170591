//! A year on the simulated clock.

use std::{process::Stdio, sync::Arc, time::Duration};

use pinard_sim::{GitLab, ModelServer, Options, Role, Script, State, Turn};
use pinard_types::{Clock, ManualClock};
use serde_json::json;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines},
    process::{Child, ChildStdout},
};

use crate::{
    size, soaked_daemon,
    world::{Home, eventually},
};

const DAYS: usize = 365;
/// The first day on which retention has had a whole period.
const FIRST: usize = 91;
const RESTARTS: [usize; 3] = [30, 60, 120];
const TOKEN_DAYS: usize = 45;
const VIGNES: usize = 10;
const TARGET: f64 = 1.2;

struct Daemon {
    child: Child,
    answers: Lines<BufReader<ChildStdout>>,
}

impl Daemon {
    async fn start(home: &Home, clock: &ManualClock) -> Self {
        let mut command = home.program(
            std::env::current_exe().unwrap().to_str().unwrap(),
            &[soaked_daemon::COMMAND, &clock.now().to_string()],
        );
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut answers = BufReader::new(child.stdout.take().unwrap()).lines();
        answers.next_line().await.unwrap().unwrap();
        Self { child, answers }
    }

    /// Gives the number of live runs.
    async fn tell(&mut self, line: String) -> usize {
        self.child.stdin.as_mut().unwrap().write_all((line + "\n").as_bytes()).await.unwrap();
        self.answers.next_line().await.unwrap().unwrap().parse().unwrap()
    }

    async fn advance(&mut self, clock: &ManualClock, seconds: u64) -> usize {
        clock.advance(Duration::from_secs(seconds));
        self.tell(format!("advance {seconds}")).await
    }

    fn resident_bytes(&self) -> u64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id().unwrap())).unwrap();
        let row = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap();
        row.trim().trim_end_matches(" kB").parse::<u64>().unwrap() << 10
    }
}

pub async fn run() -> bool {
    let (mut home, clock, runs) =
        (Home::new(), ManualClock::new(jiff::Timestamp::now()), size("UNATTENDED_SOAK_RUNS", 5000));
    let now = Arc::new({
        let clock = clock.clone();
        move || clock.now()
    });
    let gitlab = GitLab::start(Options { now, ..Options::new(home.root().join("gitlab")) }).await.unwrap();
    let script = Script::new().task("step", [Turn::bash("date +%s%N >work.txt"), Turn::submit(json!({}))]);
    let (model, [alice, mut bot]) =
        (ModelServer::start(script).await.unwrap(), ["alice", "pinard"].map(|name| gitlab.add_user(name)));
    gitlab.add_group_member("g", &alice, Role::Maintainer);
    gitlab.add_group_member("g", &bot, Role::Maintainer);
    let mut projects = vec![];
    for number in 0..VIGNES {
        projects.push(
            gitlab.add_project(&format!("g/v{number}"), &[(".gitlab-ci.yml", "test: {script: ':'}")]).await.unwrap(),
        );
    }
    let models = json!({"provider": "openai", "worker": "scripted", "base_url": model.base_url()});
    let settings =
        json!({"auto_merge": true, "post_merge_grace": "30s", "models": models, "vignes": {"g": {"repo": "g/*"}}});
    home.write("vignes.yaml", &settings.to_string());
    home.write(
        "../.config/pinard/credentials.yaml",
        &json!({"owner": "alice", "gitlab": {"host": gitlab.url()}}).to_string(),
    );
    home.set("MODEL_KEY", model.api_key());
    home.set("PINARD_GITLAB_TOKEN", bot.token());

    let (mut daemon, mut opened, mut figures) = (Daemon::start(&home, &clock).await, 0, vec![]);
    for day in 1..=DAYS {
        let (midnight, mut issues) = (clock.now(), vec![]);
        while opened < runs * day / DAYS {
            issues
                .push(alice.opens_issue(&projects[opened % VIGNES], "Work", &"Some words. ".repeat(80)).await.unwrap());
            alice.assigns(issues.last().unwrap(), &bot).await.unwrap();
            opened += 1;
        }
        while daemon.advance(&clock, 30).await > 0 || issues.iter().any(|issue| issue.view().state == State::Opened) {
            if clock.now().duration_since(midnight).as_hours() >= 2 {
                daemon.child.kill().await.unwrap();
                panic!("day {day} does not end: {}", home.aoc(&["status"]).await.stdout);
            }
            gitlab.idle().await;
            for mr in projects
                .iter()
                .filter_map(|project| project.merge_requests().pop())
                // An approval in the very instant of a push could be for the commit before.
                .filter(|mr| {
                    mr.view().state == State::Opened && clock.now().duration_since(mr.view().updated_at).as_secs() > 1
                })
            {
                // It fails once it is approved.
                _ = alice.approves(&mr).await;
            }
        }
        if day % TOKEN_DAYS == 0 {
            bot.revoke_token();
            bot = bot.with_token(&["api"], None);
            home.set("PINARD_GITLAB_TOKEN", bot.token());
            daemon.tell(format!("token {}", bot.token())).await;
        }
        daemon.advance(&clock, 86_400 - clock.now().duration_since(midnight).as_secs().cast_unsigned()).await;
        if RESTARTS.contains(&day) {
            daemon.child.kill().await.unwrap();
            daemon = Daemon::start(&home, &clock).await;
        }
        if day == FIRST || day == DAYS || day % 30 == 0 {
            let used = |path: &str| pinard_git::used_bytes(&[home.path(path)]);
            // The day's collection begins now, and ends by emptying the database's log. Each figure is taken after it.
            let is_collected = async || (used(".state/state.db-wal") < 1 << 20).then_some(());
            assert!(eventually(is_collected).await.is_some(), "day {day} is not collected");
            // The reserve has the same size throughout, and would hide growth.
            let (memory, disk) = (daemon.resident_bytes(), used("") - used(".state/reserve"));
            let parts = [".state/state.db", ".state/mirrors", "parcelles"].map(|path| used(path) >> 10);
            println!(
                "day {day}, {opened} runs: memory {} kB, disk {} kB (database, mirrors, runs: {parts:?})",
                memory >> 10,
                disk >> 10
            );
            figures.extend([FIRST, DAYS].contains(&day).then_some([memory, disk]));
        }
    }
    let merged = projects
        .iter()
        .flat_map(|project| project.merge_requests())
        .filter(|mr| mr.view().state == State::Merged)
        .count();
    assert_eq!(merged, VIGNES * (runs / VIGNES / soaked_daemon::ONE_IN));
    let [memory, disk] = [0, 1].map(|index| figures[1][index] as f64 / figures[0][index] as f64);
    println!(
        "{merged} merges; after a year, memory is {memory:.2} times and disk {disk:.2} times that of day {FIRST} (target {TARGET})"
    );
    memory <= TARGET && disk <= TARGET
}
