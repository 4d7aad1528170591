//! What a run needs before its first step: a base commit, a process, and inputs.

use std::{fs::DirBuilder, io, os::unix::fs::DirBuilderExt, path::PathBuf, sync::Arc};

use pinard_config::TestStrategy;
use pinard_engine::{NewRun, gather, gather_file};
use pinard_git::{Mirror, Push};
use pinard_policy::{Run, description, route};
use pinard_types::{Inputs, action::ProcessSource};
use serde_json::Value;

use crate::{
    Builtins,
    error::{Error, Result},
    estate::Estate,
    site::Site,
};

/// Creates the run's journal. Up to then, all of this can be repeated.
pub(super) async fn prepare(estate: &Arc<Estate>, site: &Site, run: &Run) -> Result<()> {
    let mirror = site.fetch().await?;
    let base = match mirror.remote_tip(&run.target).await? {
        Some(tip) => tip,
        None if route::is_cuvee(&run.target) => create_cuvee(site, mirror, &run.target).await?,
        None => return Err(Error::failed(format!("the target branch `{}` is gone; push it again", run.target))),
    };
    site.fetch_submodules(&base, &[]).await?;
    if mirror.uses_lfs(&base).await? {
        tracing::warn!("{}: Git LFS files are only pointers in the worktree, and no change to them is pushed", run.id);
    }
    mirror.pin(run.id.as_str(), "base", &base).await?;
    let run = &estate.update_run(&run.id, |run| run.base = Some(base))?;
    let source = match &run.source {
        Some(source) => source.clone(),
        None => first_process(estate, site, &run.process).await?,
    };
    let (id, process, mut inputs) = (run.id.clone(), run.process.clone(), inputs(estate, site, run));
    if let Some(template) = find_template(site, run).await?.transpose()? {
        inputs["mrTemplate"] = template.into();
    }
    let new = NewRun { id, process, source, inputs, env: Default::default(), dry_run: false };
    // Transcripts hold the text of issues and code, which other users of the machine may not be meant to read.
    let runs = estate.vignoble.runs_dir(&run.parcelle);
    DirBuilder::new().recursive(true).mode(0o700).create(&runs).map_err(|error| Error::io(&runs, error))?;
    estate.engine.create(&estate.run_dir(run), new).await?;
    estate.update_run(&run.id, |run| run.source = None).map(drop)
}

async fn default_tip(site: &Site, mirror: &Mirror) -> Result<String> {
    let branch = site.default_branch().await?;
    let missing =
        || Error::failed(format!("{} has no branch `{branch}`; push it, or fix `default_branch`", site.vigne.repo));
    mirror.remote_tip(&branch).await?.ok_or_else(missing)
}

/// Makes the branch from the default one, and gives its tip.
pub(crate) async fn create_cuvee(site: &Site, mirror: &Mirror, cuvee: &str) -> Result<String> {
    let from = default_tip(site, mirror).await?;
    match mirror.push(&site.remote().await?, &from, cuvee, None).await? {
        Push::Done => Ok(from),
        // Another run made it first.
        Push::Moved => Ok(site.fetch().await?.remote_tip(cuvee).await?.unwrap_or(from)),
        // The right to merge into a protected branch is enough to make it, but only through the API.
        Push::Rejected(reason) => match site.api().await?.create_branch(cuvee, &from).await {
            Err(error) if error.is_transient() => Err(error.into()),
            _ => {
                let refused = || Error::failed(format!("GitLab refuses the new branch `{cuvee}`: {reason}"));
                site.fetch().await?.remote_tip(cuvee).await?.ok_or_else(refused)
            }
        },
    }
}

/// The repository's template for a merge request's description, as it was when the run began.
///
/// One that is not text has stopped the run at its start, unless `mr.template` has changed since. The run's base is
/// settled by now, so nobody could fix the file for it.
pub(crate) async fn mr_template(site: &Site, run: &Run) -> Result<Option<String>> {
    let template = find_template(site, run).await?;
    Ok(template.and_then(|text| text.inspect_err(|error| tracing::warn!("{}: {error}", run.id)).ok()))
}

