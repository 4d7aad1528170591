//! Checks that keep a name from being read as an option, a pattern or an expression.

use crate::GitError;

/// A commit's id.
pub(crate) fn sha(sha: &str) -> Result<&str, GitError> {
    let is_id = (4..=64).contains(&sha.len()) && sha.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_id.then_some(sha).ok_or_else(|| GitError::BadName { what: "commit id", name: sha.into() })
}

/// The ref `<prefix>/<name>`, by the rules of `git check-ref-format`.
pub(crate) fn reference(prefix: &str, name: &str) -> Result<String, GitError> {
    let bad_part = |part: &str| part.is_empty() || part.starts_with('.') || part.ends_with(".lock");
    let is_bad = name.chars().any(|c| c.is_ascii_control() || " ~^:?*[\\".contains(c))
        || name.split('/').any(bad_part)
        || name.contains("..")
        || name.contains("@{")
        || name.ends_with('.');
    if is_bad {
        return Err(GitError::BadName { what: "branch or ref name", name: name.into() });
    }
    Ok(format!("{prefix}/{name}"))
}
