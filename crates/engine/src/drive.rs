//! Carries out what a run's turns ask for, until its process ends or only waits.

use std::sync::Arc;

use jiff::Timestamp;
use pinard_types::{Clock, ModelUsage, TaskError, TaskErrorKind, TaskOutcome, Verdict};
use tokio::{
    sync::{mpsc, oneshot},
    task::{JoinError, JoinSet},
};
use tokio_util::sync::CancellationToken;

use crate::{
    EngineError, Host, StepWork, Summary,
    pool::Pool,
    run::{Answer, Effects, Run, TurnInput},
};

/// Where a drive left its run.
#[derive(Debug, Clone, PartialEq)]
pub struct Driven {
    pub summary: Summary,
    /// Why a task was blocked or postponed. Its step has no result, and the next drive tries it again.
    pub blocked: Option<String>,
}

/// What a live drive can be told.
pub enum Message {
    InboxChanged,
    /// A drive that ends first drops the sender.
    Answer(Answer, Reply),
}

type Reply = oneshot::Sender<Result<Verdict, EngineError>>;

pub struct Drive<'a> {
    pool: &'a Pool,
    clock: &'a dyn Clock,
    host: Arc<dyn Host>,
    mailbox: mpsc::UnboundedReceiver<Message>,
    /// Fires when the running tasks are to end, and no other is to start.
    stop: CancellationToken,
    /// Fires with `stop`, and by itself when the running tasks may finish but no other is to start.
    drain: CancellationToken,
    running: JoinSet<(u64, TaskOutcome, Vec<ModelUsage>)>,
    input: TurnInput,
    /// One for each answer in `input`.
    replies: Vec<Reply>,
    blocked: Option<String>,
}

impl<'a> Drive<'a> {
    pub fn new(
        pool: &'a Pool,
        clock: &'a dyn Clock,
        host: Arc<dyn Host>,
        mailbox: mpsc::UnboundedReceiver<Message>,
        cancel: &CancellationToken,
    ) -> Self {
        let (running, input, replies, blocked) = Default::default();
        let stop = cancel.child_token();
        Self { pool, clock, host, mailbox, drain: stop.child_token(), stop, running, input, replies, blocked }
    }

    pub async fn run(mut self, run: Run) -> Result<Driven, EngineError> {
        let _stop_on_drop = self.stop.clone().drop_guard();
        let mut run = Box::new(run);
        let mut listening = false;
        loop {
            if listening && !self.drain.is_cancelled() {
                self.input.inbox = Some(self.host.inbox().await);
            }
            let (input, stopping) = (std::mem::take(&mut self.input), self.drain.is_cancelled());
            let turn = self.pool.run(move || {
                if stopping {
                    run.pause();
                }
                let effects = run.turn(input);
                Ok((run, effects))
            });
            let effects = match turn.await {
                Ok((same, Ok(effects))) => {
                    run = same;
                    effects
                }
                // The run, and so the lock, is held until the tasks have stopped.
                Ok((_run, Err(error))) => return self.abort(error).await,
                Err(error) => return self.abort(error).await,
            };
            listening = effects.listening;
            let (again, wake_at) = (effects.again, effects.wake_at);
            self.carry_out(effects).await;
            if !self.collect() && (!again || self.drain.is_cancelled()) {
                if self.running.is_empty() {
                    break;
                }
                self.wait(wake_at).await;
            }
        }
        self.mailbox.close();
        let summary = self.pool.run(move || run.close()).await?;
        Ok(Driven { blocked: self.blocked.filter(|_| summary.ending.is_none()), summary })
    }

    async fn carry_out(&mut self, effects: Effects) {
        if effects.over {
            self.stop.cancel();
        }
        effects.progress.into_iter().for_each(|progress| self.host.progress(progress));
        // Before any task starts, so that the host never sees a task at work on an event that is still queued.
        for id in &effects.taken {
            self.host.taken(id).await;
        }
        for request in effects.start.into_iter().filter(|_| !self.drain.is_cancelled()) {
            let (host, stop) = (self.host.clone(), self.stop.child_token());
            self.running.spawn(async move {
                let (step, is_agent) = (request.at.step, matches!(request.work, StepWork::Agent(_)));
                let outcome = host.perform(request, stop).await;
                (step, outcome, if is_agent { host.usage(step) } else { vec![] })
            });
        }
        for (reply, verdict) in self.replies.drain(..).zip(effects.verdicts) {
            let _ = reply.send(verdict);
        }
    }

    /// Takes in what has come already, and says whether anything had.
    fn collect(&mut self) -> bool {
        let mut any = false;
        while let Some(joined) = self.running.try_join_next() {
            self.note_outcome(joined);
            any = true;
        }
        while let Ok(message) = self.mailbox.try_recv() {
            self.note_message(message);
            any = true;
        }
        any
    }

    async fn wait(&mut self, wake_at: Option<Timestamp>) {
        let wake_at = wake_at.filter(|_| !self.drain.is_cancelled());
        tokio::select! {
            Some(joined) = self.running.join_next() => self.note_outcome(joined),
            Some(message) = self.mailbox.recv() => self.note_message(message),
            () = self.clock.sleep_until(wake_at.unwrap_or(Timestamp::MAX)), if wake_at.is_some() => {}
        }
        self.collect();
    }

    fn note_outcome(&mut self, joined: Result<(u64, TaskOutcome, Vec<ModelUsage>), JoinError>) {
        let unfinished = match joined {
            Ok((_, TaskOutcome { result: Err(error), .. }, _)) if error.kind != TaskErrorKind::Failed => error,
            Ok(finished) => return self.input.outcomes.push(finished),
            Err(crash) => TaskError::blocked(format!("a task crashed, which is a bug in Pinard: {crash}")),
        };
        if matches!(
            unfinished.kind,
            TaskErrorKind::Blocked | TaskErrorKind::KeyRefused | TaskErrorKind::Postponed { .. }
        ) {
            self.blocked.get_or_insert(unfinished.message);
        }
        match unfinished.kind {
            // What the others have spent so far would be spent again.
            TaskErrorKind::Postponed { .. } => self.drain.cancel(),
            _ => self.stop.cancel(),
        }
    }

    fn note_message(&mut self, message: Message) {
        if let Message::Answer(answer, reply) = message {
            self.input.answers.push(answer);
            self.replies.push(reply);
        }
    }

    async fn abort(mut self, error: EngineError) -> Result<Driven, EngineError> {
        self.stop.cancel();
        while self.running.join_next().await.is_some() {}
        Err(error)
    }
}
