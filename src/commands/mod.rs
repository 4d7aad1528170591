//! The commands, a file each.

mod add;
mod answer;
mod api;
mod attach;
mod backup;
mod capsule;
mod completions;
mod conductor;
mod cuvee;
mod daemon;
mod dashboard;
mod demo;
mod disk_use;
mod doctor;
mod env_exports;
mod events;
mod gc;
mod init;
mod mcp;
mod memory;
mod notify;
mod pause;
mod process;
mod remove;
mod report;
mod restore;
mod run;
mod runs;
mod schedule;
mod schema;
mod sim;
mod spawn;
mod status;
mod stop;
mod track_mr;
mod worker;

use clap::{Parser, Subcommand, ValueEnum};
use pinard_config::Environment;
use pinard_types::Isolation;
use serde_json::{Map, Value};

use crate::failure::Outcome;

/// Pinard turns issues on GitLab, GitHub or Gitea into merged merge requests. `aoc demo` shows how.
#[derive(Parser)]
#[command(
    name = "aoc",
    version,
    after_help = "Exit codes: 0 done, 1 failed, 2 wrong usage or configuration, 3 the run is waiting."
)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print the result as JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Watch an issue become a merged MR, on a simulated GitLab or GitHub
    Demo(demo::Args),
    /// Make a vignoble: the folder with one daemon's settings and state
    Init(init::Args),
    /// Register something in the vignoble
    #[command(subcommand)]
    Add(add::Args),
    /// Take a repository out of the vignoble
    #[command(subcommand)]
    Remove(remove::Args),
    /// Check the set-up, and say how to fix what is wrong
    Doctor(doctor::Args),
    /// Work on the vignoble's issues; with no command, in the foreground until SIGTERM or Ctrl-C
    Daemon(daemon::Args),
    /// Start a vendangeur on an issue or a prompt
    Spawn(spawn::Args),
    /// Show what each run is doing
    Status(status::Args),
    /// Show what has come of the runs, and what they cost
    Report(report::Args),
    /// Open the live web page of the vignoble
    Dashboard(dashboard::Args),
    /// Follow a run's transcript, and steer its agent
    Attach(attach::Args),
    /// Talk with the conductor, who watches the vignoble and acts for you
    Conductor(conductor::Args),
    /// Offer the conductor's actions to an MCP client, over standard input and output
    Mcp(mcp::Args),
    /// Start runs at set times
    #[command(subcommand)]
    Schedule(schedule::Args),
    /// Show the event log
    Events(events::Args),
    /// Answer the gate that a run waits at
    Answer(answer::Args),
    /// Stop a run and clean up after it
    Stop(stop::Args),
    /// Start no more agent or shell tasks; those under way finish
    Pause,
    /// Go on after a pause
    Resume,
    /// Have a run tend the merge request from its branch
    TrackMr(track_mr::Args),
    /// Stop watching a run's merge request, so that Pinard neither tends nor merges it
    UntrackMr(track_mr::Args),
    /// Put a message in the event log
    Notify(notify::Args),
    /// In a task: call the forge's API on the run's own issue and merge request
    Api(api::Args),
    /// Read and edit what runs have saved for later ones
    #[command(subcommand)]
    Memory(memory::Args),
    /// Gather several merge requests on one branch
    #[command(subcommand)]
    Cuvee(cuvee::Args),
    /// Carry out a vignoble's tasks on this machine, over NATS
    Worker(worker::Args),
    /// Let colleagues pay for an issue with their own model keys
    #[command(subcommand)]
    Capsule(capsule::Args),
    /// Print shell exports with the bot's identity on each forge, for your own tools
    EnvExports(env_exports::Args),
    /// Run a process in the current folder, with no daemon
    Run(run::Args),
    /// Read and repair runs
    #[command(subcommand)]
    Runs(runs::Args),
    /// Remove the files of runs that ended long ago, and pack the mirrors
    Gc(gc::Args),
    /// Save the vignoble's state in a file, also while the daemon runs
    Backup(backup::Args),
    /// Put back what `aoc backup` has saved
    Restore(restore::Args),
    /// Write and check your own processes
    #[command(subcommand)]
    Process(process::Args),
    /// Serve a simulated GitLab or GitHub to rehearse on
    Sim(sim::Args),
    /// Print a shell's completions for aoc
    Completions(completions::Args),
    /// Print the JSON Schema of vignes.yaml
    Schema,
}

