//! One attempt at one step: its way to the executor, and the broker that its agent talks to.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering},
    },
};

use async_trait::async_trait;
use pinard_git::Mirror;
use pinard_policy::{Effect, Run, Unread, budget::Interruption, digest};
use pinard_types::{
    ActionError, Attempt, Broker, BrokerRequest, Checkout, EventKind, HostPattern, Identity, ShellSpec, Task,
    TaskError, TaskErrorKind, TaskOutcome, TranscriptEntry, Work,
    action::{Action, Role},
    allow_command,
    model::{ModelError, Reply, Request},
};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::{activity, meter::Meter};
use crate::{
    actions, broker,
    error::{Error, Result},
    estate::{Estate, lock},
    operating,
    places::Seat,
    site::Site,
};

#[derive(Clone)]
pub(crate) struct Step {
    pub estate: Arc<Estate>,
    pub at: Attempt,
    pub title: String,
    /// Fires when the attempt is stopped, and when it is over.
    pub cancel: CancellationToken,
    /// An agent is the caller, and it may not ask for the same things as in an earlier attempt.
    pub serves_agent: bool,
    /// A task that is at work is the caller.
    pub is_within_a_task: bool,
    /// The caller may change nothing.
    pub is_read_only: bool,
    pub(super) meter: Arc<Meter>,
    env: BTreeMap<String, String>,
    /// How many of the operators' messages this attempt has been given.
    heard: Arc<AtomicUsize>,
    /// The version of the merge request's text that this attempt was last shown whole.
    mr_as_read: Arc<Mutex<Option<String>>>,
    /// How many writes this attempt has made, by action and target.
    ordinals: Arc<Mutex<HashMap<String, u32>>>,
}

impl Step {
    pub fn new(
        estate: &Arc<Estate>,
        at: Attempt,
        title: String,
        env: BTreeMap<String, String>,
        stop: CancellationToken,
    ) -> Self {
        Self {
            estate: estate.clone(),
            at,
            title,
            cancel: stop.child_token(),
            serves_agent: false,
            is_within_a_task: false,
            is_read_only: false,
            mr_as_read: Arc::default(),
            meter: Arc::default(),
            heard: Arc::default(),
            env,
            ordinals: Arc::default(),
        }
    }

    /// From now on the broker refuses this attempt.
    pub fn end(&self) {
        self.cancel.cancel();
    }

    pub fn run(&self) -> Result<Run> {
        self.estate.run(&self.at.run)
    }

    pub fn site(&self) -> Result<Arc<Site>> {
        self.estate.site(&self.run()?.vigne)
    }

    /// Shows the step in the run's status.
    pub fn show(&self, waiting_for: Option<String>) -> Result<()> {
        activity::work(&self.estate, &self.at.run, &self.title, waiting_for)
    }

    pub fn report_unread(&self, unread: &Unread) -> Result<()> {
        self.estate.commit(unread.note(&self.estate.origin(&self.run()?)?))
    }

    pub fn has_read_mr(&self, version: Option<String>) {
        *lock(&self.mr_as_read) = version;
    }

    pub fn mr_as_read(&self) -> Option<String> {
        lock(&self.mr_as_read).clone()
    }

    /// What the outbox keys of this step start with, whatever the attempt.
    pub fn key_prefix(&self) -> String {
        format!("{}/step/{}/", self.at.run, self.at.step)
    }

    /// The key of this attempt's next call of `action` on `target`. A later attempt gets the same keys again.
    pub fn next_key(&self, action: &str, target: &str) -> String {
        let mut ordinals = lock(&self.ordinals);
        let ordinal = ordinals.entry(format!("{action}/{target}")).or_default();
        *ordinal += 1;
        format!("{}{action}/{target}/{ordinal}", self.key_prefix())
    }

