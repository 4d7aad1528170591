//! llama.cpp's server with the small model that scripts/model-server installs.

use std::{fs, path::Path, process::Stdio};

use tokio::process::Child;

use crate::world::{Home, eventually};

const TOOLS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/target/tools");
const TEMPLATE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/llama/tools.jinja");

/// The tokens that a request and its reply may have together.
pub const WINDOW: u64 = 2048;

/// It ends when it is dropped.
pub struct Server {
    pub url: String,
    _process: Child,
}

impl Server {
    pub async fn start(home: &Home, options: &[&str]) -> Self {
        let (model, window) = (format!("{TOOLS}/model/model.gguf"), WINDOW.to_string());
        assert!(Path::new(&model).exists(), "run scripts/model-server to install the model");
        let files = ["--model", &model, "--jinja", "--chat-template-file", TEMPLATE, "--ctx-size", &window];
        // One thread, since several slow each other down on a busy machine.
        let usual = "--host 127.0.0.1 --port 0 --offline --threads 1 --parallel 1 --temp 0 --cache-ram 0 --no-warmup";
        let args: Vec<_> = files.into_iter().chain(usual.split(' ')).chain(options.iter().copied()).collect();
        let log = home.root().join("llama.log");
        let mut command = home.program("llama-server", &args);
        command.env("PATH", format!("{TOOLS}/llama/bin:{}", home.variables["PATH"]));
        let mut process = command.stdout(Stdio::null()).stderr(fs::File::create(&log).unwrap()).spawn().unwrap();
        let listens = eventually(async || {
            let log = fs::read_to_string(&log).unwrap();
            assert!(process.try_wait().unwrap().is_none(), "llama-server ended:\n{log}");
            Some(log.split_once("server is listening on ")?.1.split_once('\n')?.0.to_owned())
        });
        Self { url: listens.await.expect("llama-server did not start"), _process: process }
    }

    /// One of the server's own counters. It needs `--metrics`.
    pub async fn counted(&self, name: &str) -> u64 {
        let metrics = client().get(format!("{}/metrics", self.url)).send().await.unwrap().text().await.unwrap();
        let value = metrics.lines().find_map(|line| line.strip_prefix(&format!("llamacpp:{name} ")));
        value.unwrap_or_else(|| panic!("{metrics}")).parse().unwrap()
    }
}

pub fn client() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().build().unwrap()
}
