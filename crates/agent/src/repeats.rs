//! Notices a call that fails again and again. No I/O.
//!
//! Running the same tests after each edit is work. Running them with nothing new in between is not, however many other
//! old calls come between.

use std::{
    collections::{HashMap, HashSet},
    hash::{DefaultHasher, Hash, Hasher},
};

use pinard_types::text::bounded;
use serde_json::Value;

const WARN_AT: u32 = 3;
const STOP_AT: u32 = 6;
/// Where there is a sign of progress that proves none: the output differs, or an old call has succeeded in between.
const STOP_IN_DOUBT_AT: u32 = 20;

/// A tool call that has ended.
#[derive(Debug, Clone, Copy)]
pub struct EndedCall<'a> {
    pub name: &'a str,
    pub args: &'a Value,
    pub answer: &'a str,
    pub failed: bool,
    /// It may have changed something that another call depends on.
    pub had_effect: bool,
}

/// What to do about a call that keeps failing.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Repeated {
    /// Tell the model this.
    Warn(String),
    /// End the work, for this reason.
    Stop(String),
}

/// The calls of one piece of work, by their hashes.
#[derive(Debug, Default)]
pub struct Repeats {
    seen: HashSet<u64>,
    failing: HashMap<u64, Failing>,
    /// How many calls have succeeded with an effect.
    effects: u64,
}

#[derive(Debug)]
struct Failing {
    times: u32,
    in_doubt: bool,
    // These three are as of its last failure.
    turn: u64,
    answer: u64,
    effects: u64,
}

impl Repeats {
    /// Takes in a call. Repeats within one `turn` count once, since the model has not seen the answers yet.
    pub fn note(&mut self, turn: u64, call: EndedCall) -> Option<Repeated> {
        let (key, answer) = (hash((call.name, call.args)), hash(call.answer));
        if self.seen.insert(key) && call.had_effect {
            self.failing.clear();
        }
        if !call.failed {
            self.effects += u64::from(call.had_effect);
            self.failing.remove(&key);
            return None;
        }
        let mut failing = Failing { times: 1, in_doubt: false, turn, answer, effects: self.effects };
        if let Some(last) = self.failing.get(&key) {
            if last.turn == turn {
                return None;
            }
            let (differs, follows_an_effect) = (last.answer != answer, last.effects != self.effects);
            if !(differs && follows_an_effect) {
                (failing.times, failing.in_doubt) = (last.times + 1, last.in_doubt || differs || follows_an_effect);
            }
        }
        let (times, most) = (failing.times, if failing.in_doubt { STOP_IN_DOUBT_AT } else { STOP_AT });
        self.failing.insert(key, failing);
        let repeated = || format!("{} {}", call.name, bounded(&call.args.to_string(), 300));
        if times >= most {
            let answer = bounded(call.answer.trim(), 600);
            let why = format!("the same call failed {times} times, despite warnings: {}\n{answer}", repeated());
            return Some(Repeated::Stop(why));
        }
        (times >= WARN_AT).then(|| {
            Repeated::Warn(format!(
                "Warning: this same call has now failed {times} times: {}. Repeating it will not help. Change \
                 something, try another way, or report that it fails. If you keep repeating it, you are stopped.",
                repeated()
            ))
        })
    }
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The rounds of the first warning and of the stop. A call is `command: output`, and fails if that starts with `!`.
    /// All but `read` have an effect.
    fn play(round: impl Fn(u64) -> Vec<String>) -> (Option<u64>, Option<u64>) {
        let (mut repeats, mut warned) = (Repeats::default(), None);
        for turn in 1..=100 {
            for line in round(turn) {
                let (command, answer) = line.split_once(": ").unwrap();
                let (failed, had_effect) = (answer.starts_with('!'), !command.starts_with("read"));
                match repeats.note(turn, EndedCall { name: "bash", args: &json!(command), answer, failed, had_effect })
                {
                    Some(Repeated::Warn(_)) => _ = warned.get_or_insert(turn),
                    Some(Repeated::Stop(_)) => return (warned, Some(turn)),
                    None => {}
                }
            }
        }
        (warned, None)
    }

    fn rounds(calls: &'static [&str]) -> (Option<u64>, Option<u64>) {
        play(|turn| calls.iter().map(|call| call.replace('#', &turn.to_string())).collect())
    }

    #[test]
    fn a_failing_call_is_stopped_after_warnings_whatever_old_or_idle_calls_come_between() {
        assert_eq!(rounds(&["test: !red"]), (Some(3), Some(6)));
        assert_eq!(rounds(&["test: !red"; 9]), (Some(3), Some(6)));
        assert_eq!(rounds(&["test: !red", "lint: !red"]), (Some(3), Some(6)));
        assert_eq!(rounds(&["read #: text", "test: !red"]), (Some(3), Some(6)));
        assert_eq!(rounds(&["test: !red after # ms"]), (Some(3), Some(20)));
        assert_eq!(rounds(&["ls: files", "test: !red"]), (Some(3), Some(20)));
    }

    #[test]
    fn work_between_the_failures_is_never_stopped() {
        assert_eq!(rounds(&["edit #: done", "test: !red"]), (None, None));
        assert_eq!(rounds(&["sed # && test: !red", "test: !red"]), (None, None));
        assert_eq!(rounds(&["fix the next: done", "test: !red in #"]), (None, None));
        assert_eq!(play(|turn| vec![if turn % 3 == 0 { "test: green" } else { "test: !red" }.into()]), (None, None));
    }
}
