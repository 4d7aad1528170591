//! Real processes, with and without bubblewrap.

use std::{
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use tempfile::TempDir;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::unix::pipe,
};

use crate::{host::Host, *};

/// A user's home, a private home and a folder to work in.
struct Fixture {
    root: TempDir,
    confinement: Confinement,
}

impl Fixture {
    fn new(kind: Kind) -> Self {
        let root = TempDir::new().unwrap();
        for folder in ["user", "home", "work"] {
            fs::create_dir(root.path().join(folder)).unwrap();
        }
        let writable = vec![root.path().join("work")];
        Self { confinement: Confinement { writable, ..Confinement::new(kind, root.path().join("home")) }, root }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    fn host(&self) -> Host {
        Host::detect(|name| match name {
            "HOME" => Some(self.path("user").into()),
            // With none of the toolchains of whoever runs the tests.
            "PATH" => {
                let bubblewrap = Host::current().bubblewrap.and_then(|file| Some(file.parent()?.to_owned()));
                std::env::join_paths(
                    [self.path("user/project/venv/bin"), "/usr/bin".into()].into_iter().chain(bubblewrap),
                )
                .ok()
            }
            "https_proxy" => Some("http://127.0.0.1:9".into()),
            _ => None,
        })
    }

    fn sh(&self, script: &str) -> Command {
        Command::shell(script, self.path("work"))
    }

    async fn run(&self, command: Command) -> Output {
        launch::run(&self.host(), &self.confinement, command, None).await.unwrap()
    }

    async fn says(&self, script: &str) -> String {
        self.run(self.sh(script)).await.stdout.text()
    }

    /// A pipe that the grandchild of [`LINGER`] holds open for as long as it lives.
    fn liveness(&self) -> LivenessPipe {
        let fifo = self.path("work/pulse");
        assert!(std::process::Command::new("mkfifo").arg(&fifo).status().unwrap().success());
        let receiver = pipe::OpenOptions::new().open_receiver(&fifo).unwrap();
        LivenessPipe { receiver, keep_open: Some(pipe::OpenOptions::new().open_sender(&fifo).unwrap()) }
    }
}

const LINGER: &str = "(sh -c 'trap \"\" TERM HUP; printf x; exec sleep 600' >pulse &) ; sleep 600";

struct LivenessPipe {
    receiver: pipe::Receiver,
    keep_open: Option<pipe::Sender>,
}

impl LivenessPipe {
    async fn starts(&mut self) {
        self.receiver.read_u8().await.unwrap();
    }

