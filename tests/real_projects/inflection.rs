//! Python: pip, pytest and flake8.

use super::{Edit, Project, Run, Search};

const CODE: &str = "inflection/__init__.py";
const TESTS: &str = "test_inflection.py";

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
        passed: "457 passed",
    };
    project.goes_from_issue_to_merge().await;
}
