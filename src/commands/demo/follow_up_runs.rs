//! After the story: runs that wait for a person, so that the dashboard has something to show and to answer.

use pinard_sim::sample::{Sample, follow_up};
use pinard_types::{
    Control, Status,
    action::{Action, Spawn},
};
use pinard_web::ControlClient;

use super::{Demo, POLL_INTERVAL, Reporter, setup};
use crate::failure::{Failure, Outcome};

/// Sets the work going, and waits until all of it needs a person.
pub async fn populate(demo: &mut Demo, daemon: &ControlClient, reporter: &Reporter) -> Outcome {
    demo.scripted.set_script(follow_up::script());
    setup::write(&demo.vignoble.vigne_dir(setup::VIGNE).join("processes/release.js"), follow_up::RELEASE_PROCESS)?;
    let Sample { project, owner, reviewer, stranger, pinard } = &demo.sample;
    for (author, assigner, (title, description)) in
        [(owner, owner, follow_up::ISSUE), (stranger, reviewer, follow_up::STRANGERS_ISSUE)]
    {
        let issue = author.opens_issue(project, title, description).await?;
        assigner.assigns(&issue, pinard).await?;
        reporter.say(author.username(), &format!("opens #{} \"{title}\"", issue.iid()));
    }
    let release = Spawn {
        project: setup::VIGNE.into(),
        process: Some("release".into()),
        prompt: Some(follow_up::RELEASE_PROMPT.into()),
        parcelle: Some("releases".into()),
        ..Spawn::default()
    };
    daemon.act(Action::Spawn(release)).await?;
    reporter.say(owner.username(), &format!("starts a process of her own: \"{}\"", follow_up::RELEASE_PROMPT));
    while !all_wait(&daemon.status().await?) {
        demo.check_daemon()?;
        tokio::time::sleep(POLL_INTERVAL).await;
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
pub async fn linger(demo: &mut Demo) -> Failure {
    loop {
        tokio::time::sleep(POLL_INTERVAL * 10).await;
        if let Err(failure) = demo.check_daemon() {
            return failure;
        }
    }
}