/// What every command is given besides its arguments.
#[derive(Clone, Copy)]
struct Context<'a> {
    environment: &'a Environment,
    json: bool,
}

impl Cli {
    /// `inherited` is `environment` without what the `env` file has added.
    pub async fn run(self, environment: &Environment, inherited: &Environment) -> Outcome {
        let context = Context { environment, json: self.json };
        match self.command {
            Command::Demo(args) => args.run(context).await,
            Command::Init(args) => args.run(context).await,
            Command::Add(args) => args.run(context).await,
            Command::Remove(args) => args.run(context),
            Command::Doctor(args) => args.run(context, inherited).await,
            Command::Daemon(args) => args.run(context, inherited).await,
            Command::Spawn(args) => args.run(context).await,
            Command::Status(args) => args.run(context).await,
            Command::Report(args) => args.run(context).await,
            Command::Dashboard(args) => args.run(context).await,
            Command::Attach(args) => args.run(context).await,
            Command::Conductor(args) => args.run(context).await,
            Command::Mcp(args) => args.run(context).await,
            Command::Schedule(args) => args.run(context),
            Command::Events(args) => args.run(context).await,
            Command::Answer(args) => args.run(context).await,
            Command::Stop(args) => args.run(context).await,
            Command::Pause => pause::pause(context).await,
            Command::Resume => pause::resume(context).await,
            Command::Memory(args) => args.run(context).await,
            Command::TrackMr(args) => args.track(context).await,
            Command::UntrackMr(args) => args.untrack(context).await,
            Command::Notify(args) => args.run(context).await,
            Command::Api(args) => args.run().await,
            Command::Cuvee(args) => args.run(context).await,
            Command::Worker(args) => args.run(context).await,
            Command::Capsule(args) => args.run(context).await,
            Command::EnvExports(args) => args.run(context),
            Command::Run(args) => args.run(context).await,
            Command::Runs(args) => args.run(context).await,
            Command::Gc(args) => args.run(context).await,
            Command::Backup(args) => args.run(context).await,
            Command::Restore(args) => args.run(context).await,
            Command::Process(args) => args.run(context).await,
            Command::Sim(args) => args.run().await,
            Command::Completions(args) => args.run(),
            Command::Schema => schema::run(),
        }
    }
}

/// The value of `--sandbox`.
#[derive(Clone, Copy, ValueEnum)]
enum Sandbox {
    Bubblewrap,
    None,
}

impl From<Sandbox> for Isolation {
    fn from(sandbox: Sandbox) -> Self {
        match sandbox {
            Sandbox::Bubblewrap => Self::Bubblewrap,
            Sandbox::None => Self::None,
        }
    }
}

/// Reads the value of `--args`.
fn json_object(text: &str) -> Result<Map<String, Value>, String> {
    serde_json::from_str(text)
        .map_err(|error| format!("it must be a JSON object, such as '{{\"name\": \"value\"}}' ({error})"))
}

/// Whether `PINARD_BREAKPOINT_AUTO_APPROVE` asks for every gate to be passed.
fn passes_gates(environment: &Environment) -> bool {
    matches!(environment.get("PINARD_BREAKPOINT_AUTO_APPROVE"), Some("1" | "true"))
}

/// Who answers a gate here.
fn user(environment: &Environment) -> String {
    environment.get("USER").unwrap_or("the operator").to_owned()
}

/// Without one, tasks are held to their limits by being watched.
fn claim_cgroup() {
    match pinard_sandbox::claim_cgroup() {
        Ok(true) => tracing::info!("each command gets a cgroup"),
        Ok(false) => {}
        Err(error) => tracing::warn!("the delegated cgroup cannot be used: {error}"),
    }
}
