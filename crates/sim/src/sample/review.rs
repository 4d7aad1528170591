//! A person's merge request with a fault in it, and the review that a model gives of that.

use serde_json::json;

use crate::Turn;

/// Its branch.
pub const BRANCH: &str = "shipping";
/// Its title.
pub const TITLE: &str = "Work out the cost of shipping";
/// The file that it adds, with its text. It charges for one box too few, unless the last is full.
pub const FILE: (&str, &str) = (
    "shipping.sh",
    "#!/bin/sh\n# Prints what it costs to ship so many bottles: 9 for each box of up to six.\nboxes=$(($1 / 6))\necho $((boxes * 9))\n",
);
/// The line that is wrong.
pub const LINE: u64 = 3;

pub(super) fn turns() -> [Turn; 3] {
    let finding = json!({
        "file": FILE.0, "line": LINE, "code": "boxes=$(($1 / 6))",
        "problem": "This rounds down, so five bottles ship for nothing.",
        "suggestion": "boxes=$((($1 + 5) / 6))",
    });
    let review = json!({"summary": "The price of a box is right, but a box that is not full is never counted.", "findings": [finding]});
    [Turn::read(FILE.0), Turn::bash("sh shipping.sh 5"), Turn::submit(review)]
}
