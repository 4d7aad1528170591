//! A first message that would crowd the model's context is cut, and left whole in the private home.

use pinard_agent::{AgentTask, first_message, first_message_limit, shortened};
use pinard_sandbox::Command;
use pinard_types::{AgentWork, Task, TaskError};

use crate::task_environment::TaskEnvironment;

const SAVE: &str = r#"mkdir -p "$HOME/.pinard" && cat >"$HOME/.pinard/$1""#;

pub(super) async fn fit(
    environment: &TaskEnvironment,
    task: &Task,
    work: AgentWork,
    room: Option<u64>,
) -> Result<AgentWork, TaskError> {
    let whole = first_message(AgentTask { at: &task.at, id: &task.id, work: &work });
    let limit = first_message_limit(room);
    if whole.len() <= limit {
        return Ok(work);
    }
    let name = format!("step-{}.md", task.at.step);
    environment
        .require(
            "save the prompt in the private home",
            Command { stdin: Some(whole.into()), ..environment.script(SAVE, &[&name]) },
        )
        .await?;
    Ok(shortened(work, limit, &format!("$HOME/.pinard/{name}")))
}
