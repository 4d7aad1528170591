//! Pipelines at one moment, with all that their statuses leave out.

use std::collections::BTreeMap;

use pinard_sim::{Change, Event, Status};

pub struct Pipeline<'a> {
    pub project: u64,
    pub ref_name: &'a str,
    /// The commit that it tests, which is not the one that it runs on if that is a temporary merge.
    pub commit: &'a str,
    pub source: &'a str,
    pub status: Status,
    hides_a_failure: bool,
}

#[derive(Default)]
pub struct Pipelines<'a> {
    pub by_id: BTreeMap<u64, Pipeline<'a>>,
    /// Each pipeline with one that it started, and that is not allowed to fail.
    triggers: Vec<(u64, u64)>,
}

impl<'a> Pipelines<'a> {
    pub fn after(history: &'a [Event]) -> Self {
        let mut all = Self::default();
        for Event { project, change, .. } in history {
            match change {
                Change::Pipeline { id, ref_name, source_sha: commit, source, status, .. } => {
                    let (project, status) = (*project, *status);
                    all.by_id
                        .insert(*id, Pipeline { project, ref_name, commit, source, status, hides_a_failure: false });
                }
                Change::FailureHidden { id } => all.by_id.get_mut(id).unwrap().hides_a_failure = true,
                Change::Triggered { id, downstream, allow_failure: false } => all.triggers.push((*id, *downstream)),
                _ => {}
            }
        }
        all
    }

    /// Whether it and all that it started have one of these statuses, with no failure hidden.
    pub fn all_are(&self, id: u64, statuses: &[Status]) -> bool {
        let pipeline = &self.by_id[&id];
        let mut started = self.triggers.iter().filter(|(parent, _)| *parent == id);
        statuses.contains(&pipeline.status)
            && !pipeline.hides_a_failure
            && started.all(|(_, child)| self.all_are(*child, statuses))
    }
}
