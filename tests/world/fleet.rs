//! A real nats-server on loopback, and other machines: each an `aoc` with a home of its own and no GitLab token.

use std::{
    fs::{self, File},
    process::Stdio,
};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tokio::process::Child;

use super::{Home, Plan, Ran, World, eventually};

/// The name of every story's vignoble.
pub const VIGNOBLE: &str = "work";

pub struct Nats {
    home: Home,
    server: Option<Child>,
    /// As the server reports them: `nats` and `websocket`, each with its addresses.
    listens: Value,
}

pub fn password(user: &str) -> String {
    format!("made-up-password-of-{user}")
}

impl Nats {
    /// With the permissions that the manual gives.
    pub async fn start() -> Self {
        Self::start_with(&Self::configuration()).await
    }

    pub fn configuration() -> String {
        include_str!("../../packaging/nats.conf").replace("acme", VIGNOBLE)
    }

    /// Its address and its storage are given on the command line, which overrules `configuration`.
    pub async fn start_with(configuration: &str) -> Self {
        let mut home = Home::new();
        home.write("nats.conf", &configuration.replace("/var/lib/nats", "store"));
        home.set("PATH", &format!("{}:/usr/sbin", home.variables["PATH"]));
        for user in ["daemon", "worker", "bob", "listener"] {
            home.set(&format!("{}_PASSWORD", user.to_uppercase()), &password(user));
        }
        let mut nats = Self { home, server: None, listens: Value::Null };
        nats.resume().await;
        nats
    }

    pub fn url(&self) -> String {
        self.listens["nats"][0].as_str().unwrap().to_owned()
    }

    pub fn websocket_url(&self) -> String {
        self.listens["websocket"][0].as_str().unwrap().to_owned()
    }

    pub fn folder(&self) -> String {
        self.home.path("").display().to_string()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.home.path("nats.log")).unwrap_or_default()
    }

    /// `kill -9`.
    pub async fn kill(&mut self) {
        self.server.take().unwrap().kill().await.unwrap();
    }

    pub fn wipe(&self) {
        fs::remove_dir_all(self.home.path("store")).unwrap();
    }

    /// Starts on the port that it had, which a passing connection may have for a moment, or else on a free one.
    pub async fn resume(&mut self) {
        let port = self.listens["nats"][0].as_str().and_then(|url| url.rsplit(':').next()).unwrap_or("-1").to_owned();
        let args = ["-c", "nats.conf", "-a", "127.0.0.1", "-p", &port, "--ports_file_dir", ".", "-l", "nats.log"];
        let started = eventually(async || {
            if self.server.as_mut().is_none_or(|server| server.try_wait().unwrap().is_some()) {
                self.server = Some(self.home.program("nats-server", &args).spawn().expect("nats-server"));
            }
            let ports = self.home.path(format!("nats-server_{}.ports", self.server.as_ref()?.id()?));
            serde_json::from_slice(&fs::read(ports).ok()?).ok()
        });
        self.listens = started.await.unwrap_or_else(|| panic!("nats-server did not start:\n{}", self.log()));
    }

    /// A new machine, whose credentials.yaml has only `nats`.
    pub fn home_of(&self, user: &str) -> Home {
        let mut home = Home::new();
        home.write("../.config/pinard/credentials.yaml", &format!("nats: {{url: '{}', user: {user}}}", self.url()));
        home.set("PINARD_NATS_PASSWORD", &password(user));
        home
    }

    /// Starts `aoc worker` with the model's key.
    pub fn start_worker(&self, world: &World, name: &str, flags: &str) -> Machine {
        self.start_worker_for(&world.model, name, flags)
    }

    pub fn start_worker_for(&self, model: &pinard_sim::ModelServer, name: &str, flags: &str) -> Machine {
        let mut home = self.home_of("worker");
        home.set("MODEL_KEY", model.api_key());
        Machine::start(home, &format!("worker --vignoble-name {VIGNOBLE} --name {name} {flags}"))
    }

    /// The same, and waits until it takes tasks.
    pub async fn worker(&self, world: &World, name: &str, flags: &str) -> Machine {
        let worker = self.start_worker(world, name, flags);
        worker.says("takes tasks").await;
        worker
    }
}

impl Home {
    pub fn use_nats(&mut self, section: &str) {
        let file = "../.config/pinard/credentials.yaml";
        self.write(file, &format!("{}nats: {{{section}}}\n", self.read(file)));
        self.set("PINARD_NATS_PASSWORD", &password("daemon"));
        // A daemon that carries out no task needs no key.
        if self.read("vignes.yaml").contains("workers: 0") {
            self.variables.remove("MODEL_KEY");
        }
    }
}

impl World {
    /// A world whose daemon is running with NATS on. `more` goes into the `nats` section.
    pub async fn on(nats: &Nats, plan: Plan, more: &str) -> Self {
        let mut world = Self::not_started(plan).await;
        world.use_nats(&format!("url: '{}', user: daemon, {more}", nats.url()));
        world.start().await;
        world
    }

    pub fn use_nats(&mut self, section: &str) {
        self.home.use_nats(section);
    }

    /// The runs that a worker has a task of; none if `aoc status` does not list it.
    pub async fn runs_on_worker(&self, name: &str) -> Option<Vec<String>> {
        let status = self.status().await;
        let worker = status["workers"].as_array()?.iter().find(|worker| worker["name"] == name)?;
        serde_json::from_value(worker["runs"].clone()).ok()
    }
}

/// A running `aoc`, which is killed when this is dropped.
pub struct Machine {
    child: Child,
    pub home: Home,
}

impl Machine {
    pub fn start(home: Home, command: &str) -> Self {
        let file = |name| Stdio::from(File::create(home.root().join(name)).unwrap());
        let words: Vec<_> = command.split_whitespace().collect();
        Self { child: home.command(&words).stdout(file("stdout")).stderr(file("stderr")).spawn().unwrap(), home }
    }

    pub fn log(&self) -> String {
        self.home.read("../stderr")
    }

    pub async fn says(&self, text: &str) {
        let said = eventually(async || self.log().contains(text).then_some(())).await;
        assert!(said.is_some(), "waited in vain for {text:?}:\n{}", self.log());
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_raw(self.child.id().unwrap().cast_signed()).unwrap(), signal).unwrap();
    }

    /// Waits until it ends by itself.
    pub async fn end(&mut self) -> Ran {
        let status = eventually(async || self.child.try_wait().unwrap()).await;
        let code = status.unwrap_or_else(|| panic!("it did not end:\n{}", self.log())).code().unwrap();
        Ran { code, stdout: self.home.read("../stdout"), stderr: self.log() }
    }

    /// A worker's folder of worktrees.
    pub fn worktrees(&self) -> std::path::PathBuf {
        self.home.root().join(format!(".local/state/pinard/workers/{VIGNOBLE}/worktrees"))
    }

    pub async fn is_left_with_no_worktree(&self) -> bool {
        let is_empty = || fs::read_dir(self.worktrees()).map_or(true, |mut entries| entries.next().is_none());
        eventually(async || is_empty().then_some(())).await.is_some()
    }
}
