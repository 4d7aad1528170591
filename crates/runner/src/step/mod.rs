//! One attempt at one step: what it has done so far, and the tasks that it makes.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, atomic::AtomicUsize},
};

use meter::Meter;
use parking_lot::Mutex;
use pinard_forge::Scope;
use pinard_policy::{
    Effect, OpenGate, People, Run, Unread, digest,
    run::{Input, Progress, Wait},
    visible,
};
use pinard_types::{Attempt, Backoff, Broker, EventKind, HostPattern, TaskError, Work, allow_command};
use tokio_util::sync::CancellationToken;

use crate::{Repository, Result, Services};

mod meter;
mod task;

/// Makes the broker that answers a step's tasks. It is handed in, since the broker carries out actions on steps.
pub(crate) type MakeBroker = fn(Step) -> Arc<dyn Broker>;

#[derive(Clone)]
pub(crate) struct Step {
    pub services: Arc<Services>,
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
    /// The caller is Pinard's own git work before a push.
    pub may_sign: bool,
    make_broker: MakeBroker,
    pub meter: Arc<Meter>,
    env: BTreeMap<String, String>,
    /// How many of the operators' messages this attempt has been given.
    pub heard: Arc<AtomicUsize>,
    /// The version of the merge request's text that this attempt was last shown whole.
    mr_as_read: Arc<Mutex<Option<String>>>,
    /// How many writes this attempt has made, by action and target.
    ordinals: Arc<Mutex<HashMap<String, u32>>>,
}

impl Step {
    pub fn new(
        services: &Arc<Services>,
        make_broker: MakeBroker,
        at: Attempt,
        title: String,
        env: BTreeMap<String, String>,
        stop: CancellationToken,
    ) -> Self {
        Self {
            services: services.clone(),
            make_broker,
            at,
            title,
            cancel: stop.child_token(),
            serves_agent: false,
            is_within_a_task: false,
            is_read_only: false,
            may_sign: false,
            mr_as_read: Arc::default(),
            meter: Arc::default(),
            heard: Arc::default(),
            env,
            ordinals: Arc::default(),
        }
    }

    /// The broker that answers the task which does `work`.
    pub fn broker_for(&self, work: &Work) -> Arc<dyn Broker> {
        let serves_agent = matches!(work, Work::Agent(_));
        let is_read_only = matches!(work, Work::Agent(work) if work.spec.read_only);
        (self.make_broker)(Self { serves_agent, is_read_only, is_within_a_task: true, ..self.clone() })
    }

    /// From now on the broker refuses this attempt.
    pub fn end(&self) {
        self.cancel.cancel();
    }

    pub fn run(&self) -> Result<Run> {
        self.services.run(&self.at.run)
    }

    pub fn repository(&self) -> Result<Arc<Repository>> {
        self.services.repository(self.run()?.vigne())
    }

    /// The vigne's people, as the run sees them.
    pub fn people(&self) -> Result<People> {
        Ok(self.run()?.people(&self.repository()?.people))
    }

    /// The merge request that the run reads: its own, or the one that it was asked about.
    pub fn mr(&self) -> Result<Option<u64>> {
        let run = self.run()?;
        Ok(self.services.mr_of(&run)?.map(|mr| mr.iid).or(run.requested_mr().map(|(iid, _)| iid)))
    }

    /// Shows the step in the run's status.
    pub fn show(&self, wait: Option<Wait>) -> Result<()> {
        let run = self.run()?;
        let is_cancelled = |step: &u64| {
            self.services
                .run_dir(&run)
                .summary()
                .is_ok_and(|it| it.steps.iter().any(|it| it.number == *step && it.cancelled))
        };
        let withdrawn = run.activity().gate.as_ref().and_then(OpenGate::step).filter(is_cancelled);
        self.services.show(run.id(), Progress::Working { step: self.title.clone(), wait, withdrawn })
    }

    /// Repeats `attempt` for as long as the forge is unwell, and shows that in the run's status.
    pub async fn through_outages<T, F: Future<Output = Result<T>>>(&self, attempt: impl Fn() -> F) -> Result<T> {
        let patiently = async {
            let mut failures = 0;
            loop {
                match attempt().await {
                    Err(error) if error.is_transient() => {
                        self.services.notice_refusal(&error);
                        self.show(Some(Wait::Outage(error.to_string())))?;
                    }
                    result => return self.show(None).and(result),
                }
                // An edit of the settings may bring a new token.
                let mut edits = self.services.settings_edits();
                tokio::select! {
                    () = self.services.clock.sleep(Backoff::seconds(1, 60).pause(failures)) => {}
                    _ = edits.changed() => {}
                }
                failures += 1;
            }
        };
        self.cancel.run_until_cancelled(Box::pin(patiently)).await.ok_or_else(TaskError::cancelled)?
    }

    pub fn report_unread(&self, unread: &Unread) -> Result<()> {
        self.services.commit(unread.note(&self.services.origin(&self.run()?)?))
    }

    pub fn has_read_mr(&self, version: Option<String>) {
        *self.mr_as_read.lock() = version;
    }

    pub fn mr_as_read(&self) -> Option<String> {
        self.mr_as_read.lock().clone()
    }

    /// What the outbox keys of this step start with, whatever the attempt.
    pub fn key_prefix(&self) -> String {
        format!("{}/step/{}/", self.at.run, self.at.step)
    }

    /// The key of this attempt's next call of `action` on `target`. A later attempt gets the same keys again.
    pub fn next_key(&self, action: &str, target: &str) -> String {
        let mut ordinals = self.ordinals.lock();
        let ordinal = ordinals.entry(format!("{action}/{target}")).or_default();
        *ordinal += 1;
        format!("{}{action}/{target}/{ordinal}", self.key_prefix())
    }

    /// All that the run may reach on its forge.
    pub async fn scope(&self) -> Result<Scope> {
        let (run, project) = (self.run()?, self.repository()?.project().await?);
        let mrs = self.services.store.read(|state| state.mrs_of(run.id()))?;
        let approved = run.issue().map(|issue| (issue.title.clone(), visible::description(&issue.description)));
        Ok(Scope {
            path: project.path,
            first_path: run.repo().into(),
            issue: run.issue().map(|issue| issue.iid),
            approved_text: approved.unwrap_or_default(),
            mrs: mrs.iter().map(|mr| mr.iid).collect(),
            branch: run.branch().clone(),
            target: run.target().clone(),
        })
    }

    /// Tells the operator and the issue's readers, once for each run however many tasks find the same.
    pub fn report_unread_instructions(&self, message: String) -> Result<()> {
        let origin = self.services.origin(&self.run()?)?;
        let which = format!("unread-instructions/{}", digest(&message));
        let event = Effect::Log(origin.event(&which, EventKind::Notification, &message));
        self.services.commit([event].into_iter().chain(origin.note(which, message)))
    }

    pub fn report_refused_hosts(&self, hosts: Vec<HostPattern>) -> Result<()> {
        let run = self.run()?;
        if !hosts.iter().all(|host| run.refused_hosts().contains(host)) {
            tracing::warn!(
                "{}: the sandbox refused a connection; to allow it: {}",
                run.id(),
                allow_command(run.vigne(), &hosts)
            );
        }
        self.services.transition(run.id(), Input::HostsRefused(hosts)).map(drop)
    }
}
