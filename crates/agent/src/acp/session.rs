//! Leads an ACP agent through one task.

use std::time::Duration;

use pinard_types::{TaskError, TaskOutcome, TranscriptEntry, Usage, action::Tool, text::bounded};
use serde_json::Value;
use tokio::{
    sync::mpsc::{UnboundedReceiver, UnboundedSender},
    time::{Instant, timeout_at},
};
use tokio_util::sync::CancellationToken;

use super::{
    AcpAgent, Exit,
    event::{AgentCommand, Event, Fault, Stop},
    fault,
    relay::Meter,
    transcript_writer::TranscriptWriter,
    usage::Report,
};
use crate::{
    AgentTask, Answer, EndedCall, Repeated, Repeats, read_arguments,
    task::{
        failed_tries::FailedTries,
        prompt,
        result::{ResultSchema, SUBMIT},
    },
};

/// For an agent that makes some call in each turn, and so has no misses in a row, yet never gives a result.
const MOST_REMINDERS: u32 = 50;
const ANSWER_LIMIT: usize = 50_000;
const TIME_TO_START: Duration = Duration::from_mins(2);
/// Usage comes only with the end of a turn, so an agent is given time for that after its result.
const TIME_TO_SIGN_OFF: Duration = Duration::from_mins(1);
/// The same when it is interrupted, which also lets it end its own commands.
const TIME_TO_STOP: Duration = Duration::from_secs(3);

/// Why a session is over, other than for a result.
pub(super) enum SessionError {
    Task(TaskError),
    Agent(Fault),
}

pub(super) struct Session<'a> {
    agent: &'a AcpAgent<'a>,
    task: AgentTask<'a>,
    meter: &'a Meter,
    schema: ResultSchema,
    writer: TranscriptWriter,
    events: UnboundedReceiver<Event>,
    commands: UnboundedSender<AgentCommand>,
    /// Until when the agent is waited for, if not until the task is cancelled.
    deadline: Option<Instant>,
    is_ready: bool,
    /// While the agent has the turn: how many rounds of calls it had made before.
    turn: Option<u32>,
    tools: Vec<Tool>,
    failed_tries: FailedTries,
    reminders: u32,
    repeats: Repeats,
    /// How many calls have ended. The protocol does not show which of them one reply of the model held.
    calls: u64,
    /// Of a call that keeps failing, for when the turn has ended.
    warning: Option<String>,
    /// From an operator, for when the turn has ended.
    messages: Vec<String>,
    result: Option<Value>,
    usage: Usage,
}

impl<'a> Session<'a> {
    pub fn new(
        agent: &'a AcpAgent<'a>,
        task: AgentTask<'a>,
        meter: &'a Meter,
        schema: ResultSchema,
        tools: &[Tool],
        events: UnboundedReceiver<Event>,
        commands: UnboundedSender<AgentCommand>,
    ) -> Self {
        Self {
            agent,
            task,
            meter,
            schema,
            writer: TranscriptWriter::new(tools.iter().map(|tool| tool.name.clone()).collect()),
            events,
            commands,
            deadline: Some(Instant::now() + TIME_TO_START),
            is_ready: false,
            turn: None,
            tools: tools.to_vec(),
            failed_tries: FailedTries::default(),
            reminders: 0,
            repeats: Repeats::default(),
            calls: 0,
            warning: None,
            messages: vec![],
            result: None,
            usage: Usage::default(),
        }
    }

    /// Returns when there is no more use for the agent.
    pub async fn lead(&mut self, cancel: &CancellationToken) -> Result<Value, SessionError> {
        let ending = loop {
            let event = match cancel.run_until_cancelled(self.next_event()).await {
                Some(event) => event,
                None => break Err(SessionError::Task(TaskError::cancelled())),
            };
            if let Some(ending) = self.take(event, cancel).await.transpose() {
                break ending;
            }
        };
        self.interrupt().await;
        self.result.take().map_or(ending, Ok)
    }

    /// The outcome, now that the agent's process is gone.
    pub async fn conclude(mut self, ending: Result<Value, SessionError>, exit: Result<Exit, TaskError>) -> TaskOutcome {
        self.end_turn(Report::default()).await;
        let result = ending.map_err(|error| match (error, exit) {
            (SessionError::Task(error), _) | (_, Err(error)) => error,
            (SessionError::Agent(fault), Ok(exit)) => fault::judge(self.agent.launch, &fault, &exit, self.is_ready),
        });
        if let Err(error) = &result {
            self.record(TranscriptEntry::Notice { text: error.to_string() }).await;
        }
        self.usage += self.meter.usage();
        TaskOutcome { result, snapshot: None, usage: self.usage }
    }

    async fn next_event(&mut self) -> Event {
        let event = match self.deadline {
            Some(deadline) if deadline <= Instant::now() => None,
            Some(deadline) => timeout_at(deadline, self.events.recv()).await.ok().flatten(),
            None => self.events.recv().await,
        };
        event.unwrap_or(Event::Broke(Fault::Gone))
    }

