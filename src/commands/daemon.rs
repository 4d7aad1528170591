//! `aoc daemon`

use std::{io::IsTerminal, sync::Arc};

use pinard_agent::Launch;
use pinard_api::{Clock, Harness, Isolation, RunId, SystemClock};
use pinard_config::{Config, Credentials, Environment, Vignoble, read_parcelles};
use pinard_daemon::{Daemon, Occupancy, Setup};
use pinard_engine::Engine;
use pinard_web::ControlServer;
use pinard_worker::{Folders, Managed, Worker};
use tracing_subscriber::EnvFilter;

use crate::{
    builtins,
    failure::{Failure, Outcome},
    inside, link, model, signals,
};

pub(super) async fn run(environment: &Environment) -> Outcome {
    let filter = EnvFilter::new(environment.get("PINARD_LOG").unwrap_or("warn,aoc=info,pinard=info"));
    let log = tracing_subscriber::fmt().with_env_filter(filter).with_target(false).with_writer(std::io::stderr);
    log.with_ansi(std::io::stderr().is_terminal()).log_internal_errors(false).init();

    let stop = signals::stop_on_signal()?;
    let setup = set_up(environment).await?;
    let address_file = setup.vignoble.state(link::ADDRESS_FILE);
    // A killed daemon leaves its address behind, and another program may have that port by now.
    let _ = std::fs::remove_file(&address_file);
    let Some(daemon) = stop.run_until_cancelled(Daemon::start(setup)).await.transpose()? else { return Ok(()) };

    let server =
        ControlServer::bind().await.map_err(|error| Failure::failed(format!("cannot listen on loopback: {error}")))?;
    server.address().write(&address_file).map_err(Failure::at(&address_file))?;
    let serving = tokio::spawn(server.serve(daemon.control()));
    let result = daemon.run(stop).await;
    serving.abort();
    let _ = std::fs::remove_file(&address_file);
    tracing::info!("stopped; unfinished runs go on at the next start");
    Ok(result?)
}

/// Checks all that can be checked without GitLab, and puts the parts together.
async fn set_up(environment: &Environment) -> Outcome<Setup> {
    let vignoble = Vignoble::find(environment)?;
    let config = Config::load(&vignoble, environment)?;
    let mut warnings = config.warnings.clone();
    read_parcelles(&vignoble, &mut warnings)?;
    warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    let credentials = Credentials::load(environment, config.gitlab_host.as_deref())?;
    credentials.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    check_passed_variables(&config, &credentials)?;
    check_agents(&config, environment)?;
    check_sandbox(&config).await?;

    let clock: Arc<dyn Clock> = Arc::new(SystemClock);
    let folders = Folders::Managed(Managed {
        mirrors: vignoble.state("mirrors"),
        worktrees: vignoble.state("worktrees"),
        homes: vignoble.state("homes"),
        hidden: [vec![vignoble.root.clone()], credentials.secret_files()].concat(),
    });
    let (worker, home) =
        (Worker::new(folders, model::connect(&config.models, environment)?, clock.clone()), vignoble.clone());
    let artifacts = move |run: &RunId| {
        home.runs_dirs().into_iter().map(|runs| runs.join(run.as_str()).join("artifacts")).find(|it| it.is_dir())
    };
    Ok(Setup {
        executor: Arc::new(worker.with_artifacts(artifacts).with_program(inside::program()?)),
        engine: Engine::new(clock.clone()).with_auto_approve(super::passes_gates(environment)),
        builtins: builtins::file,
        process_file: super::process_file(environment)?,
        occupancy: Occupancy::take(&vignoble).await?,
        vignoble,
        config,
        credentials,
        clock,
    })
}

/// An agent that only a task names is checked when that task starts.
fn check_agents(config: &Config, environment: &Environment) -> Outcome {
    let mut is_builtin_used = config.vignes.is_empty() && config.agent == Harness::Builtin;
    for vigne in config.vignes.values() {
        let launch = Launch::prepare(&vigne.agent, &vigne.model, &vigne.sandbox, &environment.variables);
        is_builtin_used |=
            launch.map_err(|problem| Failure::usage(format!("vigne {}: {problem}", vigne.name)))?.is_none();
    }
    if is_builtin_used { model::require_key(&config.models, environment) } else { Ok(()) }
}

async fn check_sandbox(config: &Config) -> Outcome {
    let (open, confined): (Vec<_>, Vec<_>) =
        config.vignes.values().partition(|vigne| vigne.sandbox.kind == Isolation::None);
    if !open.is_empty() {
        let names: Vec<_> = open.iter().map(|vigne| vigne.name.as_str()).collect();
        tracing::warn!(
            "the sandbox is off for {}: an agent can read all that you can, tokens included",
            names.join(", ")
        );
    }
    if !confined.is_empty() {
        pinard_worker::probe(Isolation::Bubblewrap).await.map_err(Failure::usage)?;
    }
    Ok(())
}

/// With a token, an agent could merge and approve, and with the owner's it could authorise its own work.
fn check_passed_variables(config: &Config, credentials: &Credentials) -> Outcome {
    // Any task may name an agent that is given the model's key.
    let mut passed: Vec<_> = config.models.api_key_env.iter().map(|name| ("models.api_key_env", name)).collect();
    for vigne in config.vignes.values() {
        passed.extend(vigne.sandbox.env.iter().map(|name| ("sandbox.env", name)));
        if let Harness::Custom { env, .. } = &vigne.agent.harness {
            passed.extend(env.iter().map(|name| ("agent.env", name)));
        }
    }
    match passed.into_iter().find(|(_, name)| credentials.token_variables().any(|token| token == *name)) {
        Some((key, name)) => {
            Err(Failure::usage(format!("{key} would give agents the GitLab token in {name}; remove it")))
        }
        None => Ok(()),
    }
}
