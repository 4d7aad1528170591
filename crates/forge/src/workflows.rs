//! What GitHub's Actions and Gitea's have in common.

use std::{path::Path, sync::LazyLock};

use jiff::Timestamp;
use regex::Regex;

use crate::{
    is_yaml,
    log::{Entry, LogReader, as_shown},
};

/// Those of the repository's `files` that a workflow uses. `uses: ./PATH` names a workflow's file, or an action's folder.
pub fn used_files<'a>(text: &[u8], files: &'a [String]) -> Vec<&'a String> {
    #[expect(clippy::unwrap_used, reason = "the pattern is a constant")]
    static USES: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"uses["']?\s*:\s*["']?\./([^\s"',}#]*)"#).unwrap());
    let text = String::from_utf8_lossy(text);
    let named = |found: regex::Captures| {
        let path = Path::new(&found[1]);
        [path.to_owned(), path.join("action.yml"), path.join("action.yaml")]
    };
    let used: Vec<_> = USES.captures_iter(&text).flat_map(named).collect();
    files.iter().filter(|file| is_yaml(file) && used.iter().any(|path| path == Path::new(file))).collect()
}

/// Each line of a log starts with its time. The runner echoes a step's script as the name of a group.
pub fn read_line(raw: &str, is_continuation: bool, reader: &mut dyn LogReader) {
    let is_a_time = |stamp: &str| stamp.trim_start_matches('\u{feff}').parse::<Timestamp>().is_ok();
    let stamped = raw.split_once(' ').filter(|(stamp, _)| !is_continuation && is_a_time(stamp));
    match &*as_shown(stamped.map_or(raw, |(_, text)| text)) {
        "" | "::endgroup::" | "##[endgroup]" => {}
        text if is_continuation => reader.take(Entry::Continuation(text)),
        // On GitHub, all that follows runs after a failure too.
        "Post job cleanup." => reader.take(Entry::SectionStart { name: "cleanup", can_fail: false }),
        text => {
            reader.take(Entry::Line(text.strip_prefix("::group::").or(text.strip_prefix("##[group]")).unwrap_or(text)))
        }
    }
}
