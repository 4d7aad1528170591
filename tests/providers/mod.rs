//! Each provider's rules, as the scripted model enforces them.

mod conductor;
mod endings;
mod pictures;
mod reasoning;
mod settings;
mod windows;

use std::sync::atomic::{AtomicUsize, Ordering};

use pinard_sim::{ModelServer, Script, Turn};
use serde_json::{Value, json};

use crate::world::{Home, Ran};

/// A provider, a model of its, and the path of its `base_url`.
#[derive(Debug, Clone, Copy)]
struct Service(&'static str, &'static str, &'static str);

const VERTEX: &str = "/v1/projects/p/locations/global";
const CHAT: Service = Service("openai", "scripted", "/v1");
const RESPONSES: Service = Service("openai_resp", "gpt-6.2-sol", "/v1");
const CLAUDE: Service = Service("anthropic", "claude-sonnet-5-5", "");
const GEMINI: Service = Service("gemini", "gemini-3.8-flash", "/v1beta");
const OLLAMA: Service = Service("ollama", "qwen3", "");
const BEDROCK: Service = Service("bedrock_api", "us.anthropic.claude-sonnet-5-5", "");
const VERTEX_CLAUDE: Service = Service("vertex", "claude-sonnet-5-5", VERTEX);
const VERTEX_GEMINI: Service = Service("vertex", "gemini-3.8-flash", VERTEX);
const OPEN_ROUTER: Service = Service("open_router", "anthropic/claude-sonnet-5-5", "/v1");
/// One for each wire format.
const FORMATS: [Service; 6] = [CHAT, RESPONSES, CLAUDE, GEMINI, BEDROCK, OLLAMA];

const PROCESS: &str = "
import { defineTask } from '@a5c-ai/babysitter-sdk';
const work = defineTask('work', ({ prompt }) => ({ kind: 'agent', agent: { prompt, outputSchema: { type: 'object' } } }));
export async function process(inputs, ctx) {
  return await ctx.task(work, { prompt: 'Work. '.repeat(inputs.words ?? 1) });
}";

/// A folder with a process of one task, `work`, and a model for it.
struct Bench {
    home: Home,
    model: ModelServer,
}

impl Bench {
    async fn new(service: Service, script: Script) -> Self {
        Self::with(service, script, "api_key_env: MODEL_KEY").await
    }

    /// `settings` are more keys of `models`.
    async fn with(Service(provider, id, path): Service, script: Script, settings: &str) -> Self {
        let (mut home, model) = (Home::new(), ModelServer::start(script).await.unwrap());
        home.set("MODEL_KEY", model.api_key());
        home.set("AOC_CONFIG", &home.path("").display().to_string());
        let (url, worker) = (model.url(), json!({"id": Some(id).filter(|id| !id.is_empty())}));
        let models = format!("provider: {provider}, worker: {worker}, base_url: '{url}{path}', {settings}");
        home.write("vignes.yaml", &format!("models: {{{models}}}"));
        home.write("work.js", PROCESS);
        Self { home, model }
    }

    async fn run(&self) -> Ran {
        self.run_with(&[]).await
    }

    async fn run_with(&self, more: &[&str]) -> Ran {
        let run = ["run", "work.js", "--sandbox", "none", "--run-id", "r", "--runs-dir", "../runs"];
        self.home.aoc(&[&run, more].concat()).await
    }

    /// The transcript's entries of one type.
    fn entries(&self, kind: &str) -> Vec<Value> {
        let files = std::fs::read_dir(self.home.path("../runs/r/transcripts")).unwrap();
        let text: String = files.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap()).collect();
        text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).filter(|it| it["type"] == kind).collect()
    }

    /// One figure of each call's usage.
    fn spent(&self, figure: &str) -> Vec<u64> {
        self.entries("spent").iter().map(|entry| entry["usage"][figure].as_u64().unwrap_or(0)).collect()
    }

    fn has_compacted(&self) -> bool {
        json!(self.entries("notice")).to_string().contains("notes take the place of")
    }

    fn statuses(&self) -> Vec<u16> {
        self.model.requests().iter().map(|request| request.status.unwrap()).collect()
    }
}

fn work(turns: impl IntoIterator<Item = Turn>) -> Script {
    Script::new().task("work", turns)
}

fn done() -> Turn {
    Turn::submit(json!({"done": true}))
}

/// Reads eight outputs of about 2,500 tokens each, however much of that it remembers.
fn long_work() -> Script {
    let asked = AtomicUsize::new(0);
    let turn = Turn::with(move |_| match asked.fetch_add(1, Ordering::SeqCst) {
        round @ ..8 => Turn::bash(&format!("yes 'round {round} of the work' | head -500")),
        _ => done(),
    });
    work(vec![turn; 20])
}
