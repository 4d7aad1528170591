//! Which gate a typed `/answer` is for.

use std::time::{Duration, Instant};

/// A line that is entered this soon after a gate was last on the screen may have been begun for that one.
const TYPING: Duration = Duration::from_secs(15);

#[derive(Default)]
pub(super) struct ShownGate {
    id: Option<String>,
    /// When it was last on the screen, unless it has been answered from here.
    open_at: Option<Instant>,
    /// The same for the gate before it.
    other_open_at: Option<Instant>,
}

impl ShownGate {
    pub fn show(&mut self, id: String, now: Instant) {
        if self.id.as_ref() != Some(&id) {
            (self.id, self.other_open_at, self.open_at) = (Some(id), self.open_at, Some(now));
        }
        self.open_at = self.open_at.and(Some(now));
    }

    /// The id of the gate that was shown last. If that has only just taken another's place, it says so, once.
    pub fn meant(&mut self, now: Instant) -> Result<String, &'static str> {
        if self.other_open_at.take().is_some_and(|at| now.duration_since(at) < TYPING) {
            return Err("the question has just changed; read it, and answer again");
        }
        self.id.clone().ok_or("the run has asked nothing")
    }

    pub fn answered(&mut self) {
        self.open_at = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_that_may_have_been_begun_for_one_gate_does_not_answer_the_next() {
        let (mut gate, now) = (ShownGate::default(), Instant::now());
        assert!(gate.meant(now).is_err());
        gate.show("1".into(), now);
        gate.show("2".into(), now);
        assert!(gate.meant(now).is_err());
        assert_eq!(gate.meant(now).unwrap(), "2");

        // The run takes a moment to act on an answer.
        gate.answered();
        gate.show("2".into(), now);
        gate.show("3".into(), now);
        assert_eq!(gate.meant(now).unwrap(), "3");
        gate.show("4".into(), now);
        assert_eq!(gate.meant(now + TYPING).unwrap(), "4");
    }
}
