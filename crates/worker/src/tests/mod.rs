//! A worker on a real mirror, with real git and a scripted model.

/// Makes two tests of each story: one with no isolation, and one under bubblewrap.
macro_rules! under_both_kinds {
    ($(async fn $name:ident($fixture:ident) $body:block)+) => {$(
        mod $name {
            use super::*;

            #[allow(unused_mut)]
            async fn story(mut $fixture: Fixture) $body

            #[tokio::test]
            async fn with_no_isolation() {
                story(Fixture::new(Isolation::None).await).await;
            }

            #[tokio::test]
            #[ignore = "needs bubblewrap"]
            async fn under_bubblewrap() {
                story(Fixture::new(Isolation::Bubblewrap).await).await;
            }
        }
    )+};
}

mod agents;
mod commands;
mod worktrees;

use std::{
    collections::VecDeque,
    fs,
    path::PathBuf,
    sync::{Arc, Mutex},
    time::Duration,
};

use async_trait::async_trait;
use pinard_git::Mirror;
use pinard_types::{
    model::{Message, ModelError, Reply, Request, ToolCall},
    *,
};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

use crate::*;

/// One run on a repository whose `main` and `theirs` each changed `a` in their own way.
struct Fixture {
    root: TempDir,
    worker: Arc<Worker>,
    model: Arc<Scripted>,
    mirror: Mirror,
    /// The next task, but for its work.
    task: Task,
}

impl Fixture {
    async fn new(kind: Isolation) -> Self {
        let root = TempDir::new().unwrap();
        let mirror = Mirror::open(root.path().join("vignoble/mirrors/api.git")).await.unwrap();
        let model = Arc::new(Scripted::default());
        let task = Task {
            at: Attempt { run: "api-swe-1".parse().unwrap(), step: 1, attempt: 1 },
            id: "implement".into(),
            work: Work::Shell(ShellSpec::default()),
            checkout: None,
            sandbox: SandboxSettings { kind, network: pinard_types::Network::Closed, ..SandboxSettings::default() },
            env: [("BABYSITTER_RUN_ID".into(), "api-swe-1".into())].into(),
            timeout: Duration::from_secs(300),
        };
        let worker = worker(&root, managed(&root), &model);
        let mut fixture = Self { root, worker, model, mirror, task };
        let commits = fixture.on_host(
            "mkdir user source; cd source; git init -q -b main; echo '*.log' >.gitignore; echo 1 >a; echo 1 >b
             git add -A; git commit -qm first; git checkout -qb theirs; echo theirs >a; git commit -qam theirs
             git checkout -q main; echo ours >a; git commit -qam ours
             git push -q ../vignoble/mirrors/api.git 'refs/heads/*:refs/remotes/origin/*'; git rev-parse main theirs",
        );
        let (main, theirs) = commits.split_once('\n').unwrap();
        fixture.task.checkout = Some(Checkout {
            origin: "https://gitlab.example.com/group/api.git".into(),
            is_on_github: false,
            mirror: "api".into(),
            branch: "pinard/api-swe-1".into(),
            base: main.into(),
            remote_branches: [("main".into(), main.into()), ("theirs".into(), theirs.into())].into(),
            tags: Default::default(),
            snapshot: None,
            remembered: vec![],
            setup: None,
            default_branch: "main".into(),
            agent: Default::default(),
            scans_for_secrets: false,
            setup_adds_hosts: true,
            has_foreign_code: false,
            lfs_objects: None,
            identity: Identity { name: "Pinard O'Bot".into(), email: "bot@example.com".into() },
        });
        fixture
    }

    fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    fn worktree(&self) -> PathBuf {
        self.path("vignoble/worktrees/api-swe-1")
    }

    fn checkout(&mut self) -> &mut Checkout {
        self.task.checkout.as_mut().unwrap()
    }

    fn restart(&mut self) {
        self.worker = worker(&self.root, managed(&self.root), &self.model);
    }

    fn work_in_place(&mut self, dir: &str) {
        let folders = InPlace { dir: self.path(dir), writable: vec![], hidden: vec![self.path("source/.runs")] };
        self.worker = worker(&self.root, Folders::InPlace(folders), &self.model);
        self.task.checkout = None;
    }

