//! Whether a model can do a task: it must answer, and with a tool call.

use std::time::Duration;

use pinard_config::{Environment, Models};
use pinard_types::{
    ModelSettings,
    action::Tool,
    model::{Message, ModelError, Reply, Request, Stop},
};
use serde_json::json;

use super::Finding;
use crate::{failure::Outcome, model, output};

const PATIENCE: Duration = Duration::from_secs(60);
const TOOL: &str = "submit_result";

pub async fn check(id: &str, models: &Models, environment: &Environment) -> Outcome<Finding> {
    model::require_key(models, environment)?;
    let service = model::connect(models, environment)?;
    let patience = patience(models.settings);
    Ok(match tokio::time::timeout(patience, service.complete(&request(id))).await {
        Ok(reply) => judge(id, reply),
        Err(_) => Finding::Failed(format!(
            "{id} gave no answer in {} s; check `models` in vignes.yaml, and any proxy. If it is only slow, raise \
             models.idle_timeout",
            patience.as_secs()
        )),
    })
}

fn patience(settings: ModelSettings) -> Duration {
    settings.idle_timeout.unwrap_or_default().max(PATIENCE)
}

fn request(id: &str) -> Request {
    let parameters = json!({"type": "object", "properties": {"ok": {"type": "boolean"}}, "required": ["ok"]});
    Request {
        model: id.to_owned(),
        system: "You work only by calling tools.".into(),
        messages: vec![Message::User {
            text: format!("Task: doctor\n\nCall the tool {TOOL} now, with ok set to true."),
        }],
        tools: vec![Tool { name: TOOL.into(), description: "Reports that tools can be called.".into(), parameters }],
    }
}

fn judge(id: &str, reply: Result<Reply, ModelError>) -> Finding {
    let error = match reply {
        Err(error) | Ok(Reply { stop: Stop::Failed { error }, .. }) => error,
        Ok(Reply { stop: Stop::Refused { message }, .. }) => return Finding::Failed(message),
        Ok(Reply { calls, .. }) if calls.iter().any(|call| call.name == TOOL && call.args.is_object()) => {
            return Finding::Ok(format!("{id} answers"));
        }
        Ok(Reply { stop: Stop::OutputLimit { message }, .. }) => {
            return Finding::Failed(format!("{id} did not call the tool that it was asked to call: {message}"));
        }
        Ok(Reply { text, calls, .. }) => {
            let did = calls.first().map_or(format!("said {text:?}"), |it| format!("sent {} {}", it.name, it.args));
            return Finding::Failed(format!(
                "{id} answers, but did not call the tool that it was asked to call (it {}). No task can end without \
                 one: set models.worker.id to a model that calls tools, or turn tool calls on in its server",
                output::brief(&did, 120)
            ));
        }
    };
    Finding::Failed(match error {
        ModelError::Misconfigured { message }
        | ModelError::KeyRefused { message }
        | ModelError::Unavailable { message, .. } => message,
        ModelError::Rejected { message } | ModelError::Garbled { message } => {
            format!("{}. If that does not pass, check `models` in vignes.yaml", message.trim_end_matches('.'))
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_model_has_a_minute_or_its_longer_idle_timeout() {
        let seconds = [None, Some(5), Some(1200)].map(|seconds| {
            patience(ModelSettings { idle_timeout: seconds.map(Duration::from_secs), ..ModelSettings::default() })
                .as_secs()
        });
        assert_eq!(seconds, [60, 60, 1200]);
    }
}
