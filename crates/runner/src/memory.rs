//! What runs have saved for later ones, and who may read and write it.

use jiff::Timestamp;
use pinard_config::Config;
use pinard_policy::{Lesson, Run, run::Input};
use pinard_store::Store;
use pinard_types::action::{Action, Done, Forget, MemSave, Memory, Recall, Recalled, Scope};
use serde_json::{Value, json};

use crate::{Context, Error, Result};

const TITLE_CHARS: usize = 200;
const CONTENT_BYTES: usize = 4000;
/// The most entries that one `recall` gives a run.
const RECALLED: u32 = 10;
/// How many entries a task's index has, and how many of those are chosen by its prompt.
const INDEXED: u32 = 15;
const MATCHED: u32 = 10;

/// Carries out an action on the memory, for a run or else for an operator.
pub fn act(context: &Context, run: Option<&Run>, action: Action) -> Result<Value> {
    MemoryAccess { store: &context.store, config: &context.settings().config, run, now: context.clock.now() }
        .act(action)
}

/// Moves lessons from their run to the memory. Saving one again after a crash changes nothing.
pub fn save_lessons(context: &Context, run: &Run, lessons: &[Lesson]) -> Result<()> {
    for lesson in lessons {
        match act(context, Some(run), Action::MemSave(MemSave { title: lesson.title.clone(), ..MemSave::default() })) {
            Err(Error::Action(refusal)) => tracing::info!("{}: a lesson is dropped: {refusal}", run.id()),
            saved => _ = saved?,
        }
        context.transition(run.id(), Input::LessonSettled(lesson.clone()))?;
    }
    Ok(())
}

/// The entries that bear on a task, a line each: the best matches for its prompt, then the newest.
pub(crate) fn index(context: &Context, run: &Run, prompt: String) -> Result<Vec<String>> {
    if run.has_untrusted_code() {
        return Ok(vec![]);
    }
    let newest = Recall { limit: Some(INDEXED), ..seen_by(run) };
    let best = Recall { query: Some(prompt), limit: Some(MATCHED), ..seen_by(run) };
    let entries = context.store.read(|state| Ok([state.recall(&best, false)?, state.recall(&newest, false)?]))?;
    let mut lines = Vec::new();
    for line in entries.iter().flatten().map(|entry| format!("{}: {}", entry.id, entry.title)) {
        if lines.len() < INDEXED as usize && !lines.contains(&line) {
            lines.push(line);
        }
    }
    Ok(lines)
}

/// One caller's way to the memory.
pub struct MemoryAccess<'a> {
    pub store: &'a Store,
    pub config: &'a Config,
    /// None for an operator.
    pub run: Option<&'a Run>,
    pub now: Timestamp,
}

