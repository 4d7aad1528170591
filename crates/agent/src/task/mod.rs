//! Carries one agent task to a result that passes its schema.

pub(crate) mod prompt;
pub(crate) mod result;
#[cfg(test)]
mod tests;

use async_trait::async_trait;
use pinard_api::{
    AgentWork, Attempt, Broker, Clock, Model, TaskError, TaskOutcome, TranscriptEntry,
    model::{Request, ToolCall},
};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use self::result::{ResultSchema, SUBMIT};
use crate::{Conversation, ToolError, Transcript, Turn, Workspace, tools};

const MAX_TURNS: u32 = 200;
const MAX_MISSES: u32 = 3;
/// How many replies in a row may be empty or make no sense.
const MAX_GARBLED: u32 = 5;

const CUT_OFF: &str =
    "the arguments were cut off, so nothing was done. Send less at a time: write a long file in parts";

/// The built-in agent, with all that it may use.
pub struct Agent<'a> {
    pub model: &'a dyn Model,
    pub clock: &'a dyn Clock,
    pub broker: &'a dyn Broker,
    pub workspace: &'a dyn Workspace,
}

/// One attempt at an agent task.
#[derive(Debug, Clone, Copy)]
pub struct Assignment<'a> {
    pub at: &'a Attempt,
    /// The id given to `defineTask`.
    pub id: &'a str,
    pub work: &'a AgentWork,
}

impl Agent<'_> {
    /// Works until there is a valid result. The outcome has the usage however it ends, and no snapshot.
    pub async fn run(&self, task: Assignment<'_>, cancel: &CancellationToken) -> TaskOutcome {
        let schema = match ResultSchema::new(&task.work.spec.output_schema) {
            Ok(schema) => schema,
            Err(why) => {
                return Err(TaskError::failed(format!("the outputSchema of {} is invalid: {why}", task.id))).into();
            }
        };
        let tools = [tools::definitions(), task.work.actions.clone(), vec![schema.tool()]].concat();
        let request =
            Request { model: task.work.model.clone(), system: prompt::SYSTEM.into(), messages: vec![], tools };
        let transcript = BrokerTranscript { broker: self.broker, at: task.at };
        let conversation = Conversation::new(self.model, self.clock, &transcript, request);
        let mut session = Session { agent: self, task, cancel, schema, conversation, misses: 0 };
        let result = session.run().await;
        if let Err(error) = &result {
            transcript.record(TranscriptEntry::Notice { text: error.to_string() }).await;
        }
        TaskOutcome { result, snapshot: None, usage: session.conversation.usage() }
    }
}

struct Session<'a> {
    agent: &'a Agent<'a>,
    task: Assignment<'a>,
    cancel: &'a CancellationToken,
    schema: ResultSchema,
    conversation: Conversation<'a>,
    /// Results that were invalid or missing.
    misses: u32,
}

impl Session<'_> {
    async fn run(&mut self) -> Result<Value, TaskError> {
        self.conversation.say(prompt::first_message(self.task)).await;
        let max_turns = self.task.work.spec.max_turns.unwrap_or(MAX_TURNS);
        let (id, mut garbled) = (self.task.id, 0);
        for _ in 0..max_turns {
            self.agent.broker.may_spend(self.task.at).await?;
            if let Some(text) = prompt::steering(&self.agent.broker.take_messages(self.task.at).await) {
                self.conversation.say(text).await;
            }
            let turn = self.conversation.ask(self.cancel).await?;
            garbled = if matches!(turn, Turn::Garbled(_)) { garbled + 1 } else { 0 };
            let wrong = match turn {
                Turn::Calls(calls) => match self.carry_out(&calls).await? {
                    Some(result) => return Ok(result),
                    None => continue,
                },
                Turn::Ended => {
                    let wrong = format!("the turn ended without a call of {SUBMIT}");
                    self.miss(&wrong)?;
                    wrong
                }
                Turn::Garbled(why) if garbled < MAX_GARBLED => why,
                Turn::Garbled(why) => {
                    return Err(TaskError::failed(format!(
                        "{id} got {garbled} useless replies in a row. The last time, {why}. Check that the model can \
                         call tools"
                    )));
                }
            };
            self.conversation.say(prompt::reminder(&wrong)).await;
        }
        Err(TaskError::failed(format!(
            "{id} gave no result in {max_turns} turns; raise its maxTurns, or split the task"
        )))
    }

    /// Answers all calls of a turn, also those after a result, and gives the result if one was valid.
    async fn carry_out(&mut self, calls: &[ToolCall]) -> Result<Option<Value>, TaskError> {
        let mut result = None;
        for call in calls {
            self.conversation.begin(call).await;
            if call.name != SUBMIT {
                let answer = match self.use_tool(call).await {
                    Ok(text) => Ok(text),
                    Err(ToolError::Told(why)) => Err(why),
                    Err(ToolError::Fatal(error)) => return Err(error),
                };
                self.conversation.answer(call, answer).await;
                continue;
            }
            match well_formed(call).and_then(|args| self.schema.check(args)) {
                Ok(value) => {
                    result = Some(value);
                    self.conversation.answer(call, Ok("Accepted.".into())).await;
                }
                Err(why) => {
                    self.conversation.answer(call, Err(format!("{why}\nCorrect that, and call {SUBMIT} again."))).await;
                    if result.is_none() {
                        self.miss(&why)?;
                    }
                }
            }
        }
        Ok(result)
    }

    async fn use_tool(&self, call: &ToolCall) -> Result<String, ToolError> {
        let names: Vec<_> = self.conversation.tools().iter().map(|tool| tool.name.as_str()).collect();
        if !names.contains(&call.name.as_str()) {
            return Err(ToolError::Told(format!("there is no tool {:?}; use one of: {}", call.name, names.join(", "))));
        }
        let args = well_formed(call).map_err(ToolError::Told)?;
        if let Some(answer) = tools::call(self.agent.workspace, &call.name, &args).await {
            return answer;
        }
        match self.cancel.run_until_cancelled(self.agent.broker.call(self.task.at, &call.name, args)).await {
            Some(Ok(value)) => Ok(value.to_string()),
            Some(Err(error)) => Err(ToolError::Told(error.to_string())),
            None => Err(ToolError::Fatal(TaskError::cancelled())),
        }
    }

    fn miss(&mut self, why: &str) -> Result<(), TaskError> {
        self.misses += 1;
        if self.misses < MAX_MISSES {
            return Ok(());
        }
        Err(TaskError::failed(format!(
            "{} gave no valid result in {MAX_MISSES} tries. The last time, {why}",
            self.task.id
        )))
    }
}

/// A call's arguments as an object. Some models send none, and some encode them twice.
fn well_formed(call: &ToolCall) -> Result<Value, String> {
    let args = match &call.args {
        Value::Null => Value::Object(Default::default()),
        Value::String(text) if text.trim().is_empty() => Value::Object(Default::default()),
        Value::String(text) => serde_json::from_str(text).map_err(|error| {
            if error.is_eof() { CUT_OFF.into() } else { format!("the arguments are not valid JSON ({error})") }
        })?,
        other => other.clone(),
    };
    if args.is_object() { Ok(args) } else { Err("the arguments must be a JSON object".into()) }
}

struct BrokerTranscript<'a> {
    broker: &'a dyn Broker,
    at: &'a Attempt,
}

#[async_trait]
impl Transcript for BrokerTranscript<'_> {
    async fn record(&self, entry: TranscriptEntry) {
        self.broker.record(self.at, entry).await;
    }
}
