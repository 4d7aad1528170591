//! A conductor's conversation, kept from one start to the next.

use std::{
    fs::{self, File},
    io,
    path::PathBuf,
};

use pinard_config::{Vignoble, replace_file};
use pinard_types::model::Message;
use serde::{Deserialize, Serialize};

use crate::failure::{Failure, Outcome};

/// `.state/conductor/<name>.json`. One conductor has it at a time.
#[derive(Default, Serialize, Deserialize)]
pub struct History {
    pub messages: Vec<Message>,
    /// How far it has been told of the event log; none before its first turn.
    pub cursor: Option<u64>,
    #[serde(skip)]
    path: PathBuf,
    #[serde(skip)]
    _lock: Option<File>,
}

impl History {
    pub fn open(vignoble: &Vignoble, parcelle: Option<&str>) -> Outcome<Self> {
        let (folder, name) =
            (vignoble.state("conductor"), parcelle.map_or("vignoble".into(), |it| format!("parcelle-{it}")));
        let (path, lock) = (folder.join(format!("{name}.json")), folder.join(format!("{name}.lock")));
        let lock = fs::create_dir_all(&folder).and_then(|()| File::create(&lock)).map_err(Failure::at(&lock))?;
        lock.try_lock()
            .map_err(|_| Failure::failed("this conductor is open in another terminal; leave it there first"))?;
        let saved = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Self::default(),
            read => serde_json::from_slice(&read.map_err(Failure::at(&path))?).map_err(|error| {
                Failure::failed(format!("{} cannot be read ({error}); move it away to start afresh", path.display()))
            })?,
        };
        Ok(Self { path, _lock: Some(lock), ..saved })
    }

    pub fn save(&self) -> Outcome {
        replace_file(&self.path, &serde_json::json!(self).to_string()).map_err(Failure::failed)
    }
}
