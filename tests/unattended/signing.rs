//! Signed commits.

use pinard_sim::{Script, Turn, sample};
use serde_json::json;

use crate::world::{
    Home, Plan, Team, World,
    forge::{Gitea, PINARD},
};

/// An agent that commits by itself, leaves more uncommitted, and looks for the key.
fn script() -> Script {
    let work = "echo Notes >NOTES.md; git add .; git commit -qm 'Fixes #7'; echo More >MORE.md; git cat-file commit HEAD | aoc sign; cat ../../../../key";
    sample::script()
        .task("implement", [Turn::bash(work), Turn::submit(json!({"title": "Add notes", "summary": "Notes"}))])
}

async fn add_key(home: &Home) {
    home.sh("ssh-keygen -q -t ed25519 -N '' -f ../key").await;
    let file = "../.config/pinard/credentials.yaml";
    home.write(file, &format!("{}  signing_key: ~/key\n", home.read(file)));
}

#[tokio::test]
#[ignore = "needs bubblewrap and ssh"]
async fn each_commit_is_signed_whoever_made_it_and_a_task_gets_neither_the_key_nor_a_signature() {
    let mut world = World::not_started(Plan { script: script(), sandbox: "bubblewrap", ..Plan::default() }).await;
    add_key(&world.home).await;
    world.home.edit("vignes.yaml", sample::TEST_COMMAND, "git cat-file commit HEAD | aoc sign 2>&1 | grep -q itself");
    world.start().await;
    let (issue, mr) = (world.owners_issue().await, world.green_mr().await);
    let verify = format!(
        "echo \"* $(cat ../key.pub)\" >../signers; git -c gpg.ssh.allowedSignersFile=\"$HOME/signers\" -C {} log --format=%G? main..{}",
        world.project.git_dir().display(),
        mr.view().source_branch
    );
    assert_eq!(world.home.sh(&verify).await, "G\nG\n");
    let seen: String = world.model.requests().iter().map(|request| request.body.to_string()).collect();
    assert!(
        seen.contains("Pinard signs commits itself") && seen.contains("key: No such file") && !seen.contains("BEGIN")
    );
    world.approve_and_finish(&mr, &issue).await;
}

#[tokio::test]
#[ignore = "needs gitea"]
async fn a_real_gitea_marks_the_commits_as_verified() {
    let mut team = Team::not_started(
        Gitea::with_settings("[server]\nDISABLE_SSH = false\nSSH_CREATE_AUTHORIZED_KEYS_FILE = false\n").await,
        script(),
    )
    .await;
    add_key(&team.home).await;
    let sign = async |token: &str| {
        team.home.sh(&format!("printf %s {token} | ssh-keygen -q -Y sign -n gitea -f ../key")).await
    };
    team.verifies_key(PINARD, team.home.read("../key.pub").trim(), sign).await;
    team.start().await;
    team.owners_issue().await;
    let mr = team.mr_whose_ci(true).await;
    let commits = team.list(&format!("pulls/{}/commits?verification=true", mr.number)).await;
    let verified: Vec<_> = commits.iter().map(|commit| &commit["commit"]["verification"]["verified"]).collect();
    assert_eq!(verified, [true, true], "{commits:#?}");
}

#[tokio::test]
async fn the_doctor_reads_the_push_rules_that_it_may() {
    let world =
        World::not_started(Plan { gitlab: |options| options.edition = pinard_sim::Edition::Ee, ..Plan::default() })
            .await;
    world.project.configure(|settings| settings.branch_name_regex = Some("^feature/".into()));
    assert!(world.aoc(&["doctor"]).await.stdout.contains("GitLab shows the bot no push rules"));
    world.project.add_member(&world.pinard, pinard_sim::Role::Maintainer);
    let doctor = world.aoc(&["doctor"]).await;
    assert!(doctor.code == 1 && doctor.stdout.contains("does not match `^feature/`; set `branch`"), "{doctor:#?}");
}
