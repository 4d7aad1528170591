//! Changes to a text file that leave its byte order mark, its line endings and all other bytes as they were.
//!
//! A model sees U+FFFD for bytes that are not UTF-8, and writes LF whatever it has read. So a change is worked out on
//! that view of the file, and only what differs there, within the text that is replaced, is written anew.

use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

const BOM: &str = "\u{feff}";
const UNREADABLE: char = char::REPLACEMENT_CHARACTER;
/// After this, lines that have not been matched count as changed.
const DIFF_TIME: Duration = Duration::from_secs(2);

const WOULD_LOSE_BYTES: &str = "it is not UTF-8, and each \u{fffd} stands for bytes that this would lose. Use edit, \
    with one small change for each call, and leave those characters outside the part that changes";
const UNCLEAR: &str = "it is not UTF-8, and it is unclear which \u{fffd} of `old` are to stay, though they stand for \
    different bytes. Leave those that stay out of `old` and `new`, or use bash";
const WOULD_MIX: &str = "it is not UTF-8, so new characters beyond ASCII would give it two encodings. Write them as \
    escapes, or with bash in the file's own encoding (see `file` and `iconv`)";

/// A file that can be changed line by line.
pub(super) struct TextFile<'a> {
    has_bom: bool,
    lines: Vec<Line<'a>>,
    /// The ending that most lines have. None if no line has one.
    usual_ending: Option<&'static str>,
    pub is_utf8: bool,
}

/// A line, or a part of one.
#[derive(Clone)]
struct Line<'a> {
    body: &'a [u8],
    /// Empty for a last line that has none.
    ending: &'static str,
    /// As a model would write it.
    view: String,
}

