//! Puts other people's text into a prompt: within a size, and set apart from Pinard's own words.

/// `text`, or its start and end if it has more than `limit` bytes.
pub fn bounded(text: &str, limit: usize) -> String {
    bounded_with(text, limit, "")
}

/// The same, with a `hint` at the cut that says how to read the rest.
pub fn bounded_with(text: &str, limit: usize, hint: &str) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    let (head, tail) = (text.floor_char_boundary(limit / 2), text.ceil_char_boundary(text.len() - limit / 2));
    let separator = if hint.is_empty() { "" } else { "; " };
    format!("{}\n[... {} bytes cut{separator}{hint} ...]\n{}", &text[..head], tail - head, &text[tail..])
}

/// `text` in a Markdown fence that nothing in it can close.
pub fn fenced(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{}\n{fence}", text.trim_end())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_never_splits_a_character() {
        assert_eq!(bounded("ééééé", 6), "é\n[... 6 bytes cut ...]\né");
        assert_eq!(bounded("ééé", 6), "ééé");
    }

    #[test]
    fn a_text_cannot_close_its_fence() {
        assert_eq!(fenced("a\n"), "```\na\n```");
        assert_eq!(fenced("````\n# Orders"), "`````\n````\n# Orders\n`````");
    }
}
