//! The operations on a run.

use std::{
    collections::{BTreeMap, HashMap},
    fs,
    path::Path,
    sync::Arc,
    time::Duration,
};

use async_trait::async_trait;
use parking_lot::Mutex;
use pinard_types::{Clock, Event, RunId, TaskError, TaskOutcome, Verdict, action::ProcessSource};
use serde_json::{Value, json};
use tokio::{
    sync::{mpsc, oneshot},
    time::Instant,
};
use tokio_util::sync::CancellationToken;

use crate::{
    Answers, Driven, Ending, EngineError, Host, Limits, Progress, Rewound, RunDir, StepRequest, Summary,
    drive::{Drive, Message},
    error::AtPath,
    history::whole_milliseconds,
    journal::{self, FORMAT, Journal},
    limits,
    pool::Pool,
    record::{Finished, Process, Record, Started},
    repair,
    run::{Answer, Run, Settings},
    run_dir::{Lock, sync_name},
    source::{self, Pin},
};

/// How long to wait for another writer of a run.
const PATIENCE: Duration = Duration::from_secs(5);

/// What a run starts from.
#[derive(Debug, Clone, PartialEq)]
pub struct NewRun {
    pub id: RunId,
    /// The process's name.
    pub process: String,
    pub source: ProcessSource,
    pub inputs: Value,
    /// For the script's `process.env` and for every task. It is journaled, so it must hold no secret.
    pub env: BTreeMap<String, String>,
    /// A dry run is driven by [`Engine::drive_dry`] only, and a real one by [`Engine::drive`] only.
    pub dry_run: bool,
}

/// Runs processes on a bounded pool of threads. Clones share the pool, and know each other's drives.
#[derive(Clone)]
pub struct Engine {
    settings: Settings,
    pool: Arc<Pool>,
    drives: Arc<Mutex<HashMap<RunDir, mpsc::UnboundedSender<Message>>>>,
}

impl Engine {
    /// An engine with the default limits. It has no thread until it has work.
    pub fn new(clock: Arc<dyn Clock>) -> Self {
        let settings = Settings { clock, limits: Limits::default(), auto_approve: false };
        Self { settings, pool: Arc::new(Pool::new()), drives: Arc::default() }
    }

    /// Passes every gate, with its first option that is no refusal, but chooses Retry only three times in a run.
    pub fn with_auto_approve(mut self, auto_approve: bool) -> Self {
        self.settings.auto_approve = auto_approve;
        self
    }

    /// Replaces the default limits.
    pub fn with_limits(mut self, limits: Limits) -> Self {
        self.settings.limits = limits;
        self
    }

    /// Makes a run's folder, with its journal and its own copy of the source. It runs nothing.
    pub async fn create(&self, dir: &RunDir, run: NewRun) -> Result<(), EngineError> {
        let started = self.first_record(&run, dir.path())?;
        if dir.exists() {
            return Err(EngineError::AlreadyExists(dir.path().into()));
        }
        let artifacts = dir.path().join("artifacts");
        fs::create_dir_all(&artifacts).at(&artifacts)?;
        let lock = self.lock_folder(dir).await?;
        self.pool
            .run(move || {
                if lock.dir().exists() {
                    return Err(EngineError::AlreadyExists(lock.dir().path().into()));
                }
                Pin::keep(&lock, &run.source)?;
                source::unpack(&lock, &run.source)?;
                journal::replace(&lock, &[Record::Started(started)])?;
                sync_name(lock.dir().path())
            })
            .await
    }

    /// Replays a run and takes it on, until its process ends or only waits are pending.
    ///
    /// When `cancel` fires, a task is blocked or the process ends, the running tasks are cancelled and waited for,
    /// and those that still finish are journaled. An ended run just gives its summary.
    pub async fn drive(
        &self,
        dir: &RunDir,
        host: Arc<dyn Host>,
        cancel: CancellationToken,
    ) -> Result<Driven, EngineError> {
        self.drive_as(dir, None, host, cancel).await
    }

    /// Drives a dry run with a journal as durable as a real one. It executes no task, and waits for nothing.
    pub async fn drive_dry(
        &self,
        dir: &RunDir,
        answers: Answers,
        progress: impl Fn(Progress) + Send + Sync + 'static,
        cancel: CancellationToken,
    ) -> Result<Driven, EngineError> {
        self.drive_as(dir, Some(answers), Arc::new(DryRunHost(progress)), cancel).await
    }

