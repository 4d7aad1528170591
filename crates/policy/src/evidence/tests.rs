use super::*;

fn file(path: &str, before: Option<&str>, after: Option<&str>) -> ChangedFile {
    ChangedFile { path: path.into(), before: before.map(Into::into), after: after.map(Into::into) }
}

fn edited(path: &str, before: &str, after: &str) -> ChangedFile {
    file(path, Some(before), Some(after))
}

fn passed(command: &str) -> CheckTests {
    CheckTests { command: Some(command.into()), passed: true, prove: true }
}

#[test]
fn test_files_are_known_by_their_names() {
    let tests = "test.sh test_inflection.py tests/a.rs src/a_test.go src/a.test.tsx lib/__tests__/a.js spec/a_spec.rb \
                 src/test/java/A.java src/PriceTest.java Api.Tests/A.cs src/tests.rs conftest.py a.bats";
    assert_eq!(tests.split_whitespace().filter(|path| !is_test_file(path)).collect::<Vec<_>>(), [""; 0]);
    let others = "src/latest.rs contest/a.py src/attest.go src/testing.py Latest.java inspect.js price.sh";
    assert_eq!(others.split_whitespace().filter(|path| is_test_file(path)).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn a_rust_files_own_tests_are_kept_with_its_old_code() {
    let text = |code: &str, tests: &str| format!("{code}\n\n#[cfg(test)]\nmod tests {{\n{tests}\n}}\n");
    let change = Change::of(&[edited("src/a.rs", &text("old", "one"), &text("new\ncode", "one\ntwo"))]);
    assert_eq!(change.kept, [Kept::Tests { path: "src/a.rs".into(), old_lines: 2, from_line: 4 }]);
    assert_eq!(change.without_a_trial(&passed("cargo test")), None);

    for (changed, proof) in [
        (edited("src/a.rs", &text("old", "one"), &text("new", "one")), Proof::NoTests),
        (edited("src/a.rs", &text("old", "one"), &text("old", "two")), Proof::OnlyTests),
        (file("src/a.rs", None, Some(&text("new", "one"))), Proof::Inseparable),
        (file("README.md", None, None), Proof::NoTests),
    ] {
        assert_eq!(Change::of(&[changed]).without_a_trial(&passed("cargo test")), Some(proof));
    }
}

#[test]
fn a_test_that_is_deleted_commented_out_or_skipped_is_found_and_a_moved_one_is_not() {
    for (path, test, comment, skipped) in [
        ("test_a.py", "def test_sum():\n    pass\n", "#", "@pytest.mark.skip\ndef test_sum():\n    pass\n"),
        ("a_test.go", "func TestSum(t *testing.T) {}\n", "//", "func TestSum(t *testing.T) { t.Skip() }\n"),
        ("a.test.js", "it('sums', () => {});\n", "//", "it.skip('sums', () => {});\n"),
        ("src/a.rs", "#[tokio::test]\nasync fn sums() {}\n", "//", "#[tokio::test]\n#[ignore]\nasync fn sums() {}\n"),
        ("SumTest.java", "@Test\npublic void sums() {}\n", "//", "@Disabled\n@Test\npublic void sums() {}\n"),
    ] {
        let found = |files: &[ChangedFile]| {
            let change = Change::of(files);
            (change.deleted.len(), change.skipped.len())
        };
        let commented: String = test.lines().map(|line| format!("{comment} {line}\n")).collect();
        assert_eq!(found(&[file(path, Some(test), None)]), (1, 0), "{path}");
        assert_eq!(found(&[edited(path, test, &commented)]), (1, 0), "{path}");
        assert_eq!(found(&[edited(path, test, skipped)]), (0, 1), "{path}");
        assert_eq!(found(&[file(path, Some(test), None), file("tests/moved", None, Some(test))]), (0, 0), "{path}");
    }
    assert_eq!(Change::of(&[edited("test.sh", "check a\ncheck b\n", "check a\n")]).deleted, ["test.sh"]);
    assert_eq!(Change::of(&[edited("test.sh", "check a\n", "check b\n")]).deleted, [""; 0]);
}

#[test]
fn a_password_in_the_command_is_not_shown() {
    let command = "DB_PASSWORD='a b' API_KEY=c URL=pg://me:d@db/x run --token e -k keyword";
    assert_eq!(without_secrets(command), "DB_PASSWORD=… API_KEY=… URL=pg://…@db/x run --token … -k keyword");
}

#[test]
fn every_report_reads_well_and_can_be_told_from_a_models_words() {
    let files =
        [edited("test_a.py", "def test_old():\n", "@unittest.skip\ndef test_new():\n"), file("a.py", None, None)];
    let added =
        [edited("test_a.py", "", "def test_new():\n"), file("src/b.rs", None, Some("#[cfg(test)]\nmod tests {}"))];
    let proofs =
        [Proof::Proven, Proof::Unproven, Proof::Inconclusive, Proof::Inseparable, Proof::NoTests, Proof::OnlyTests];
    let mut reports = proofs.map(|proof| Change::of(&added).checked(&passed("pytest"), proof).report).to_vec();
    reports.push(Change::of(&files).checked(&CheckTests { passed: false, ..passed("pytest") }, Proof::NotTried).report);
    reports.push(Change::of(&added).checked(&CheckTests::default(), Proof::NotTried).report);
    for report in &reports {
        assert_eq!(split(&format!("> - Mine\n{report}\nMore")), ("> - Mine\nMore".into(), report.clone()));
    }
    insta::assert_snapshot!(reports.join("\n\n"));
}