impl<'a> Line<'a> {
    /// Each character of the view, with the bytes that it stands for. The ending is LF in both.
    fn characters(&self) -> impl Iterator<Item = (char, &'a [u8])> + use<'a> {
        let body = self.body.utf8_chunks().flat_map(|chunk| {
            let (valid, invalid) = (chunk.valid(), chunk.invalid());
            let known = valid.char_indices().map(move |(at, c)| (c, &valid.as_bytes()[at..at + c.len_utf8()]));
            known.chain((!invalid.is_empty()).then_some((UNREADABLE, invalid)))
        });
        body.chain((!self.ending.is_empty()).then_some(('\n', &b"\n"[..])))
    }

    /// What comes before this offset in the view, and the rest.
    fn split_at(&self, at: usize) -> (Self, Self) {
        let (before, rest) = self.view.split_at(at);
        let length: usize = self.characters().take(before.chars().count()).map(|(_, bytes)| bytes.len()).sum();
        let bodies = self.body.split_at(length.min(self.body.len()));
        let endings = if rest.is_empty() { (self.ending, "") } else { ("", self.ending) };
        (
            Self { body: bodies.0, ending: endings.0, view: before.into() },
            Self { body: bodies.1, ending: endings.1, view: rest.into() },
        )
    }
}

impl<'a> TextFile<'a> {
    /// The error completes "the file ...".
    pub fn new(bytes: &'a [u8]) -> Result<Self, String> {
        if bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff") {
            return Err(
                "is UTF-16 text, which this tool cannot handle. Use bash: `iconv -f UTF-16 -t UTF-8` shows it, \
                        and a changed file has to be converted back"
                    .into(),
            );
        }
        if bytes.contains(&0) {
            return Err(format!("is a binary file of {} bytes, or UTF-16 text with no mark; use bash", bytes.len()));
        }
        let text = bytes.strip_prefix(BOM.as_bytes()).unwrap_or(bytes);
        let (separator, endings) = if text.contains(&b'\n') { (b'\n', ["\r\n", "\n"]) } else { (b'\r', ["\r"; 2]) };
        let line = |line: &'a [u8]| {
            let ending = endings.into_iter().find(|ending| line.ends_with(ending.as_bytes())).unwrap_or_default();
            let body = &line[..line.len() - ending.len()];
            Line {
                body,
                ending,
                view: String::from_utf8_lossy(body).into_owned() + if ending.is_empty() { "" } else { "\n" },
            }
        };
        let lines: Vec<_> = text.split_inclusive(|byte| *byte == separator).map(line).collect();
        let count = |ending: &&str| lines.iter().filter(|line| line.ending == *ending).count();
        let usual_ending = endings.into_iter().max_by_key(count).filter(|ending| count(ending) > 0);
        Ok(Self { has_bom: text.len() < bytes.len(), lines, usual_ending, is_utf8: str::from_utf8(text).is_ok() })
    }

    /// What a model is shown.
    pub fn text(&self) -> String {
        self.lines.iter().map(|line| line.view.as_str()).collect()
    }

    /// The file with the one occurrence of `old` replaced.
    pub fn edit(&self, old: &str, new: &str) -> Result<Vec<u8>, &'static str> {
        let (text, mut old, mut new) = (self.text(), self.view_of(old), self.view_of(new));
        // Half of a CRLF, copied from a command's output.
        if old.ends_with('\r') && !text.contains(&old) {
            old.pop();
            new.truncate(new.trim_end_matches('\r').len());
        }
        let start = match (text.find(&old), text.rfind(&old)) {
            _ if old.is_empty() => return Err("`old` is empty; use write to create a file"),
            (Some(first), Some(last)) if first == last => first,
            (Some(_), _) => return Err("`old` occurs more than once; include more of the lines around it"),
            _ => return Err("`old` does not occur in it; read the file again and copy the text exactly"),
        };
        // With its ending, the match's last line compares as a whole line.
        if !old.ends_with('\n') && text[start + old.len()..].starts_with('\n') {
            old.push('\n');
            new.push('\n');
        }
        let first = text[..start].matches('\n').count();
        let after = first + old.split_inclusive('\n').count();
        let (head, rest) = self.lines[first].split_at(start - text[..start].rfind('\n').map_or(0, |at| at + 1));
        let mut matched = [&[rest], &self.lines[first + 1..after]].concat();
        let last = matched.len() - 1;
        let (inside, tail) = matched[last].split_at(old.split_inclusive('\n').next_back().map_or(0, str::len));
        matched[last] = inside;
        if !self.is_utf8 && is_unclear(&matched, &new) {
            return Err(UNCLEAR);
        }
        let parts: [&[u8]; 6] = [
            self.bom(),
            &bytes_of(&self.lines[..first]),
            head.body,
            &self.replace(first, &matched, &new)?,
            &bytes_of(&[tail]),
            &bytes_of(&self.lines[after..]),
        ];
        Ok(parts.concat())
    }

    /// The file with `content` in place of all its text.
    pub fn rewrite(&self, content: &str) -> Result<Vec<u8>, &'static str> {
        // Over a whole file, lines that look alike could be given each other's bytes.
        if !self.is_utf8 && content.contains(UNREADABLE) {
            return Err(WOULD_LOSE_BYTES);
        }
        let mut content = self.view_of(content);
        // A model ends every file with a line break, which must not change a last line that it has left alone.
        if let Some(last) = self.lines.last().filter(|line| line.ending.is_empty())
            && content.ends_with(&format!("\n{}\n", last.view))
            && content != self.text() + "\n"
        {
            content.pop();
        }
        Ok([self.bom(), &self.replace(0, &self.lines, &content)?].concat())
    }

    fn bom(&self) -> &'static [u8] {
        if self.has_bom { BOM.as_bytes() } else { &[] }
    }

    fn view_of(&self, text: &str) -> String {
        let text = text.strip_prefix(BOM).filter(|_| self.has_bom).unwrap_or(text);
        match self.usual_ending {
            None => text.to_owned(),
            Some("\r") => text.replace("\r\n", "\n").replace('\r', "\n"),
            Some(_) => text.replace("\r\n", "\n"),
        }
    }

    /// The bytes that `text` has in place of `lines`, which start in the file's line `first`.
    fn replace(&self, first: usize, lines: &[Line], text: &str) -> Result<Vec<u8>, &'static str> {
        let mut bytes = vec![];
        let before: Vec<_> = lines.iter().map(|line| line.view.as_str()).collect();
        let after: Vec<_> = text.split_inclusive('\n').collect();
        for change in capture_diff_slices_deadline(Algorithm::Myers, &before, &after, Some(Instant::now() + DIFF_TIME))
        {
            let (tag, old, new) = change.as_tag_tuple();
            if tag == DiffTag::Equal {
                bytes.extend(bytes_of(&lines[old]));
                continue;
            }
            let encoded = self.encode(&lines[old.clone()], &after[new.clone()])?;
            for (index, line) in encoded.split_inclusive(|byte| *byte == b'\n').enumerate() {
                // A line ends as the one that it replaces, the last as the last, or else as the one above it.
                let last = (first + old.end).saturating_sub(1);
                let model = if index + 1 == new.len() { last } else { last.min(first + old.start + index) };
                let ending = self.lines.get(model).map(|line| line.ending).filter(|it| !it.is_empty());
                match line.strip_suffix(b"\n").zip(ending.or(self.usual_ending)) {
                    Some((body, ending)) => bytes.extend(body.iter().chain(ending.as_bytes())),
                    None => bytes.extend(line),
                }
            }
        }
        Ok(bytes)
    }

    /// The bytes of the lines that replace `old`, with LF.
    fn encode(&self, old: &[Line], new: &[&str]) -> Result<Vec<u8>, &'static str> {
        if self.is_utf8 {
            Ok(new.concat().into())
        } else if old.len() == new.len() {
            let lines: Result<Vec<_>, _> = old.chunks(1).zip(new).map(|(old, new)| around_change(old, new)).collect();
            Ok(lines?.concat())
        } else {
            around_change(old, &new.concat())
        }
    }
}

