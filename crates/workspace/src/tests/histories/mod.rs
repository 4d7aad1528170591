//! Random histories on real git. An agent checks out, resets, amends, rebases and aborts, while people push, merge,
//! amend and remove commits.
//!
//! Every change is one line that nobody else writes, so what a push has lost or brought back can be read off its files.

mod agent;
mod people;

use std::{
    collections::{BTreeMap, BTreeSet},
    panic::{AssertUnwindSafe, catch_unwind},
    thread,
};

use fastrand::Rng;

use super::Repo;
use crate::{Gather, Method, Outcome, Request, git::Git};

const FILES: [&str; 2] = ["a", "b"];
/// A change goes after one of the lines `--1` to `--3` of a file. Two in one place are a conflict.
const PLACES: u32 = 3;

/// Each change's line, with the file that has it.
type Changes = BTreeMap<String, String>;

struct History {
    repo: Repo,
    git: Git,
    dice: Rng,
    /// The agent throws nothing away, so it must never need a person.
    is_careful: bool,
    /// Its rebase has thrown a person's line away all the same, since git replays nothing of a merge.
    has_lost_a_merge: bool,
    /// The branch and the target in GitLab. The worktree sees them when it fetches.
    tip: Option<String>,
    main: String,
    is_fetched: bool,
    /// The tips that the worktree has seen.
    old_tips: Vec<String>,
    /// The changes that people have made within a merge.
    in_merges: BTreeSet<String>,
    /// The changes that people have taken off the branch.
    removed: BTreeSet<String>,
    /// The agent's changes that a task has ended with since the last push.
    finished: Changes,
    /// The changes that a soft reset has turned into deletions in the working tree, as if they were made by hand.
    deleted: BTreeSet<String>,
    /// The target's changes that an earlier push has been judged without.
    given_up: BTreeSet<String>,
    /// What people have been told since then, and what they have agreed to.
    told: BTreeSet<String>,
    agreed: String,
    /// The line that each change follows.
    places: BTreeMap<String, String>,
    count: u32,
    story: Vec<String>,
    tally: BTreeMap<&'static str, u32>,
}

impl History {
    fn new(seed: u64) -> Self {
        let repo = Repo::new(r"for file in a b; do printf -- '--1\n--2\n--3\n--4\n' >$file; done");
        let mut dice = Rng::with_seed(seed);
        Self {
            is_careful: dice.u32(..3) == 0,
            has_lost_a_merge: false,
            main: repo.branch.base.clone(),
            is_fetched: true,
            git: repo.git(),
            repo,
            dice,
            tip: None,
            old_tips: vec![],
            in_merges: BTreeSet::new(),
            removed: BTreeSet::new(),
            finished: Changes::new(),
            deleted: BTreeSet::new(),
            given_up: BTreeSet::new(),
            told: BTreeSet::new(),
            agreed: String::new(),
            places: BTreeMap::new(),
            count: 0,
            story: vec![],
            tally: BTreeMap::new(),
        }
    }

    fn play(&mut self) {
        self.edit();
        self.publish();
        for _ in 0..self.dice.u32(1..=2) {
            if self.dice.bool() {
                self.person_acts();
                let target = [None, None, Some(Method::Merge), Some(Method::Rebase)][self.dice.usize(..4)];
                self.settle(target);
            }
            for _ in 0..self.dice.u32(1..=6) {
                if self.dice.u32(..4) == 0 { self.person_acts() } else { self.agent_acts() }
            }
            self.end_task();
            self.publish();
        }
    }

    fn note(&mut self, what: &'static str) {
        *self.tally.entry(what).or_default() += 1;
        self.story.push(format!("# {what}"));
    }

    fn fetch(&mut self) {
        if !std::mem::replace(&mut self.is_fetched, true) {
            self.story.push("# fetch".into());
            let tips = [("main", Some(&self.main)), ("work", self.tip.as_ref())];
            let orders = tips.map(|(name, tip)| tip.map(|tip| format!("update refs/remotes/origin/{name} {tip}\n")));
            let orders: String = orders.into_iter().flatten().collect();
            self.repo.git().call(["update-ref", "--stdin"]).input(orders).bytes().unwrap();
            self.old_tips.extend(self.tip.clone());
            let branch = &mut self.repo.branch;
            self.tip.iter().for_each(|tip| branch.log.notice(tip, &mut branch.published));
        }
    }