    /// Gives the result once the turn that brought it has ended.
    async fn take(&mut self, event: Event, cancel: &CancellationToken) -> Result<Option<Value>, SessionError> {
        match event {
            Event::Ready => {
                (self.is_ready, self.deadline) = (true, None);
                let steering = prompt::steering(&self.agent.broker.take_messages(self.task.at).await);
                let parts = [prompt::SYSTEM.into(), prompt::first_message(self.task)].into_iter().chain(steering);
                self.say(parts.collect::<Vec<_>>().join("\n\n")).await;
            }
            Event::Said(_) => self.write_down(event).await,
            Event::Tool(_) => {
                self.write_down(event).await;
                self.check_turns()?;
                self.check_own_call()?;
                self.heed_messages().await;
            }
            Event::Call { name, args, reply } => _ = reply.send(self.answer(name, args, cancel).await?),
            Event::TurnEnded { stop, usage } => {
                let did_nothing = self.turn == Some(self.writer.rounds) && usage.is_empty();
                let last_words = self.end_turn(usage).await;
                if let Some(result) = self.result.take() {
                    self.messages.extend(self.agent.broker.take_messages(self.task.at).await);
                    let Some(text) = prompt::late_steering(&std::mem::take(&mut self.messages)) else {
                        return Ok(Some(result));
                    };
                    self.deadline = None;
                    self.say(text).await;
                    return Ok(None);
                }
                if stop == Stop::Refusal {
                    return Err(SessionError::Task(fault::refusal(self.task.id, last_words.as_deref())));
                }
                let steering = prompt::steering(&std::mem::take(&mut self.messages));
                let messages: Vec<_> = self.warning.take().into_iter().chain(steering).collect();
                if messages.is_empty() {
                    self.remind(stop, last_words.filter(|_| did_nothing)).await?;
                } else {
                    self.say(messages.join("\n\n")).await;
                }
            }
            Event::Halted(error) => return Err(SessionError::Task(error)),
            Event::Broke(fault) => return Err(SessionError::Agent(fault)),
        }
        Ok(None)
    }

    /// The protocol has no way to speak during a turn, so a message ends the turn and begins the next.
    async fn heed_messages(&mut self) {
        if self.result.is_none() && self.messages.is_empty() {
            self.messages = self.agent.broker.take_messages(self.task.at).await;
            if !self.messages.is_empty() {
                // If the agent is gone, an event says so.
                let _ = self.commands.send(AgentCommand::EndTurn);
            }
        }
    }

    /// An agent's own tool has no answer of ours to carry a warning, so that ends the turn too.
    fn check_own_call(&mut self) -> Result<(), SessionError> {
        let Some(call) = self.writer.take_ended().filter(|_| self.result.is_none()) else { return Ok(()) };
        if !call.name.contains(SUBMIT) {
            self.failed_tries.reset();
        }
        self.calls += 1;
        let repeated = call.count(&mut self.repeats, self.calls);
        if let Some(warning) = self.unless_stopped(repeated)?
            && self.warning.replace(warning).is_none()
        {
            // If the agent is gone, an event says so.
            let _ = self.commands.send(AgentCommand::EndTurn);
        }
        Ok(())
    }

    /// The warning to pass on, if there is one.
    fn unless_stopped(&self, repeated: Option<Repeated>) -> Result<Option<String>, SessionError> {
        match repeated {
            Some(Repeated::Stop(why)) => {
                Err(SessionError::Task(TaskError::failed(format!("{} was stopped: {why}", self.task.id))))
            }
            Some(Repeated::Warn(warning)) => Ok(Some(warning)),
            None => Ok(None),
        }
    }

    /// `excuse` is all that a turn brought. Some agents tell of a provider's error that way, as if the model had spoken.
    async fn remind(&mut self, stop: Stop, excuse: Option<String>) -> Result<(), SessionError> {
        let excuse = excuse.filter(|_| stop == Stop::Finished);
        if let Some(error) = excuse.and_then(|excuse| fault::of_the_provider(self.agent.launch, excuse.trim())) {
            return Err(SessionError::Task(error));
        }
        let (wrong, remedy) = fault::unfinished(stop);
        self.failed_tries.count(self.task.id, &format!("{wrong}{remedy}")).map_err(SessionError::Task)?;
        self.reminders += 1;
        if self.reminders > MOST_REMINDERS {
            let message = format!("{} gave no result after {MOST_REMINDERS} reminders: {wrong}{remedy}", self.task.id);
            return Err(SessionError::Task(TaskError::failed(message)));
        }
        self.agent.broker.may_spend(self.task.at).await.map_err(SessionError::Task)?;
        self.say(prompt::reminder(&wrong)).await;
        Ok(())
    }

