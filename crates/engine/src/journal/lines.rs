//! Records as lines of JSON, each ending in a checksum.
//!
//! A line's CRC-32 covers its bytes before `,"crc":` and goes on from the line above, so that a lost, repeated or
//! moved line shows as well as a changed byte.

use std::path::Path;

use serde::Deserialize;

use super::FORMAT;
use crate::{EngineError, record::Record};

const SEAL_BYTES: usize = r#","crc":"00000000"}"#.len();

/// What a journal's bytes hold.
#[derive(Debug, Default)]
pub struct Decoded {
    pub records: Vec<Record>,
    /// The length of the whole records. Anything beyond is a write that was cut short.
    pub length: usize,
    /// The last record's checksum.
    pub crc: u32,
}

/// Adds the record's line to `out`, and gives its checksum.
pub fn encode(record: &Record, previous: u32, out: &mut Vec<u8>) -> Result<u32, EngineError> {
    let mut line = serde_json::to_vec(record).map_err(|error| EngineError::Internal(error.to_string()))?;
    line.pop();
    let crc = checksum(previous, &line);
    out.extend(line);
    out.extend(seal(crc).bytes());
    out.push(b'\n');
    Ok(crc)
}

/// Reads every record. `path` is only for messages.
pub fn decode(bytes: &[u8], path: &Path) -> Result<Decoded, EngineError> {
    let mut decoded = Decoded::default();
    for line in bytes.split_inclusive(|&byte| byte == b'\n') {
        let number = decoded.records.len() + 1;
        let damaged = |cause: String| EngineError::Damaged { path: path.into(), line: number, cause };
        if let Some(format) = (number == 1).then(|| newer_format(line)).flatten() {
            return Err(EngineError::NewerFormat { path: path.into(), format });
        }
        match verify(line, decoded.crc) {
            Some(crc) => decoded.crc = crc,
            None if decoded.length + line.len() == bytes.len() && is_torn(line) => break,
            None => return Err(damaged("its checksum does not match".into())),
        }
        decoded.records.push(serde_json::from_slice(line).map_err(|error| damaged(error.to_string()))?);
        decoded.length += line.len();
    }
    Ok(decoded)
}

/// Whether the first line of a journal was written to its end.
pub fn is_whole(first_line: &[u8]) -> bool {
    first_line.ends_with(b"\n") || verify(first_line, 0).is_some()
}

/// A kill leaves a line without its end. After a power loss, blocks that were never written read as zeros.
fn is_torn(line: &[u8]) -> bool {
    !line.ends_with(b"\n") || line.windows(2).any(|pair| pair == [0, 0])
}

/// Read before the checksum, which a newer format may compute in another way.
pub fn newer_format(line: &[u8]) -> Option<u64> {
    #[derive(Deserialize)]
    struct Head {
        format: u64,
    }
    serde_json::from_slice::<Head>(line).ok().map(|head| head.format).filter(|&format| format > FORMAT)
}

fn verify(line: &[u8], previous: u32) -> Option<u32> {
    let line = line.trim_ascii_end();
    let (body, end) = line.split_at(line.len().checked_sub(SEAL_BYTES)?);
    let crc = checksum(previous, body);
    (end == seal(crc).as_bytes()).then_some(crc)
}

fn checksum(previous: u32, body: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new_with_initial(previous);
    hasher.update(body);
    hasher.finalize()
}

fn seal(crc: u32) -> String {
    format!(r#","crc":"{crc:08x}"}}"#)
}
