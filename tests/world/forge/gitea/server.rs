//! A real Gitea, with four users and nothing else.
//!
//! It runs under bubblewrap: Gitea refuses to be root, and so it has no network and leaves no process behind. It listens
//! on a Unix socket, to which a port on loopback leads.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::OnceLock,
};

use serde_json::Value;
use tempfile::TempDir;
use tokio::{
    net::{TcpListener, UnixStream},
    process::Child,
    task::JoinSet,
};

use crate::world::{
    eventually,
    forge::{ALICE, BOB, CAROL, PINARD},
};

const TOOLS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/target/tools/gitea/bin");
pub const PASSWORD: &str = "dummy-password";

pub struct Server {
    pub url: String,
    pub http: reqwest::Client,
    _process: Child,
    _listener: JoinSet<()>,
    folder: TempDir,
}

/// A database with the users, and their tokens. Making it takes seconds, so each server starts from a copy.
struct Installed {
    database: Vec<u8>,
    tokens: BTreeMap<&'static str, String>,
}

fn installed() -> &'static Installed {
    static INSTALLED: OnceLock<Installed> = OnceLock::new();
    INSTALLED.get_or_init(|| {
        let folder = tempfile::tempdir().unwrap();
        configure(folder.path(), "http://127.0.0.1", "");
        run(folder.path(), "migrate");
        let sign_up = |name| {
            let more = if name == ALICE { ",write:organization" } else { "" };
            let said = run(
                folder.path(),
                &format!(
                    "admin user create --username {name} --password {PASSWORD} --email {name}@example.com \
                 --must-change-password=false --admin=false --access-token --access-token-scopes \
                 write:repository,write:issue,read:user,read:organization{more}"
                ),
            );
            let is_token = |word: &&str| word.len() == 40 && word.chars().all(|c| c.is_ascii_hexdigit());
            (name, said.split_whitespace().find(is_token).unwrap_or_else(|| panic!("{said}")).to_owned())
        };
        let tokens = [ALICE, BOB, CAROL, PINARD].map(sign_up).into();
        Installed { database: fs::read(folder.path().join("gitea.db")).unwrap(), tokens }
    })
}

/// All that bears on behaviour is left at Gitea's default.
fn configure(folder: &Path, url: &str, more: &str) {
    let at = folder.display();
    let settings = format!(
        "RUN_USER = nobody\nWORK_PATH = {at}\n\
         [server]\nPROTOCOL = http+unix\nHTTP_ADDR = {at}/socket\nROOT_URL = {url}/\nPUBLIC_URL_DETECTION = auto\n\
         DISABLE_SSH = true\nOFFLINE_MODE = true\n\
         [database]\nDB_TYPE = sqlite3\nPATH = {at}/gitea.db\nSQLITE_TIMEOUT = 60000\n\
         [security]\nINSTALL_LOCK = true\nPASSWORD_HASH_ALGO = pbkdf2_v1\n\
         [oauth2]\nENABLED = false\n[cron.update_checker]\nENABLED = false\n[indexer]\nISSUE_INDEXER_TYPE = db\n\
         [log]\nLEVEL = Warn\n{more}"
    );
    fs::write(folder.join("app.ini"), settings).unwrap();
}

fn gitea(folder: &Path, args: &str, has_network: bool) -> Command {
    let mut command = Command::new("bwrap");
    let sandbox = "--dev-bind / / --proc /proc --unshare-user --uid 65534 --gid 65534 --unshare-pid --die-with-parent";
    command.args((!has_network).then_some("--unshare-net"));
    command.args(sandbox.split(' ')).args(["gitea", "--config"]).arg(folder.join("app.ini")).args(args.split(' '));
    let path = format!("{TOOLS}:{}", std::env::var("PATH").unwrap());
    // Each push starts the program three times more, and collecting garbage is a third of its start.
    command
        .env_clear()
        .env("GOGC", "400")
        .env("HOME", folder)
        .env("USER", "nobody")
        .env("PATH", path)
        .current_dir(folder)
        .stdin(Stdio::null());
    command
}

fn run(folder: &Path, args: &str) -> String {
    let output = gitea(folder, args, false).output().unwrap();
    assert!(output.status.success(), "gitea {args}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

impl Server {
    pub async fn start() -> Self {
        Self::start_with(None).await
    }

    /// With `more` lines in its settings, it also has this machine's loopback, where its webhooks can go.
    pub async fn start_with(more: Option<&str>) -> Self {
        let (folder, listener) = (tempfile::tempdir().unwrap(), TcpListener::bind("127.0.0.1:0").await.unwrap());
        let (url, socket) = (format!("http://{}", listener.local_addr().unwrap()), folder.path().join("socket"));
        configure(folder.path(), &url, more.unwrap_or_default());
        fs::write(folder.path().join("gitea.db"), &installed().database).unwrap();
        let log = fs::File::create(folder.path().join("log")).unwrap();
        let mut command = tokio::process::Command::from(gitea(folder.path(), "web", more.is_some()));
        let process = command.stdout(log.try_clone().unwrap()).stderr(log).kill_on_drop(true).spawn().unwrap();
        let listens = eventually(async || UnixStream::connect(&socket).await.ok()).await;
        assert!(listens.is_some(), "Gitea did not start: {:?}", fs::read_to_string(folder.path().join("log")));
        let mut tasks = JoinSet::new();
        tasks.spawn(forward(listener, socket));
        let http = reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none()).build().unwrap();
        Self { url, http, _process: process, _listener: tasks, folder }
    }

    pub fn token(&self, who: &str) -> String {
        installed().tokens[who].clone()
    }

    pub fn database(&self) -> PathBuf {
        self.folder.path().join("gitea.db")
    }

    /// Where the bare repositories are.
    pub fn repositories(&self) -> PathBuf {
        self.folder.path().join("data/gitea-repositories")
    }

    /// Runs a command of Gitea's own program, and gives what it prints.
    pub fn admin(&self, args: &str) -> String {
        run(self.folder.path(), &format!("admin {args}"))
    }

    /// One call of the API, with its status. An answer that is not JSON comes as a string.
    pub async fn try_api(&self, who: &str, method: &str, route: &str, body: Value) -> (u16, Value) {
        let request = self.http.request(method.parse().unwrap(), format!("{}/api/v1/{route}", self.url));
        let request = if body.is_null() { request } else { request.json(&body) };
        let response = request.header("authorization", format!("token {}", self.token(who))).send().await.unwrap();
        let (status, text) = (response.status().as_u16(), response.text().await.unwrap());
        (status, serde_json::from_str(&text).unwrap_or(Value::String(text)))
    }

    /// The same for a call that has to succeed.
    pub async fn api(&self, who: &str, method: &str, route: &str, body: Value) -> Value {
        let (status, answer) = self.try_api(who, method, route, body).await;
        assert!(status < 300, "{who}'s {method} {route}: {status} {answer}");
        answer
    }
}

async fn forward(listener: TcpListener, socket: PathBuf) {
    while let Ok((mut client, _)) = listener.accept().await {
        let socket = socket.clone();
        _ = client.set_nodelay(true);
        tokio::spawn(async move {
            tokio::io::copy_bidirectional(&mut client, &mut UnixStream::connect(socket).await?).await
        });
    }
}