    /// Gathers until the worktree is ready, as `tend` does, and gives its head. None if that takes too many tries.
    fn settle(&mut self, target: Option<Method>) -> Option<String> {
        for _ in 0..8 {
            self.fetch();
            let (report, head) = self.repo.ask(self.repo.gathering(Gather { target, ..Gather::default() }));
            self.story.push(format!("# gather {target:?}: {:?}, dropped {:?}", report.outcome, report.dropped));
            self.told.extend(report.dropped);
            match report.outcome {
                Outcome::Ready => return Some(head),
                Outcome::Conflicts(_) => self.meet_conflict(),
                Outcome::Objections(reasons) => self.meet_objections(reasons),
                Outcome::Refused(said) => panic!("git refused: {said}"),
            }
            if self.dice.u32(..5) == 0 {
                self.person_acts();
            }
        }
        self.note("given up");
        None
    }

    fn meet_objections(&mut self, reasons: Vec<String>) {
        assert!(!self.is_careful || self.has_lost_a_merge, "a careful agent was stopped: {reasons:?}");
        if self.dice.u32(..3) == 0 {
            self.note("objections overruled");
            self.agreed += &reasons.join(" ");
            self.repo.branch.log.overruled.extend(reasons);
        } else {
            self.note("objections upheld");
            // The person has the work begun anew, so they know that it is gone.
            let tip = self.tip.as_ref().unwrap_or(&self.repo.branch.base);
            self.run(&format!("git reset -q --hard; git checkout -q -f -B work {tip}; git clean -fdq"));
            self.finished.clear();
            self.repo.branch.log.unpushed.clear();
        }
    }

    fn publish(&mut self) {
        if let Some(head) = self.settle(None) {
            self.judge_and_push(&head);
        }
    }

    /// The agent's own `git push --force`.
    fn push_head(&mut self) {
        self.fetch();
        let (report, head) = self.repo.ask(Request::Inspect(self.repo.branch.clone()));
        self.story.push(format!("# git push: {:?} {:?}", report.outcome, report.incoming));
        if report.outcome == Outcome::Ready && report.incoming.is_empty() {
            self.told.extend(report.dropped);
            self.judge_and_push(&head);
        }
    }

    fn judge_and_push(&mut self, head: &str) {
        self.note("pushes");
        let old = self.tip.clone().unwrap_or(self.repo.branch.base.clone());
        let (before, after) = (self.changes(Some(&old)), self.changes(Some(head)));
        let is_agreed = |file: &str| self.agreed.contains(&format!("`{file}`"));
        let has_moved = self.main != self.repo.branch.base;
        let fork = if has_moved { self.git.text(["merge-base", head, &self.main]).unwrap() } else { self.main.clone() };
        let mut of_main = if fork == self.repo.branch.base { Changes::new() } else { self.changes(Some(&fork)) };
        of_main.retain(|line, _| after.contains_key(line) || !self.given_up.contains(line));
        self.given_up.extend(of_main.keys().filter(|line| !after.contains_key(*line)).cloned());
        for (line, file) in
            before.iter().chain(&self.finished).chain(&of_main).filter(|(line, _)| !after.contains_key(*line))
        {
            let is_excused = match line.split('-').next() {
                Some("agent") => self.told.contains(file) || self.removed.contains(line),
                // A branch may go back to an older target, which loses nothing.
                Some("main") => !of_main.contains_key(line),
                _ => false,
            };
            // To delete one's own line, or to write a line in the place of another's, is an edit.
            let is_edited =
                self.deleted.contains(line) && (line.starts_with("agent") || self.is_replaced(line, file, head));
            assert!(is_excused || is_edited || is_agreed(file), "{line} in {file} is lost");
        }
        for (line, file) in after.iter().filter(|(line, _)| self.removed.contains(*line)) {
            assert!(is_agreed(file), "{line} in {file} is back");
        }
        let bobs = |commit: &str| {
            self.repo.git().lines(["log", "--author=bob", "--format=%s", commit, "--not", &self.main]).unwrap()
        };
        if before.keys().any(|line| line.starts_with("bob")) {
            let now = bobs(head);
            assert!(bobs(&old).iter().all(|subject| now.contains(subject)), "a commit of bob's is off the branch");
        }
        self.removed.retain(|line| !after.contains_key(line));
        (self.finished, self.told, self.agreed) = Default::default();
        self.tip = Some(head.into());
        self.old_tips.push(head.into());
        self.repo.pushed(head);
    }

