//! Agents' transcripts, beside the journal. No run depends on them, so only what a call cost is synced.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{self, BufRead, BufReader, Write},
    path::Path,
};

use jiff::Timestamp;
use pinard_types::{Attempt, ModelUsage, TranscriptEntry};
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
        let written = file.and_then(|mut file| {
            file.write_all(format!("{line}\n").as_bytes())?;
            if matches!(entry, TranscriptEntry::Spent(_)) { file.sync_data() } else { Ok(()) }
        });
        written.at(path)
    }

    /// What the transcripts of the `wanted` steps say that their attempts cost, by step.
    pub fn transcribed_usage(
        &self,
        wanted: impl Fn(u64) -> bool,
    ) -> Result<BTreeMap<u64, Vec<ModelUsage>>, EngineError> {
        let folder = self.path().join("transcripts");
        let files = match fs::read_dir(&folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(BTreeMap::new()),
            files => files.at(&folder)?,
        };
        let mut calls = BTreeMap::<_, Vec<_>>::new();
        for file in files {
            let file = file.at(&folder)?;
            let step = file.file_name().to_str().and_then(|name| name.split_once('-')?.0.parse().ok());
            if let Some(step) = step.filter(|step| wanted(*step)) {
                calls.entry(step).or_default().extend(calls_in(&file.path()).at(file.path())?);
            }
        }
        Ok(calls.into_iter().map(|(step, calls)| (step, ModelUsage::by_model(calls))).collect())
    }
}

/// A line that was cut short is passed over.
fn calls_in(transcript: &Path) -> io::Result<Vec<ModelUsage>> {
    let mut calls = vec![];
    for line in BufReader::new(File::open(transcript)?).split(b'\n') {
        if let Ok(TranscriptEntry::Spent(call)) = serde_json::from_slice(&line?) {
            calls.push(ModelUsage::from(&call));
        }
    }
    Ok(calls)
}
