//! The folder that keeps a vigne's downloads from one run to the next.

use std::{fs, path::PathBuf};

use pinard_types::{Cache, TaskError};

use crate::{
    settings::User,
    task_environment::{TaskEnvironment, io_error},
};

/// Names the folder, for the tools that [`LINK`] does not know.
pub(crate) const VARIABLE: &str = "PINARD_CACHE";

/// Links rather than variables, since `CARGO_HOME` and its kin would also move the settings that `home_files` gives.
/// Cargo's two locks are shared as well, or two runs would unpack one crate at once.
const LINK: &str = r#"cd "$HOME" || exit
for name in .cache/ .npm/ .cargo/registry/ .cargo/git/ .cargo/.package-cache .cargo/.package-cache-mutate \
    .m2/repository/ .gradle/caches/ go/pkg/mod/; do
    link=${name%/} kept=$1/${name#.}
    mkdir -p "${kept%/*}" "$(dirname "$link")" || exit
    [ ! -L "$link" ] || rm "$link"
    [ -e "$link" ] || ln -s "${kept%/}" "$link" || exit
done"#;

/// Lets the environment's commands write the cache, and gives its folder. `managed` is the worker's own choice of one.
pub(crate) fn open(
    environment: &mut TaskEnvironment,
    user: &User,
    cache: &Cache,
    managed: PathBuf,
) -> Result<Option<PathBuf>, TaskError> {
    let folder = match cache {
        Cache::Off => return Ok(None),
        Cache::Managed => managed,
        Cache::Folder(path) => user.absolute("sandbox.cache", path)?,
    };
    let folder = fs::create_dir_all(&folder).and_then(|()| folder.canonicalize()).map_err(io_error(&folder))?;
    let guarded = environment.confinement.hidden.iter().map(PathBuf::as_path).chain(user.home());
    if let Some(exposed) = guarded.filter_map(|path| path.canonicalize().ok()).find(|path| path.starts_with(&folder)) {
        return Err(TaskError::blocked(format!(
            "sandbox.cache would let tasks write {}; name a folder that holds nothing else, or say `cache: true`",
            exposed.display()
        )));
    }
    environment.confinement.writable.push(folder.clone());
    environment.env.insert(VARIABLE.into(), folder.display().to_string());
    Ok(Some(folder))
}

/// Leads the usual package managers from the private home to the cache.
pub(crate) async fn link(environment: &TaskEnvironment, folder: &std::path::Path) -> Result<(), TaskError> {
    environment.require("link the cache", environment.script(LINK, &[&folder.to_string_lossy()])).await.map(drop)
}