/// The inner error is for a template that is not text.
async fn find_template(site: &Site, run: &Run) -> Result<Option<Result<String>>> {
    let (mirror, wanted) = (site.mirror().await?, site.vigne.mr.template.as_deref());
    let Some(base) = &run.base else { return Ok(None) };
    for path in description::template_paths(wanted) {
        if let Some(bytes) = mirror.read(base, &path).await? {
            // UTF-16 with no mark passes for UTF-8, but for its zeros.
            let text = str::from_utf8(&bytes).ok().filter(|text| !text.contains('\0'));
            return Ok(Some(text.map(|text| description::template(text, run)).ok_or_else(|| {
                Error::failed(format!(
                    "the merge request template `{path}` is not UTF-8 text; save it as UTF-8 and push it to `{}`",
                    run.target
                ))
            })));
        }
    }
    match wanted {
        Some(name) => Err(Error::failed(format!(
            "`mr.template` is {name}, but `{}` has no such template; add it, or fix the key",
            run.target
        ))),
        None => Ok(None),
    }
}

/// The default inputs, under the run's own arguments.
fn inputs(estate: &Estate, site: &Site, run: &Run) -> Value {
    let tests = &site.vigne.tests;
    let inputs = Inputs {
        project: run.vigne.clone(),
        host: estate.host().into(),
        repo: run.repo.clone(),
        encoded_repo: pinard_forge_gitlab::encode(&run.repo),
        target_branch: run.target.clone(),
        session: run.id.to_string(),
        assignee: estate.bot.username.clone(),
        reviewer: estate.current().credentials.reviewer.clone().unwrap_or_default(),
        test_strategy: if tests.strategy == TestStrategy::None { "none" } else { "local" }.into(),
        test_command: tests.command.clone().unwrap_or_default(),
        issue_id: run.issue.as_ref().map(|issue| issue.iid.to_string()).unwrap_or_default(),
        parcelle: run.parcelle.clone(),
        run_id: run.id.to_string(),
        prompt: run.prompt.clone(),
    };
    inputs.under(&run.args)
}

/// A tree that a process file and its imports are read from.
enum Shelf {
    /// The default branch, which no agent can write to.
    Repository(Mirror, String),
    Vignoble(PathBuf),
    BuiltIn(Builtins),
}

impl Shelf {
    /// Blocks.
    fn read(&self, path: &str) -> io::Result<Option<String>> {
        match self {
            Self::Repository(mirror, sha) => {
                let bytes =
                    tokio::runtime::Handle::current().block_on(mirror.read(sha, path)).map_err(io::Error::other)?;
                bytes
                    .map(|bytes| {
                        String::from_utf8(bytes).map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error))
                    })
                    .transpose()
            }
            Self::Vignoble(root) => {
                Some(root.join(path)).filter(|it| it.is_file()).map(std::fs::read_to_string).transpose()
            }
            Self::BuiltIn(builtins) => Ok(builtins(path).map(str::to_owned)),
        }
    }
}

/// The process that a run starts with: the daemon's `$PINARD_PROCESS_FILE`, or else the one of that name.
pub(super) async fn first_process(estate: &Estate, site: &Site, name: &str) -> Result<ProcessSource> {
    match &estate.process_file {
        Some(file) => gather_file(file).map_err(Error::invalid),
        None => find_process(estate, site, name).await,
    }
}

/// The first process of that name: in the repository as last fetched, in the vignoble, or built in.
pub(super) async fn find_process(estate: &Estate, site: &Site, name: &str) -> Result<ProcessSource> {
    let (mirror, vigne, root) = (site.mirror().await?, &site.vigne.name, &estate.vignoble.root);
    let places = [
        (Shelf::Repository(mirror.clone(), default_tip(site, mirror).await?), format!("pinard/{name}/process.js")),
        (Shelf::Vignoble(root.clone()), format!("vignes/{vigne}/pinard/{name}/process.js")),
        (Shelf::Vignoble(root.clone()), format!("vignes/{vigne}/processes/{name}.js")),
        (Shelf::BuiltIn(estate.builtins), format!("{name}.js")),
    ];
    let missing = Error::invalid(format!(
        "there is no process {name:?}; put it at {} on the default branch, or at {} in the vignoble",
        places[0].1, places[2].1
    ));
    let search = tokio::task::spawn_blocking(move || {
        let (shelf, entry) =
            places.iter().find(|(shelf, entry)| !matches!(shelf.read(entry), Ok(None))).ok_or(missing)?;
        gather(entry, |path| shelf.read(path)).map_err(Error::invalid)
    });
    search.await.map_err(Error::failed)?
}
