//! Rust: cargo through rustup, and rustfmt.

use super::{Edit, Project, Run, Search, Write};

const MODULE: &str = r#"use core::fmt;

use crate::{lowercase, transform};

/// Shows a text in dot.case.
pub struct AsDotCase<T: AsRef<str>>(pub T);

impl<T: AsRef<str>> fmt::Display for AsDotCase<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        transform(self.0.as_ref(),lowercase, |f| f.write_str("."), f)
    }
}

#[test]
fn words_are_joined_by_dots() {
    let shown = alloc::format!("{}", AsDotCase("LogLevel"));
    pretty_assertions::assert_eq!(shown, "log.level");
}
"#;

const EXAMPLE: &str = r#"in dot.case.
///
/// ```
/// assert_eq!(heck::AsDotCase("max_size").to_string(), "max.size");
/// ```"#;

#[tokio::test]
#[ignore = "needs bubblewrap, heck and crates.io"]
async fn heck_goes_from_issue_to_merge() {
    let project = Project {
        release: "heck-0.5.0",
        gitignore: "Cargo.lock\n",
        ci: &["cargo fmt --check", "cargo test"],
        test_command: "cargo test --lib",
        issue: "Add dot.case",
        implement: &[
            Search("^mod kebab;$", "src/lib.rs:"),
            Write("src/dot.rs", MODULE),
            Edit("src/lib.rs", "mod kebab;", "mod dot;\nmod kebab;"),
            Edit("src/lib.rs", "pub use kebab::", "pub use dot::AsDotCase;\npub use kebab::"),
            Edit("Cargo.toml", "[package]", "[dev-dependencies]\npretty_assertions = \"=1.4.1\"\n\n[package]"),
            Run("cargo fetch", "Downloaded pretty_assertions v1.4.1"),
            Run("cargo test --lib", "test dot::words_are_joined_by_dots ... ok"),
        ],
        complaint: "src/dot.rs",
        fix_pipeline: &[
            Run("! cargo fmt --check", "src/dot.rs"),
            Edit("src/dot.rs", ",lowercase", ", lowercase"),
            Run("cargo fmt --check && echo clean", "clean"),
        ],
        review: ("src/dot.rs", "pub struct AsDotCase", "The other cases have an example in their docs."),
        address_review: &[
            Edit("src/dot.rs", "in dot.case.", EXAMPLE),
            Run("cargo test --doc dot", "test result: ok. 1 passed"),
        ],
        evidence: "The tests in `src/dot.rs` stand among the code that they test",
        passed: "test src/dot.rs - dot::AsDotCase (line 7) ... ok",
    };
    project.goes_from_issue_to_merge().await;
}
