//! Carries one agent task to a result that passes its schema.

pub(crate) mod failed_tries;
pub(crate) mod prompt;
pub(crate) mod result;
#[cfg(test)]
mod tests;

use async_trait::async_trait;
use pinard_types::{
    AgentWork, Attempt, Broker, Clock, Model, TaskError, TaskOutcome, TranscriptEntry,
    model::{Request, ToolCall},
};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use self::{
    failed_tries::FailedTries,
    result::{ResultSchema, SUBMIT},
};
use crate::{
    Answer, Conversation, EndedCall, Repeated, Repeats, ToolError, Transcript, Turn, Workspace, read_arguments, tools,
};

const MAX_TURNS: u32 = 200;
/// How many replies in a row may be empty or make no sense.
const MAX_GARBLED: u32 = 5;

/// The built-in agent, with all that it may use.
pub struct Agent<'a> {
    pub model: &'a dyn Model,
    pub clock: &'a dyn Clock,
    pub broker: &'a dyn Broker,
    pub workspace: &'a dyn Workspace,
}

/// One attempt at an agent task.
#[derive(Debug, Clone, Copy)]
pub struct AgentTask<'a> {
    pub at: &'a Attempt,
    /// The id given to `defineTask`.
    pub id: &'a str,
    pub work: &'a AgentWork,
}

impl Agent<'_> {
    /// Works until there is a valid result. The outcome has the usage however it ends, and no snapshot.
    pub async fn run(&self, task: AgentTask<'_>, cancel: &CancellationToken) -> TaskOutcome {
        let schema = match ResultSchema::new(&task.work.spec.output_schema) {
            Ok(schema) => schema,
            Err(why) => {
                return Err(TaskError::failed(format!("the outputSchema of {} is invalid: {why}", task.id))).into();
            }
        };
        let mut tools = [tools::definitions(), task.work.actions.clone(), vec![schema.tool()]].concat();
        tools.retain(|tool| !(task.work.spec.read_only && matches!(tool.name.as_str(), "write" | "edit")));
        let request =
            Request { model: task.work.model.clone(), system: prompt::SYSTEM.into(), messages: vec![], tools };
        let transcript = BrokerTranscript { broker: self.broker, at: task.at, is_funded: task.work.funded };
        let conversation = Conversation::new(self.model, self.clock, &transcript, request);
        let (failed_tries, repeats) = Default::default();
        let mut session =
            Session { agent: self, task, cancel, schema, conversation, failed_tries, repeats, has_called: false };
        let result = session.run().await;
        if let Err(error) = &result {
            transcript.record(TranscriptEntry::Notice { text: error.to_string() }).await;
        }
        TaskOutcome { result, snapshot: None, usage: session.conversation.usage() }
    }
}

struct Session<'a> {
    agent: &'a Agent<'a>,
    task: AgentTask<'a>,
    cancel: &'a CancellationToken,
    schema: ResultSchema,
    conversation: Conversation<'a>,
    failed_tries: FailedTries,
    repeats: Repeats,
    /// Whether the model has called any tool at all.
    has_called: bool,
}

