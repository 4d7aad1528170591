//! After the story: runs that wait for a person, so that the dashboard has something to show and to answer.

use pinard_sim::sample::{Sample, sequel};
use pinard_types::{
    Control, Status,
    action::{Action, Spawn},
};
use pinard_web::ControlClient;

use super::{GLANCE, Narrator, Stage, stage};
use crate::failure::{Failure, Outcome};

/// Sets the work going, and waits until all of it needs a person.
pub async fn populate(stage: &mut Stage, daemon: &ControlClient, narrator: &Narrator) -> Outcome {
    stage.scripted.set_script(sequel::script());
    stage::write(&stage.vignoble.vigne_dir(stage::VIGNE).join("processes/release.js"), sequel::RELEASE_PROCESS)?;
    let Sample { project, owner, reviewer, stranger, pinard } = &stage.sample;
    for (author, assigner, (title, description)) in
        [(owner, owner, sequel::ISSUE), (stranger, reviewer, sequel::STRANGERS_ISSUE)]
    {
        let issue = author.opens_issue(project, title, description).await?;
        assigner.assigns(&issue, pinard).await?;
        narrator.say(author.username(), &format!("opens #{} \"{title}\"", issue.iid()));
    }
    let release = Spawn {
        project: stage::VIGNE.into(),
        process: Some("release".into()),
        prompt: Some(sequel::RELEASE_PROMPT.into()),
        parcelle: Some("releases".into()),
        ..Spawn::default()
    };
    daemon.act(Action::Spawn(release)).await?;
    narrator.say(owner.username(), &format!("starts a process of her own: \"{}\"", sequel::RELEASE_PROMPT));
    while !all_wait(&daemon.status().await?) {
        stage.check_daemon()?;
        tokio::time::sleep(GLANCE).await;
    }
    Ok(())
}

/// A run that has failed has a gate too.
fn all_wait(status: &Status) -> bool {
    let waiting = status
        .runs
        .iter()
        .filter(|run| run.gate.is_some() || run.waiting_for.as_ref().is_some_and(|what| what.contains("approval")));
    waiting.count() >= 2 && !status.issues.is_empty()
}

/// Ends only if the daemon does.
pub async fn linger(stage: &mut Stage) -> Failure {
    loop {
        tokio::time::sleep(GLANCE * 10).await;
        if let Err(failure) = stage.check_daemon() {
            return failure;
        }
    }
}
