//! Python: pip, pytest and flake8.

use pinard_sim::{Turn, sample};
use serde_json::json;

use super::{Edit, Project, Run, Search, import, indexes, patiently};
use crate::world::{Plan, World};

const CODE: &str = "inflection/__init__.py";
const TESTS: &str = "test_inflection.py";

/// 0.5.1 takes the end of "slice" for "lice".
const FIX: [&str; 2] = [r#"(r"(?i)(m|l)ice$", r'\1ouse')"#, r#"(r"(?i)^(m|l)ice$", r'\1ouse')"#];

#[tokio::test]
#[ignore = "needs bubblewrap, Python, inflection and PyPI"]
async fn a_real_fix_is_proven_by_its_test_and_not_by_an_empty_one() {
    let with_test = |body: &str| {
        let test = format!("printf '\\n\\ndef test_slice():\\n    {body}\\n' >> {TESTS}");
        [
            Turn::edit(CODE, FIX[0], FIX[1]),
            Turn::bash(&test),
            Turn::submit(json!({"title": "Leave slices be", "summary": "They are no lice."})),
        ]
    };
    let real = with_test(r#"assert inflection.singularize("slice") == "slice""#);
    let script = World::script().task("implement", real).then("implement", with_test("pass"));
    let mut world = World::not_started(Plan { script, sandbox: "bubblewrap", ..Plan::default() }).await;
    world.home.edit("vignes.yaml", &format!("tests: {{command: {}}}, ", sample::TEST_COMMAND), "");
    world
        .home
        .write("../import/pinard/config.yaml", "setup: pip install pytest==8.3.5\ntests:\n  command: pytest --quiet\n");
    let variables = indexes::pass_on(&mut world.home);
    import(&world, "inflection-0.5.1", "", &[], variables).await;
    world.start().await;

    let proven = "The tests in `test_inflection.py` fail before the change, and pass after it.";
    let unproven = "**Unproven:** the tests in `test_inflection.py` pass without the rest of the change too.";
    for (number, verdict) in [(1, proven), (2, unproven)] {
        world.owners_issue().await;
        let mr = patiently(&world, || world.project.merge_request(number)).await.view();
        assert!(mr.description.contains(&format!("> - `pytest --quiet` passed.\n> - {verdict}")), "{}", mr.description);
        assert!(world.project.file(&mr.source_branch, CODE).unwrap().contains(FIX[1]));
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap, Python, inflection and PyPI"]
async fn inflection_goes_from_issue_to_merge() {
    let project = Project {
        release: "inflection-0.5.1",
        gitignore: "",
        ci: &[
            "test -d \"$CACHE/venv\" || python3 -m venv \"$CACHE/venv\"",
            ". \"$CACHE/venv/bin/activate\"",
            "pip install --quiet pytest==8.3.5 flake8==7.1.2",
            "pytest --quiet",
            "flake8 inflection",
        ],
        test_command: "pytest --quiet",
        issue: "Add constantize",
        implement: &[
            Run("pip install pytest==8.3.5 && pytest --quiet", "455 passed"),
            Run(
                r#"[ "$(pip --version)" = "$(python -m pip --version)" ] && python3 -c 'import pytest; print("one")'"#,
                "one",
            ),
            Search("^def dasherize", "inflection/__init__.py:"),
            Edit(
                CODE,
                "def dasherize(",
                "def constantize(word: str) -> str:\n    \
                 \"\"\"Make the name of a constant from a word in CamelCase or with dashes or underscores.\"\"\"\n    \
                 return underscore(word).upper()\n\n\ndef dasherize(",
            ),
            Edit(
                TESTS,
                "    assert inflection.tableize(string) == tableized\n",
                "    assert inflection.tableize(string) == tableized\n\n\ndef test_constantize():\n    \
                 assert inflection.constantize(\"MaxSize\") == \"MAX_SIZE\"\n",
            ),
            Run("python -m pytest --quiet", "456 passed"),
        ],
        complaint: "E501 line too long",
        fix_pipeline: &[
            Run("pip install flake8==7.1.2", "flake8"),
            Run("! flake8 inflection", "E501 line too long"),
            Edit(CODE, "a word in CamelCase or with dashes or underscores.", "a word."),
            Run("flake8 inflection && echo clean", "clean"),
        ],
        review: (CODE, "return underscore(word).upper()", "Spaces should become underscores too."),
        address_review: &[
            Edit(CODE, "underscore(word).upper()", "underscore(word).replace(' ', '_').upper()"),
            Edit(
                TESTS,
                "def test_constantize():",
                "def test_constantize_with_spaces():\n    assert inflection.constantize(\"max size\") == \"MAX_SIZE\"\n\n\n\
                 def test_constantize():",
            ),
            Run("flake8 inflection && pytest --quiet", "457 passed"),
        ],
        evidence: "fail before the change, and pass after it.",
        passed: "457 passed",
    };
    project.goes_from_issue_to_merge().await;
}
