//! Which project each vigne's name stands for.

use pinard_types::VigneName;
use rusqlite::params;

use crate::{Result, Transaction};

/// A vigne that has had a run or a capsule, with its project.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Binding {
    pub vigne: VigneName,
    /// The forge's key in the settings, such as `gitlab`.
    pub forge: String,
    /// The project's number, which outlasts a change of its path.
    pub project: u64,
    pub repo: String,
}

impl Transaction<'_> {
    /// All of them, also those of vignes that have been removed.
    pub fn bindings(&self) -> Result<Vec<Binding>> {
        self.rows("SELECT vigne, project, repo, forge FROM bindings ORDER BY vigne", [], |row| {
            Ok(Binding {
                vigne: row.get::<_, String>(0)?.into(),
                forge: row.get(3)?,
                project: row.get::<_, i64>(1)?.cast_unsigned(),
                repo: row.get(2)?,
            })
        })
    }

    /// False, with nothing changed, if the vigne is bound to another project.
    pub fn bind(&mut self, Binding { vigne, forge, project, repo }: &Binding) -> Result<bool> {
        let sql = "INSERT INTO bindings VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET repo = ?3 WHERE project = ?2 AND forge = ?4";
        self.execute(sql, params![vigne.as_str(), project.cast_signed(), repo, forge])
    }
}
