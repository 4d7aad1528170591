//! One process in a QuickJS runtime of its own. It computes only when given a result, and then says what it wants.

mod builtin;
mod modules;
mod native;
mod promises;
mod thrown;
mod watchdog;

use std::collections::BTreeMap;

use jiff::Timestamp;
pub use modules::imports_of;
use pinard_types::action::ProcessSource;
use rquickjs::{Array, Context, Ctx, FromJs, Function, Module, Object, Runtime, function::IntoArgs};
use serde_json::json;
use thrown::Thrown;
use watchdog::Watchdog;

use crate::{Ending, EngineError, Limits, MAX_LOG_BYTES, MAX_STACK_BYTES, history::History, limits, pool, source};

/// A running process. Its steps are known by their place in the order of asking, from 0.
pub struct Script {
    context: Context,
    watchdog: Watchdog,
    limits: Limits,
    entry: String,
    /// By file, what messages call it.
    labels: BTreeMap<String, String>,
}

/// What a process did between two results.
#[derive(Debug, Default)]
pub struct Turn {
    pub asks: Vec<StepCall>,
    /// Event tasks and gates that something now awaits, or that nothing does. The last word on each counts.
    pub wanted: Vec<(usize, bool)>,
    pub logs: Vec<String>,
    pub end: Option<End>,
}

/// A process's call for a step.
#[derive(Debug)]
pub struct StepCall {
    pub task: String,
    /// As JSON.
    pub args: String,
    /// As JSON. Empty for a step that had its result when the script started.
    pub definition: String,
}

/// A process's end.
#[derive(Debug)]
pub struct End {
    pub ending: Ending,
    /// The place of the failed step whose error was not caught.
    pub cause: Option<usize>,
}

impl Script {
    /// Starts the history's current process, as `source` has it.
    pub fn start(history: &History, source: ProcessSource, limits: Limits) -> Result<(Self, Turn), EngineError> {
        let internal = |error: rquickjs::Error| EngineError::Internal(error.to_string());
        let entry = source.entry.clone();
        let settings = settings(history, &entry, limits);
        let runtime = Runtime::new().map_err(internal)?;
        let labels = source::labels(&source);
        let modules = modules::Modules::new(source, history.dir.clone());
        runtime.set_loader(modules.clone(), modules.clone());
        runtime.set_max_stack_size(MAX_STACK_BYTES);
        let context = Context::full(&runtime).map_err(internal)?;
        context.with(|ctx| load(&ctx).map_err(|error| EngineError::Internal(Thrown::catch(&ctx, &error).message)))?;
        context.with(|ctx| modules.compile_all(&ctx));

        runtime.set_memory_limit(limits.memory_bytes);
        let watchdog = Watchdog::guard(&runtime, limits.compute_time);
        promises::watch(&runtime, &watchdog);
        let script = Self { context, watchdog, limits, entry, labels };
        let inputs = history.process.inputs.to_string();
        let turn = script.turn(|ctx| call(ctx, "start", (settings, inputs, native::functions(ctx)?)));
        Ok((script, turn))
    }

    /// Gives a step its result as JSON, or its error's message, and sets the process's clock.
    pub fn give(&self, place: usize, at: Timestamp, outcome: Result<&str, &str>) -> Turn {
        let (Ok(text) | Err(text)) = outcome;
        self.turn(|ctx| call(ctx, "give", (place, at.as_millisecond() as f64, outcome.is_ok(), text)))
    }

