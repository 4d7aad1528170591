//! `aoc dashboard`

use std::{
    io::{self, IsTerminal},
    os::unix::process::CommandExt,
    process::{Command, Stdio},
};

use pinard_config::{Config, Credentials, Environment, Vignoble};
use serde_json::json;

use super::Context;
use crate::{failure::Outcome, link, output};

#[derive(clap::Args)]
pub struct Args {
    /// Only print the link; without a terminal, or with --json, no browser is opened anyway
    #[arg(long)]
    no_open: bool,
    /// Print the link with which a colleague can look, and change nothing
    #[arg(long)]
    read_only: bool,
}

impl Args {
    pub(super) async fn run(self, Context { environment, json }: Context<'_>) -> Outcome {
        let daemon = link::running(&Vignoble::find(environment)?).await?;
        let address = daemon.address();
        let (url, link) = (&address.url, address.dashboard_link());
        if self.read_only {
            let link = address.read_only_link();
            output::report(json, &json!({"url": link}), &link);
            return Ok(());
        }
        let details = json!({
        "url": link,

            "metrics_url": format!("{url}/metrics"),
            "metrics_token": address.tokens.metrics,
            "health_url": format!("{url}/healthz"),
        });
        output::report(json, &details, &link);
        if self.no_open || json || !io::stdout().is_terminal() {
            return Ok(());
        }
        let Some(browser) = browser(environment) else {
            let port = url.rsplit(':').next().unwrap_or_default();
            output::tell(format!("To open it from another machine: ssh -N -L {port}:127.0.0.1:{port} THIS-HOST"));
            return Ok(());
        };
        let mut command = Command::new(browser);
        command.arg(daemon.one_time_link().await?).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        // The browser outlives this command and its terminal, and needs none of the tokens that the shell may hold.
        let config = Vignoble::find(environment).and_then(|vignoble| Config::load(&vignoble, environment));
        for variable in Credentials::variables_with_tokens(environment, config.ok().as_ref()) {
            command.env_remove(variable);
        }
        command.process_group(0);
        if let Err(error) = command.spawn() {
            output::warn(format!("cannot start {browser} ({error}); open the link yourself, or set BROWSER"));
        }
        Ok(())
    }
}

/// The program that opens a link; none where there is no screen for it.
fn browser(environment: &Environment) -> Option<&str> {
    let has_screen = ["DISPLAY", "WAYLAND_DISPLAY"].iter().any(|name| environment.get(name).is_some());
    let usual = if cfg!(target_os = "macos") { Some("open") } else { has_screen.then_some("xdg-open") };
    environment.get("BROWSER").or(usual)
}
