//! Making a call.

use std::time::Duration;

use async_nats::Request;
use bytes::Bytes;
use serde::{Serialize, de::DeserializeOwned};
use tokio::time::Instant;

use super::{Answer, Ask, Part, VERSION, frame, piece, unframe};
use crate::{Link, unique};

const TIME_TO_ANSWER: Duration = Duration::from_secs(15);
const PAUSE: Duration = Duration::from_millis(250);

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub(crate) enum CallError {
    #[error("{0}")]
    Refused(String),
    #[error("nobody answers")]
    Silence,
}

/// Calls whoever serves `subject`. It gives up once they have been silent for `patience`; with none, never.
pub(crate) async fn call<T: DeserializeOwned>(
    link: &Link,
    subject: &str,
    body: &impl Serialize,
    patience: Option<Duration>,
) -> Result<T, CallError> {
    let refused = |error: serde_json::Error| CallError::Refused(format!("a message cannot be read: {error}"));
    let (request, id) = (serde_json::to_vec(body).map_err(refused)?, unique());
    let (mut sent, mut reply) = (0, Vec::new());
    loop {
        let (part, bytes) = if sent < request.len() {
            (Part::Put { offset: sent, total: request.len() }, piece(link, &request, sent))
        } else {
            (Part::Get { offset: reply.len() }, &[][..])
        };
        let message = frame(&Ask { version: VERSION.into(), call: id.clone(), part }, bytes);
        let answered = insist(link, subject, message);
        let answer = match patience {
            Some(patience) => tokio::time::timeout(patience, answered).await.map_err(|_| CallError::Silence)?,
            None => answered.await,
        };
        sent += bytes.len();
        match answer {
            (Answer::Next | Answer::Pending, _) => {}
            (Answer::Unknown, _) => (sent, reply) = (0, Vec::new()),
            (Answer::Refused(why), _) => return Err(CallError::Refused(why)),
            (Answer::Piece { total }, piece) => {
                reply.extend_from_slice(&piece);
                if reply.len() >= total || piece.is_empty() {
                    return serde_json::from_slice(&reply).map_err(refused);
                }
            }
        }
    }
}

/// Sends one message until it is answered.
async fn insist(link: &Link, subject: &str, message: Bytes) -> (Answer, Bytes) {
    loop {
        link.until_up().await;
        let (began, request) = (Instant::now(), Request::new().payload(message.clone()).timeout(Some(TIME_TO_ANSWER)));
        let answer = link.on_this_connection(link.client.send_request(subject.to_owned(), request)).await;
        if let Some(answer) = answer.and_then(|answer| unframe(&answer.ok()?.payload)) {
            return answer;
        }
        tokio::time::sleep_until(began + PAUSE).await;
    }
}