    async fn stops(&mut self) {
        self.keep_open = None;
        let end = tokio::time::timeout(Duration::from_secs(60), self.receiver.read(&mut [0])).await;
        assert_eq!(end.expect("a descendant is still alive").unwrap(), 0);
    }
}

macro_rules! under_both_kinds {
    ($(async fn $name:ident($fixture:ident) $body:block)+) => {$(
        mod $name {
            use super::*;

            async fn story($fixture: Fixture) $body

            #[tokio::test]
            async fn with_no_isolation() {
                story(Fixture::new(Kind::None)).await;
            }

            #[tokio::test]
            #[ignore = "needs bubblewrap"]
            async fn under_bubblewrap() {
                story(Fixture::new(Kind::Bubblewrap)).await;
            }
        }
    )+};
}

under_both_kinds! {
    async fn the_probe_passes(fixture) {
        probe(fixture.confinement.kind).await.unwrap();
    }

    async fn a_command_reads_its_input_and_reports_both_streams_and_its_code(fixture) {
        let output = fixture.run(Command { stdin: Some(b"in".into()), ..fixture.sh("cat; echo oops >&2; exit 3") }).await;
        assert_eq!((output.ending, output.stdout.text(), output.stderr.text()), (Ending::Exited(3), "in".into(), "oops\n".into()));
        assert_eq!(fixture.run(Command::new(["no-such-program"], fixture.path("work"))).await.ending, Ending::Exited(127));
        assert_eq!(fixture.run(fixture.sh("kill -9 $$")).await.ending, Ending::Exited(137));
    }

    async fn a_command_on_a_line_answers_as_it_is_asked_and_leaves_nothing(fixture) {
        let (mut liveness, (mut ours, theirs)) = (fixture.liveness(), tokio::io::duplex(8));
        let command = fixture.sh(&format!("read -r word; echo \"$word!\"; echo aside >&2; {LINGER}"));
        let cancel = command.cancel.clone();
        let talk = async {
            ours.write_all(b"hello there\n").await.unwrap();
            let mut answer = [0; 13];
            ours.read_exact(&mut answer).await.unwrap();
            liveness.starts().await;
            cancel.cancel();
            answer
        };
        let (output, answer) = tokio::join!(fixture.confinement.converse(command, theirs), talk);
        let output = output.unwrap();
        assert_eq!((&answer, output.ending, output.stderr.text()), (b"hello there!\n", Ending::Cancelled, "aside\n".into()));
        assert_eq!(ours.read(&mut [0]).await.unwrap(), 0);
        liveness.stops().await;
    }

    async fn only_listed_variables_get_in(fixture) {
        let mut command = Command::new(["env"], fixture.path("work"));
        command.env.insert("MINE".into(), "a 'b' $c".into());
        let text = fixture.run(command).await.stdout.text();
        let mut names: Vec<_> = text.lines().filter_map(|line| line.split('=').next()).collect();
        names.retain(|name| !["PWD", "OLDPWD", "SHLVL", "_"].contains(name) && !name.starts_with("__CF"));
        names.sort_unstable();
        let proxy = (fixture.confinement.kind == Kind::None).then_some("https_proxy");
        assert_eq!(names, Vec::from_iter(["HOME", "LANG", "MINE", "PATH", "TMPDIR"].into_iter().chain(proxy)));
        assert!(text.contains("MINE=a 'b' $c\n") && text.contains(&format!("HOME={}\n", fixture.path("home").display())));
    }

    async fn a_flood_is_bounded_unless_it_goes_to_a_file(fixture) {
        let flood = fixture.sh("echo first; head -c 3000000 /dev/zero; echo last");
        let output = fixture.run(Command { output_limit: 10, ..flood.clone() }).await;
        assert_eq!(output.stdout.text(), "first\n[... 3000001 bytes cut ...]\nlast\n");
        fixture.run(Command { stdout_file: Some(fixture.path("out")), ..flood }).await;
        assert_eq!(fs::metadata(fixture.path("out")).unwrap().len(), 3_000_011);
    }

    async fn a_background_child_neither_hangs_the_command_nor_outlives_it(fixture) {
        let mut liveness = fixture.liveness();
        assert_eq!(fixture.says("exec 3>pulse; sleep 600 & echo done").await, "done\n");
        liveness.stops().await;
    }

    async fn a_timeout_ends_a_command_that_does_not_read_its_input(fixture) {
        let stuck = Command { stdin: Some(vec![0; 1 << 20]), timeout: Some(Duration::from_millis(50)), ..fixture.sh("sleep 600") };
        assert_eq!(fixture.run(stuck).await.ending, Ending::TimedOut);
    }

    async fn a_timeout_that_falls_while_the_sandbox_starts_leaves_no_descendant(fixture) {
        let mut liveness = fixture.liveness();
        let start = std::time::Instant::now();
        fixture.says(":").await;
        let start_up = start.elapsed();
        for percent in 50..110 {
            fixture.run(Command { timeout: Some(start_up * percent / 100), ..fixture.sh("exec sleep 100 >pulse") }).await;
        }
        liveness.stops().await;
    }

    async fn a_cancel_leaves_no_descendant(fixture) {
        let (mut liveness, command) = (fixture.liveness(), fixture.sh(LINGER));
        let cancel = command.cancel.clone();
        let (output, ()) = tokio::join!(fixture.run(command), async {
            liveness.starts().await;
            cancel.cancel();
        });
        assert_eq!(output.ending, Ending::Cancelled);
        liveness.stops().await;
    }

    async fn a_dropped_future_leaves_no_descendant(fixture) {
        let mut liveness = fixture.liveness();
        tokio::select! {
            output = fixture.run(fixture.sh(LINGER)) => panic!("{output:?}"),
            () = liveness.starts() => {}
        }
        liveness.stops().await;
    }

    async fn a_killed_owner_leaves_no_descendant(fixture) {
        // The owner is this very test, run again in a process that can be killed.
        if let Some(folder) = std::env::var_os("OWNER_WORKS_IN") {
            let confinement = Confinement { writable: vec![folder.clone().into()], home: folder.clone().into(), ..fixture.confinement.clone() };
            drop(fixture);
            confinement.run(Command::shell(LINGER, folder)).await.unwrap();
            return;
        }
        let mut liveness = fixture.liveness();
        let mut owner = tokio::process::Command::new(std::env::current_exe().unwrap());
        owner.args([std::thread::current().name().unwrap(), "--exact", "--include-ignored"]);
        let mut owner = owner.env("OWNER_WORKS_IN", fixture.path("work")).stdout(Stdio::null()).spawn().unwrap();
        tokio::select! {
            status = owner.wait() => panic!("{status:?}"),
            () = liveness.starts() => {}
        }
        owner.kill().await.unwrap();
        liveness.stops().await;
    }

    async fn a_toolchain_in_the_users_home_is_found(fixture) {
        fixture.write("user/.rustup/settings.toml", "stable");
        fixture.write("user/.nvm/versions/node/v9.0.0/bin/node", "");
        fixture.write("user/.nvm/versions/node/v22.1.0/bin/node", "");
        fs::create_dir_all(fixture.path("user/.cargo/bin")).unwrap();
        std::os::unix::fs::symlink("/bin/sh", fixture.path("user/.cargo/bin/made-up-tool")).unwrap();
        assert_eq!(fixture.says("made-up-tool -c 'cat $RUSTUP_HOME/settings.toml'").await, "stable");
        fixture.write("user/.nvm/alias/default", "9\n");
        assert_eq!(fixture.says("echo $PATH | grep -o 'node/[^/]*'").await, "node/v22.1.0\n");

        fs::create_dir_all(fixture.path("user/.pyenv/shims")).unwrap();
        fs::create_dir_all(fixture.path("user/.local/bin")).unwrap();
        let order = fixture.says("echo $PATH | tr : '\\n' | grep -oE '^/usr/bin|[.](pyenv|nvm|cargo|local)/' | uniq").await;
        assert_eq!(order, ".pyenv/\n/usr/bin\n.nvm/\n.cargo/\n.local/\n");
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn the_users_own_programs_run_and_nothing_around_them_is_shown() {
    let mut fixture = Fixture::new(Kind::Bubblewrap);
    let install = r#"cd ../user; share=$PWD/.local/share; tool=$share/uv/tools/lint; python=$share/uv/python/cpython-3.12
        program() { mkdir -p "${1%/*}"; printf '#!%s\n%s\n' "$2" "$3" >"$1"; chmod +x "$1"; }
        mkdir -p .local/bin $tool/bin $tool/lib $python.1/bin $python.1/lib/python3.12 .ssh project/venv/lib
        cp /bin/sh $python.1/bin/python3.12; ln -s cpython-3.12.1 $python; ln -s $python/bin/python3.12 $tool/bin/python
        touch $tool/pyvenv.cfg project/venv/pyvenv.cfg; echo linted >$tool/lib/code; echo by python >$python/lib/python3.12/os
        program $tool/bin/lint $tool/bin/python "cat $tool/lib/code $python/lib/python3.12/os"
        program $share/app/v1 /bin/sh 'echo app'; program .local/bin/plain /bin/sh 'echo plain'
        program project/venv/bin/in-venv /bin/sh 'echo in venv'
        for file in .ssh/key .netrc $share/app/login $share/uv/credentials $tool/uv-receipt.toml project/.env \
            project/venv/pip.conf project/venv/bin/activate; do echo made-up-secret >$file; done
        ln -s $tool/bin/lint .local/bin; ln -s ../share/app/v1 .local/bin/app; ln -s ../../.ssh/key ../../.ssh .local/bin"#;
    let unconfined = Confinement { kind: Kind::None, ..fixture.confinement.clone() };
    assert!(launch::run(&fixture.host(), &unconfined, fixture.sh(install), None).await.unwrap().success());

    assert_eq!(fixture.says("lint; app; plain; in-venv").await, "linted\nby python\napp\nplain\nin venv\n");
    assert_eq!(
        fixture.says("grep -Rls made-up-secret ../user; touch ../user/.local/bin/new && echo written").await,
        ""
    );

    // As under `aoc run` in a project whose virtual environment is active.
    fixture.confinement.writable.push(fixture.path("user/project"));
    assert_eq!(fixture.says("touch ../user/project/venv/lib/new && echo written").await, "written\n");
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn an_installation_has_its_data_and_none_of_its_logins() {
    let fixture = Fixture::new(Kind::Bubblewrap);
    let shown = "project/venv/ssl/cert.pem project/venv/share/zoneinfo/UTC maven/lib/a maven/boot/a
        project/venv/x86_64-conda-linux-gnu/sysroot/a maven/conf/logging/a .pyenv/versions/3.13/pip.conf";
    let shown = shown.replace('\n', " ");
    let secret =
        ".rbenv/vars .nodenv/versions/22/etc/npmrc .nvm/versions/node/v22/etc/npmrc .pyenv/versions/3.12/pip.conf
        .asdf/installs/nodejs/22/etc/npmrc maven/conf/settings.xml .local/share/a .local/lib/a share/a lib/a";
    shown.split_whitespace().for_each(|name| fixture.write(&format!("user/{name}"), "x"));
    secret.split_whitespace().for_each(|name| fixture.write(&format!("user/{name}"), "_authToken=made-up-secret"));
    let install = "cd ../user; mkdir -p bin .local/bin maven/bin project/venv/bin project/venv/conda-meta
        for file in bin/own maven/bin/mvn; do touch $file; chmod +x $file; ln -s $PWD/$file .local/bin; done";
    let unconfined = Confinement { kind: Kind::None, ..fixture.confinement.clone() };
    assert!(launch::run(&fixture.host(), &unconfined, fixture.sh(install), None).await.unwrap().success());

    assert_eq!(fixture.says(&format!("cd ../user; cat {shown}; grep -Rls made-up-secret .; :")).await, "xxxxxxx");
}

#[test]
fn mavens_settings_are_left_out_if_they_hold_a_password() {
    let fixture = Fixture::new(Kind::None);
    fixture.write("maven/m2.conf", "");
    fixture.write("maven/settings.xml", "<settings/>");
    assert_eq!(host::maven_settings(&fixture.path("maven")), [fixture.path("maven")]);
    fixture.write("maven/settings.xml", "<password>made-up</password>");
    assert_eq!(host::maven_settings(&fixture.path("maven")), [fixture.path("maven/m2.conf")]);
}

#[tokio::test]
async fn a_command_that_cannot_be_run_says_why() {
    let fixture = Fixture::new(Kind::None);
    for (command, why) in [
        (Command::new(Vec::<OsString>::new(), "/"), "names no program"),
        (Command::shell(":", fixture.path("nowhere")), "is not a folder"),
        (fixture.sh("a\0b"), "NUL"),
        (fixture.sh(&"x".repeat(4 << 20)), "too long"),
        (Command { env: [("A=B".into(), "c".into())].into(), ..fixture.sh(":") }, "cannot name a variable"),
    ] {
        let error = fixture.confinement.run(command).await.unwrap_err();
        assert!(matches!(&error, SandboxError::BadCommand(text) if text.contains(why)), "{error}");
    }
}

#[tokio::test]
async fn a_missing_or_failing_bubblewrap_is_no_result_of_the_command() {
    let fixture = Fixture::new(Kind::Bubblewrap);
    let failing = ["/usr/bin/false", "/bin/false"].map(Path::new).into_iter().find(|file| file.exists());
    for bubblewrap in [None, failing.map(Path::to_owned)] {
        let error = launch::run(&Host { bubblewrap, ..fixture.host() }, &fixture.confinement, fixture.sh(":"), None)
            .await
            .unwrap_err();
        assert!(matches!(error, SandboxError::Unavailable { .. }) && error.to_string().contains("`sandbox: none`"));
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn only_what_is_shown_can_be_read_and_only_what_is_writable_written() {
    let mut fixture = Fixture::new(Kind::Bubblewrap);
    let secrets = ["user/.cargo/credentials.toml", "user/notes", "shown/pinard/token", "shown/key", "work/conf/key"];
    secrets.iter().for_each(|file| fixture.write(file, "secret"));
    fixture.write("user/.cargo/bin/tool", "");
    fixture.write("shown/pinard/mirror/file", "public");
    fixture.confinement.read_only = vec![fixture.path("shown"), fixture.path("shown/pinard/mirror")];
    fixture.confinement.hidden = ["shown/pinard", "shown/key", "work/conf/key"].map(|name| fixture.path(name)).into();

    fixture.says("mv conf moved").await;
    assert_eq!(fixture.says("find .. -type f -exec cat {} +").await, "public");
    let writes =
        "for file in ../shown/new ../shown/pinard/mirror/new ~/new new; do touch $file && echo ${file##*/}; done";
    assert_eq!(fixture.says(writes).await, "new\nnew\n");
    assert!(fixture.path("home/new").exists() && fixture.path("work/new").exists());
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_command_has_its_own_processes_and_network_and_no_capabilities() {
    let fixture = Fixture::new(Kind::Bubblewrap);
    assert_eq!(fixture.says("echo $$; grep CapEff /proc/self/status").await, "2\nCapEff:\t0000000000000000\n");
    let ours = fs::read_link("/proc/self/ns/net").unwrap();
    assert_ne!(fixture.says("readlink /proc/self/ns/net").await.trim(), ours.to_str().unwrap());
}
