//! The protocol itself. No other module but `usage` knows its types.

use std::path::Path;

use agent_client_protocol::{
    Agent, ByteStreams, Client, Error, ErrorCode, is_connection_terminated, is_incoming_transport_closed,
    on_receive_notification, on_receive_request,
    schema::ProtocolVersion,
    v1::{ConnectionTo, schema as acp},
};
use serde_json::Value;
use tokio::{
    io::DuplexStream,
    sync::mpsc::{UnboundedReceiver, UnboundedSender},
};
use tokio_util::compat::{TokioAsyncReadCompatExt, TokioAsyncWriteCompatExt};

use super::{
    McpCommand,
    event::{AgentCommand, Event, Fault, Kind, Progress, Stop, ToolUpdate},
    usage::Report,
};
use crate::mcp::SERVER;

/// What a session starts with.
pub(super) struct SessionSetup<'a> {
    pub dir: &'a Path,
    pub mcp: &'a McpCommand,
    /// The mode to switch to, if the agent has it.
    pub mode: Option<&'a str>,
}

/// Opens a session, carries out the commands, and passes on what the agent does.
pub(super) async fn speak(
    line: DuplexStream,
    setup: SessionSetup<'_>,
    commands: UnboundedReceiver<AgentCommand>,
    events: &UnboundedSender<Event>,
) {
    let (input, output) = tokio::io::split(line);
    let updates = events.clone();
    let client = Client
        .v1()
        .on_receive_notification(
            async move |notification: acp::SessionNotification, _| {
                if let Some(event) = event(notification.update) {
                    let _ = updates.send(event);
                }
                Ok(())
            },
            on_receive_notification!(),
        )
        .on_receive_request(
            async move |request: acp::RequestPermissionRequest, responder, _| {
                responder.respond(acp::RequestPermissionResponse::new(permit(&request.options)))
            },
            on_receive_request!(),
        );
    let transport = ByteStreams::new(output.compat_write(), input.compat());
    let spoken = client.connect_with(transport, |agent: ConnectionTo<Agent>| async move {
        let session = open(&agent, setup).await?;
        let _ = events.send(Event::Ready);
        run_commands(&agent, &session, commands, events).await
    });
    let _ = events.send(Event::Broke(spoken.await.err().map_or(Fault::Gone, fault)));
}

async fn open(
    agent: &ConnectionTo<Agent>,
    SessionSetup { dir, mcp, mode }: SessionSetup<'_>,
) -> Result<acp::SessionId, Error> {
    let us = acp::Implementation::new(SERVER, env!("CARGO_PKG_VERSION"));
    agent.send_request(acp::InitializeRequest::new(ProtocolVersion::V1).client_info(us)).block_task().await?;
    let env = mcp.env.iter().map(|(name, value)| acp::EnvVariable::new(name, value)).collect();
    let server = acp::McpServerStdio::new(SERVER, &mcp.program).args(mcp.args.clone()).env(env);
    let request = acp::NewSessionRequest::new(dir).mcp_servers(vec![acp::McpServer::Stdio(server)]);
    let session = agent.send_request(request).block_task().await?;
    let mut offered = session.modes.into_iter().flat_map(|modes| modes.available_modes);
    if let Some(wanted) = offered.find(|it| Some(&*it.id.0) == mode) {
        agent.send_request(acp::SetSessionModeRequest::new(session.session_id.clone(), wanted.id)).block_task().await?;
    }
    Ok(session.session_id)
}

async fn run_commands(
    agent: &ConnectionTo<Agent>,
    session: &acp::SessionId,
    mut commands: UnboundedReceiver<AgentCommand>,
    events: &UnboundedSender<Event>,
) -> Result<(), Error> {
    while let Some(command) = commands.recv().await {
        let AgentCommand::Prompt(text) = command else { continue };
        let prompt = vec![acp::ContentBlock::Text(acp::TextContent::new(text))];
        let turn = agent.send_request(acp::PromptRequest::new(session.clone(), prompt)).block_task();
        tokio::pin!(turn);
        let ended = loop {
            tokio::select! {
                ended = &mut turn => break ended?,
                Some(AgentCommand::EndTurn) = commands.recv() => {
                    agent.send_notification(acp::CancelNotification::new(session.clone()))?;
                }
            }
        };
        let stop = match ended.stop_reason {
            acp::StopReason::Refusal => Stop::Refusal,
            acp::StopReason::MaxTokens => Stop::TokenLimit,
            acp::StopReason::MaxTurnRequests => Stop::RequestLimit,
            _ => Stop::Finished,
        };
        let _ = events.send(Event::TurnEnded { stop, usage: Report::of(&ended) });
    }
    Ok(())
}

