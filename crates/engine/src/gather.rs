//! Collects a process file and everything that it imports.

use std::{collections::BTreeMap, fs, io, path::Path, sync::LazyLock};

use pinard_types::action::ProcessSource;
use regex::Regex;

use crate::{
    EngineError, script,
    source::{candidates, check_path, follow, is_relative, labelled},
};

/// Also matches in comments and prompts, so what it finds is taken only if it is there and compiles.
static DYNAMIC_IMPORT: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#"import\s*\(\s*['"`](\.\.?/[^'"`$\n]+)['"`]"#).ok());

/// Collects `entry` and its relative imports from a tree, such as a repository. `read` gives `None` for no such file.
pub fn gather(entry: &str, read: impl FnMut(&str) -> io::Result<Option<String>>) -> Result<ProcessSource, EngineError> {
    let entry = entry.trim_start_matches("./");
    check_path(entry).map_err(EngineError::Source)?;
    let files = Walk::new(read, &str::to_owned).start(entry)?.files;
    Ok(ProcessSource { entry: entry.into(), files })
}

/// Collects a file on disk and its relative imports. Their paths start at the highest folder that an import reaches.
pub fn gather_file(path: &Path) -> Result<ProcessSource, EngineError> {
    gather_on_disk(path, None)
}

/// As [`gather_file`], for someone who stands in `folder`: messages, the run's too, give paths that work from there.
pub fn gather_file_from(path: &Path, folder: &Path) -> Result<ProcessSource, EngineError> {
    gather_on_disk(path, Some(&fs::canonicalize(folder).unwrap_or_else(|_| folder.into())))
}

fn gather_on_disk(path: &Path, folder: Option<&Path>) -> Result<ProcessSource, EngineError> {
    let unusable = |cause: &dyn ToString| {
        EngineError::Source(format!("cannot read the process file {}: {}", path.display(), cause.to_string()))
    };
    let absolute = fs::canonicalize(path).map_err(|error| unusable(&error))?;
    let entry = absolute.to_str().ok_or_else(|| unusable(&"its path is not UTF-8"))?.trim_start_matches('/');
    let read = |path: &str| {
        let path = Path::new("/").join(path);
        path.is_file().then(|| fs::read_to_string(path)).transpose()
    };
    let show = |path: &str| {
        let path = Path::new("/").join(path);
        folder.and_then(|folder| path.strip_prefix(folder).ok()).unwrap_or(&path).display().to_string()
    };
    let Walk { files, highest, .. } = Walk::new(read, &show).start(entry)?;
    let shorten = |path: &str| path.split('/').skip(highest).collect::<Vec<_>>().join("/");
    let files = files.into_iter().map(|(path, text)| {
        let (short, shown) = (shorten(&path), show(&path));
        let needs_label = folder.is_some() && short != shown && !path.ends_with(".json");
        (short, if needs_label { labelled(text, &shown) } else { text })
    });
    Ok(ProcessSource { entry: shorten(entry), files: files.collect() })
}

struct Walk<'a, R> {
    read: R,
    /// A path as messages give it.
    show: &'a dyn Fn(&str) -> String,
    files: BTreeMap<String, String>,
    /// The depth of the highest folder reached.
    highest: usize,
    to_follow: Vec<Import>,
}

struct Import {
    importer: String,
    specifier: String,
    /// Whether the process cannot load without it.
    needed: bool,
}

impl<'a, R: FnMut(&str) -> io::Result<Option<String>>> Walk<'a, R> {
    fn new(read: R, show: &'a dyn Fn(&str) -> String) -> Self {
        Self { read, show, files: BTreeMap::new(), highest: 0, to_follow: Vec::new() }
    }

    fn start(mut self, entry: &str) -> Result<Self, EngineError> {
        self.highest = entry.matches('/').count();
        if !self.add(entry, true)? {
            return Err(EngineError::Source(format!("there is no process file {}", (self.show)(entry))));
        }
        while let Some(import) = self.to_follow.pop() {
            match self.follow(&import) {
                Err(EngineError::Source(_)) if !import.needed => {}
                other => other?,
            }
        }
        Ok(self)
    }

    fn follow(&mut self, Import { importer, specifier, needed }: &Import) -> Result<(), EngineError> {
        let show = self.show;
        let wrong = |why: &str| EngineError::Source(format!("{} imports {specifier:?}, {why}", show(importer)));
        let paths = candidates(importer, specifier).ok_or_else(|| wrong("which is outside its repository"))?;
        for path in paths.iter().filter(|path| check_path(path).is_ok()) {
            if self.files.contains_key(path) || self.add(path, *needed)? {
                self.highest = follow(importer, specifier).map_or(0, |(_, depth)| depth).min(self.highest);
                return Ok(());
            }
        }
        Err(wrong(&format!("but there is no file {}", show(&paths[0]))))
    }

    /// Takes in the file, if it is there.
    fn add(&mut self, path: &str, needed: bool) -> Result<bool, EngineError> {
        let shown = (self.show)(path);
        let text = (self.read)(path).map_err(|cause| match cause.kind() {
            io::ErrorKind::InvalidData => EngineError::Source(format!("{shown} is not UTF-8 text; save it as UTF-8")),
            _ => EngineError::Io { path: shown.clone().into(), cause },
        })?;
        let Some(text) = text else { return Ok(false) };
        let text = text.trim_start_matches('\u{feff}');
        let fixed = script::imports_of(&shown, text).map_err(EngineError::Source)?;
        let dynamic = DYNAMIC_IMPORT.iter().flat_map(|pattern| pattern.captures_iter(text));
        let dynamic = dynamic.map(|found| (found[1].to_owned(), false));
        let import = |(specifier, needed)| Import { importer: path.into(), specifier, needed };
        // The last is followed first, so every needed file is known as such before any optional one is tried.
        self.to_follow.splice(0..0, dynamic.map(import));
        self.to_follow.extend(fixed.into_iter().filter(|name| is_relative(name)).map(|name| import((name, needed))));
        self.files.insert(path.into(), text.into());
        Ok(true)
    }
}
