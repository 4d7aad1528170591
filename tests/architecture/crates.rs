//! The workspace's crates and their dependencies, as the manifests have them.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    fs,
    path::Path,
};

use toml::Value;

const KINDS: [&str; 3] = ["dependencies", "dev-dependencies", "build-dependencies"];

/// Each crate's dependencies of every kind, by package name.
pub struct Workspace(BTreeMap<String, Vec<String>>);

impl Workspace {
    pub fn read(root: &Path) -> Self {
        let manifest = |dir: &Path| toml::from_str::<Value>(&fs::read_to_string(dir.join("Cargo.toml")).unwrap());
        let top = manifest(root).unwrap();
        let members = fs::read_dir(root.join("crates")).unwrap().map(|it| manifest(&it.unwrap().path()).unwrap());
        let shared = &top["workspace"]["dependencies"];
        let entry = |it: Value| (it["package"]["name"].as_str().unwrap().to_owned(), dependencies(&it, shared));
        Self(members.chain([top.clone()]).map(entry).collect())
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// The shortest way from that crate to one whose name starts with `prefix`.
    pub fn chain(&self, from: &str, prefix: &str) -> Option<String> {
        let (mut open, mut seen) = (VecDeque::from([(from, from.to_owned())]), BTreeSet::new());
        while let Some((name, chain)) = open.pop_front() {
            for next in self.0.get(name).into_iter().flatten().filter(|next| seen.insert(*next)) {
                let chain = format!("{chain} -> {next}");
                if next.starts_with(prefix) {
                    return Some(chain);
                }
                open.push_back((next, chain));
            }
        }
        None
    }
}

fn dependencies(manifest: &Value, shared: &Value) -> Vec<String> {
    let targets = manifest.get("target").and_then(Value::as_table).into_iter().flat_map(|targets| targets.values());
    let tables = targets.chain([manifest]).flat_map(|part| KINDS.map(|kind| part.get(kind)?.as_table())).flatten();
    let package = |(key, entry): (&String, &Value)| {
        let renamed = entry.get("package").or_else(|| shared.get(key)?.get("package"));
        renamed.and_then(Value::as_str).unwrap_or(key).to_owned()
    };
    tables.flatten().map(package).collect()
}
