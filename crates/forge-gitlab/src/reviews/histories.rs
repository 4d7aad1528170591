//! The inference against generated histories of a merge request on GitLab CE, where an approval names no commit and
//! outlives every push. The model knows what each reviewer really saw.

use std::ops::Range;

use fastrand::Rng;
use pinard_forge::Pipeline;

use super::{
    tests::{Kept, view},
    *,
};
use crate::{
    tests::{APPROVED, PUSHED, REQUESTED, RETARGETED, TOKEN, at, comment, system, user},
    wire::{Approval, Approvals, Version},
};

const STEPS: usize = 40;
const KINDS: u8 = 13;
/// What the histories must reach between them, or the inference was not put to the test.
const LANDMARKS: [&str; 5] = ["head", "older commit", "in doubt", "unnoted", "request"];

/// The rule that was broken, if one was.
type Verdict = Result<(), &'static str>;

#[derive(Debug, Clone, Copy)]
enum Act {
    Push,
    Rewind(usize),
    Retarget,
    Approve(&'static str),
    /// A push whose time cannot be told from that of the approval before it.
    ApproveAsAPushLands,
    /// Its note comes with the next approval, or when GitLab gets to it.
    ApproveUnnoted(&'static str),
    WriteLateNotes,
    Unapprove(&'static str),
    RequestChanges(&'static str),
    /// A comment in the words of the note of an approval.
    Decoy(&'static str),
    /// A pipeline for the head.
    Build,
    Poll,
    /// The daemon dies before the commit.
    LostPoll,
}

fn invent(kind: u8, rng: &mut Rng) -> Act {
    let by = rng.choice(["alice", "alice", "bob", "bob", TOKEN]).unwrap();
    match kind {
        0 | 1 => Act::Push,
        2 => Act::Rewind(rng.usize(..9)),
        3 => Act::Retarget,
        4 | 5 => Act::Approve(by),
        6 => Act::ApproveAsAPushLands,
        7 => Act::Unapprove(by),
        8 | 9 => rng.choice([Act::ApproveUnnoted(by), Act::WriteLateNotes]).unwrap(),
        10 => Act::RequestChanges(by),
        11 => Act::Decoy(by),
        _ => Act::Build,
    }
}

struct GitLab {
    second: i64,
    commits: Vec<String>,
    head: String,
    target: &'static str,
    notes: Vec<wire::Note>,
    /// Newest first; none on an old GitLab, which does not date its approvals either, and notes them at once.
    versions: Option<Vec<Version>>,
    pipelines: Vec<Pipeline>,
    /// When each approver approved, and the commit that they saw; none once the target is another.
    approvals: BTreeMap<&'static str, (i64, Option<String>)>,
    /// The approvers whose notes have yet to be written.
    late_notes: Vec<&'static str>,
    objectors: BTreeSet<&'static str>,
    kept: Kept,
    reached: BTreeSet<&'static str>,
}

impl GitLab {
    fn new(lists_versions: bool) -> Self {
        let mut gitlab = Self {
            second: 0,
            commits: vec!["c0".into()],
            head: "c0".into(),
            target: "main",
            notes: vec![],
            versions: lists_versions.then(Vec::new),
            pipelines: vec![],
            approvals: BTreeMap::new(),
            late_notes: vec![],
            objectors: BTreeSet::new(),
            kept: Kept::new(),
            reached: BTreeSet::new(),
        };
        gitlab.add_version();
        gitlab
    }

    fn act(&mut self, act: Act) -> Verdict {
        self.second += 1;
        match act {
            Act::Push => self.push(),
            // A forced push back to an earlier commit adds none, so only the list of versions shows it.
            Act::Rewind(which) => {
                let before = std::mem::replace(&mut self.head, self.commits[which % self.commits.len()].clone());
                self.add_version();
                if self.versions.is_none() && before != self.head {
                    self.record("bob", PUSHED);
                }
            }
            Act::Retarget => {
                self.target = if self.target == "main" { "next" } else { "main" };
                self.approvals.values_mut().for_each(|(_, commit)| *commit = None);
                self.record("bob", RETARGETED);
                self.add_version();
            }
            Act::ApproveUnnoted(by) if self.versions.is_some() => self.approve_unnoted(by),
            Act::Approve(by) | Act::ApproveUnnoted(by) => self.approve(by),
            Act::ApproveAsAPushLands => {
                self.approve("bob");
                self.push();
            }
            Act::WriteLateNotes => self.write_late_notes(),
            Act::Unapprove(by) => self.unapprove(by),
            // It takes that person's approval back, with no note of that.
            Act::RequestChanges(by) => {
                self.approvals.remove(by);
                self.objectors.insert(by);
                self.record(by, REQUESTED);
            }
            Act::Decoy(by) => self.add(comment(0, by, APPROVED)),
            Act::Build => {
                let (sha, created_at) = (self.head.as_str().into(), Some(at(self.second)));
                self.pipelines.push(Pipeline { sha, created_at, ..Pipeline::default() });
            }
            Act::Poll => _ = self.poll()?,
            Act::LostPoll => {
                let before = self.kept.clone();
                self.poll()?;
                self.kept = before;
            }
        }
        Ok(())
    }

    fn poll(&mut self) -> Result<Vec<Review>, &'static str> {
        let mut view = view(&self.head, &self.notes);
        view.mr.target_branch = self.target.into();
        view.pipelines = self.pipelines.iter().rfind(|it| it.sha == *self.head).cloned().into_iter().collect();
        let approval = |(by, (second, _)): (&&str, &(i64, _))| Approval {
            user: user(by),
            approved_at: self.versions.is_some().then(|| at(*second)),
        };
        let approvals = Approvals { approved_by: self.approvals.iter().map(approval).collect(), approvals_left: None };
        let sent = Verdicts { approvals, versions: self.versions.clone().unwrap_or_default(), reviewers: vec![] };
        let reviews = self.kept.read(&view, &sent);
        for review in reviews.iter().filter(|review| review.verdict == ReviewVerdict::Approve) {
            let Some(commit) = review.commit.as_deref() else {
                self.reached.insert("in doubt");
                continue;
            };
            self.reached.insert(if commit == self.head { "head" } else { "older commit" });
            self.reached.extend((review.note == 0).then_some("unnoted"));
            if self.approvals[&*review.author.username].1.as_deref() != Some(commit) {
                return Err("an approval covers only the commit and the target that its author saw");
            }
        }
        let objects =
            |by: &&str| reviews.iter().any(|it| it.verdict == ReviewVerdict::RequestChanges && it.author.is(by));
        self.reached.extend(self.objectors.first().map(|_| "request"));
        if self.objectors.iter().all(objects) { Ok(reviews) } else { Err("a request stands until its author approves") }
    }

    /// Everybody approves the head afresh, and then each approval has to count.
    fn all_is_well(&mut self) -> Verdict {
        for act in [Act::Build, Act::Approve("alice"), Act::Approve("bob"), Act::Approve(TOKEN)] {
            self.act(act)?;
        }
        let reviews = self.poll()?;
        let counts = |review: &Review| review.commit.as_deref() == Some(&*self.head);
        if reviews.len() == 3 && reviews.iter().all(counts) {
            Ok(())
        } else {
            Err("a fresh approval of the head counts")
        }
    }

    fn push(&mut self) {
        self.head = format!("c{}", self.commits.len());
        self.commits.push(self.head.clone());
        self.add_version();
        self.record("bob", PUSHED);
    }

    fn approve(&mut self, by: &'static str) {
        self.approve_unnoted(by);
        self.write_late_notes();
    }

    fn approve_unnoted(&mut self, by: &'static str) {
        self.unapprove(by);
        self.approvals.insert(by, (self.second, Some(self.head.clone())));
        self.objectors.remove(by);
        self.late_notes.push(by);
    }

    fn write_late_notes(&mut self) {
        for by in std::mem::take(&mut self.late_notes) {
            self.record(by, APPROVED);
        }
    }

    fn unapprove(&mut self, by: &str) {
        if self.approvals.remove(by).is_some() {
            self.record(by, "unapproved this merge request");
        }
    }

    fn add_version(&mut self) {
        if let Some(versions) = &mut self.versions {
            versions.insert(
                0,
                Version { head_commit_sha: self.head.clone(), created_at: at(self.second), ..Version::default() },
            );
        }
    }

    fn record(&mut self, by: &str, body: &str) {
        self.add(system(0, by, body));
    }

    fn add(&mut self, note: wire::Note) {
        let (id, now) = (self.notes.len() as u64 + 1, at(self.second));
        self.notes.push(wire::Note { id, created_at: now, updated_at: now, ..note });
    }
}

/// Each history draws on a few kinds of act only, so that rare sequences of them come up.
fn history(seed: u64) -> Vec<Act> {
    let rng = &mut Rng::with_seed(seed);
    let (kinds, one_in): (Vec<_>, _) = ((0..rng.u8(3..2 * KINDS)).map(|_| rng.u8(..KINDS)).collect(), rng.u8(3..12));
    let step = |_| match rng.u8(..one_in) {
        0 => rng.choice([Act::Poll, Act::Poll, Act::Poll, Act::LostPoll]).unwrap(),
        _ => invent(*rng.choice(&kinds).unwrap(), rng),
    };
    (0..STEPS).map(step).collect()
}

fn play(seed: u64, steps: &[Act]) -> Result<BTreeSet<&'static str>, &'static str> {
    let mut gitlab = GitLab::new(!seed.is_multiple_of(4));
    steps.iter().try_for_each(|act| gitlab.act(*act))?;
    gitlab.all_is_well()?;
    Ok(gitlab.reached)
}

/// Plays a history for each seed. A failure shows the seed, and only the steps that it needs.
fn check(seeds: Range<u64>) {
    let mut reached = BTreeSet::new();
    for seed in seeds {
        let mut steps = history(seed);
        reached.extend(play(seed, &steps).unwrap_or_else(|broken| {
            for at in (0..steps.len()).rev() {
                let step = steps.remove(at);
                if play(seed, &steps).err() != Some(broken) {
                    steps.insert(at, step);
                }
            }
            panic!("seed {seed} breaks the rule \"{broken}\": {steps:?}")
        }));
    }
    assert_eq!(reached, LANDMARKS.into());
}

#[test]
fn in_any_history_an_approval_covers_only_what_its_author_saw_and_no_request_for_changes_is_lost() {
    check(0..1000);
}

#[test]
#[ignore = "needs some seconds"]
fn the_inference_holds_for_half_a_million_steps_at_scale() {
    check(1000..13_500);
}
