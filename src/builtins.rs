//! The processes that are compiled into the binary.

const FILES: &[(&str, &str)] = &[
    ("answer.js", include_str!("../processes/answer.js")),
    ("assist.js", include_str!("../processes/assist.js")),
    ("hello.js", include_str!("../processes/hello.js")),
    ("prompt.js", include_str!("../processes/prompt.js")),
    ("review-mr.js", include_str!("../processes/review-mr.js")),
    ("review.js", include_str!("../processes/review.js")),
    ("swe.js", include_str!("../processes/swe.js")),
    ("tend.js", include_str!("../processes/tend.js")),
];

/// What `aoc process new` writes.
pub const STARTER: &str = include_str!("../processes/starter.js");

/// The text of a file such as `swe.js`.
pub fn file(name: &str) -> Option<&'static str> {
    FILES.iter().find(|(file, _)| *file == name).map(|(_, text)| *text)
}

/// The processes' names, for a message.
pub fn names() -> String {
    FILES.iter().map(|(file, _)| file.trim_end_matches(".js")).collect::<Vec<_>>().join(", ")
}
