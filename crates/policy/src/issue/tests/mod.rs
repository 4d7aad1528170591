//! Stories of one issue.

mod answers;
mod approval;
mod comments;
mod unknown_history;

use pinard_forge::{Change, Edit, Role};
use pinard_types::Gate;

use super::*;
use crate::{
    AskedGate, GateKind, GivenAnswer, Intent, OpenGate, Phase,
    examples::{assigned, at, comment, edited, issue, keys, outline, people, record, roles, run, user},
    failure_gate, texts,
};

/// One issue, polled again and again.
struct Story {
    observed: Observation,
    watch: Option<IssueWatch>,
    vigne: VigneName,
    people: People,
    run: Option<Run>,
}

impl Story {
    fn by(author: &str) -> Self {
        let observed = Observation { issue: issue(author), roles: roles(), ..Observation::default() };
        Self { observed, watch: None, vigne: "api".into(), people: people(), run: None }
    }

    fn running() -> Self {
        let mut story = Self::by("alice");
        assert!(story.starts());
        story
    }

    fn context(&self) -> Context<'_> {
        let Self { vigne, people, run, .. } = self;
        Context { vigne, repo: "group/api", people, parcelles: &[], run: run.as_ref(), now: at(500) }
    }

    fn effects(&mut self) -> Vec<Effect> {
        let mut decision = decide(self.watch.as_ref(), &self.observed, self.context());
        if decision.ready.is_some() {
            decision.start(run(), None);
            self.run = Some(run());
        }
        self.watch = Some(decision.watch.clone());
        decision.into_effects()
    }

    fn poll(&mut self) -> Vec<String> {
        outline(&self.effects())
    }

    fn starts(&mut self) -> bool {
        self.poll().contains(&"start".to_owned())
    }

    fn then(&mut self, notes: impl IntoIterator<Item = Note>) -> &mut Self {
        self.observed.notes.extend(notes);
        self
    }

    /// The run acts on an answer to a gate that has these options.
    fn was_answered(&mut self, by: &str, options: &[&str], second: i64) -> &mut Self {
        let gate = Gate::new(None, "Well?", options.iter().map(|&option| option.into()).collect());
        let (run, verdict) = (self.run.as_mut().unwrap(), gate.verdict(options[0], "", by).unwrap());
        run.activity.gate = Some(OpenGate::new(GateKind::Process(1), gate));
        run.answer = Some(GivenAnswer { step: Some(1), gate_id: None, verdict });
        run.notice_answer(at(second));
        self.observed.gates.open.clear();
        self
    }

    /// Opens a gate, whose note has that id.
    fn asks(&mut self, open: OpenGate, note: u64) -> &mut Self {
        self.observed.notes.push(comment(note, "pinard", &texts::gate(&run(), &open, &people())));
        self.observed.gates.open.push(AskedGate { open, note: Some(note) });
        self
    }

    /// The first thing that follows from a comment.
    fn says(&mut self, id: u64, author: &str, body: &str) -> String {
        self.then([comment(id, author, body)]).poll().remove(0)
    }

    fn reaped(&mut self) {
        self.run.as_mut().unwrap().phase = Phase::Reaped(Ending::Finished);
    }
}

#[test]
fn a_discard_between_two_polls_ends_the_run_and_starts_a_fresh_one() {
    let mut story = Story::running();
    let label = Some(labels::DISCARDED.into());
    story.observed.label_events.push(LabelEvent { id: 7, is_added: true, label });
    assert_eq!(story.poll(), ["reap Discarded"]);
    story.reaped();
    assert!(story.starts());
}

#[test]
fn closing_or_unassigning_stops_a_run_unless_it_is_merged() {
    for merged in [false, true] {
        let (mut closed, mut unassigned) = (Story::running(), Story::running());
        closed.observed.issue.is_open = false;
        unassigned.observed.issue.assignees.clear();
        for (story, reap) in [(&mut closed, "reap IssueClosed"), (&mut unassigned, "reap Unassigned")] {
            story.observed.merged = merged;
            assert_eq!(story.poll(), if merged { vec![] } else { vec![reap] });
        }
    }
}

fn at_step(step: u64) -> OpenGate {
    OpenGate::new(GateKind::Process(step), Gate::new(None, "Deploy the next batch?", vec![]))
}

/// Stored databases have them, so another spelling would post a note again.
#[test]
fn an_issues_keys_are_those_of_the_last_release() {
    let mut story = Story::by("bob");
    assert_eq!(
        keys(&story.effects()),
        ["api#12/issues_new", "api#12/waiting-label/1", "api#12/approval", "api#12/notification/approval/0"]
    );
    story.then([
        comment(1, "alice", "@pinard go"),
        record(2, "bob", Change::Edited),
        comment(3, "alice", "@pinard approve?"),
    ]);
    assert_eq!(
        keys(&story.effects()),
        [
            "api#12/issues_comment/1",
            "api#12/issues_comment/3",
            "api#12/voided/1",
            "api#12/notification/approval/1",
            "api#12/doubtful/3"
        ]
    );
    story.then([comment(4, "alice", "@pinard go")]);
    assert_eq!(keys(&story.effects()), ["api#12/issues_comment/4", "api-swe-12/start"]);
    assert_eq!(keys(&[run().status_note(None, &people(), None).unwrap()]), ["api#12/status"]);
}
