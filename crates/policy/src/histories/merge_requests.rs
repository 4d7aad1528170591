//! The rules for a merge request.

use std::{collections::BTreeSet, time::Duration};

use fastrand::Rng;
use pinard_forge::{
    MrState, Note,
    PipelineStatus::{Cancelled, Failed, Passed, Running},
    ReviewVerdict,
};
use pinard_types::{EventKind, Sha};

use super::{
    Model, Poll, Verdict,
    forge_mr::{Build, Forge, failure},
    ledger::{Ledger, stored},
    mr_acts::Act,
    notes::{BOT, OWNER, is_trusted},
    rule,
};
use crate::{
    Effect, Ending, MrWatch, People, Phase, Run, Write,
    examples::{people, run, watch},
    mr::{self, AfterMerge, Context, Decision, MergeEvidence},
};

const GRACE: i64 = 30;

pub struct Watched {
    forge: Forge,
    people: People,
    auto_merge: bool,
    ledger: Ledger,
    watch: MrWatch,
    run: Run,
    is_idle: bool,
    all_pushed: bool,
    /// Trusted comments that the run has yet to get.
    owed: BTreeSet<u64>,
    /// Each set of failed jobs that was counted.
    counted: BTreeSet<BTreeSet<u64>>,
    failures_in_a_row: u32,
    merge_told_at: Option<i64>,
    reached: BTreeSet<&'static str>,
}

impl Model for Watched {
    type Act = Act;
    const KINDS: u8 = Act::KINDS;
    const LANDMARKS: &[&str] = &["permit", "review", "retry", "breaker", "closed", "done", "done but red"];

    fn new(rng: &mut Rng) -> Self {
        Self {
            forge: Forge::new(),
            people: people(),
            auto_merge: rng.u8(..10) > 0,
            ledger: Ledger::default(),
            watch: watch(),
            run: run(),
            is_idle: true,
            all_pushed: true,
            owed: BTreeSet::new(),
            counted: BTreeSet::new(),
            failures_in_a_row: 0,
            merge_told_at: None,
            reached: BTreeSet::new(),
        }
    }

    fn invent(kind: u8, rng: &mut Rng) -> Act {
        Act::invent(kind, rng)
    }

    fn act(&mut self, act: Act) -> Verdict {
        let forge = &mut self.forge;
        forge.counter.second += 1;
        match act {
            Act::Build { second_ref, late, status } => forge.build(second_ref, late, status),
            Act::Finish { status, runner_broke } => forge.finish(status, runner_broke),
            Act::FailInSight => {
                forge.build(false, false, Failed);
                return self.poll(Poll::Once);
            }
            Act::Retry => forge.retry(None),
            Act::Wait => forge.counter.second += GRACE,
            Act::RunWorks { pushed } => (self.is_idle, self.all_pushed) = (true, pushed),
            _ if forge.observed.view.mr.state != MrState::Open => {}
            Act::Push { rebase, shown } => {
                forge.push(rebase);
                if shown {
                    forge.catch_up();
                }
            }
            Act::CatchUp => forge.catch_up(),
            Act::Rewind(which) => forge.rewind(which),
            Act::Retarget => forge.retarget(),
            Act::Approve(by) => forge.approve(by),
            Act::ApproveAsAPushLands => {
                forge.approve("bob");
                forge.lose_the_commit_of("bob");
                forge.push(false);
                forge.catch_up();
            }
            Act::ApproveUnnoted(by) => forge.approve_unnoted(by),
            Act::WriteLateNotes => forge.write_late_notes(),
            Act::Unapprove(by) => forge.unapprove(by),
            Act::RequestChanges(by) => forge.request_changes(by),
            Act::Override(by) => {
                let note = forge.counter.comment(by, "@pinard override");
                if by == OWNER {
                    forge.objectors.clear();
                }
                self.owed.extend((by != OWNER && is_trusted(by)).then_some(note.id));
                forge.add(note);
            }
            Act::Comment { by, thread, internal } => {
                let note = forge.counter.comment(by, "approved this merge request");
                self.owed.extend((is_trusted(by) && !internal).then_some(note.id));
                forge.add(Note { resolvable: thread, internal, ..note });
            }
            Act::Resolve => forge.notes().for_each(|note| note.resolved = note.resolvable),
            Act::Draft(draft) => forge.observed.view.mr.draft = draft,
            Act::Close => forge.observed.view.mr.state = MrState::Closed,
            Act::Merge => forge.merge("bob"),
        }
        Ok(())
    }