    /// The branches to show the worktree. What it may learn of its own branch is put on record first.
    pub async fn remote_branches(&self, mirror: &Mirror) -> Result<BTreeMap<String, String>> {
        let (branches, run) = (mirror.remote_branches().await?, self.run()?);
        if let Some(tip) = branches.get(&run.branch).filter(|tip| run.branch_log.seen.as_ref() != Some(tip)) {
            // A push whose reply was lost may lie under a person's.
            let own = match &run.branch_log.pushing {
                Some(own) => mirror.is_ancestor(own, tip).await.unwrap_or(false).then_some(own),
                None => None,
            };
            self.estate.update_run(&run.id, |run| {
                own.into_iter().chain([tip]).for_each(|tip| run.branch_log.notice(tip, &mut run.published));
            })?;
        }
        Ok(branches)
    }

    /// The task that does `work` in the run's worktree.
    pub async fn task(&self, id: &str, work: Work) -> Result<Task> {
        let (estate, site) = (&self.estate, self.site()?);
        let mirror = site.mirror().await?;
        let (remote_branches, tags) = (self.remote_branches(mirror).await?, mirror.tags().await?);
        let run = self.run()?;
        let base = run.base.ok_or_else(|| Error::failed("the run has no base commit; start it afresh"))?;
        let tips: Vec<_> = [&run.target, &run.branch].into_iter().filter_map(|it| remote_branches.get(it)).collect();
        match site.fetch_submodules(&base, &tips).await {
            // Someone has pushed a submodule's commit that leads nowhere, and this task may be what takes in the cure.
            Err(error) if !error.is_transient() => tracing::warn!("{}: {error}", run.id),
            fetched => fetched?,
        }
        let own_timeout = match &work {
            Work::Agent(work) => work.spec.timeout,
            Work::Shell(spec) => spec.timeout,
        };
        let checkout = Checkout {
            mirror: run.vigne,
            origin: format!("{}/{}.git", estate.gitlab_url, run.repo),
            branch: run.branch,
            base,
            remote_branches,
            tags,
            snapshot: run.snapshot,
            remembered: run.branch_log.commits().cloned().collect(),
            setup: site.vigne.setup.clone(),
            default_branch: Box::pin(site.default_branch()).await?,
            agent: site.vigne.agent.clone(),
            scans_for_secrets: false,
            identity: identity(estate),
        };
        Ok(Task {
            at: self.at.clone(),
            id: id.to_owned(),
            work,
            checkout: Some(checkout),
            sandbox: site.vigne.sandbox.clone(),
            env: self.env.clone(),
            timeout: own_timeout.unwrap_or(estate.limits().task_timeout),
        })
    }

    /// Has the task carried out, and remembers its snapshot however it ends.
    pub async fn execute(&self, seat: &Seat<'_>, task: Task) -> Result<TaskOutcome> {
        let (estate, serves_agent) = (&self.estate, matches!(task.work, Work::Agent(_)));
        let is_read_only = matches!(&task.work, Work::Agent(work) if work.spec.read_only);
        let broker = Arc::new(Self { serves_agent, is_read_only, is_within_a_task: true, ..self.clone() });
        let outcome = seat.executor(estate).execute(task, broker, self.cancel.clone()).await;
        if outcome.snapshot.is_some() {
            estate.update_run(&self.at.run, |run| {
                run.snapshot.clone_from(&outcome.snapshot);
                if serves_agent {
                    run.objections.passed_on();
                }
            })?;
        }
        match outcome.result {
            Err(error) if matches!(error.kind, TaskErrorKind::Lost | TaskErrorKind::Unfit) => {
                seat.give_up(estate, &self.at.run)?;
                // A worker that was told to stop hands its task back with a snapshot.
                if error.kind == TaskErrorKind::Lost && outcome.snapshot.is_none() {
                    self.meter.interruption.get_or_init(|| Interruption::WorkerLost(error.message.clone()));
                }
                Err(error.into())
            }
            _ => Ok(outcome),
        }
    }

