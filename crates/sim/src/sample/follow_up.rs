//! More work on the project once the story is over, each piece of which comes to wait for a person.

use serde_json::json;

use super::TEST_COMMAND;
use crate::{Script, Turn};

/// The title and the description of an issue that [`script`] solves.
pub const ISSUE: (&str, &str) =
    ("Show a discounted order in the README", "The table names `--case-discount`, but no example uses it.");

/// The title and the description of an issue for a stranger to open.
pub const STRANGERS_ISSUE: (&str, &str) =
    ("Accept prices with a decimal comma", "Our French suppliers write 14,00 where you expect 14.00.");

/// A process that stops at a gate.
pub const RELEASE_PROCESS: &str = include_str!("release.js");

/// The prompt for [`RELEASE_PROCESS`].
pub const RELEASE_PROMPT: &str = "Write the release notes for 1.1";

/// The model's part in [`ISSUE`] and in [`RELEASE_PROCESS`].
pub fn script() -> Script {
    let tests = "Run the tests with";
    let example = format!(
        "A full case at 10% off comes to 151.20:\n\n    echo \"Morgon,12,14.00\" | sh price.sh --case-discount 10\n\n{tests}"
    );
    let plan = "Add an order of a full case to the README, with its total.";
    let change = json!({"title": "Show a discounted order", "summary": "The README now prices a full case."});
    let notes = "# Changelog\n\n## 1.1\n\n- `--case-discount PERCENT` takes that much off full cases.\n";
    Script::new()
        .task("analyze-work", [Turn::read("README.md"), Turn::submit(json!({"outcome": "change", "summary": plan}))])
        .task("implement", [Turn::edit("README.md", tests, &example), Turn::bash(TEST_COMMAND), Turn::submit(change)])
        .task("review-change", [Turn::submit(json!({"findings": []}))])
        .task(
            "draft-notes",
            [
                Turn::bash("git log --oneline"),
                Turn::write("CHANGELOG.md", notes),
                Turn::submit(json!({"summary": "The notes announce `--case-discount`."})),
            ],
        )
}
