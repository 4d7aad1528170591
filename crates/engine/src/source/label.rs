//! What messages call a file, when its path in the process's tree would not lead the reader to it.
//!
//! A label is JavaScript's usual `sourceURL` comment at the end of the file, so it stays with the run's own copy.

use std::collections::BTreeMap;

use pinard_types::action::ProcessSource;

const MARK: &str = "\n//# sourceURL=";

/// The text with that label.
pub fn labelled(text: String, label: &str) -> String {
    // A line break would end the comment.
    if label.contains(['\n', '\r', '\u{2028}', '\u{2029}']) { text } else { format!("{text}{MARK}{label}") }
}

/// By file, its label.
pub fn labels(source: &ProcessSource) -> BTreeMap<String, String> {
    source.files.iter().filter_map(|(file, text)| Some((file.clone(), split(text).1?.into()))).collect()
}

/// Whether two sources differ in their labels at most.
pub fn is_same_code(one: &ProcessSource, other: &ProcessSource) -> bool {
    fn code(source: &ProcessSource) -> impl Iterator<Item = (&String, &str)> {
        source.files.iter().map(|(file, text)| (file, split(text).0))
    }
    one.entry == other.entry && code(one).eq(code(other))
}

fn split(text: &str) -> (&str, Option<&str>) {
    match text.rsplit_once(MARK) {
        Some((code, label)) if !label.contains('\n') => (code, Some(label)),
        _ => (text, None),
    }
}
