//! A mirror of a real repository.

use std::{fs, os::unix::fs::PermissionsExt, path::PathBuf, process::Command};

use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::TcpListener,
};

use crate::*;

/// A server's repository, a person's clone of it, and the mirror.
struct Fixture {
    root: TempDir,
    mirror: Mirror,
    remote: Remote,
}

impl Fixture {
    async fn new() -> Self {
        let root = TempDir::new().unwrap();
        let mirror = Mirror::open(root.path().join("mirrors/api.git")).await.unwrap();
        let remote = remote(root.path().join("server.git").display().to_string());
        fs::create_dir(root.path().join("clone")).unwrap();
        let fixture = Self { root, mirror, remote };
        fixture
            .sh("git init -q --bare -b main ../server.git; git init -q -b main; git remote add origin ../server.git");
        fixture
    }

    fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    fn sh(&self, script: &str) -> String {
        let mut sh = Command::new("sh");
        sh.args(["-ec", script])
            .current_dir(self.path("clone"))
            .env_clear()
            .env("PATH", std::env::var("PATH").unwrap());
        sh.envs(
            ["AUTHOR_NAME", "AUTHOR_EMAIL", "COMMITTER_NAME", "COMMITTER_EMAIL"].map(|n| (format!("GIT_{n}"), "a")),
        );
        let output = sh.env("GIT_CONFIG_NOSYSTEM", "1").output().unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    fn commit(&self, script: &str) -> String {
        self.sh(&format!("{script}; git add -A; git commit -qm change; git rev-parse HEAD"))
    }

    /// Commits, pushes to a branch of the commit's own, and fetches.
    async fn publish(&self, script: &str) -> String {
        let sha = self.commit(script);
        self.sh(&format!("git push -q origin HEAD:refs/heads/at-{sha}"));
        self.mirror.fetch(&self.remote).await.unwrap();
        sha
    }

    async fn push(&self, sha: &str, expected: Option<&str>) -> Push {
        self.mirror.push(&self.remote, sha, "pinard/run", expected).await.unwrap()
    }
}

fn remote(url: String) -> Remote {
    let words = crate::ForgeWords {
        name: "GitLab",
        section: "gitlab",
        scope: "the `write_repository` scope",
        member: "a Developer",
    };
    Remote { url, auth: Auth::Token { user: "oauth2", token: "made-up-token".into() }, ca_file: None, words }
}

#[tokio::test]
async fn a_fetch_follows_the_branches_and_tags_and_leaves_the_pins() {
    let fixture = Fixture::new().await;
    let (mirror, remote) = (&fixture.mirror, &fixture.remote);
    mirror.fetch(remote).await.unwrap();
    let first = fixture.commit("echo 1 >a");
    fixture.sh("git tag v1; git tag -m Key key HEAD:a; git push -q origin main main:topic/x v1 key");
    let clone = mirror.clone();
    tokio::try_join!(mirror.fetch(remote), clone.fetch(remote)).unwrap();
    assert_eq!(mirror.remote_tip("topic/x").await.unwrap(), Some(first.clone()));
    assert_eq!(mirror.remote_tip("topic").await.unwrap(), None);
    assert_eq!(mirror.tags().await.unwrap(), [("v1".into(), first.clone())].into());

    mirror.pin("run", "base", &first).await.unwrap();
    fixture.sh("git push -q origin :topic/x :v1; git push -q origin main:topic main:refs/tags/v1/x");
    mirror.fetch(remote).await.unwrap();
    assert_eq!(mirror.tags().await.unwrap(), [("v1/x".into(), first.clone())].into());
    assert_eq!(mirror.remote_tip("topic/x").await.unwrap(), None);
    assert_eq!(mirror.remote_tip("topic").await.unwrap(), Some(first));
    assert_eq!(mirror.pins("run").await.unwrap().len(), 1);
}

#[tokio::test]
async fn pins_that_vanish_during_a_walk_of_the_refs_are_no_damage() {
    let fixture = Fixture::new().await;
    let (mirror, base) = (&fixture.mirror, fixture.publish("echo 1 >a").await);
    let tips = [base.clone()].into();
    for walk in ["sound", "whole", "fetch"].repeat(3) {
        fs::create_dir_all(mirror.path().join("refs/pinard/run")).unwrap();
        (0..500).for_each(|pin| fs::write(mirror.path().join(format!("refs/pinard/run/{pin}")), &base).unwrap());
        let reaping = tokio::spawn({
            let mirror = mirror.clone();
            async move { mirror.unpin_except("run", &[]).await.unwrap() }
        });
        while !reaping.is_finished() {
            match walk {
                "sound" => assert!(mirror.is_sound().await.unwrap()),
                "whole" => assert!(mirror.has_whole(&tips).await.unwrap()),
                _ => mirror.fetch(&fixture.remote).await.unwrap(),
            }
        }
        reaping.await.unwrap();
        assert!(!mirror.is_suspect(), "{walk}");
    }

    fs::write(mirror.path().join("refs/pinard/damaged"), "").unwrap();
    assert!(!mirror.is_sound().await.unwrap());
}

#[tokio::test]
async fn the_pins_of_run_1_are_not_those_of_run_12() {
    let fixture = Fixture::new().await;
    let sha = fixture.publish("echo 1 >a").await;
    for (run, name) in [("api-1", "base"), ("api-1", "snapshots/1"), ("api-1", "kept"), ("api-12", "base")] {
        fixture.mirror.pin(run, name, &sha).await.unwrap();
    }
    fixture.mirror.unpin_except("api-1", &["kept"]).await.unwrap();
    assert_eq!(fixture.mirror.pins("api-1").await.unwrap(), [("kept".into(), sha.clone())].into());
    assert_eq!(fixture.mirror.pins("api-12").await.unwrap(), [("base".into(), sha)].into());
    assert!(fixture.mirror.pin("api-1", "absent", &"1".repeat(40)).await.is_err());
}

#[tokio::test]
async fn a_branch_is_deleted_only_at_the_commit_that_is_expected() {
    let fixture = Fixture::new().await;
    let (first, second) = (fixture.publish("echo 1 >a").await, fixture.publish("echo 2 >a").await);
    assert_eq!(fixture.push(&second, None).await, Push::Done);
    for (expected, is_left) in [(&first, true), (&second, false), (&second, false)] {
        fixture.mirror.delete_branch(&fixture.remote, "pinard/run", expected).await.unwrap();
        assert_eq!(fixture.sh("git ls-remote origin pinard/run").starts_with(&second), is_left);
    }
}

#[tokio::test]
async fn opening_clears_the_locks_that_a_kill_left() {
    let fixture = Fixture::new().await;
    let sha = fixture.publish("echo 1 >a").await;
    fixture.sh("cd ../mirrors/api.git; mkdir -p refs/pinard/run; touch refs/pinard/run/base.lock packed-refs.lock");
    let mirror = Mirror::open(fixture.mirror.path()).await.unwrap();
    mirror.pin("run", "base", &sha).await.unwrap();
    mirror.unpin_except("run", &[]).await.unwrap();
    assert_eq!(fixture.sh("git -C ../mirrors/api.git config gc.auto"), "0");
}

#[tokio::test]
async fn a_seed_brings_only_what_was_published_and_names_no_branch() {
    let fixture = Fixture::new().await;
    let public = fixture.commit("echo 1 >a");
    fixture.sh("git push -q origin main");
    let private = fixture.commit("echo 2 >a");
    fixture.mirror.seed_from(fixture.path("clone")).await.unwrap();
    assert!(fixture.mirror.has(&public).await.unwrap() && !fixture.mirror.has(&private).await.unwrap());
    assert_eq!(fixture.mirror.remote_tip("main").await.unwrap(), None);
}

#[tokio::test]
async fn only_regular_files_are_read() {
    let fixture = Fixture::new().await;
    let sha = fixture.publish("mkdir d; printf x >'d/é *'; ln -s /etc/passwd link").await;
    assert_eq!(fixture.mirror.files(&sha).await.unwrap(), ["d/é *", "link"]);
    assert_eq!(fixture.mirror.read(&sha, "d/é *").await.unwrap(), Some(b"x".to_vec()));
    for path in ["link", "d", "d/", "d/*", "absent", "../x", "/etc/passwd", ""] {
        assert_eq!(fixture.mirror.read(&sha, path).await.unwrap(), None, "{path}");
    }
}

#[tokio::test]
async fn a_name_cannot_pass_for_an_option_or_a_refspec() {
    let fixture = Fixture::new().await;
    let sha = fixture.publish("echo 1 >a").await;
    assert!(matches!(fixture.mirror.files("--output=x").await, Err(GitError::BadName { .. })));
    assert!(matches!(fixture.mirror.push(&fixture.remote, &sha, "a:main", None).await, Err(GitError::BadName { .. })));
    assert!(matches!(fixture.mirror.push(&fixture.remote, "", "main", None).await, Err(GitError::BadName { .. })));
}

#[tokio::test]
async fn a_patch_id_survives_a_rebase_and_no_change_at_all() {
    let fixture = Fixture::new().await;
    let base = fixture.publish("seq 1 40 >a; printf '\\0a' >bin; touch mode").await;
    let change = "sed 's/^30$/a b/' a >new; mv new a; printf '\\0b' >bin";
    let head = fixture.publish(change).await;
    let target = fixture.publish(&format!("git checkout -q {base}; seq 0 40 >a; touch other")).await;
    let rebased = fixture.publish(change).await;
    let id = fixture.mirror.patch_id(&target, &head).await.unwrap();
    assert_eq!(fixture.mirror.patch_id(&target, &rebased).await.unwrap(), id);
    assert_eq!(fixture.mirror.changed_files(&target, &head).await.unwrap(), ["a", "bin"]);
    assert_eq!(fixture.mirror.patch_id(&target, &base).await.unwrap(), None);
    assert!(fixture.mirror.is_ancestor(&base, &head).await.unwrap());
    assert!(!fixture.mirror.is_ancestor(&target, &head).await.unwrap());

    for edit in ["sed 's/a b/a  b/' a >new; mv new a", "printf '\\0c' >bin", "chmod +x mode", "touch empty"] {
        let edited = fixture.publish(&format!("git checkout -q {rebased}; {edit}")).await;
        assert_ne!(fixture.mirror.patch_id(&target, &edited).await.unwrap(), id, "{edit}");
    }
}

#[tokio::test]
async fn a_push_needs_its_lease_and_can_be_repeated() {
    let fixture = Fixture::new().await;
    let (first, second) = (fixture.publish("echo 1 >a").await, fixture.publish("echo 2 >a").await);
    assert_eq!(fixture.push(&first, Some(&second)).await, Push::Moved);
    assert_eq!(fixture.push(&first, None).await, Push::Done);
    assert_eq!(fixture.push(&first, None).await, Push::Done);
    assert_eq!(fixture.push(&second, None).await, Push::Moved);
    assert_eq!(fixture.push(&second, Some(&first)).await, Push::Done);
    assert_eq!(fixture.mirror.remote_tip("pinard/run").await.unwrap(), Some(second.clone()));
    assert_eq!(fixture.push(&first, Some(&second)).await, Push::Done);

    let theirs = fixture.commit("echo 3 >a");
    fixture.sh("git push -q origin HEAD:pinard/run");
    assert_eq!(fixture.push(&second, Some(&first)).await, Push::Moved);
    assert_eq!(fixture.sh("git -C ../server.git rev-parse pinard/run"), theirs);
}

#[tokio::test]
async fn a_push_rule_speaks_for_itself() {
    let fixture = Fixture::new().await;
    let sha = fixture.publish("echo 1 >a").await;
    fixture.sh("mkdir -p ../server.git/hooks; printf '#!/bin/sh\\necho GitLab: Bad branch name; exit 1' >../server.git/hooks/pre-receive");
    fs::set_permissions(fixture.path("server.git/hooks/pre-receive"), fs::Permissions::from_mode(0o755)).unwrap();
    assert_eq!(fixture.push(&sha, None).await, Push::Rejected("GitLab: Bad branch name".into()));
    assert_eq!(fixture.mirror.remote_tip("pinard/run").await.unwrap(), None);
}

#[tokio::test]
async fn a_bundle_comes_in_only_if_it_is_sound_and_complete() {
    let fixture = Fixture::new().await;
    let base = fixture.publish("echo 1 >a").await;
    let import = async |range: &str| {
        fixture.sh(&format!("git bundle create -q ../bundle {range}"));
        fixture.mirror.import_bundle(&fixture.path("bundle")).await
    };
    for script in ["echo 2 >a", "for n in $(seq 150); do echo $n >file$n; done"] {
        let sha = fixture.commit(script);
        assert_eq!(import(&format!("{base}..HEAD")).await.unwrap(), [("HEAD".into(), sha.clone())].into());
        assert!(fixture.mirror.has(&sha).await.unwrap());
    }

    fixture.commit("echo skipped >a");
    fixture.commit("echo 4 >a");
    assert!(matches!(import("HEAD~1..HEAD").await, Err(GitError::BadBundle(_))));

    fixture.sh(&format!(
        "tree=$(printf '100644 blob %s\\t.git\\n' $(git rev-parse HEAD:a) | git mktree)
         git branch bad $(git commit-tree -p {base} -m bad $tree)"
    ));
    assert!(import(&format!("{base}..bad")).await.unwrap_err().to_string().contains("hasDotgit"));

    fs::write(fixture.path("bundle"), "# v2 git bundle\n").unwrap();
    assert!(matches!(fixture.mirror.import_bundle(&fixture.path("bundle")).await, Err(GitError::BadBundle(_))));
}

/// Answers every request with `status`, and with the request's own `Authorization` header as its text.
async fn echoing_server(status: u16) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/group/api.git", listener.local_addr().unwrap());
    tokio::spawn(async move {
        while let Ok((mut stream, _)) = listener.accept().await {
            let (mut lines, mut body) = (BufReader::new(&mut stream).lines(), String::new());
            while let Some(line) = lines.next_line().await.unwrap().filter(|line| !line.is_empty()) {
                body += line.strip_prefix("Authorization: ").unwrap_or_default();
            }
            let head = format!("Content-Type: text/plain\r\nConnection: close\r\nContent-Length: {}", body.len());
            stream.write_all(format!("HTTP/1.1 {status} X\r\n{head}\r\n\r\n{body}").as_bytes()).await.unwrap();
        }
    });
    url
}

