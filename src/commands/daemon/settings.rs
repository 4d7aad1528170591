//! Reading the daemon's files, with every check that needs no forge, at its start and whenever they are edited.

use std::{
    convert::Infallible,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use pinard_agent::Launch;
use pinard_config::{Config, Credentials, Environment, Vigne, Vignoble, read_parcelles};
use pinard_daemon::{Daemon, Settings};
use pinard_runner::Secret;
use pinard_types::{Backoff, Harness, Isolation, RunId, SystemClock};
use pinard_worker::{Folders, Managed, Worker};

use crate::{
    failure::{Failure, Outcome},
    inside, model,
    variables::Variables,
};

/// An edit counts once two looks have seen it, so that a file is not read while an editor is writing it.
const BETWEEN_LOOKS: Duration = Duration::from_millis(500);
/// The waits before a refused edit is offered again.
const BETWEEN_OFFERS: Backoff = Backoff::seconds(1, 60);

pub struct Reader {
    vignoble: Vignoble,
    variables: Variables,
    /// The one with the model's key.
    key_variable: Option<String>,
    /// The file with a GitHub App's key.
    app_key: Option<PathBuf>,
    /// Found once: after an upgrade, the system names the file that was replaced.
    program: PathBuf,
    /// The files as they were when they were last read.
    seen: Contents,
    worker: Option<Arc<Worker>>,
}

#[derive(Clone, Default, PartialEq)]
struct Contents {
    settings: [Option<Vec<u8>>; 3],
    app_key: Option<Vec<u8>>,
}

impl Reader {
    pub async fn new(vignoble: &Vignoble, inherited: &Environment) -> Outcome<Self> {
        let (variables, program) = (Variables::new(vignoble, inherited).await?, inside::program()?);
        Ok(Self {
            vignoble: vignoble.clone(),
            variables,
            key_variable: None,
            app_key: None,
            program,
            seen: Contents::default(),
            worker: None,
        })
    }

    pub async fn read(&mut self) -> Outcome<Settings> {
        let now = self.look();
        let is_new = std::mem::replace(&mut self.seen, now) != self.seen;
        let warn = |warning: &String| {
            if is_new {
                tracing::warn!("{warning}");
            }
        };
        let environment = &self.variables.read()?;
        let config = Config::load(&self.vignoble, environment)?;
        let mut warnings = config.warnings.clone();
        read_parcelles(&self.vignoble, &mut warnings)?;
        warnings.iter().for_each(warn);
        let credentials = Credentials::load(environment, Some(&config))?;
        credentials.warnings.iter().for_each(warn);
        let app_key = credentials.accounts.values().find_map(|account| Some(account.app.as_ref()?.key.clone()));
        if std::mem::replace(&mut self.app_key, app_key) != self.app_key {
            self.seen.app_key = self.look().app_key;
        }
        check_passed_variables(&config, &credentials)?;
        check_machines(&config, &credentials)?;
        if config.vignes.is_empty() && config.agent == Harness::Builtin && config.limits.workers > 0 {
            model::require_key(&config.models, environment)?;
        }
        self.key_variable = model::key_variable(&config.models)?;
        let own = with_own_vignes(&config);
        check_agents(&own, environment)?;
        check_sandbox(&own).await?.iter().for_each(warn);

        let vignoble = self.vignoble.clone();
        let artifacts = move |run: &RunId| {
            let folders = vignoble.runs_dirs().into_iter();
            folders.map(|runs| runs.join(run.as_str()).join("artifacts")).find(|it| it.is_dir())
        };
        let mut worker = worker(&self.vignoble, &self.vignoble.state(""), &config, &credentials, environment)?
            .with_artifacts(artifacts)
            .with_program(self.program.clone());
        if let Some(old) = &self.worker {
            worker = worker.succeeding(old);
        }
        Ok(Settings { config, credentials, executor: self.worker.insert(Arc::new(worker)).clone() })
    }

    /// Offers the daemon each edit. One that is refused is offered again, since the cause may lie outside the files.
    pub async fn watch(&mut self, daemon: &Daemon) -> Infallible {
        let (mut last, mut refused) = (self.seen.clone(), None::<(Instant, u32)>);
        loop {
            tokio::time::sleep(BETWEEN_LOOKS).await;
            let before = std::mem::replace(&mut last, self.look());
            let earlier = match refused {
                _ if last != before => continue,
                _ if last != self.seen || self.give_up_refused(daemon) => 0,
                Some((at, earlier)) if at.elapsed() >= BETWEEN_OFFERS.pause(earlier) => earlier + 1,
                _ => continue,
            };
            let edited = self.read().await.map_err(|failure| failure.message().to_owned());
            refused = (!daemon.adopt(edited).await).then(|| (Instant::now(), earlier));
        }
    }

    /// Says whether the `env` file has another value for something that has been refused.
    fn give_up_refused(&mut self, daemon: &Daemon) -> bool {
        let variable = |secret| match secret {
            Secret::Token(variable) => Some(variable),
            Secret::ModelKey => self.key_variable.clone(),
        };
        daemon.refused().into_iter().filter_map(variable).any(|name| self.variables.give_up_exported(&name))
    }

    fn look(&self) -> Contents {
        let (credentials, read) = (self.variables.inherited.credentials_path(), |it: &PathBuf| std::fs::read(it).ok());
        let settings = [&self.vignoble.file, &credentials.with_file_name("env"), &credentials].map(read);
        Contents { settings, app_key: self.app_key.as_ref().and_then(read) }
    }
}

/// A worker that keeps its mirrors, worktrees and homes in `state`.
pub fn worker(
    vignoble: &Vignoble,
    state: &Path,
    config: &Config,
    credentials: &Credentials,
    environment: &Environment,
) -> Outcome<Worker> {
    let folders = Folders::Managed(Managed {
        mirrors: state.join("mirrors"),
        worktrees: state.join("worktrees"),
        homes: state.join("homes"),
        hidden: [vec![vignoble.root.clone()], credentials.secret_files()].concat(),
    });
    let worker = Worker::new(folders, model::connect(&config.models, environment)?, Arc::new(SystemClock));
    Ok(worker.with_variables(environment.variables.clone()))
}

/// The settings without the vignes whose tasks all go to other machines, and which need nothing of this one.
pub fn with_own_vignes(config: &Config) -> Config {
    let mut own = config.clone();
    own.vignes.retain(|_, vigne| vigne.label.is_none() && config.limits.workers > 0);
    own
}

/// Fails if the settings count on other machines, and there is no way to them.
pub fn check_machines(config: &Config, credentials: &Credentials) -> Outcome {
    let labelled = config.vignes.values().find(|vigne| vigne.label.is_some());
    let setting = match labelled {
        _ if credentials.nats.is_some() => return Ok(()),
        Some(vigne) => format!("vigne {}: worker.label", vigne.name),
        None if config.limits.workers == 0 => "limits.workers: 0".into(),
        None => return Ok(()),
    };
    let file = credentials.file.display();
    Err(Failure::usage(format!("{setting} leaves the tasks to other machines; set nats.url in {file}, or change it")))
}

/// How the vigne's agent is started; none for the built-in one.
pub fn check_agent(vigne: &Vigne, environment: &Environment) -> Outcome<Option<Launch>> {
    Launch::prepare(&vigne.agent, &vigne.sandbox, &environment.variables, pinard_worker::RELAY)
        .map_err(|problem| Failure::usage(format!("vigne {}: {problem}", vigne.name)))
}

/// An agent that only a task names is checked when that task starts.
fn check_agents(config: &Config, environment: &Environment) -> Outcome {
    let mut is_builtin_used = false;
    for vigne in config.vignes.values() {
        is_builtin_used |= check_agent(vigne, environment)?.is_none();
    }
    if is_builtin_used { model::require_key(&config.models, environment) } else { Ok(()) }
}

/// Gives a warning if any vigne does without.
pub async fn check_sandbox(config: &Config) -> Outcome<Option<String>> {
    let (open, confined): (Vec<_>, Vec<_>) =
        config.vignes.values().partition(|vigne| vigne.sandbox.kind == Isolation::None);
    if !confined.is_empty() {
        pinard_worker::probe(Isolation::Bubblewrap).await.map_err(Failure::usage)?;
    }
    let names = open.iter().map(|vigne| vigne.name.as_str()).collect::<Vec<_>>().join(", ");
    let warning = format!("the sandbox is off for {names}: an agent can read all that you can, tokens included");
    Ok((!open.is_empty()).then_some(warning))
}

/// With a token, an agent could merge and approve, and with the owner's it could authorise its own work.
pub fn check_passed_variables(config: &Config, credentials: &Credentials) -> Outcome {
    // Any task may name an agent that is given the model's key.
    let mut passed: Vec<_> = config.models.api_key_env.iter().map(|name| ("models.api_key_env", name)).collect();
    for vigne in config.vignes.values() {
        passed.extend(vigne.sandbox.env.iter().map(|name| ("sandbox.env", name)));
        if let Harness::Custom { env, .. } = &vigne.agent.harness {
            passed.extend(env.iter().map(|name| ("agent.env", name)));
        }
    }
    match passed.into_iter().find_map(|(key, name)| Some((key, name, credentials.secret_in(name)?))) {
        Some((key, name, secret)) => {
            Err(Failure::usage(format!("{key} would give agents the {secret} in {name}; remove it")))
        }
        None => Ok(()),
    }
}