/// Everything is allowed, since the sandbox is the boundary. An option's id and place differ from agent to agent.
fn permit(options: &[acp::PermissionOption]) -> acp::RequestPermissionOutcome {
    let kinds = [acp::PermissionOptionKind::AllowOnce, acp::PermissionOptionKind::AllowAlways];
    match kinds.iter().find_map(|kind| options.iter().find(|option| option.kind == *kind)) {
        Some(option) => {
            acp::RequestPermissionOutcome::Selected(acp::SelectedPermissionOutcome::new(option.option_id.clone()))
        }
        None => acp::RequestPermissionOutcome::Cancelled,
    }
}

fn event(update: acp::SessionUpdate) -> Option<Event> {
    match update {
        acp::SessionUpdate::AgentMessageChunk(chunk) => text(chunk.content).map(Event::Said),
        acp::SessionUpdate::ToolCall(call) => Some(Event::Tool(tool_update(call.into()))),
        acp::SessionUpdate::ToolCallUpdate(update) => Some(Event::Tool(tool_update(update))),
        _ => None,
    }
}

fn tool_update(acp::ToolCallUpdate { tool_call_id, fields, meta, .. }: acp::ToolCallUpdate) -> ToolUpdate {
    let shown = fields.content.into_iter().flatten().filter_map(|content| match content {
        acp::ToolCallContent::Content(content) => text(content.content),
        acp::ToolCallContent::Diff(diff) => Some(format!("{}:\n{}", diff.path.display(), diff.new_text)),
        _ => None,
    });
    let shown = Some(shown.collect::<Vec<_>>().join("\n")).filter(|shown| !shown.is_empty());
    ToolUpdate {
        id: tool_call_id.to_string(),
        name: fields.name,
        title: fields.title,
        args: fields.raw_input,
        output: shown.or(fields.raw_output.map(plain)),
        // Codex sends a command's output nowhere else.
        more_output: meta.and_then(|meta| Some(meta.get("terminal_output_delta")?["data"].as_str()?.to_owned())),
        kind: fields.kind.map(|kind| match kind {
            acp::ToolKind::Read | acp::ToolKind::Search | acp::ToolKind::Fetch | acp::ToolKind::Think => Kind::Reads,
            acp::ToolKind::Edit | acp::ToolKind::Delete | acp::ToolKind::Move => Kind::Edits,
            _ => Kind::Other,
        }),
        progress: match fields.status {
            Some(acp::ToolCallStatus::InProgress) => Progress::Running,
            Some(acp::ToolCallStatus::Completed) => Progress::Done,
            Some(acp::ToolCallStatus::Failed) => Progress::Failed,
            _ => Progress::Announced,
        },
    }
}

fn text(block: acp::ContentBlock) -> Option<String> {
    if let acp::ContentBlock::Text(content) = block { Some(content.text) } else { None }
}

fn plain(value: Value) -> String {
    if let Value::String(text) = value { text } else { value.to_string() }
}

fn fault(error: Error) -> Fault {
    if is_incoming_transport_closed(&error) || is_connection_terminated(&error) {
        return Fault::Gone;
    }
    // Some agents put an HTTP status where the protocol has its own codes.
    let status = Some(error.code.value()).filter(|code| (400..600).contains(code));
    let parts = [status.map(|status| format!("status {status}")), Some(error.message), error.data.map(plain)];
    let message = parts.into_iter().flatten().collect::<Vec<_>>().join(": ");
    Fault::Error { wants_login: error.code == ErrorCode::AUTH_REQUIRED, message }
}