fn bytes_of(lines: &[Line]) -> Vec<u8> {
    lines.iter().flat_map(|line| line.body.iter().chain(line.ending.as_bytes())).copied().collect()
}

/// Whether `new` keeps only some of the unreadable characters of `old`, and nothing tells which. A line that stays as
/// it is tells, unless another looks the same.
fn is_unclear(old: &[Line], new: &str) -> bool {
    let unreadable: Vec<_> = old.iter().flat_map(Line::characters).filter(|(c, _)| *c == UNREADABLE).collect();
    if new.matches(UNREADABLE).count() >= unreadable.len() || unreadable.iter().all(|it| *it == unreadable[0]) {
        return false;
    }
    new.split_inclusive('\n').filter(|line| line.contains(UNREADABLE)).any(|kept| {
        let mut alike = old.iter().filter(|line| line.view == kept);
        alike.next().is_none_or(|first| alike.any(|other| other.body != first.body))
    })
}

/// `new` in the encoding of `old`, which is not known: their common start and end keep their bytes, and the rest has
/// to be ASCII.
fn around_change(old: &[Line], new: &str) -> Result<Vec<u8>, &'static str> {
    let known: Vec<_> = old.iter().flat_map(Line::characters).collect();
    let new: Vec<char> = new.chars().collect();
    let is_same = |((old, _), new): &(&(char, &[u8]), &char)| old == *new;
    let start = known.iter().zip(&new).take_while(is_same).count();
    let end = known[start..].iter().rev().zip(new[start..].iter().rev()).take_while(is_same).count();
    match String::from_iter(&new[start..new.len() - end]) {
        changed if changed.contains(UNREADABLE) => Err(WOULD_LOSE_BYTES),
        changed if !changed.is_ascii() => Err(WOULD_MIX),
        changed => {
            let bytes = |part: &[(char, &[u8])]| part.iter().flat_map(|(_, bytes)| bytes.to_vec()).collect::<Vec<_>>();
            Ok([bytes(&known[..start]), changed.into(), bytes(&known[known.len() - end..])].concat())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    type Written = Result<&'static [u8], &'static str>;

    fn shown(bytes: Result<Vec<u8>, &str>) -> String {
        bytes.map_or_else(str::to_owned, |bytes| bytes.escape_ascii().to_string())
    }

    #[test]
    fn an_edit_changes_no_byte_outside_its_change() {
        let cases: [(&[u8], &str, &str, &[u8]); 24] = [
            (b"['\xe9', '\xe8', '\xe0']", "['\u{fffd}', ", "[", b"['\xe8', '\xe0']"),
            (b"x\na\xe9\na\xe8\n", "x\na\u{fffd}\n", "x\n", b"x\na\xe8\n"),
            (b"a\xe9\na\xe8\nx\n", "a\u{fffd}\nx", "x", b"a\xe9\nx\n"),
            (b"a\xe9\nb\xe8\n", "a\u{fffd}\nb\u{fffd}", "b\u{fffd}", b"b\xe8\n"),
            (b"\xe9 \xe9 \xe8!", "\u{fffd} \u{fffd} ", "\u{fffd} ", b"\xe9 \xe8!"),
            (b"x\na\r\na\n", "x\na\n", "x\n", b"x\na\n"),
            (b"a\r\nb\nc\n", "a\nb", "a", b"a\r\nc\n"),
            (b"a\r\nb\nc\r\n", "a\nb", "x", b"x\nc\r\n"),
            (b"a b c", "b", "x", b"a x c"),
            (b"a\r\nb\r\n", "a\nb", "x\ny", b"x\r\ny\r\n"),
            (b"a\r\nb\r\n", "a", "a\nnew", b"a\r\nnew\r\nb\r\n"),
            (b"a\r\nb\r\n", "a\r\n", "x\r\ny\n", b"x\r\ny\r\nb\r\n"),
            (b"a\r\nb\r\n", "a\r", "x\r", b"x\r\nb\r\n"),
            (b"a\r\nb\r\n", "a\n", "a", b"ab\r\n"),
            (b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc"),
            (b"a\r\nb", "b", "b\n", b"a\r\nb\r\n"),
            (b"a\rb\r", "a\nb", "a\nx\nb", b"a\rx\rb\r"),
            (b"a\nb\r\nc\nd\r\n", "a\nb\nc\nd", "A\nb\nnew\nc\nD", b"A\nb\r\nnew\r\nc\nD\r\n"),
            (b"x\r\nx\ny\n", "x\ny", "y", b"x\r\ny\n"),
            (b"\xef\xbb\xbfa\n", "a", "top\na", b"\xef\xbb\xbftop\na\n"),
            (b"\xef\xbb\xbfa\n", "\u{feff}a", "b", b"\xef\xbb\xbfb\n"),
            (b"\xe9 = 1 \xe8\r\n\xe0\n", "1", "2", b"\xe9 = 2 \xe8\r\n\xe0\n"),
            (b"a\xe9\nb\xe8\nc\n", "a\u{fffd}\nb\u{fffd}\nc", "A\u{fffd}\nB\u{fffd}\nc\nd", b"A\xe9\nB\xe8\nc\nd\n"),
            ("\u{fffd} a".as_bytes(), "a", "é\u{fffd}", "\u{fffd} é\u{fffd}".as_bytes()),
        ];
        for (file, old, new, edited) in cases {
            assert_eq!(shown(TextFile::new(file).unwrap().edit(old, new)), shown(Ok(edited.into())), "{old:?}");
        }
    }

    #[test]
    fn an_edit_that_is_unclear_or_would_do_damage_is_refused() {
        let cases: [(&[u8], &str, &str, &str); 9] = [
            (b"[\xe9, \xe8]", "[\u{fffd}, \u{fffd}]", "[\u{fffd}]", "unclear"),
            (b"a\xe9 b\xe8 c\xe0", "a\u{fffd} b\u{fffd} c\u{fffd}", "b\u{fffd}", "unclear"),
            (b"a\xe9\na\xe8\n", "a\u{fffd}\na\u{fffd}\n", "a\u{fffd}\n", "unclear"),
            (b"aaa", "aa", "x", "more than once"),
            (b"a\r\n", "b\n", "x", "does not occur"),
            (b"", "", "x", "empty"),
            (b"\xe9\nb\n", "b", "é", "two encodings"),
            (b"\xe9\nb\n", "b", "\u{fffd}", "would lose"),
            (b"a\xe9\nb\xe8\n", "a\u{fffd}\nb\u{fffd}", "b\u{fffd}\na\u{fffd}", "would lose"),
        ];
        for (file, old, new, why) in cases {
            let said = shown(TextFile::new(file).unwrap().edit(old, new));
            assert!(said.contains(why), "{old:?}: {said}");
        }
        for file in [&b"\xff\xfe\x2d\x4e"[..], b"\xfe\xff\0a", b"a\0b\0"] {
            assert!(TextFile::new(file).is_err_and(|why| why.contains("UTF-16")));
        }
    }

    #[test]
    fn a_rewrite_keeps_the_files_conventions() {
        let cases: [(&[u8], &str, Written); 10] = [
            (b"\xef\xbb\xbfa\r\nb\r\n", "x\ny\nz\n", Ok(b"\xef\xbb\xbfx\r\ny\r\nz\r\n")),
            (b"\xef\xbb\xbfa\r\n", "\u{feff}x\r\n", Ok(b"\xef\xbb\xbfx\r\n")),
            (b"a\nb\r\nc\n", "top\na\nb\nC\n", Ok(b"top\na\nb\r\nC\n")),
            (b"a\r\nb", "x\nb\n", Ok(b"x\r\nb")),
            (b"a\r\nb", "a\nb\n", Ok(b"a\r\nb\r\n")),
            (b"", "a\r\nb\n", Ok(b"a\r\nb\n")),
            (b"a\n", "", Ok(b"")),
            (b"caf\xe9\r\n", "tea\n", Ok(b"tea\r\n")),
            (b"caf\xe9\na\n", "caf\u{fffd}\nb\n", Err(WOULD_LOSE_BYTES)),
            (b"caf\xe9\n", "café\n", Err(WOULD_MIX)),
        ];
        for (file, content, written) in cases {
            assert_eq!(
                shown(TextFile::new(file).unwrap().rewrite(content)),
                shown(written.map(Vec::from)),
                "{content:?}"
            );
        }
    }
}
