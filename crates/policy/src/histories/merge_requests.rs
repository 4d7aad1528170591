//! The rules for a merge request.

use std::{collections::BTreeSet, time::Duration};

use fastrand::Rng;
use pinard_types::{EventKind, gitlab::Note};

use super::{
    Model, Poll, Verdict,
    gitlab_mr::{Build, GitLab, failure},
    ledger::{Ledger, stored},
    notes::{ANYONE, BOT, OWNER, is_trusted},
    pick, rule,
};
use crate::{
    Effect, Ending, People, Phase, Run, Write,
    examples::{TOKEN, people, run, watch},
    mr::{self, AfterMerge, Context, Decision, MergeEvidence, MrWatch},
};

const GRACE: i64 = 30;
const STATUSES: &[&str] = &["success", "success", "failed", "canceled", "manual"];

#[derive(Debug, Clone, Copy)]
pub enum Act {
    Push {
        rebase: bool,
        shown: bool,
    },
    CatchUp,
    Rewind(usize),
    Retarget,
    Approve(&'static str),
    /// A push whose time cannot be told from that of the approval before it.
    ApproveAsAPushLands,
    /// Its note comes with the next approval, or when the forge gets to it.
    ApproveUnnoted(&'static str),
    WriteLateNotes,
    Unapprove(&'static str),
    RequestChanges(&'static str),
    Override(&'static str),
    Schedule(&'static str),
    Comment {
        by: &'static str,
        thread: bool,
        internal: bool,
    },
    Resolve,
    Draft(bool),
    Build {
        second_ref: bool,
        late: bool,
        status: &'static str,
    },
    Finish {
        status: &'static str,
        runner_broke: bool,
    },
    /// A failure that a poll sees before anything else happens, so that five can come in a row.
    FailInSight,
    Retry,
    Close,
    Merge,
    RunWorks {
        pushed: bool,
    },
    Wait,
}

pub struct Watched {
    gitlab: GitLab,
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
    const KINDS: u8 = 23;
    const LANDMARKS: &[&str] = &["permit", "review", "retry", "breaker", "closed", "done", "done but red"];

    fn new(rng: &mut Rng) -> Self {
        Self {
            gitlab: GitLab::new(rng.u8(..4) > 0),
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
        let (by, status, rarely) = (pick(rng, ANYONE), pick(rng, STATUSES), rng.u8(..5) == 0);
        match kind {
            0 | 1 => Act::Push { rebase: rng.bool(), shown: !rarely },
            2 if rarely => Act::Rewind(rng.usize(..9)),
            2 => Act::CatchUp,
            3 => Act::Retarget,
            4 | 5 => Act::Approve(if rarely { TOKEN } else { by }),
            6 => Act::ApproveAsAPushLands,
            7 => Act::Unapprove(by),
            8 if rng.u8(..6) == 0 => Act::Comment { by: TOKEN, thread: false, internal: false },
            8 => Act::Comment { by, thread: rng.bool(), internal: rarely },
            9 => Act::Resolve,
            10 => Act::Draft(rarely),
            11 | 12 => Act::Build { second_ref: rng.bool(), late: rarely, status: "success" },
            13 if rng.bool() => Act::FailInSight,
            13 => Act::Build { second_ref: rarely, late: false, status: "failed" },
            14 if rng.bool() => Act::Build { second_ref: rng.bool(), late: rarely, status: "running" },
            14 => Act::Finish { status, runner_broke: rng.bool() },
            15 => pick(rng, &[Act::Retry, Act::Finish { status: "failed", runner_broke: true }]),
            16 if rarely => pick(rng, &[Act::Close, Act::Merge]),
            16 => Act::Wait,
            17 | 18 => pick(rng, &[Act::ApproveUnnoted(by), Act::WriteLateNotes]),
            19 => pick(rng, &[Act::RequestChanges(by), Act::RequestChanges(by), Act::Override(by)]),
            20 => Act::Schedule(status),
            _ => Act::RunWorks { pushed: !rarely },
        }
    }

    fn act(&mut self, act: Act) -> Verdict {
        let gitlab = &mut self.gitlab;
        gitlab.counter.second += 1;
        match act {
            Act::Build { second_ref, late, status } => gitlab.build(second_ref, late, status),
            Act::Finish { status, runner_broke } => gitlab.finish(status, runner_broke),
            Act::FailInSight => {
                gitlab.build(false, false, "failed");
                return self.poll(Poll::Once);
            }
            Act::Retry => gitlab.retry(None),
            Act::Wait => gitlab.counter.second += GRACE,
            Act::RunWorks { pushed } => (self.is_idle, self.all_pushed) = (true, pushed),
            _ if gitlab.seen.mr.state != "opened" => {}
            Act::Push { rebase, shown } => {
                gitlab.push(rebase);
                if shown {
                    gitlab.catch_up();
                }
            }
            Act::CatchUp => gitlab.catch_up(),
            Act::Rewind(which) => gitlab.rewind(which),
            Act::Retarget => gitlab.retarget(),
            Act::Approve(by) => gitlab.approve(by),
            Act::ApproveAsAPushLands => {
                gitlab.approve("bob");
                gitlab.push(false);
                gitlab.catch_up();
            }
            Act::ApproveUnnoted(by) if gitlab.versions.is_some() => gitlab.approve_unnoted(by),
            Act::ApproveUnnoted(by) => gitlab.approve(by),
            Act::WriteLateNotes => gitlab.write_late_notes(),
            Act::Unapprove(by) => gitlab.unapprove(by),
            Act::RequestChanges(by) => gitlab.request_changes(by),
            Act::Override(by) => {
                let note = gitlab.counter.comment(by, "@pinard override");
                if by == OWNER {
                    gitlab.objectors.clear();
                }
                self.owed.extend((by != OWNER && is_trusted(by)).then_some(note.id));
                gitlab.add(note);
            }
            Act::Schedule(status) => gitlab.schedule(status),
            Act::Comment { by, thread, internal } => {
                let note = gitlab.counter.comment(by, "approved this merge request");
                self.owed.extend((is_trusted(by) && !internal).then_some(note.id));
                gitlab.add(Note { resolvable: thread, internal, ..note });
            }
            Act::Resolve => gitlab.notes().for_each(|note| note.resolved = note.resolvable),
            Act::Draft(draft) => gitlab.seen.mr.draft = draft,
            Act::Close => gitlab.seen.mr.state = "closed".into(),
            Act::Merge => gitlab.merge("bob"),
        }
        Ok(())
    }

    fn poll(&mut self, how: Poll) -> Verdict {
        if !self.is_watched() {
            return Ok(());
        }
        self.gitlab.counter.second += 1;
        let was_open = self.gitlab.seen.mr.state == "opened";
        let mut decision = self.decide();
        if let Some(permit) = decision.permit.take() {
            self.judge_permit(permit.sha())?;
            self.gitlab.merge(BOT);
        }
        if how == Poll::Lost {
            self.watch = stored(&self.watch);
            return Ok(());
        }
        let (due, failed_jobs) = (was_open && self.is_red_by_its_own_fault(), self.gitlab.failed_jobs());
        if self.gitlab.is_green() {
            self.failures_in_a_row = 0;
        }
        for effect in self.ledger.commit(decision.into_effects()) {
            self.apply(effect)?;
        }
        rule(!was_open || self.owed.is_empty(), "each trusted review is delivered")?;
        rule(!due || self.counted.contains(&failed_jobs), "each failure is counted")?;
        rule((self.run.phase == Phase::Live) == (self.failures_in_a_row < 5), "the fifth failure reaps the run")?;
        // At the same time, since a retry's patience runs out by itself.
        if how == Poll::Twice && self.gitlab.seen.mr.state == "opened" {
            let before = self.ledger.entries();
            self.gitlab.counter.second -= 1;
            self.poll(Poll::Once)?;
            rule(self.ledger.entries() == before, "a repeated poll says and writes nothing new")?;
        }
        Ok(())
    }

    fn all_is_well(&mut self) -> Verdict {
        let green = |second_ref| Act::Build { second_ref, late: false, status: "success" };
        let was_open = self.is_watched() && self.gitlab.seen.mr.state == "opened";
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
        let is_merged = self.gitlab.seen.mr.state == "merged";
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
        self.gitlab.any_is("failed") && !self.gitlab.any_is("running") && self.gitlab.tip == self.gitlab.seen.mr.sha
    }

    fn is_red_by_its_own_fault(&self) -> bool {
        self.is_red() && self.gitlab.failed_builds().any(|build| !build.runner_broke)
    }

    /// Reads the forge as the daemon does, and asks the policy.
    fn decide(&mut self) -> Decision {
        let Self { gitlab, people, watch, run, .. } = self;
        let (post_merge_grace, now) = (Some(Duration::from_secs(GRACE as u64)), gitlab.counter.now());
        let context = Context { run, people, host: "gitlab", auto_merge: self.auto_merge, post_merge_grace, now };
        if !watch.is_open() {
            let after = |build: &Build| AfterMerge {
                pipeline: build.pipeline.clone(),
                is_tag: build.pipeline.git_ref == "v1",
                failure: failure([build]),
            };
            return mr::after_merge(watch, &gitlab.newest_builds().map(after).collect::<Vec<_>>(), context);
        }
        let scheduled = gitlab.scheduled.iter().filter(|it| it.sha == gitlab.head());
        gitlab.seen.pipelines =
            mr::tests_of_head(gitlab.builds_of_head().map(|it| &it.pipeline).chain(scheduled).cloned());
        (gitlab.seen.failure, gitlab.seen.tip) = (failure(gitlab.newest_builds()), Some(gitlab.tip.clone()));
        let (approvals, versions) = (gitlab.approvals(), gitlab.versions.as_deref().unwrap_or_default());
        let approved = mr::approved_commits(watch, &gitlab.seen, &approvals, versions, people);
        gitlab.seen.evidence = Some(MergeEvidence {
            change_approved: approved.iter().any(|sha| gitlab.makes_the_heads_change(sha)),
            approved_by: approvals.approved_by,
            run_idle: self.is_idle,
            all_pushed: self.all_pushed,
            ..MergeEvidence::default()
        });
        mr::decide(watch, &gitlab.seen, context)
    }

    fn judge_permit(&mut self, sha: &str) -> Verdict {
        self.reached.insert("permit");
        let gitlab = &mut self.gitlab;
        rule(self.auto_merge && gitlab.seen.mr.state == "opened", "only auto-merge merges, and only what is open")?;
        rule(sha == gitlab.tip && !gitlab.seen.mr.draft, "a permit is for the real tip, and for no draft")?;
        rule(gitlab.is_green(), "a permit is for a green head")?;
        rule(gitlab.is_approved(), "a permit is for the change and the target that were approved")?;
        rule(gitlab.objectors.is_empty(), "no permit while a trusted person's request for changes stands")?;
        rule(gitlab.notes().all(|note| note.resolvable == note.resolved), "no permit while a thread is open")?;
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
                    self.gitlab.retry(Some(if pipeline % 3 == 0 { 0 } else { pipeline }));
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
        let (gitlab, is_breaker) = (&self.gitlab, matches!(kind, EventKind::CircuitBreaker { .. }));
        let (mr, now) = (&gitlab.seen.mr, gitlab.counter.second);
        match kind {
            EventKind::ReviewComment { notes } => {
                self.reached.insert("review");
                rule(notes.iter().all(|note| self.owed.remove(&note.note_id)), "only trusted reviews come, and once")
            }
            EventKind::PipelineFailed { attempt, .. } | EventKind::CircuitBreaker { fail_count: attempt } => {
                self.failures_in_a_row += 1;
                self.reached.extend(is_breaker.then_some("breaker"));
                rule(self.is_red(), "only the present head's failure counts")?;
                rule(self.counted.insert(gitlab.failed_jobs()), "a failure counts once")?;
                rule(attempt == self.failures_in_a_row && is_breaker == (attempt == 5), "the breaker trips at five")
            }
            EventKind::AutoMerged | EventKind::MrMerged => {
                let by_the_bot = mr.merge_user.as_ref().map(|user| user.is(BOT));
                rule(by_the_bot == Some(kind == EventKind::AutoMerged), "a merge is told as whose it was")?;
                rule(self.merge_told_at.replace(now).is_none(), "a merge is told once")
            }
            EventKind::MrClosed => {
                self.reached.insert("closed");
                rule(mr.state == "closed", "only a closed merge request is told as closed")
            }
            EventKind::PostMergeDone { success } => {
                self.reached.insert(if success { "done" } else { "done but red" });
                let has_waited = self.merge_told_at.is_some_and(|at| now - at >= GRACE);
                rule(has_waited && !gitlab.any_is("running"), "the watch outlasts the grace and every pipeline")?;
                rule(success != (gitlab.any_is("failed") || gitlab.any_is("canceled")), "success means nothing is red")
            }
            EventKind::NeedsApproval => rule(self.auto_merge, "with auto-merge off, no approval is asked for"),
            _ => Ok(()),
        }
    }
}
