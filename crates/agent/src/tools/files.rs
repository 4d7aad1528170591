//! The `read`, `write` and `edit` tools.

use serde::Deserialize;
use serde_json::Value;

use super::{OUTPUT_LIMIT, ToolError, Workspace, Written, parse, text_file::TextFile};

pub(super) const READ_LINES: usize = 2000;

#[derive(Deserialize)]
struct Read {
    #[serde(alias = "file_path")]
    path: String,
    offset: Option<usize>,
    limit: Option<usize>,
}

#[derive(Deserialize)]
struct Write {
    #[serde(alias = "file_path")]
    path: String,
    content: String,
}

#[derive(Deserialize)]
struct Edit {
    #[serde(alias = "file_path")]
    path: String,
    #[serde(alias = "old_string")]
    old: String,
    #[serde(alias = "new_string")]
    new: String,
}

pub(super) async fn read(workspace: &dyn Workspace, args: &Value) -> Result<String, ToolError> {
    let Read { path, offset, limit } = parse(args)?;
    let bytes = existing(workspace, &path).await?;
    let file = TextFile::new(&bytes).map_err(|why| ToolError::Told(format!("{path} {why}")))?;
    let excerpt = excerpt(&file.text(), offset.unwrap_or(1), limit.unwrap_or(READ_LINES)).map_err(ToolError::Told)?;
    if file.is_utf8 || !excerpt.contains(char::REPLACEMENT_CHARACTER) {
        return Ok(excerpt);
    }
    Ok(format!(
        "{excerpt}\n[{path} is not UTF-8: each \u{fffd} stands for other bytes, which edit keeps and write cannot]"
    ))
}

pub(super) async fn write(workspace: &dyn Workspace, args: &Value) -> Result<String, ToolError> {
    let Write { path, content } = parse(args)?;
    let before = match workspace.read(&path).await {
        Err(ToolError::Told(why)) => return Err(unchanged(&path, &why)),
        read => read?.unwrap_or_default(),
    };
    let after = open(&path, &before)?.rewrite(&content).map_err(|why| unchanged(&path, why))?;
    let written = workspace.write(&path, &after).await?;
    let kept = if after == content.as_bytes() { "" } else { ", in keeping with its line endings and byte order mark" };
    Ok(format!("Wrote {} bytes to {path}{kept}.{}{}", after.len(), warning(&before, &after), reminder(written)))
}

pub(super) async fn edit(workspace: &dyn Workspace, args: &Value) -> Result<String, ToolError> {
    let Edit { path, old, new } = parse(args)?;
    let before = existing(workspace, &path).await?;
    let after = open(&path, &before)?.edit(&old, &new).map_err(|why| unchanged(&path, why))?;
    if after == before && old != new {
        return Err(unchanged(&path, "edit keeps line endings and the byte order mark; change those with bash"));
    }
    let written = workspace.write(&path, &after).await?;
    Ok(format!("Edited {path}.{}{}", warning(&before, &after), reminder(written)))
}

async fn existing(workspace: &dyn Workspace, path: &str) -> Result<Vec<u8>, ToolError> {
    workspace.read(path).await?.ok_or_else(|| ToolError::Told(format!("cannot read {path}: there is no such file")))
}

fn reminder(written: Written) -> &'static str {
    if !written.is_excluded {
        return "";
    }
    " Warning: .git/info/exclude ignores this file, so it will not be committed unless you run `git add -f` on it."
}

fn open<'a>(path: &str, bytes: &'a [u8]) -> Result<TextFile<'a>, ToolError> {
    TextFile::new(bytes).map_err(|why| unchanged(path, &format!("it {why}")))
}

fn unchanged(path: &str, why: &str) -> ToolError {
    ToolError::Told(format!("{path} is unchanged: {why}"))
}

/// For text that may have been copied from a file that is not UTF-8.
fn warning(before: &[u8], after: &[u8]) -> &'static str {
    let count = |bytes: &[u8]| bytes.windows(3).filter(|three| *three == "\u{fffd}".as_bytes()).count();
    if count(after) <= count(before) {
        return "";
    }
    " Warning: that put the replacement character \u{fffd} into it. If the text comes from a file that is not UTF-8, \
     the real characters are lost here: copy it with bash instead."
}

/// Whole lines from `first` on, as many as fit, and how to get the rest.
fn excerpt(text: &str, first: usize, limit: usize) -> Result<String, String> {
    let (skipped, total) = (first.saturating_sub(1), text.split_inclusive('\n').count());
    if skipped > 0 && skipped >= total {
        return Err(format!("the file has only {total} lines"));
    }
    let (mut excerpt, mut last) = (String::new(), skipped);
    for line in text.split_inclusive('\n').skip(skipped).take(limit.max(1)) {
        if last > skipped && excerpt.len() + line.len() > OUTPUT_LIMIT {
            break;
        }
        excerpt += line;
        last += 1;
    }
    if last < total {
        excerpt += &format!("[lines {} to {last} of {total}; go on with offset {}]", skipped + 1, last + 1);
    }
    Ok(excerpt)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_partial_read_says_how_to_go_on() {
        assert_eq!(excerpt("a\nb\nc", 1, 9).unwrap(), "a\nb\nc");
        assert_eq!(excerpt("a\nb\nc", 2, 1).unwrap(), "b\n[lines 2 to 2 of 3; go on with offset 3]");
        assert_eq!(excerpt("a\nb\nc", 4, 1).unwrap_err(), "the file has only 3 lines");
        assert_eq!(excerpt("", 1, 9).unwrap(), "");
        let wide = format!("{}\n", "x".repeat(20_000)).repeat(5);
        assert!(excerpt(&wide, 1, 9).unwrap().ends_with("[lines 1 to 2 of 5; go on with offset 3]"));
    }
}
