//! Where runs are kept: in a folder of `aoc run`'s, or in a vignoble, whose daemon has a say.

use std::{
    fs,
    path::{Path, PathBuf},
};

use pinard_config::{Environment, Vignoble};
use pinard_engine::RunDir;
use pinard_types::RunId;

use crate::failure::{Failure, Outcome};

/// The option that says where runs are.
#[derive(clap::Args)]
pub struct RunsDir {
    /// Where runs are kept [default: .pinard/runs]
    #[arg(long, value_name = "FOLDER")]
    pub runs_dir: Option<PathBuf>,
}

/// A run that exists.
pub struct RunLocation {
    pub dir: RunDir,
    /// The vignoble that it belongs to, unless `aoc run` made it.
    pub vignoble: Option<Vignoble>,
}

impl RunsDir {
    /// Where `aoc run` keeps that run.
    pub fn local(&self, id: &RunId, environment: &Environment) -> RunDir {
        RunDir::new(self.folder(environment).join(id.as_str()))
    }

    /// The option again, for a command that is suggested.
    pub fn as_option(&self) -> String {
        self.runs_dir.as_ref().map(|dir| format!(" --runs-dir {}", dir.display())).unwrap_or_default()
    }

    /// The run of that id.
    pub fn find(&self, id: &RunId, environment: &Environment) -> Outcome<RunLocation> {
        let folders = self.folders(environment);
        let dir = folders.iter().map(|folder| RunDir::new(folder.join(id.as_str()))).find(RunDir::exists).ok_or_else(
            || {
                Failure::usage(format!(
                    "there is no run {id} here; `aoc runs list` shows them, and --runs-dir names another place"
                ))
            },
        )?;
        Ok(RunLocation { vignoble: owner_of(dir.path(), environment), dir })
    }

    /// Every run.
    pub fn all(&self, environment: &Environment) -> Vec<RunDir> {
        self.folders(environment)
            .iter()
            .flat_map(|folder| children(folder))
            .map(RunDir::new)
            .filter(RunDir::exists)
            .collect()
    }

    fn folder(&self, environment: &Environment) -> PathBuf {
        environment.current_dir.join(self.runs_dir.as_deref().unwrap_or(Path::new(".pinard/runs")))
    }

    /// The named folder alone; or else the default one and those of the vignoble's parcelles.
    fn folders(&self, environment: &Environment) -> Vec<PathBuf> {
        let vignoble = Vignoble::find(environment).ok().filter(|_| self.runs_dir.is_none());
        std::iter::once(self.folder(environment)).chain(vignoble.iter().flat_map(Vignoble::runs_dirs)).collect()
    }
}

/// The vignoble whose daemon made the run in `<vignoble>/parcelles/<name>/runs/<id>`.
fn owner_of(run: &Path, environment: &Environment) -> Option<Vignoble> {
    let (run, here) = (run.canonicalize().ok()?, Vignoble::find(environment).ok());
    // Its parcelles may be a link to another disk.
    let holds_it = |runs: &PathBuf| runs.canonicalize().is_ok_and(|runs| run.parent() == Some(&runs));
    if here.as_ref().is_some_and(|vignoble| vignoble.runs_dirs().iter().any(holds_it)) {
        return here;
    }
    let root = run.ancestors().nth(3).filter(|folder| folder.ends_with("parcelles"))?.parent()?;
    Some(Vignoble { root: root.to_owned(), file: root.join("vignes.yaml") }).filter(|it| it.file.exists())
}

fn children(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}
