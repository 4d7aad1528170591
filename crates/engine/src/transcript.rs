//! Agents' transcripts, beside the journal. Nothing depends on them, so they are not synced.

use std::{
    fs::{self, File},
    io::Write,
};

use jiff::Timestamp;
use pinard_api::{Attempt, TranscriptEntry};
use serde_json::json;

use crate::{EngineError, RunDir, error::AtPath};

impl RunDir {
    /// Adds a line to `transcripts/<step>-<attempt>.jsonl`.
    pub fn transcribe(&self, at: &Attempt, entry: &TranscriptEntry, now: Timestamp) -> Result<(), EngineError> {
        let folder = self.path().join("transcripts");
        let path = folder.join(format!("{}-{}.jsonl", at.step, at.attempt));
        let mut line = json!(entry);
        line["at"] = json!(now);
        let file = fs::create_dir_all(&folder).and_then(|()| File::options().create(true).append(true).open(&path));
        file.and_then(|mut file| file.write_all(format!("{line}\n").as_bytes())).at(path)
    }
}
