//! A question to a person, and the answer.

use serde::{Deserialize, Serialize};

/// A question that a run waits on.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gate {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    pub question: String,
    /// Never empty.
    pub options: Vec<String>,
}

/// What `ctx.breakpoint` gives.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Verdict {
    pub approved: bool,
    pub option: String,
    pub response: String,
    /// The same text as `response`: process files read either.
    pub feedback: String,
    pub responded_by: String,
}

/// An answer that names none of a gate's options, or several.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{given:?} is not one of this gate's options; answer with one of: {}", options.join(", "))]
pub struct UnknownOption {
    pub given: String,
    pub options: Vec<String>,
}

impl Gate {
    /// A gate with these options; Approve and Reject if there are none.
    pub fn new(title: Option<String>, question: impl Into<String>, options: Vec<String>) -> Self {
        let options = if options.is_empty() { vec!["Approve".into(), "Reject".into()] } else { options };
        Self { title, question: question.into(), options }
    }

    /// The verdict for an answer: an option in any letter case, or the first words of exactly one.
    pub fn verdict(&self, answer: &str, response: &str, by: &str) -> Result<Verdict, UnknownOption> {
        let wanted = answer.trim().to_lowercase();
        let begins_with_it = |option: &&String| {
            option.to_lowercase().strip_prefix(&wanted).is_some_and(|rest| !rest.starts_with(char::is_alphanumeric))
        };
        let candidates: Vec<_> = self.options.iter().filter(begins_with_it).collect();
        let option = match (candidates.iter().find(|option| option.to_lowercase() == wanted), &candidates[..]) {
            (Some(option), _) => option,
            (None, [option]) if !wanted.is_empty() => option,
            _ => return Err(UnknownOption { given: answer.to_owned(), options: self.options.clone() }),
        };
        Ok(Verdict {
            approved: !is_refusal(option),
            option: (*option).clone(),
            response: response.to_owned(),
            feedback: response.to_owned(),
            responded_by: by.to_owned(),
        })
    }
}

/// How a command or a comment names the gate that has this id.
pub fn gate_flag(id: &str) -> String {
    format!("--{} {id}", if id.parse::<u64>().is_ok() { "step" } else { "gate" })
}

fn is_refusal(option: &str) -> bool {
    let first_word = option.split(|c: char| !c.is_alphanumeric()).find(|word| !word.is_empty()).unwrap_or_default();
    ["reject", "abort", "cancel", "no"].iter().any(|word| first_word.eq_ignore_ascii_case(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answer(options: &[&str], given: &str) -> Option<(String, bool)> {
        let gate = Gate::new(None, "?", options.iter().map(|&option| option.into()).collect());
        gate.verdict(given, "", "alice").ok().map(|verdict| (verdict.option, verdict.approved))
    }

    #[test]
    fn an_option_that_starts_with_a_word_of_refusal_is_not_approved() {
        for (option, approved) in [("Abort", false), ("no, thanks", false), ("REJECT it", false), ("Notify", true)] {
            assert_eq!(answer(&[option], option), Some((option.into(), approved)));
        }
    }

    #[test]
    fn an_answer_may_be_the_first_words_of_one_option() {
        assert_eq!(answer(&["Retry", "Skip tests"], "skip"), Some(("Skip tests".into(), true)));
        assert_eq!(answer(&["Skip", "Skip tests"], "skip"), Some(("Skip".into(), true)));
        assert_eq!(answer(&["Skip lint", "Skip tests"], "skip"), None);
        assert_eq!(answer(&["Notify"], "no"), None);
        assert_eq!(answer(&[], "reject"), Some(("Reject".into(), false)));
    }
}
