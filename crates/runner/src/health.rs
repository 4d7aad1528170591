//! What goes wrong right now.

use std::collections::BTreeMap;

use parking_lot::Mutex;

/// The problems, by the part that each is in.
#[derive(Default)]
pub struct Health {
    problems: Mutex<BTreeMap<String, String>>,
    /// What will be a problem unless a person acts.
    warnings: Mutex<Vec<String>>,
}

impl Health {
    /// Shows a problem until that part works again, and logs it once.
    pub fn set(&self, part: &str, problem: Option<String>) {
        let mut problems = self.problems.lock();
        match problem {
            Some(problem) if problems.get(part) != Some(&problem) => {
                tracing::warn!("{part}: {problem}");
                problems.insert(part.to_owned(), problem);
            }
            None if problems.remove(part).is_some() => tracing::info!("{part}: this works again"),
            _ => {}
        }
    }

    /// For parts that may no longer exist. Those that still fail report it again.
    pub fn forget(&self, is_gone: impl Fn(&str) -> bool) {
        self.problems.lock().retain(|part, _| !is_gone(part));
    }

    pub fn has(&self, part: &str) -> bool {
        self.problems.lock().contains_key(part)
    }

    pub fn set_warnings(&self, warnings: Vec<String>) {
        *self.warnings.lock() = warnings;
    }

    pub fn warnings(&self) -> Vec<String> {
        self.warnings.lock().clone()
    }

    /// A line for each.
    pub fn problems(&self) -> Vec<String> {
        self.problems.lock().iter().map(|(part, problem)| format!("{part}: {problem}")).collect()
    }
}
