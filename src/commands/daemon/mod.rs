//! `aoc daemon`

pub(super) mod log;
mod pid;
mod serve;
mod service;
pub(super) mod settings;

use std::sync::Arc;

use pinard_config::{Environment, Nats, Vignoble};
use pinard_daemon::{Daemon, Setup, VignobleLock};
use pinard_engine::Engine;
use pinard_fleet::{Coordinator, Link, Role};
use pinard_types::{Fleet, SystemClock};

use self::settings::Reader;
use super::Context;
use crate::{
    builtins,
    failure::{Failure, Outcome},
    link, nats, signals,
};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    verb: Option<service::Verb>,
    /// Leave the terminal, and log to the file alone
    #[arg(long, hide = true)]
    detached: bool,
}

impl Args {
    /// `inherited` is the context's environment without what the `env` file has added.
    pub(super) async fn run(self, context: Context<'_>, inherited: &Environment) -> Outcome {
        if let Some(verb) = self.verb {
            return verb.run(context, inherited).await;
        }
        let vignoble = Vignoble::find(context.environment)?;
        pinard_runner::disk::free_reserve_if_full(&vignoble);
        log::begin(&vignoble, context.environment, self.detached);
        if !self.detached {
            return Box::pin(work(vignoble, context.environment, inherited)).await;
        }
        rustix::process::setsid().map_err(|error| Failure::failed(format!("cannot leave the terminal: {error}")))?;
        Box::pin(work(vignoble, context.environment, inherited))
            .await
            .inspect_err(|it| tracing::error!("{}", it.message()))
    }
}

async fn work(vignoble: Vignoble, environment: &Environment, inherited: &Environment) -> Outcome {
    let (stop, clock) = (signals::stop_on_signal()?, Arc::new(SystemClock));
    super::claim_cgroup();
    let (mut reader, address_file) = (Reader::new(&vignoble, inherited).await?, vignoble.state(link::ADDRESS_FILE));
    let (settings, process_file) = (reader.read().await?, crate::source::process_file(environment)?);
    let lock = VignobleLock::take(&vignoble).await?;
    let (dashboard, webhooks) = (settings.config.dashboard.clone(), settings.config.webhooks.clone());
    let setup = Setup {
        fleet: fleet(&vignoble, settings.credentials.nats.as_ref()).await?,
        settings,
        engine: Engine::new(clock.clone()).with_auto_approve(super::passes_gates(environment)),
        builtins: builtins::file,
        process_file,
        lock,
        connect: crate::forges::connect,
        vignoble: vignoble.clone(),
        clock,
    };
    pid::claim(&vignoble, &setup.lock)?;
    // A killed daemon leaves its address behind, and another program may have that port by now.
    let _ = std::fs::remove_file(&address_file);
    let started = stop.run_until_cancelled(Box::pin(Daemon::start(setup))).await.transpose();
    let Some(daemon) = started.inspect_err(|_| pid::withdraw(&vignoble))? else { return Ok(()) };

    let server = serve::listen(&vignoble, dashboard).await?;
    let hearing =
        serve::listen_for_webhooks(webhooks).await?.map(|server| tokio::spawn(server.serve(daemon.webhooks())));
    server.address().write(&address_file).map_err(Failure::at(&address_file))?;
    let serving = tokio::spawn(server.serve(daemon.control()));
    let result = tokio::select! {
        result = daemon.run(stop) => result,
        never = reader.watch(&daemon) => match never {},
    };
    hearing.into_iter().chain([serving]).for_each(|server| server.abort());
    let _ = std::fs::remove_file(&address_file);
    tracing::info!("stopped; unfinished runs go on at the next start");
    Ok(result?)
}

/// A server that does not answer holds up only the tasks that need another machine.
async fn fleet(vignoble: &Vignoble, settings: Option<&Nats>) -> Outcome<Option<Arc<dyn Fleet>>> {
    let Some(settings) = settings else { return Ok(None) };
    let link = Link::open_patiently(&nats::address(settings), &vignoble.name(), &Role::Daemon).await?;
    Ok(Some(Arc::new(Coordinator::new(link, vignoble.state("mirrors"), settings.worker_timeout))))
}
