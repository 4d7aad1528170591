//! Patterns for paths and branches.

/// `*` stands for anything within a segment, and `**` for anything.
pub(crate) fn matches(pattern: &str, path: &str) -> bool {
    glob(pattern.as_bytes(), path.as_bytes())
}

fn glob(pattern: &[u8], path: &[u8]) -> bool {
    let within = |limit: usize, rest| (0..=limit).any(|taken| glob(rest, &path[taken..]));
    match pattern {
        [] => path.is_empty(),
        [b'*', b'*', rest @ ..] => within(path.len(), rest),
        [b'*', rest @ ..] => within(path.iter().position(|byte| *byte == b'/').unwrap_or(path.len()), rest),
        [first, rest @ ..] => path.first() == Some(first) && glob(rest, &path[1..]),
    }
}
