//! The lines of a diff that a thread is about.

use pinard_types::{
    gitlab::Position,
    text::{bounded, fenced},
};
use serde_json::Value;

/// How many lines are shown on either side of those that were commented on.
const CONTEXT: usize = 4;
const LONGEST_LINE: usize = 300;
const LONGEST_HUNK: usize = 4000;

/// A line of one of a diff's two files.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Line {
    Old(u64),
    New(u64),
}

/// Where in which diff an inline comment stands.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Anchor {
    /// The file's name before and after the change.
    pub paths: [String; 2],
    /// The commits that the diff goes from and to. Empty if GitLab does not say.
    pub base: String,
    pub head: String,
    /// The first and the last line. None for a comment on a whole file or a picture.
    range: Option<[Line; 2]>,
    hunk: Option<String>,
}

impl Line {
    /// A line that both files have counts as the new one's.
    fn of(old: Option<u64>, new: Option<u64>) -> Option<Self> {
        new.map(Self::New).or(old.map(Self::Old))
    }

    /// One end of a `line_range`. Clients may leave out the numbers, which also end its `line_code`.
    fn of_end(end: &Value) -> Option<Self> {
        let number = |key: &str| end[key].as_u64().or_else(|| end[key].as_str()?.parse().ok());
        let coded = |place| end["line_code"].as_str()?.rsplit('_').nth(place)?.parse().ok();
        match end["type"].as_str() {
            Some("old") => number("old_line").or_else(|| coded(1)).map(Self::Old),
            _ => Self::of(number("old_line"), number("new_line")).or_else(|| coded(0).map(Self::New)),
        }
    }

    fn number_and_side(self) -> (u64, &'static str) {
        match self {
            Self::Old(number) => (number, "old side (removed)"),
            Self::New(number) => (number, "new side"),
        }
    }
}

impl Anchor {
    pub(super) fn of(position: &Position) -> Option<Self> {
        let Position { new_path, old_path, new_line, old_line, base_sha, head_sha, line_range } = position.clone();
        let new_path = new_path.or(old_path.clone())?;
        let last = Line::of_end(&line_range["end"]).or(Line::of(old_line, new_line));
        Some(Self {
            paths: [old_path.unwrap_or(new_path.clone()), new_path],
            base: base_sha.unwrap_or_default(),
            head: head_sha.unwrap_or_default(),
            range: last.map(|last| [Line::of_end(&line_range["start"]).unwrap_or(last), last]),
            hunk: None,
        })
    }

    /// Takes the hunk from the file's diff, which has to show every line as context: a comment can be on any.
    pub fn find_hunk(&mut self, diff: &str) {
        let Some([first, last]) = self.range else { return };
        let rows = rows(diff);
        let place = |line| rows.iter().position(|(lines, _)| lines.contains(&Some(line)));
        let (Some(first), Some(last)) = (place(first), place(last)) else { return };
        let marked = first.min(last)..=first.max(last);
        let shown =
            rows.iter().enumerate().take(marked.end() + CONTEXT + 1).skip(marked.start().saturating_sub(CONTEXT));
        let shown = shown.map(|(place, (lines, text))| {
            let [old, new] = lines.map(|line| line.map(|it| it.number_and_side().0.to_string()).unwrap_or_default());
            let (mark, text) = (if marked.contains(&place) { '>' } else { ' ' }, text.trim_end());
            format!("{mark}{old:>5} {new:>5} {}\n", &text[..text.floor_char_boundary(LONGEST_LINE)])
        });
        self.hunk = Some(bounded(&shown.collect::<String>(), LONGEST_HUNK));
    }

    pub(super) fn render(&self) -> String {
        let path = &self.paths[1];
        let lines = match self.range.map(|range| range.map(Line::number_and_side)) {
            None => "as a whole".into(),
            Some([first, last]) if first == last => format!("line {} of the {}", last.0, last.1),
            Some([first, last]) if first.1 == last.1 => format!("lines {} to {} of the {}", first.0, last.0, last.1),
            Some([first, last]) => format!("line {} of the {} to line {} of the {}", first.0, first.1, last.0, last.1),
        };
        let commit = if self.head.is_empty() { String::new() } else { format!(", at commit {}", self.head) };
        let hunk = match &self.hunk {
            Some(hunk) => {
                format!(" The diff there, with old and new line numbers; > marks the place:\n{}", fenced(hunk))
            }
            None => String::new(),
        };
        format!("On {path:?}, {lines}{commit}.{hunk}")
    }
}

/// The lines of a diff that starts at the top of its file, each with its place in the old and in the new one.
fn rows(diff: &str) -> Vec<([Option<Line>; 2], &str)> {
    let (mut old, mut new) = (0, 0);
    let body = diff.lines().skip_while(|line| !line.starts_with("@@ ")).skip(1);
    let body = body.take_while(|line| !line.starts_with("diff ")).filter(|line| !line.starts_with('\\'));
    let numbered = body.map(|line| {
        let (is_old, is_new) = (!line.starts_with('+'), !line.starts_with('-'));
        (old, new) = (old + u64::from(is_old), new + u64::from(is_new));
        ([is_old.then_some(Line::Old(old)), is_new.then_some(Line::New(new))], line)
    });
    numbered.collect()
}
