//! The decisions against generated histories of a forge.
//!
//! Each model plays the forge and its people, and knows the truth that the policy has to work out from notes and times.

mod forge_issue;
mod forge_mr;
mod issues;
mod ledger;
mod merge_requests;
mod mr_acts;
mod notes;

use std::{collections::BTreeSet, fmt::Debug, ops::Range, time::Instant};

use fastrand::Rng;

const STEPS: usize = 40;

/// The rule that was broken, if one was.
type Verdict = Result<(), &'static str>;

fn rule(holds: bool, rule: &'static str) -> Verdict {
    if holds { Ok(()) } else { Err(rule) }
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

/// How a poll goes.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Poll {
    Once,
    /// The second must find nothing new to say or write.
    Twice,
    /// The daemon dies before the commit, and starts again from what it had stored.
    Lost,
}

#[derive(Debug, Clone, Copy)]
enum Step<Act> {
    Act(Act),
    Poll(Poll),
}

trait Model: Sized {
    type Act: Copy + Debug;
    /// How many kinds of act there are.
    const KINDS: u8;
    /// What the histories must reach between them, or the rules were not put to the test.
    const LANDMARKS: &[&str];

    fn new(rng: &mut Rng) -> Self;
    fn invent(kind: u8, rng: &mut Rng) -> Self::Act;
    fn act(&mut self, act: Self::Act) -> Verdict;
    fn poll(&mut self, how: Poll) -> Verdict;
    /// People remove every obstacle, and then the work has to go ahead.
    fn all_is_well(&mut self) -> Verdict;
    fn reached(self) -> BTreeSet<&'static str>;
}

/// Each history draws on a few kinds of act only. With all of them, five failures in a row would hardly ever come.
fn history<M: Model>(seed: u64) -> Vec<Step<M::Act>> {
    let rng = &mut Rng::with_seed(!seed);
    let kinds: Vec<_> = (0..rng.u8(3..2 * M::KINDS)).map(|_| rng.u8(..M::KINDS)).collect();
    let one_in = rng.u8(3..12);
    let step = |_| match rng.u8(..one_in) {
        0 => Step::Poll(pick(rng, &[Poll::Once, Poll::Once, Poll::Twice, Poll::Lost])),
        _ => Step::Act(M::invent(pick(rng, &kinds), rng)),
    };
    (0..STEPS).map(step).collect()
}

fn play<M: Model>(seed: u64, steps: &[Step<M::Act>]) -> Result<BTreeSet<&'static str>, &'static str> {
    let mut model = M::new(&mut Rng::with_seed(seed));
    for step in steps {
        match *step {
            Step::Act(act) => model.act(act)?,
            Step::Poll(how) => model.poll(how)?,
        }
    }
    model.all_is_well()?;
    Ok(model.reached())
}

/// Plays a history for each seed. A failure shows the seed, and only the steps that it needs.
fn check<M: Model>(seeds: Range<u64>) {
    let (began, count) = (Instant::now(), (seeds.end - seeds.start) as usize * STEPS);
    let mut reached = BTreeSet::new();
    for seed in seeds {
        let mut steps = history::<M>(seed);
        match play::<M>(seed, &steps) {
            Ok(landmarks) => reached.extend(landmarks),
            Err(broken) => {
                for at in (0..steps.len()).rev() {
                    let step = steps.remove(at);
                    if play::<M>(seed, &steps).err() != Some(broken) {
                        steps.insert(at, step);
                    }
                }
                panic!("seed {seed} breaks the rule \"{broken}\": {steps:?}");
            }
        }
    }
    println!("{count} steps, {:.0} a minute on one thread", count as f64 * 60.0 / began.elapsed().as_secs_f64());
    assert_eq!(reached, M::LANDMARKS.iter().copied().collect());
}

#[test]
fn in_any_history_only_approved_text_starts_a_run_and_only_trusted_text_reaches_it() {
    check::<issues::Watched<true>>(0..1000);
}

#[test]
fn in_any_history_with_no_record_of_edits_no_run_starts_on_text_that_its_approver_could_not_have_seen() {
    check::<issues::Watched<false>>(0..1000);
}

#[test]
fn in_any_history_only_the_tested_and_approved_change_is_merged_and_each_event_comes_once() {
    check::<merge_requests::Watched>(0..1000);
}

#[test]
#[ignore = "needs a minute"]
fn the_rules_hold_for_a_million_steps_at_scale() {
    check::<issues::Watched<true>>(1000..13_500);
    check::<merge_requests::Watched>(1000..13_500);
}

#[test]
#[ignore = "needs some seconds"]
fn the_owner_gate_holds_with_no_record_of_edits_at_scale() {
    check::<issues::Watched<false>>(1000..13_500);
}
