//! Recognising Pinard's own work on the forge where the state has no record of it, as after a restore.
//!
//! Each write is in the outbox before it is sent, and each run before its status note. So a marker or a run's id that
//! the state does not know was left by a later state, which is lost.

use jiff::{SignedDuration, Timestamp};
use pinard_forge::{Marker, Note};

use crate::{IssueWatch, People, Run};

/// How long after its sender's end a write may still land.
const LATE_WRITE: SignedDuration = SignedDuration::from_secs(5);

/// What an issue's status note says.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StatusNote {
    pub id: u64,
    pub run: String,
    pub has_ended: bool,
    pub mr: Option<u64>,
    pub updated_at: Timestamp,
}

impl StatusNote {
    pub fn among<'a>(notes: impl IntoIterator<Item = &'a Note>, people: &People) -> Option<Self> {
        let read = |note: &Note| {
            let row = |name: &str| note.body.lines().find_map(|line| line.strip_prefix(name));
            Some(Self {
                id: note.id,
                run: row("- Run: ")?.split('`').nth(1)?.into(),
                has_ended: note.body.starts_with(crate::texts::HAS_ENDED),
                mr: row("- Merge request: ").and_then(|it| it.trim().trim_start_matches(['!', '#']).parse().ok()),
                updated_at: note.updated_at,
            })
        };
        let own = notes.into_iter().filter(|note| people.is_bot(&note.author) && note.body.starts_with("**Pinard"));
        own.filter_map(read).max_by_key(|status| (status.updated_at, status.id))
    }

    /// Whether a daemon before the one that `started` then can have left it so. Others who may edit it cannot end a run.
    pub fn may_be_from_before(&self, started: Option<Timestamp>) -> bool {
        started.is_none_or(|started| self.updated_at.duration_since(started) < LATE_WRITE)
    }
}

/// What a lost state has left under one issue or merge request.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Traces {
    pub status: Option<StatusNote>,
    /// The run that it names is not on record.
    pub has_unknown_run: bool,
    /// The newest of the bot's notes with a marker that is not on record.
    pub unknown_note: Option<u64>,
}

/// The bot's notes after that one which have a marker, the newest first.
pub fn marked_notes<'a>(notes: &[&'a Note], people: &People, after: u64) -> Vec<&'a Note> {
    let is_marked =
        |note: &&Note| note.id > after && people.is_bot(&note.author) && Marker::names_in(&note.body).next().is_some();
    let mut marked: Vec<_> = notes.iter().copied().filter(is_marked).collect();
    marked.sort_by_key(|note| std::cmp::Reverse(note.id));
    marked
}

impl Traces {
    /// Whether the forge has seen more of the live run, or of its issue, than is on record. `dealt_with` is the run of a
    /// lost state that has been noticed before.
    pub fn are_ahead_of(&self, run: &Run, dealt_with: Option<&str>) -> bool {
        self.unknown_note.is_some() || self.has_a_later_status(run, dealt_with)
    }

    /// Whether a lost state has overtaken the writes that are queued for a run of the issue, live or not. It holds
    /// before, while and after that is noticed, since a write can be under way at any of these times.
    pub fn outdate_writes_of(&self, run: &Run, watch: Option<&IssueWatch>) -> bool {
        let dealt_with = watch.and_then(IssueWatch::lost_id);
        if run.is_live() {
            return self.are_ahead_of(run, dealt_with);
        }
        let overtaken = watch.and_then(|watch| watch.lost.as_ref()?.follows.as_ref());
        run.is_superseded() || overtaken == Some(&run.id) || self.has_a_later_status(run, dealt_with)
    }

    fn has_a_later_status(&self, run: &Run, dealt_with: Option<&str>) -> bool {
        let status =
            self.status.as_ref().filter(|it| run.assigned_issue().is_some() && Some(it.run.as_str()) != dealt_with);
        status.is_some_and(|it| self.has_unknown_run || (it.has_ended && run.is_live() && it.run == run.id.as_str()))
    }