    /// Whether `head` has another change where that line was.
    fn is_replaced(&self, line: &str, file: &str, head: &str) -> bool {
        let is_there = |(other, its_file): (&String, &String)| {
            (other.starts_with("agent") || line.starts_with("main"))
                && its_file == file
                && self.places[other] == self.places[line]
        };
        self.changes(Some(head)).iter().any(is_there)
    }

    /// The files of a commit, or else of the working tree.
    fn files(&self, commit: Option<&str>) -> BTreeMap<String, Vec<String>> {
        let grep = ["grep", "--threads=1", "-e", "", commit.unwrap_or("--untracked")];
        let rows = if commit.is_some() { self.git.ask(&grep) } else { self.git.call(grep).found() };
        let rows = String::from_utf8(rows.unwrap().unwrap_or_default()).unwrap();
        let mut files = BTreeMap::<_, Vec<_>>::new();
        for row in rows.lines() {
            let (file, line) = row[commit.map_or(0, |it| it.len() + 1)..].split_once(':').unwrap();
            files.entry(file.to_owned()).or_default().push(line.to_owned());
        }
        files
    }

    fn changes(&self, commit: Option<&str>) -> Changes {
        let is_a_change = |line: &String| ["agent-", "bob-", "main-"].iter().any(|who| line.starts_with(who));
        let of_file = |(file, lines): (String, Vec<String>)| {
            lines.into_iter().filter(is_a_change).map(move |line| (line, file.clone()))
        };
        self.files(commit).into_iter().flat_map(of_file).collect()
    }

    /// A new change by `who`: its line, its file, and the line that it follows. Some are in a file of their own.
    fn invent(&mut self, who: &str) -> (String, String, String) {
        self.count += 1;
        let line = format!("{who}-{}", self.count);
        let file = if self.dice.u32(..4) == 0 { line.clone() } else { self.dice.choice(FILES).unwrap().into() };
        let after = format!("--{}", self.dice.u32(1..=PLACES));
        self.places.insert(line.clone(), after.clone());
        (line, file, after)
    }
}

fn insert(lines: &mut Vec<String>, line: &str, after: &str) {
    lines.insert(lines.iter().position(|it| it == after).map_or(0, |place| place + 1), line.into());
}

fn text(lines: &[String]) -> String {
    lines.iter().map(|line| format!("{line}\n")).collect()
}

/// Plays one history for each seed, and gives how often each thing happened.
fn play(seeds: impl IntoIterator<Item = u64>) -> BTreeMap<&'static str, u32> {
    let (mut tally, mut failed) = (BTreeMap::new(), vec![]);
    for seed in seeds {
        let mut history = History::new(seed);
        if catch_unwind(AssertUnwindSafe(|| history.play())).is_err() {
            eprintln!("seed {seed}:\n{}\n", history.story.join("\n"));
            failed.push(seed);
        }
        history.tally.into_iter().for_each(|(what, count)| *tally.entry(what).or_default() += count);
    }
    assert!(failed.is_empty(), "the seeds {failed:?} fail");
    tally
}

#[test]
fn in_any_history_no_persons_change_is_lost_or_brought_back_and_no_work_vanishes_unsaid() {
    let tally = play(0..40);
    for what in ["pushes", "conflicts", "aborts", "objections upheld", "removals", "amends"] {
        assert!(tally.contains_key(what), "no {what}: {tally:?}");
    }
}

#[test]
fn the_rare_histories_that_need_a_rule_of_their_own_pass() {
    for seed in [2189, 2661, 3229, 3738, 4854, 6766, 8169, 8728, 9784] {
        play(seed..seed + 1);
    }
}

/// `HISTORIES=3000..4000` plays those seeds.
#[test]
#[ignore = "takes most of an hour on one core"]
fn histories_of_a_branch_at_scale() {
    let seeds = std::env::var("HISTORIES").unwrap_or("0..10000".into());
    let (first, end) = seeds.split_once("..").unwrap();
    let (seeds, cores) = (first.parse().unwrap()..end.parse().unwrap(), thread::available_parallelism().unwrap().get());
    let shares: Vec<_> =
        (0..cores).map(|core| seeds.clone().skip(core).step_by(cores)).map(|it| thread::spawn(|| play(it))).collect();
    let mut tally = BTreeMap::<_, u32>::new();
    for (what, count) in shares.into_iter().flat_map(|share| share.join().unwrap()) {
        *tally.entry(what).or_default() += count;
    }
    println!("{tally:?}");
}
