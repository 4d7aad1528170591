//! Reads what a server has made of a push.

/// How a server begins a refusal that passes by itself. Its hook reports an outage, or an account that is shut out for a
/// while, in the same form as a push rule.
const PASSING: [&str; 13] = [
    "internal server error",
    "internal api",
    "api is not accessible",
    "http post to gitlab api",
    "calling pre_receive endpoint",
    "push operation timed out",
    "the git server, gitaly, is not available",
    "gitlab is currently unable",
    "the repository is temporarily read-only",
    "you can't push code to a read-only",
    "your account",
    "your password expired",
    "you (@",
];

/// How a server begins a lasting refusal that names no ref, because it comes before the commits are taken.
const LASTING: [&str; 7] = [
    "you can't push code to an archived project",
    "you are not allowed to push code to this project",
    "pushing over http is not allowed",
    "your push has been rejected",
    "your push to this repository",
    "fatal: pack exceeds maximum allowed size",
    "fatal: fsck error",
];

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Done,
    /// Git itself saw that the branch is not where it was expected.
    Stale,
    /// The server could not set the branch: it has moved just now, or else for the reason given.
    NotUpdated(String),
    Rejected(String),
}

/// Reads `git push --porcelain`. None if the push may work later as it is.
pub(crate) fn verdict(stdout: &str, stderr: &str) -> Option<Verdict> {
    let lines = stderr.lines().filter_map(|line| line.strip_prefix("remote:")).map(str::trim);
    let lines: Vec<_> = lines.filter(|line| !line.trim_matches('=').is_empty()).collect();
    // A push rule's message goes on with the project's own text, so only a line's start is evidence.
    let begins_with = |signs: &[&str]| {
        let words = lines.iter().map(|line| {
            line.trim_start_matches("GitLab: ")
                .trim_start_matches("ERROR: ")
                .trim_start_matches("error: ")
                .trim_start_matches("Gitea: ")
                .to_lowercase()
        });
        words.into_iter().any(|words| signs.iter().any(|sign| words.starts_with(sign)))
    };
    let row = stdout.lines().find_map(|line| line.split_once('\t'));
    let (flag, summary) = row.and_then(|(flag, rest)| Some((flag, rest.split_once('\t')?.1))).unwrap_or(("!", ""));
    let words = if lines.is_empty() { summary.to_owned() } else { lines.join("\n") };
    if flag != "!" {
        Some(Verdict::Done)
    } else if summary.contains("stale info") {
        Some(Verdict::Stale)
    } else if begins_with(&LASTING) {
        Some(Verdict::Rejected(words))
    } else if stderr.contains("RPC failed; HTTP 413") {
        Some(Verdict::Rejected("HTTP 413: the push is larger than the server, or a proxy before it, takes".into()))
    } else if !summary.contains("rejected]") || summary.contains("unpacker error") || begins_with(&PASSING) {
        None
    } else if summary.contains("hook declined") {
        Some(Verdict::Rejected(words))
    } else {
        Some(Verdict::NotUpdated(words))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outage_is_no_rejection_and_a_lasting_refusal_is_one_in_the_servers_words() {
        let row = |summary| format!("To url\n!\tabc:refs/heads/b\t{summary}\nDone\n");
        let declined = row("[remote rejected] (pre-receive hook declined)");
        for outage in ["Internal API unreachable", "Push operation timed out", "Your account has been blocked."] {
            assert_eq!(verdict(&declined, &format!("remote: GitLab: {outage}")), None);
        }
        assert_eq!(verdict(&row("[remote failure] (remote failed to report status)"), ""), None);
        assert_eq!(verdict("", "remote: Your account has been blocked.\nfatal: error: 403"), None);

        let rule = "GitLab: Commit message does not follow the pattern 'Internal API'";
        assert_eq!(verdict(&declined, &format!("remote: {rule}")), Some(Verdict::Rejected(rule.into())));
        let archived = "ERROR: You can't push code to an archived project.";
        let over_ssh = format!("remote:\nremote: ====\nremote: {archived}\nremote: ====\nfatal: Could not read");
        assert_eq!(verdict("", &over_ssh), Some(Verdict::Rejected(archived.into())));
        let large = "fatal: pack exceeds maximum allowed size";
        let unpacked = verdict(&row("[remote rejected] (unpacker error)"), &format!("remote: {large}"));
        assert_eq!(unpacked, Some(Verdict::Rejected(large.into())));
    }
}
