//! Leads an ACP agent through one task.

use std::time::Duration;

use pinard_api::{TaskError, TaskOutcome, TranscriptEntry, Usage, action::Tool};
use serde_json::Value;
use tokio::{
    sync::mpsc::{UnboundedReceiver, UnboundedSender},
    time::{Instant, timeout_at},
};
use tokio_util::sync::CancellationToken;

use super::{
    AcpAgent, Exit,
    event::{Event, Fault, Order},
    fault,
    scribe::Scribe,
};
use crate::{
    Assignment,
    task::{
        prompt,
        result::{ResultSchema, SUBMIT},
    },
    text::bounded,
};

const MAX_MISSES: u32 = 3;
const ANSWER_LIMIT: usize = 50_000;
const TIME_TO_START: Duration = Duration::from_mins(2);
/// Usage comes only with the end of a turn, so an agent is given time for that after its result.
const TIME_TO_SIGN_OFF: Duration = Duration::from_mins(1);
/// The same when it is interrupted, which also lets it end its own commands.
const TIME_TO_STOP: Duration = Duration::from_secs(3);

/// What a round of calls is taken to cost if the agent does not say. Else one that always breaks off would be free.
const TOKENS_A_ROUND: u64 = 20_000;

/// Why a session is over, other than for a result.
pub(super) enum Halt {
    Task(TaskError),
    Agent(Fault),
}

pub(super) struct Session<'a> {
    agent: &'a AcpAgent<'a>,
    task: Assignment<'a>,
    schema: ResultSchema,
    scribe: Scribe,
    events: UnboundedReceiver<Event>,
    orders: UnboundedSender<Order>,
    /// Until when the agent is waited for, if not until the task is cancelled.
    deadline: Option<Instant>,
    is_ready: bool,
    /// While the agent has the turn: how many rounds of calls it had made before.
    turn: Option<u32>,
    /// Results that were invalid or missing.
    misses: u32,
    /// From an operator, for when the turn has ended.
    messages: Vec<String>,
    result: Option<Value>,
    usage: Usage,
}

impl<'a> Session<'a> {
    pub fn new(
        agent: &'a AcpAgent<'a>,
        task: Assignment<'a>,
        schema: ResultSchema,
        tools: &[Tool],
        events: UnboundedReceiver<Event>,
        orders: UnboundedSender<Order>,
    ) -> Self {
        Self {
            agent,
            task,
            schema,
            scribe: Scribe::new(tools.iter().map(|tool| tool.name.clone()).collect()),
            events,
            orders,
            deadline: Some(Instant::now() + TIME_TO_START),
            is_ready: false,
            turn: None,
            misses: 0,
            messages: vec![],
            result: None,
            usage: Usage::default(),
        }
    }

    /// Returns when there is no more use for the agent.
    pub async fn lead(&mut self, cancel: &CancellationToken) -> Result<Value, Halt> {
        let ending = loop {
            let event = match cancel.run_until_cancelled(self.next_event()).await {
                Some(event) => event,
                None => break Err(Halt::Task(TaskError::cancelled())),
            };
            if let Some(ending) = self.take(event, cancel).await.transpose() {
                break ending;
            }
        };
        self.interrupt().await;
        self.result.take().map_or(ending, Ok)
    }