    /// The newest note that the lost state is known to have read.
    pub fn read_up_to<'a>(&self, notes: impl IntoIterator<Item = &'a Note>) -> Option<u64> {
        let status = self.status.as_ref().filter(|_| self.has_unknown_run);
        let before = notes.into_iter().filter(|note| status.is_some_and(|status| note.created_at <= status.updated_at));
        before.map(|note| note.id).chain(self.unknown_note).max()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        Effect, Ending, Phase,
        examples::{at, comment, issue, people, run, watch},
        issue::{Context, Observation, decide},
        texts,
    };

    #[test]
    fn a_status_note_reads_back_with_or_without_a_link_and_only_as_the_bots() {
        let (people, mut run) = (people(), run());
        for (dashboard, has_ended) in [(None, false), (Some("https://pinard.example.com"), true)] {
            let body = texts::status(&run, Some(&watch()), &people, dashboard);
            let read = StatusNote::among([&comment(7, &people.bot, &body)], &people).unwrap();
            assert_eq!((read.run.as_str(), read.has_ended, read.mr), (run.id.as_str(), has_ended, Some(watch().iid)));
            assert_eq!(StatusNote::among([&comment(7, "mallory", &body)], &people), None);
            let started = |seconds| Some(read.updated_at + SignedDuration::from_secs(seconds));
            assert_eq!([-60, 0, 60].map(|it| read.may_be_from_before(started(it))), [false, true, true]);
            run.phase = Phase::Reaped(Ending::Breaker);
        }
    }

    fn status_of(run: &str, has_ended: bool, has_unknown_run: bool) -> Traces {
        let status = StatusNote { id: 7, run: run.into(), has_ended, mr: None, updated_at: at(0) };
        Traces { status: Some(status), has_unknown_run, unknown_note: None }
    }

    /// The issue's watch once a poll has seen `traces`.
    fn noticing(traces: &Traces, run: &Run) -> IssueWatch {
        let observed = Observation { issue: issue("alice"), traces: traces.clone(), ..Observation::default() };
        let (vigne, people) = (&run.vigne, &people());
        let context = Context { vigne, repo: &run.repo, people, parcelles: &[], run: Some(run), now: at(0) };
        let Effect::WatchIssue(watch) = decide(None, &observed, context).into_effects().remove(0) else { panic!() };
        watch
    }

    #[test]
    fn the_writes_of_a_run_that_a_lost_state_has_ended_are_outdated_before_and_after_that_is_noticed() {
        let mut run = run();
        let [at_work, ended] = [false, true].map(|has_ended| status_of(run.id.as_str(), has_ended, false));
        assert!(!at_work.outdate_writes_of(&run, None));
        assert!(Traces { unknown_note: Some(8), ..at_work }.outdate_writes_of(&run, None));
        for phase in [Phase::Live, Phase::Reaping(Ending::Superseded), Phase::Reaped(Ending::Superseded)] {
            run.phase = phase;
            assert!(ended.outdate_writes_of(&run, None));
            assert!(ended.outdate_writes_of(&run, Some(&noticing(&ended, &run))));
        }
        run.phase = Phase::Reaped(Ending::Breaker);
        assert!(!ended.outdate_writes_of(&run, Some(&noticing(&ended, &run))));
    }

    #[test]
    fn a_lost_run_outdates_the_writes_of_the_run_before_it_and_not_of_the_one_after() {
        let (mut before, mut after, traces) = (run(), run(), status_of("lost", true, true));
        (before.phase, after.id) = (Phase::Reaped(Ending::Breaker), "after".parse().unwrap());
        let watch = noticing(&traces, &before);
        assert!(traces.outdate_writes_of(&before, None) && traces.outdate_writes_of(&before, Some(&watch)));
        for phase in [Phase::Live, Phase::Reaped(Ending::Breaker)] {
            after.phase = phase;
            assert!(!traces.outdate_writes_of(&after, Some(&watch)));
        }
    }
}
