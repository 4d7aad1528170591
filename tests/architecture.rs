//! The shape of the code: which modules and crates may know of which.

mod crates;
mod imports;
mod modules;

use std::{fs, path::Path, thread};

use self::{crates::Workspace, modules::Crate};

/// The crates that work with any forge.
const NEUTRAL: [&str; 5] = ["pinard-policy", "pinard-runner", "pinard-daemon", "pinard-store", "pinard-forge"];

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

#[test]
fn no_sibling_modules_import_each_other_in_a_circle() {
    let libraries = fs::read_dir(root().join("crates")).unwrap().map(|entry| entry.unwrap().path().join("src/lib.rs"));
    let readers: Vec<_> = libraries
        .chain([root().join("src/main.rs")])
        .map(|file| thread::spawn(move || imports::circles(&Crate::read(root(), &file))))
        .collect();
    let circles: Vec<_> = readers.into_iter().flat_map(|reader| reader.join().unwrap()).collect();
    assert!(circles.is_empty(), "move what both need into a module of its own:\n\n{}", circles.join("\n\n"));
}

#[test]
fn no_neutral_crate_leads_to_a_forges_adapter() {
    let workspace = Workspace::read(root());
    let chains: Vec<_> = NEUTRAL.iter().filter_map(|name| workspace.chain(name, "pinard-forge-")).collect();
    assert!(chains.is_empty(), "only the command line may choose an adapter:\n{}", chains.join("\n"));
    let missing: Vec<_> = NEUTRAL.iter().filter(|name| !workspace.has(name)).collect();
    assert!(missing.is_empty(), "there is no such crate: {missing:?}");
}

fn folder_with(files: &[(&str, &str)]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let file = folder.path().join(name);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, text).unwrap();
    }
    folder
}

/// The first line of each circle in a crate whose `b` imports `a`, and whose `a` has this text.
fn circles_with(a: &str) -> Vec<String> {
    let folder = folder_with(&[
        ("lib.rs", "mod a; mod b; mod c; pub use b::Named as Renamed; pub use c::*; pub struct Own;"),
        ("a.rs", a),
        ("b/mod.rs", "pub mod deep; pub struct Named;"),
        ("b/deep.rs", "use crate::a::A; pub fn f() {}"),
        ("c.rs", "pub struct Globbed(crate::b::Named);"),
    ]);
    let circles = imports::circles(&Crate::read(folder.path(), &folder.path().join("lib.rs")));
    circles.iter().map(|circle| circle.lines().next().unwrap().to_owned()).collect()
}

#[test]
fn a_circle_is_found_however_the_import_is_written() {
    for a in [
        "use crate::{Own, b::{self, deep::f}};",
        "use super::b::*;",
        "use crate::Renamed;",
        "fn g() { crate::b::deep::f() }",
        "fn g() { println!(\"{:?}\", super::Renamed) }",
        "mod inner { use super::super::b; }",
        "use super::*; fn g(_: Renamed) {}",
        "#[cfg(test)] mod tests {} use crate::b;",
    ] {
        assert_eq!(circles_with(a), ["a -> b -> a"], "{a}");
    }
    assert_eq!(circles_with("use crate::Globbed;"), ["a -> c -> b -> a"]);
    let nested = "mod x { use super::Y; } mod y { pub struct Y(super::x::X); } use self::y::Y;";
    assert_eq!(circles_with(nested), ["a::x -> a::y -> a::x"]);
}

#[test]
fn a_parents_own_items_tests_and_comments_make_no_circle() {
    for a in [
        "use crate::Own;",
        "use super::*; fn g(_: Own) {}",
        "#[cfg(test)] mod tests { use crate::b; }",
        "#[cfg(test)] pub(crate) mod tests;",
        "/// See [`crate::b`].\npub(crate) const A: &str = \"crate::b\";",
    ] {
        assert_eq!(circles_with(a), [""; 0], "{a}");
    }
}

#[test]
fn an_adapter_is_found_behind_other_crates_and_other_names() {
    let folder = folder_with(&[
        ("Cargo.toml", "package.name = 'top'\nworkspace.dependencies.alias.package = 'forge-x'"),
        ("crates/a/Cargo.toml", "package.name = 'a'\ndev-dependencies.b.workspace = true"),
        ("crates/b/Cargo.toml", "package.name = 'b'\ntarget.'cfg(unix)'.dependencies.alias.workspace = true"),
        ("crates/c/Cargo.toml", "package.name = 'c'\ndependencies.serde = '1'"),
    ]);
    let workspace = Workspace::read(folder.path());
    assert_eq!(workspace.chain("a", "forge-").unwrap(), "a -> b -> forge-x");
    assert_eq!(workspace.chain("c", "forge-"), None);
}