    /// Makes a dry run that writes nothing, whatever `run.dry_run` says.
    pub async fn dry_run(
        &self,
        run: NewRun,
        answers: Answers,
        progress: impl Fn(Progress) + Send + Sync + 'static,
        cancel: CancellationToken,
    ) -> Result<Summary, EngineError> {
        let started = self.first_record(&run, &std::env::temp_dir().join("pinard-dry-run").join(run.id.as_str()))?;
        let (journal, settings) = (Journal::in_memory(Started { dry_run: true, ..started }), self.settings.clone());
        let run = self.pool.run(move || Run::resume(journal, run.source, Some(answers), settings)).await?;
        let (_sender, mailbox) = mpsc::unbounded_channel();
        let drive = Drive::new(&self.pool, &*self.settings.clock, Arc::new(DryRunHost(progress)), mailbox, &cancel);
        Ok(drive.run(run).await?.summary)
    }

    async fn drive_as(
        &self,
        dir: &RunDir,
        answers: Option<Answers>,
        host: Arc<dyn Host>,
        cancel: CancellationToken,
    ) -> Result<Driven, EngineError> {
        let lock = self.lock(dir).await?;
        let (sender, mailbox) = mpsc::unbounded_channel();
        // A drive that has ended has closed its mailbox.
        self.drives.lock().retain(|_, drive| !drive.is_closed());
        self.drives.lock().insert(dir.clone(), sender);
        let settings = self.settings.clone();
        match self.pool.run(move || open(lock, answers, settings)).await? {
            Opened::Ended(summary) => Ok(Driven { summary: *summary, blocked: None }),
            Opened::Live(run) => Drive::new(&self.pool, &*self.settings.clock, host, mailbox, &cancel).run(*run).await,
        }
    }

    /// Tells the run's live drive, if it has one, that the inbox changed.
    ///
    /// A drive that is just returning misses it, so compare `Summary::awaited` with the inbox after each drive.
    pub fn nudge(&self, dir: &RunDir) {
        self.tell(dir, Message::InboxChanged);
    }

    /// Answers the gate of that step, or the oldest open one. The verdict is durable when this returns.
    pub async fn answer(
        &self,
        dir: &RunDir,
        step: Option<u64>,
        option: &str,
        response: &str,
        by: &str,
    ) -> Result<Verdict, EngineError> {
        let answer = Answer { step, option: option.into(), response: response.into(), by: by.into() };
        let mut retry = LockRetry::new(dir);
        let lock = loop {
            let (reply, verdict) = oneshot::channel();
            self.tell(dir, Message::Answer(answer.clone(), reply));
            if let Ok(verdict) = verdict.await {
                return verdict;
            }
            if let Some(lock) = existing(dir)?.try_lock()? {
                break lock;
            }
            retry.wait().await?;
        };
        let clock = self.settings.clock.clone();
        self.pool
            .run(move || {
                let mut journal = Journal::open(lock)?;
                let (step, verdict) = answer.verdict(journal.history())?;
                let at = journal.history().time(clock.now());
                // A sleep that is over came first, and may be the time limit that this gate was raced against.
                let history = journal.history();
                let over =
                    history.deadlines.iter().filter(|(until, step)| *until <= at && !history.listening.contains(step));
                for sleep in over.map(|&(_, step)| step).collect::<Vec<_>>() {
                    journal.push(Record::Finished(Finished::new(sleep, at, Ok(Value::Null))))?;
                }
                journal.commit(Record::Finished(Finished::new(step, at, Ok(json!(verdict)))))?;
                Ok(verdict)
            })
            .await
    }

    /// Lets another process take over a completed run's journal. Step numbers go on.
    pub async fn hand_over(
        &self,
        dir: &RunDir,
        process: &str,
        source: ProcessSource,
        inputs: Value,
    ) -> Result<(), EngineError> {
        let process = self.process(process, &source, &inputs)?;
        let lock = self.lock(dir).await?;
        self.pool
            .run(move || {
                let mut journal = Journal::open(lock)?;
                let history = journal.history();
                let (Some(Ending::Completed(_)), Some(lock)) = (&history.ending, journal.lock()) else {
                    let id = &history.id;
                    return Err(EngineError::Refused(format!("{id} has not completed, so no process can take over")));
                };
                Pin::keep(lock, &source)?;
                source::unpack(lock, &source)?;
                journal.commit(Record::HandedOver(Process { at: history.time(process.at), ..process }))
            })
            .await
    }

    /// Records that the run was ended from outside, unless it has ended. Cancel its drive first.
    pub async fn stop(&self, dir: &RunDir, reason: &str) -> Result<(), EngineError> {
        let (lock, now, ending) = (self.lock(dir).await?, self.settings.clock.now(), Ending::Stopped(reason.into()));
        self.pool
            .run(move || {
                let mut journal = Journal::open(lock)?;
                match journal.history().ending {
                    Some(_) => Ok(()),
                    None => journal.commit(Record::Ended { at: journal.history().time(now), ending, step: None }),
                }
            })
            .await
    }

    /// Voids a run's failure and the failed step's result behind it, so that the next drive tries that step again.
    ///
    /// Steps that only handled the failure, as in a `catch` or a cleanup, are voided too. The worktree stays as it is.
    pub async fn retry(&self, dir: &RunDir) -> Result<Rewound, EngineError> {
        let (lock, limits, now) = (self.lock(dir).await?, self.settings.limits, self.settings.clock.now());
        self.pool.run(move || repair::retry(&lock, limits, now)).await
    }

