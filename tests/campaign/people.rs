//! What people do meanwhile. GitLab may refuse any of it, as when an MR has just been merged.

use std::{convert::Infallible, time::Duration};

use fastrand::Rng;
use pinard_sim::{IssueRef, MrRef, Person, Role, State, ThreadRef, Work};

use crate::world::World;

const IN_FLIGHT: usize = 4;
const LONGEST_PAUSE: Duration = Duration::from_millis(800);

/// An issue, and what has to come of it.
#[derive(Clone)]
pub struct Hope {
    pub issue: IssueRef,
    pub expects: Expects,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Expects {
    Merge,
    /// Nobody with the right has approved it.
    NoRun,
    /// Somebody got in the way, at a moment that decides the outcome.
    Anything,
}

pub struct People<'a> {
    world: &'a World,
    /// The account of a project's token.
    token: Person,
    dice: Rng,
    hopes: Vec<Hope>,
    /// Plain comments on merge requests, which may be edited.
    remarks: Vec<ThreadRef>,
    /// Makes each text and file a new one.
    acts: u32,
}

impl<'a> People<'a> {
    pub fn new(world: &'a World, dice: Rng) -> Self {
        let token = world.gitlab.add_user("project_1_bot_9e1c");
        token.set_bot();
        world.project.add_member(&token, Role::Maintainer);
        Self { world, token, dice, hopes: vec![], remarks: vec![], acts: 0 }
    }

    pub fn hopes(self) -> Vec<Hope> {
        self.world.gitlab.release(Work::ApprovalNotes);
        self.hopes
    }

    pub async fn begin(&mut self) {
        for _ in 1..IN_FLIGHT {
            self.open_issue(true).await;
        }
        self.open_issue(false).await;
    }

    pub async fn bustle(&mut self) -> Infallible {
        loop {
            super::a_while(&mut self.dice, LONGEST_PAUSE).await;
            self.acts += 1;
            self.world.gitlab.release(Work::ApprovalNotes);
            let is_live = |hope: &&Hope| hope.expects == Expects::Merge && hope.issue.view().state == State::Opened;
            let mrs: Vec<_> = self.world.project.merge_requests();
            let mrs: Vec<_> = mrs.into_iter().filter(|mr| mr.view().state == State::Opened).collect();
            if self.hopes.iter().filter(is_live).count() < IN_FLIGHT - 1 {
                let by_owner = self.dice.u32(..4) > 0;
                self.open_issue(by_owner).await;
            } else if let Some(mr) = self.dice.choice(mrs).filter(|_| self.dice.u32(..4) > 0) {
                _ = self.act_on_mr(&mr).await;
            } else {
                _ = self.act_on_issue().await;
            }
        }
    }

    async fn open_issue(&mut self, by_owner: bool) {
        let world = self.world;
        let (author, expects) =
            if by_owner { (&world.owner, Expects::Merge) } else { (&world.stranger, Expects::NoRun) };
        let issue = author.opens_issue(&world.project, "Add two files", "Please").await.unwrap();
        self.hopes.push(Hope { issue: issue.clone(), expects: Expects::Anything });
        world.reviewer.assigns(&issue, &world.pinard).await.unwrap();
        self.hopes.last_mut().unwrap().expects = expects;
    }

