//! What one run saves and another is shown.

use pinard_sim::{Conversation, Discussable, Latch, Role, Script, Turn, sample};
use serde_json::{Value, json};

use crate::world::{Home, Plan, RUN, World, audit::Rule};

const LESSON: &str = "test.sh needs the file `ready`";

fn no_change() -> Turn {
    Turn::submit(json!({"outcome": "no_change", "summary": "All is well."}))
}

/// A world with a second vigne, `labels`.
async fn two_vignes(plan: Plan) -> World {
    let mut world = World::not_started(plan).await;
    let project = world.gitlab.add_project("shop/labels", &[("README.md", "Labels\n")]).await.unwrap();
    project.add_member(&world.pinard, Role::Developer);
    world.home.write("vignes.yaml", &(world.home.read("vignes.yaml") + "  labels: {repo: shop/labels}\n"));
    // That rule looks for a run's files in the sample's project alone.
    world.excused.push(Rule::NoCommitLost);
    world.start().await;
    world
}

/// The conversation of a new run whose only agent task makes these calls.
async fn visit(world: &World, options: &[&str], calls: &[(&str, Value)]) -> Conversation {
    let turns = calls.iter().map(|(name, args)| Turn::call(name, args.clone())).chain([no_change()]);
    world.model.set_script(Script::new().task("analyze-work", turns));
    world.home.offer_more_actions();
    world.home.write("vignes/labels/processes/swe.js", &world.home.read("vignes/pricing/processes/swe.js"));
    let spawn = ["spawn", "--json", "--process", "swe", "--prompt", "Look at the decanter"];
    let spawned = world.aoc(&[&spawn, options].concat()).await.succeeds().json();
    world.run_shows(spawned["run"].as_str().unwrap(), "state", "completed").await;
    world.model.conversations().pop().unwrap()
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
    World::script()
        .task("implement", [Turn::bash("echo Notes > NOTES.md; mv test.sh ready"), change])
        .task("fix-tests", [Turn::bash("mv ready test.sh"), fixed])
}

