//! The modules that come with the engine.

/// What the names of built-in modules start with. No process file's does, since such a path has no `//`.
pub const PREFIX: &str = "pinard://";

macro_rules! modules {
    ($($path:literal),+) => { &[$(($path, include_str!(concat!("../../js/", $path)))),+] };
}

const MODULES: &[(&str, &str)] = modules![
    "main.js",
    "marks.js",
    "state.js",
    "steps.js",
    "life.js",
    "race.js",
    "tasks.js",
    "context.js",
    "sdk.js",
    "shims/date.js",
    "shims/globals.js",
    "shims/locale.js",
    "shims/random.js",
    "shims/url.js",
    "node/io.js",
    "node/crypto.js",
    "node/os.js",
    "node/path.js",
    "node/process.js",
    "node/url.js",
    "node/util.js"
];

const SDK: &str = "@a5c-ai/babysitter-sdk";

const FILE_FUNCTIONS: &str = "access appendFile chmod chown copyFile cp glob link lstat mkdir mkdtemp open opendir \
    readFile readdir readlink realpath rename rm rmdir stat symlink truncate unlink utimes watch writeFile";

/// Node's other modules load, so that a file runs until it really does I/O. A named import needs its name here.
const WITHOUT_EFFECT: &[(&str, &str)] = &[
    ("fs", "close createReadStream createWriteStream exists read write"),
    ("fs/promises", ""),
    ("child_process", "exec execFile execFileSync execSync fork spawn spawnSync"),
    ("http", "Agent createServer get request"),
    ("https", "Agent createServer get request"),
    ("net", "Socket connect createConnection createServer"),
    ("tls", "connect createServer"),
    ("dgram", "createSocket"),
    ("dns", "lookup resolve"),
    ("readline", "createInterface"),
    ("readline/promises", "createInterface"),
    ("stream", "Readable Transform Writable pipeline"),
    ("stream/promises", "finished pipeline"),
    ("worker_threads", "Worker"),
    ("module", "createRequire"),
];

/// The name of the built-in module that a process means by this specifier.
pub fn resolve(specifier: &str) -> Result<String, String> {
    if specifier.strip_prefix(SDK).is_some_and(|rest| rest.is_empty() || rest.starts_with('/')) {
        return Ok(format!("{PREFIX}sdk.js"));
    }
    let module = specifier.trim_start_matches("node:").trim_end_matches("/posix");
    let name = format!("{PREFIX}node/{module}.js");
    if module != "io" && text(&name).is_some() {
        return Ok(name);
    }
    Err(format!(
        "cannot import {specifier:?}: a process imports {SDK}, files by relative path, and a few of Node's modules; \
         use anything else from a shell task"
    ))
}

/// The names of all that `resolve` can give.
pub fn importable() -> impl Iterator<Item = String> {
    let shims = MODULES.iter().filter(|(path, _)| *path == "sdk.js" || path.starts_with("node/"));
    let shims = shims.map(|(path, _)| format!("{PREFIX}{path}"));
    shims.chain(WITHOUT_EFFECT.iter().map(|(module, _)| format!("{PREFIX}node/{module}.js")))
}

/// The source of the built-in module with that name.
pub fn text(name: &str) -> Option<String> {
    let path = name.strip_prefix(PREFIX)?;
    if let Some((_, text)) = MODULES.iter().find(|(known, _)| *known == path) {
        return Some((*text).to_owned());
    }
    let module = path.strip_prefix("node/")?.strip_suffix(".js")?;
    WITHOUT_EFFECT.iter().find(|(known, _)| *known == module).map(|(_, names)| without_effect(module, names))
}

fn without_effect(module: &str, names: &str) -> String {
    let mut names: Vec<_> = names.split_whitespace().map(String::from).collect();
    let mut text = format!("import {{ refuse }} from '{PREFIX}node/io.js'; export * as default from 'node:{module}';");
    if module.starts_with("fs") {
        names.extend(FILE_FUNCTIONS.split_whitespace().map(String::from));
        text += "export const constants = {};";
    }
    if module == "fs" {
        names.extend(names.clone().into_iter().map(|name| name + "Sync"));
        text += "export * as promises from 'node:fs/promises';";
    }
    text.extend(names.iter().map(|name| format!("export const {name} = refuse('{name} of node:{module}');")));
    text
}
