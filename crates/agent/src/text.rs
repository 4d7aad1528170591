//! Keeps text within a size.

/// `text`, or its start and end if it has more than `limit` bytes.
pub(crate) fn bounded(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    let (head, tail) = (text.floor_char_boundary(limit / 2), text.ceil_char_boundary(text.len() - limit / 2));
    format!("{}\n[... {} bytes cut ...]\n{}", &text[..head], tail - head, &text[tail..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_never_splits_a_character() {
        assert_eq!(bounded("ééééé", 6), "é\n[... 6 bytes cut ...]\né");
        assert_eq!(bounded("ééé", 6), "ééé");
    }
}
