//! What a server remembers of its calls.

use std::collections::HashMap;

use bytes::Bytes;
use tokio::sync::watch;

use super::{Answer, Part};

/// The reply's bytes, or why the call is refused; none while it is being worked out.
pub(super) type Reply = Option<Result<Bytes, String>>;

/// By subject and id.
#[derive(Default)]
pub(super) struct Exchanges(HashMap<(String, String), Exchange>);

#[derive(Default)]
struct Exchange {
    request: Vec<u8>,
    /// There once the request is whole.
    reply: Option<watch::Receiver<Reply>>,
    /// Sweeps since the caller was last heard.
    age: u32,
}

/// What to do about one message.
pub(super) enum Next {
    Say(Answer),
    /// Carry the request out, and then go on as for `Send`.
    Start(Vec<u8>, watch::Sender<Reply>),
    /// Send the reply from that offset, once there is one.
    Send(watch::Receiver<Reply>, usize),
}

impl Exchanges {
    pub fn receive(&mut self, key: (String, String), part: Part, piece: &[u8], largest: usize) -> Next {
        let exchange = match part {
            Part::Put { total, .. } if total > largest => {
                return Next::Say(Answer::Refused(format!("it has {total} bytes, and {largest} are the most")));
            }
            Part::Put { offset: 0, .. } => Some(self.0.entry(key).or_default()),
            _ => self.0.get_mut(&key),
        };
        let Some(exchange) = exchange else { return Next::Say(Answer::Unknown) };
        exchange.age = 0;
        match (part, &exchange.reply) {
            (Part::Get { offset }, Some(reply)) => Next::Send(reply.clone(), offset),
            (Part::Put { offset, total }, Some(_)) if offset.saturating_add(piece.len()) < total => {
                Next::Say(Answer::Next)
            }
            (Part::Put { .. }, Some(reply)) => Next::Send(reply.clone(), 0),
            (Part::Put { offset, total }, None) if offset <= exchange.request.len() => {
                exchange.request.truncate(offset);
                exchange.request.extend_from_slice(piece);
                if exchange.request.len() < total {
                    return Next::Say(Answer::Next);
                }
                let (sender, receiver) = watch::channel(None);
                exchange.reply = Some(receiver);
                Next::Start(std::mem::take(&mut exchange.request), sender)
            }
            (_, None) => Next::Say(Answer::Unknown),
        }
    }

    /// Forgets those that have gone unheard for more than `oldest` sweeps.
    pub fn sweep(&mut self, oldest: u32) {
        self.0.values_mut().for_each(|exchange| exchange.age += 1);
        self.0.retain(|_, exchange| exchange.age <= oldest);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn put(exchanges: &mut Exchanges, offset: usize, piece: &str) -> String {
        match exchanges.receive(Default::default(), Part::Put { offset, total: 6 }, piece.as_bytes(), 10) {
            Next::Say(answer) => format!("{answer:?}"),
            Next::Start(request, _) => format!("Start {}", String::from_utf8(request).unwrap()),
            Next::Send(_, offset) => format!("Send {offset}"),
        }
    }

    #[test]
    fn a_request_is_carried_out_once_however_often_its_pieces_come() {
        let mut exchanges = Exchanges::default();
        let pieces = [(0, "ab"), (0, "ab"), (2, "cd"), (2, "cd"), (4, "ef"), (4, "ef"), (0, "ab")];
        let said = pieces.map(|(offset, piece)| put(&mut exchanges, offset, piece));
        assert_eq!(said, ["Next", "Next", "Next", "Next", "Start abcdef", "Send 0", "Next"]);
    }

    #[test]
    fn a_server_that_missed_the_start_has_the_caller_begin_again() {
        assert_eq!(put(&mut Exchanges::default(), 2, "cd"), "Unknown");
    }

    #[test]
    fn a_call_is_forgotten_only_once_its_caller_has_been_silent() {
        let mut exchanges = Exchanges::default();
        put(&mut exchanges, 0, "abcdef");
        for _ in 0..3 {
            exchanges.sweep(1);
            assert_eq!(put(&mut exchanges, 0, "abcdef"), "Send 0");
        }
        (0..2).for_each(|_| exchanges.sweep(1));
        assert!(exchanges.0.is_empty());
    }
}