    /// Snapshots the worktree as it is.
    pub async fn snapshot(&self, seat: &Seat<'_>) -> Result<TaskOutcome> {
        let nothing = Work::Shell(ShellSpec { command: ":".into(), ..ShellSpec::default() });
        let mut task = self.task("snapshot", nothing).await?;
        task.checkout.iter_mut().for_each(|checkout| checkout.setup = None);
        self.execute(seat, task).await
    }

    /// Tells the operator and the readers, once for each run however many tasks find the same.
    pub fn report_unread_instructions(&self, message: String) -> Result<()> {
        let origin = self.estate.origin(&self.run()?)?;
        let which = format!("unread-instructions/{}", digest(&message));
        let event = Effect::Log(origin.event(&which, EventKind::Notification, &message));
        self.estate.commit([event].into_iter().chain(origin.note(which, message)))
    }

    pub fn report_refused_hosts(&self, hosts: Vec<HostPattern>) -> Result<()> {
        let run = self.run()?;
        if !hosts.iter().all(|host| run.refused_hosts.contains(host)) {
            tracing::warn!(
                "{}: the sandbox refused a connection; to allow it: {}",
                run.id,
                allow_command(&run.vigne, &hosts)
            );
        }
        self.estate.update_run(&run.id, |run| run.was_refused(hosts)).map(drop)
    }

    fn check_current(&self, at: &Attempt) -> Result<()> {
        if *at != self.at || self.cancel.is_cancelled() {
            return Err(Error::refused(format!("attempt {} at step {} of {} is over", at.attempt, at.step, at.run)));
        }
        Ok(())
    }

    fn transcribe(&self, entry: &TranscriptEntry) -> Result<()> {
        Ok(self.estate.run_dir(&self.run()?).transcribe(&self.at, entry, self.estate.clock.now())?)
    }
}

fn identity(estate: &Estate) -> Identity {
    let (bot, credentials) = (&estate.bot, &estate.current().credentials);
    let or = |text: &str, fallback: String| if text.is_empty() { fallback } else { text.to_owned() };
    let host = estate.host().split([':', '/']).next().unwrap_or_default();
    Identity {
        name: credentials.git_name.clone().unwrap_or(or(&bot.name, bot.username.clone())),
        email: credentials
            .git_email
            .clone()
            .unwrap_or(or(&bot.commit_email, format!("{}@users.noreply.{host}", bot.username))),
    }
}

#[async_trait]
impl Broker for Step {
    async fn call(&self, at: &Attempt, action: &str, args: Value) -> std::result::Result<Value, ActionError> {
        self.check_current(at)?;
        Ok(actions::perform(self, Action::parse(Role::Run, action, args)?).await?)
    }

    async fn request(&self, at: &Attempt, errand: BrokerRequest) -> std::result::Result<Value, ActionError> {
        self.check_current(at)?;
        Ok(broker::serve(self, errand).await?)
    }

    async fn may_spend(&self, _: &Attempt) -> std::result::Result<(), TaskError> {
        self.meter.admit(self)
    }

    async fn complete(&self, at: &Attempt, request: &Request) -> std::result::Result<Reply, ModelError> {
        let asked = async {
            self.check_current(at)?;
            self.meter.ask_funders(self, request).await
        };
        asked.await.map_err(|error| ModelError::Misconfigured { message: error.to_string() })?
    }

    async fn take_messages(&self, at: &Attempt) -> Vec<String> {
        let all = self
            .check_current(at)
            .ok()
            .and_then(|()| self.estate.report("messages", operating::messages(&self.estate, at)));
        let all = all.unwrap_or_default();
        let heard = self.heard.fetch_max(all.len(), Ordering::SeqCst);
        all.into_iter().skip(heard).collect()
    }

    async fn record(&self, at: &Attempt, entry: TranscriptEntry) {
        if *at != self.at {
            return;
        }
        // What a call cost reaches the transcript once it is on record.
        if !matches!(entry, TranscriptEntry::Spent(_)) {
            self.estate.report("transcripts", self.transcribe(&entry));
        }
        self.estate.report("budgets", self.meter.read(self, entry));
    }
}
