//! Keeps a project's `text` and `eol` attributes from changing a file that nobody has edited.
//!
//! Under `* text eol=lf`, git takes every CRLF out of a picture when it next looks at it. Such files get `text=auto` in
//! `.git/info/attributes`, which leaves alone what is binary or was committed with CRLF.

use std::fs;

use bstr::{BString, ByteSlice};

use crate::{
    edits,
    git::{Git, Result},
    history,
};

const FILE: &str = "info/attributes";
const CONVERTED: [&str; 3] = [":(attr:text)", ":(attr:!text eol=lf)", ":(attr:!text eol=crlf)"];

/// `published` are commits whose files are known to be sound.
pub(crate) fn protect(git: &Git, published: &[&str]) -> Result<()> {
    let list = ["ls-files", "-z", "--eol", "--cached", "--others", "--exclude-standard", "--"];
    let rows = git.records([&list[..], &CONVERTED].concat())?;
    let (mut at_risk, mut converted, mut normalised) = (vec![], vec![], vec![]);
    for (kinds, path) in rows.iter().filter_map(|row| row.split_once_str("\t")) {
        let [index, disk, ..] = kinds.fields_with(|c| c == ' ').collect::<Vec<_>>()[..] else { continue };
        if !matches!(index, b"i/crlf" | b"i/mixed" | b"i/-text") && disk != b"w/-text" {
            continue;
        }
        at_risk.push(BString::from(path));
        if !matches!((index, disk), (b"i/-text", b"w/-text") | (b"i/mixed", b"w/crlf")) {
            continue;
        }
        let Ok(name) = path.to_str() else { continue };
        let names: Vec<_> = [":0"].iter().chain(published).map(|commit| format!("{commit}:{name}")).collect();
        let ids = history::resolve(git, &names)?;
        let Some((Some(staged), sound)) = ids.split_first() else { continue };
        let entry = edits::Entry { mode: String::new(), id: staged.clone() };
        let (stored, found) = (edits::content(git, Some(&entry))?, fs::read(git.file(path))?);
        if stored != found && stored.replace("\r\n", "\n") == found.replace("\r\n", "\n") {
            // Either the checkout has put carriage returns in, or a `git add` has taken them out.
            let is_sound = sound.iter().flatten().any(|id| id == staged);
            if is_sound { &mut converted } else { &mut normalised }.push(BString::from(path));
        }
    }
    set_attributes(git, &at_risk, "text=auto")?;
    for path in &converted {
        fs::remove_file(git.file(path))?;
    }
    git.on_paths(&["restore", "--quiet", "--worktree"], &converted)?;
    git.on_paths(&["add", "--renormalize"], &normalised)
}

/// Overrides the project's attributes for exactly these files.
pub(crate) fn set_attributes<'a>(git: &Git, paths: impl IntoIterator<Item = &'a BString>, values: &str) -> Result<()> {
    let escape = |byte: &u8| match byte {
        b'[' | b']' | b'*' | b'?' | b'\\' => format!("\\\\\\{byte:03o}"),
        _ if byte.is_ascii_graphic() && *byte != b'"' => char::from(*byte).into(),
        _ => format!("\\{byte:03o}"),
    };
    let line = |path: &BString| format!("\"/{}\" {values}\n", path.iter().map(escape).collect::<String>());
    let new: String = paths.into_iter().map(line).collect();
    if new.is_empty() {
        Ok(())
    } else {
        git.write_private(FILE, [&git.read_private(FILE)?[..], new.as_bytes()].concat())
    }
}
