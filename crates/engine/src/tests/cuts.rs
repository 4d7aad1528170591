//! Generated processes, whose journals are cut at every record and inside every record, and then resumed.
//!
//! The seed is fixed. `PROPTEST_RNG_SEED` and `PROPTEST_CASES` pick others and more.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use pinard_types::{Clock, EventKind, ManualClock, TaskError};
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};

use super::fixture::{Fixture, event};
use crate::{
    Ending, Limits, RunDir, StepKind, StepWork, Summary,
    journal::{self, Journal},
    record::Record,
    run::{Answer, Run, Settings, TurnInput},
};

/// A piece of a process.
#[derive(Debug, Clone)]
enum Piece {
    Task,
    Caught,
    Log,
    Clock,
    Luck,
    Gate,
    Event,
    Sleep,
    LostRace,
    Keyed,
    Uncaught,
    Loop(Vec<Piece>),
    Branch(Vec<Piece>, Vec<Piece>),
    Parallel(usize, Vec<Vec<Piece>>),
}

fn pieces() -> impl Strategy<Value = Vec<Piece>> {
    use Piece::*;
    let simple = prop::sample::select(vec![Task, Task, Caught, Log, Clock, Luck, Gate, Event, Sleep, LostRace, Keyed]);
    let piece = simple.prop_recursive(2, 8, 2, |inner| {
        let some = prop::collection::vec(inner, 1..3);
        prop_oneof![
            some.clone().prop_map(Loop),
            (some.clone(), some.clone()).prop_map(|(one, other)| Branch(one, other)),
            (0..3_usize, prop::collection::vec(some, 2..4)).prop_map(|(way, branches)| Parallel(way, branches)),
        ]
    });
    (prop::collection::vec(piece, 2..5), prop::bool::weighted(0.2)).prop_map(|(mut pieces, fails)| {
        pieces.extend(fails.then_some(Uncaught));
        pieces
    })
}

/// Everything that the process sees goes into `seen`, in order, and from there into later arguments and its result.
fn write(pieces: &[Piece]) -> String {
    let write_one = |piece: &Piece| match piece {
        Piece::Task => "seen.push(await ctx.task(echo, {after: seen.length, last: String(seen.at(-1))}));".into(),
        Piece::Caught => "await ctx.task(echo, {fail: true}).catch((error) => seen.push(error.message));".into(),
        Piece::Log => "ctx.log('seen', seen.length);".into(),
        Piece::Clock => "seen.push(await ctx.task(echo, {now: ctx.now(), also: Date.now()}));".into(),
        Piece::Luck => "seen.push(Math.random(), await ctx.task(lucky));".into(),
        Piece::Gate => "seen.push((await ctx.breakpoint(`After ${seen.length}?`)).option);".into(),
        Piece::Event => "seen.push((await ctx.task(next, {types: ['mr_merged']})).id);".into(),
        Piece::Sleep => "await ctx.sleepUntil(Date.now() + 60_000); seen.push(Date.now());".into(),
        Piece::LostRace => {
            "seen.push(await Promise.race([ctx.task(next, {types: ['mr_closed']}), ctx.task(echo)]));".into()
        }
        Piece::Keyed => "seen.push(await ctx.task(lucky, {}, {key: 'once'}));".into(),
        Piece::Uncaught => "await ctx.task(echo, {fail: true});".into(),
        Piece::Loop(body) => format!("for (let n = 0; n < 2; n++) {{ {} }}", write(body)),
        Piece::Branch(one, other) => {
            format!("if (Math.random() < 0.5) {{ {} }} else {{ {} }}", write(one), write(other))
        }
        Piece::Parallel(way, branches) => {
            let thunks =
                branches.iter().map(|branch| format!("async () => {{ {} }},", write(branch))).collect::<String>();
            match way {
                0 => format!("await Promise.all([{thunks}].map((branch) => branch()));"),
                1 => format!("await ctx.parallel.all([{thunks}]);"),
                _ => format!("await ctx.parallel.all([{thunks}], {{maxConcurrency: 2}});"),
            }
        }
    };
    pieces.iter().map(write_one).collect::<Vec<String>>().join("\n")
}

fn body(pieces: &[Piece]) -> String {
    let lucky = "defineTask('lucky', async (_, it) => ({action: {name: 'echo', args: [it.effectId, Math.random()]}}))";
    let cleanup = "ctx.onCleanup(() => ctx.task(echo, {tidy: seen.length}))";
    format!("const seen = [], lucky = {lucky}; {cleanup};\n{}\nreturn seen;", write(pieces))
}

