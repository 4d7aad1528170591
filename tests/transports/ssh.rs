//! Git over SSH, against OpenSSH's own server.

use std::{fs, process::Stdio};

use pinard_sim::Protection;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    net::TcpListener,
    process::Child,
};

use super::{merge_an_issue, run_says, set_gitlab, wrap};
use crate::world::{Plan, World};

/// A world whose daemon has `ssh_key`, and an sshd of its own that knows the key `~/ssh/bot`.
async fn over_ssh(key: &str) -> (World, Child) {
    let mut world = World::not_started(Plan::default()).await;
    let dir = world.home.root().join("ssh").display().to_string();
    world.home.write("../ssh/shell.sh", include_str!("gitlab-shell.sh"));
    let keys = "cd ../ssh; for key in host bot stranger; do ssh-keygen -q -t ed25519 -N '' -f $key; done; id -un";
    let user = world.home.sh(keys).await;
    let login = world.gitlab.url().replace("://", &format!("://ssh:{}@", world.pinard.token()));
    let public = world.home.read("../ssh/bot.pub");
    world.home.write("../ssh/authorized", &format!("restrict,command=\"sh {dir}/shell.sh {login} {dir}\" {public}"));
    let (sshd, port) = start_sshd(&world, &dir).await;

    world.gitlab.set_ssh_clone_root(&format!("ssh://{}@127.0.0.1:{port}/", user.trim()));
    set_gitlab(&world, &format!("host: '{}', ssh_key: ~/ssh/{key}", world.gitlab.url()));
    // ssh takes its home from the account and not from $HOME.
    wrap(&mut world, "ssh", &format!("exec \"$real\" -F /dev/null -o UserKnownHostsFile={dir}/known_hosts \"$@\""))
        .await;
    world.start().await;
    (world, sshd)
}

async fn start_sshd(world: &World, dir: &str) -> (Child, u16) {
    let program = world.home.sh("PATH=$PATH:/usr/sbin; command -v sshd").await;
    if rustix::process::geteuid().is_root() && cfg!(target_os = "linux") {
        // Root's sshd insists on this empty folder, which otherwise the system's service makes.
        fs::create_dir_all("/run/sshd").unwrap();
    }
    // sshd cannot pick a port, and another test may take the one that was free a moment ago.
    loop {
        let port = TcpListener::bind("127.0.0.1:0").await.unwrap().local_addr().unwrap().port();
        let config = format!(
            "ListenAddress 127.0.0.1:{port}\nHostKey {dir}/host\nAuthorizedKeysFile {dir}/authorized\nPidFile none\n\
             AuthenticationMethods publickey\nStrictModes no\nUsePAM no\nAcceptEnv GIT_PROTOCOL\nSetEnv HOME={dir}\n"
        );
        world.home.write("../ssh/sshd_config", &config);
        let mut sshd = world.home.program(program.trim(), &["-D", "-e", "-f", &format!("{dir}/sshd_config")]);
        let mut sshd = sshd.stderr(Stdio::piped()).spawn().unwrap();
        let (mut lines, mut said) = (BufReader::new(sshd.stderr.take().unwrap()).lines(), String::new());
        while let Some(line) = lines.next_line().await.unwrap() {
            if line.starts_with("Server listening") {
                tokio::spawn(async move { tokio::io::copy(&mut lines.into_inner(), &mut tokio::io::sink()).await });
                return (sshd, port);
            }
            said += &line;
        }
        assert!(said.contains("Address already in use"), "sshd did not start: {said}");
    }
}

#[tokio::test]
#[ignore = "needs sshd"]
async fn an_issue_is_merged_with_git_over_ssh() {
    let (mut world, _sshd) = over_ssh("bot").await;
    merge_an_issue(&world).await;
    world.stop().await;

    // Each call over SSH makes one copy, and each push is handed on once: none came over HTTP from the daemon.
    let commands = world.home.read("../ssh/commands");
    let requests = world.gitlab.requests();
    let asked = |service: &str| requests.iter().filter(|it| it.status == 200 && it.query.ends_with(service)).count();
    assert_eq!(asked("git-upload-pack"), commands.lines().count());
    assert_eq!((asked("git-receive-pack"), commands.matches("git-receive-pack '/cellar/pricing.git'").count()), (1, 1));
    assert!(world.home.read("../ssh/known_hosts").contains("ssh-ed25519"));
}

#[tokio::test]
#[ignore = "needs sshd"]
async fn a_protected_branch_refuses_a_push_over_ssh_in_gitlabs_words() {
    let (world, _sshd) = over_ssh("bot").await;
    world.project.configure(|settings| settings.protected_branches.push(Protection::new("*")));
    world.owners_issue().await;
    run_says(&world, "You are not allowed to create protected branches").await;
    assert_eq!(world.project.branches(), ["main"]);
}

#[tokio::test]
#[ignore = "needs sshd"]
async fn a_key_that_gitlab_does_not_know_is_named_as_the_cause() {
    let (world, _sshd) = over_ssh("stranger").await;
    world.owners_issue().await;
    run_says(&world, "Check that `ssh_key` names a key without a passphrase").await;
}

#[tokio::test]
#[ignore = "needs sshd"]
async fn a_host_key_that_has_changed_is_refused() {
    let (world, _sshd) = over_ssh("bot").await;
    let old_key = "cd ../ssh; port=$(sed -n 's/^ListenAddress.*://p' sshd_config)
        echo \"[127.0.0.1]:$port $(cat stranger.pub)\" >known_hosts";
    world.home.sh(old_key).await;
    world.owners_issue().await;
    run_says(&world, "ssh-keygen -R").await;
    assert!(!world.home.path("../ssh/commands").exists());
}
