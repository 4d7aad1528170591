//! `aoc status --disk`

use indicatif::HumanBytes;
use pinard_config::Vignoble;
use pinard_daemon::Offline;
use pinard_git::{Mirror, free_bytes, used_bytes};
use serde::Serialize;
use serde_json::json;

use crate::{failure::Outcome, output};

#[derive(Serialize)]
struct Part {
    kind: &'static str,
    name: String,
    bytes: u64,
}

pub(super) fn show(vignoble: &Vignoble, json: bool) -> Outcome {
    let part = |kind, name: &str, paths: &[_]| Part { kind, name: name.into(), bytes: used_bytes(paths) };
    let live = Offline::open(vignoble)?.live_runs()?;
    let runs = pinard_runner::disk::use_by_run(vignoble, &live).into_iter();
    let mut parts: Vec<_> = runs.map(|(run, bytes)| Part { kind: "run", name: run.to_string(), bytes }).collect();
    let folders = vignoble.runs_dirs().into_iter().flat_map(std::fs::read_dir).flatten().flatten();
    let ended = folders.filter(|folder| !live.iter().any(|run| folder.file_name() == run.id().as_str()));
    parts.push(part("ended runs", "", &ended.map(|folder| folder.path()).collect::<Vec<_>>()));
    for (vigne, mirror) in Mirror::all_in(&vignoble.state("mirrors")) {
        parts.push(part("mirror", &vigne, &[mirror.path().into()]));
        parts.push(part("cache", &vigne, &[vignoble.state("homes/.caches").join(&vigne)]));
    }
    parts.push(part("database", "", &["state.db", "state.db-wal"].map(|name| vignoble.state(name))));
    parts.push(part("reserve", "", &[vignoble.state("reserve")]));
    parts.retain(|part| part.bytes > 0);
    parts.sort_by_key(|part| std::cmp::Reverse(part.bytes));
    if !json && !parts.is_empty() {
        let row =
            |it: &Part| [HumanBytes(it.bytes).to_string(), format!("{} {}", it.kind, it.name).trim_end().to_owned()];
        output::table(["SIZE", "WHAT"], parts.iter().map(row).collect());
    }
    let free = free_bytes(&vignoble.state(""));
    output::report(json, &json!({"parts": parts, "free": free}), format!("{} are free.", HumanBytes(free)));
    Ok(())
}
