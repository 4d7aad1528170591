//! What one run saves and another is shown.

use pinard_sim::{Conversation, Discussable, Latch, Role, Script, Turn, sample};
use serde_json::{Value, json};

use crate::world::{Estate, Home, Plan, RUN, audit::Rule};

const LESSON: &str = "test.sh needs the file `ready`";

fn no_change() -> Turn {
    Turn::submit(json!({"outcome": "no_change", "summary": "All is well."}))
}

/// An estate with a second vigne, `labels`.
async fn two_vignes(plan: Plan) -> Estate {
    let mut estate = Estate::not_started(plan).await;
    let project = estate.gitlab.add_project("shop/labels", &[("README.md", "Labels\n")]).await.unwrap();
    project.add_member(&estate.pinard, Role::Developer);
    estate.home.write("vignes.yaml", &(estate.home.read("vignes.yaml") + "  labels: {repo: shop/labels}\n"));
    // That rule looks for a run's files in the sample's project alone.
    estate.excused.push(Rule::NoCommitLost);
    estate.start().await;
    estate
}

/// The conversation of a new run whose only agent task makes these calls.
async fn visit(estate: &Estate, options: &[&str], calls: &[(&str, Value)]) -> Conversation {
    let turns = calls.iter().map(|(name, args)| Turn::call(name, args.clone())).chain([no_change()]);
    estate.model.set_script(Script::new().task("analyze-work", turns));
    estate.home.offer_more_actions();
    estate.home.write("vignes/labels/processes/swe.js", &estate.home.read("vignes/pricing/processes/swe.js"));
    let spawn = ["spawn", "--json", "--process", "swe", "--prompt", "Look at the decanter"];
    let spawned = estate.aoc(&[&spawn, options].concat()).await.succeeds().json();
    estate.run_shows(spawned["run"].as_str().unwrap(), "state", "completed").await;
    estate.model.conversations().pop().unwrap()
}

async fn entries(home: &Home, args: &[&str]) -> Vec<Value> {
    serde_json::from_value(home.aoc(&[&["memory"], args, &["--json"]].concat()).await.succeeds().json()).unwrap()
}

fn titles(entries: &[Value]) -> Vec<&str> {
    entries.iter().map(|entry| entry["title"].as_str().unwrap()).collect()
}

/// The sample's script, in which the tests fail once, and their fix gives this lesson.
fn learning(lesson: &str) -> Script {
    let change = Turn::submit(json!({"title": "Add notes", "summary": "Notes."}));
    let fixed = Turn::submit(json!({"summary": "Made the file.", "lesson": lesson}));
    Estate::script()
        .task("implement", [Turn::bash("echo Notes > NOTES.md; mv test.sh ready"), change])
        .task("fix-tests", [Turn::bash("mv ready test.sh"), fixed])
}

