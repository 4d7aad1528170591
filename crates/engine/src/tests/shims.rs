//! What stands in for Node. The expected values are Node's, in en-US and UTC.

use serde_json::json;

use super::fixture::{Fixture, module, result_of};

/// Each line is an expression, ` gives `, and its value as JSON.
async fn check(imports: &str, table: &str) {
    let rows: Vec<_> = table.lines().filter_map(|line| line.trim().split_once(" gives ")).collect();
    let expressions: Vec<_> = rows.iter().map(|(expression, _)| *expression).collect();
    let source = module(&format!("{imports}\nexport default async () => [\n{}];", expressions.join(",\n")));
    let result = Fixture::of(source).await.result().await;
    for (index, (expression, expected)) in rows.into_iter().enumerate() {
        assert_eq!(result[index].to_string(), expected, "{expression}");
    }
}

#[tokio::test]
async fn dates_read_the_journals_clock_in_utc() {
    let table = r#"
        [new Date(), Date.now(), performance.now()] gives ["2026-03-01T12:00:00.000Z",1772366400000,0]
        Date() gives "Sun Mar 01 2026 12:00:00 GMT+0000 (Coordinated Universal Time)"
        [new Date(2020, 1, 3, 4), new Date(0)] gives ["2020-02-03T04:00:00.000Z","1970-01-01T00:00:00.000Z"]
        ['2020-02-03', '2020-02-03T00:00', 'Feb 3 2020', '2020-02-03T01:00+01:00'].map((it) => new Date(it).getHours()) gives [0,0,0,0]
        [new Date() instanceof Date, new (class extends Date {})().getDate(), `${new Date('x')}`] gives [true,1,"Invalid Date"]
        new Date().toLocaleString() gives "3/1/2026, 12:00:00 PM"
        new Date().toLocaleDateString('en-US', {year: 'numeric', month: 'long', day: 'numeric'}) gives "March 1, 2026"
    "#;
    check("", table).await;
}

#[tokio::test]
async fn numbers_and_texts_follow_the_habits_of_en_us() {
    let table = r#"
        [1234567.891234, -1000, 0.5, NaN].map((it) => it.toLocaleString()) gives ["1,234,567.891","-1,000","0.5","NaN"]
        (1234.5).toLocaleString('en-US', {style: 'currency', currency: 'USD'}) gives "$1,234.50"
        (0.256).toLocaleString(undefined, {style: 'percent', maximumFractionDigits: 1}) gives "25.6%"
        ['b', 'B', 'é', 'a', 'f', 'A', 'e'].sort((a, b) => a.localeCompare(b)).join('') gives "aAbBeéf"
        ['v10'.localeCompare('v9', 'en', {numeric: true}), 'a'.localeCompare('Á', 'en', {sensitivity: 'base'})] gives [1,0]
    "#;
    check("", table).await;
}

#[tokio::test]
async fn the_usual_globals_are_there() {
    let table = r#"
        ((it) => [it.hostname, it.port, it.pathname, it.searchParams.get('q')])(new URL('../b?q=x+y', 'https://h.test:8/a/c/')) gives ["h.test","8","/a/b","x y"]
        ((it) => (it.searchParams.set('q', 'a&b c'), it.hash = 'top', it))(new URL('http://h.test?q=1&r=2')) gives "http://h.test/?q=a%26b+c&r=2#top"
        [URL.canParse('nonsense'), `${new URLSearchParams({a: 1, b: 'é'})}`] gives [false,"a=1&b=%C3%A9"]
        [[...new TextEncoder().encode('aé')], new TextDecoder().decode(new TextEncoder().encode('😀%'))] gives [[97,195,169],"😀%"]
        ((it) => (it.self = it, it = structuredClone(it), [it.self === it, it.m.get(1), it.d.getTime()]))({m: new Map([[1, [2]]]), d: new Date(5)}) gives [true,[2],5]
        [typeof FinalizationRegistry, new WeakRef({a: 1}).deref(), crypto.randomUUID().length] gives ["undefined",{"a":1},36]
    "#;
    check("", table).await;
}

#[tokio::test]
async fn the_modules_of_node_that_need_no_io_work() {
    let imports = "import path, { join } from 'node:path'; import * as bare from 'path'; import os from 'node:os';
        import { fileURLToPath, pathToFileURL } from 'node:url'; import { createHash, randomBytes } from 'crypto';
        import { env } from 'node:process';";
    let table = r#"
        [join('a', '', '../b/', 'c.md'), join('/', '..', 'a/'), join(), bare.normalize('../a/./../..')] gives ["b/c.md","/a/",".","../.."]
        [path.resolve('/a', 'b', '/c', 'd/'), path.relative('/a/b', '/a/c/d'), path.posix.sep] gives ["/c/d","../c/d","/"]
        ['/a/b.tar.gz', 'a/', '/', '.env'].map((it) => [path.dirname(it), path.basename(it), path.extname(it)]) gives [["/a","b.tar.gz",".gz"],[".","a",""],["/","",""],[".",".env",""]]
        [path.parse('/a/b.c'), path.format({dir: 'a', name: 'b', ext: '.c'})] gives [{"root":"/","dir":"/a","base":"b.c","ext":".c","name":"b"},"a/b.c"]
        [pathToFileURL('/a b/#c').href, fileURLToPath('file:///a%20b')] gives ["file:///a%20b/%23c","/a b"]
        [fileURLToPath(import.meta.url), import.meta.filename].map((it) => it === env.BABYSITTER_PROCESS_PATH) gives [true,true]
        [os.EOL, os.tmpdir(), randomBytes(4).toString('hex').length] gives ["\n","/tmp",8]
        createHash('sha256').update('a').update('bc').digest('hex').slice(0, 16) gives "ba7816bf8f01cfea"
    "#;
    check(imports, table).await;
}

#[tokio::test]
async fn the_io_modules_load_and_throw_when_called() {
    let imports = "import fs, { existsSync, promises } from 'node:fs'; import * as files from 'fs/promises'; \
        import { exec } from 'child_process'; import { promisify } from 'node:util'; const run = promisify(exec);";
    for call in [
        "fs.readFileSync('a')",
        "existsSync('a')",
        "promises.writeFile('a')",
        "files.mkdir('a')",
        "run('ls')",
        "(await import('node:https')).default.get()",
        "fetch('a')",
    ] {
        let failure =
            Fixture::of(module(&format!("{imports}\nexport default async () => {call};"))).await.failure().await;
        assert!(failure.starts_with("process.js:2:") && failure.ends_with("do this in a shell task"), "{failure}");
    }
}

#[tokio::test]
async fn random_numbers_differ_between_runs_and_spread_evenly() {
    let body = "const all = Array.from({length: 4000}, Math.random);
        return [all[0], new Set(all).size, all.every((it) => it >= 0 && it < 1), Math.round(all.reduce((a, b) => a + b) / 400)];";
    let (first, second) = (result_of(body).await, result_of(body).await);
    assert_ne!(first[0], second[0]);
    assert_eq!(json!([first[1], first[2], first[3]]), json!([4000, true, 5]));
}
