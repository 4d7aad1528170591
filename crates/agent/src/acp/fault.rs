//! What an agent's error means for the run. The protocol has a code only for a missing login, so words must tell.

use pinard_types::{TaskError, model::UNTIL_FURTHER_NOTICE, text::bounded};

use super::{
    Exit, Launch,
    event::{Fault, Stop},
};
use crate::{provider::refusal_text::is_about_the_model, task::result::SUBMIT};

const QUOTE_LIMIT: usize = 2000;

const QUOTA: &str = "quota|usage limit|usagelimitexceeded|hit your limit|credit balance";
const BUSY: &str = "429|529|rate limit|ratelimit|too many requests|resource exhausted|overloaded|high demand";
const LOGIN: &str = "401|403|api key|unauthorized|unauthenticated|authentication|authenticate";
const OUTAGE: &str = "500|502|503|504|server error|service unavailable|stream disconnected|connection error|\
    econnreset";
const TIME_OUT: &str = "timed out|idle timeout";
const WRONG_MODEL: &str = "404|model not found|issue with the selected model|entity was not found";
const WRONG_ADDRESS: &str = "econnrefused|connectionrefused|connection refused|enotfound|fetch failed|\
    unable to connect|cannot connect";

/// The task's error for a fault. Before `is_ready` nothing was tried, so the set-up is to blame.
pub(super) fn judge(launch: &Launch, fault: &Fault, exit: &Exit, is_ready: bool) -> TaskError {
    let name = &launch.name;
    let quote = |text: &str| bounded(text.trim(), QUOTE_LIMIT);
    let cause = match fault {
        Fault::Error { wants_login: true, message } => return refused_key(launch, &quote(message)),
        Fault::Error { message, .. } => match of_the_provider(launch, &quote(message)) {
            Some(error) => return error,
            // These signs are too loose for what the model itself may have said.
            None if is_about_the_model(message) => return unknown_model(launch, &quote(message)),
            None => quote(message),
        },
        Fault::Gone => {
            let ending = exit.code.map_or("it stopped answering".into(), |code| format!("it exited with {code}"));
            if exit.stderr.trim().is_empty() { ending } else { format!("{ending}: {}", quote(&exit.stderr)) }
        }
    };
    if is_ready {
        return TaskError::failed(format!("the agent {name} broke off: {cause}"));
    }
    TaskError::blocked(format!(
        "the agent {name} did not start: {cause}\nCheck that `{}` speaks ACP, and add the folders that it needs to \
         sandbox.read_only",
        launch.argv.join(" ")
    ))
}

/// The error, if `message` tells of trouble with the model's provider.
pub(super) fn of_the_provider(launch: &Launch, message: &str) -> Option<TaskError> {
    let words: Vec<_> = message.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let words = format!(" {} ", words.join(" ").to_lowercase());
    let has = |refusal_text: &str| refusal_text.split('|').any(|sign| words.contains(&format!(" {sign} ")));
    let cause = format!("the agent {} cannot use its model: {message}", launch.name);
    if has(QUOTA) {
        Some(TaskError::postponed(cause, Some(UNTIL_FURTHER_NOTICE)))
    } else if has(BUSY) {
        Some(TaskError::postponed(cause, None))
    } else if has(LOGIN) {
        Some(refused_key(launch, message))
    } else if has(WRONG_MODEL) {
        Some(unknown_model(launch, message))
    } else if has(WRONG_ADDRESS) {
        Some(TaskError::blocked(format!("{cause}\nCheck the service's address, and that it is running")))
    } else if has(TIME_OUT) {
        Some(TaskError::timed_out(cause))
    } else {
        has(OUTAGE).then(|| TaskError::postponed(cause, None))
    }
}

/// The error of the task `id`, which the model has declined.
pub(super) fn refusal(id: &str, last_words: Option<&str>) -> TaskError {
    let said = last_words.map(|words| format!(" Its last words: {}", bounded(words.trim(), QUOTE_LIMIT)));
    TaskError::failed(format!(
        "the model refused to go on with {id}. Reword the task, or use another model.{}",
        said.unwrap_or_default()
    ))
}

/// Why a turn that ended that way has no result, and what to add for the person who can help.
pub(super) fn unfinished(stop: Stop) -> (String, &'static str) {
    match stop {
        Stop::TokenLimit => (
            "the turn was cut off at the model's limit of tokens (max_tokens)".into(),
            ". Raise the output limit in the agent's own settings, or split the task",
        ),
        Stop::RequestLimit => (
            "the turn was cut off at the agent's limit of requests (max_turn_requests)".into(),
            ". Raise that in the agent's own settings, or split the task",
        ),
        Stop::Finished | Stop::Refusal => (format!("the turn ended without a call of {SUBMIT}"), ""),
    }
}

fn refused_key(launch: &Launch, message: &str) -> TaskError {
    TaskError::key_refused(format!("the agent {} is not let in: {message}\nCheck {}", launch.name, launch.key_source))
}

fn unknown_model(launch: &Launch, message: &str) -> TaskError {
    TaskError::blocked(format!(
        "the agent {} cannot use its model: {message}\nIf that is retired or misspelt, name another in \
         models.worker.id (or in the task, the vigne's model.id or --model, if that chose it). Otherwise check the \
         service's address",
        launch.name
    ))
}