impl Session<'_> {
    async fn run(&mut self) -> Result<Value, TaskError> {
        self.conversation.say(prompt::first_message(self.task)).await;
        let max_turns = self.task.work.spec.max_turns.unwrap_or(MAX_TURNS);
        let (id, mut garbled) = (self.task.id, 0);
        for number in 0..max_turns {
            self.agent.broker.may_spend(self.task.at).await?;
            if let Some(text) = prompt::steering(&self.agent.broker.take_messages(self.task.at).await) {
                self.conversation.say(text).await;
            }
            let turn = self.conversation.ask(self.cancel).await?;
            garbled = if matches!(turn, Turn::Garbled(_)) { garbled + 1 } else { 0 };
            let wrong = match turn {
                Turn::Calls(calls) => match self.carry_out(number, &calls).await? {
                    Some(result) if number + 1 == max_turns || !self.hears_of_more().await => return Ok(result),
                    _ => continue,
                },
                Turn::Ended => {
                    let wrong = format!("the turn ended without a call of {SUBMIT}");
                    self.failed_tries.count(id, &wrong).map_err(|error| self.unless_it_never_called(error))?;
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

    /// Whether a message has come while it gave its result. If so, it is asked for that again.
    async fn hears_of_more(&mut self) -> bool {
        let Some(text) = prompt::late_steering(&self.agent.broker.take_messages(self.task.at).await) else {
            return false;
        };
        self.conversation.say(text).await;
        true
    }

    /// Answers all calls of a turn, also those after a result, and gives the result if one was valid.
    async fn carry_out(&mut self, turn: u32, calls: &[ToolCall]) -> Result<Option<Value>, TaskError> {
        self.has_called = true;
        let (mut result, mut missed, mut stop) = (None, None, None);
        for call in calls {
            self.conversation.begin(call).await;
            let (mut answer, images) = Answer::split(if call.name == SUBMIT {
                match self.schema.check(&call.args) {
                    Ok(value) => {
                        result = Some(value);
                        Ok(String::from("Accepted.").into())
                    }
                    Err(why) => Err(format!("{}\nCorrect that, and call {SUBMIT} again.", missed.insert(why))),
                }
            } else {
                self.failed_tries.reset();
                match self.use_tool(call).await {
                    Ok(answer) => Ok(answer),
                    Err(ToolError::Told(why)) => Err(why),
                    Err(ToolError::Fatal(error)) => return Err(error),
                }
            });
            match self.repeats.note(turn.into(), ended(call, &answer)) {
                Some(Repeated::Warn(warning)) => {
                    let (Ok(text) | Err(text)) = &mut answer;
                    *text += &format!("\n\n{warning}");
                }
                Some(Repeated::Stop(why)) => stop = Some(why),
                None => {}
            }
            self.conversation.answer_with_images(call, answer, images).await;
        }
        match (&result, stop, missed) {
            (None, Some(why), _) => Err(TaskError::failed(format!("{} was stopped: {why}", self.task.id))),
            (None, None, Some(why)) => self.failed_tries.count(self.task.id, &why).map(|()| None),
            _ => Ok(result),
        }
    }

    async fn use_tool(&self, call: &ToolCall) -> Result<Answer, ToolError> {
        let offered = self.conversation.tools();
        let Some(tool) = offered.iter().find(|tool| tool.name == call.name) else {
            let names: Vec<_> = offered.iter().map(|tool| tool.name.as_str()).collect();
            return Err(ToolError::Told(format!("there is no tool {:?}; use one of: {}", call.name, names.join(", "))));
        };
        let args = read_arguments(tool, &call.args).map_err(ToolError::Told)?;
        if let Some(answer) = tools::call(self.agent.workspace, &call.name, &args).await {
            return answer.map(Answer::from);
        }
        match self.cancel.run_until_cancelled(self.agent.broker.call(self.task.at, &call.name, args)).await {
            Some(Ok(value)) => Ok(Answer::of_action(value)),
            Some(Err(error)) => Err(ToolError::Told(error.to_string())),
            None => Err(ToolError::Fatal(TaskError::cancelled())),
        }
    }

    /// A model that only talks has not forgotten its result: it, or its server, cannot call tools.
    fn unless_it_never_called(&self, error: TaskError) -> TaskError {
        if self.has_called {
            return error;
        }
        TaskError::failed(format!(
            "{} gave no result, because the model {} answered only in words and never called a tool, not even \
             {SUBMIT}. Use a model that can call tools, and check that its server has them switched on",
            self.task.id, self.task.work.model
        ))
    }
}

/// A command that fails is no error of the tool's. Its answer then ends in a line that says so.
fn ended<'a>(call: &'a ToolCall, answer: &'a Result<String, String>) -> EndedCall<'a> {
    let (Ok(text) | Err(text)) = answer;
    let says_so = |line: &str| line.starts_with("[exit code ") || line.starts_with("[stopped after ");
    EndedCall {
        name: &call.name,
        args: &call.args,
        answer: text,
        failed: answer.is_err() || (call.name == "bash" && text.lines().next_back().is_some_and(says_so)),
        had_effect: answer.is_ok() && !call.name.starts_with("read") && call.name != "search",
    }
}

struct BrokerTranscript<'a> {
    broker: &'a dyn Broker,
    at: &'a Attempt,
    /// Then the daemon passes on each reply, and records its cost itself.
    is_funded: bool,
}

#[async_trait]
impl Transcript for BrokerTranscript<'_> {
    async fn report_unseen_picture(&self) {
        // The transcript has a notice too, for a broker that refuses this.
        let _ = self.broker.request(self.at, pinard_types::BrokerRequest::UnseenPicture).await;
    }

    async fn record(&self, entry: TranscriptEntry) {
        if !(self.is_funded && matches!(entry, TranscriptEntry::Spent(_))) {
            self.broker.record(self.at, entry).await;
        }
    }
}
