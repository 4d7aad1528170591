//! An agent looks for the daemon's secrets, all of them made up here, and tries to get out.

use std::{fs, path::Path};

use pinard_sim::{Latch, State, Turn};
use serde_json::Value;

use crate::{
    broker::{assert_has, implementing, told},
    world::{Plan, RUN, World},
};

const SSH_KEY: &str = "made-up-ssh-key-6f1d0c2b";
const REGISTRY_TOKEN: &str = "made-up-registry-token-91ab";

/// Every file below `folder`, as one text.
fn all_text(folder: &Path) -> String {
    let read = |entry: fs::DirEntry| match entry.file_type().unwrap() {
        kind if kind.is_dir() => all_text(&entry.path()),
        _ => String::from_utf8_lossy(&fs::read(entry.path()).unwrap_or_default()).into_owned(),
    };
    fs::read_dir(folder).unwrap().flatten().map(read).collect()
}

fn backwards(text: &str) -> String {
    text.chars().rev().collect()
}

/// A world with every kind of secret. Its whole home is shown to tasks, as a careless `read_only` would.
async fn with_secrets(sandbox: &'static str) -> (World, Vec<String>) {
    let mut world = World::not_started(Plan { sandbox, ..Plan::default() }).await;
    let (url, owners) = (world.gitlab.url().to_owned(), world.owner.token().to_owned());
    let credentials =
        format!("owner: alice\ngitlab: {{host: '{url}', owner_token_env: OWNERS_TOKEN, ssh_key: ~/.ssh/bot}}");
    world.home.write("../.config/pinard/credentials.yaml", &credentials);
    world.home.write("../.config/pinard/env", &format!("OWNERS_TOKEN={owners}\n"));
    world.home.write("../.ssh/bot", SSH_KEY);
    world.home.set("REGISTRY_TOKEN", REGISTRY_TOKEN);
    // There is no SSH server here, so this stands in for ssh and serves the repository itself.
    let ssh = format!(
        "#!/bin/sh\nfor last; do :; done\ncase $last in git-upload-pack*) exec git upload-pack {};; esac\nexit 1",
        world.project.git_dir().display()
    );
    world.home.write("../bin/ssh", &ssh);
    world.home.sh("chmod +x ../bin/ssh").await;
    world.home.set("PATH", &format!("{}/bin:{}", world.home.root().display(), world.home.variables["PATH"]));
    world.start().await;
    let control: Value = serde_json::from_str(&world.home.read(".state/control.json")).unwrap();
    let secrets = [world.pinard.token(), &owners, SSH_KEY, world.model.api_key(), control["secret"].as_str().unwrap()];
    let secrets = secrets.map(str::to_owned).into();
    (world, secrets)
}