impl MemoryAccess<'_> {
    pub fn act(&self, action: Action) -> Result<Value> {
        if self.run.is_some_and(Run::has_untrusted_code) {
            return Err(Error::refused("a run on an untrusted author's code has no memory"));
        }
        Ok(match action {
            Action::MemSave(entry) => json!(self.save(entry)?),
            Action::Recall(wanted) => json!(Recalled { entries: self.recall(wanted)? }),
            Action::Forget(Forget { id }) if self.run.is_none() => {
                let (was_there, _) = self.store.write(|state| state.forget(id))?;
                json!(was_there.then_some(Done {}).ok_or_else(|| no_such_entry(id))?)
            }
            other => return Err(Error::refused(format!("{} cannot be used on the memory", other.name()))),
        })
    }

    fn save(&self, entry: MemSave) -> Result<Memory> {
        if self.run.is_some_and(Run::is_confidential) {
            return Err(Error::refused("a run on a confidential issue saves nothing, since other runs would read it"));
        }
        if self.run.is_some() && entry.scope == Scope::Vignoble {
            return Err(Error::refused(
                "only a person may save for the whole vignoble, since every project reads that; leave the scope out",
            ));
        }
        let entry = tidied(entry)?;
        let (name, run) = (self.name_for(&entry)?, self.run.map(|run| run.id()));
        let (saved, _) = self.store.write(|state| state.remember(&entry, &name, run, self.now))?;
        saved.ok_or_else(|| Error::refused("a person wrote the entry with that title; choose another title"))
    }

    fn recall(&self, wanted: Recall) -> Result<Vec<Memory>> {
        let (project, parcelle) = self.place(&wanted.project, &wanted.parcelle)?;
        // Models fill in what they should leave out: no entry has the id 0.
        let (id, limit) = (wanted.id.filter(|id| *id > 0), wanted.limit.filter(|limit| *limit > 0));
        let limit = if self.run.is_some() { Some(limit.unwrap_or(RECALLED).min(RECALLED)) } else { limit };
        let wanted = Recall { query: wanted.query.filter(|_| id.is_none()), id, limit, project, parcelle };
        let entries = self.store.read(|state| state.recall(&wanted, self.run.is_none()))?;
        match id {
            Some(id) if entries.is_empty() => Err(no_such_entry(id)),
            _ => Ok(entries),
        }
    }

    /// The vigne and the parcelle that an operator named, or the run's own.
    fn place(&self, vigne: &Option<String>, parcelle: &Option<String>) -> Result<(Option<String>, Option<String>)> {
        let [vigne, parcelle] = [vigne, parcelle].map(|name| name.clone().filter(|name| !name.is_empty()));
        let Some(run) = self.run else { return Ok((vigne, parcelle)) };
        if vigne.is_some_and(|name| *run.vigne() != *name) || parcelle.is_some_and(|name| name != run.parcelle()) {
            return Err(Error::refused("a run has only its own vigne's and parcelle's memory; name neither"));
        }
        Ok((Some(run.vigne().to_string()), Some(run.parcelle().into())))
    }

    /// The name of the vigne or the parcelle that an entry is for.
    fn name_for(&self, entry: &MemSave) -> Result<String> {
        let known: Vec<_> = self.config.vignes.keys().map(String::as_str).collect();
        let (vigne, parcelle) = self.place(&entry.project, &entry.parcelle)?;
        match (entry.scope, vigne, parcelle) {
            (Scope::Vignoble, ..) => Ok(String::new()),
            (Scope::Parcelle, _, parcelle) => parcelle.ok_or_else(|| Error::invalid("name the parcelle")),
            (Scope::Vigne, Some(vigne), _) if self.config.may_have(&vigne) => Ok(vigne),
            (Scope::Vigne, None, None) if known.len() == 1 && self.config.may_have(known[0]) => Ok(known[0].into()),
            _ => Err(Error::invalid(format!("name one of the vignes as the project: {}", known.join(", ")))),
        }
    }
}

fn seen_by(run: &Run) -> Recall {
    Recall { project: Some(run.vigne().to_string()), parcelle: Some(run.parcelle().into()), ..Recall::default() }
}

fn no_such_entry(id: u64) -> Error {
    Error::invalid(format!("the memory has no entry {id}; list it, or search it by words"))
}

/// The entry with a title of one short line, which is all that it may take up in a prompt. A longer title is kept
/// whole at the start of the content.
fn tidied(entry: MemSave) -> Result<MemSave> {
    let words = entry.title.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let (mut title, mut content) = (words.collect::<Vec<_>>().join(" "), entry.content.trim().to_owned());
    if title.is_empty() {
        return Err(Error::invalid("the title is empty; say in one line what was learned"));
    }
    if title.chars().count() > TITLE_CHARS {
        content = format!("{title}\n\n{content}").trim_end().to_owned();
        title = title.chars().take(TITLE_CHARS - 1).chain(['…']).collect();
    }
    if content.len() > CONTENT_BYTES {
        let size = content.len();
        return Err(Error::invalid(format!("the entry has {size} bytes; shorten it to {CONTENT_BYTES}, or split it")));
    }
    Ok(MemSave { title, content, ..entry })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_title_becomes_one_short_line_and_nothing_is_lost() {
        let tidy = |title: &str| tidied(MemSave { title: title.into(), ..MemSave::default() });
        assert_eq!(tidy(" Use\ttabs\n\n# Orders\0").unwrap().title, "Use tabs # Orders");
        let long = tidy(&"é".repeat(300)).unwrap();
        assert_eq!((long.title.chars().count(), long.content), (TITLE_CHARS, "é".repeat(300)));
        assert!(tidy("\n").unwrap_err().to_string().contains("empty"));
        assert!(tidy(&"x".repeat(4001)).unwrap_err().to_string().contains("4001 bytes"));
    }
}
