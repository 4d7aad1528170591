//! Finding a process from the current folder.

use std::path::{Path, PathBuf};

use pinard_config::Environment;
use pinard_engine::{RunDir, gather, gather_file_from};
use pinard_types::action::ProcessSource;

use crate::{
    builtins,
    failure::{Failure, Outcome},
};

const ORIGIN: &str = "origin.txt";

/// A process with its imports.
pub struct Found {
    /// Fit to be part of a run id.
    pub name: String,
    pub source: ProcessSource,
    /// None for a built-in process.
    file: Option<PathBuf>,
}

impl Found {
    pub fn is_built_in(&self) -> bool {
        self.file.is_none()
    }

    /// Notes in a new run's folder where its process came from, and keeps the folder out of the user's repository.
    pub fn sign(&self, dir: &RunDir) -> Outcome {
        let origin = self.file.as_ref().map(|file| (ORIGIN, file.display().to_string()));
        for (name, text) in origin.into_iter().chain([(".gitignore", "*\n".into())]) {
            let path = dir.path().join(name);
            std::fs::write(&path, text).map_err(Failure::at(&path))?;
        }
        Ok(())
    }

    /// Whether it would spend tokens on nothing without a prompt.
    pub fn needs_prompt(&self) -> bool {
        self.is_built_in() && matches!(self.name.as_str(), "swe" | "prompt")
    }
}

/// `wanted` as a file; else `$PINARD_PROCESS_FILE`, `pinard/<wanted>/process.js`, or a built-in process.
pub fn find(wanted: &str, environment: &Environment) -> Outcome<Found> {
    let path = environment.path(wanted, &environment.current_dir);
    let existing = |path: PathBuf| path.is_file().then_some(path);
    let file = match existing(path.clone()) {
        None => process_file(environment)?
            .or(existing(environment.current_dir.join("pinard").join(wanted).join("process.js")))
            .or(existing(path.join("process.js")).filter(|_| wanted.contains('/'))),
        file => file,
    };
    if let Some(file) = file {
        let source = gather_file_from(&file, &environment.current_dir)?;
        return Ok(Found { name: name_of(&file), source, file: Some(file) });
    }
    let entry = format!("{wanted}.js");
    if builtins::file(&entry).is_none() {
        return Err(Failure::usage(format!(
            "there is no file {wanted}, no pinard/{wanted}/process.js, and no built-in process of that name ({})",
            builtins::names()
        )));
    }
    let source = gather(&entry, |path| Ok(builtins::file(path).map(str::to_owned)))?;
    Ok(Found { name: wanted.to_owned(), source, file: None })
}

/// The file that `aoc run` started a run from.
pub fn origin(dir: &RunDir) -> Option<String> {
    std::fs::read_to_string(dir.path().join(ORIGIN)).ok()
}

/// The file's name, or for a process.js its folder's.
fn name_of(file: &Path) -> String {
    let stem = file.file_stem().filter(|stem| *stem != "process").or(file.parent().and_then(Path::file_name));
    let stem = stem.unwrap_or_default().to_string_lossy();
    let words: Vec<_> =
        stem.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty()).collect();
    if words.is_empty() { "process".into() } else { words.join("-").chars().take(40).collect() }
}

/// The file that `PINARD_PROCESS_FILE` names, which has to exist.
pub fn process_file(environment: &Environment) -> Outcome<Option<PathBuf>> {
    match environment.get("PINARD_PROCESS_FILE").map(|path| environment.path(path, &environment.current_dir)) {
        Some(path) if !path.is_file() => Err(Failure::usage(format!(
            "PINARD_PROCESS_FILE names {}, which is not a file; fix the variable, or unset it",
            path.display()
        ))),
        path => Ok(path),
    }
}
