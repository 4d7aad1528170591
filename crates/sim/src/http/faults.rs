//! Making chosen requests go wrong.

use axum::http::StatusCode;
use serde_json::{Value, json};

use crate::observed::Observed;
use crate::wire::{Reply, Request};
use crate::{Latch, glob};

/// A reply that takes the place of GitLab's.
#[derive(Clone)]
pub struct CannedReply(Reply);

impl CannedReply {
    /// With GitLab's usual body: `{"message": "503 Service Unavailable"}`, or `Retry later` for 429.
    pub fn status(status: u16) -> Self {
        Self(if status == 429 {
            Reply::text(status, "Retry later\n")
        } else {
            Reply::json(status, &json!({ "message": title(status) }))
        })
    }

    /// With this JSON body.
    pub fn json(self, body: Value) -> Self {
        self.with_body(|status| Reply::json(status, &body))
    }

    /// With a proxy's error page as the body.
    pub fn html(self) -> Self {
        self.with_body(|status| {
            let page =
                format!("<html>\n<head><title>{0}</title></head>\n<body><h1>{0}</h1></body>\n</html>\n", title(status));
            Reply { status, headers: Vec::new(), body: page.into() }.header("content-type", "text/html")
        })
    }

    /// With a `Retry-After` header.
    pub fn retry_after(self, seconds: u64) -> Self {
        self.header("retry-after", &seconds.to_string())
    }

    /// With one more header.
    pub fn header(self, name: &str, value: &str) -> Self {
        Self(self.0.header(name, value))
    }

    fn with_body(self, body: impl FnOnce(u16) -> Reply) -> Self {
        let mut reply = body(self.0.status);
        reply.headers.extend(self.0.headers.into_iter().filter(|(name, _)| name != "content-type"));
        Self(reply)
    }

    pub(super) fn reply(&self) -> Reply {
        self.0.clone()
    }
}

impl From<u16> for CannedReply {
    fn from(status: u16) -> Self {
        Self::status(status)
    }
}

fn title(status: u16) -> String {
    StatusCode::from_u16(status).map_or_else(|_| status.to_string(), |status| status.to_string())
}

#[derive(Clone)]
pub(super) enum Effect {
    Reply(CannedReply),
    ReplaceReply(CannedReply),
    DropReply,
    CutReply,
    HangBefore,
    HangAfter,
}

/// A choice of requests, by default the next one that matches. It is armed by the method that says what goes wrong,
/// whose [`Latch`] tells when a request has met the fault, and ends the fault when released.
#[must_use = "a fault does nothing until it is told what goes wrong"]
pub struct Fault {
    faults: Faults,
    filter: Filter,
}

struct Filter {
    method: String,
    pattern: String,
    user: Option<String>,
    words: Option<String>,
    skip: usize,
    times: usize,
}

impl Fault {
    pub(crate) fn new(faults: Faults, method: &str, pattern: &str) -> Self {
        Self {
            faults,
            filter: Filter {
                method: method.to_uppercase(),
                pattern: pattern.into(),
                user: None,
                words: None,
                skip: 0,
                times: 1,
            },
        }
    }

    /// Applies to the next `count` matching requests.
    pub fn times(mut self, count: usize) -> Self {
        self.filter.times = count;
        self
    }

    /// Applies to every matching request, until its latch is released.
    pub fn always(self) -> Self {
        self.times(usize::MAX)
    }

    /// Applies only to requests with these words in their body, such as the name of a GraphQL mutation.
    pub fn containing(mut self, words: &str) -> Self {
        self.filter.words = Some(words.into());
        self
    }

    /// Lets `count` matching requests pass first.
    pub fn skip(mut self, count: usize) -> Self {
        self.filter.skip = count;
        self
    }

    /// Answers with a status or a [`CannedReply`], and does not perform the request.
    pub fn reply(self, reply: impl Into<CannedReply>) -> Latch {
        self.arm(Effect::Reply(reply.into()))
    }

    /// Performs the request, then answers with something else, as a proxy that timed out does.
    pub fn replace_reply(self, reply: impl Into<CannedReply>) -> Latch {
        self.arm(Effect::ReplaceReply(reply.into()))
    }

    /// Performs the request, then closes the connection without a word.
    pub fn drop_reply(self) -> Latch {
        self.arm(Effect::DropReply)
    }

    /// Performs the request, then closes the connection half-way through the body.
    pub fn cut_reply(self) -> Latch {
        self.arm(Effect::CutReply)
    }

    /// Holds the request, and performs it only once the latch is released.
    pub fn hang_before(self) -> Latch {
        self.arm(Effect::HangBefore)
    }

    /// Performs the request, then holds the reply until the latch is released.
    pub fn hang_after(self) -> Latch {
        self.arm(Effect::HangAfter)
    }

    fn arm(self, effect: Effect) -> Latch {
        let latch = Latch::new();
        self.faults.0.change(|armed| armed.push((self.filter, effect, latch.clone())));
        latch
    }

    pub(crate) fn by_username(mut self, username: &str) -> Self {
        self.filter.user = Some(username.into());
        self
    }
}

impl Filter {
    fn takes(&mut self, request: &Request, user: Option<&str>) -> bool {
        let applies = (self.method == "*" || self.method == request.method)
            && self.user.as_deref().is_none_or(|wanted| user == Some(wanted))
            && glob::matches(&self.pattern, &request.path)
            && self.words.as_ref().is_none_or(|words| String::from_utf8_lossy(&request.body).contains(words));
        if !applies {
            return false;
        }
        let skipped = self.skip > 0;
        *(if skipped { &mut self.skip } else { &mut self.times }) -= 1;
        !skipped
    }
}

/// The armed faults, oldest first.
#[derive(Clone)]
pub(crate) struct Faults(Observed<Vec<(Filter, Effect, Latch)>>);

impl Default for Faults {
    fn default() -> Self {
        Self(Observed::new(Vec::new()))
    }
}

impl Faults {
    pub(super) fn take(&self, request: &Request, user: Option<&str>) -> Option<(Effect, Latch)> {
        // Git's empty probe before a large push is not the push.
        if request.body == "0000" {
            return None;
        }
        self.0.change(|armed| {
            armed.retain(|(filter, _, latch)| filter.times > 0 && !latch.is_released());
            armed.iter_mut().find_map(|(filter, effect, latch)| {
                filter.takes(request, user).then(|| (effect.clone(), latch.clone()))
            })
        })
    }
}
