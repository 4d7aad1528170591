//! Rewrites a pattern so that `git grep` sees a line as `read` shows it: without its CR and the byte order mark.

/// A line that is valid UTF-8, for an expression that works on bytes.
const UTF8_LINE: &str =
    r"(?:[^\r\n\x80-\xff]|[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf4][\x80-\xbf]{3})*+$";

/// For Perl's syntax.
pub(super) fn perl(pattern: &str) -> String {
    format!("(*ANYCRLF){}", perl_part(pattern, "\u{fffd}"))
}

/// For Perl's syntax in the C locale. It matches only lines that are not UTF-8, where `.` would else stop at a byte.
pub(super) fn perl_on_other_encodings(pattern: &str) -> String {
    format!("(*ANYCRLF)^(?!{UTF8_LINE}).*?{}", perl_part(pattern, r"(?:[\x80-\xff]{1,3})"))
}

/// For POSIX's extended syntax.
pub(super) fn extended(pattern: &str) -> String {
    substitute(pattern, &[('^', "^(\u{feff})?"), ('$', "\r?$")])
}

fn perl_part(pattern: &str, unreadable: &str) -> String {
    // Otherwise `\s$` would match every line of a CRLF file. Whoever names the CR is looking for it.
    let ending = if pattern.contains(r"\r") || pattern.contains('\r') { "" } else { r"(?<!\r)" };
    let pattern = substitute(pattern, &[('^', "(?:^(?:\u{feff})?+)"), ('\u{fffd}', unreadable)]);
    // `\E` ends a `\Q` that was left open.
    format!(r"(?:{pattern}\E){ending}")
}

/// Replaces characters, except where they are escaped, quoted, or in a class.
fn substitute(pattern: &str, replacements: &[(char, &str)]) -> String {
    let (mut done, mut rest) = (String::new(), pattern);
    while let Some(first) = rest.chars().next() {
        let through = |end: &str| rest.find(end).map_or(rest.len(), |at| at + end.len());
        let length = match first {
            '\\' if rest.starts_with(r"\Q") => through(r"\E"),
            '\\' if rest.starts_with(r"\p{") || rest.starts_with(r"\P{") => through("}"),
            '\\' => rest.chars().take(2).map(char::len_utf8).sum(),
            '[' => class_length(rest),
            _ => first.len_utf8(),
        };
        let replacement = replacements.iter().find(|(from, _)| *from == first);
        done += replacement.map_or(&rest[..length], |(_, to)| to);
        rest = &rest[length..];
    }
    done
}

/// How long the class is that `text` starts with.
fn class_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    let first = if text.starts_with("[^") { 2 } else { 1 };
    let mut at = first;
    while at < bytes.len() {
        at += match &bytes[at..] {
            [b']', ..] if at > first => return at + 1,
            [b'\\', ..] => 2,
            [b'[', b':', ..] => text[at..].find(":]").map_or(1, |end| end + 2),
            _ => 1,
        };
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_anchors_are_rewritten() {
        assert_eq!(extended("^a$|^é$"), "^(\u{feff})?a\r?$|^(\u{feff})?é\r?$");
        for plain in [r"\^\$", "[^$]", "[]^]", r"[\]$]", "[[:alpha:]^]", r"\Q^$\E", r"\p{^L}", "[^", r"\é", "\\"] {
            assert_eq!(extended(plain), plain);
        }
    }
}
