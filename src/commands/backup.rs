//! `aoc backup`

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{self, Read},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use flate2::{Compression, write::GzEncoder};
use indicatif::HumanBytes;
use jiff::Timestamp;
use pinard_config::Vignoble;
use pinard_daemon::Offline;
use pinard_git::{Mirror, lfs_path};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tar::{Builder, Header, HeaderMode};

use super::Context;
use crate::{
    failure::{Failure, Outcome},
    output,
};

/// The last entry of an archive, so that one which was cut short lacks it.
pub(super) const MANIFEST: &str = "backup.json";
pub(super) const FORMAT: u32 = 1;
/// What is saved as it is, besides vignes.yaml, by its path in the vignoble.
pub(super) const STATE: [&str; 2] = ["parcelles", ".state/conductor"];
pub(super) const SETTINGS: [&str; 2] = ["schedules.yaml", "vignes"];

#[derive(Serialize, Deserialize)]
pub(super) struct Manifest {
    pub format: u32,
    pub made_at: Timestamp,
    /// By the vigne's name, and then by the ref's. `work/VIGNE.pack` has their commits.
    pub pins: BTreeMap<String, BTreeMap<String, String>>,
}

#[derive(clap::Args)]
pub struct Args {
    /// The archive to make, such as pinard.tar.gz
    file: PathBuf,
}

type Archive = Builder<GzEncoder<File>>;

impl Args {
    pub(super) async fn run(self, Context { environment, json }: Context<'_>) -> Outcome {
        let (vignoble, file) = (Vignoble::find(environment)?, environment.current_dir.join(&self.file));
        let folder = file.parent().unwrap_or(&file);
        if file.is_dir() {
            return Err(Failure::usage(format!("{} is a folder; name a file, such as pinard.tar.gz", file.display())));
        }
        // An older backup of that name is replaced only by a whole one.
        let scratch = tempfile::TempDir::with_prefix_in(".backup-", folder).map_err(Failure::at(folder))?;
        let draft = scratch.path().join("archive");
        let opened =
            File::options().write(true).create_new(true).mode(0o600).open(&draft).map_err(Failure::at(&file))?;
        let mut archive = Builder::new(GzEncoder::new(opened, Compression::fast()));
        save(&vignoble, scratch.path(), &mut archive).await?;
        let written = archive.into_inner().and_then(GzEncoder::finish).and_then(|it| it.sync_all().and(it.metadata()));
        let bytes = written.and_then(|it| fs::rename(&draft, &file).map(|()| it.len())).map_err(Failure::at(&file))?;
        let said = format!(
            "Saved {} in {}, {}. It has no token and no key.",
            vignoble.name(),
            file.display(),
            HumanBytes(bytes)
        );
        output::report(json, &json!({"file": file, "bytes": bytes}), said);
        Ok(())
    }
}

/// The database comes before the journals, and those before the commits that they name. What is ahead of the one before
/// it is as a kill might leave it.
async fn save(vignoble: &Vignoble, scratch: &Path, archive: &mut Archive) -> Outcome {
    let (mut manifest, copy) =
        (Manifest { format: FORMAT, made_at: Timestamp::now(), pins: BTreeMap::new() }, scratch.join("copy"));
    let mut add = |path: &Path, name: &Path| add_tree(archive, path, name, scratch).map_err(Failure::at(path));
    if Offline::open(vignoble)?.copy_database(&copy)? {
        add(&copy, ".state/state.db".as_ref())?;
    }
    add(&vignoble.file, "vignes.yaml".as_ref())?;
    STATE.iter().chain(&SETTINGS).try_for_each(|name| add(&vignoble.root.join(name), name.as_ref()))?;
    for (vigne, mirror) in Mirror::all_in(&vignoble.state("mirrors")) {
        let _in_use = mirror.in_use().await;
        let pins = mirror.all_pins().await.map_err(Failure::failed)?;
        if pins.is_empty() {
            continue;
        }
        mirror
            .export_pack(&pins.values().cloned().collect(), &Default::default(), &copy)
            .await
            .map_err(Failure::failed)?;
        add(&copy, format!("work/{vigne}.pack").as_ref())?;
        for id in mirror.unpushed_lfs_objects().await.map_err(Failure::failed)? {
            let path = lfs_path(&id).map_err(Failure::failed)?;
            add(&mirror.path().join(&path), &Path::new(&format!(".state/mirrors/{vigne}.git")).join(path))?;
        }
        manifest.pins.insert(vigne, pins);
    }
    fs::write(&copy, json!(manifest).to_string()).map_err(Failure::at(&copy))?;
    add(&copy, MANIFEST.as_ref())
}

/// Adds a file or a folder, unless it is gone. Tasks write artifacts, so no link below the top is followed.
fn add_tree(archive: &mut Archive, top: &Path, name: &Path, scratch: &Path) -> io::Result<()> {
    let mut pending = Vec::from_iter(top.canonicalize().map(|top| (top, name.to_owned())));
    while let Some((path, name)) = pending.pop() {
        let mut add = || -> io::Result<()> {
            let (found, mut header) = (path.symlink_metadata()?, Header::new_gnu());
            header.set_metadata_in_mode(&found, HeaderMode::Complete);
            if found.is_dir() {
                let entries = fs::read_dir(&path)?.flatten().filter(|entry| entry.path() != scratch);
                pending.extend(entries.map(|entry| (entry.path(), name.join(entry.file_name()))));
                header.set_mode(0o700);
                archive.append_data(&mut header, &name, io::empty())
            } else if found.is_symlink() {
                archive.append_link(&mut header, &name, fs::read_link(&path)?)
            } else if found.is_file() {
                // It may grow or shrink meanwhile, and an entry must have the size that its header gives.
                let file = File::options().read(true).custom_flags(NO_FOLLOWING).open(&path)?;
                archive.append_data(&mut header, &name, file.chain(io::repeat(0)).take(found.len()))
            } else {
                Ok(())
            }
        };
        match add() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            added => added?,
        }
    }
    Ok(())
}

const NO_FOLLOWING: i32 = rustix::fs::OFlags::NOFOLLOW.union(rustix::fs::OFlags::NONBLOCK).bits().cast_signed();
