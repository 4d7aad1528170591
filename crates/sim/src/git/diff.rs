//! Diffs file by file, and where a line is in them.

use super::repo::Repo;
use crate::error::Outcome;

/// What a diff does to one file.
#[derive(Debug, Clone)]
pub(crate) struct FileDiff {
    pub path: String,
    pub previous_path: Option<String>,
    /// Git's letter, such as `A` or `M`.
    pub status: char,
    pub blob: String,
    /// From the first `@@` on. A binary file or a plain rename has none.
    pub patch: String,
}

/// A line of a patch, with its numbers in the old file and in the new one. A hunk's header has neither.
struct Row<'a> {
    text: &'a str,
    old: Option<u64>,
    new: Option<u64>,
}

impl FileDiff {
    /// How many lines begin with `+` or `-`.
    pub fn count(&self, sign: char) -> usize {
        self.patch.lines().filter(|line| line.starts_with(sign)).count()
    }

    fn rows(&self) -> Vec<Row<'_>> {
        let (mut old, mut new) = (0, 0);
        let take = |next: &mut u64| Some(std::mem::replace(next, *next + 1));
        let row = |text| {
            let start = |sign| {
                let range = str::split(text, ' ').find_map(|word| word.strip_prefix::<char>(sign));
                range.and_then(|range| range.split(',').next()?.parse().ok()).unwrap_or(0)
            };
            match str::chars(text).next() {
                Some('+') => Row { text, old: None, new: take(&mut new) },
                Some('-') => Row { text, old: take(&mut old), new: None },
                Some(' ') => Row { text, old: take(&mut old), new: take(&mut new) },
                Some('@') => {
                    (old, new) = (start('-'), start('+'));
                    Row { text, old: None, new: None }
                }
                _ => Row { text, old: None, new: None },
            }
        };
        self.patch.lines().map(row).collect()
    }

    /// How far below the first header a line is, and its hunk down to it. `None` if the patch does not show it.
    pub fn locate(&self, line: u64, in_old_file: bool) -> Option<(usize, String)> {
        let rows = self.rows();
        let end = rows.iter().position(|row| if in_old_file { row.old } else { row.new } == Some(line))?;
        let start = rows[..end].iter().rposition(|row| row.text.starts_with('@'))?;
        Some((end, rows[start..=end].iter().map(|row| row.text).collect::<Vec<_>>().join("\n")))
    }

    /// The number that a line of the old file has in the new one, unless it was changed.
    pub fn follow(&self, line: u64) -> Option<u64> {
        let rows = self.rows();
        if let Some(row) = rows.iter().find(|row| row.old == Some(line)) {
            return row.new;
        }
        let above = rows.iter().filter_map(|row| row.old.zip(row.new)).rfind(|(old, _)| *old < line);
        Some(above.map_or(line, |(old, new)| line - old + new))
    }
}

impl Repo {
    pub fn diff(&self, from: &str, to: &str) -> Outcome<Vec<FileDiff>> {
        let list = self.git(&["diff", "--raw", "-z", "--no-abbrev", "-M", from, to, "--"]).text()?;
        let patches = self.git(&["diff", "-M", from, to, "--"]).bytes()?;
        let patches = format!("\n{}", String::from_utf8_lossy(&patches));
        let mut patches: Vec<_> = patches.split("\ndiff --git ").skip(1).collect();
        // A file that becomes a link has two.
        patches.dedup_by_key(|patch| patch.lines().next());
        let mut fields = list.split('\0');
        let file = |patch: &str| {
            let mut summary = fields.next()?.rsplit(' ');
            let (status, blob) = (summary.next()?.chars().next()?, summary.next()?.into());
            let previous_path = if status == 'R' { Some(fields.next()?.into()) } else { None };
            let patch = patch.find("\n@@").map_or("", |start| patch[start..].trim_matches('\n')).into();
            Some(FileDiff { path: fields.next()?.into(), previous_path, status, blob, patch })
        };
        Ok(patches.into_iter().map_while(file).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_found_on_its_side_and_followed_past_a_change() {
        let patch = "@@ -4,3 +4,4 @@ heading\n four\n-five\n+FIVE\n+more\n six".into();
        let diff = FileDiff { path: "a".into(), previous_path: None, status: 'M', blob: String::new(), patch };
        assert_eq!(diff.locate(5, true), Some((2, "@@ -4,3 +4,4 @@ heading\n four\n-five".into())));
        assert_eq!([5, 7, 8].map(|line| diff.locate(line, false).map(|found| found.0)), [Some(3), Some(5), None]);
        assert_eq!([1, 5, 6, 20].map(|line| diff.follow(line)), [Some(1), None, Some(7), Some(21)]);
    }
}
