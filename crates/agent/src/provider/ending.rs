//! What a reply is worth, by how it ended.

use pinard_types::model::{ModelError, Reply, Stop};

use super::{
    failure::Context,
    formats::Call,
    partial_reply::{Ending, PartialReply},
    transport::BodyError,
};

/// The reply, if anything was paid for. Only one that came whole and was not refused keeps its text and calls.
pub(super) fn conclude(
    draft: PartialReply,
    received: Result<(), BodyError>,
    call: &Call,
    context: &Context,
    [source, prefix]: [String; 2],
) -> Result<Reply, ModelError> {
    let Context { model, server, .. } = context;
    let (usage, is_estimated) = draft.cost(call.request.estimated_tokens());
    let only_its_cost = |stop| Reply { usage, is_estimated, stop, ..Reply::default() };
    let received = match received {
        Err(BodyError::Connection(_) | BodyError::CutOff) if draft.is_whole => Ok(()),
        other => other,
    };
    let error = match (&draft.ending, received) {
        (Some(Ending::Refused(why)), _) => {
            let message = format!(
                "{model} declined to answer ({}). Asking again would not help: reword the task, or use another model",
                context.quote(why)
            );
            return Ok(only_its_cost(Stop::Refused { message }));
        }
        (Some(Ending::Error(body)), _) => context.in_body(body),
        (_, Err(broken)) => context.broken(&broken),
        _ if !draft.is_whole && draft.is_streamed => context.broken(&BodyError::CutOff),
        _ if !draft.is_whole => context.broken(&BodyError::Unreadable("it is not in this provider's format".into())),
        (Some(Ending::Malformed(why)), _) => context.broken(&BodyError::Unreadable(why.clone())),
        (Some(Ending::WindowFull), _) => {
            ModelError::Rejected { message: format!("the reply of {model} at {server} filled its context window") }
        }
        (Some(Ending::OutputLimit), _) => {
            let counted = if draft.is_output_provisional { 0 } else { draft.usage.output_tokens };
            let stop = Stop::OutputLimit { message: at_the_limit(call, counted) };
            return Ok(Reply { usage, is_estimated, stop, ..draft.into_reply(source, prefix) });
        }
        (None, _) => return Ok(Reply { usage, is_estimated, ..draft.into_reply(source, prefix) }),
    };
    let has_begun = !draft.parts.is_empty() || draft.usage.total() > 0;
    match error {
        error @ (ModelError::Misconfigured { .. } | ModelError::KeyRefused { .. }) => Err(error),
        error if has_begun || matches!(error, ModelError::Garbled { .. }) => Ok(only_its_cost(Stop::Failed { error })),
        error => Err(error),
    }
}

fn at_the_limit(call: &Call, written: u64) -> String {
    match call.dialect.output_limit {
        Some(limit) if written == 0 || written >= limit * 9 / 10 => format!(
            "the reply was cut off at the output limit of {limit} tokens; raise models.max_output_tokens, or lower \
             models.reasoning_effort"
        ),
        _ => format!(
            "the reply was cut off at the output limit, after {written} tokens. The server chose that limit: give it \
             a larger one and a larger context, and check models.max_output_tokens"
        ),
    }
}
