//! A run in a temporary folder, with a host that a test steers.

use std::{
    collections::BTreeMap,
    fs,
    sync::{Arc, Mutex},
    time::Duration,
};

use async_trait::async_trait;
use pinard_types::{
    Event, EventKind, ManualClock, Snapshot, TaskError, TaskOutcome, Usage, Verdict, action::ProcessSource,
};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::{sync::watch, task::JoinHandle};
use tokio_util::sync::CancellationToken;

use crate::{
    Driven, Ending, Engine, EngineError, Host, NewRun, Progress, RunDir, StepRequest, StepWork, Summary, gather,
};

/// On the first line of every process, so that a test's own lines keep their numbers.
///
/// `echo` gives its arguments back. It fails on `fail`, and on `hold` it waits until the test releases that name.
const PRELUDE: &str = "import { defineTask } from '@a5c-ai/babysitter-sdk'; \
    const echo = defineTask('echo', (args) => ({ kind: 'action', action: { name: 'echo', args } })); \
    const next = defineTask('next', (event) => ({ kind: 'event', event })); \
    const once = (ctx, definition, args) => ctx.task(defineTask('once', () => definition), args);";

pub const START: &str = "2026-03-01T12:00:00Z";

/// A process with this body, which starts on line 2.
pub fn process(body: &str) -> ProcessSource {
    module(&format!("{PRELUDE} export async function process(inputs, ctx) {{\n{body}\n}}"))
}

/// A process with this file.
pub fn module(text: &str) -> ProcessSource {
    tree(&[("process.js", text)]).unwrap()
}

/// The first file, with those of the others that it imports.
pub fn tree(files: &[(&str, &str)]) -> Result<ProcessSource, EngineError> {
    gather(files[0].0, |path| Ok(files.iter().find(|(name, _)| *name == path).map(|(_, text)| (*text).into())))
}

pub fn new_run(source: ProcessSource) -> NewRun {
    let env = BTreeMap::from([("COLOUR".into(), "red".into())]);
    let inputs = json!({"project": "api"});
    NewRun { id: "api-test-1".parse().unwrap(), process: "test".into(), source, inputs, env, dry_run: false }
}

pub fn event(id: &str, kind: EventKind) -> Event {
    let (message, project, repo, run, mr, iid, url, sha) = Default::default();
    Event {
        id: id.into(),
        kind,
        timestamp: START.parse().unwrap(),
        message,
        project,
        repo,
        run,
        mr,
        iid,
        url,
        sha,
        need: None,
    }
}

/// What a process with this body returns.
pub async fn result_of(body: &str) -> Value {
    Fixture::new(body).await.result().await
}

/// Why a process with this body fails.
pub async fn failure_of(body: &str) -> String {
    Fixture::new(body).await.failure().await
}

pub struct Fixture {
    pub engine: Engine,
    pub dir: RunDir,
    pub host: Arc<TestHost>,
    pub clock: ManualClock,
    pub folder: TempDir,
}

impl Fixture {
    pub async fn new(body: &str) -> Self {
        Self::of(process(body)).await
    }

    pub async fn of(source: ProcessSource) -> Self {
        let fixture = Self::empty();
        fixture.engine.create(&fixture.dir, new_run(source)).await.unwrap();
        fixture
    }

    pub fn empty() -> Self {
        let folder = TempDir::new().unwrap();
        let clock = ManualClock::new(START.parse().unwrap());
        let (engine, dir) = (Engine::new(Arc::new(clock.clone())), RunDir::new(folder.path().join("api-test-1")));
        Self { engine, dir, host: Arc::default(), clock, folder }
    }

    pub async fn try_drive(&self) -> Result<Driven, EngineError> {
        self.engine.drive(&self.dir, self.host.clone(), CancellationToken::new()).await
    }

    pub async fn drive(&self) -> Summary {
        let summary = self.try_drive().await.unwrap().summary;
        assert_eq!(summary, self.dir.summary().unwrap(), "the journal must tell what the drive knew");
        summary
    }

    /// Drives beside the test.
    pub fn start(&self) -> (JoinHandle<Driven>, CancellationToken) {
        let (engine, dir, host) = (self.engine.clone(), self.dir.clone(), self.host.clone());
        let cancel = CancellationToken::new();
        let token = cancel.clone();
        (tokio::spawn(async move { engine.drive(&dir, host, token).await.unwrap() }), cancel)
    }

