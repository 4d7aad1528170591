//! `aoc daemon`

mod settings;

use std::{io::IsTerminal, sync::Arc};

use pinard_api::SystemClock;
use pinard_config::{Environment, Vignoble};
use pinard_daemon::{Daemon, Occupancy, Setup};
use pinard_engine::Engine;
use pinard_web::ControlServer;
use tracing_subscriber::EnvFilter;

use self::settings::Reader;
use crate::{
    builtins,
    failure::{Failure, Outcome},
    link, signals,
};

/// `inherited` is `environment` without what the `env` file has added.
pub(super) async fn run(environment: &Environment, inherited: &Environment) -> Outcome {
    let filter = EnvFilter::new(environment.get("PINARD_LOG").unwrap_or("warn,aoc=info,pinard=info"));
    let log = tracing_subscriber::fmt().with_env_filter(filter).with_target(false).with_writer(std::io::stderr);
    log.with_ansi(std::io::stderr().is_terminal()).log_internal_errors(false).init();

    let (stop, vignoble, clock) = (signals::stop_on_signal()?, Vignoble::find(environment)?, Arc::new(SystemClock));
    let (mut reader, address_file) = (Reader::new(&vignoble, inherited)?, vignoble.state(link::ADDRESS_FILE));
    let setup = Setup {
        settings: reader.read().await?,
        engine: Engine::new(clock.clone()).with_auto_approve(super::passes_gates(environment)),
        builtins: builtins::file,
        process_file: super::process_file(environment)?,
        occupancy: Occupancy::take(&vignoble).await?,
        vignoble,
        clock,
    };
    // A killed daemon leaves its address behind, and another program may have that port by now.
    let _ = std::fs::remove_file(&address_file);
    let Some(daemon) = stop.run_until_cancelled(Daemon::start(setup)).await.transpose()? else { return Ok(()) };

    let server =
        ControlServer::bind().await.map_err(|error| Failure::failed(format!("cannot listen on loopback: {error}")))?;
    server.address().write(&address_file).map_err(Failure::at(&address_file))?;
    let serving = tokio::spawn(server.serve(daemon.control()));
    let result = tokio::select! {
        result = daemon.run(stop) => result,
        never = reader.watch(&daemon) => match never {},
    };
    serving.abort();
    let _ = std::fs::remove_file(&address_file);
    tracing::info!("stopped; unfinished runs go on at the next start");
    Ok(result?)
}