#[tokio::test]
async fn a_second_run_on_a_vigne_is_shown_what_the_first_saved_and_a_run_on_another_is_not() {
    let estate = two_vignes(Plan { script: learning(LESSON), ..Plan::default() }).await;
    estate.owners_issue().await;
    estate.green_mr().await;
    assert_eq!(estate.model.tasks(), ["analyze-work", "implement", "fix-tests"]);
    let saved = &entries(&estate.home, &["list"]).await[0];
    assert_eq!((&saved["title"], &saved["name"], &saved["run"]), (&json!(LESSON), &json!("pricing"), &json!(RUN)));

    let calls = [("recall", json!({"id": 1})), ("recall", json!({"query": "ready"})), ("recall", json!({}))];
    let second = visit(&estate, &["--project", "pricing"], &calls).await;
    assert!(second.prompt.contains(&format!("\n- 1: {LESSON}\n")), "{}", second.prompt);
    assert_eq!(second.tool_results.iter().filter(|result| result.contains(LESSON)).count(), 3);

    let other = visit(&estate, &["--project", "labels"], &calls).await;
    assert!(!other.prompt.contains("Notes from earlier runs"), "{}", other.prompt);
    assert!(other.tool_results[0].contains("no entry 1"), "{other:?}");
    assert_eq!(other.tool_results[1..], [r#"{"entries":[]}"#; 2]);
}

#[tokio::test]
async fn a_run_reaches_only_its_own_vigne_and_parcelle_and_the_vignoble() {
    let estate = two_vignes(Plan::default()).await;
    let save = |title: &str, scope: &str| ("mem_save", json!({"title": title, "scope": scope}));
    let calls = [save("Corks", "vigne"), save("Corks", "vigne"), save("Casks", "parcelle"), save("Vats", "vignoble")];
    let writer = visit(&estate, &["--project", "pricing", "--parcelle", "autumn"], &calls).await;
    assert!(writer.tool_results[3].contains("only a person may save for the whole vignoble"), "{writer:?}");
    estate.aoc(&["memory", "add", "Vats", "--vignoble"]).await.succeeds();
    assert_eq!(titles(&entries(&estate.home, &["list"]).await), ["Vats", "Casks", "Corks"]);

    let calls = [
        ("recall", json!({"project": "pricing"})),
        ("recall", json!({"parcelle": "autumn"})),
        ("mem_save", json!({"title": "Corks", "project": "pricing"})),
    ];
    let outsider = visit(&estate, &["--project", "labels"], &calls).await;
    assert!(outsider.prompt.contains("query.\n\n- 4: Vats\n\n"), "{}", outsider.prompt);
    assert_eq!(outsider.tool_results.iter().filter(|result| result.contains("only its own")).count(), 3);

    let neighbour = visit(&estate, &["--project", "labels", "--parcelle", "autumn"], &[save("Corks", "vigne")]).await;
    assert!(neighbour.prompt.contains("query.\n\n- 4: Vats\n- 3: Casks\n\n"), "{}", neighbour.prompt);
    assert_eq!(entries(&estate.home, &["search", "cork"]).await.len(), 2);
}

#[tokio::test]
async fn the_index_is_short_and_starts_with_what_matches_the_prompt() {
    let estate = Estate::new().await;
    for title in ["Decanters chip".into()].into_iter().chain((2..=20).map(|number| format!("Zz{number}"))) {
        estate.aoc(&["memory", "add", &title]).await.succeeds();
    }
    let prompt = visit(&estate, &["--project", "pricing"], &[]).await.prompt;
    assert!(prompt.contains("query.\n\n- 1: Decanters chip\n- 20: Zz20\n"), "{prompt}");
    assert_eq!(prompt.matches("Zz").count(), 14);
}

#[tokio::test]
async fn tend_saves_what_a_pipeline_and_a_review_taught() {
    let fixed = json!({"summary": "Describe it", "lesson": "Each option needs a row in the README"});
    let script = sample::script()
        .task("fix-pipeline", [Turn::bash("echo '| `--case-discount PERCENT` |' >> README.md"), Turn::submit(fixed)])
        .task("address-review", [Turn::submit(json!({"replies": [], "lesson": "Percentages end at 100"}))]);
    let estate = Estate::with(Plan { script, ..Plan::default() }).await;
    estate.owners_issue().await;
    estate.reviewer.comments_on(&estate.green_mr().await, sample::REVIEW_COMMENT).await.unwrap();
    let both = async || Some(entries(&estate.home, &["list"]).await).filter(|entries| entries.len() == 2);
    let saved = estate.until("two lessons", both).await;
    assert_eq!(titles(&saved), ["Percentages end at 100", "Each option needs a row in the README"]);
    assert_eq!(estate.model.tasks(), ["analyze-work", "implement", "fix-pipeline", "address-review"]);
}

#[tokio::test]
async fn a_run_on_a_confidential_issue_saves_nothing_and_goes_on() {
    let estate = Estate::with(Plan { script: learning("Margaux is overpriced"), ..Plan::default() }).await;
    let issue = estate.owner.opens_issue(&estate.project, "Hide the price of Margaux", "").await.unwrap();
    estate.owner.api("PUT", &issue.api_path(), json!({"confidential": true})).await;
    estate.owner.assigns(&issue, &estate.pinard).await.unwrap();
    estate.run_shows(RUN, "waiting_for", "This issue is confidential").await;
    assert_eq!(estate.model.tasks(), ["analyze-work", "implement", "fix-tests"]);
    assert!(entries(&estate.home, &["list"]).await.is_empty());
}

#[tokio::test]
async fn what_a_run_saved_is_withheld_once_its_issue_turns_confidential() {
    let latch = Latch::new();
    let plan = Turn::submit(json!({"outcome": "change", "summary": "Add notes"})).held_by(&latch);
    let script = Estate::script().task("analyze-work", [Turn::call("mem_save", json!({"title": "Margaux"})), plan]);
    let estate = Estate::with(Plan { script, ..Plan::default() }).await;
    estate.home.offer_more_actions();
    let issue = estate.owners_issue().await;
    estate.reaches(&latch).await;
    estate.owner.api("PUT", &issue.api_path(), json!({"confidential": true})).await;
    latch.release();
    estate.run_shows(RUN, "waiting_for", "This issue is confidential").await;

    let later = visit(&estate, &["--project", "pricing"], &[("recall", json!({}))]).await;
    assert!(!format!("{later:?}").contains("Margaux"), "{later:?}");
    assert_eq!(titles(&entries(&estate.home, &["list"]).await), ["Margaux"]);
}

#[tokio::test]
async fn swe_tries_to_save_a_lesson_only_where_there_is_a_memory() {
    let home = Home::new();
    let answers = json!({"run-tests": [{"success": false}], "save-lesson": [{"$error": "no disk"}]});
    home.write("answers.json", &answers.to_string());
    for (args, is_tried) in [(r#"{"repo": "shop/api"}"#, true), ("{}", false)] {
        let run = ["run", "swe", "--prompt", "x", "--dry-run", "--answers", "answers.json", "--args", args];
        let progress = home.aoc(&run).await.succeeds().stderr;
        assert_eq!(progress.contains("Save the lesson"), is_tried, "{progress}");
    }
}

#[tokio::test]
async fn a_person_keeps_the_memory_with_no_daemon() {
    let home = Home::new();
    home.write("vignes.yaml", "vignes:\n  api: {repo: shop/api}\n  web: {repo: shop/web}\n");
    assert!(entries(&home, &["list"]).await.is_empty() && !home.path(".state").exists());
    for unclear in [&["memory", "add", "x"][..], &["memory", "add", "x", "--project", "app"]] {
        assert_eq!(home.aoc(unclear).await.fails_with(2), "error: name one of the vignes as the project: api, web");
    }
    let added = home.aoc(&["memory", "add", "Migrations", "Never edit one.", "--project", "api"]).await.succeeds();
    assert_eq!(added.stdout, "Saved entry 1 for vigne api\n");
    home.aoc(&["memory", "add", "Write in English", "--vignoble"]).await.succeeds();

    assert_eq!(titles(&entries(&home, &["list", "--project", "web"]).await), ["Write in English"]);
    assert!(home.aoc(&["memory", "list"]).await.succeeds().stdout.contains("1   vigne api     a person"));
    let found = home.aoc(&["memory", "search", "\"editing", "OR*"]).await.succeeds().stdout;
    assert!(
        found.starts_with("1: Migrations\n  For vigne api, by a person, ") && found.ends_with("  Never edit one.\n")
    );

    home.aoc(&["memory", "forget", "1"]).await.succeeds();
    assert!(home.aoc(&["memory", "forget", "1"]).await.fails_with(2).contains("no entry 1"));
    assert_eq!(titles(&entries(&home, &["list"]).await), ["Write in English"]);
}