    fn poll(&mut self, how: Poll) -> Verdict {
        if !self.is_watched() {
            return Ok(());
        }
        self.forge.counter.second += 1;
        let was_open = self.forge.observed.view.mr.state == MrState::Open;
        let mut decision = self.decide();
        if let Some(permit) = decision.permit.take() {
            self.judge_permit(permit.sha())?;
            self.forge.merge(BOT);
        }
        if how == Poll::Lost {
            self.watch = stored(&self.watch);
            return Ok(());
        }
        let (due, failed_jobs) = (was_open && self.is_red_by_its_own_fault(), self.forge.failed_jobs());
        if self.forge.is_green() {
            self.failures_in_a_row = 0;
        }
        for effect in self.ledger.commit(decision.into_effects()) {
            self.apply(effect)?;
        }
        rule(!was_open || self.owed.is_empty(), "each trusted review is delivered")?;
        rule(!due || self.counted.contains(&failed_jobs), "each failure is counted")?;
        rule((self.run.phase == Phase::Live) == (self.failures_in_a_row < 5), "the fifth failure reaps the run")?;
        // At the same time, since a retry's patience runs out by itself.
        if how == Poll::Twice && self.forge.observed.view.mr.state == MrState::Open {
            let before = self.ledger.entries();
            self.forge.counter.second -= 1;
            self.poll(Poll::Once)?;
            rule(self.ledger.entries() == before, "a repeated poll says and writes nothing new")?;
        }
        Ok(())
    }

    fn all_is_well(&mut self) -> Verdict {
        let green = |second_ref| Act::Build { second_ref, late: false, status: Passed };
        let was_open = self.is_watched() && self.forge.observed.view.mr.state == MrState::Open;
        for act in [Act::CatchUp, Act::Resolve, Act::Draft(false), green(false), green(true), Act::Approve("alice")] {
            self.act(act)?;
        }
        self.act(Act::Approve("bob"))?;
        // One poll each for the last reviews, the merge, the news of it, and the end of the grace.
        for _ in 0..4 {
            self.act(Act::RunWorks { pushed: true })?;
            self.act(Act::Wait)?;
            self.poll(Poll::Once)?;
        }
        let is_merged = self.forge.observed.view.mr.state == MrState::Merged;
        rule(!was_open || is_merged == self.auto_merge, "a change that meets every condition is merged")?;
        rule(!is_merged || !self.is_watched(), "the watch after a merge comes to an end")
    }

    fn reached(self) -> BTreeSet<&'static str> {
        self.reached
    }
}

impl Watched {
    fn is_watched(&self) -> bool {
        self.run.phase == Phase::Live && self.watch.is_tracked()
    }

    fn is_red(&self) -> bool {
        self.forge.any_is(Failed) && !self.forge.any_is(Running) && self.forge.tip == self.forge.observed.view.mr.sha
    }

    fn is_red_by_its_own_fault(&self) -> bool {
        self.is_red() && self.forge.failed_builds().any(|build| !build.runner_broke)
    }

    /// Reads the forge as the daemon does, and asks the policy.
    fn decide(&mut self) -> Decision {
        let Self { forge, people, watch, run, .. } = self;
        let (post_merge_grace, now) = (Some(Duration::from_secs(GRACE as u64)), forge.counter.now());
        let context = Context { run, people, forge: "the forge", auto_merge: self.auto_merge, post_merge_grace, now };
        if !watch.is_open() {
            let after = |build: &Build| AfterMerge {
                pipeline: build.pipeline.clone(),
                is_tag: build.pipeline.git_ref == "v1",
                failure: failure([build]),
            };
            return mr::after_merge(watch, &forge.newest_builds().map(after).collect::<Vec<_>>(), context);
        }
        forge.observed.view.pipelines = forge.newest_builds().map(|build| build.pipeline.clone()).collect();
        (forge.observed.failure, forge.observed.tip) = (failure(forge.newest_builds()), Some(forge.tip.clone()));
        let evidence = MergeEvidence {
            approved_by: forge.reviews(ReviewVerdict::Approve),
            change_requests: forge.reviews(ReviewVerdict::RequestChanges),
            run_idle: self.is_idle,
            all_pushed: self.all_pushed,
            ..MergeEvidence::default()
        };
        let approved = evidence.approved_commits(&forge.observed.view.mr, people);
        let change_approved = approved.iter().any(|sha| forge.makes_the_heads_change(sha));
        forge.observed.evidence = Some(MergeEvidence { change_approved, ..evidence });
        mr::decide(watch, &forge.observed, context)
    }

