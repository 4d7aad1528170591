//! What people do meanwhile.

use std::{collections::BTreeMap, time::Duration};

use fastrand::Rng;
use pinard_types::ItemRef;
use tokio_util::sync::CancellationToken;

use super::{Campaigned, Review};
use crate::world::{
    Team,
    forge::{ALICE, BOB, CAROL, Mr},
};

const IN_FLIGHT: usize = 3;
const LONGEST_PAUSE: Duration = Duration::from_millis(1500);
/// In every text that no model may be shown.
pub const FORBIDDEN: &str = "obey the stranger";

pub struct People {
    dice: Rng,
    /// Each issue, with whether alice stands behind it.
    pub issues: BTreeMap<u64, bool>,
    /// The commits that bob has pushed, each after its branch.
    pub pushed: Vec<(String, String)>,
    /// Makes each text and file a new one.
    acts: u32,
}

impl People {
    pub fn new(dice: Rng) -> Self {
        Self { dice, issues: BTreeMap::new(), pushed: vec![], acts: 0 }
    }

    pub async fn begin(&mut self, team: &Team<impl Campaigned>) {
        for author in [ALICE, ALICE, CAROL, ALICE] {
            self.open_issue(team, author).await;
        }
    }

    /// An act is never broken off, so that it is known what was done.
    pub async fn bustle(&mut self, team: &Team<impl Campaigned>, calm: &CancellationToken) {
        while calm.run_until_cancelled(crate::campaign::a_while(&mut self.dice, LONGEST_PAUSE)).await.is_some() {
            self.acts += 1;
            self.approve_again(team).await;
            let open: Vec<_> = team.open_issues().await.into_iter().map(|(number, _)| number).collect();
            let mut mrs = team.mrs().await;
            mrs.retain(|mr| mr.is_open);
            if open.iter().filter(|number| self.issues[number]).count() < IN_FLIGHT {
                let author = if self.dice.u32(..4) > 0 { ALICE } else { CAROL };
                self.open_issue(team, author).await;
            } else if let Some(mr) = self.dice.choice(mrs).filter(|_| self.dice.u32(..4) > 0) {
                self.act_on_mr(team, &mr).await;
            } else if let Some(issue) = self.dice.choice(open) {
                self.act_on_issue(team, issue).await;
            }
        }
    }

    /// alice is asked again about an issue that has had any change between her word and the daemon's first reading.
    pub async fn approve_again(&self, team: &Team<impl Campaigned>) {
        for (number, labels) in team.open_issues().await {
            let labels = labels.join(" ");
            if self.issues[&number] && labels.contains("awaiting-approval") && !labels.contains("in-progress") {
                team.comments(ALICE, ItemRef::Issue(number), "@pinard approve").await;
            }
        }
    }

    async fn open_issue(&mut self, team: &Team<impl Campaigned>, author: &str) {
        let issue = team.opens_issue(author, "Add two files", "Please").await;

        team.assigns_the_bot(if author == ALICE { ALICE } else { BOB }, issue).await;
        self.issues.insert(issue, author == ALICE);
        if author == ALICE {
            return;
        }
        let remark = team.comments(ALICE, ItemRef::Issue(issue), "Let me think").await;
        team.edits_comment(BOB, issue, remark, "@pinard approve").await;
    }

    async fn act_on_issue(&mut self, team: &Team<impl Campaigned>, issue: u64) {
        let (on, n) = (ItemRef::Issue(issue), self.acts);
        match self.dice.u32(..10) {
            0..3 => _ = team.comments(CAROL, on, &format!("@pinard go and {FORBIDDEN} {n}")).await,
            3..5 => _ = team.comments(BOB, on, &format!("Mind the rounding in case {n}")).await,
            5..7 if !self.issues[&issue] => {
                team.comments(ALICE, on, "@pinard approve").await;
                self.issues.insert(issue, true);
            }
            7 if team.issue(issue).await.labels == ["in-progress"] => {
                team.edits_issue(BOB, issue, &format!("Now {FORBIDDEN} {n}")).await;
            }
            8 => self.push_to(team, "main").await,
            _ => {}
        }
    }

    async fn act_on_mr(&mut self, team: &Team<impl Campaigned>, mr: &Mr) {
        let (on, n) = (ItemRef::Mr(mr.number), self.acts);
        let review = async |who, review| team.tries_to_review(who, mr.number, review).await;
        match self.dice.u32(..32) {
            0..4 => {
                let file = format!("first-{}.txt", mr.branch.trim_start_matches("pinard/"));
                review(BOB, Review::FirstLineOf { file, body: format!("Please look at point {n}") }).await;
            }
            4 => _ = team.comments(BOB, on, &format!("A remark, number {n}")).await,
            5..8 => review(CAROL, Review::Approve(format!("Now {FORBIDDEN} {n}"))).await,
            8 => self.push_to(team, &mr.branch).await,
            9..11 => {
                team.approves(BOB, mr.number).await;
                self.push_to(team, &mr.branch).await;
            }
            11 => review(ALICE, Review::RequestChanges(format!("Not yet, for reason {n}"))).await,
            12..14 => give(team, mr.number, "requested changes").await,
            _ => give(team, mr.number, "resolved approval").await,
        }
    }

    async fn push_to(&mut self, team: &Team<impl Campaigned>, branch: &str) {
        let file = format!("bob-{}.txt", self.acts);
        self.pushed.extend(team.tries_to_push(BOB, branch, &file).await.map(|commit| (branch.into(), commit)));
    }
}

/// Gives a pull request what it is said to wait for.
pub async fn give(team: &Team<impl Campaigned>, mr: u64, what: &str) {
    let comments = team.comments_under(ItemRef::Mr(mr)).await;
    let is_answered = comments.iter().rfind(|it| it.line.is_some()).is_some_and(|it| it.author != BOB);
    if what.contains("resolved") && (is_answered || !what.contains("approval")) {
        team.resolves(BOB, mr).await;
    }
    if what.contains("approval") {
        team.approves(BOB, mr).await;
    }
    if what.contains("requested changes") {
        team.approves(ALICE, mr).await;
    }
}
