//! A unified diff, a file at a time.

use maud::{Markup, html};
use pinard_types::{
    action::{ChangedFile, Diff, DiffRun},
    patch,
};
use url::form_urlencoded::Serializer;

/// A file with more changed lines than this starts folded.
const LONG: usize = 400;

/// The part of a query that chooses one file, from that line on.
pub fn part(file: Option<&str>, offset: usize) -> String {
    Serializer::new(String::new())
        .extend_pairs(file.map(|it| ("file", it)))
        .append_pair("offset", &offset.to_string())
        .finish()
}

pub fn files(DiffRun { run, path, .. }: &DiffRun, Diff { patch, files, next_offset, .. }: &Diff) -> Markup {
    let link = |file, offset| format!("/runs/{run}?tab=diff&{}", part(file, offset));
    let (parts, sum) = (patch::files(patch), |count: fn(&ChangedFile) -> usize| files.iter().map(count).sum::<usize>());
    html! {
        @if path.is_some() {
            p #changes { a href=(link(None, 0)) { "← All files" } }
        } @else if !files.is_empty() {
            p #changes { (files.len()) " file(s) changed " (counts(sum(|it| it.added), sum(|it| it.removed))) }
        }
        @for file in files.iter().filter(|file| path.as_ref().is_none_or(|path| *path == file.path)) {
            @let own = parts.iter().find(|part| path.is_none() && part.path() == file.path);
            details.panel.file id=(format!("file-{}{}", if path.is_some() { "alone-" } else { "" }, file.path))
                open[path.is_some() || own.is_none() || file.added + file.removed <= LONG] {
                summary { code { (file.path) } (counts(file.added, file.removed)) }
                @if path.is_some() {
                    (lines(patch.lines()))
                    @if let Some(offset) = *next_offset { a.more href=(link(path.as_deref(), offset)) { "Show the next lines" } }
                } @else if let Some(part) = own {
                    (lines(part.lines()))
                } @else {
                    a.more href=(link(Some(&file.path), 0)) { "It is long. Show it by itself" }
                }
            }
        }
    }
}

fn counts(added: usize, removed: usize) -> Markup {
    html! { span.added { "+" (added) } " " span.removed { "−" (removed) } }
}

fn lines<'a>(lines: impl Iterator<Item = &'a str>) -> Markup {
    let class = |line: &str| match line.chars().next() {
        Some('+') => "added",
        Some('-') => "removed",
        Some(' ') | None => "same",
        Some(_) => "hunk",
    };
    html! { pre { code { @for line in lines { span class=(class(line)) { (line) "\n" } } } } }
}
