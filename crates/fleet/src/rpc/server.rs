//! Answering calls.

use std::{convert::Infallible, sync::Arc, time::Duration};

use async_nats::{Message, Subject, Subscriber};
use async_trait::async_trait;
use futures::StreamExt;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::{sync::watch, task::JoinSet, time::Instant};

use super::{
    Answer, Ask, HOLD, VERSION,
    exchanges::{Exchanges, Next, Reply},
    frame, piece, unframe,
};
use crate::Link;

const BETWEEN_SWEEPS: Duration = Duration::from_secs(60);

/// Carries out the calls of one kind.
#[async_trait]
pub(crate) trait Handler: Send + Sync + 'static {
    type Call: DeserializeOwned + Send;
    /// In bytes.
    const LARGEST_CALL: usize;

    /// The reply, or why the call is refused.
    async fn answer(&self, subject: &str, call: Self::Call) -> Result<Value, String>;
}

/// A subscription that calls arrive on.
pub(crate) struct Server {
    link: Link,
    calls: Subscriber,
}

impl Server {
    pub async fn listen(link: &Link, subject: String) -> Result<Self, String> {
        let calls = link.client.subscribe(subject).await.map_err(|error| error.to_string())?;
        Ok(Self { link: link.clone(), calls })
    }

    /// Answers for as long as it is polled. A reply is kept until its caller has been silent for `keep`.
    pub async fn serve<H: Handler>(mut self, handler: Arc<H>, keep: Duration) -> Infallible {
        let (mut exchanges, mut tasks, mut swept) = (Exchanges::default(), JoinSet::new(), Instant::now());
        let inboxes = self.link.names.subject("inbox.");
        while let Some(Message { subject, reply, payload, .. }) = self.calls.next().await {
            while tasks.try_join_next().is_some() {}
            // Only traffic ages a call, so that none is forgotten during an outage and then carried out again.
            if swept.elapsed() >= BETWEEN_SWEEPS {
                exchanges.sweep(keep.div_duration_f32(BETWEEN_SWEEPS) as u32 + 2);
                swept = Instant::now();
            }
            // A caller could otherwise have us publish where it may not.
            let Some(inbox) = reply.filter(|inbox| inbox.starts_with(&inboxes)) else { continue };
            let next = match unframe(&payload) {
                Some((Ask { version, call, part }, bytes)) if version == VERSION => {
                    exchanges.receive((subject.to_string(), call), part, &bytes, H::LARGEST_CALL)
                }
                _ => Next::Say(Answer::Refused(format!("the other end is Pinard {VERSION}; install that version"))),
            };
            let link = self.link.clone();
            match next {
                Next::Say(answer) => tasks.spawn(async move { say(&link, inbox, &answer, &[]).await }),
                Next::Send(reply, offset) => tasks.spawn(send(link, inbox, reply, offset)),
                Next::Start(request, reply) => {
                    tasks.spawn(send(link, inbox, reply.subscribe(), 0));
                    tasks.spawn(carry_out(handler.clone(), subject, request, reply))
                }
            };
        }
        // A subscription ends only with its client, which never gives up.
        std::future::pending().await
    }
}

async fn carry_out<H: Handler>(handler: Arc<H>, subject: Subject, request: Vec<u8>, reply: watch::Sender<Reply>) {
    let answer = match serde_json::from_slice(&request) {
        Ok(call) => handler.answer(&subject, call).await,
        Err(error) => Err(format!("it cannot be read: {error}")),
    };
    reply.send_replace(Some(answer.map(|value| value.to_string().into())));
}

async fn send(link: Link, inbox: Subject, mut reply: watch::Receiver<Reply>, offset: usize) {
    let ready = tokio::time::timeout(HOLD, async { reply.wait_for(Option::is_some).await.map(|it| it.clone()) }).await;
    match ready {
        Ok(Ok(Some(Ok(bytes)))) => {
            say(&link, inbox, &Answer::Piece { total: bytes.len() }, piece(&link, &bytes, offset)).await
        }
        Ok(Ok(Some(Err(why)))) => say(&link, inbox, &Answer::Refused(why), &[]).await,
        Ok(_) => say(&link, inbox, &Answer::Refused("it crashed, which is a bug in Pinard".into()), &[]).await,
        Err(_) => say(&link, inbox, &Answer::Pending, &[]).await,
    }
}

async fn say(link: &Link, inbox: Subject, answer: &Answer, piece: &[u8]) {
    // The caller asks again.
    let _ = link.client.publish(inbox, frame(answer, piece)).await;
}
