//! The demo's surroundings: a simulated forge, a model, a vignoble, and a daemon that knows of none of this.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use pinard_config::{Environment, Models, Vignoble};
use pinard_sim::{
    ModelServer, Options, Server,
    sample::{self, Sample},
};
use pinard_types::Isolation;
use pinard_web::ControlClient;
use serde_json::json;
use tempfile::TempDir;
use tokio::process::{Child, Command};

use super::Forge;
use crate::{
    failure::{Failure, Outcome},
    link,
};

pub const VIGNE: &str = "pricing";
const SCRIPTED_KEY: &str = "SCRIPTED_MODEL_KEY";

pub struct Demo {
    pub sample: Sample,
    pub vignoble: Vignoble,
    pub scripted: ModelServer,
    daemon: Child,
    _server: Server,
    folder: TempDir,
}

impl Demo {
    /// With no `real` model, the scripted one plays.
    pub async fn set_up(
        forge: Forge,
        real: Option<Models>,
        isolation: Isolation,
        environment: &Environment,
    ) -> Outcome<Self> {
        let folder = TempDir::with_prefix("pinard-demo-").map_err(Failure::at(&std::env::temp_dir()))?;
        let confine_jobs = real.is_some() && isolation == Isolation::Bubblewrap;
        let provider = forge.name().to_lowercase();
        let server = Server::start(Options { confine_jobs, ..forge.options(&folder.path().join(&provider)) }).await?;
        let sample = sample::install(&server).await?;
        let scripted = ModelServer::start(sample::script()).await?;
        let models = real.unwrap_or(Models {
            prices: Default::default(),
            provider: "anthropic".into(),
            worker: Some("scripted".into()),
            is_worker_named: true,
            api_key_env: Some(SCRIPTED_KEY.into()),
            base_url: Some(scripted.base_url()),
            settings: Default::default(),
        });

        let root = folder.path().join("vignoble-demo");
        let (vignoble, credentials) =
            (Vignoble { file: root.join("vignes.yaml"), root }, folder.path().join("credentials.yaml"));
        write(&vignoble.file, &vignes(&provider, &models, isolation))?;
        write(&credentials, &format!("owner: {}\n{provider}:\n  host: {}\n", sample.owner.username(), server.url()))?;

        let log = vignoble.root.join("daemon.log");
        let no_proxy =
            format!("127.0.0.1,{}", environment.get("NO_PROXY").or(environment.get("no_proxy")).unwrap_or_default());
        let daemon = Command::new(std::env::current_exe().map_err(Failure::failed)?)
            .arg("daemon")
            .env("AOC_CONFIG", &vignoble.file)
            .env("PINARD_CREDENTIALS", &credentials)
            .env(forge.token_variable(), sample.pinard.token())
            .env(SCRIPTED_KEY, scripted.api_key())
            .envs([("NO_PROXY", &no_proxy), ("no_proxy", &no_proxy)])
            .env_remove("PINARD_PROCESS_FILE")
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(fs::File::create(&log).map_err(Failure::at(&log))?)
            .kill_on_drop(true)
            .spawn()
            .map_err(|error| Failure::failed(format!("cannot start the daemon: {error}")))?;
        Ok(Self { sample, vignoble, scripted, daemon, _server: server, folder })
    }

    /// Waits until the daemon listens.
    pub async fn daemon(&mut self) -> Outcome<ControlClient> {
        loop {
            self.check_daemon()?;
            if let Some(daemon) = link::daemon(&self.vignoble).await? {
                return Ok(daemon);
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }

    /// Fails with the daemon's last words if it has ended.
    pub fn check_daemon(&mut self) -> Outcome {
        let Ok(Some(status)) = self.daemon.try_wait() else { return Ok(()) };
        let log = fs::read_to_string(self.vignoble.root.join("daemon.log")).unwrap_or_default();
        Err(Failure::failed(format!("the daemon ended ({status}): {}", log.lines().last().unwrap_or_default())))
    }

    /// Ends everything, and gives the vignoble's folder if it is kept.
    pub async fn strike(mut self, keep: bool) -> Option<PathBuf> {
        // It fails only if the daemon has already ended.
        let _ = self.daemon.kill().await;
        self.folder.disable_cleanup(keep);
        keep.then_some(self.vignoble.root)
    }
}

fn vignes(forge: &str, models: &Models, isolation: Isolation) -> String {
    let Models { provider, worker, api_key_env, base_url, settings, .. } = models;
    let idle_timeout = settings.idle_timeout.map(|it| humantime::format_duration(it).to_string());
    // It is made up, so that the dashboard has a cost to show.
    let prices = json!({"scripted": {"input": 2, "output": 10, "cache_read": 0.2, "cache_write": 2.5}});
    format!(
        "\
pressoir: {{provider: {forge}}}
auto_merge: true
poll_interval: 200ms
post_merge_grace: 2s
sandbox: {}
models: {}
vignes:
  {VIGNE}:
    repo: {}
    tests: {{command: {}}}
",
        json!(isolation),
        json!({"provider": provider, "worker": {"id": worker}, "api_key_env": api_key_env, "base_url": base_url,
            "context_window": settings.context_window, "max_output_tokens": settings.max_output_tokens,
            "reasoning_effort": settings.reasoning_effort, "idle_timeout": idle_timeout, "prices": prices}),
        sample::PROJECT,
        sample::TEST_COMMAND,
    )
}

pub fn write(file: &Path, text: &str) -> Outcome {
    file.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(file, text)).map_err(Failure::at(file))
}
