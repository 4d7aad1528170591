//! The programs that a task finds and installs, with the real pip, npm and cargo and an index on loopback.

use std::sync::{Arc, Mutex};

use axum::{Router, http::HeaderMap, response::Html, routing::get};
use pinard_sim::Turn;
use serde_json::json;

use crate::{
    broker::{assert_has, implementing, told},
    world::{Plan, World},
};

const PASSWORD: &str = "made-up-password-52c1";
/// As in packaging/pinard.service.
const SERVICES_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// Makes a wheel and an npm package in ~/packages, each with a program that says its own name.
const PACKAGES: &str = r#"mkdir -p ~/packages/wheel/hello-1.dist-info ~/packages/package && cd ~/packages/wheel
    echo 'def main(): print("from pip")' >hello.py; cd hello-1.dist-info; : >RECORD
    printf 'Metadata-Version: 2.1\nName: hello\nVersion: 1\n' >METADATA
    printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' >WHEEL
    printf '[console_scripts]\nhello-pip = hello:main\n' >entry_points.txt
    cd ..; python3 -m zipfile -c ../hello.whl *; cd ../package
    echo '{"name": "hello", "version": "1.0.0", "bin": {"hello-npm": "main.js"}}' >package.json
    printf '#!/usr/bin/env node\nconsole.log("from npm")\n' >main.js; cd ..; tar czf hello.tgz package"#;

const ONE_PYTHON: &str = r#"{ pip -V; pip3 -V; python -m pip -V; python3 -m pip -V; } 2>&1 | uniq | wc -l"#;

/// A world whose user has pip and npm set to an open index of their own, and to others with a login. It gives the
/// logins that come.
async fn with_an_index() -> (World, Arc<Mutex<Vec<String>>>) {
    let mut world = World::not_started(Plan { sandbox: "bubblewrap", ..Plan::default() }).await;
    world.home.lend_toolchains();
    world.home.sh(PACKAGES).await;
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (host, logins) = (listener.local_addr().unwrap(), Arc::<Mutex<Vec<String>>>::default());
    let file = |name: &str| {
        let (bytes, logins) = (std::fs::read(world.home.path("../packages").join(name)).unwrap(), logins.clone());
        get(async move |headers: HeaderMap| {
            logins.lock().unwrap().extend(headers.get("authorization").map(|it| format!("{it:?}")));
            bytes
        })
    };
    let version = json!({"name": "hello", "version": "1.0.0", "bin": {"hello-npm": "main.js"},
        "dist": {"tarball": format!("http://{host}/hello.tgz")}});
    let package = json!({"name": "hello", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}});
    let index = Router::new()
        .route("/simple/hello/", get(Html(r#"<a href="/hello-1-py3-none-any.whl">hello</a>"#)))
        .route("/hello-1-py3-none-any.whl", file("hello.whl"))
        .route("/hello", get(axum::Json(package)))
        .route("/hello.tgz", file("hello.tgz"));
    tokio::spawn(async { axum::serve(listener, index).await });
    let pip =
        format!("[global]\nindex-url = http://{host}/simple\nextra-index-url = http://me:{PASSWORD}@{host}/ours\n");
    world.home.write("../.config/pip/pip.conf", &pip);
    world.home.write("../.npmrc", &format!("registry=http://{host}/\n//{host}/ours/:_authToken={PASSWORD}\n"));
    (world, logins)
}

/// Runs the first commands in one task and the last in the next, and gives what they printed.
async fn in_two_tasks(world: &mut World, first: &[&str], next: &str) -> Vec<String> {
    let plan = Turn::submit(json!({"outcome": "change", "summary": "Add notes."}));
    let turns = first.iter().map(|command| Turn::bash(command)).chain([plan]);
    world.model.set_script(implementing([Turn::bash(next), Turn::write("NOTES.md", "x")]).task("analyze-work", turns));
    world.start().await;
    world.owners_issue().await;
    world.green_mr().await;
    let told = [told(world, "analyze-work"), told(world, "implement")].concat();
    assert!(!told.concat().contains("[exit code"), "{told:#?}");
    told
}

#[tokio::test]
#[ignore = "needs bubblewrap, Python and Node"]
async fn what_a_task_installs_comes_from_the_users_index_without_the_login_and_stays_for_the_next() {
    let (mut world, logins) = with_an_index().await;
    let cargo = "cargo new -q --vcs none ~/hello-cargo && cargo install -q --offline --path ~/hello-cargo";
    let search = format!("env; grep -rs 'made-up' ~ {}/.??* || :", world.home.root().display());
    let first = [ONE_PYTHON, "pip install hello", "npm install -g hello", cargo, "hello-pip", &search];
    let told = in_two_tasks(&mut world, &first, "hello-pip; hello-npm; hello-cargo").await;

    assert_eq!([&told[0], &told[4], &told[6]], ["1\n", "from pip\n", "from pip\nfrom npm\nHello, world!\n"]);
    assert!(!told[5].contains(PASSWORD) && logins.lock().unwrap().is_empty(), "{}", told[5]);
}

#[tokio::test]
#[ignore = "needs bubblewrap and Python"]
async fn under_a_services_path_python_and_pip_are_one_installation() {
    let (mut world, _) = with_an_index().await;
    world.home.set("PATH", SERVICES_PATH);
    let told =
        in_two_tasks(&mut world, &[ONE_PYTHON, "pip install hello"], "python -c 'import hello' && hello-pip").await;
    assert_eq!([&told[0], &told[2]], ["1\n", "from pip\n"]);
}

#[tokio::test]
#[ignore = "needs bubblewrap and Python"]
async fn a_virtual_environment_on_the_daemons_path_lends_its_packages_and_is_not_changed() {
    let (mut world, _) = with_an_index().await;
    let venv = r#"python3 -m venv ~/venv; echo 'word = "lent"' >$(echo ~/venv/lib/*/site-packages)/lent.py
        printf '#!%s\nimport hello, lent; print(lent.word); hello.main()\n' ~/venv/bin/python >~/venv/bin/both
        chmod +x ~/venv/bin/both"#;
    world.home.sh(venv).await;
    world.home.set("PATH", &format!("{}/venv/bin:{SERVICES_PATH}", world.home.root().display()));
    let told = in_two_tasks(&mut world, &[ONE_PYTHON, "pip install hello"], "both; hello-pip").await;

    assert_eq!([&told[0], &told[2]], ["1\n", "lent\nfrom pip\nfrom pip\n"]);
    assert_has(&world.home.sh("~/venv/bin/both 2>&1 || :").await, "No module named 'hello'");
}
