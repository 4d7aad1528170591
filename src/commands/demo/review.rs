//! The demo's second part: Pinard reviews a person's merge request.

use pinard_sim::sample::{Sample, review};
use pinard_types::Control;
use pinard_web::ControlClient;

use super::{Demo, Forge, POLL_INTERVAL, Reporter};
use crate::failure::{Failure, Outcome};

/// Plays it, and gives the number of comments on lines.
pub async fn play(demo: &mut Demo, daemon: &ControlClient, reporter: &Reporter) -> Outcome<usize> {
    let Sample { project, owner, reviewer: author, pinard, .. } = demo.sample.clone();
    author.pushes_to(&project, review::BRANCH, &[review::FILE], review::TITLE).await?;
    let mr = author.opens_mr(&project, review::BRANCH, "main", review::TITLE).await?;
    reporter.say(
        author.username(),
        &format!("opens a {} of his own, {} \"{}\"", reporter.mr_noun(), reporter.mr(mr.iid()), review::TITLE),
    );
    // GitHub's times have whole seconds, so nobody could tell that a request within the push's second came after it.
    if reporter.forge == Forge::GitHub {
        tokio::time::sleep(std::time::Duration::from_secs(1)).await;
    }
    owner.comments_on(&mr, "@pinard review").await?;
    reporter.say(owner.username(), "asks: \"@pinard review\"");

    loop {
        demo.check_daemon()?;
        match daemon.status().await?.runs.into_iter().find(|run| run.mr == Some(mr.iid())) {
            Some(run) if run.ending.is_some() => break,
            Some(pinard_types::RunStatus { gate: Some(gate), .. }) => return Err(Failure::failed(gate.question)),
            _ => tokio::time::sleep(POLL_INTERVAL).await,
        }
    }
    let mut notes = mr.view().comments();
    notes.retain(|note| note.author == pinard.username());
    for note in &notes {
        let place = note
            .position
            .as_ref()
            .map(|at| format!("{}:{}", at["new_path"].as_str().unwrap_or_default(), at["new_line"]));
        reporter.say("Pinard", &place.map_or("sums up its review".into(), |place| format!("comments on {place}")));
        reporter.quote_lines(&note.body);
    }
    Ok(notes.iter().filter(|note| note.position.is_some()).count())
}
