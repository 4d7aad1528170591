//! An issue, the work that a model does on it, and a review of that work.

use serde_json::{Value, json};

use super::TEST_COMMAND;
use crate::{Script, Turn};

/// The issue's title.
pub const ISSUE_TITLE: &str = "Give a discount on full cases";

/// The issue's description.
pub const ISSUE_DESCRIPTION: &str = "Customers who take 12 bottles or more of one wine should pay less for it.\n\n\
    Please add an option `--case-discount PERCENT` to `price.sh`. It applies to those lines only, before VAT.";

/// The file that the reviewer comments on.
pub const REVIEW_FILE: &str = "price.sh";

/// The line that reads the new option, once `implement` has added it.
pub const REVIEW_LINE: u32 = 15;

/// What the reviewer says there.
pub const REVIEW_COMMENT: &str =
    "With `--case-discount 150` we would pay the customer. Can you refuse anything over 100?";

const LAST_TEST_LINE: &str = "\n[ \"$failures\" -eq 0 ]";

/// The model's part: `analyze-work`, `implement` (which forgets the README, so the pipeline fails), `review-change`,
/// `fix-pipeline`, `address-review`, and the [review](super::review) of a person's merge request. A task that is cut off
/// can be played again from its start.
pub fn script() -> Script {
    Script::new()
        .task("analyze-work", analyze_work())
        .task("implement", implement())
        .task("review-change", [Turn::submit(json!({"findings": []}))])
        .task("review-mr", super::review::turns())
        .task("fix-pipeline", fix_pipeline())
        .task("address-review", address_review())
        .task("doctor", [Turn::submit(json!({"ok": true}))])
}

fn original(path: &str) -> &'static str {
    super::FILES.iter().find(|(name, _)| *name == path).map_or("", |(_, content)| content)
}

fn price_with_discount() -> String {
    original("price.sh")
        .replace("vat=0\n", "vat=0\ndiscount=0\n")
        .replace("        *) fail", "        --case-discount) discount=$2; shift 2 ;;\n        *) fail")
        .replace("-v vat=\"$vat\"", "-v vat=\"$vat\" -v discount=\"$discount\"")
        .replace("$2 * $3 }", "$2 * $3 * ($2 >= 12 ? 1 - discount / 100 : 1) }")
}

fn with_test(tests: &str, check: &str) -> String {
    tests.replace(LAST_TEST_LINE, &format!("{check}\n{LAST_TEST_LINE}"))
}

fn tests_with_discount() -> String {
    let check = r#"check "only full cases are discounted" 186.20 "Morgon,12,14.00;Chablis,2,17.50" --case-discount 10"#;
    with_test(original("test.sh"), check)
}

fn analyze_work() -> [Turn; 2] {
    let plan =
        "Add `--case-discount PERCENT` to price.sh, apply it to lines of 12 bottles or more before VAT, and test it.";
    [Turn::read("price.sh"), Turn::submit(json!({ "outcome": "change", "summary": plan }))]
}

fn implement() -> [Turn; 4] {
    [
        Turn::write("price.sh", &price_with_discount()),
        Turn::write("test.sh", &tests_with_discount()),
        Turn::bash(TEST_COMMAND),
        Turn::submit(json!({
            "title": "Add a discount on full cases",
            "summary": "`--case-discount PERCENT` takes that much off each line of 12 bottles or more, before VAT.",
        })),
    ]
}

fn fix_pipeline() -> [Turn; 3] {
    let row = "| `--case-discount PERCENT` | Takes that much off each line of 12 bottles or more, before VAT |";
    [
        Turn::write("README.md", &original("README.md").replace("| `--vat", &format!("{row}\n| `--vat"))),
        Turn::bash("sh check-docs.sh"),
        Turn::submit(json!({ "summary": "Describe --case-discount in the README" })),
    ]
}

fn address_review() -> [Turn; 4] {
    let guard = "done\nawk -v d=\"$discount\" 'BEGIN { exit d > 100 }' || fail \"the discount cannot exceed 100\"\n";
    let check =
        r#"check "a discount over 100 is refused" "price.sh: the discount cannot exceed 100" "" --case-discount 150"#;
    [
        Turn::write("price.sh", &price_with_discount().replace("done\n", guard)),
        Turn::write("test.sh", &with_test(&tests_with_discount(), check)),
        Turn::bash(TEST_COMMAND),
        Turn::with(|conversation| {
            let body = "A discount over 100 is now refused with a message, and a test covers it.";
            let reply = |id| json!({ "discussion_id": id, "body": body });
            Turn::submit(json!({ "replies": conversation.discussion_ids().into_iter().map(reply).collect::<Value>() }))
        }),
    ]
}
