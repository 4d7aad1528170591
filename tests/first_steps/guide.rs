//! docs/guides/getting-started.md, followed to the letter.

use std::{path::Path, process::Stdio};

use serde_json::Value;
use tokio::io::{AsyncBufReadExt, BufReader};

use super::Background;
use crate::world::{Home, eventually};

const GUIDE: &str = include_str!("../../docs/guides/getting-started.md");

#[tokio::test]
async fn the_rehearsal_leads_to_an_open_merge_request_in_at_most_five_commands() {
    let rehearsal = GUIDE.split("\n## ").find(|section| section.starts_with("Rehearse")).unwrap();
    let commands: Vec<_> = rehearsal.split("```").skip(1).step_by(2).flat_map(|block| block.lines().skip(1)).collect();
    assert!(commands.len() <= 5 && !commands.concat().contains([';', '&', '|']), "{commands:#?}");
    let [simulator, second_terminal @ .., look] = &commands[..] else { panic!("{commands:#?}") };

    let mut home = Home::new();
    let programs = Path::new(env!("CARGO_BIN_EXE_aoc")).parent().unwrap();
    home.set("PATH", &format!("{}:{}", programs.display(), home.variables["PATH"]));
    let mut first_terminal = home.program("sh", &["-c", &format!("exec {simulator}")]);
    let mut simulator = first_terminal.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let line = BufReader::new(simulator.stdout.take().unwrap()).lines().next_line().await.unwrap().unwrap();
    let served: Value = serde_json::from_str(&line).unwrap();

    let _daemon = Background(&home);
    home.sh(&format!("set -e\n{}", second_terminal.join("\n"))).await;
    let shows_mr = |status: &String| status.lines().any(|row| row.contains("pricing-swe-1") && row.contains("!1"));
    let shown = eventually(async || Some(home.sh(look).await).filter(shows_mr)).await;
    assert!(shown.is_some(), "{}\n{}", home.sh(look).await, home.read("logs/daemon.log"));

    let url = format!("{}/api/v4/projects/cellar%2Fpricing/merge_requests/1", served["url"].as_str().unwrap());
    let request = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap().get(url);
    let mr = request.bearer_auth(served["tokens"]["owner"].as_str().unwrap()).send().await.unwrap();
    assert_eq!(mr.json::<Value>().await.unwrap()["state"], "opened");
    home.sh(". sim/exports && aoc doctor").await;
    assert!(!home.root().join(".config").exists(), "the rehearsal left its folder");
}
