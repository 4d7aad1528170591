//! Passing trusted comments on to the run.

use pinard_api::{
    EventKind, ReviewNote,
    gitlab::{Discussion, MergeRequest, Note},
};

use super::{Context, Decision, MrWatch, Seen};
use crate::{People, background};

/// The most bytes of comments in one event. As JSON they can take six times that, and a process takes 16 MiB.
const EVENT_BYTES: usize = 2 << 20;

impl MrWatch {
    /// People's comments that have not been handled, each with its thread.
    pub fn new_comments<'a>(&self, discussions: &'a [Discussion], people: &People) -> Vec<(&'a Discussion, &'a Note)> {
        let all = discussions.iter().flat_map(|thread| thread.notes.iter().map(move |note| (thread, note)));
        all.filter(|(_, note)| !note.system && !people.is_bot(&note.author) && !self.handled_notes.contains(&note.id))
            .collect()
    }
}

impl Decision {
    /// Sends all new trusted comments as one event, or as several if a process could not take so much at once.
    pub(super) fn pass_on_reviews(&mut self, seen: &Seen, context: Context) {
        let mut notes = vec![];
        for (thread, note) in self.watch.new_comments(&seen.discussions, context.people) {
            self.watch.handled_notes.insert(note.id);
            if context.people.may_show(note, &seen.roles) {
                notes.push(review_note(&seen.mr, thread, note, context.host));
            } else {
                self.watch.withheld += 1;
            }
        }
        notes.sort_by_key(|note| note.note_id);
        while !notes.is_empty() {
            let mut bytes = 0;
            let is_past_the_limit = |note: &ReviewNote| {
                bytes += note.body.len();
                bytes > EVENT_BYTES
            };
            let count = notes.iter().position(is_past_the_limit).unwrap_or(notes.len()).max(1);
            let notes: Vec<_> = notes.drain(..count).collect();
            let message = match &notes[..] {
                [note] => format!("{} commented on !{}", note.author, seen.mr.iid),
                _ => format!("{} new comments on !{}", notes.len(), seen.mr.iid),
            };
            self.deliver(notes[0].note_id, EventKind::ReviewComment { notes }, message);
        }
    }
}

fn review_note(mr: &MergeRequest, thread: &Discussion, note: &Note, host: &str) -> ReviewNote {
    let position = note.position.as_ref().or_else(|| thread.notes.first()?.position.as_ref());
    // A reply would turn a plain comment into an unresolved thread, which blocks the merge.
    let route = if thread.individual_note { "notes".to_owned() } else { format!("discussions/{}/notes", thread.id) };
    // glab refuses a host name with a port, and then finds the host in its own settings.
    let hostname = if host.contains([':', '/']) { String::new() } else { format!(" --hostname {host}") };
    ReviewNote {
        note_id: note.id,
        discussion_id: thread.id.clone(),
        author: note.author.username.clone(),
        body: note.body.clone(),
        file: position.and_then(|at| at.new_path.clone().or(at.old_path.clone())),
        line: position.and_then(|at| at.new_line.or(at.old_line)),
        earlier_bytes: thread.notes.iter().take_while(|it| it.id != note.id).map(background::size_in_prompt).sum(),
        reply_command: format!(
            "glab api{hostname} -X POST projects/{}/merge_requests/{}/{route} -f body='<reply>'",
            mr.project_id, mr.iid
        ),
    }
}
