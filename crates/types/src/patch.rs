//! Reading what `git diff` prints.

const HEADER: &str = "diff --git ";

/// One file's part of a patch.
#[derive(Debug, Clone, Copy)]
pub struct FilePatch<'a>(pub &'a str);

/// The parts of a patch, in its order.
pub fn files(patch: &str) -> Vec<FilePatch<'_>> {
    let begins_a_line = |at: &usize| *at == 0 || patch[..*at].ends_with('\n');
    let starts = patch.match_indices(HEADER).map(|(at, _)| at).filter(begins_a_line);
    let bounds: Vec<_> = starts.chain([patch.len()]).collect();
    bounds.windows(2).map(|pair| FilePatch(&patch[pair[0]..pair[1]])).collect()
}

impl<'a> FilePatch<'a> {
    /// The file's new name. One with a quote or a control character stays escaped as git has it.
    pub fn path(self) -> &'a str {
        let mut heading = self.0.lines().take_while(|line| !line.starts_with("@@"));
        let names = heading.next().unwrap_or_default().trim_start_matches(HEADER);
        // Unless it was renamed, the header has the same name twice.
        let second = names.get(names.len() / 2 + 1..).unwrap_or(names).trim_start_matches('"');
        let renamed = heading.find_map(|line| line.strip_prefix("rename to "));
        renamed.or(second.strip_prefix("b/")).unwrap_or(second).trim_matches('"')
    }

    /// Its lines, less those that only repeat its name.
    pub fn lines(self) -> impl Iterator<Item = &'a str> {
        let mut in_hunks = false;
        self.0.lines().filter(move |line| {
            in_hunks |= line.starts_with("@@");
            in_hunks || ![HEADER, "index ", "--- ", "+++ "].iter().any(|start| line.starts_with(start))
        })
    }

    /// How many lines it adds, with `+`, or removes, with `-`.
    pub fn count(self, sign: char) -> usize {
        self.lines().filter(|line| line.starts_with(sign)).count()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_has_its_name_and_its_counts_whatever_its_name_and_its_lines_look_like() {
        let patch = "diff --git a/x b/é.sql b/x b/é.sql\nindex 1..2\n--- a/x b/é.sql\n+++ b/x b/é.sql\n@@ -1 +1,2 @@\n\
                     --- a comment\n+++ b\n+diff --git a/y b/y\n\
                     diff --git a/old b/newer\nsimilarity index 100%\nrename from old\nrename to newer\n";
        let read: Vec<_> = files(patch).into_iter().map(|it| (it.path(), it.count('+'), it.count('-'))).collect();
        assert_eq!(read, [("x b/é.sql", 2, 1), ("newer", 0, 0)]);
    }
}