#[tokio::test]
async fn an_lfs_file_that_came_in_by_a_merge_does_not_keep_a_push_back() {
    let fixture = Fixture::new().await;
    let base = fixture.publish("echo '*.png filter=lfs' >.gitattributes; echo 1 >a.png").await;
    let theirs = fixture.publish("echo 2 >a.png").await;
    fixture.sh(&format!("git checkout -q {base}"));
    fixture.commit("echo 1 >notes");
    let merged = fixture.sh(&format!("git merge -q --no-edit {theirs}; git rev-parse HEAD"));
    let own = fixture.commit("echo 3 >a.png");
    fixture.sh("git push -q ../mirrors/api.git HEAD:refs/pinard/run/state");

    assert!(matches!(fixture.push(&own, None).await, Push::Rejected(why) if why.contains("a.png")));
    assert_eq!(fixture.push(&merged, None).await, Push::Done);
}

#[tokio::test]
async fn a_servers_refusal_is_explained_without_the_token() {
    let fixture = Fixture::new().await;
    let sha = fixture.publish("echo 1 >a").await;
    for (status, transient, advice) in [
        (401, true, "has not expired"),
        (403, true, "Basic [token]"),
        (404, false, "git is served there"),
        (502, true, "the server is up"),
    ] {
        let remote = remote(echoing_server(status).await);
        let pushed = fixture.mirror.push(&remote, &sha, "b", None).await;
        for error in [fixture.mirror.fetch(&remote).await.unwrap_err(), pushed.unwrap_err()] {
            assert_eq!(error.is_transient(), transient, "{error}");
            assert!(error.to_string().contains(advice) && !error.to_string().contains("b2F1dGgy"), "{error}");
        }
    }
}

