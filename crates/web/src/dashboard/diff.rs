//! A unified diff, a file at a time.

use maud::{Markup, html};
use pinard_types::action::Diff;

/// A file with more lines than this starts folded.
const LONG: usize = 400;

struct File<'a> {
    name: &'a str,
    in_hunks: bool,
    /// Each with its class.
    lines: Vec<(&'static str, &'a str)>,
}

pub fn files(Diff { patch, truncated }: &Diff) -> Markup {
    html! {
        @for file in parse(patch) {
            @let count = |class: &str| file.lines.iter().filter(|line| line.0 == class).count();
            details.panel.file id=(format!("file-{}", file.name)) open[file.lines.len() <= LONG] {
                summary { code { (file.name) } span.added { "+" (count("added")) } span.removed { "−" (count("removed")) } }
                pre { code { @for (class, line) in &file.lines { span class=(class) { (line) "\n" } } } }
            }
        }
        @if patch.is_empty() { p.panel.empty { "No change is on record." } }
        @if *truncated { p.panel.empty { "The rest is left out, since the diff is long." } }
    }
}

fn parse(patch: &str) -> Vec<File<'_>> {
    let mut files: Vec<File> = vec![];
    for line in patch.lines() {
        if let Some(names) = line.strip_prefix("diff --git ") {
            let name = names.rsplit_once(" b/").map_or(names, |(_, new)| new);
            files.push(File { name, in_hunks: false, lines: vec![] });
        } else if let Some(file) = files.last_mut() {
            file.in_hunks |= line.starts_with("@@");
            let class = match line.chars().next() {
                _ if !file.in_hunks && ["index ", "--- ", "+++ "].iter().any(|it| line.starts_with(it)) => continue,
                Some('+') => "added",
                Some('-') => "removed",
                Some(' ') | None => "same",
                Some(_) => "hunk",
            };
            file.lines.push((class, line));
        }
    }
    files
}
