//! What runs have saved for later ones.

use std::collections::HashSet;

use jiff::Timestamp;
use pinard_types::{
    RunId,
    action::{MemSave, Memory, Recall},
};
use rusqlite::{Row, named_params, params, types::Type};

use crate::{Result, Transaction, from_json, to_json};

/// How many entries by runs one vigne, one parcelle or the vignoble keeps. The oldest make way.
const KEPT: u32 = 1000;
/// A query may be a whole prompt.
const MAX_TERMS: usize = 400;
const COMMON_WORDS: &str =
    "a an and are as at be by do for from how i if in is it of on or so that the this to what with you your";

const COLUMNS: &str = "id, memory.title, content, scope, name, json_quote(run), saved_at";

/// An issue can turn confidential after its run has saved something, which is then kept from runs. What a run has saved
/// for the vignoble, as it could in 0.1.0, is shown only to its own vigne's.
const WANTED: &str = r#"
    (:id IS NULL OR id = :id)
    AND (:vigne IS NULL AND :parcelle IS NULL OR scope = '"vignoble"'
        OR scope = '"vigne"' AND name = :vigne OR scope = '"parcelle"' AND name = :parcelle)
    AND (:confidential OR NOT EXISTS
        (SELECT 1 FROM runs WHERE runs.id = memory.run AND (runs.record ->> '$.issue.confidential'
            OR scope = '"vignoble"' AND runs.vigne != :vigne)))"#;

impl Transaction<'_> {
    /// Saves an entry for the vigne or parcelle `name`, in place of any with its title there.
    /// Gives none, and saves nothing, if a run would replace what a person wrote.
    pub fn remember(
        &mut self,
        entry: &MemSave,
        name: &str,
        run: Option<&RunId>,
        now: Timestamp,
    ) -> Result<Option<Memory>> {
        let (MemSave { title, content, .. }, scope) = (entry, to_json(&entry.scope)?);
        let save = format!(
            "INSERT INTO memory (scope, name, title, content, run, saved_at) VALUES (?1, ?2, ?3, ?4, ?5, ?6)
             ON CONFLICT DO UPDATE SET title = ?3, content = ?4, run = ?5, saved_at = ?6
             WHERE ?5 IS NULL OR run IS NOT NULL RETURNING {COLUMNS}"
        );
        let values = params![scope, name, title, content, run.map(RunId::as_str), now.as_microsecond()];
        let Some(saved) = self.rows(&save, values, memory)?.pop() else { return Ok(None) };
        self.execute(
            "INSERT OR REPLACE INTO memory_words (rowid, title, body) VALUES (?, ?, ?)",
            params![saved.id.cast_signed(), spaced(title), spaced(content)],
        )?;
        self.execute(
            "DELETE FROM memory WHERE id IN (SELECT id FROM memory WHERE scope = ? AND name = ? AND run IS NOT NULL
             ORDER BY saved_at DESC, id DESC LIMIT -1 OFFSET ?)",
            params![scope, name, KEPT],
        )?;
        Ok(Some(saved))
    }

    /// The best matches for the query, or without one the newest entries. Naming a vigne or a parcelle narrows them
    /// to theirs and the vignoble's. Those from runs on confidential issues come only if `confidential`.
    pub fn recall(&self, wanted: &Recall, confidential: bool) -> Result<Vec<Memory>> {
        let query = wanted.query.as_deref().filter(|query| !query.trim().is_empty());
        let (source, rank) = match query {
            None => ("memory WHERE :words IS NULL", ""),
            Some(_) => (
                "memory_words CROSS JOIN memory ON id = memory_words.rowid WHERE memory_words MATCH :words",
                "bm25(memory_words, 3, 1),",
            ),
        };
        self.rows(
            &format!("SELECT {COLUMNS} FROM {source} AND {WANTED} ORDER BY {rank} saved_at DESC, id DESC LIMIT :limit"),
            named_params! {
                ":words": query.map(any_word_of),
                ":id": wanted.id.map(u64::cast_signed),
                ":vigne": wanted.project,
                ":parcelle": wanted.parcelle,
                ":confidential": confidential,
                ":limit": wanted.limit.map_or(-1, i64::from),
            },
            memory,
        )
    }

    /// Removes an entry, and says whether there was one.
    pub fn forget(&mut self, id: u64) -> Result<bool> {
        self.execute("DELETE FROM memory WHERE id = ?", [id.cast_signed()])
    }
}

