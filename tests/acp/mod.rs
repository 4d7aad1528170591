//! Other agents than the built-in one, over the Agent Client Protocol.

mod custom;
mod endings;
mod real;
mod relay;

use std::path::Path;

use serde_json::Value;

use crate::world::Home;

const TOOLS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/target/tools");
const FAKE_AGENT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/acp/fake-agent.mjs");

/// Puts the agents and the Node that scripts/tools installs before any others.
fn prefer_tools(home: &mut Home) {
    home.set("PATH", &format!("{TOOLS}/agents/bin:{TOOLS}/node/bin:{}", home.variables["PATH"]));
}

/// Every entry of a run's transcripts.
fn transcripts(run: &Path) -> Vec<Value> {
    let mut files: Vec<_> = std::fs::read_dir(run.join("transcripts")).unwrap().map(|it| it.unwrap().path()).collect();
    files.sort();
    let text: String = files.iter().map(|file| std::fs::read_to_string(file).unwrap()).collect();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}
