//! A pull request's diff, put together from the list of its files. That list has no file modes.

use serde::Deserialize;

#[derive(Deserialize)]
pub(super) struct File {
    filename: String,
    previous_filename: Option<String>,
    status: String,
    /// None for a binary file, a large change, or a change of only the name or the mode.
    patch: Option<String>,
}

pub(super) fn of_files(files: &[File]) -> String {
    files.iter().map(of_file).collect()
}

fn of_file(File { filename: new, previous_filename, status, patch }: &File) -> String {
    let old = previous_filename.as_ref().unwrap_or(new);
    let side = |is_absent, path| if is_absent { "/dev/null".into() } else { path };
    let (before, after) = (side(status == "added", format!("a/{old}")), side(status == "removed", format!("b/{new}")));
    match patch {
        Some(patch) => {
            format!("diff --git a/{old} b/{new}\n--- {before}\n+++ {after}\n{}\n", patch.trim_end_matches('\n'))
        }
        None => {
            format!("diff --git a/{old} b/{new}\n[GitHub gives no lines of this {status} file; `git diff` has them.]\n")
        }
    }
}
