//! From an import's specifier to a path in the process's tree.

/// Whether the specifier names a file, as opposed to a package.
pub fn is_relative(specifier: &str) -> bool {
    specifier.starts_with("./") || specifier.starts_with("../") || matches!(specifier, "." | "..")
}

/// The paths that a relative import may mean, best first. None if it leaves the tree.
pub fn candidates(importer: &str, specifier: &str) -> Option<[String; 3]> {
    let (path, _) = follow(importer, specifier)?;
    Some([path.clone(), format!("{path}.js"), format!("{path}/index.js").trim_start_matches('/').into()])
}

/// Where a relative import leads, and the depth of the highest folder on its way.
pub fn follow(importer: &str, specifier: &str) -> Option<(String, usize)> {
    let mut parts: Vec<_> = importer.split('/').collect();
    parts.pop();
    let mut highest = parts.len();
    for part in specifier.split('/') {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop()?,
            name => parts.push(name),
        }
        highest = highest.min(parts.len());
    }
    Some((parts.join("/"), highest))
}

/// Checks that a path stays inside whatever folder it is joined to.
pub fn check_path(path: &str) -> Result<(), String> {
    if path.split('/').any(|part| matches!(part, "" | "." | "..")) || path.contains('\0') {
        return Err(format!("{path:?} must be a relative path with no `..` in it"));
    }
    Ok(())
}
