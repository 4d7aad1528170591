//! Keeping the warning at the top of a description true as the branch grows.

const START: &str = "> **This changes ";

/// The warning that a description starts with, if it has one.
pub fn warning_in(description: &str) -> Option<&str> {
    description.lines().next().filter(|line| line.starts_with(START))
}

/// `description` with `warning` at its top, in place of any older one. None if it is there already.
pub fn with_warning(description: &str, warning: &str) -> Option<String> {
    let old = warning_in(description).unwrap_or_default();
    (old != warning).then(|| format!("{warning}\n\n{}", description[old.len()..].trim_start()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{description, examples::run};

    #[test]
    fn a_warning_replaces_an_older_one_and_leaves_peoples_words() {
        let describe = |files: &[&str]| {
            description::of_run(&run(), "Words", None, &files.iter().map(|&it| it.into()).collect::<Vec<_>>())
        };
        let wanted = describe(&[".gitlab-ci.yml", "pinard/a.js"]);
        let warning = warning_in(&wanted).unwrap();
        for (now, expected) in [
            (describe(&["a.rs"]), Some(wanted.clone())),
            (describe(&["pinard/a.js"]), Some(wanted.clone())),
            (wanted.clone(), None),
            ("> A quote".into(), Some(format!("{warning}\n\n> A quote"))),
        ] {
            assert_eq!(with_warning(&now, warning), expected, "{now}");
        }
    }
}
