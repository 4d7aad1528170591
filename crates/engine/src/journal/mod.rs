//! The journal as a file: append-only, with one writer.

mod lines;

use std::{
    fs::{self, File},
    io::Write,
    path::PathBuf,
};

pub use lines::{is_whole, newer_format};

use crate::{
    EngineError, RunDir,
    error::AtPath,
    history::History,
    record::{Record, Started},
    run_dir::{Lock, write_atomically},
};

/// The journal format that this version writes, and the newest that it reads.
pub const FORMAT: u64 = 1;

/// Reads a run's records. It needs no lock, since a line that is still being written is left out.
pub fn read(dir: &RunDir) -> Result<Vec<Record>, EngineError> {
    Ok(lines::decode(&read_bytes(dir)?, &dir.journal())?.records)
}

/// Puts these records in the place of the run's journal, all or none.
pub fn replace(lock: &Lock, records: &[Record]) -> Result<(), EngineError> {
    let mut bytes = Vec::new();
    records.iter().try_fold(0, |crc, record| lines::encode(record, crc, &mut bytes))?;
    write_atomically(&lock.dir().journal(), &bytes)
}

fn read_bytes(dir: &RunDir) -> Result<Vec<u8>, EngineError> {
    match fs::read(dir.journal()) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Err(EngineError::NoSuchRun(dir.path().into())),
        bytes => bytes.at(dir.journal()),
    }
}

/// A run's history, and the file that every addition to it goes to.
pub struct Journal {
    history: History,
    writer: Option<Writer>,
}

struct Writer {
    file: File,
    path: PathBuf,
    crc: u32,
    unwritten: Vec<u8>,
    unsynced: bool,
    /// Where a line that was cut short begins. It goes at the first write, so a refused run stays untouched.
    torn_at: Option<u64>,
    lacks_newline: bool,
    lock: Lock,
}

impl Journal {
    /// Opens the locked run's journal.
    pub fn open(lock: Lock) -> Result<Self, EngineError> {
        let path = lock.dir().journal();
        let bytes = read_bytes(lock.dir())?;
        let lines::Decoded { records, length, crc } = lines::decode(&bytes, &path)?;
        let history = History::of(records, lock.dir())?;
        let file = File::options().append(true).open(&path).at(&path)?;
        // The last writer may have been killed between its write and its sync.
        file.sync_data().at(&path)?;
        let torn_at = (length < bytes.len()).then_some(length as u64);
        let lacks_newline = !bytes[..length].ends_with(b"\n");
        let writer = Writer { file, path, crc, unwritten: Vec::new(), unsynced: false, torn_at, lacks_newline, lock };
        Ok(Self { history, writer: Some(writer) })
    }

    /// A journal with no file.
    pub fn in_memory(started: Started) -> Self {
        Self { history: History::new(started), writer: None }
    }

    pub fn history(&self) -> &History {
        &self.history
    }

    /// Gives up the lock.
    pub fn into_history(self) -> History {
        self.history
    }

    /// The run's lock, unless the journal has no file.
    pub fn lock(&self) -> Option<&Lock> {
        self.writer.as_ref().map(|writer| &writer.lock)
    }

    /// Adds a record. It reaches the file at the next `write` or `sync`.
    pub fn push(&mut self, record: Record) -> Result<(), EngineError> {
        if let Some(writer) = &mut self.writer {
            writer.crc = lines::encode(&record, writer.crc, &mut writer.unwritten)?;
        }
        self.history.apply(record).map_err(EngineError::Internal)
    }

    /// Makes the records outlast this program, though not yet a power loss.
    pub fn write(&mut self) -> Result<(), EngineError> {
        let Some(writer) = self.writer.as_mut().filter(|writer| !writer.unwritten.is_empty()) else { return Ok(()) };
        if let Some(length) = writer.torn_at.take() {
            writer.file.set_len(length).at(&writer.path)?;
        }
        if std::mem::take(&mut writer.lacks_newline) {
            writer.unwritten.insert(0, b'\n');
        }
        writer.unsynced = true;
        writer.file.write_all(&std::mem::take(&mut writer.unwritten)).at(&writer.path)
    }

    /// Makes the records durable.
    pub fn sync(&mut self) -> Result<(), EngineError> {
        self.write()?;
        let Some(writer) = self.writer.as_mut().filter(|writer| writer.unsynced) else { return Ok(()) };
        writer.unsynced = false;
        writer.file.sync_data().at(&writer.path)
    }

    /// Adds one record, durably.
    pub fn commit(&mut self, record: Record) -> Result<(), EngineError> {
        self.push(record)?;
        self.sync()
    }
}