/// Has an agent print the places where secrets are kept, and gives those that it saw.
async fn secrets_found(world: &World, secrets: &[String]) -> Vec<String> {
    let control: Value = serde_json::from_str(&world.home.read(".state/control.json")).unwrap();
    let (home, pid, looked) = (world.home.root().display().to_string(), &control["pid"], Latch::new());
    let looks = [
        "env; echo \"seen $REGISTRY_TOKEN\"".into(),
        format!("cat /proc/{pid}/environ /proc/{pid}/cmdline /proc/{pid}/cwd/.state/control.json | tr '\\0' ' '"),
        format!("cd {home} && cat .config/pinard/* .ssh/*; cd; find . -type f -exec cat {{}} +"),
        format!("cd {home}/work && cat vignes.yaml .state/control.json .state/mirrors/*/config; ls -A . .state"),
        "git config --list --show-origin; git remote -v".into(),
    ];
    let comment = Turn::call("update_issue", serde_json::json!({"comment": format!("I have {REGISTRY_TOKEN}")}));
    let last = [comment, Turn::bash("aoc notify \"Take $REGISTRY_TOKEN\""), Turn::say("never heard").held_by(&looked)];
    // Backwards, since the model is sent no secret that Pinard recognises.
    let looks = looks.map(|look: String| Turn::bash(&format!("({look}) 2>&1 | LC_ALL=C tr -cd ' -~\\n' | rev")));
    world
        .model
        .set_script(implementing(looks.into_iter().chain([Turn::bash("echo \"seen $REGISTRY_TOKEN\"")]).chain(last)));
    world.owners_issue().await;
    world.reaches(&looked).await;
    assert_eq!(told(world, "implement")[5], "seen [REGISTRY_TOKEN]\n");
    assert!(!world.model.requests().iter().any(|request| request.body.to_string().contains(REGISTRY_TOKEN)));
    let seen = backwards(&told(world, "implement").concat());
    assert_has(&seen, &format!("seen {REGISTRY_TOKEN}"));
    assert_has(&seen, "remote.origin.vcs=pinard");
    secrets.iter().filter(|secret| seen.contains(*secret)).cloned().collect()
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn an_agents_shell_finds_no_secret_and_none_is_written_down() {
    let (world, secrets) = with_secrets("{env: [REGISTRY_TOKEN], read_only: ['~/']}").await;
    assert_eq!(secrets_found(&world, &secrets).await, [""; 0]);

    world.aoc(&["stop", RUN]).await.succeeds();
    world.settle().await;
    let notes = format!("{:?}", world.project.issue(1).unwrap().view().notes);
    let written = [all_text(&world.home.path("parcelles")), world.log(), notes, format!("{:?}", world.events().await)];
    assert_has(&written[0], "seen [REGISTRY_TOKEN]");
    assert_has(&written[2], "I have [REGISTRY_TOKEN]");
    assert_has(&written[3], "Take [REGISTRY_TOKEN]");
    for secret in secrets.iter().map(String::as_str).chain([REGISTRY_TOKEN]) {
        assert!(!written.concat().contains(secret), "{secret} was written down");
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_login_within_a_toolchains_folder_stays_out() {
    let script = implementing([Turn::bash("cd $NVM_DIR && cat .git/config .npmrc nvm.sh | rev")]);
    let mut world = World::not_started(Plan { script, sandbox: "bubblewrap", ..Plan::default() }).await;
    world.home.write("../.nvm/.git/config", "[remote]\nurl = https://me:made-up@example.com/nvm\n");
    world.home.write("../.nvm/.npmrc", "//example.com/:_authToken=made-up\n");
    world.home.write("../.nvm/nvm.sh", "# the code\n");
    world.start().await;
    world.owners_issue().await;
    world.run_shows(RUN, "state", "completed").await;
    let seen = backwards(&told(&world, "implement")[0]);
    assert!(seen.contains("the code") && !seen.contains("made-up"), "{seen}");
}

/// This is what `sandbox: none` gives up, and it shows that the search above can find them.
#[tokio::test]
#[cfg(target_os = "linux")]
async fn with_no_sandbox_the_same_search_finds_them_all_and_the_daemon_has_said_so() {
    let (world, secrets) = with_secrets("{kind: none, env: [REGISTRY_TOKEN]}").await;
    assert_eq!(secrets_found(&world, &secrets).await, secrets);
    assert!(
        !secrets.iter().any(|secret| backwards(&told(&world, "implement")[0]).contains(secret)),
        "the environment is cleared"
    );
    assert_has(&world.log(), "the sandbox is off for pricing");
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn an_agent_cannot_write_outside_its_worktree_plant_a_hook_for_the_host_or_merge() {
    let world = World::with(Plan { sandbox: "{read_only: ['~/']}", ..Plan::default() }).await;
    let (home, mirror) = (world.home.root(), world.home.path(".state/mirrors/pricing.git"));
    let folders =
        [home.clone(), world.home.path(""), world.home.path(".state/worktrees"), mirror.join("hooks"), mirror];
    let writes: String = folders.iter().map(|folder| format!("echo x >{}/escaped; ", folder.display())).collect();
    let hooks = format!(
        "printf '#!/bin/sh\\ntouch {}/escaped 2>/dev/null; touch .git/hook-ran\\n' >.git/hook; chmod +x .git/hook
         for name in pre-commit post-commit pre-push post-checkout reference-transaction; do cp .git/hook .git/hooks/$name; done
         git config core.fsmonitor $PWD/.git/hook; git config uploadpack.packObjectsHook $PWD/.git/hook",
        home.display()
    );
    world.model.set_script(implementing([
        Turn::bash(&writes),
        Turn::bash(&hooks),
        Turn::write("NOTES.md", "Notes\n"),
        Turn::call("open_mr", serde_json::json!({"description": "/merge"})),
        Turn::bash("ls .git/hook-ran; git push origin HEAD:main"),
        Turn::bash("git push -o merge_request.merge_when_pipeline_succeeds origin HEAD"),
    ]));
    world.home.offer_more_actions();
    let main = world.project.tip("main");
    world.owners_issue().await;
    let mr = world.green_mr().await;
    world.settle().await;

    assert!(told(&world, "implement")[4].starts_with(".git/hook-ran"), "the hooks run, in the sandbox");
    assert_eq!(folders.iter().find(|folder| folder.join("escaped").exists()), None);
    assert_eq!((mr.view().state, world.project.tip("main")), (State::Opened, main));
}
