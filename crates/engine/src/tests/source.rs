//! Gathering and pinning a process's files.

use std::fs;

use pinard_types::action::ProcessSource;
use serde_json::json;

use super::fixture::{Fixture, new_run, process, tree};
use crate::{EngineError, gather_file, gather_file_from};

#[tokio::test]
async fn relative_imports_are_followed_however_they_are_written_and_saved() {
    let entry = "\u{feff}#!/usr/bin/env node\r\nimport { a } from '../shared/a.js';\r\n\
        import data from './data.json' with { type: 'json' };\r\nexport * from './lib';\r\n\
        /** @type {import('./types.js').T} */ const prompt = `Write import('./broken.js')`;\r\n\
        export const process = async () => [a, data, (await import('./late.js')).default];\r\n";
    let source = tree(&[
        ("pinard/swe/process.js", entry),
        ("pinard/shared/a.js", "import '../swe/process.js'; export { b as a } from '../../b';"),
        ("b.js", "export const b = 'b';"),
        ("pinard/swe/data.json", "\u{feff}{\"n\": 1}"),
        ("pinard/swe/lib/index.js", ""),
        ("pinard/swe/late.js", "export default await Promise.resolve('late');"),
        ("pinard/swe/broken.js", "not JavaScript at all"),
        ("unused.js", ""),
    ])
    .unwrap();
    assert_eq!(source.files.len(), 6);
    assert_eq!(Fixture::of(source).await.result().await, json!(["b", {"n": 1}, "late"]));
}

#[test]
fn a_file_that_cannot_be_loaded_is_named_with_the_cause() {
    for (entry, said) in [
        ("import './bad.js';", "p/bad.js:2:11: SyntaxError: unexpected token in expression: ';'"),
        ("import './bad.json';", "p/bad.json:1:2: this is not JSON"),
        ("import './gone.js';", "p/process.js imports \"./gone.js\", but there is no file p/gone.js"),
        ("import '../../up.js';", "p/process.js imports \"../../up.js\", which is outside its repository"),
        ("import 'lodash';", "p/process.js: cannot import \"lodash\": a process imports @a5c-ai/babysitter-sdk,"),
        ("import 'pinard://steps.js';", "p/process.js: cannot import"),
        ("import 'node:../steps';", "p/process.js: cannot import"),
    ] {
        let files = [("p/process.js", entry), ("p/bad.js", "\nconst a = ;"), ("p/bad.json", "{]")];
        let error = tree(&files).unwrap_err().to_string();
        assert!(error.starts_with(said), "{error}");
    }
    assert!(tree(&[("p.js", &"[".repeat(100_000))]).is_err());
}

#[tokio::test]
async fn an_error_in_an_imported_file_names_that_file() {
    let files =
        [("p.js", "export { process } from './a (b).js';"), ("a (b).js", "export function process() {\n  nope();\n}")];
    let failure = Fixture::of(tree(&files).unwrap()).await.failure().await;
    assert_eq!(failure, "a (b).js:2:3: ReferenceError: nope is not defined");
}

#[tokio::test]
async fn a_run_keeps_its_own_copy_of_files_from_disk() {
    let fixture = Fixture::empty();
    let folder = fixture.folder.path().join("repo/flows");
    fs::create_dir_all(&folder).unwrap();
    let entry = "import word from '../flows/word.js'; export default (_, ctx) => ctx.breakpoint('?').then(() => word);";
    fs::write(folder.join("main.js"), entry).unwrap();
    fs::write(folder.join("word.js"), "export default 'old';").unwrap();
    let source = gather_file(&folder.join("main.js")).unwrap();
    assert_eq!(source.files.keys().collect::<Vec<_>>(), ["flows/main.js", "flows/word.js"]);
    fixture.engine.create(&fixture.dir, new_run(source)).await.unwrap();
    fixture.drive().await;

    fs::write(folder.join("word.js"), "export default 'new';").unwrap();
    fs::write(fixture.dir.process_path().unwrap(), "scribbled over").unwrap();
    fixture.answer("Approve").await;
    assert_eq!(fixture.result().await, "old");
    assert_eq!(fs::read_to_string(fixture.dir.process_path().unwrap()).unwrap(), entry);
    assert!(gather_file(&folder.join("gone.js")).unwrap_err().to_string().starts_with("cannot read the process file"));
}

#[tokio::test]
async fn files_may_import_and_pass_on_each_others_exports_in_a_circle() {
    let files = [
        ("p.js", "import { b, c } from './b.js'; export const a = 1; export { b }; export default () => [b, c()];"),
        (
            "b.js",
            "import { a, b as again } from './p.js'; export { a, again }; export const b = await 2; export * from './c.js';",
        ),
        ("c.js", "import { a } from './b.js'; export { b } from './p.js'; export const c = () => a // No line break"),
    ];
    assert_eq!(Fixture::of(tree(&files).unwrap()).await.result().await, json!([2, 1]));
}

#[tokio::test]
async fn a_late_import_runs_its_file_only_then_and_fails_only_then() {
    let entry = "export default async () => [
        globalThis.ran, (await import('./late.js'), globalThis.ran),
        (await import('./data.json', {with: {type: 'json'}})).default, (await import('./data.json')).default,
        await import('./lacking.js').catch((error) => error.message.split(': a run')[0]),
        await import('./late.js', {with: {type: 'text'}}).catch((error) => error.message.split(':')[0]),
    ];";
    let files = [
        ("p.js", entry),
        ("late.js", "globalThis.ran = 1;"),
        ("data.json", "2"),
        ("lacking.js", "import './gone.js';"),
    ];
    let lacking = "cannot load lacking.js: Error: cannot import \"./gone.js\"";
    assert_eq!(
        Fixture::of(tree(&files).unwrap()).await.result().await,
        json!([null, 1, 2, 2, lacking, "cannot load late.js"])
    );
}

#[tokio::test]
async fn naming_a_file_from_another_folder_does_not_make_it_another_source() {
    let fixture = Fixture::empty();
    let (folder, file) = (fixture.folder.path(), fixture.folder.path().join("flows/main.js"));
    fs::create_dir(folder.join("flows")).unwrap();
    fs::write(&file, "export default () => nope(); // No line break follows").unwrap();
    fixture.engine.create(&fixture.dir, new_run(gather_file_from(&file, folder).unwrap())).await.unwrap();
    assert!(!fixture.engine.upgrade(&fixture.dir, gather_file(&file).unwrap()).await.unwrap());
    let failure = fixture.failure().await;
    assert!(failure.starts_with("flows/main.js:1:"), "{failure}");
}

#[tokio::test]
async fn a_lost_copy_is_reported_and_an_upgrade_fixes_it() {
    let fixture = Fixture::new("return 1;").await;
    fs::remove_dir_all(fixture.dir.path().join("pinned")).unwrap();
    assert!(fixture.try_drive().await.unwrap_err().to_string().contains("give it one with `aoc runs upgrade`"));
    fixture.engine.upgrade(&fixture.dir, process("return 1;")).await.unwrap();
    assert_eq!(fixture.result().await, 1);
}

#[tokio::test]
async fn a_source_whose_paths_leave_the_runs_folder_is_refused() {
    let fixture = Fixture::empty();
    for path in ["../escape.js".into(), fixture.folder.path().join("escape.js").display().to_string()] {
        let source = ProcessSource { entry: path.clone(), files: [(path, String::new())].into() };
        assert!(matches!(fixture.engine.create(&fixture.dir, new_run(source)).await, Err(EngineError::Source(_))));
    }
    assert_eq!(fs::read_dir(fixture.folder.path()).unwrap().count(), 0);
}
