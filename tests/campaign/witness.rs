//! Remembers the results that the journals held at each kill. The checker reads only the last journals, and a task
//! whose result was dropped and made again would look to it like one that was interrupted.

use std::{collections::BTreeSet, fs};

use crate::world::Home;

/// Each run with each of its `finished` records.
#[derive(Default)]
pub struct Witness(BTreeSet<(String, String)>);

impl Witness {
    pub fn look(&mut self, home: &Home) {
        for run in fs::read_dir(home.path("parcelles/pricing/runs")).into_iter().flatten().flatten() {
            let run = run.file_name().into_string().unwrap();
            self.0.extend(home.journal(&run).records("finished").map(|it| (run.clone(), it.to_string())));
        }
    }

    /// What was seen, and is no longer there.
    pub fn misses(&self, home: &Home) -> Vec<String> {
        let mut now = Self::default();
        now.look(home);
        assert!(!now.0.is_empty(), "the journals are not where the witness looks");
        self.0.difference(&now.0).map(|(run, record)| format!("NoTaskRepeated: {run} has lost {record}")).collect()
    }
}
