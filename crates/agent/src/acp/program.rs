//! Finds an agent's program on the worker, with what it needs to run.

use std::{
    env,
    fs::File,
    io::Read,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use super::launch::Variables;

/// The program of that name on the `PATH`, or at that path. A relative path would be one that a task can write.
pub(super) fn find(name: &str, variables: &Variables) -> Option<PathBuf> {
    let candidates: Vec<PathBuf> = match name.strip_prefix("~/") {
        Some(rest) => vec![Path::new(variables.get("HOME")?).join(rest)],
        None if name.contains('/') => vec![name.into()],
        None => env::split_paths(variables.get("PATH")?).map(|folder| folder.join(name)).collect(),
    };
    let can_run = |path: &Path| path.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0);
    candidates.into_iter().find(|path| path.is_absolute() && can_run(path))
}

/// What a sandbox must show for `program` to run. The error is the name of an interpreter that is missing.
pub(super) fn needs(program: &Path, variables: &Variables) -> Result<Vec<PathBuf>, String> {
    let mut needs = vec![program.to_owned()];
    // npm may put a package's dependencies beside it, so the outermost folder of packages is needed.
    let real = program.canonicalize().unwrap_or(program.into());
    needs.extend(real.ancestors().filter(|folder| folder.ends_with("node_modules")).last().map(Path::to_owned));
    needs.extend(libraries(program));
    if let Some(name) = interpreter(program) {
        let interpreter = find(&name, variables).ok_or(name)?;
        needs.extend(libraries(&interpreter).into_iter().chain([interpreter]));
    }
    Ok(needs)
}

/// The `lib` beside a program's `bin`.
fn libraries(program: &Path) -> Option<PathBuf> {
    let real = program.canonicalize().ok()?;
    Some(real.parent().filter(|folder| folder.ends_with("bin"))?.with_file_name("lib")).filter(|lib| lib.is_dir())
}

/// The program that a script's first line names.
fn interpreter(script: &Path) -> Option<String> {
    let mut start = vec![];
    File::open(script).ok()?.take(256).read_to_end(&mut start).ok()?;
    let start = String::from_utf8_lossy(start.strip_prefix(b"#!")?);
    let mut words = start.lines().next()?.split_whitespace();
    words.find(|word| !word.ends_with("/env") && !word.starts_with('-') && !word.contains('=')).map(str::to_owned)
}