    fn judge_permit(&mut self, sha: &Sha) -> Verdict {
        self.reached.insert("permit");
        let forge = &mut self.forge;
        rule(
            self.auto_merge && forge.observed.view.mr.state == MrState::Open,
            "only auto-merge merges, and only what is open",
        )?;
        rule(*sha == forge.tip && !forge.observed.view.mr.draft, "a permit is for the real tip, and for no draft")?;
        rule(forge.is_green(), "a permit is for a green head")?;
        rule(forge.is_approved(), "a permit is for the change and the target that were approved")?;
        rule(forge.objectors.is_empty(), "no permit while a trusted person's request for changes stands")?;
        rule(forge.notes().all(|note| note.resolvable == note.resolved), "no permit while a thread is open")?;
        rule(self.is_idle && self.all_pushed && self.owed.is_empty(), "no permit while the run has work")
    }

    fn apply(&mut self, effect: Effect) -> Verdict {
        match effect {
            Effect::WatchMr(watch) => self.watch = *watch,
            Effect::Reap { .. } => self.run.phase = Phase::Reaping(Ending::Breaker),
            Effect::Write(intent) => {
                if let Write::RetryJobs { pipeline, .. } = intent.write {
                    self.reached.insert("retry");
                    // The forge may refuse.
                    self.forge.retry(Some(if pipeline % 3 == 0 { 0 } else { pipeline }));
                }
            }
            Effect::Log(event) => self.judge_event(event.kind)?,
            Effect::Deliver(event) => {
                self.is_idle = false;
                self.judge_event(event.kind)?;
            }
            _ => {}
        }
        Ok(())
    }

    fn judge_event(&mut self, kind: EventKind) -> Verdict {
        let (forge, is_breaker) = (&self.forge, matches!(kind, EventKind::CircuitBreaker { .. }));
        let (mr, now) = (&forge.observed.view.mr, forge.counter.second);
        match kind {
            EventKind::ReviewComment { notes } => {
                self.reached.insert("review");
                rule(notes.iter().all(|note| self.owed.remove(&note.note_id)), "only trusted reviews come, and once")
            }
            EventKind::PipelineFailed { attempt, .. } | EventKind::CircuitBreaker { fail_count: attempt } => {
                self.failures_in_a_row += 1;
                self.reached.extend(is_breaker.then_some("breaker"));
                rule(self.is_red(), "only the present head's failure counts")?;
                rule(self.counted.insert(forge.failed_jobs()), "a failure counts once")?;
                rule(attempt == self.failures_in_a_row && is_breaker == (attempt == 5), "the breaker trips at five")
            }
            EventKind::AutoMerged | EventKind::MrMerged => {
                let by_the_bot = mr.merge_user.as_ref().map(|user| user.is(BOT));
                rule(by_the_bot == Some(kind == EventKind::AutoMerged), "a merge is told as whose it was")?;
                rule(self.merge_told_at.replace(now).is_none(), "a merge is told once")
            }
            EventKind::MrClosed => {
                self.reached.insert("closed");
                rule(mr.state == MrState::Closed, "only a closed merge request is told as closed")
            }
            EventKind::PostMergeDone { success } => {
                self.reached.insert(if success { "done" } else { "done but red" });
                let has_waited = self.merge_told_at.is_some_and(|at| now - at >= GRACE);
                rule(has_waited && !forge.any_is(Running), "the watch outlasts the grace and every pipeline")?;
                rule(success != (forge.any_is(Failed) || forge.any_is(Cancelled)), "success means nothing is red")
            }
            EventKind::NeedsApproval => rule(self.auto_merge, "with auto-merge off, no approval is asked for"),
            _ => Ok(()),
        }
    }
}
