//! The sanitiser, in GitLab's dialect.

use pinard_forge::{Marker, SafeText};

use crate::dialect::GitLabDialect;

const LONGEST_BODY: usize = 60_000;

fn body(text: &str) -> String {
    SafeText::body(&GitLabDialect, text, &["alice"], None).as_str().replace('\u{200b}', "|")
}

#[test]
fn a_quick_action_becomes_plain_text() {
    assert_eq!(body("/merge\n\r/Label ~a\nsee /usr"), "\\/merge\n\\/Label ~a\nsee /usr");
    assert_eq!(body(" \n  /merge"), "\\/merge");
}

#[test]
fn only_the_allowed_people_are_mentioned() {
    assert_eq!(
        body("@Alice. @all (@bob) @alice/team _@carol_ a@b.c"),
        "@Alice. @|all (@|bob) @|alice/team _@|carol_ a@b.c"
    );
    assert_eq!(body("`@Override` and `@all`"), "`@Override` and `@|all`");
}

#[test]
fn a_marker_cannot_be_forged_or_cut_off() {
    let (real, forged) = (Marker::new("a1"), Marker::new("b2"));
    let text =
        SafeText::body(&GitLabDialect, &format!("<!-- pinard:b2 -->{}", "é".repeat(LONGEST_BODY)), &[], Some(&real))
            .as_str()
            .to_owned();
    assert!(real.is_in(&text) && !forged.is_in(&text));
    assert!(text.len() < LONGEST_BODY + 100);
}

proptest::proptest! {
    #[test]
    fn no_text_gives_a_line_that_gitlab_would_run(text in "([\\r\\n /`\\t\\x00]|/merge|@all|x|\\n```\\n){0,20}") {
        let stored = SafeText::body(&GitLabDialect, &text, &[], None).as_str().replace('\r', "");
        let mut in_fence = false;
        for line in stored.trim().lines() {
            in_fence ^= line.starts_with("```");
            proptest::prop_assert!(in_fence || line.split([' ', '\t']).next() != Some("/merge"), "{stored:?}");
        }
        proptest::prop_assert!(!stored.split(|c: char| c != '@' && !c.is_alphanumeric() && c != '/').any(|word| word == "@all"));
    }
}
