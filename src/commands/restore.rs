//! `aoc restore`

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use flate2::read::GzDecoder;
use jiff::Timestamp;
use pinard_config::Vignoble;
use pinard_daemon::VignobleLock;
use pinard_git::{Check, GitError, Mirror};
use pinard_types::check_name;
use serde_json::json;

use super::{
    Context,
    backup::{FORMAT, MANIFEST, Manifest, SETTINGS, STATE},
};
use crate::{
    failure::{Failure, Outcome},
    output,
};

/// With [`STATE`], all that belongs to one state.
const REPLACED: [&str; 6] = [
    ".state/state.db",
    ".state/state.db-wal",
    ".state/state.db-shm",
    ".state/mirrors",
    ".state/worktrees",
    ".state/homes",
];

#[derive(clap::Args)]
pub struct Args {
    /// What `aoc backup` has made
    file: PathBuf,
}

impl Args {
    pub(super) async fn run(self, Context { environment, json }: Context<'_>) -> Outcome {
        let (file, here) = (environment.current_dir.join(&self.file), &environment.current_dir);
        let archive =
            File::open(&file).map_err(|error| Failure::usage(format!("cannot read {}: {error}", file.display())))?;
        let vignoble = match Vignoble::find(environment) {
            Err(_) if environment.get("AOC_CONFIG").is_none() => {
                Vignoble { root: here.clone(), file: here.join("vignes.yaml") }
            }
            found => found?,
        };
        let _lock = VignobleLock::take(&vignoble).await?;
        let unpacked =
            tempfile::TempDir::with_prefix_in("restore-", vignoble.state("")).map_err(Failure::at(&vignoble.root))?;
        let manifest = unpack(archive, unpacked.path()).map_err(|error| {
            Failure::usage(format!(
                "{} cannot be unpacked as a whole backup ({error}); nothing is changed",
                file.display()
            ))
        })?;
        if manifest.format > FORMAT {
            return Err(Failure::usage(format!("{} is from a later version; upgrade Pinard", file.display())));
        }
        make_mirrors(unpacked.path(), &manifest).await.map_err(Failure::failed)?;
        let aside = put_in_place(&vignoble, unpacked.path()).map_err(Failure::at(&vignoble.root))?;
        let kept =
            aside.as_ref().map(|it| format!(" The state that it replaces is in {}.", it.display())).unwrap_or_default();
        let said =
            format!("Restored the state of {}.{kept} Now start the daemon.", output::local_time(manifest.made_at));
        output::report(json, &json!({"made_at": manifest.made_at, "replaced": aside}), said);
        Ok(())
    }
}

fn unpack(file: File, folder: &Path) -> io::Result<Manifest> {
    let mut archive = tar::Archive::new(GzDecoder::new(file));
    archive.unpack(folder)?;
    // The checksum is at the very end.
    io::copy(&mut archive.into_inner(), &mut io::sink())?;
    Ok(serde_json::from_slice(
        &fs::read(folder.join(MANIFEST)).map_err(|_| io::Error::other(format!("it has no {MANIFEST}")))?,
    )?)
}

async fn make_mirrors(folder: &Path, manifest: &Manifest) -> Result<(), GitError> {
    for (vigne, pins) in manifest.pins.iter().filter(|(vigne, _)| check_name("vigne name", vigne).is_ok()) {
        let mirror = Mirror::open(folder.join(format!(".state/mirrors/{vigne}.git"))).await?;
        mirror
            .import_pack(&folder.join(format!("work/{vigne}.pack")), &pins.values().cloned().collect(), Check::Lenient)
            .await?;
        for (name, sha) in pins {
            if let Some((run, name)) = name.strip_prefix("refs/pinard/").and_then(|rest| rest.split_once('/')) {
                mirror.pin(run, name, sha).await?;
            }
        }
    }
    Ok(())
}

/// Settings that are there stay, since they are newer. Gives the folder that the old state has been moved to.
fn put_in_place(vignoble: &Vignoble, unpacked: &Path) -> io::Result<Option<PathBuf>> {
    let aside = vignoble.state(&format!("before-restore-{}", Timestamp::now().strftime("%Y%m%d-%H%M%S%.3f")));
    let moved = |from: PathBuf, to: PathBuf| match from.symlink_metadata() {
        Ok(_) => fs::create_dir_all(to.parent().unwrap_or(&to)).and_then(|()| fs::rename(from, to)),
        Err(_) => Ok(()),
    };
    // The database goes first and comes last, so that it is never beside another state's journals.
    let state: Vec<_> = REPLACED.into_iter().chain(STATE).collect();
    state
        .iter()
        .try_for_each(|name| moved(vignoble.root.join(name), aside.join(name.trim_start_matches(".state/"))))?;
    let settings = SETTINGS
        .map(|name| (name, vignoble.root.join(name)))
        .into_iter()
        .chain([("vignes.yaml", vignoble.file.clone())]);
    settings.filter(|(_, path)| !path.exists()).try_for_each(|(name, path)| moved(unpacked.join(name), path))?;
    state.iter().rev().try_for_each(|name| moved(unpacked.join(name), vignoble.root.join(name)))?;
    Ok(aside.exists().then_some(aside))
}
