//! Adds and removes the entries under a top-level key, and leaves every other line as it was written.
//!
//! `yamlpath` says where things are. `yamlpatch` cannot make these edits: it adds to no empty key, indents by two spaces
//! whatever the file does, takes a prompt's last line for a comment if it starts with `#`, and removes comments.

use serde_json::Value;
use yamlpath::{Component, Document, Feature, Route};

/// A top-level key whose value is an indented block, or empty.
pub(crate) struct Section {
    document: Document,
    route: Route<'static>,
    newline: &'static str,
    /// The line of the key, and then those of its entries.
    rows: Vec<usize>,
}

impl Section {
    /// A key that is missing is added at the end. None if its value is written in another way.
    pub fn find(text: &str, key: &'static str) -> Option<Self> {
        let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
        let mut text: String = text.lines().flat_map(|line| [line, "\n"]).collect();
        if serde_saphyr::from_str::<Option<Value>>(&text).ok()?.is_none_or(|root| root.get(key).is_none()) {
            text += &format!("{key}:\n");
        }
        let (mut document, route) = (Document::new(&text).ok()?, Route::from(vec![key.into()]));
        // Elsewhere on its line, the key is part of a flow map.
        if document.query_key_only(&route).ok()?.location.point_span.0.1 != 0 {
            return None;
        }
        if let Some(value) = document.query_exact(&route).ok()? {
            let ((start, end), written) = (value.location.byte_span, document.extract(&value));
            if ["{}", "[]", "~", "null"].contains(&written) {
                document = Document::new([text[..start].trim_end_matches(' '), &text[end..]].concat()).ok()?;
            } else if written.starts_with(['{', '[']) {
                return None;
            }
        }
        let rows = content_rows(&document, &document.query_pretty(&route).ok()?);
        Some(Self { document, route, newline, rows })
    }

    /// The indentation of the entries, and whether they are a list. None if there is no entry.
    pub fn form(&self) -> Option<(&str, bool)> {
        let first = self.document.source().lines().nth(*self.rows.get(1)?)?;
        let (indent, entry) = first.split_at(first.len() - first.trim_start().len());
        Some((indent, entry.starts_with('-')))
    }

    /// The file with these lines after the last entry, and before any comments that follow it.
    pub fn with(&self, entry: impl IntoIterator<Item = String>) -> String {
        let (mut lines, end) = (self.lines(), self.rows.last().map_or(0, |last| last + 1));
        lines.splice(end..end, entry.into_iter().map(|line| line + self.newline));
        lines.concat()
    }

    /// The file without the entry at this place in a list, or of this name in a map. Comment lines stay.
    pub fn without(&self, index: usize, name: &str) -> Option<String> {
        let (_, is_list) = self.form()?;
        let route = self.route.with_key(if is_list { Component::from(index) } else { name.into() });
        let found = self.document.query_pretty(&route).ok()?;
        // An item's dash belongs to the node around it.
        let item = found.parent().filter(|_| is_list);
        let rows = content_rows(&self.document, item.as_ref().unwrap_or(&found));
        Some(self.lines().into_iter().enumerate().filter(|(row, _)| !rows.contains(row)).map(|it| it.1).collect())
    }

    fn lines(&self) -> Vec<String> {
        self.document.source().lines().map(|line| [line, self.newline].concat()).collect()
    }
}

/// The lines of a feature that are neither blank nor a comment.
fn content_rows(document: &Document, feature: &Feature) -> Vec<usize> {
    let ((start, end), mut offset) = (feature.location.byte_span, 0);
    let is_content = |(_, line): &(usize, &str)| {
        offset += line.len();
        let first = offset - line.trim_start().len();
        let is_within = start < offset && first < end;
        is_within && first < offset && !document.range_spanned_by_comment(first, first + 1)
    };
    document.source().split_inclusive('\n').enumerate().filter(is_content).map(|(row, _)| row).collect()
}
