//! What a run has changed.

use pinard_runner::{Context, Error, Result};
use pinard_types::{
    action::{ChangedFile, Diff, DiffRun},
    patch::{self, FilePatch},
};

const LONGEST_PATCH: usize = 400_000;
const PAGE_LINES: usize = 5000;
/// A minified file may be one line.
const LONGEST_LINE: usize = 5000;

pub(crate) async fn diff(context: &Context, asked: &DiffRun) -> Result<Diff> {
    let run = context.run(&asked.run)?;
    let (Some(base), Some(snapshot)) = (run.base(), run.snapshot()) else { return Ok(Diff::default()) };
    let repository = context.repository(run.vigne())?;
    let mirror = repository.mirror().await?;
    // Against the target, what the run has taken in from it is left out. Once merged, nothing would be left.
    let whole = match mirror.remote_tip(run.target()).await? {
        Some(tip) if !mirror.is_ancestor(&snapshot.head, &tip).await? => mirror.diff(&tip, &snapshot.state).await?,
        _ => mirror.diff(base, &snapshot.state).await?,
    };
    let parts = patch::files(&whole);
    let count =
        |part: &FilePatch| ChangedFile { path: part.path().into(), added: part.count('+'), removed: part.count('-') };
    let files = parts.iter().map(count).collect();
    let Some(path) = &asked.path else {
        let patch = shortest(&parts);
        return Ok(Diff { truncated: patch.len() < whole.len(), patch, files, next_offset: None });
    };
    let part = parts.iter().find(|part| part.path() == path);
    let (patch, next_offset) =
        page(*part.ok_or_else(|| Error::invalid(format!("the change has no file {path:?}")))?, asked.offset);
    Ok(Diff { patch, truncated: next_offset.is_some(), files, next_offset })
}

/// As many whole files as there is room for, in their order.
fn shortest(parts: &[FilePatch]) -> String {
    let (mut by_length, mut used) = (Vec::from_iter(parts.iter().enumerate()), 0);
    by_length.sort_by_key(|(_, part)| part.0.len());
    by_length.retain(|(_, part)| {
        used += part.0.len();
        used <= LONGEST_PATCH
    });
    by_length.sort_by_key(|(place, _)| *place);
    by_length.into_iter().map(|(_, part)| part.0).collect()
}

/// The file's lines from `offset` on, and where they go on.
fn page(part: FilePatch, offset: usize) -> (String, Option<usize>) {
    let mut text = String::new();
    for (number, line) in part.lines().enumerate().skip(offset) {
        if number - offset == PAGE_LINES || text.len() > LONGEST_PATCH {
            return (text, Some(number));
        }
        let shown = &line[..line.floor_char_boundary(LONGEST_LINE)];
        text.extend([shown, if shown.len() < line.len() { "…\n" } else { "\n" }]);
    }
    (text, None)
}
