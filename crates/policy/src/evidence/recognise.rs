//! Recognising tests by the conventions of the common languages.

use std::sync::LazyLock;

use regex::Regex;

#[expect(clippy::unwrap_used, reason = "the patterns are constants")]
fn pattern(parts: &[&str]) -> Regex {
    Regex::new(&format!("(?m){}", parts.join("|"))).unwrap()
}

static TEST_FILE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&[
        r"(^|/)(?i:tests?|specs?|__tests__|testdata|test[-_]data|__snapshots__|snapshots|e2e|cypress)/",
        r"(^|/)[\w.]+\.Tests?/",
        r"(^|/)(tests?|conftest|test[-_][^/]*)\.\w+$",
        r"[-_.](tests?|spec|unittest)\.\w+$",
        r"[a-z0-9](Tests?|Spec|IT)\.(java|kt|scala|groovy|cs|php|swift)$",
        r"\.(bats|t|feature)$",
    ])
});

/// Each alternative captures a test's name.
static TEST: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&[
        r"^\s*(?:async )?def (test\w*)",
        r"^func (Test\w+)",
        r#"^\s*(?:@test|[xf]?(?:it|test)(?:\.\w+)?)[ (]\s*['"`]([^'"`\n]+)"#,
        r"^\s*#\[(?:\w+::)*test[^\]]*\]\s*(?:#\[[^\]]*\]\s*)*(?:pub |async )*fn (\w+)",
        r"^\s*(?:@(?:Parameterized)?Test\b|\[(?:Fact|Theory|Test|TestMethod)\b)[^{;]*?(?:void|fun|Task) (\w+)",
        r"^\s*(?:public )?function (test\w+)",
    ])
});

static SKIP: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&[
        r"\b(?:mark\.(?:skip|skipif|xfail)|unittest\.(?:skip\w*|expectedFailure)|pytest\.(?:skip|xfail)|skipTest)\b",
        r"\b(?:it|test|describe|context|suite)\.(?:skip|todo|only)\b",
        r"^\s*x(?:it|test|describe|context)\b",
        r"\bskip\s*:\s*true\b",
        r"\b[tb]\.Skip(?:f|Now)?\(",
        r"#\[ignore\b",
        r"@(?:Disabled|Ignore)\b|\[Ignore\b|\(Skip\s*=|markTestSkipped",
        r#"^\s*(?:skip|pending)(?:\s*$|[ (]+['"])"#,
    ])
});

static INLINE_TESTS: LazyLock<Regex> = LazyLock::new(|| pattern(&[r"^#\[cfg\(test\)\]\s*(?:#\[.*\]\s*)*mod \w+ \{"]));

/// Whether all of a file belongs to the tests.
pub fn is_test_file(path: &str) -> bool {
    TEST_FILE.is_match(path)
}

/// Whether a file may hold tests, so that its text is needed.
pub fn may_hold_tests(path: &str) -> bool {
    is_test_file(path) || path.ends_with(".rs")
}

/// A Rust file's code, and the module of tests at its end.
pub(super) fn split_inline(text: &str) -> (&str, &str) {
    text.split_at(INLINE_TESTS.find(text).map_or(text.len(), |found| found.start()))
}

pub(super) fn names(text: &str) -> impl Iterator<Item = &str> {
    TEST.captures_iter(text).filter_map(|found| Some(found.iter().skip(1).flatten().next()?.as_str()))
}

pub(super) fn skips(text: &str) -> usize {
    SKIP.find_iter(text).count()
}
