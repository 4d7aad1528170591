//! Measures what the sandbox and its proxy add to a command and to a download. docs/reference/performance.md has the method.
#![allow(clippy::unwrap_used, reason = "it plays in the stories' world, which fails by panicking")]

#[allow(dead_code, unused_imports, unused_macros, reason = "it needs little of that world")]
#[path = "../tests/world/mod.rs"]
mod world;

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    process::ExitCode,
    thread,
    time::{Duration, Instant},
};

use pinard_sim::{ModelServer, Script, Turn};
use serde_json::json;
use world::Home;

const COMMANDS: usize = 100;
const DOWNLOADS: usize = 5;
const MEGABYTES: u32 = 200;
const TIME_FOR_A_MEGABYTE: Duration = Duration::from_millis(10);
const MOST_ADDED_MS: f64 = 50.0;
const MOST_RATIO: f64 = 1.2;

/// What each of an agent's commands prints, as a number.
async fn run(commands: Vec<String>, flags: &[&str]) -> Vec<f64> {
    let turns = commands.iter().map(|command| Turn::bash(command)).chain([Turn::submit(json!({}))]);
    let (model, mut home) = (ModelServer::start(Script::new().task("work", turns)).await.unwrap(), Home::new());
    let process = "import { defineTask } from '@a5c-ai/babysitter-sdk';
        const work = defineTask('work', () => ({ kind: 'agent', agent: { prompt: 'Work.', outputSchema: { type: 'object' } } }));
        export const process = (inputs, ctx) => ctx.task(work);";
    home.write("work.js", process);
    home.write(
        "vignes.yaml",
        &format!("models: {{provider: openai, worker: m, api_key_env: KEY, base_url: '{}'}}", model.base_url()),
    );
    home.set("KEY", model.api_key());
    home.set("AOC_CONFIG", "vignes.yaml");
    home.aoc(&[&["run", "work.js"], flags].concat()).await.succeeds();
    model.conversations().pop().unwrap().tool_results.iter().flat_map(|result| result.trim().parse()).collect()
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// From one command's start to the next one's.
async fn milliseconds_a_command(flags: &[&str]) -> f64 {
    let starts = run(vec!["date +%s.%N".into(); COMMANDS], flags).await;
    median(starts.windows(2).map(|pair| (pair[1] - pair[0]) * 1000.0).collect())
}

/// A server that sends 100 MB a second.
fn slow_server() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let host = listener.local_addr().unwrap().to_string();
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            BufReader::new(&client).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).for_each(drop);
            write!(client, "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n", MEGABYTES * 1_000_000).unwrap();
            let (began, megabyte) = (Instant::now(), vec![0; 1_000_000]);
            for sent in 1..=MEGABYTES {
                thread::sleep((TIME_FOR_A_MEGABYTE * sent).saturating_sub(began.elapsed()));
                client.write_all(&megabyte).unwrap();
            }
        }
    });
    host
}

#[tokio::main]
async fn main() -> ExitCode {
    let (bare, confined) = (milliseconds_a_command(&["--sandbox", "none"]).await, milliseconds_a_command(&[]).await);
    let added = confined - bare;
    println!(
        "A command takes {bare:.1} ms with no sandbox and {confined:.1} ms in it: {added:.1} ms more (target: under {MOST_ADDED_MS})"
    );

    let (host, mut is_met) = (slow_server(), added < MOST_ADDED_MS);
    let seconds = async |options: &str, flags: &[&str]| {
        median(
            run(
                vec![format!("curl -sSf {options} -o /dev/null -w '%{{time_total}}' http://{host}/"); DOWNLOADS],
                flags,
            )
            .await,
        )
    };
    let direct = seconds("", &["--sandbox", "none"]).await;
    for (way, options) in [("as a plain request", "--noproxy ''"), ("through a tunnel", "--noproxy '' --proxytunnel")] {
        let proxied = seconds(options, &["--allow-host", &host]).await;
        let ratio = proxied / direct;
        println!(
            "{MEGABYTES} MB take {direct:.3} s directly and {proxied:.3} s {way}: {ratio:.3} times (target: at most {MOST_RATIO})"
        );
        is_met &= ratio <= MOST_RATIO;
    }
    if is_met { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
