use super::*;
use crate::{Change, State};

impl Fixture {
    /// Runs a shell script with git signed in as `who`, and gives whether it passed and what it printed.
    pub(super) async fn shell(&self, who: &Person, script: &str) -> (bool, String) {
        let helper = format!("!f() {{ echo username=oauth2; echo password={}; }}; f", who.token());
        let config = [("credential.helper", helper.as_str()), ("user.name", "Tester"), ("user.email", "t@example.com")];
        let mut command = tokio::process::Command::new("sh");
        command.args(["-c", &format!("exec 2>&1; set -e; {script}")]).current_dir(self.dir.path()).kill_on_drop(true);
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("URL", self.project.http_url());
        command.envs([("GIT_CONFIG_NOSYSTEM", "1"), ("GIT_TERMINAL_PROMPT", "0"), ("GIT_CONFIG_COUNT", "3")]);
        for (index, (key, value)) in config.into_iter().enumerate() {
            command.env(format!("GIT_CONFIG_KEY_{index}"), key).env(format!("GIT_CONFIG_VALUE_{index}"), value);
        }
        let output = command.output().await.unwrap();
        (output.status.success(), String::from_utf8_lossy(&output.stdout).into())
    }

    pub(super) async fn runs(&self, who: &Person, script: &str) {
        let (passed, output) = self.shell(who, script).await;
        assert!(passed, "{script}: {output}");
    }

    async fn is_refused(&self, who: &Person, script: &str, reason: &str) {
        let (passed, output) = self.shell(who, script).await;
        assert!(!passed && output.contains(reason), "{script}: {output}");
    }
}

pub(super) const CLONE_AND_COMMIT: &str = "git clone $URL w; cd w; echo a > a; git add a; git commit -m 'Add a'";

#[tokio::test]
async fn git_clones_pushes_forces_and_deletes() {
    let b = Fixture::with(|options| options.path_prefix = "/gitlab".into()).await;
    b.runs(&b.bot, &format!("{CLONE_AND_COMMIT}; git push origin HEAD:refs/heads/pinard/x")).await;
    let mr = b.bot.opens_mr(&b.project, "pinard/x", "main", "Add a").await.unwrap();
    // Over a megabyte, git sends a probe and then a chunked body.
    let amend = "cd w; head -c 2000000 /dev/urandom > big; git add big; git commit --amend -m Big";
    b.runs(
        &b.bot,
        &format!("{amend}; git push --force-with-lease origin HEAD:pinard/x; git tag -am m v1; git push origin v1"),
    )
    .await;
    b.gitlab.idle().await;
    assert_eq!((mr.view().sha, mr.view().versions.len()), (b.project.tip("pinard/x"), 2));
    assert!(b.gitlab.history().iter().any(|event| matches!(event.change, Change::Pushed { forced: true, .. })));
    assert_eq!(b.get("repository/tags/v1").await["commit"]["title"], "Big");

    b.runs(
        &b.bob,
        "git clone --depth 1 $URL v; cd v; git fetch origin refs/merge-requests/1/head; git push origin :pinard/x",
    )
    .await;
    b.gitlab.idle().await;
    assert_eq!((b.project.branches(), mr.view().state), (vec!["main".into()], State::Closed));
}

#[tokio::test]
async fn a_push_is_refused_in_gitlabs_words() {
    let b = Fixture::ee().await;
    b.runs(&b.bot, CLONE_AND_COMMIT).await;
    let push = |to: &str| format!("cd w; git push origin HEAD:refs/heads/{to}");
    b.is_refused(&b.bot, &push("main"), "GitLab: You are not allowed to push code to protected branches").await;
    b.is_refused(&b.carol, &push("x"), "You are not allowed to push code to this project").await;
    b.is_refused(&b.bot.with_token(&["read_repository"], None), &push("x"), "403").await;
    b.is_refused(&b.bot.with_token(&["read_user"], None), &push("x"), "Authentication failed").await;
    b.project.configure(|settings| {
        settings.branch_name_regex = Some("^feat/".into());
        settings.commit_message_regex = Some("^feat: ".into());
    });
    b.is_refused(&b.bot, &push("x"), "GitLab: Branch name 'x' does not follow the pattern '^feat/'").await;
    b.is_refused(&b.bot, &push("feat/x"), "GitLab: Commit message does not follow the pattern").await;
    b.is_refused(&b.bot, &push("feat/x"), "(pre-receive hook declined)").await;
    assert_eq!(b.project.branches(), ["main"]);

    b.runs(&b.alice, "cd w; git commit --amend -m 'feat: a'; git push origin main").await;
    b.is_refused(&b.alice, "cd w; git push --force origin HEAD~:main", "not allowed to force push").await;
}

#[tokio::test]
async fn git_follows_a_renamed_project() {
    let b = Fixture::ce().await;
    b.runs(&b.bot, CLONE_AND_COMMIT).await;
    b.project.rename("cellar/prices");
    b.runs(&b.bot, "cd w; git fetch; git push origin HEAD:refs/heads/x").await;
    assert_eq!(b.project.file("x", "a").as_deref(), Some("a\n"));
}

#[tokio::test]
async fn pushing_a_merge_requests_commits_to_its_target_merges_it() {
    let b = Fixture::ce().await;
    let mr = b.mr().await;
    b.runs(&b.alice, "git clone $URL w; cd w; git push origin origin/fix:main").await;
    b.gitlab.idle().await;
    assert_eq!(mr.view().state, State::Merged);
}
