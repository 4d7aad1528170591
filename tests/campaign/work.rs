//! The model's part. A task that runs again does the same work in other words, as a real model would.

use std::sync::{Arc, Mutex};

use fastrand::Rng;
use pinard_sim::{Conversation, Script, Turn};
use serde_json::json;

/// The pipeline fails while there is a file `broken-*`, and a scheduled one always does.
pub const FILES: &[(&str, &str)] = &[
    (
        ".gitlab-ci.yml",
        "check:\n  script:\n    - if ls broken-*; then exit 1; fi\n  except: [schedules]\n\
         nightly:\n  script: [exit 1]\n  only: [schedules]\n",
    ),
    ("test.sh", "true\n"),
    ("CHANGES.txt", "Changes\n"),
];

/// How the one comment starts that each `implement` makes.
pub const GREETING: &str = "I have begun";

/// Every third run breaks the pipeline, and every other one adds to a file that will conflict.
const FIRST_HALF: &str = r#"run=$BABYSITTER_RUN_ID number=${BABYSITTER_RUN_ID##*-}
echo first >first-$run.txt
[ $((number % 3)) != 1 ] || touch broken-$run
[ $((number % 2)) != 0 ] || grep -qx $run CHANGES.txt || echo $run >>CHANGES.txt"#;

pub fn script(seed: u64) -> Script {
    let dice = Arc::new(Mutex::new(Rng::with_seed(!seed)));
    let turn = |make: fn(&Conversation, u32) -> Turn| {
        let dice = dice.clone();
        Turn::with(move |conversation| make(conversation, dice.lock().unwrap().u32(..)))
    };
    let done = |summary: &str| Turn::submit(json!({"title": summary, "summary": summary}));
    let implement = [
        Turn::bash(FIRST_HALF),
        turn(|_, n| Turn::call("update_issue", json!({"comment": format!("{GREETING} ({n}).\n/close")}))),
        Turn::bash("echo second >second-$BABYSITTER_RUN_ID.txt"),
        done("Add both halves"),
    ];
    let address_review = [
        turn(|_, n| match n % 3 {
            0 => Turn::bash("true"),
            1 => Turn::bash(&format!("echo {n} >>review-$BABYSITTER_RUN_ID.txt")),
            _ => Turn::bash(&format!(
                "echo {n} >>review-$BABYSITTER_RUN_ID.txt; git add -A; git commit -qm Fix; git push"
            )),
        }),
        turn(|conversation, n| match conversation.discussion_ids().first().filter(|_| n % 2 == 0) {
            Some(id) => Turn::call("reply", json!({"discussion_id": id, "body": format!("On it ({n})")})),
            None => Turn::bash("true"),
        }),
        turn(|conversation, n| {
            let reply = |id| json!({"discussion_id": id, "body": format!("Done ({n}).\n/merge")});
            Turn::submit(json!({"replies": conversation.discussion_ids().into_iter().map(reply).collect::<Vec<_>>()}))
        }),
    ];
    let fix = turn(|_, n| Turn::bash(&format!("rm -f broken-*; echo {n} >>fix-$BABYSITTER_RUN_ID.txt")));
    let keep_both = "grep -v '^[<=>|]\\{7\\}' CHANGES.txt >.git/both; cat .git/both >CHANGES.txt";
    Script::new()
        .task("analyze-work", [Turn::submit(json!({"outcome": "change", "summary": "Add two files"}))])
        .task("implement", implement)
        .task("address-review", address_review)
        .task("fix-pipeline", [fix, done("Fix the pipeline")])
        .task("resolve-conflict", [Turn::bash(keep_both), done("Keep both")])
}
