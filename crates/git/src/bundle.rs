//! Takes in commits from a place that is not trusted.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{BufRead, BufReader, Read, Seek, SeekFrom},
    path::Path,
};

use crate::{GitError, Mirror, names, program::Git};

const HEADER_LIMIT: u64 = 1 << 20;

/// Below this many objects a pack is unpacked, as `git fetch` does, so that small packs do not pile up.
const UNPACK_LIMIT: u32 = 100;

impl Mirror {
    /// Checks a bundle's objects as `git fsck` does, stores them, and gives the bundle's refs: name to commit.
    ///
    /// It sets no ref: [pin](Self::pin) what is to be kept.
    pub async fn import_bundle(&self, file: &Path) -> Result<BTreeMap<String, String>, GitError> {
        let mut pack = File::open(file).map_err(GitError::io(file))?;
        let header = read_header(&mut pack).ok_or_else(|| GitError::BadBundle("it is not a git bundle".into()))?;
        pack.seek(SeekFrom::Start(header.length)).map_err(GitError::io(file))?;
        // Before git 2.46, `git fetch` ignores `fsckObjects` for a bundle, so the pack is handed over directly.
        self.store_pack(pack, header.refs.values(), Check::Strict).await?;
        Ok(header.refs)
    }

    /// Stores the pack that starts where `pack` stands, and checks that it makes `tips` whole.
    pub(crate) async fn store_pack(
        &self,
        mut pack: File,
        tips: impl IntoIterator<Item = &String>,
        check: Check,
    ) -> Result<(), GitError> {
        let objects = count_objects(&mut pack).ok_or_else(|| GitError::BadBundle("it holds no git pack".into()))?;
        let mut store = if objects < UNPACK_LIMIT {
            self.git(&["unpack-objects", "-q"])
        } else {
            self.git(&["index-pack", "--stdin", "--fix-thin"])
        };
        if check == Check::Strict {
            store = store.arg("--strict");
        }
        for step in [store.input_file(pack), self.connectivity(tips)?] {
            let ran = step.run().await?;
            if ran.code != Some(0) {
                return Err(GitError::BadBundle(ran.stderr));
            }
        }
        Ok(())
    }

    /// A call that fails unless all that `tips` lead to is there.
    pub(crate) fn connectivity<'a>(&self, tips: impl IntoIterator<Item = &'a String>) -> Result<Git, GitError> {
        let tips = tips.into_iter().map(|sha| Ok(format!("{}^{{commit}}\n", names::sha(sha)?)));
        let tips: String = tips.collect::<Result<_, GitError>>()?;
        Ok(self.git(&["rev-list", "--objects", "--quiet", "--stdin", "--not", "--all"]).input(tips))
    }
}

/// How closely a pack's objects are looked at.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Check {
    /// As by `git fsck`, for what a task has made.
    Strict,
    /// For a project's history, which may hold old mistakes that git now objects to.
    Lenient,
}

/// Leaves the file where it stood.
fn count_objects(pack: &mut File) -> Option<u32> {
    let mut start = [0; 12];
    pack.read_exact(&mut start).and_then(|()| pack.seek(SeekFrom::Current(-12))).ok()?;
    let [b'P', b'A', b'C', b'K', _, _, _, _, count @ ..] = start else { return None };
    Some(u32::from_be_bytes(count))
}

struct Header {
    refs: BTreeMap<String, String>,
    /// Where the pack starts.
    length: u64,
}

/// See `git help gitformat-bundle`.
fn read_header(file: &mut File) -> Option<Header> {
    let mut reader = BufReader::new(file.take(HEADER_LIMIT));
    let (mut refs, mut length) = (BTreeMap::new(), 0);
    loop {
        let mut bytes = Vec::new();
        let is_first = length == 0;
        length += reader.read_until(b'\n', &mut bytes).ok()? as u64;
        match String::from_utf8_lossy(&bytes).strip_suffix('\n')? {
            "# v2 git bundle" | "# v3 git bundle" if is_first => {}
            _ if is_first => return None,
            "" => break,
            // Prerequisites and capabilities. The check for missing objects covers the former.
            line if line.starts_with(['-', '@']) => {}
            line => {
                let (sha, name) = line.split_once(' ')?;
                refs.insert(name.to_owned(), names::sha(sha).ok()?.to_owned());
            }
        }
    }
    Some(Header { refs, length })
}
