//! Which machine carries out a run's next task.

use pinard_types::Assignment;
use serde::{Deserialize, Serialize};

/// Where a run's worktree is.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Placement {
    /// On the daemon's machine, which has no label.
    Here,
    Away(Assignment),
}

/// The machines that a daemon can use.
#[derive(Debug, Clone, Copy)]
pub struct Machines {
    /// `limits.workers` is more than 0.
    pub here: bool,
    /// NATS is on.
    pub away: bool,
}

impl Machines {
    /// Those that could take a task with that label.
    pub fn for_label(self, label: Option<&str>) -> Self {
        Self { here: self.here && label.is_none(), ..self }
    }
}

impl Placement {
    /// Whether a task with that label can run here. If not, the run moves, and goes on from its last snapshot.
    pub fn suits(&self, label: Option<&str>, machines: Machines) -> bool {
        match self {
            Self::Here => machines.for_label(label).here,
            Self::Away(assignment) => {
                machines.away && label.is_none_or(|it| assignment.worker.labels.iter().any(|own| own == it))
            }
        }
    }

    /// The stay, if it is on another machine.
    pub fn assignment(&self) -> Option<&Assignment> {
        if let Self::Away(assignment) = self { Some(assignment) } else { None }
    }
}

#[cfg(test)]
mod tests {
    use pinard_types::WorkerCard;

    use super::*;

    #[test]
    fn a_run_stays_unless_its_machine_lacks_the_label_or_may_no_longer_be_used() {
        let worker = WorkerCard { id: "w".into(), name: "w".into(), labels: vec!["gpu".into()], slots: 1 };
        let places = [Placement::Here, Placement::Away(Assignment { id: "s".into(), worker })];
        let suit = |label, here, away| places.each_ref().map(|place| place.suits(label, Machines { here, away }));
        assert_eq!(suit(None, true, true), [true, true]);
        assert_eq!(suit(Some("gpu"), true, true), [false, true]);
        assert_eq!(suit(Some("arm"), true, true), [false, false]);
        assert_eq!(suit(None, false, true), [false, true]);
        assert_eq!(suit(None, true, false), [true, false]);
    }
}
