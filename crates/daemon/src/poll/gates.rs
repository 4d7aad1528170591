//! What it takes to tell which of a run's gates a comment answers.

use pinard_forge::Discussion;
use pinard_policy::{AskedGate, Gates, Run};
use pinard_runner::{Repository, Result, Runner, outbox::note_of};

use crate::answer;

/// `discussions` are those of the item where the comment stands.
pub(super) fn of(runner: &Runner, repository: &Repository, run: &Run, discussions: &[Discussion]) -> Result<Gates> {
    let (session, notes) =
        (&repository.session, discussions.iter().flat_map(|thread| thread.notes.clone()).collect::<Vec<_>>());
    let asked = |open| Ok(AskedGate { note: note_of(runner, &session.bot, &run.gate_note_key(&open), &notes)?, open });
    let in_threads = discussions
        .iter()
        .flat_map(|thread| thread.notes.iter().filter_map(|note| Some((note.id, thread.notes.first()?.id))));
    Ok(Gates {
        open: answer::open_gates(&runner.vignoble, run).into_iter().map(asked).collect::<Result<_>>()?,
        threads: in_threads.collect(),
        clock_skew: session
            .forge
            .answered_at()
            .map(|theirs| theirs.duration_since(runner.clock.now()))
            .unwrap_or_default(),
    })
}
