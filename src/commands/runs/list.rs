//! `aoc runs list`

use pinard_engine::{RunDir, Summary};
use serde_json::json;

use super::state;
use crate::{failure::Outcome, output};

pub fn list(dirs: &[RunDir], json: bool) -> Outcome {
    // One damaged journal must not hide the others.
    let mut runs: Vec<Summary> = dirs.iter().filter_map(|dir| dir.summary().map_err(output::warn).ok()).collect();
    runs.sort_by_key(|run| run.started_at);
    if json {
        let entry = |run: &Summary| {
            json!({
                "id": run.id, "process": run.process, "state": state(run), "dry_run": run.dry_run,
                "steps": run.steps.len(), "tokens": run.usage.total(),
                "started_at": run.started_at, "ended_at": run.ended_at,
            })
        };
        output::print_json(&runs.iter().map(entry).collect::<Vec<_>>());
    } else if runs.is_empty() {
        output::print("There are no runs here. --runs-dir names another place.");
    } else {
        let row = |run: &Summary| {
            let state = format!("{}{}", state(run), if run.dry_run { " (dry)" } else { "" });
            let (steps, tokens) = (run.steps.len().to_string(), run.usage.total().to_string());
            [run.id.to_string(), run.process.clone(), state, steps, tokens, output::local_time(run.started_at)]
        };
        output::table(["RUN", "PROCESS", "STATE", "STEPS", "TOKENS", "STARTED"], runs.iter().map(row).collect());
    }
    Ok(())
}
