//! Who last changed a comment's text.
//!
//! REST shows only `updated_at`, which an emoji and a resolved thread move too, and names the author whoever wrote the
//! text. GraphQL has the editor.

use std::{
    collections::HashMap,
    hash::{BuildHasher, RandomState},
};

use jiff::Timestamp;
use parking_lot::Mutex;
use pinard_forge::{Edit, Note, Result};
use serde::Deserialize;
use serde_json::json;

use super::Client;
use crate::{records::UNKNOWN_EDITOR, wire};

/// GitLab limits a query's length and its complexity.
const NOTES_A_QUERY: usize = 20;
const MOST_REMEMBERED: usize = 100_000;
/// GitLab may name this account where there is no editor, and names it for one that has been deleted.
const GHOST: &str = "ghost";

/// What is known of each note, which holds for as long as its text is the same.
#[derive(Default)]
pub(crate) struct KnownEdits {
    hasher: RandomState,
    by_note: Mutex<HashMap<u64, (u64, Edit)>>,
}

impl KnownEdits {
    fn of(&self, note: &Note) -> Option<Edit> {
        let text = self.hasher.hash_one(&note.body);
        self.by_note.lock().get(&note.id).filter(|(known, _)| *known == text).map(|(_, edit)| edit.clone())
    }

    fn remember(&self, note: &Note) {
        let mut by_note = self.by_note.lock();
        if by_note.len() >= MOST_REMEMBERED {
            by_note.clear();
        }
        by_note.insert(note.id, (self.hasher.hash_one(&note.body), note.edit.clone()));
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct EditedNote {
    body: String,
    updated_at: Timestamp,
    /// The same as `updated_at` for a note that was never edited.
    last_edited_at: Option<Timestamp>,
    last_edited_by: Option<Editor>,
}

#[derive(Deserialize)]
struct Editor {
    /// `gid://gitlab/User/7`
    id: String,
    username: String,
}

impl EditedNote {
    fn edit(&self) -> Edit {
        match self.last_edited_by.as_ref().filter(|editor| editor.username != GHOST) {
            Some(Editor { id, username }) => match id.rsplit('/').next().and_then(|id| id.parse().ok()) {
                Some(id) => Edit::By(wire::User { id, username: username.clone(), ..wire::User::default() }.into()),
                None => UNKNOWN_EDITOR,
            },
            None if self.last_edited_at.is_none_or(|at| at == self.updated_at) => Edit::Never,
            None => UNKNOWN_EDITOR,
        }
    }
}

impl Client {
    /// Fills in [`Note::edit`]. It asks GitLab only about notes that were touched, and whose text is new to it.
    pub(crate) async fn find_edits(&self, notes: Vec<&mut Note>) -> Result<()> {
        let mut touched = vec![];
        for note in notes.into_iter().filter(|note| note.is_comment()) {
            if note.edit == Edit::Never {
                self.edits.remember(note);
            } else if let Some(edit) = self.edits.of(note) {
                note.edit = edit;
            } else {
                touched.push(note);
            }
        }
        for notes in touched.chunks_mut(NOTES_A_QUERY) {
            let fields = "body updatedAt lastEditedAt lastEditedBy{id username}";
            let ask = |id| format!("n{id}:note(id:\"gid://gitlab/Note/{id}\"){{{fields}}}");
            let query = notes.iter().map(|note| ask(note.id)).collect::<Vec<_>>().join(" ");
            let data = self.graphql(&format!("{{{query}}}"), json!({})).await?;
            for note in notes {
                let Ok(shown) = EditedNote::deserialize(&data[format!("n{}", note.id)]) else { continue };
                // It may have been edited again meanwhile, and the editor must go with the text.
                (note.edit, note.body) = (shown.edit(), shown.body);
                self.edits.remember(note);
            }
        }
        Ok(())
    }
}