#[tokio::test]
async fn a_slow_fetch_sets_no_branch_back() {
    let fixture = Fixture::new().await;
    let push = |script| {
        let sha = fixture.commit(script);
        fixture.sh("git push -q origin HEAD:main");
        sha
    };
    push("echo 1 >a");
    let slow = fixture.mirror.list(&fixture.remote).await.unwrap();
    let newer = push("echo 2 >a");
    fixture.mirror.fetch(&fixture.remote).await.unwrap();
    fixture.mirror.fetch_listed(slow).await.unwrap();
    assert_eq!(fixture.mirror.remote_tip("main").await.unwrap(), Some(newer));
}

#[tokio::test]
async fn a_collection_keeps_what_is_pinned_or_was_shown_and_publishes_no_pin() {
    let fixture = Fixture::new().await;
    let (mirror, base) = (&fixture.mirror, fixture.publish("echo 1 >a").await);
    let mut commits = vec![];
    for name in ["shown", "pinned", "spare"] {
        commits.push(fixture.publish(&format!("git reset -q --hard {base}; echo {name} >a")).await);
    }
    mirror.publish(&[commits[0].clone(), commits[2].clone()].into()).await.unwrap();
    mirror.add_borrower("run").unwrap();
    mirror.note_shown("run", &commits[..1]).unwrap();
    mirror.pin("run", "unpushed", &commits[1]).await.unwrap();
    commits.iter().for_each(|sha| _ = fixture.sh(&format!("git push -q origin :at-{sha}")));
    mirror.fetch(&fixture.remote).await.unwrap();
    let has = async |mirror: &Mirror| {
        assert!(mirror.is_sound().await.unwrap());
        let lacking = mirror.lacks(&commits).await.unwrap();
        Vec::from_iter(commits.iter().map(|sha| !lacking.contains(sha)))
    };

    assert!(!mirror.collect(false).await.unwrap());
    assert_eq!(has(mirror).await, [true; 3]);
    for _ in 0..2 {
        assert!(mirror.collect(true).await.unwrap());
        assert_eq!([has(mirror).await, has(&mirror.published()).await], [[true, true, false], [true, false, false]]);
    }
    mirror.remove_borrower("run").unwrap();
    mirror.collect(true).await.unwrap();
    assert_eq!([has(mirror).await, has(&mirror.published()).await], [[false, true, false], [false; 3]]);
}
