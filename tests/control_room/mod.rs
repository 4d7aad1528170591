//! Watching and steering: attach, tmux, the conductor, MCP and schedules.

mod attach;
mod conductor;
mod mcp;
mod schedules;

use std::path::PathBuf;

use serde_json::Value;

use crate::world::{World, eventually};

/// A real terminal: a tmux server of the story's own.
struct Terminal<'a> {
    world: &'a World,
    socket: PathBuf,
}

impl<'a> Terminal<'a> {
    async fn running(world: &'a World, command: &[&str]) -> Self {
        let terminal =
            Self { world, socket: tempfile::NamedTempFile::new_in(world.home.root()).unwrap().path().into() };
        terminal.tmux(&[&["new-session", "-d", "-x", "200", "-y", "200", "--", "env"], command].concat()).await;
        terminal
    }

    async fn tmux(&self, args: &[&str]) -> String {
        let args = [&["-u", "-S", self.socket.to_str().unwrap()], args].concat();
        self.world.home.finish(self.world.home.program("tmux", &args)).await.stdout
    }

    async fn types(&self, line: &str) {
        self.tmux(&["send-keys", "-l", line, ";", "send-keys", "Enter"]).await;
    }

    async fn screen(&self) -> String {
        self.tmux(&["capture-pane", "-p", "-J"]).await
    }

    async fn shows(&self, text: &str) {
        let shown = eventually(async || self.screen().await.contains(text).then_some(())).await;
        assert!(shown.is_some(), "{text:?} is not on the screen:\n{}\n{}", self.screen().await, self.world.log());
    }

    /// Ctrl-D, and the program has to end.
    async fn leaves(&self) {
        self.tmux(&["send-keys", "C-d"]).await;
        eventually(async || self.tmux(&["list-sessions"]).await.is_empty().then_some(())).await.unwrap();
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        _ = std::process::Command::new("tmux").arg("-S").arg(&self.socket).arg("kill-server").output();
    }
}

/// Calls the control API, and gives the result or the refusal.
pub async fn act(world: &World, name: &str, args: Value) -> Value {
    let address: Value = serde_json::from_str(&world.home.read(".state/control.json")).unwrap();
    let url = format!("{}/api/v1/actions/{name}", address["url"].as_str().unwrap());
    let request = reqwest::Client::builder().no_proxy().build().unwrap().post(url);
    request.bearer_auth(address["secret"].as_str().unwrap()).json(&args).send().await.unwrap().json().await.unwrap()
}

/// Gives the daemon, which is not running yet, the owner's token.
fn lend_owners_token(world: &mut World) {
    let file = "../.config/pinard/credentials.yaml";
    world.home.write(file, &(world.home.read(file) + "  owner_token_env: OWNERS_TOKEN\n"));
    let token = world.owner.token().to_owned();
    world.home.set("OWNERS_TOKEN", &token);
}
