//! `aoc attach`

mod shown_gate;

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use console::style;
use pinard_config::Vignoble;
use pinard_types::{
    RunId, RunStatus, TranscriptEntry,
    action::{
        Action, Answer, Answered, Done, Inspect, Inspected, Interrupt, ReadTranscript, SendMessage, TranscriptLine,
        TranscriptPage,
    },
};
use shown_gate::ShownGate;

use super::Context;
use crate::{
    failure::{Failure, Outcome},
    lines, link, output,
};

const BETWEEN_LOOKS: Duration = Duration::from_millis(500);
/// How many lines of a prompt or of a tool's answer are shown.
const LINES: usize = 6;
const HELP: &str =
    "Type a line to steer the agent. /answer OPTION answers a gate, /interrupt restarts the task, and Ctrl-C leaves.";

#[derive(clap::Args)]
pub struct Args {
    /// The run's id
    run: RunId,
}

/// What has been shown so far.
struct Screen {
    vignoble: Vignoble,
    run: RunId,
    json: bool,
    cursor: BTreeMap<String, u64>,
    attempt: (u64, u32),
    now: String,
    gate: ShownGate,
}

impl Args {
    pub(super) async fn run(self, Context { environment, json }: Context<'_>) -> Outcome {
        let vignoble = Vignoble::find(environment)?;
        let mut screen = Screen {
            vignoble,
            run: self.run,
            json,
            cursor: BTreeMap::new(),
            attempt: (0, 0),
            now: String::new(),
            gate: ShownGate::default(),
        };
        let mut has_ended = screen.update().await?;
        if !has_ended {
            output::tell(style(HELP).for_stderr().dim());
        }
        let mut typed = lines::typed();
        while !has_ended {
            tokio::select! {
                Some(line) = typed.recv() => screen.obey(line.trim()).await.unwrap_or_else(|failure| _ = failure.report()),
                () = tokio::time::sleep(BETWEEN_LOOKS) => {}
            }
            match screen.update().await {
                Ok(ended) => has_ended = ended,
                // The daemon may be restarting.
                Err(Failure::Failed(why)) => screen.show_now(why),
                Err(other) => return Err(other),
            }
        }
        Ok(())
    }
}

impl Screen {
    /// Shows what is new, and says whether the run has ended.
    async fn update(&mut self) -> Outcome<bool> {
        let Inspected { status, steps, .. } =
            link::act_in(&self.vignoble, Action::Inspect(Inspect::latest(self.run.clone()))).await?;
        loop {
            let read = ReadTranscript { run: self.run.clone(), after: self.cursor.clone() };
            let TranscriptPage { lines, cursor } = link::act_in(&self.vignoble, Action::ReadTranscript(read)).await?;
            if std::mem::replace(&mut self.cursor, cursor) == self.cursor {
                break;
            }
            for line in &lines {
                self.show(line, steps.iter().find(|step| step.number == line.step).map_or("", |step| &step.title));
            }
        }
        self.show_now(now(&status));
        if let Some(id) = status.gate_id {
            self.gate.show(id, Instant::now());
        }
        Ok(status.ending.is_some())
    }

    fn show(&mut self, line: &TranscriptLine, title: &str) {
        if self.json {
            return output::print_json(line);
        }
        if std::mem::replace(&mut self.attempt, (line.step, line.attempt)) != self.attempt {
            let again = if line.attempt > 1 { format!(" (attempt {})", line.attempt) } else { String::new() };
            output::print(format!("\n{}", style(format!("{}. {}{again}", line.step, output::brief(title, 80))).bold()));
        }
        output::print(match &line.entry {
            TranscriptEntry::Prompt { text } => style(excerpt("> ", text)).dim(),
            TranscriptEntry::Said { text } => style(output::printable(text.trim())),
            TranscriptEntry::ToolCall { name, args } => {
                let subject =
                    args["command"].as_str().or(args["path"].as_str()).map_or(args.to_string(), str::to_owned);
                style(output::brief(&format!("● {name} {subject}"), 160)).cyan()
            }
            TranscriptEntry::ToolResult { text, .. } if text.trim().is_empty() => return,
            TranscriptEntry::ToolResult { text, is_error: true, .. } => style(excerpt("  ", text)).red(),
            TranscriptEntry::ToolResult { text, .. } => style(excerpt("  ", text)).dim(),
            TranscriptEntry::Notice { text } => style(excerpt("! ", text)).yellow(),
            TranscriptEntry::Spent { .. } => return,
        });
    }

    fn show_now(&mut self, now: String) {
        if now != self.now {
            output::tell(style(format!("── {}", output::printable(&now))).for_stderr().yellow());
            self.now = now;
        }
    }

    async fn obey(&mut self, line: &str) -> Outcome {
        let (run, vignoble) = (self.run.clone(), &self.vignoble);
        let (word, rest) = line.split_once(' ').map_or((line, ""), |(word, rest)| (word, rest.trim()));
        let done = match word {
            "" => return Ok(()),
            "/answer" => {
                let gate_id = Some(self.gate.meant(Instant::now()).map_err(Failure::failed)?);
                let answer = Answer { run, option: rest.into(), response: None, step: None, gate_id, by: None };
                let Answered { option, .. } = link::act_in(vignoble, Action::Answer(answer)).await?;
                self.gate.answered();
                format!("Answered: {option}")
            }
            "/interrupt" => {
                let message = (!rest.is_empty()).then(|| rest.to_owned());
                let Done {} = link::act_in(vignoble, Action::Interrupt(Interrupt { run, message })).await?;
                "The task starts again".into()
            }
            _ => {
                let Done {} =
                    link::act_in(vignoble, Action::SendMessage(SendMessage { run, message: line.into() })).await?;
                "Sent: the agent hears it before its next turn".into()
            }
        };
        output::tell(style(output::printable(&done)).for_stderr().green());
        Ok(())
    }
}

fn now(status: &RunStatus) -> String {
    match (&status.ending, &status.gate, &status.waiting_for) {
        (Some(ending), ..) => format!("{} has ended: {ending}", status.id),
        (_, Some(gate), _) => {
            let id = status.gate_id.as_deref().unwrap_or_default();
            format!("Gate {id}: {}  /answer {}", gate.question, gate.options.join(" | "))
        }
        (_, _, Some(what)) => format!("Waiting for {what}"),
        _ => status.step.clone().unwrap_or("Starting".into()),
    }
}

fn excerpt(margin: &str, text: &str) -> String {
    let lines: Vec<_> = text.lines().filter(|line| !line.trim().is_empty()).collect();
    let shown =
        lines.iter().take(LINES).map(|line| console::truncate_str(&output::printable(line), 200, "…").into_owned());
    let more = (lines.len() > LINES).then(|| format!("… {} more lines", lines.len() - LINES));
    shown.chain(more).map(|line| format!("{margin}{line}")).collect::<Vec<_>>().join("\n")
}
