//! What a task in the user's own folder may see of the repository around it.

use std::{
    fs,
    path::{Path, PathBuf},
};

/// What to show read-only, so that git works in `dir` and no task can plant a hook or a setting for the user's git.
pub(crate) fn repository_paths(dir: &Path, home: Option<&Path>) -> Vec<PathBuf> {
    let has_git = |folder: &&Path| folder.join(".git").symlink_metadata().is_ok_and(|found| !found.is_symlink());
    let Some(top) = dir.ancestors().find(has_git) else { return vec![] };
    let git = top.join(".git");
    // A home that is kept in git is no project, and stays out of sight.
    if top != dir && home.and_then(|home| home.canonicalize().ok()).is_some_and(|home| home.starts_with(top)) {
        return vec![];
    }
    let shown = if top == dir { git.clone() } else { top.to_owned() };
    [shown].into_iter().chain(main_repository(&git)).collect()
}

/// The repository that a linked worktree belongs to. It must point back, since a task may have written the pointer.
fn main_repository(git_file: &Path) -> Option<PathBuf> {
    let follow = |file: &Path, prefix: &str| {
        let text = fs::read_to_string(Some(file).filter(|file| file.is_file())?).ok()?;
        file.parent()?.join(text.strip_prefix(prefix)?.trim_end()).canonicalize().ok()
    };
    let own = follow(git_file, "gitdir: ")?;
    let worktrees = own.parent().filter(|folder| folder.ends_with("worktrees"))?;
    (follow(&own.join("gitdir"), "")? == git_file).then_some(worktrees.parent()?.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_projects_own_repository_is_shown() {
        let root = tempfile::tempdir().unwrap();
        let path = |name: &str| root.path().canonicalize().unwrap().join(name);
        for folder in ["home/.git", "home/notes", "home/api/.git/worktrees/w", "home/api/src", "home/w", "home/forged"]
        {
            fs::create_dir_all(path(folder)).unwrap();
        }
        fs::write(path("home/w/.git"), "gitdir: ../api/.git/worktrees/w\n").unwrap();
        fs::write(path("home/forged/.git"), "gitdir: ../api/.git/worktrees/w\n").unwrap();
        fs::write(path("home/api/.git/worktrees/w/gitdir"), path("home/w/.git").to_str().unwrap()).unwrap();

        let shown = |dir| repository_paths(&path(dir), Some(&path("home")));
        assert_eq!(shown("home/api"), [path("home/api/.git")]);
        assert_eq!(shown("home/api/src"), [path("home/api")]);
        assert_eq!(shown("home/w"), [path("home/w/.git"), path("home/api/.git")]);
        assert_eq!(shown("home/forged"), [path("home/forged/.git")]);
        assert!(shown("home/notes").is_empty());
    }
}
