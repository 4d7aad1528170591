//! The rules for an issue.

use std::collections::BTreeSet;

use fastrand::Rng;
use pinard_forge::{EditHistory, Note, Role};
use pinard_types::EventKind;

use super::{
    Model, Poll, Verdict,
    forge_issue::{DISCARDED, Edit, Forge, Words},
    ledger::{Ledger, stored},
    notes::{ANYONE, BOT, OWNER, is_trusted},
    pick, rule,
};
use crate::{
    Effect, Ending, IssueWatch, People, Phase, Run, Write,
    examples::{people, run},
    issue::{Context, decide},
};

const DECOYS: &[&str] = &["> @pinard go", "@pinard approve?", "`@pinard go`", "@pinard2 go", "assigned to @pinard"];

#[derive(Debug, Clone, Copy)]
pub enum Act {
    Say(&'static str, Words),
    Tamper,
    Edit(&'static str, Edit, u8),
    /// Between two polls with nothing else in between: no more than that can be noticed.
    UnrecordedEdit,
    /// By a stranger who wrote the issue, just before a poll.
    SwapForAnApproval,
    Assign(&'static str, bool),
    Label(&'static str, bool),
    Open(bool),
    RunEnds,
}

pub struct Watched<const RECORDS_EDITS: bool> {
    forge: Forge,
    people: People,
    ledger: Ledger,
    watch: Option<IssueWatch>,
    run: Option<Run>,
    /// Trusted remarks that the live run has yet to get.
    owed: BTreeSet<u64>,
    reached: BTreeSet<&'static str>,
}

impl<const RECORDS_EDITS: bool> Model for Watched<RECORDS_EDITS> {
    type Act = Act;
    const KINDS: u8 = 14;
    const LANDMARKS: &[&str] = &["started", "restarted", "kept waiting", "delivered", "reaped"];

    fn new(rng: &mut Rng) -> Self {
        let edits = if RECORDS_EDITS { EditHistory::Known } else { EditHistory::Unknown(Role::Developer) };
        let forge = Forge::new(pick(rng, ANYONE), edits);
        let people = People { owner: (rng.u8(..20) > 0).then(|| OWNER.into()), ..people() };
        let (ledger, owed, reached) = Default::default();
        Self { forge, people, ledger, watch: None, run: None, owed, reached }
    }

    fn invent(kind: u8, rng: &mut Rng) -> Act {
        let by = pick(rng, ANYONE);
        match kind {
            0 => Act::Say(by, Words::Approve),
            1 => Act::Say(by, Words::Stop),
            2 => Act::Say(by, Words::Retry),
            3 => Act::Say(by, pick(rng, &[Words::Remark, Words::Remark, Words::InternalRemark])),
            4 => Act::Say(by, Words::Decoy(pick(rng, DECOYS))),
            5 => Act::Tamper,
            6 | 7 => Act::Edit(by, pick(rng, &[Edit::Title, Edit::Description, Edit::Description]), rng.u8(..3)),
            8 if rng.u8(..8) == 0 => {
                if RECORDS_EDITS {
                    Act::UnrecordedEdit
                } else {
                    Act::SwapForAnApproval
                }
            }
            8 | 9 => Act::Assign(by, rng.u8(..3) > 0),
            10 => Act::Label(DISCARDED, rng.u8(..3) == 0),
            11 => Act::Label("blocked", rng.u8(..3) == 0),
            12 => Act::Open(rng.u8(..3) > 0),
            _ => Act::RunEnds,
        }
    }

    fn act(&mut self, act: Act) -> Verdict {
        self.forge.counter.second += 1;
        match act {
            Act::Say(by, words) => {
                let id = self.forge.say(by, words);
                self.owed.extend((words == Words::Remark && is_trusted(by) && self.is_live()).then_some(id));
            }
            Act::Tamper => _ = self.forge.tamper().map(|id| self.owed.remove(&id)),
            Act::Edit(by, edit, text) => self.forge.edit(by, edit, text),
            Act::UnrecordedEdit => {
                self.poll(Poll::Once)?;
                if self.watch.is_some() {
                    self.forge.edit_without_a_record();
                    self.poll(Poll::Once)?;
                }
            }
            Act::SwapForAnApproval if self.forge.observed.issue.author.is("mallory") => {
                self.forge.swap_for_an_approval();
                self.poll(Poll::Once)?;
            }
            Act::SwapForAnApproval => {}
            Act::Assign(by, assigned) => self.forge.assign(by, assigned),
            Act::Label(name, set) => self.forge.label(name, set),
            Act::Open(is_open) => self.forge.set_open(is_open),
            Act::RunEnds => {
                self.run.iter_mut().for_each(|run| run.phase = Phase::Reaped(Ending::Finished));
                self.owed.clear();
            }
        }
        Ok(())
    }

    fn poll(&mut self, how: Poll) -> Verdict {
        if self.watch.is_none() && !self.forge.is_assigned_and_open() {
            return Ok(());
        }
        self.forge.counter.second += 1;
        let (vigne, people, now) = (&"api".into(), &self.people, self.forge.counter.now());
        let context = Context { vigne, repo: "group/api", people, parcelles: &[], run: self.run.as_ref(), now };
        let mut decision = decide(self.watch.as_ref(), &self.forge.observed, context);
        self.judge_start(decision.ready.is_some())?;
        if how == Poll::Lost {
            self.watch = stored(&self.watch);
            return Ok(());
        }
        self.forge.was_read();
        if decision.ready.is_some() {
            let id = format!("api-swe-12-{}", self.forge.counter.id()).parse().unwrap();
            decision.start(Run { id, ..run() }, self.run.as_ref());
        }
        for effect in self.ledger.commit(decision.into_effects()) {
            self.apply(effect)?;
        }
        rule(self.owed.is_empty(), "a trusted comment that mentions the bot reaches its run")?;
        let is_wanted = self.forge.is_assigned_and_open() && !self.forge.has_label(DISCARDED);
        rule(is_wanted || !self.is_live(), "a run ends when its issue is closed, unassigned or discarded")?;
        if how == Poll::Twice {
            let before = self.ledger.entries();
            self.poll(Poll::Once)?;
            rule(self.ledger.entries() == before, "a repeated poll says and writes nothing new")?;
        }
        Ok(())
    }

    fn all_is_well(&mut self) -> Verdict {
        let remedies = [Act::Open(true), Act::Assign("bob", true), Act::Label(DISCARDED, false)];
        for act in remedies.into_iter().chain([Act::Label("blocked", false), Act::RunEnds]) {
            self.act(act)?;
        }
        // Pinard has to have read the text before it is approved.
        if !RECORDS_EDITS {
            self.poll(Poll::Once)?;
            self.act(Act::RunEnds)?;
        }
        self.act(Act::Say(OWNER, Words::Approve))?;
        self.act(Act::Say(OWNER, Words::Retry))?;
        self.poll(Poll::Once)?;
        rule(self.is_live() == self.people.owner.is_some(), "the owner's approval and retry start a run")
    }

    fn reached(self) -> BTreeSet<&'static str> {
        self.reached
    }
}

impl<const RECORDS_EDITS: bool> Watched<RECORDS_EDITS> {
    fn is_live(&self) -> bool {
        self.run.as_ref().is_some_and(|run| run.phase == Phase::Live)
    }

    fn judge_start(&mut self, starts: bool) -> Verdict {
        let forge = &self.forge;
        let is_barred = forge.has_label(DISCARDED) || forge.has_label("blocked");
        let is_due = forge.is_assigned_and_open() && !is_barred && self.people.owner.is_some();
        if !starts {
            self.reached.extend((is_due && !forge.has_run).then_some("kept waiting"));
            return rule(!(is_due && forge.surely_stands && !forge.has_run), "an approved issue starts at once");
        }
        rule(forge.is_approved(), "no run without a standing approval of that very text")?;
        rule(is_due, "no run without an owner, or on an issue that is closed, unassigned or barred")?;
        let is_alone = self.run.as_ref().is_none_or(|run| matches!(run.phase, Phase::Reaped(_)));
        rule(is_alone, "an issue has one run at a time")?;
        rule(!forge.has_run || forge.retry_asked, "a finished issue is not started again without a retry")
    }

    fn apply(&mut self, effect: Effect) -> Verdict {
        match effect {
            Effect::WatchIssue(watch) => self.watch = Some(watch),
            Effect::Start(run) => {
                self.reached.insert(if self.forge.has_run { "restarted" } else { "started" });
                (self.run, self.forge.has_run, self.forge.retry_asked) = (Some(*run), true, false);
            }
            Effect::Reap { ending, .. } => {
                self.reached.insert("reaped");
                self.run.as_mut().ok_or("only a run is reaped")?.phase = Phase::Reaping(ending);
                let is_taken = |note: &&Note| self.watch.as_ref().is_some_and(|it| it.comments.was_passed_on(note));
                let is_lost = self.forge.observed.notes.iter().filter(is_taken).any(|it| self.owed.contains(&it.id));
                rule(!is_lost, "a comment that follows a stop is left to be taken as a request")?;
                self.owed.clear();
            }
            Effect::Deliver(event) => {
                let id = event.id.rsplit('/').next().and_then(|id| id.parse().ok());
                let note = self.forge.observed.notes.iter().find(|note| Some(note.id) == id);
                let note = note.ok_or("only comments are delivered")?;
                let is_it = matches!(event.kind, EventKind::IssuesComment { body, .. } if body == note.body);
                rule(is_it && is_trusted(&note.author.username) && !note.internal, "no untrusted text is delivered")?;
                self.reached.extend(self.owed.remove(&note.id).then_some("delivered"));
            }
            Effect::Write(intent) => match intent.write {
                Write::Note { body, .. } => {
                    let note = self.forge.counter.comment(BOT, &body);
                    self.forge.add(note);
                }
                Write::UpdateIssue { change, .. } => {
                    change.add_labels.iter().for_each(|label| self.forge.label(label, true));
                    change.remove_labels.iter().for_each(|label| self.forge.label(label, false));
                }
                _ => {}
            },
            _ => {}
        }
        Ok(())
    }
}
