//! Packing a mirror, and dropping what nothing needs, while runs go on using it.
//!
//! The packs are written with no lock. Only what has come meanwhile is packed, and the old files removed, while nobody
//! has the mirror [in use](Mirror::in_use). The published copy gets hard links to the packs of what it may have.

use std::{
    collections::BTreeSet,
    fs, io,
    path::{Path, PathBuf},
    time::Duration,
};

use crate::{GitError, Mirror, borrowers::unless_missing, disk, program::Git};

/// It has the mirror's size after the last collection.
const COLLECTED: &str = "pinard-collected";
/// What stays free for the runs while the old packs and the new ones are both there.
const SPARE_ROOM: u64 = 4 * disk::LEAST_ROOM;
const PATIENCE: Duration = Duration::from_secs(5);

/// What has to be kept.
#[derive(Default)]
struct Roots {
    /// What any task may read.
    public: BTreeSet<String>,
    all: BTreeSet<String>,
}

/// The names of the packs that take the place of all else.
#[derive(Default)]
struct Packs {
    public: Vec<String>,
    private: Vec<String>,
}

impl Mirror {
    /// The mirrors in that folder, by their names.
    pub fn all_in(folder: &Path) -> Vec<(String, Self)> {
        let paths: BTreeSet<_> = fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path()).collect();
        let named =
            |path: PathBuf| Some((path.file_name()?.to_str()?.strip_suffix(".git")?.to_owned(), Self::at(&path)));
        paths.into_iter().filter_map(named).collect()
    }

    /// The bytes that it takes on the disk.
    pub async fn size(&self) -> u64 {
        let path = self.path().to_owned();
        tokio::task::spawn_blocking(move || disk::used_bytes(&[path])).await.unwrap_or_default()
    }

    /// Whether it has grown by half since the last collection.
    pub async fn has_grown(&self) -> bool {
        let last = fs::read_to_string(self.path().join(COLLECTED)).ok().and_then(|text| text.parse::<u64>().ok());
        self.size().await / 3 * 2 > last.unwrap_or_default()
    }

    /// Packs it. If `may_drop`, all goes that no ref and no borrower's list leads to. Says whether that was done, which
    /// it is not while the mirror stays in use.
    pub async fn collect(&self, may_drop: bool) -> Result<bool, GitError> {
        // A damaged one may be all that is left of somebody's work.
        if self.is_suspect() {
            return Ok(false);
        }
        let objects = self.path().join("objects");
        let needed =
            tokio::task::spawn_blocking(move || disk::used_bytes(&[objects])).await.unwrap_or_default() + SPARE_ROOM;
        if disk::free_bytes(self.path()) < needed {
            return Err(GitError::NoRoomToPack { megabytes: needed.div_ceil(1_000_000) });
        }
        let collected = self.pack_all(may_drop).await;
        // Git leaves a pack that it could not finish.
        if collected.is_err()
            && let Some(_alone) = self.unused(PATIENCE).await
        {
            let drafts = fs::read_dir(self.path().join("objects/pack")).into_iter().flatten().flatten();
            drafts
                .filter(|it| it.file_name().to_string_lossy().starts_with("tmp_"))
                .for_each(|it| _ = fs::remove_file(it.path()));
        }
        collected
    }

    async fn pack_all(&self, may_drop: bool) -> Result<bool, GitError> {
        for module in self.modules() {
            module.repack().await?;
        }
        let has_dropped = may_drop && self.unused(PATIENCE).await.is_some() && self.replace_packs().await?;
        if !has_dropped {
            self.repack().await?;
        }
        for repository in [self.clone(), self.published()].iter().filter(|it| it.path().exists()) {
            repository.pack_refs().await?;
        }
        if has_dropped {
            fs::write(self.path().join(COLLECTED), self.size().await.to_string()).map_err(GitError::io(self.path()))?;
        }
        Ok(has_dropped)
    }

    /// This drops no object, and rewrites no large pack for the sake of a small one.
    pub(crate) async fn repack(&self) -> Result<(), GitError> {
        gently(self.git(&["repack", "--geometric=2", "-d", "-n", "--quiet", "--no-write-bitmap-index"]))
            .bytes()
            .await
            .map(drop)
    }

    async fn replace_packs(&self) -> Result<bool, GitError> {
        if !self.fetched_refs().await?.is_empty() {
            let seeds: String =
                self.refs(&["refs/seed"]).await?.keys().map(|name| format!("delete {name}\n")).collect();
            self.git(&["update-ref", "--stdin"]).input(seeds).bytes().await?;
        }
        let (first, mut packs) = (self.roots().await?, Packs::default());
        self.pack(&first, &Roots::default(), &mut packs).await?;
        let Some(_alone) = self.unused(PATIENCE).await else { return Ok(false) };
        let (last, copy) = (self.roots().await?, self.published());
        self.pack(&last, &first, &mut packs).await?;
        if copy.path().exists() {
            let (from, to) = (self.path().join("objects/pack"), copy.path().join("objects/pack"));
            packs.public.iter().try_for_each(|name| link_pack(&from, &to, name)).map_err(GitError::io(&to))?;
            copy.hold(&(&copy.held().await? & &last.public)).await?;
            copy.remove_all_but(&packs.public)?;
        }
        self.remove_all_but(&[packs.public, packs.private].concat())?;
        self.drop_spare_lfs_objects().await?;
        Ok(true)
    }

    async fn roots(&self) -> Result<Roots, GitError> {
        let (mut all, copy) = (self.shown()?, self.published());
        all.extend(self.refs(&["refs"]).await?.into_values());
        let all = &all - &self.lacks(&all).await?;
        let mut public = BTreeSet::new();
        if copy.path().exists() {
            public = &all - &copy.lacks(&all).await?;
            public.extend(self.fetched_refs().await?.into_values());
        }
        Ok(Roots { public, all })
    }

    /// Packs what `roots` lead to, less what `packed` does.
    async fn pack(&self, roots: &Roots, packed: &Roots, packs: &mut Packs) -> Result<(), GitError> {
        packs.public.extend(self.write_pack(&roots.public, &packed.public).await?);
        packs.private.extend(self.write_pack(&roots.all, &(&roots.public | &packed.all)).await?);
        Ok(())
    }

    async fn write_pack(
        &self,
        wanted: &BTreeSet<String>,
        known: &BTreeSet<String>,
    ) -> Result<Option<String>, GitError> {
        let revisions =
            wanted.difference(known).map(|id| format!("{id}\n")).chain(known.iter().map(|id| format!("^{id}\n")));
        let pack = self.git(&["pack-objects", "--revs", "--delta-base-offset", "--non-empty", "--quiet"]);
        let pack = gently(pack).arg(self.path().join("objects/pack/pack")).input(revisions.collect::<String>());
        Ok(Some(pack.text().await?).filter(|hash| !hash.is_empty()).map(|hash| format!("pack-{hash}")))
    }

    fn remove_all_but(&self, packs: &[String]) -> Result<(), GitError> {
        let objects = self.path().join("objects");
        let entries = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path());
        // What begins otherwise is being written, and has nobody's word yet.
        let is_old = |file: &PathBuf| {
            file.file_stem()
                .and_then(|it| it.to_str())
                .is_some_and(|name| name.starts_with("pack-") && !packs.iter().any(|it| it == name))
        };
        // An index with no pack would look like damage.
        let (indexes, rest): (Vec<_>, Vec<_>) =
            entries(&objects.join("pack")).filter(is_old).partition(|it| it.extension().is_some_and(|it| it == "idx"));
        let mut loose = entries(&objects).filter(|folder| folder.file_name().is_some_and(|name| name.len() == 2));
        let removed = indexes.iter().chain(&rest).try_for_each(|file| unless_missing(fs::remove_file(file)));
        removed.and_then(|()| loose.try_for_each(fs::remove_dir_all)).map_err(GitError::io(&objects))
    }
}

/// The daemon has other work for the machine.
fn gently(git: Git) -> Git {
    git.setting("pack.threads", "1").setting("pack.windowMemory", "128m")
}

/// The index comes last, since git finds a pack by it.
fn link_pack(from: &Path, to: &Path, name: &str) -> io::Result<()> {
    let draft = to.join("tmp_link");
    for file in ["pack", "idx"].map(|extension| format!("{name}.{extension}")) {
        unless_missing(fs::remove_file(&draft))?;
        fs::hard_link(from.join(&file), &draft)?;
        fs::rename(&draft, to.join(&file))?;
    }
    // Renaming a link over its twin leaves both.
    unless_missing(fs::remove_file(&draft))?;
    fs::File::open(to)?.sync_all()
}
