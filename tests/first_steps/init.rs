//! `aoc init`, with a terminal and without.

use std::{fs, os::unix::fs::PermissionsExt, process::Stdio};

use tokio::io::AsyncWriteExt;

use crate::world::{Home, eventually};

#[tokio::test]
async fn a_wrong_flag_is_refused_before_anything_is_written() {
    let home = Home::new();
    for (flag, value, remedy) in [
        ("--repo", "api", "write it as group/project"),
        ("--provider", "acme", "there is no model provider"),
        ("--provider", "groq", "name one with --model"),
    ] {
        let error = home.aoc(&["init", "--gitlab-host", "127.0.0.1:1", flag, value]).await.fails_with(2);
        assert!(error.contains(remedy), "{error}");
    }
    assert_eq!(home.sh("find .. -type f").await, "");
}

#[tokio::test]
async fn a_second_vignoble_keeps_the_credentials_and_what_is_in_its_folder() {
    let home = Home::new();
    home.aoc(&["init", "one", "--gitlab-host", "127.0.0.1:1", "--owner", "alice"]).await.succeeds();
    let credentials = home.read("../.config/pinard/credentials.yaml");
    home.write("vignoble-two/.gitignore", "mine");
    let flags = "init two --gitlab-host 127.0.0.1:2 --owner bob --repo git@host:g/my.api.git --test-command make \
                 --provider ollama --model qwen3:8b --base-url http://127.0.0.1:3/v1";
    home.aoc(&flags.split(' ').collect::<Vec<_>>()).await.succeeds();

    assert_eq!(home.read("../.config/pinard/credentials.yaml"), credentials);
    assert_eq!(home.read("vignoble-two/.gitignore"), "mine");
    assert_eq!(home.read("vignoble-two/vignes.schema.json"), home.aoc(&["schema"]).await.stdout);
    insta::assert_snapshot!(home.read("vignoble-two/vignes.yaml"));
}

#[tokio::test]
#[ignore = "needs script, of util-linux"]
async fn on_a_terminal_it_asks_and_never_shows_a_secret() {
    let home = Home::new();
    home.write("../.config/pinard/env", "MINE=kept");
    let command = format!("tty >../tty && exec {} init", env!("CARGO_BIN_EXE_aoc"));
    let screen = fs::File::create(home.path("../screen")).unwrap();
    let mut terminal = home.program("script", &["-qec", &command, "/dev/null"]);
    let mut terminal = terminal.stdin(Stdio::piped()).stdout(screen).spawn().unwrap();
    let mut keyboard = terminal.stdin.take().unwrap();
    for (question, answer) in [
        ("gitlab, github or gitea [gitlab]", ""),
        ("host name", "127.0.0.1:1"),
        ("username", "alice"),
        ("first repository", "api"),
        ("write it as group/project", "group/api"),
        ("provider [anthropic]", ""),
        ("(PINARD_GITLAB_TOKEN)", "dummy-$ecret"),
        ("(ANTHROPIC_API_KEY)", ""),
    ] {
        let is_ready = async || {
            home.read("../screen").contains(question)
                && (!question.starts_with('(') || home.sh("stty -a <$(cat ../tty)").await.contains(" -echo "))
        };
        let asked = eventually(async || is_ready().await.then_some(())).await;
        assert!(asked.is_some(), "{question}\n{}", home.read("../screen"));
        keyboard.write_all(format!("{answer}\n").as_bytes()).await.unwrap();
    }
    assert!(terminal.wait().await.unwrap().success());

    let screen = home.read("../screen");
    assert!(!screen.contains("dummy") && screen.contains("export ANTHROPIC_API_KEY=..."), "{screen}");
    assert_eq!(home.read("../.config/pinard/env"), "MINE=kept\nPINARD_GITLAB_TOKEN='dummy-$ecret'\n");
    assert_eq!(fs::metadata(home.path("../.config/pinard/env")).unwrap().permissions().mode() & 0o777, 0o600);
    assert!(home.read("../.config/pinard/credentials.yaml").contains("\nowner: alice\n"));
    assert!(home.read("vignes.yaml").ends_with("  api:\n    repo: group/api\n"));
}
