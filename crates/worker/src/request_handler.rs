//! Where programs in the sandbox reach the broker: a line of JSON in, and a line out, for each connection.

use std::{convert::Infallible, io, path::Path, time::Duration};

use futures::{StreamExt, stream::FuturesUnordered};
use pinard_git::Mirror;
use pinard_types::{ActionError, Attempt, Branches, Broker, BrokerRequest};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::UnixStream,
};

use crate::listener::{self, Listener};

pub(crate) const SOCKET: &str = "broker";
const LARGEST_REQUEST: u64 = 4 << 20;
const MOST_CONNECTIONS: usize = 8;

/// What a program asks for.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    Action { name: String, args: Value },
    BrokerRequest(BrokerRequest),
}

/// From inside a task: asks the broker.
pub async fn ask(sockets: &Path, request: &Request) -> Result<Value, ActionError> {
    let exchange = async {
        let mut stream = listener::connect(sockets, SOCKET).await?;
        send(&mut stream, request).await?;
        let mut reply = Vec::new();
        stream.read_to_end(&mut reply).await?;
        Ok::<_, io::Error>(serde_json::from_slice(&reply)?)
    };
    exchange
        .await
        .map_err(|error| ActionError::Failed(format!("Pinard does not answer; the task may be over ({error})")))?
}

/// Answers clients for as long as it is polled. `mirror` is the one whose published part the task reads, if it does.
pub(crate) async fn serve(
    listener: &Listener,
    at: &Attempt,
    broker: &dyn Broker,
    mirror: Option<&Mirror>,
) -> Infallible {
    let mut connections = FuturesUnordered::new();
    // Kept between rounds: dropping it would turn away a client who is just giving the secret.
    let mut next = Box::pin(listener.accept());
    loop {
        tokio::select! {
            admitted = &mut next, if connections.len() < MOST_CONNECTIONS => {
                next = Box::pin(listener.accept());
                match admitted {
                    Ok(stream) => connections.push(answer(stream, at, broker, mirror)),
                    // The process is out of descriptors.
                    Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
                }
            }
            Some(_) = connections.next() => {}
        }
    }
}

async fn answer(mut stream: UnixStream, at: &Attempt, broker: &dyn Broker, mirror: Option<&Mirror>) -> io::Result<()> {
    let mut line = Vec::new();
    BufReader::new((&mut stream).take(LARGEST_REQUEST)).read_until(b'\n', &mut line).await?;
    let reply = match serde_json::from_slice(&line) {
        Ok(Request::Action { name, args }) => broker.call(at, &name, args).await,
        Ok(Request::BrokerRequest(BrokerRequest::UnreadInstructions { .. } | BrokerRequest::RefusedHosts { .. })) => {
            Err(ActionError::Refused("only the worker itself may report that".into()))
        }
        Ok(Request::BrokerRequest(BrokerRequest::Fetch)) => fetch(at, broker, mirror).await,
        Ok(Request::BrokerRequest(request)) => broker.request(at, request).await,
        Err(error) => Err(ActionError::Invalid(format!("the request is too large or malformed: {error}"))),
    };
    send(&mut stream, &reply).await
}

async fn fetch(at: &Attempt, broker: &dyn Broker, mirror: Option<&Mirror>) -> Result<Value, ActionError> {
    let reply = broker.request(at, BrokerRequest::Fetch).await?;
    if let Some((mirror, Branches { tips, tags, .. })) = mirror.zip(Branches::deserialize(&reply).ok()) {
        let wanted = tips.into_values().chain(tags.into_values()).collect();
        mirror.publish(&wanted).await.map_err(|error| ActionError::Failed(error.to_string()))?;
    }
    Ok(reply)
}

async fn send(stream: &mut UnixStream, message: &impl Serialize) -> io::Result<()> {
    stream.write_all((serde_json::to_string(message)? + "\n").as_bytes()).await
}
