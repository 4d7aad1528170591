//! Results go to standard output and everything else to standard error.

use std::{
    fmt::Display,
    io::{self, Write},
};

use console::{measure_text_width, style};
use jiff::{Timestamp, tz::TimeZone};
use serde::Serialize;

/// Prints a line of the result. A reader that has gone, as `head` does, ends the program quietly.
pub fn print(line: impl Display) {
    match writeln!(io::stdout(), "{line}") {
        Ok(()) => {}
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => std::process::exit(0),
        Err(error) => {
            tell(format!("error: cannot write the result: {error}"));
            std::process::exit(1);
        }
    }
}

/// Prints a value as one line of JSON.
pub fn print_json(value: &impl Serialize) {
    print(serde_json::json!(value));
}

/// Prints `value` with `--json`, and else `text`.
pub fn report(json: bool, value: &impl Serialize, text: impl Display) {
    if json { print_json(value) } else { print(text) }
}

/// Prints a line of progress or advice.
pub fn tell(line: impl Display) {
    // There is nowhere left to report that standard error is closed.
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}

pub fn warn(warning: impl Display) {
    tell(format!("{} {warning}", style("warning:").for_stderr().yellow().bold()));
}

/// Other people's text, without the characters that could steer a terminal.
pub fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n' && c != '\t', "")
}

/// The start of a text on one line, at most `width` columns wide.
pub fn brief(text: &str, width: usize) -> String {
    let line = printable(text).split_whitespace().take(width).collect::<Vec<_>>().join(" ");
    console::truncate_str(&line, width, "…").into_owned()
}

/// A time on this machine's clock.
pub fn local_time(time: Timestamp) -> String {
    time.to_zoned(TimeZone::system()).strftime("%Y-%m-%d %H:%M:%S").to_string()
}

/// Prints rows in aligned columns under a heading.
pub fn table<const N: usize>(heading: [&str; N], rows: Vec<[String; N]>) {
    let heading = heading.map(|title| style(title).bold().to_string());
    let rows: Vec<_> = std::iter::once(heading).chain(rows).collect();
    let widths: [usize; N] =
        std::array::from_fn(|at| rows.iter().map(|row| measure_text_width(&row[at])).max().unwrap_or(0));
    for row in &rows {
        let cells =
            row.iter().zip(widths).map(|(cell, width)| console::pad_str(cell, width, console::Alignment::Left, None));
        print(cells.collect::<Vec<_>>().join("  ").trim_end());
    }
}