/// Takes a run to its end. What happens next, and when, follows from `luck` and the results so far alone, so a
/// resumed run meets the same world as one that was never interrupted.
fn play(dir: &RunDir, luck: u64) -> Summary {
    let before = dir.summary().unwrap();
    if before.ending.is_some() {
        return before;
    }
    let journal = Journal::open(dir.try_lock().unwrap().unwrap()).unwrap();
    let (clock, source) = (ManualClock::new(journal.history().clock), journal.history().process.source.load(dir));
    let settings = Settings { clock: Arc::new(clock.clone()), limits: Limits::default(), auto_approve: false };
    let mut run = Run::resume(journal, source.unwrap(), None, settings).unwrap();
    let (mut running, mut input) = (BTreeMap::new(), TurnInput::default());
    loop {
        input.inbox.get_or_insert_default();
        let effects = run.turn(std::mem::take(&mut input)).unwrap();
        for request in effects.start {
            if let Some(earlier) = before.steps.iter().find(|step| step.number == request.at.step) {
                assert_eq!(earlier.result, None, "finished step {} ran again", earlier.number);
                assert!(request.at.attempt > earlier.attempts);
            }
            let StepWork::Action { args, .. } = request.work else { panic!("{request:?}") };
            assert_eq!(running.insert(request.at.step, args), None);
        }
        if effects.over {
            return run.close().unwrap();
        } else if !effects.again {
            input = next_news(&dir.summary().unwrap(), &running, &clock, luck);
        }
    }
}

fn next_news(summary: &Summary, running: &BTreeMap<u64, Value>, clock: &ManualClock, luck: u64) -> TurnInput {
    let results = summary.steps.iter().filter(|step| step.result.is_some()).count();
    // No event ever comes for the task that is to lose a race.
    let can_end = |args: &Option<Value>| *args != Some(json!({"types": ["mr_closed"]}));
    let pending: Vec<_> = summary.steps.iter().filter(|step| step.is_pending() && can_end(&step.args)).collect();
    let step = pending[luck.rotate_left(results as u32 * 7) as usize % pending.len()];
    clock.advance(Duration::from_secs(1));
    let mut input = TurnInput::default();
    match step.kind {
        StepKind::Breakpoint => {
            let (option, response, by) = (["Approve", "Reject"][results % 2].into(), String::new(), String::new());
            input.answers.push(Answer { step: Some(step.number), option, response, by });
        }
        StepKind::Event => input.inbox = Some(vec![event(&format!("e{results}"), EventKind::MrMerged)]),
        StepKind::Sleep => clock.advance(summary.wake_at.unwrap().duration_since(clock.now()).unsigned_abs()),
        _ => {
            let args = running[&step.number].clone();
            let outcome = if args["fail"] == true { Err(TaskError::failed("it broke")) } else { Ok(args) };
            input.outcomes.push((step.number, outcome.into(), vec![]));
        }
    }
    input
}

/// All that must not depend on where a run was interrupted.
fn essence(summary: &Summary) -> Value {
    let steps =
        summary.steps.iter().map(|step| json!([step.number, step.task, step.args, step.result, step.finished_at]));
    let logs = summary.logs.iter().map(|line| &line.message);
    json!({"ending": summary.ending, "steps": steps.collect::<Value>(), "logs": logs.collect::<Vec<_>>()})
}

fn check_every_cut(body: &str, luck: u64) {
    let fixture =
        tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(Fixture::new(body));
    let Ok([Record::Started(mut started)]) = <[_; 1]>::try_from(journal::read(&fixture.dir).unwrap()) else { panic!() };
    started.process.seed = format!("{luck:016x}").repeat(2);
    journal::replace(&fixture.dir.try_lock().unwrap().unwrap(), &[Record::Started(started)]).unwrap();

    let uninterrupted = play(&fixture.dir, luck);
    match uninterrupted.ending.as_ref().unwrap() {
        Ending::Failed(message) => assert!(message.ends_with("it broke"), "{message}"),
        other => assert!(matches!(other, Ending::Completed(_)), "{other:?}"),
    }
    let whole = fixture.journal().into_bytes();
    let mut start = 0;
    for (index, line) in whole.split_inclusive(|&byte| byte == b'\n').enumerate() {
        let inside = 1 + luck.rotate_left(index as u32) as usize % (line.len() - 1);
        // Inside its first record, a run does not exist yet.
        for cut in [start + inside, start + line.len()].into_iter().skip(usize::from(index == 0)) {
            fixture.set_journal(&whole[..cut]);
            assert_eq!(essence(&play(&fixture.dir, luck)), essence(&uninterrupted), "cut in line {}", index + 1);
            assert_eq!(essence(&fixture.dir.summary().unwrap()), essence(&uninterrupted));
        }
        start += line.len();
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn a_run_cut_anywhere_ends_as_it_would_have_and_repeats_no_finished_task(pieces in pieces(), luck: u64) {
        // A script needs a larger stack than a test's thread has.
        let thread = std::thread::Builder::new().stack_size(2 * crate::MAX_STACK_BYTES);
        prop_assert!(thread.spawn(move || check_every_cut(&body(&pieces), luck)).unwrap().join().is_ok());
    }
}

fn config() -> ProptestConfig {
    let usual = ProptestConfig::default();
    ProptestConfig {
        cases: if std::env::var_os("PROPTEST_CASES").is_some() { usual.cases } else { 12 },
        rng_seed: if usual.rng_seed == RngSeed::Random { RngSeed::Fixed(1) } else { usual.rng_seed },
        max_shrink_iters: 50,
        failure_persistence: None,
        ..usual
    }
}
