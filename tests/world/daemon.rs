//! Starting the daemon of a user's vignoble, and looking at what it does.

use std::{fs, process::Stdio};

use pinard_types::{Control, Status};
use pinard_web::{Address, ControlClient};
use serde_json::Value;
use tokio::process::{Child, Command};

use super::{Home, Journal, eventually};

impl Home {
    /// Starts a command that turns into the daemon.
    pub fn spawn_daemon(&self, mut command: Command) -> Child {
        let log = fs::File::options().create(true).append(true).open(self.root().join("daemon.log")).unwrap();
        command.stdout(Stdio::null()).stderr(log).spawn().unwrap()
    }

    /// Gives the vigne copies of `swe` and `tend` whose agents can also do what those processes do for them.
    pub fn offer_more_actions(&self) {
        let (usual, more) =
            ("const READING = [", "'push', 'open_mr', 'reply', 'retry_jobs', 'mem_save', 'aoc_notify', ");
        let swe = ("swe", include_str!("../../processes/swe.js"));
        for (name, source) in [swe, ("tend", include_str!("../../processes/tend.js"))] {
            assert!(source.contains(usual));
            self.write(&format!("vignes/pricing/processes/{name}.js"), &source.replace(usual, &[usual, more].concat()));
        }
    }

    /// Starts it, and waits until it listens.
    pub async fn start_daemon(&self, command: Command) -> Child {
        let (address, mut daemon) = (self.path(".state/control.json"), self.spawn_daemon(command));
        let listens = eventually(async || {
            assert!(daemon.try_wait().unwrap().is_none(), "the daemon ended:\n{}", self.log());
            let address: Value = serde_json::from_slice(&fs::read(&address).ok()?).ok()?;
            (address["pid"] == daemon.id().unwrap()).then_some(())
        });
        assert!(listens.await.is_some(), "the daemon did not start:\n{}", self.log());
        daemon
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.root().join("daemon.log")).unwrap_or_default()
    }

    /// Waits for `what`, which `probe` recognises.
    pub async fn until<T>(&self, what: &str, probe: impl AsyncFnMut() -> Option<T>) -> T {
        match eventually(probe).await {
            Some(found) => found,
            None => panic!("waited in vain for {what}\n{:#}\n{}", self.status().await, self.log()),
        }
    }

    pub async fn status(&self) -> Value {
        self.aoc(&["status", "--json"]).await.succeeds().json()
    }

    /// The status, at less cost than a command's. None while no daemon answers.
    pub async fn polling(&self) -> Option<Status> {
        ControlClient::new(Address::read(&self.path(".state/control.json"))?).ok()?.status().await.ok()
    }

    /// Waits until `field` of the run's status contains `text`, and gives that status.
    pub async fn run_shows(&self, id: &str, field: &str, text: &str) -> Value {
        let shows = |run: &&Value| run["id"] == id && run[field].as_str().is_some_and(|value| value.contains(text));
        self.until(&format!("{id} to show {field}: {text}"), async || {
            self.status().await["runs"].as_array()?.iter().find(shows).cloned()
        })
        .await
    }

    pub async fn events(&self) -> Vec<Value> {
        let log = self.aoc(&["events", "--json"]).await.succeeds().stdout;
        log.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The run's journal, in whichever parcelle it is; an empty one if there is none.
    pub fn journal(&self, run: &str) -> Journal {
        let parcelles = fs::read_dir(self.path("parcelles")).into_iter().flatten().flatten();
        let mut paths = parcelles.map(|it| it.path().join("runs").join(run).join("journal.jsonl"));
        Journal::read(&paths.find(|path| path.exists()).unwrap_or_default())
    }
}
