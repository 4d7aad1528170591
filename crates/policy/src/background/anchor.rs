//! The lines of a diff that a thread is about.

use pinard_forge::{Line, Position};
use pinard_types::{
    Sha,
    text::{bounded, fenced},
};

/// How many lines are shown on either side of those that were commented on.
const CONTEXT: usize = 4;
const LONGEST_LINE: usize = 300;
const LONGEST_HUNK: usize = 4000;

/// Where in which diff an inline comment stands.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Anchor {
    /// The file's name before and after the change.
    pub paths: [String; 2],
    /// The commits that the diff goes from and to. Empty if the forge does not say.
    pub base: Sha,
    pub head: Sha,
    /// The first and the last line. None for a comment on a whole file or a picture.
    range: Option<[Line; 2]>,
    hunk: Option<String>,
}

impl Anchor {
    pub(super) fn of(position: &Position) -> Self {
        let Position { paths, base, head, range } = position.clone();
        Self { paths, base, head, range, hunk: None }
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
            let [old, new] = lines.map(|line| line.map(|it| it.number().to_string()).unwrap_or_default());
            let (mark, text) = (if marked.contains(&place) { '>' } else { ' ' }, text.trim_end());
            format!("{mark}{old:>5} {new:>5} {}\n", &text[..text.floor_char_boundary(LONGEST_LINE)])
        });
        self.hunk = Some(bounded(&shown.collect::<String>(), LONGEST_HUNK));
    }

    pub(super) fn render(&self) -> String {
        let path = &self.paths[1];
        let lines = match self.range.map(|range| range.map(number_and_side)) {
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

fn number_and_side(line: Line) -> (u64, &'static str) {
    (line.number(), if matches!(line, Line::Old(_)) { "old side (removed)" } else { "new side" })
}

/// The lines of a diff that starts at the top of its file, each with its place in the old and in the new one.
pub(crate) fn rows(diff: &str) -> Vec<([Option<Line>; 2], &str)> {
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
