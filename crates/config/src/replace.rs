//! Saving an edited file.

use std::{fs, io, io::Write, path::Path};

use crate::ConfigError;

/// Replaces a file whole or not at all, and keeps its mode and any link to it.
pub fn replace_file(file: &Path, text: &str) -> Result<(), ConfigError> {
    replace(file, text).map_err(|error| ConfigError::at(file, format!("cannot be written: {error}")))
}

fn replace(file: &Path, text: &str) -> io::Result<()> {
    // A file that is new gets the usual mode this way.
    fs::File::options().create(true).append(true).open(file)?;
    let file = file.canonicalize()?;
    let mut draft = tempfile::NamedTempFile::new_in(file.parent().unwrap_or(&file))?;
    draft.write_all(text.as_bytes())?;
    draft.as_file().set_permissions(fs::metadata(&file)?.permissions())?;
    draft.as_file().sync_all()?;
    draft.persist(&file)?;
    Ok(())
}
