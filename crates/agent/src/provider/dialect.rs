//! The choices in a request on which servers of one format differ, and how a server's refusal corrects them.

use pinard_types::{
    ModelSettings,
    model::{BYTES_PER_TOKEN, Message, Request},
};

use super::refusal_text;

const LEAST_OUTPUT: u64 = 1000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Dialect {
    pub output_limit: Option<u64>,
    pub is_streamed: bool,
    /// Whether the limit is called `max_completion_tokens`, and not `max_tokens`.
    pub says_completion_tokens: bool,
    /// Whether to send `stream_options`.
    pub asks_for_usage: bool,
    /// Whether to ask for encrypted reasoning.
    pub asks_for_reasoning: bool,
    /// Set once the server has counted the output limit against its window or its rate limit.
    pub share: Option<ReducedLimit>,
}

/// An output limit, and the estimated tokens of the request that it had to make room for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct ReducedLimit {
    input: u64,
    output: u64,
}

impl Dialect {
    /// What to try first. `usual_limit` is the output limit that the format has for this model.
    pub fn usual(usual_limit: Option<u64>, model: &str, settings: ModelSettings) -> Self {
        let share = settings.context_window.map_or(u64::MAX, |window| window / 4);
        let usual = usual_limit.map(|tokens| tokens.min(share));
        Self {
            output_limit: settings.max_output_tokens.or(usual),
            is_streamed: true,
            says_completion_tokens: ["gpt-5", "gpt-6", "o1", "o3", "o4"].iter().any(|it| model.starts_with(it)),
            asks_for_usage: true,
            asks_for_reasoning: true,
            share: None,
        }
    }

    /// With the output limit that there is room for beside `request`. A shorter request gets back what a long one took.
    pub fn fitted(self, request: &Request, settings: ModelSettings) -> Self {
        let tokens = request.estimated_tokens();
        let in_the_window = settings.context_window.map_or(u64::MAX, |window| window.saturating_sub(tokens));
        let in_the_share = self.share.map_or(u64::MAX, |it| it.output + it.input.saturating_sub(tokens));
        Self { output_limit: self.output_limit.map(|limit| limit.min(in_the_window).min(in_the_share)), ..self }
    }

    /// What to try after `refusal`, if that is about one of these choices. Each step gives something up.
    pub fn after(self, refusal: &str, request: &Request, settings: ModelSettings) -> Option<Self> {
        let said = refusal.to_lowercase();
        let mentions = |words: &[&str]| words.iter().any(|word| said.contains(word));
        let next = if mentions(&["max_completion_tokens' instead", "use max_completion_tokens"]) {
            Self { says_completion_tokens: true, ..self }
        } else if mentions(&["stream_options", "include_usage"]) {
            Self { asks_for_usage: false, ..self }
        } else if mentions(&["encrypted content is not supported"]) {
            Self { asks_for_reasoning: false, ..self }
        } else if refusal_text::is_about_streaming(refusal) {
            Self { is_streamed: false, ..self }
        } else {
            let sent = self.fitted(request, settings).output_limit;
            let limit = sent.filter(|it| settings.max_output_tokens.is_none() && *it > LEAST_OUTPUT)?;
            let half = (limit / 2).max(LEAST_OUTPUT);
            if refusal_text::is_too_long(refusal) {
                let share = ReducedLimit { input: request.estimated_tokens(), output: half };
                is_in_the_way(limit, refusal, request).then_some(Self { share: Some(share), ..self })?
            } else {
                refusal_text::is_about_the_output_limit(refusal).then_some(Self { output_limit: Some(half), ..self })?
            }
        };
        (next != self).then_some(next)
    }
}

/// Whether to answer a refusal as too long with a lower output limit, and not with a shorter history.
fn is_in_the_way(limit: u64, refusal: &str, request: &Request) -> bool {
    let history = (request.messages.iter().skip(1).map(Message::size).sum::<usize>() / BYTES_PER_TOKEN) as u64;
    let is_large = limit > history / 4;
    if let Some((rate, requested)) = refusal_text::rate_and_requested(refusal) {
        return is_large
            && requested.checked_sub(limit).is_some_and(|input| input.saturating_add(LEAST_OUTPUT) <= rate);
    }
    let is_named =
        refusal_text::is_about_the_output_limit(refusal) || refusal.replace(',', "").contains(&limit.to_string());
    if is_named || refusal_text::is_about_a_rate(refusal) {
        return is_large;
    }
    // A server may count it without saying so, which is worth trying where there is next to no history to drop.
    history < LEAST_OUTPUT && limit > request.estimated_tokens() / 2 && !refusal_text::is_about_the_input_alone(refusal)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::provider::formats::Format;

    fn request(tokens: &[usize]) -> Request {
        let messages = tokens.iter().map(|it| Message::User { text: "word".repeat(*it) }).collect();
        Request { model: "m".into(), system: String::new(), messages, tools: vec![] }
    }

    fn rate(input: u64, limit: u64) -> String {
        let sum = input + limit;
        format!("Request too large for m on tokens per min (TPM): Limit 32768, Requested {sum}. Reduce the tokens.")
    }

    fn window(input: u64, limit: u64) -> String {
        format!("The maximum context length is 32768 tokens ({input} in the messages, {limit} in the completion)")
    }

    /// The limit with which a server takes the request, if input and limit together may have 32,768 tokens.
    fn settle(dialect: &mut Dialect, tokens: &[usize], refusal: fn(u64, u64) -> String) -> Option<u64> {
        let (request, settings, mut tried) = (request(tokens), ModelSettings::default(), *dialect);
        loop {
            let (input, limit) = (request.estimated_tokens(), tried.fitted(&request, settings).output_limit?);
            if input + limit <= 32_768 {
                *dialect = tried;
                return Some(limit);
            }
            tried = tried.after(&refusal(input, limit), &request, settings)?;
        }
    }

    #[test]
    fn a_limit_that_is_counted_with_the_input_gives_way_until_the_history_is_the_better_thing_to_cut() {
        for refusal in [rate, window] {
            let usual = Dialect::usual(Format::Responses.usual_output_limit("m"), "m", ModelSettings::default());
            for (tokens, expected) in [
                (&[1200, 10][..], Some(16_000)),
                (&[26_000], Some(4000)),
                (&[26_000, 300], Some(4000)),
                (&[31_500, 10], Some(1000)),
                (&[1000, 24_000], Some(4000)),
                (&[1000, 30_000], None),
                (&[33_000], None),
            ] {
                assert_eq!(settle(&mut { usual }, tokens, refusal), expected, "{tokens:?}");
            }
        }
    }

    #[test]
    fn the_limit_follows_the_size_of_later_requests() {
        for refusal in [rate, window] {
            let mut dialect = Dialect::usual(Format::Chat.usual_output_limit("m"), "m", ModelSettings::default());
            let limits = [&[700][..], &[700, 100], &[30_000], &[2000]].map(|it| settle(&mut dialect, it, refusal));
            assert_eq!(limits, [32_000, 16_000, 2000, 30_000].map(Some));
        }
    }

    #[test]
    fn an_overflow_that_does_not_count_the_limit_leaves_it_alone() {
        let (settings, said) =
            (ModelSettings::default(), "found the request too large (it exceeds the context window)");
        assert_eq!(
            Dialect::usual(Format::Chat.usual_output_limit("m"), "m", settings).after(
                said,
                &request(&[100, 9000]),
                settings
            ),
            None
        );
    }
}
