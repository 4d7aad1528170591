//! Finds and compiles what a script imports.
//!
//! QuickJS can abort the whole program if its heap fills while it compiles. So all that a script may import is
//! compiled before the heap has a limit, and nothing after. `js/shims/globals.js` takes away `eval` for that reason.

use std::{
    collections::HashMap,
    path::Path,
    sync::{Arc, OnceLock, mpsc},
};

use pinard_types::action::ProcessSource;
use rquickjs::{
    Context, Ctx, Exception, Module, Runtime,
    loader::{ImportAttributes, Loader, Resolver},
};

use super::{Thrown, builtin};
use crate::source::{candidates, is_relative, unpacked_path};

/// The built-in modules and a run's pinned files. Nothing is read from disk.
#[derive(Clone)]
pub struct Modules {
    source: Arc<ProcessSource>,
    run_dir: String,
    /// Set once compiling is over: by file, why it could not be compiled.
    failures: Arc<OnceLock<HashMap<String, String>>>,
}

impl Modules {
    pub fn new(source: ProcessSource, run_dir: String) -> Self {
        Self { source: Arc::new(source), run_dir, failures: Arc::default() }
    }

    /// Compiles every module, and runs none. A file that does not compile fails only a script that imports it.
    pub fn compile_all(&self, ctx: &Ctx<'_>) {
        let mut failures = HashMap::new();
        let (data, code): (Vec<_>, Vec<_>) = self.source.files.keys().partition(|file| file.ends_with(".json"));
        let files = data.into_iter().chain(code).map(|file| (file.clone(), format!("/{file}")));
        for (name, specifier) in files.chain(builtin::importable().map(|name| (name.clone(), name))) {
            let specifier = serde_json::Value::from(specifier);
            let mut text = format!("import {specifier};");
            if name.ends_with(".json") {
                // To QuickJS that is another module, whose `self_import` finds itself only if it comes first.
                text.insert_str(0, &format!("import {specifier} with {{type: 'json'}};"));
            }
            if let Err(error) = Module::declare(ctx.clone(), builtin::PREFIX, text) {
                failures.insert(name, Thrown::catch(ctx, &error).message);
            }
        }
        let _ = self.failures.set(failures);
    }

    fn find(&self, importer: &str, specifier: &str) -> Result<String, String> {
        if let Some(inner) = importer.strip_prefix(builtin::PREFIX) {
            if let Some([path, ..]) = is_relative(specifier).then(|| candidates(inner, specifier)).flatten() {
                return Ok(format!("{}{path}", builtin::PREFIX));
            } else if !specifier.starts_with("node:") {
                return Ok(specifier.trim_start_matches('/').into());
            }
        }
        if !is_relative(specifier) {
            return builtin::resolve(specifier);
        }
        let found = candidates(importer, specifier).into_iter().flatten().find(|it| self.source.files.contains_key(it));
        found.ok_or_else(|| {
            format!("cannot import {specifier:?}: a run has only the files that were imported by a literal path")
        })
    }
}

impl Resolver for Modules {
    fn resolve<'js>(
        &mut self,
        ctx: &Ctx<'js>,
        importer: &str,
        specifier: &str,
        _: Option<ImportAttributes<'js>>,
    ) -> rquickjs::Result<String> {
        self.find(importer, specifier).map_err(|message| Exception::throw_message(ctx, &message))
    }
}

impl Loader for Modules {
    fn load<'js>(
        &mut self,
        ctx: &Ctx<'js>,
        name: &str,
        _: Option<ImportAttributes<'js>>,
    ) -> rquickjs::Result<Module<'js>> {
        if let Some(failures) = self.failures.get() {
            let why =
                failures.get(name).map_or("only a .json file takes attributes, and only its type", String::as_str);
            return Err(Exception::throw_message(ctx, &format!("cannot load {name}: {why}")));
        }
        let Some(text) = self.source.files.get(name) else {
            let text = builtin::text(name).ok_or_else(|| rquickjs::Error::new_loading(name))?;
            return Module::declare(ctx.clone(), name, text + &self_import(name));
        };
        let module = Module::declare(ctx.clone(), name, as_module(name, text) + &self_import(name))?;
        let path = unpacked_path(Path::new(&self.run_dir), name);
        let meta = module.meta()?;
        meta.set("url", url::Url::from_file_path(&path).map(String::from).ok())?;
        meta.set("filename", path.to_str())?;
        meta.set("dirname", path.parent().and_then(Path::to_str))?;
        Ok(module)
    }
}

/// Makes QuickJS build a module's namespace while it links. If `import()` has to build it, and the heap is full,
/// QuickJS leaks the error, and then aborts the program when the runtime is freed.
fn self_import(name: &str) -> String {
    let file = serde_json::Value::from(format!("./{}", name.rsplit('/').next().unwrap_or(name)));
    format!("\n;import * as pinard$self from {file};")
}

fn as_module(name: &str, text: &str) -> String {
    let text = text.trim_start_matches('\u{feff}');
    if name.ends_with(".json") {
        format!("export default JSON.parse({});", serde_json::Value::from(text))
    } else {
        // QuickJS is handed a C string. A raw NUL can only stand in a literal or a comment, where this means the same.
        text.replace('\0', "\\x00")
    }
}

/// Compiles a file without running it, and gives the specifiers of its static imports.
pub fn imports_of(name: &str, text: &str) -> Result<Vec<String>, String> {
    if name.ends_with(".json") {
        return serde_json::from_str(text)
            .map(|serde::de::IgnoredAny| vec![])
            .map_err(|error| format!("{name}:{}:{}: this is not JSON", error.line(), error.column()));
    }
    let (found, specifiers) = mpsc::channel();
    let runtime = Runtime::new().map_err(|error| error.to_string())?;
    // The caller's thread may have a small stack.
    runtime.set_max_stack_size(512 << 10);
    runtime.set_loader(Recorder(found.clone()), Recorder(found));
    Context::full(&runtime).map_err(|error| error.to_string())?.with(|ctx| {
        let compiled = Module::declare(ctx.clone(), name, as_module(name, text));
        compiled.map(drop).map_err(|error| Thrown::catch(&ctx, &error).located(name, &Default::default()))
    })?;
    let check = |specifier: String| {
        if !is_relative(&specifier) {
            builtin::resolve(&specifier).map_err(|message| format!("{name}: {message}"))?;
        }
        Ok(specifier)
    };
    specifiers.try_iter().map(check).collect()
}

/// Notes each import, and answers it with an empty module.
struct Recorder(mpsc::Sender<String>);

impl Resolver for Recorder {
    fn resolve<'js>(
        &mut self,
        _: &Ctx<'js>,
        _: &str,
        specifier: &str,
        _: Option<ImportAttributes<'js>>,
    ) -> rquickjs::Result<String> {
        let _ = self.0.send(specifier.into());
        Ok(builtin::PREFIX.into())
    }
}

impl Loader for Recorder {
    fn load<'js>(
        &mut self,
        ctx: &Ctx<'js>,
        name: &str,
        _: Option<ImportAttributes<'js>>,
    ) -> rquickjs::Result<Module<'js>> {
        Module::declare(ctx.clone(), name, "")
    }
}