    /// The outcome, now that the agent's process is gone.
    pub async fn conclude(mut self, ending: Result<Value, Halt>, exit: Result<Exit, TaskError>) -> TaskOutcome {
        self.end_turn(None).await;
        let result = ending.map_err(|halt| match (halt, exit) {
            (Halt::Task(error), _) | (_, Err(error)) => error,
            (Halt::Agent(fault), Ok(exit)) => fault::judge(self.agent.launch, &fault, &exit, self.is_ready),
        });
        if let Err(error) = &result {
            self.record(TranscriptEntry::Notice { text: error.to_string() }).await;
        }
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
    async fn take(&mut self, event: Event, cancel: &CancellationToken) -> Result<Option<Value>, Halt> {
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
                self.heed_messages().await;
            }
            Event::Call { name, args, reply } => {
                self.record(TranscriptEntry::ToolCall { name: name.clone(), args: args.clone() }).await;
                let answer = self.carry_out(&name, args, cancel).await;
                let (Ok(text) | Err(text)) = answer.clone();
                self.record(TranscriptEntry::ToolResult { name: name.clone(), text, is_error: answer.is_err() }).await;
                if let (Err(why), SUBMIT, None) = (&answer, name.as_str(), &self.result) {
                    self.miss(why.rsplit_once('\n').map_or(why, |(why, _remedy)| why))?;
                }
                let _ = reply.send(answer);
            }
            Event::TurnEnded { is_refusal, usage } => {
                let did_nothing = self.turn == Some(self.scribe.rounds) && usage.is_none_or(|it| it.total() == 0);
                let last_words = self.end_turn(usage).await;
                if self.result.is_some() {
                    return Ok(self.result.take());
                }
                match prompt::steering(&std::mem::take(&mut self.messages)) {
                    Some(text) => self.say(text).await,
                    None => self.remind(is_refusal, last_words.filter(|_| did_nothing)).await?,
                }
            }
            Event::Broke(fault) => return Err(Halt::Agent(fault)),
        }
        Ok(None)
    }

    /// The protocol has no way to speak during a turn, so a message ends the turn and begins the next.
    async fn heed_messages(&mut self) {
        if self.result.is_none() && self.messages.is_empty() {
            self.messages = self.agent.broker.take_messages(self.task.at).await;
            if !self.messages.is_empty() {
                // If the agent is gone, an event says so.
                let _ = self.orders.send(Order::EndTurn);
            }
        }
    }

    /// `excuse` is all that a turn brought. Some agents tell of a provider's error that way, as if the model had spoken.
    async fn remind(&mut self, is_refusal: bool, excuse: Option<String>) -> Result<(), Halt> {
        if is_refusal {
            let message = format!("the model refused to go on with {}; see its transcript", self.task.id);
            return Err(Halt::Task(TaskError::failed(message)));
        }
        if let Some(error) = excuse.and_then(|excuse| fault::of_the_provider(self.agent.launch, excuse.trim())) {
            return Err(Halt::Task(error));
        }
        let wrong = format!("the turn ended without a call of {SUBMIT}");
        self.miss(&wrong)?;
        self.agent.broker.may_spend(self.task.at).await.map_err(Halt::Task)?;
        self.say(prompt::reminder(&wrong)).await;
        Ok(())
    }

    async fn carry_out(&mut self, name: &str, args: Value, cancel: &CancellationToken) -> Result<String, String> {
        if self.result.is_some() {
            return Err("the task has its result already; end your turn".into());
        }
        if name == SUBMIT {
            let checked = self.schema.check(args);
            self.result = Some(checked.map_err(|why| format!("{why}\nCorrect that, and call {SUBMIT} again."))?);
            self.deadline = Some(Instant::now() + TIME_TO_SIGN_OFF);
            return Ok("Accepted. The task is done: change nothing more, and end your turn.".into());
        }
        match cancel.run_until_cancelled(self.agent.broker.call(self.task.at, name, args)).await {
            Some(Ok(value)) => Ok(bounded(&value.to_string(), ANSWER_LIMIT)),
            Some(Err(error)) => Err(error.to_string()),
            None => Err(TaskError::cancelled().message),
        }
    }

    /// Asks the agent to end its turn, if it has one, and hears it out for a moment.
    async fn interrupt(&mut self) {
        if self.turn.is_none() || self.orders.send(Order::EndTurn).is_err() {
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
        self.turn = Some(self.scribe.rounds);
        // If the agent is gone, an event says so.
        let _ = self.orders.send(Order::Prompt(text));
    }

    async fn write_down(&mut self, event: Event) {
        match event {
            Event::Said(piece) => self.scribe.hear(&piece),
            Event::Tool(news) => {
                self.flush().await;
                for entry in self.scribe.note(news) {
                    self.record(entry).await;
                }
            }
            _ => {}
        }
    }

    /// Gives the turn's last words.
    async fn end_turn(&mut self, usage: Option<Usage>) -> Option<String> {
        let rounds = self.turn.take().map_or(0, |before| self.scribe.rounds - before);
        let estimate = Usage::new(u64::from(rounds) * TOKENS_A_ROUND, 0);
        let usage = usage.filter(|usage| usage.total() > 0).unwrap_or(estimate);
        let last_words = self.flush().await;
        let spent = (usage.total() > 0).then_some(TranscriptEntry::Spent { usage });
        self.usage += usage;
        for entry in self.scribe.end_turn().into_iter().chain(spent) {
            self.record(entry).await;
        }
        last_words
    }

    /// Writes down what was said so far, and gives it.
    async fn flush(&mut self) -> Option<String> {
        let text = self.scribe.take_said()?;
        self.agent.broker.record(self.task.at, TranscriptEntry::Said { text: text.clone() }).await;
        Some(text)
    }

    async fn record(&mut self, entry: TranscriptEntry) {
        self.flush().await;
        self.agent.broker.record(self.task.at, entry).await;
    }

    fn check_turns(&self) -> Result<(), Halt> {
        match self.task.work.spec.max_turns {
            Some(most) if self.scribe.rounds > most => Err(Halt::Task(TaskError::failed(format!(
                "{} gave no result in {most} turns; raise its maxTurns, or split the task",
                self.task.id
            )))),
            _ => Ok(()),
        }
    }

    fn miss(&mut self, why: &str) -> Result<(), Halt> {
        self.misses += 1;
        if self.misses < MAX_MISSES {
            return Ok(());
        }
        let message = format!("{} gave no valid result in {MAX_MISSES} tries. The last time, {why}", self.task.id);
        Err(Halt::Task(TaskError::failed(message)))
    }
}
