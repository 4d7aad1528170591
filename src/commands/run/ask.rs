//! Asking a gate's question on the terminal.

use std::io::{self, Write};

use console::style;
use pinard_types::Gate;

use crate::output::{printable, tell};

/// The chosen option and the response; none if the input ends first.
pub async fn ask(gate: Gate) -> Option<(String, String)> {
    tokio::task::spawn_blocking(move || converse(&gate)).await.ok()?
}

fn converse(gate: &Gate) -> Option<(String, String)> {
    let heading = gate.title.iter().chain([&gate.question]).map(|text| printable(text)).collect::<Vec<_>>().join("\n");
    tell(format!("\n{}", style(heading).for_stderr().bold()));
    for (number, option) in (1..).zip(&gate.options) {
        tell(format!("  {number}) {}", printable(option)));
    }
    loop {
        let line = read_line("Your choice: ")?;
        let numbered = line.parse::<usize>().ok().and_then(|number| gate.options.get(number.checked_sub(1)?));
        match gate.verdict(numbered.unwrap_or(&line), "", "") {
            Ok(verdict) => return Some((verdict.option, read_line("Anything to add (Enter for nothing): ")?)),
            Err(error) => tell(printable(&error.to_string())),
        }
    }
}

fn read_line(prompt: &str) -> Option<String> {
    write!(io::stderr(), "{prompt}").ok()?;
    io::stdin().lines().next()?.ok().map(|line| line.trim().to_owned())
}