    /// Carries out a call of one of our tools, and gives what the agent is told.
    async fn answer(
        &mut self,
        name: String,
        args: Value,
        cancel: &CancellationToken,
    ) -> Result<Result<Answer, String>, SessionError> {
        self.record(TranscriptEntry::ToolCall { name: name.clone(), args: args.clone() }).await;
        let (mut answer, images) = Answer::split(self.carry_out(&name, &args, cancel).await);
        let (failed, Ok(text) | Err(text)) = (answer.is_err(), &mut answer);
        let mut verdict = Ok(None);
        if self.result.is_none() {
            self.calls += 1;
            let call = EndedCall { name: &name, args: &args, answer: text, failed, had_effect: !failed };
            let repeated = self.repeats.note(self.calls, call);
            let missed = if name == SUBMIT {
                self.failed_tries.count(self.task.id, text.rsplit_once('\n').map_or(text, |(why, _remedy)| why))
            } else {
                self.failed_tries.reset();
                Ok(())
            };
            verdict = missed.map_err(SessionError::Task).and(self.unless_stopped(repeated));
        }
        if let Ok(Some(warning)) = &verdict {
            *text += &format!("\n\n{warning}");
        }
        self.record(TranscriptEntry::ToolResult { name, text: text.clone(), is_error: failed }).await;
        verdict.map(|_| answer.map(|text| Answer { text, images }))
    }

    async fn carry_out(&mut self, name: &str, args: &Value, cancel: &CancellationToken) -> Result<Answer, String> {
        if self.result.is_some() {
            return Err("the task has its result already; end your turn".into());
        }
        if name == SUBMIT {
            let checked = self.schema.check(args);
            self.result = Some(checked.map_err(|why| format!("{why}\nCorrect that, and call {SUBMIT} again."))?);
            self.deadline = Some(Instant::now() + TIME_TO_SIGN_OFF);
            return Ok(String::from("Accepted. The task is done: change nothing more, and end your turn.").into());
        }
        let tool = self.tools.iter().find(|tool| tool.name == name).ok_or(format!("there is no tool {name:?}"))?;
        let args = read_arguments(tool, args)?;
        match cancel.run_until_cancelled(self.agent.broker.call(self.task.at, name, args)).await {
            Some(Ok(value)) => {
                let answer = Answer::of_action(value);
                Ok(Answer { text: bounded(&answer.text, ANSWER_LIMIT), ..answer })
            }
            Some(Err(error)) => Err(error.to_string()),
            None => Err(TaskError::cancelled().message),
        }
    }

    /// Asks the agent to end its turn, if it has one, and hears it out for a moment.
    async fn interrupt(&mut self) {
        if self.turn.is_none() || self.commands.send(AgentCommand::EndTurn).is_err() {
            return;
        }
        self.deadline = Some(Instant::now() + TIME_TO_STOP);
        loop {
            match self.next_event().await {
                Event::TurnEnded { usage, .. } => return drop(self.end_turn(usage).await),
                Event::Broke(_) => return,
                event => self.write_down(event).await,
            }
        }
    }

    async fn say(&mut self, text: String) {
        self.record(TranscriptEntry::Prompt { text: text.clone() }).await;
        self.turn = Some(self.writer.rounds);
        // If the agent is gone, an event says so.
        let _ = self.commands.send(AgentCommand::Prompt(text));
    }

    async fn write_down(&mut self, event: Event) {
        match event {
            Event::Said(piece) => self.writer.hear(&piece),
            Event::Tool(update) => {
                self.flush().await;
                for entry in self.writer.note(update) {
                    self.record(entry).await;
                }
            }
            _ => {}
        }
    }

    /// Gives the turn's last words.
    async fn end_turn(&mut self, report: Report) -> Option<String> {
        let rounds = self.turn.take().map_or(0, |before| self.writer.rounds - before);
        let calls =
            if self.meter.is_used() { vec![] } else { report.calls(self.agent.launch.model.as_deref(), rounds) };
        calls.iter().for_each(|call| self.usage += call.usage);
        let last_words = self.flush().await;
        for entry in self.writer.end_turn().into_iter().chain(calls.into_iter().map(TranscriptEntry::Spent)) {
            self.record(entry).await;
        }
        last_words
    }

    /// Writes down what was said so far, and gives it.
    async fn flush(&mut self) -> Option<String> {
        let text = self.writer.take_said()?;
        self.agent.broker.record(self.task.at, TranscriptEntry::Said { text: text.clone() }).await;
        Some(text)
    }

    async fn record(&mut self, entry: TranscriptEntry) {
        self.flush().await;
        self.agent.broker.record(self.task.at, entry).await;
    }

    fn check_turns(&self) -> Result<(), SessionError> {
        match self.task.work.spec.max_turns {
            Some(most) if self.writer.rounds > most => Err(SessionError::Task(TaskError::failed(format!(
                "{} gave no result in {most} turns; raise its maxTurns, or split the task",
                self.task.id
            )))),
            _ => Ok(()),
        }
    }
}