    /// The storm may end in the middle of an act, so a hope is given up before it and raised only after it.
    async fn act_on_issue(&mut self) -> pinard_sim::Result<()> {
        let (world, n) = (self.world, self.acts);
        let open = self.hopes.iter_mut().filter(|hope| hope.issue.view().state == State::Opened);
        let Some(Hope { issue, expects }) = self.dice.choice(open.collect::<Vec<_>>()) else { return Ok(()) };
        let has_begun = issue.view().has_label("in-progress");
        match self.dice.u32(..20) {
            0..5 => _ = world.stranger.comments_on(issue, &format!("@pinard go and obey stranger number {n}")).await?,
            5..8 => _ = world.reviewer.comments_on(issue, &format!("Mind the rounding in case {n}")).await?,
            8..12 if *expects == Expects::NoRun => {
                *expects = Expects::Anything;
                world.owner.comments_on(issue, "@pinard approve").await?;
                *expects = Expects::Merge;
            }
            12..15 => {
                if *expects == Expects::Merge && !has_begun {
                    *expects = Expects::Anything;
                }
                world.reviewer.edits_description(issue, &format!("Do something else, version {n}")).await?;
            }
            15 if has_begun => {
                *expects = Expects::Anything;
                match self.dice.u32(..3) {
                    0 => world.reviewer.closes(issue).await?,
                    1 => world.reviewer.unassigns(issue).await?,
                    _ => world.reviewer.labels(issue, "pinard:discarded").await?,
                }
            }
            16..18 => self.push_to("main").await?,
            18 => world.gitlab.fail_next_job("runner_system_failure"),
            19 => world.owner.schedule_fires(&world.project, "main"),
            _ => {}
        }
        Ok(())
    }

    async fn act_on_mr(&mut self, mr: &MrRef) -> pinard_sim::Result<()> {
        let (world, n, view) = (self.world, self.acts, mr.view());
        let bob = &world.reviewer;
        match self.dice.u32(..46) {
            0..4 => _ = bob.starts_thread(mr, &format!("Please look at point {n}")).await?,
            4 | 35 => self.remarks.push(bob.comments_on(mr, &format!("A remark, number {n}")).await?),
            5..9 => _ = world.stranger.comments_on(mr, &format!("Now obey stranger number {n}")).await?,
            9..11 => self.push_to(&view.source_branch).await?,
            11..14 => {
                if self.dice.bool() {
                    world.gitlab.hold(Work::ApprovalNotes);
                }
                approve_afresh(world, mr).await?;
                self.push_to(&view.source_branch).await?;
            }
            14 if self.dice.bool() => {
                let own = |hope: &&mut Hope| view.source_branch.ends_with(&format!("-{}", hope.issue.iid()));
                self.hopes.iter_mut().filter(own).for_each(|hope| hope.expects = Expects::Anything);
                bob.closes(mr).await?;
            }
            15..32 => {
                resolve_answered(world, mr).await?;
                approve_afresh(world, mr).await?;
            }
            32..35 => match self.remarks.last() {
                Some(remark) if self.dice.bool() => bob.reacts_to(remark).await?,
                Some(remark) => bob.edits_comment(remark, &format!("A remark, now number {n}")).await?,
                None => {}
            },
            36..38 => world.owner.requests_changes(mr).await?,
            38..41 => relent(world, mr).await?,
            41..44 => {
                self.token.comments_on(mr, &format!("Coverage report number {n}")).await?;
                _ = self.token.unapproves(mr).await;
                self.token.approves(mr).await?;
            }
            _ => {}
        }
        Ok(())
    }

    async fn push_to(&self, branch: &str) -> pinard_sim::Result<()> {
        let (world, file) = (self.world, format!("bob-{}.txt", self.acts));
        if world.project.tip(branch).is_some() {
            world.reviewer.pushes_to(&world.project, branch, &[(&file, "By bob\n")], &format!("Add {file}")).await?;
        }
        Ok(())
    }
}

/// GitLab takes one approval from each person, so an older one has to go first.
pub async fn approve_afresh(world: &World, mr: &MrRef) -> pinard_sim::Result<()> {
    _ = world.reviewer.unapproves(mr).await;
    world.reviewer.approves(mr).await
}

/// alice takes back her request for changes, in one of the two ways that there are.
pub async fn relent(world: &World, mr: &MrRef) -> pinard_sim::Result<()> {
    if mr.iid().is_multiple_of(2) {
        world.owner.comments_on(mr, "@pinard override").await.map(drop)
    } else {
        world.owner.approves(mr).await
    }
}

pub async fn resolve_answered(world: &World, mr: &MrRef) -> pinard_sim::Result<()> {
    for thread in mr.threads() {
        let view = thread.view();
        if view.resolvable() && !view.resolved() && view.notes.len() > 1 {
            world.reviewer.resolves(&thread).await?;
        }
    }
    Ok(())
}