    pub async fn result(&self) -> Value {
        match self.drive().await.ending {
            Some(Ending::Completed(result)) => result,
            other => panic!("the run did not complete: {other:?}"),
        }
    }

    pub async fn failure(&self) -> String {
        match self.drive().await.ending {
            Some(Ending::Failed(message)) => message,
            other => panic!("the run did not fail: {other:?}"),
        }
    }

    pub async fn answer(&self, option: &str) -> Verdict {
        self.engine.answer(&self.dir, None, option, "", "alice").await.unwrap()
    }

    pub fn pass(&self, seconds: u64) {
        self.clock.advance(Duration::from_secs(seconds));
    }

    pub fn journal(&self) -> String {
        fs::read_to_string(self.dir.journal()).unwrap()
    }

    pub fn set_journal(&self, bytes: impl AsRef<[u8]>) {
        fs::write(self.dir.journal(), bytes).unwrap();
    }

    /// The work of the only step that the host was given.
    pub async fn work(&self) -> StepWork {
        self.result().await;
        let [request] = self.host.requests().try_into().unwrap();
        request.work
    }
}

/// Every task leaves a snapshot named after its step and attempt, and spends 11 tokens.
#[derive(Default)]
pub struct TestHost {
    requests: watch::Sender<Vec<StepRequest>>,
    released: watch::Sender<Vec<String>>,
    progress: watch::Sender<Vec<Progress>>,
    /// What the next tasks give in place of the usual.
    pub script: Mutex<Vec<Result<Value, TaskError>>>,
    pub inbox: Mutex<Vec<Event>>,
}

impl TestHost {
    pub fn requests(&self) -> Vec<StepRequest> {
        self.requests.borrow().clone()
    }

    /// Step and attempt of every request.
    pub fn attempts(&self) -> Vec<(u64, u32)> {
        self.requests().iter().map(|request| (request.at.step, request.at.attempt)).collect()
    }

    pub fn progress(&self) -> Vec<Progress> {
        self.progress.borrow().clone()
    }

    pub fn will_give(&self, outcomes: impl IntoIterator<Item = Result<Value, TaskError>>) {
        self.script.lock().unwrap().extend(outcomes);
    }

    pub fn release(&self, name: &str) {
        self.released.send_modify(|released| released.push(name.into()));
    }

    pub async fn has_started(&self, count: usize) {
        self.requests.subscribe().wait_for(|requests| requests.len() >= count).await.unwrap();
    }

    pub async fn has_finished(&self, number: u64) {
        let is_it = |progress: &Progress| matches!(progress, Progress::Finished { step, .. } if *step == number);
        self.progress.subscribe().wait_for(|progress| progress.iter().any(is_it)).await.unwrap();
    }

    pub fn queue(&self, id: &str, kind: EventKind) {
        self.inbox.lock().unwrap().push(event(id, kind));
    }

    pub fn queued(&self) -> Vec<String> {
        self.inbox.lock().unwrap().iter().map(|event| event.id.clone()).collect()
    }
}

#[async_trait]
impl Host for TestHost {
    async fn perform(&self, step: StepRequest, cancel: CancellationToken) -> TaskOutcome {
        self.requests.send_modify(|requests| requests.push(step.clone()));
        let args = if let StepWork::Action { args, .. } = &step.work { args.clone() } else { json!({}) };
        if let Some(name) = args["hold"].as_str() {
            let mut released = self.released.subscribe();
            tokio::select! {
                biased;
                _ = released.wait_for(|released| released.iter().any(|it| it == name)) => {}
                () = cancel.cancelled() => if args["stubborn"] != true { return Err(TaskError::cancelled()).into() },
            }
        }
        let mut script = self.script.lock().unwrap();
        let fails = args["fail"] == true || args["fail"] == step.at.attempt;
        let usual = if fails { Err(TaskError::failed("it broke")) } else { Ok(args) };
        let commit = format!("{}.{}", step.at.step, step.at.attempt);
        TaskOutcome {
            result: if script.is_empty() { usual } else { script.remove(0) },
            snapshot: Some(Snapshot { head: commit.clone(), state: commit }),
            usage: Usage::new(10, 1),
        }
    }

    async fn inbox(&self) -> Vec<Event> {
        self.inbox.lock().unwrap().clone()
    }

    async fn taken(&self, event_id: &str) {
        self.inbox.lock().unwrap().retain(|event| event.id != event_id);
    }

    fn progress(&self, progress: Progress) {
        self.progress.send_modify(|all| all.push(progress));
    }
}