    /// Gives the current process another source, and says whether it was another.
    ///
    /// [`EngineError::Diverged`] names the first step at which that source would not replay the journal.
    pub async fn upgrade(&self, dir: &RunDir, source: ProcessSource) -> Result<bool, EngineError> {
        let (lock, limits, now) = (self.lock(dir).await?, self.settings.limits, self.settings.clock.now());
        self.pool.run(move || repair::upgrade(lock, source, limits, now)).await
    }

    /// Voids step `to_step` and all after it, and any ending. No task may have been running when that step started.
    pub async fn rewind(&self, dir: &RunDir, to_step: u64) -> Result<Rewound, EngineError> {
        let (lock, now) = (self.lock(dir).await?, self.settings.clock.now());
        self.pool.run(move || repair::rewind(&lock, to_step, now)).await
    }

    fn first_record(&self, run: &NewRun, dir: &Path) -> Result<Started, EngineError> {
        Ok(Started {
            format: FORMAT,
            run: run.id.clone(),
            dry_run: run.dry_run,
            dir: dir.display().to_string(),
            env: run.env.clone(),
            process: self.process(&run.process, &run.source, &run.inputs)?,
        })
    }

    fn process(&self, name: &str, source: &ProcessSource, inputs: &Value) -> Result<Process, EngineError> {
        limits::to_json("a process's inputs", inputs).map_err(EngineError::Refused)?;
        let mut seed = [0; 16];
        getrandom::fill(&mut seed).map_err(|error| EngineError::Internal(error.to_string()))?;
        let at = whole_milliseconds(self.settings.clock.now());
        Ok(Process { at, name: name.into(), source: Pin::of(source)?, seed: hex::encode(seed), inputs: inputs.clone() })
    }

    async fn lock(&self, dir: &RunDir) -> Result<Lock, EngineError> {
        self.lock_folder(existing(dir)?).await
    }

    async fn lock_folder(&self, dir: &RunDir) -> Result<Lock, EngineError> {
        let mut retry = LockRetry::new(dir);
        loop {
            match dir.try_lock()? {
                Some(lock) => return Ok(lock),
                None => retry.wait().await?,
            }
        }
    }

    /// With no live drive, the message is dropped.
    fn tell(&self, dir: &RunDir, message: Message) {
        if let Some(drive) = self.drives.lock().get(dir) {
            let _ = drive.send(message);
        }
    }
}

enum Opened {
    Ended(Box<Summary>),
    Live(Box<Run>),
}

fn open(lock: Lock, answers: Option<Answers>, settings: Settings) -> Result<Opened, EngineError> {
    let dir = lock.dir().clone();
    let journal = Journal::open(lock)?;
    let history = journal.history();
    if history.dry_run != answers.is_some() {
        let (is, as_) = if history.dry_run { ("dry", "real") } else { ("real", "dry") };
        let id = &history.id;
        return Err(EngineError::Refused(format!(
            "{id} is a {is} run and cannot go on as a {as_} one; use a new run id"
        )));
    }
    if history.ending.is_some() {
        return Ok(Opened::Ended(Box::new(journal.into_history().into_summary())));
    }
    let source = history.process.source.load(&dir)?;
    journal.lock().map_or(Ok(()), |lock| source::unpack(lock, &source))?;
    Run::resume(journal, source, answers, settings).map(|run| Opened::Live(Box::new(run)))
}

fn existing(dir: &RunDir) -> Result<&RunDir, EngineError> {
    if dir.journal().exists() { Ok(dir) } else { Err(EngineError::NoSuchRun(dir.path().into())) }
}

/// Paces the tries at a lock. It keeps real time, since the other writer does.
struct LockRetry<'a> {
    dir: &'a RunDir,
    until: Instant,
}

impl<'a> LockRetry<'a> {
    fn new(dir: &'a RunDir) -> Self {
        Self { dir, until: Instant::now() + PATIENCE }
    }

    async fn wait(&mut self) -> Result<(), EngineError> {
        if Instant::now() > self.until {
            return Err(EngineError::Busy(self.dir.path().into()));
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
        Ok(())
    }
}

/// The host of a dry run, which is only told of progress.
struct DryRunHost<F>(F);

#[async_trait]
impl<F: Fn(Progress) + Send + Sync> Host for DryRunHost<F> {
    async fn perform(&self, _: StepRequest, _: CancellationToken) -> TaskOutcome {
        Err(TaskError::blocked("a dry run executes no task")).into()
    }

    async fn inbox(&self) -> Vec<Event> {
        Vec::new()
    }

    fn progress(&self, progress: Progress) {
        (self.0)(progress);
    }
}
