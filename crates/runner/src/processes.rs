//! Finding a process by its name.

use std::{io, path::PathBuf};

use pinard_engine::{gather, gather_file};
use pinard_git::Mirror;
use pinard_types::{Sha, action::ProcessSource};

use crate::{Error, Repository, Result};

/// The text of a built-in process file, such as `swe.js`.
pub type Builtins = fn(&str) -> Option<&'static str>;

/// Where processes come from, besides a repository.
pub struct Processes {
    pub builtins: Builtins,
    /// The vignoble's folder.
    pub root: PathBuf,
    /// A file that takes the place of every vigne's process.
    pub file: Option<PathBuf>,
}

impl Processes {
    /// The process that a run starts with: the daemon's `$PINARD_PROCESS_FILE`, or else the one of that name.
    pub async fn first(&self, repository: &Repository, name: &str) -> Result<ProcessSource> {
        match &self.file {
            Some(file) => gather_file(file).map_err(Error::invalid),
            None => self.find(repository, name).await,
        }
    }

    /// The first process of that name: in the repository as last fetched, in the vignoble, or built in.
    pub async fn find(&self, repository: &Repository, name: &str) -> Result<ProcessSource> {
        let (mirror, vigne) = (repository.mirror().await?, &repository.vigne);
        let (in_repository, in_vignoble) =
            (format!("pinard/{name}/process.js"), |folder| format!("vignes/{folder}/processes/{name}.js"));
        let missing = Error::invalid(format!(
            "there is no process {name:?}; put it at {in_repository} on the default branch, or at {} in the vignoble",
            in_vignoble(&vigne.name)
        ));
        let files =
            vigne.folders().flat_map(|folder| [format!("vignes/{folder}/{in_repository}"), in_vignoble(folder)]);
        let mut places =
            vec![(SourceTree::Repository(mirror.clone(), repository.default_tip().await?), in_repository.clone())];
        places.extend(files.map(|file| (SourceTree::Vignoble(self.root.clone()), file)));
        places.push((SourceTree::BuiltIn(self.builtins), format!("{name}.js")));
        let search = tokio::task::spawn_blocking(move || {
            let (tree, entry) =
                places.iter().find(|(tree, entry)| !matches!(tree.read(entry), Ok(None))).ok_or(missing)?;
            gather(entry, |path| tree.read(path)).map_err(Error::invalid)
        });
        search.await.map_err(Error::failed)?
    }
}

/// A tree that a process file and its imports are read from.
enum SourceTree {
    /// The default branch, which no agent can write to.
    Repository(Mirror, Sha),
    Vignoble(PathBuf),
    BuiltIn(Builtins),
}

impl SourceTree {
    /// Blocks.
    fn read(&self, path: &str) -> io::Result<Option<String>> {
        match self {
            Self::Repository(mirror, sha) => {
                let bytes =
                    tokio::runtime::Handle::current().block_on(mirror.read(sha, path)).map_err(io::Error::other)?;
                bytes
                    .map(|bytes| {
                        String::from_utf8(bytes).map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error))
                    })
                    .transpose()
            }
            Self::Vignoble(root) => {
                Some(root.join(path)).filter(|it| it.is_file()).map(std::fs::read_to_string).transpose()
            }
            Self::BuiltIn(builtins) => Ok(builtins(path).map(str::to_owned)),
        }
    }
}