fn memory(row: &Row) -> rusqlite::Result<Memory> {
    Ok(Memory {
        id: row.get::<_, i64>(0)?.cast_unsigned(),
        title: row.get(1)?,
        content: row.get(2)?,
        scope: from_json(row, 3)?,
        name: row.get(4)?,
        run: from_json(row, 5)?,
        saved_at: Timestamp::from_microsecond(row.get(6)?)
            .map_err(|error| rusqlite::Error::FromSqlConversionFailure(6, Type::Integer, error.into()))?,
    })
}

/// Chinese, Japanese and Korean, where FTS5 would take a whole clause for one word.
fn is_cjk(c: char) -> bool {
    matches!(c, '\u{3040}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{3ffff}')
}

/// The text with each CJK character as a word of its own.
fn spaced(text: &str) -> String {
    text.chars().flat_map(|c| [is_cjk(c).then_some(' '), Some(c), is_cjk(c).then_some(' ')]).flatten().collect()
}

/// An FTS5 query in which nothing of `text` counts as syntax. CJK is looked for in pairs of characters.
fn any_word_of(text: &str) -> String {
    let mut terms = Vec::new();
    for word in text.to_lowercase().split(|c: char| !c.is_alphanumeric()) {
        for part in word.chars().collect::<Vec<_>>().chunk_by(|a, b| is_cjk(*a) == is_cjk(*b)) {
            let width = if is_cjk(part[0]) { part.len().min(2) } else { part.len() };
            terms.extend(part.windows(width).map(|term| spaced(&String::from_iter(term))));
        }
    }
    let is_telling = |term: &String| !COMMON_WORDS.split(' ').any(|word| word == term);
    if terms.iter().any(is_telling) {
        terms.retain(is_telling);
    }
    let mut known = HashSet::new();
    let terms: Vec<_> = terms.iter().map(String::as_str).filter(|term| known.insert(*term)).take(MAX_TERMS).collect();
    format!("\"{}\"", terms.join("\" OR \""))
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::Store;

    fn store() -> Store {
        Store::open(Path::new(":memory:")).unwrap()
    }

    fn save(store: &Store, title: &str, content: &str, run: Option<&str>) -> Option<Memory> {
        let entry = MemSave { title: title.into(), content: content.into(), ..MemSave::default() };
        let run = run.map(|run| run.parse().unwrap());
        store.write(|state| state.remember(&entry, "api", run.as_ref(), Timestamp::UNIX_EPOCH)).unwrap().0
    }

    fn found(store: &Store, query: &str) -> Vec<String> {
        let wanted = Recall { query: Some(query.into()), ..Recall::default() };
        store.read(|state| state.recall(&wanted, false)).unwrap().into_iter().map(|entry| entry.title).collect()
    }

    #[test]
    fn any_text_is_a_query_and_the_best_match_comes_first() {
        let store = store();
        for (title, content) in
            [("Migrations", "Run them first."), ("The cuvée", "Migrate it."), ("先启动数据库再测试", "")]
        {
            save(&store, title, content, None);
        }
        assert_eq!(found(&store, "the migration"), ["Migrations", "The cuvée"]);
        assert_eq!(found(&store, "title:\"CUVEE* AND (NOT"), ["The cuvée"]);
        assert_eq!(found(&store, "数据"), ["先启动数据库再测试"]);
        assert_eq!(found(&store, " ").len(), 3);
        let many: String = (0..50_000).map(|number| format!("w{number} ")).collect();
        for query in ["\"", "*", "NEAR(", "^-+", "\0", "'; --", "🍇", "据数", &many] {
            assert_eq!(found(&store, query), [""; 0]);
        }
    }

    #[test]
    fn the_same_title_replaces_an_entry_unless_a_run_would_overwrite_a_person() {
        let store = store();
        let first = save(&store, "Ports", "Use alpha.", Some("api-swe-1")).unwrap();
        assert_eq!(save(&store, "ports", "Use beta.", None).unwrap().id, first.id);
        assert_eq!(save(&store, "Ports", "Use gamma.", Some("api-swe-2")), None);
        assert_eq!((found(&store, "alpha gamma").len(), found(&store, "beta").len()), (0, 1));
        assert!(store.write(|state| state.forget(first.id)).unwrap().0);
        assert_eq!(found(&store, "beta").len(), 0);
    }

    #[test]
    fn the_oldest_entries_by_runs_make_way() {
        let store = store();
        save(&store, "by hand", "", None);
        for number in 0..=KEPT {
            save(&store, &format!("n{number}"), "", Some("api-swe-1"));
        }
        assert_eq!(found(&store, "n0 n1 hand").len(), 2);
        assert_eq!(found(&store, "n0").len(), 0);
    }
}