    fn on_host(&self, script: &str) -> String {
        let mut sh = std::process::Command::new("sh");
        sh.args(["-ec", script]).current_dir(&self.root).env_clear().env("PATH", std::env::var("PATH").unwrap());
        sh.envs(
            ["AUTHOR_NAME", "AUTHOR_EMAIL", "COMMITTER_NAME", "COMMITTER_EMAIL"].map(|n| (format!("GIT_{n}"), "a")),
        );
        let output = sh.output().unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    async fn execute(&self, work: Work, cancel: CancellationToken) -> TaskOutcome {
        let broker = NestingBroker { worker: Arc::clone(&self.worker), task: self.task.clone() };
        self.worker.execute(Task { work, ..self.task.clone() }, Arc::new(broker), cancel).await
    }

    async fn shell(&self, spec: ShellSpec) -> TaskOutcome {
        self.execute(Work::Shell(spec), CancellationToken::new()).await
    }

    /// Runs a script that must succeed, keeps its snapshot as a journal would, and gives its output.
    async fn sh(&mut self, command: &str) -> String {
        let outcome = self.shell(script(command)).await;
        if let Some(checkout) = &mut self.task.checkout {
            checkout.snapshot.clone_from(&outcome.snapshot);
        }
        let output = output(outcome);
        assert!(output.success, "{command}: {output:?}");
        output.stdout.trim_end().to_owned()
    }

    fn snapshot(&mut self) -> Snapshot {
        self.checkout().snapshot.clone().unwrap()
    }

    async fn kept(&self, snapshot: &Snapshot, path: &str) -> Option<String> {
        self.mirror.read(&snapshot.state, path).await.unwrap().map(|bytes| String::from_utf8(bytes).unwrap())
    }

    /// Returns once a task has written to the worktree's `signal.log`.
    async fn signalled(&self) {
        while !self.worktree().join("signal.log").exists() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }
}

fn managed(root: &TempDir) -> Folders {
    let path = |name| root.path().join("vignoble").join(name);
    Folders::Managed(Managed {
        mirrors: path("mirrors"),
        worktrees: path("worktrees"),
        homes: path("homes"),
        hidden: vec![path("")],
    })
}

fn worker(root: &TempDir, folders: Folders, model: &Arc<Scripted>) -> Arc<Worker> {
    let mut worker = Worker::new(folders, Arc::clone(model) as _, Arc::new(SystemClock));
    let variables =
        [("HOME", root.path().join("user").display().to_string()), ("WANTED", "1".into()), ("SECRET", "2".into())];
    worker.user.variables = variables.map(|(name, value)| (name.into(), value)).into();
    Arc::new(worker)
}

fn script(command: &str) -> ShellSpec {
    ShellSpec { command: command.into(), ..ShellSpec::default() }
}

fn output(outcome: TaskOutcome) -> ShellOutput {
    serde_json::from_value(outcome.result.unwrap()).unwrap()
}

/// Makes one call a turn, and then never answers.
#[derive(Default)]
struct Scripted {
    calls: Mutex<VecDeque<(&'static str, Value)>>,
    seen: Mutex<Vec<Message>>,
}

#[async_trait]
impl Model for Scripted {
    async fn complete(&self, request: &Request) -> Result<Reply, ModelError> {
        self.seen.lock().unwrap().clone_from(&request.messages);
        let next = self.calls.lock().unwrap().pop_front();
        let Some((name, args)) = next else { return std::future::pending().await };
        let calls = vec![ToolCall { id: "call".into(), name: name.into(), args, signatures: vec![] }];
        Ok(Reply { text: String::new(), calls, usage: Usage::new(9, 1), ..Reply::default() })
    }
}

/// Like the daemon, carries out an action by running a shell task under the caller's own attempt.
#[derive(Clone)]
struct NestingBroker {
    worker: Arc<Worker>,
    task: Task,
}

#[async_trait]
impl Broker for NestingBroker {
    async fn call(&self, _: &Attempt, _: &str, args: Value) -> Result<Value, ActionError> {
        let task = Task { work: Work::Shell(script(args["script"].as_str().unwrap())), ..self.task.clone() };
        let outcome = self.worker.execute(task, Arc::new(self.clone()), CancellationToken::new()).await;
        Ok(json!(outcome.snapshot.is_some_and(|snapshot| snapshot.is_clean())))
    }

    async fn record(&self, _: &Attempt, _: TranscriptEntry) {}
}
