//! One page of a text that is too long to read at once.

use pinard_forge::log::LogReader;
use pinard_types::action::{Page, Paging};

/// Leaves room for JSON's escapes in what an agent is shown of a tool's answer.
pub(crate) const PAGE_BYTES: usize = 24_000;
/// A longer line counts as several, so that all of it can be reached.
const LONGEST_LINE: usize = 4096;

/// Takes a text line by line, and keeps the page that was asked for.
pub struct Pager {
    first: u64,
    search: Option<String>,
    page: Page,
}

impl LogReader for Pager {
    fn restart(&mut self) {
        self.page = Page::default();
    }

    fn take(&mut self, entry: pinard_forge::log::Entry) {
        entry.text().into_iter().for_each(|line| self.push(line));
    }
}

impl Pager {
    /// A pager for that part of the text.
    pub fn new(paging: &Paging) -> Self {
        let search = paging.search.as_deref().filter(|it| !it.is_empty()).map(str::to_lowercase);
        Self { first: paging.offset.unwrap_or(1), search, page: Page::default() }
    }

    /// Takes the next line, which has to be much shorter than a page.
    pub fn push(&mut self, line: &str) {
        let page = &mut self.page;
        page.lines += 1;
        if page.lines < self.first || page.next_offset.is_some() {
            return;
        }
        let shown = match &self.search {
            Some(wanted) if line.to_lowercase().contains(wanted) => format!("{}: {line}\n", page.lines),
            Some(_) => return,
            None => format!("{line}\n"),
        };
        if page.text.len() + shown.len() > PAGE_BYTES {
            page.next_offset = Some(page.lines);
        } else {
            page.text += &shown;
        }
    }

    /// The page, once the text has ended.
    pub fn finish(self) -> Page {
        self.page
    }
}

/// A page of a text that is held whole.
pub fn of(text: &str, paging: &Paging) -> Page {
    let mut pager = Pager::new(paging);
    for mut line in text.lines() {
        while line.len() > LONGEST_LINE {
            let most = line.floor_char_boundary(LONGEST_LINE);
            // Between words where possible, so that a search finds them.
            let (piece, rest) = line.split_at(line[..most].rfind(' ').map_or(most, |space| space + 1));
            pager.push(piece);
            line = rest;
        }
        pager.push(line);
    }
    pager.finish()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pages_add_up_to_the_text_however_long_its_lines_are() {
        let text = format!("{}\n{}\n{}", "short\n".repeat(9000), "é".repeat(40_000), "a word ".repeat(9000));
        let (mut read, mut offset) = (String::new(), Some(1));
        while offset.is_some() {
            let page = of(&text, &Paging { offset, search: None });
            assert!(!page.text.is_empty() && page.text.len() <= PAGE_BYTES);
            read += &page.text;
            offset = page.next_offset;
        }
        assert_eq!(read.replace('\n', ""), text.replace('\n', ""));
    }

    #[test]
    fn a_search_gives_the_numbers_to_read_on_from() {
        let search = |offset| of("one\nan Error\nthree\nerrors", &Paging { offset, search: Some("ERROR".into()) });
        assert_eq!(search(None), Page { text: "2: an Error\n4: errors\n".into(), lines: 4, next_offset: None });
        assert_eq!(search(Some(3)).text, "4: errors\n");
    }
}