    fn turn(&self, begin: impl FnOnce(&Ctx<'_>) -> rquickjs::Result<()>) -> Turn {
        self.watchdog.restart();
        let ran = pool::computing(self.limits.compute_time, || {
            self.context.with(|ctx| {
                begin(&ctx).map_err(|error| Thrown::catch(&ctx, &error))?;
                run_jobs(&ctx)
            })
        });
        let overran = self.watchdog.has_bitten();
        self.watchdog.restart();
        let mut turn = Turn::default();
        let read = self.context.with(|ctx| self.read(&ctx, &mut turn).map_err(|error| Thrown::catch(&ctx, &error)));
        let thrown = ran.and(read).err();
        let message = if self.watchdog.is_starved() || (overran && self.is_heap_nearly_full()) {
            Some(self.out_of_memory())
        } else if overran {
            let time = humantime::format_duration(self.limits.compute_time);
            Some(format!(
                "the process computed for more than {time} without waiting for a step; look for a loop that never ends"
            ))
        } else {
            thrown.as_ref().map(|thrown| thrown.message.clone())
        };
        if let Some(message) = message {
            // QuickJS notes a frame's place only at a call, and gives 1:1 for a frame that has made none.
            let stack = thrown.map(|thrown| thrown.stack.replace(":1:1)", ")")).unwrap_or_default();
            turn.end = Some(End { ending: self.failed(Thrown { message, stack }), cause: None });
        }
        turn
    }

    /// Reads the signals that the modules under `js/` left.
    fn read(&self, ctx: &Ctx<'_>, turn: &mut Turn) -> rquickjs::Result<()> {
        for signal in call::<_, Array>(ctx, "flush", ())?.iter::<Array>() {
            let signal = signal?;
            let text = |index| signal.get::<String>(index);
            let plain = |message| self.failed(Thrown { message, stack: String::new() });
            match text(0)?.as_str() {
                "ask" => turn.asks.push(StepCall { task: text(1)?, args: text(2)?, definition: text(3)? }),
                "want" => turn.wanted.push((signal.get(1)?, signal.get(2)?)),
                "log" => turn.logs.push(text(1)?),
                "completed" => {
                    let ending = limits::from_json("the process's result", &text(1)?).map(Ending::Completed);
                    turn.end = Some(End { ending: ending.unwrap_or_else(plain), cause: None });
                }
                "halted" => {
                    let said = Thrown { message: text(1)?, stack: text(3)? };
                    let reason =
                        if said.stack.is_empty() { said.message } else { said.located(&self.entry, &self.labels) };
                    let ending = limits::from_json("the halt's payload", &text(2)?);
                    let ending = ending.map_or_else(plain, |payload| Ending::Halted { reason, payload });
                    turn.end = Some(End { ending, cause: None });
                }
                _ => {
                    let ending = self.failed(Thrown { message: text(1)?, stack: text(2)? });
                    turn.end = Some(End { ending, cause: signal.get(3)? });
                }
            }
        }
        Ok(())
    }

    /// Puts QuickJS's own words for a limit into ours.
    fn failed(&self, mut thrown: Thrown) -> Ending {
        const LONGEST_MESSAGE: usize = 8_000;
        // A heap too full for a whole error throws one with no message, or null.
        if matches!(thrown.message.as_str(), "null" | "InternalError" | "InternalError: out of memory") {
            thrown.message = self.out_of_memory();
        } else if thrown.message == "RangeError: Maximum call stack size exceeded" {
            thrown.message = "the process ran out of stack; look for a recursion that never ends".into();
        }
        thrown.message.truncate(thrown.message.floor_char_boundary(LONGEST_MESSAGE));
        Ending::Failed(thrown.located(&self.entry, &self.labels))
    }

    /// A process that keeps catching the error of a full heap is stopped only when its time is up.
    fn is_heap_nearly_full(&self) -> bool {
        self.context.runtime().memory_usage().malloc_size as usize > self.limits.memory_bytes / 10 * 9
    }

    fn out_of_memory(&self) -> String {
        let size = self.limits.memory_bytes >> 20;
        format!("the process ran out of memory (it has {size} MiB); look for a list or a text that keeps growing")
    }
}

/// What `js/state.js` calls `Settings`.
fn settings(history: &History, entry: &str, limits: Limits) -> String {
    let finished = history.steps[history.first..].iter().map(|step| if step.finished.is_some() { '1' } else { '0' });
    let settings = json!({
        "entry": entry,
        "runId": history.id,
        "runDir": history.dir,
        "env": history.variables(history.dir.as_ref(), entry),
        "seed": history.process.seed,
        "startedAt": history.process.at.as_millisecond(),
        "finished": finished.collect::<String>(),
        "stepsLeft": limits.steps.saturating_sub(history.first),
        "maxSteps": limits.steps,
        "maxLogBytes": MAX_LOG_BYTES,
    });
    settings.to_string()
}

/// Loads `js/main.js`, and keeps its exports where no process can reach them.
fn load(ctx: &Ctx<'_>) -> rquickjs::Result<()> {
    let text = "export * from './main.js';";
    let (module, loaded) = Module::declare(ctx.clone(), builtin::PREFIX, text)?.eval()?;
    loaded.finish::<()>()?;
    ctx.store_userdata(module.namespace()?).map(drop).map_err(|_| rquickjs::Error::Unknown)
}

fn call<'js, A: IntoArgs<'js>, R: FromJs<'js>>(ctx: &Ctx<'js>, name: &str, args: A) -> rquickjs::Result<R> {
    let function: Function = ctx.userdata::<Object>().ok_or(rquickjs::Error::Unknown)?.get(name)?;
    function.call(args)
}

fn run_jobs(ctx: &Ctx<'_>) -> Result<(), Thrown> {
    loop {
        ctx.drain_jobs().map_err(|job| match job.into_value(ctx) {
            Ok(value) => Thrown::of(&value),
            Err(error) => Thrown::catch(ctx, &error),
        })?;
        // QuickJS drops a job that it has no memory for, and tells of it in no other way.
        if ctx.has_exception() {
            return Err(Thrown::of(&ctx.catch()));
        }
        if !call::<_, bool>(ctx, "idle", ()).map_err(|error| Thrown::catch(ctx, &error))? {
            return Ok(());
        }
    }
}
