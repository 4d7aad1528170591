//! Showing a run's steps on standard error: a line for each, and on a terminal a spinner while it works.

use std::{collections::BTreeMap, time::Duration};

use console::style;
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use parking_lot::Mutex;
use pinard_engine::{Progress, StepKind};
use pinard_types::TranscriptEntry;

use crate::output;

pub struct Display {
    spinners: MultiProgress,
    running: Mutex<BTreeMap<u64, ProgressBar>>,
    /// In a dry run steps take no time.
    instant: bool,
}

impl Display {
    pub fn new(instant: bool) -> Self {
        Self { spinners: MultiProgress::new(), running: Mutex::default(), instant }
    }

    pub fn show(&self, progress: Progress) {
        match progress {
            Progress::Started { step, task, title, kind } if !self.instant && kind != StepKind::Breakpoint => {
                self.start(step, &title.unwrap_or(task));
            }
            Progress::Finished { step, task, title, ok, duration, usage } => {
                self.running.lock().remove(&step).inspect(|spinner| spinner.finish_and_clear());
                let mark = if ok { style("✓").green() } else { style("✗").red() }.for_stderr();
                let tokens = if usage.total() > 0 { format!(", {} tokens", usage.total()) } else { String::new() };
                let cost =
                    if self.instant { String::new() } else { format!(" ({:.1}s{tokens})", duration.as_secs_f64()) };
                let name = output::brief(&title.unwrap_or(task), 80);
                self.line(&format!("{mark} {step}. {name}{}", style(cost).for_stderr().dim()));
            }
            Progress::Log { message } => self.line(&format!("  {}", output::printable(&message))),
            Progress::Warning { message } => self.spinners.suspend(|| output::warn(output::printable(&message))),
            Progress::Started { .. } | Progress::GateOpened { .. } => {}
        }
    }

    /// Shows what a step's agent is doing.
    pub fn follow(&self, step: u64, entry: &TranscriptEntry) {
        match entry {
            TranscriptEntry::ToolCall { name, args } => {
                let subject = args["command"].as_str().or(args["path"].as_str()).unwrap_or_default();
                self.running
                    .lock()
                    .get(&step)
                    .inspect(|spinner| spinner.set_message(output::brief(&format!("{name} {subject}"), 100)));
            }
            TranscriptEntry::Notice { text } => self.line(&format!("  {}", output::printable(text))),
            _ => {}
        }
    }

    /// Takes the spinners off the screen.
    pub fn finish(&self) {
        std::mem::take(&mut *self.running.lock()).values().for_each(ProgressBar::finish_and_clear);
    }

    fn start(&self, step: u64, title: &str) {
        if self.spinners.is_hidden() {
            return;
        }
        let look = ProgressStyle::with_template("{spinner:.cyan} {prefix} {elapsed:.dim} {wide_msg:.dim}");
        let spinner = ProgressBar::new_spinner().with_style(look.unwrap_or(ProgressStyle::default_spinner()));
        let spinner = self.spinners.add(spinner.with_prefix(format!("{step}. {}", output::brief(title, 50))));
        spinner.enable_steady_tick(Duration::from_millis(100));
        self.running.lock().insert(step, spinner);
    }

    fn line(&self, line: &str) {
        self.spinners.suspend(|| output::tell(line));
    }
}