#[tokio::test]
async fn a_second_run_on_a_vigne_is_shown_what_the_first_saved_and_a_run_on_another_is_not() {
    let world = two_vignes(Plan { script: learning(LESSON), ..Plan::default() }).await;
    world.owners_issue().await;
    world.green_mr().await;
    assert_eq!(world.model.tasks(), ["analyze-work", "implement", "fix-tests"]);
    let saved = &entries(&world.home, &["list"]).await[0];
    assert_eq!((&saved["title"], &saved["name"], &saved["run"]), (&json!(LESSON), &json!("pricing"), &json!(RUN)));

    let calls = [("recall", json!({"id": 1})), ("recall", json!({"query": "ready"})), ("recall", json!({}))];
    let second = visit(&world, &["--project", "pricing"], &calls).await;
    assert!(second.prompt.contains(&format!("\n- 1: {LESSON}\n")), "{}", second.prompt);
    assert_eq!(second.tool_results.iter().filter(|result| result.contains(LESSON)).count(), 3);

    let other = visit(&world, &["--project", "labels"], &calls).await;
    assert!(!other.prompt.contains("Notes from earlier runs"), "{}", other.prompt);
    assert!(other.tool_results[0].contains("no entry 1"), "{other:?}");
    assert_eq!(other.tool_results[1..], [r#"{"entries":[]}"#; 2]);
}

#[tokio::test]
async fn a_run_reaches_only_its_own_vigne_and_parcelle_and_the_vignoble() {
    let world = two_vignes(Plan::default()).await;
    let save = |title: &str, scope: &str| ("mem_save", json!({"title": title, "scope": scope}));
    let calls = [save("Corks", "vigne"), save("Corks", "vigne"), save("Casks", "parcelle"), save("Vats", "vignoble")];
    let writer = visit(&world, &["--project", "pricing", "--parcelle", "autumn"], &calls).await;
    assert!(writer.tool_results[3].contains("only a person may save for the whole vignoble"), "{writer:?}");
    world.aoc(&["memory", "add", "Vats", "--vignoble"]).await.succeeds();
    assert_eq!(titles(&entries(&world.home, &["list"]).await), ["Vats", "Casks", "Corks"]);

    let calls = [
        ("recall", json!({"project": "pricing"})),
        ("recall", json!({"parcelle": "autumn"})),
        ("mem_save", json!({"title": "Corks", "project": "pricing"})),
    ];
    let outsider = visit(&world, &["--project", "labels"], &calls).await;
    assert!(outsider.prompt.contains("query.\n\n- 4: Vats\n\n"), "{}", outsider.prompt);
    assert_eq!(outsider.tool_results.iter().filter(|result| result.contains("only its own")).count(), 3);

    let neighbour = visit(&world, &["--project", "labels", "--parcelle", "autumn"], &[save("Corks", "vigne")]).await;
    assert!(neighbour.prompt.contains("query.\n\n- 4: Vats\n- 3: Casks\n\n"), "{}", neighbour.prompt);
    assert_eq!(entries(&world.home, &["search", "cork"]).await.len(), 2);
}

#[tokio::test]
async fn the_index_is_short_and_starts_with_what_matches_the_prompt() {
    let world = World::new().await;
    for title in ["Decanters chip".into()].into_iter().chain((2..=20).map(|number| format!("Zz{number}"))) {
        world.aoc(&["memory", "add", &title]).await.succeeds();
    }
    let prompt = visit(&world, &["--project", "pricing"], &[]).await.prompt;
    assert!(prompt.contains("query.\n\n- 1: Decanters chip\n- 20: Zz20\n"), "{prompt}");
    assert_eq!(prompt.matches("Zz").count(), 14);
}

#[tokio::test]
async fn tend_saves_what_a_pipeline_and_a_review_taught() {
    let fixed = json!({"summary": "Describe it", "lesson": "Each option needs a row in the README"});
    let script = sample::script()
        .task("fix-pipeline", [Turn::bash("echo '| `--case-discount PERCENT` |' >> README.md"), Turn::submit(fixed)])
        .task("address-review", [Turn::submit(json!({"replies": [], "lesson": "Percentages end at 100"}))]);
    let world = World::with(Plan { script, ..Plan::default() }).await;
    world.owners_issue().await;
    world.reviewer.comments_on(&world.green_mr().await, sample::REVIEW_COMMENT).await.unwrap();
    let both = async || Some(entries(&world.home, &["list"]).await).filter(|entries| entries.len() == 2);
    let saved = world.until("two lessons", both).await;
    assert_eq!(titles(&saved), ["Percentages end at 100", "Each option needs a row in the README"]);
    assert_eq!(world.model.tasks(), ["analyze-work", "implement", "fix-pipeline", "address-review"]);
}

#[tokio::test]
async fn a_run_on_a_confidential_issue_saves_nothing_and_goes_on() {
    let world = World::with(Plan { script: learning("Margaux is overpriced"), ..Plan::default() }).await;
    let issue = world.owner.opens_issue(&world.project, "Hide the price of Margaux", "").await.unwrap();
    world.owner.api("PUT", &issue.api_path(), json!({"confidential": true})).await;
    world.owner.assigns(&issue, &world.pinard).await.unwrap();
    world.run_shows(RUN, "waiting_for", "This issue is confidential").await;
    assert_eq!(world.model.tasks(), ["analyze-work", "implement", "fix-tests"]);
    assert!(entries(&world.home, &["list"]).await.is_empty());
}

#[tokio::test]
async fn what_a_run_saved_is_withheld_once_its_issue_turns_confidential() {
    let latch = Latch::new();
    let plan = Turn::submit(json!({"outcome": "change", "summary": "Add notes"})).held_by(&latch);
    let script = World::script().task("analyze-work", [Turn::call("mem_save", json!({"title": "Margaux"})), plan]);
    let world = World::with(Plan { script, ..Plan::default() }).await;
    world.home.offer_more_actions();
    let issue = world.owners_issue().await;
    world.reaches(&latch).await;
    world.owner.api("PUT", &issue.api_path(), json!({"confidential": true})).await;
    latch.release();
    world.run_shows(RUN, "waiting_for", "This issue is confidential").await;

    let later = visit(&world, &["--project", "pricing"], &[("recall", json!({}))]).await;
    assert!(!format!("{later:?}").contains("Margaux"), "{later:?}");
    assert_eq!(titles(&entries(&world.home, &["list"]).await), ["Margaux"]);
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
