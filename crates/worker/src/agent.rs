//! Agent tasks: the built-in agent with its tools in the sandbox, or an ACP agent.

mod external;
mod instructions;
mod oversize;
mod workspace;

use std::time::Duration;

use async_trait::async_trait;
use pinard_agent::{Agent, AgentTask, Launch};
use pinard_git::Mirror;
use pinard_types::{
    AgentWork, Attempt, Broker, Clock, Harness, Model, Task, TaskError, TaskErrorKind, TaskOutcome,
    model::{ModelError, Reply, Request},
};

use self::external::RelayPort;
use crate::{
    secrets::{Mask, MaskedModel},
    settings::User,
    task_environment::TaskEnvironment,
};

/// What an agent task needs besides its environment.
pub(crate) struct AgentContext<'a> {
    pub user: &'a User,
    pub model: &'a dyn Model,
    pub clock: &'a dyn Clock,
    pub broker: &'a dyn Broker,
    pub mask: &'a Mask,
    /// The commit to read instruction files from, if not from the worktree.
    pub instructions_at: Option<(Mirror, &'a str)>,
}

pub(crate) async fn run(
    environment: &TaskEnvironment,
    task: &Task,
    work: &AgentWork,
    timeout: Duration,
    with: AgentContext<'_>,
) -> TaskOutcome {
    let launch = match external_agent(environment, task, work, with.user).await {
        Ok(launch) => launch,
        Err(problem) => return Err(TaskError::blocked(problem)).into(),
    };
    let limited = TaskEnvironment { cancel: environment.cancel.child_token(), ..environment.clone() };
    let working = async {
        let instructions = match instructions::load(
            &limited,
            &work.instructions,
            with.instructions_at.as_ref(),
            with.broker,
            &task.at,
        )
        .await
        {
            Ok(instructions) => instructions,
            Err(error) => return Err(error).into(),
        };
        // The settings say nothing of another agent's model, or a funder's.
        let room = with.model.room().filter(|_| launch.is_none() && !work.funded);
        let work = match oversize::fit(&limited, task, AgentWork { instructions, ..work.clone() }, room).await {
            Ok(work) => work,
            Err(error) => return Err(error).into(),
        };
        let assignment = AgentTask { at: &task.at, id: &task.id, work: &work };
        if let Some((launch, relay)) = &launch {
            let outcome = Box::pin(external::run(&limited, (launch, relay), with.mask, assignment, with.broker)).await;
            return outcome.unwrap_or_else(|error| Err(error).into());
        }
        let funded = FundedModel { broker: with.broker, at: &task.at };
        let model = &MaskedModel { mask: with.mask, model: if work.funded { &funded } else { with.model } };
        let agent = Agent { model, clock: with.clock, broker: with.broker, workspace: &limited };
        agent.run(assignment, &limited.cancel).await
    };
    tokio::pin!(working);
    // Cancelled rather than dropped, so that its processes are gone and its usage is known.
    if let Ok(outcome) = tokio::time::timeout(timeout, &mut working).await {
        let is_stopped = environment.cancel.is_cancelled()
            && matches!(&outcome.result, Err(error) if matches!(error.kind, TaskErrorKind::Postponed { .. }));
        return if is_stopped { TaskOutcome { result: Err(TaskError::cancelled()), ..outcome } } else { outcome };
    }
    limited.cancel.cancel();
    let mut outcome = working.await;
    if outcome.result == Err(TaskError::cancelled()) && !environment.cancel.is_cancelled() {
        let remedy = "raise its timeout or limits.task_timeout, or split the task";
        outcome.result = Err(TaskError::failed(format!("{} timed out after {timeout:?}; {remedy}", task.id)));
    }
    outcome
}

/// None for the built-in one.
async fn external_agent(
    environment: &TaskEnvironment,
    task: &Task,
    work: &AgentWork,
    user: &User,
) -> Result<Option<(Launch, RelayPort)>, String> {
    if work.agent.harness == Harness::Builtin {
        return Ok(None);
    }
    let relay = RelayPort::open(environment)
        .await
        .map_err(|error| format!("cannot listen on loopback for the agent's requests: {error}"))?;
    let Some(mut launch) = Launch::prepare(&work.agent, &task.sandbox, &user.variables, relay.address)? else {
        return Ok(None);
    };
    // On the machine's own network, its proxy must not be asked for the relay.
    let direct =
        ["NO_PROXY", "no_proxy"].iter().find_map(|name| user.variables.get(*name)).map(|names| format!("{names},"));
    let direct = format!("{}{}", direct.unwrap_or_default(), relay.address.ip());
    launch.env.extend(["NO_PROXY", "no_proxy"].map(|name| (name.into(), direct.clone())));
    Ok(Some((launch, relay)))
}

/// A colleague's model, which the daemon knows how to reach.
struct FundedModel<'a> {
    broker: &'a dyn Broker,
    at: &'a Attempt,
}

#[async_trait]
impl Model for FundedModel<'_> {
    async fn complete(&self, request: &Request) -> Result<Reply, ModelError> {
        self.broker.complete(self.at, request).await
    }
}
