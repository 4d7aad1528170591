//! The instruction files of a repository, as one text of bounded size.

use pinard_git::{GitError, Mirror};
use pinard_sandbox::Command;
use pinard_types::{Attempt, Broker, BrokerRequest, TaskError, TranscriptEntry};

use crate::task_environment::TaskEnvironment;

/// The files that hold for the whole repository, in the order in which they are given.
const TOP_FILES: [&str; 6] = [
    "VIGNE.md",
    "AGENTS.md",
    "CLAUDE.md",
    ".claude/CLAUDE.md",
    ".github/copilot-instructions.md",
    ".gitlab/duo/chat-rules.md",
];

// All in bytes.
const FILE_LIMIT: usize = 32_000;
const TOTAL_LIMIT: usize = 64_000;
/// Most nested files do not bear on a given task, so they get only this much of the total.
const NESTED_LIMIT: usize = 24_000;
/// For the names of the files that are left out.
const NAMES_LIMIT: usize = 16_000;
/// Enough for [`FILE_LIMIT`] even if every other byte is a CR.
const READ_LIMIT: usize = 2 * FILE_LIMIT + 16;
/// Further files are only named.
const MOST_READ: usize = 64;

/// Prints the start of each file and a NUL. A file's own NULs, as of UTF-16, become a byte that UTF-8 never has.
const READ: &str = r#"limit=$1; shift
for file do
    [ ! -f "$file" ] || head -c "$limit" <"$file" | LC_ALL=C tr '\000' '\377'
    printf '\0'
done"#;

/// The vignoble's instructions and then the repository's. People are told of files that are not text.
///
/// It runs a command even when there is nothing to read, so that a broken sandbox is found before a token is spent.
pub(super) async fn load(
    environment: &TaskEnvironment,
    given: &str,
    commit: Option<&(Mirror, &str)>,
    broker: &dyn Broker,
    at: &Attempt,
) -> Result<String, TaskError> {
    let files = match commit {
        Some((mirror, commit)) => {
            environment.run(environment.script(":", &[])).await?;
            in_commit(mirror, commit).await.map_err(TaskError::blocked)?
        }
        None => in_worktree(environment).await?,
    };
    let files: Vec<_> = files.iter().map(|(path, content)| (path.as_str(), content.as_deref())).collect();
    let Instructions { text, problem } = Instructions::of(given, &files);
    if let Some(message) = problem {
        broker.record(at, TranscriptEntry::Notice { text: message.clone() }).await;
        // Refused under `aoc run`, which shows the notice instead.
        let _ = broker.request(at, BrokerRequest::UnreadInstructions { message }).await;
    }
    Ok(text)
}

/// Each path with the start of its content, if that was read. The top files come first.
type Files = Vec<(String, Option<Vec<u8>>)>;

fn in_order<'a>(paths: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut paths: Vec<_> = paths.filter(|path| !path.contains(char::is_control)).collect();
    paths.sort_by_key(|path| folder_of(path).map(|folder| folder.matches('/').count()));
    paths
}

async fn in_worktree(environment: &TaskEnvironment) -> Result<Files, TaskError> {
    let listed = environment.run(environment.script(include_str!("instructions.sh"), &TOP_FILES)).await?.stdout.text();
    let (paths, mut contents) = (in_order(listed.split_terminator('\0')), vec![]);
    if !paths.is_empty() {
        let limit = READ_LIMIT.to_string();
        let read = environment.script(READ, &[&[limit.as_str()], &paths[..paths.len().min(MOST_READ)]].concat());
        let output = environment.run(Command { output_limit: MOST_READ * (READ_LIMIT + 1), ..read }).await?;
        contents = output.stdout.whole().unwrap_or_default();
    }
    let mut contents = contents.split_inclusive(|byte| *byte == 0).map(|content| content.strip_suffix(b"\0"));
    Ok(paths.into_iter().map(|path| (path.into(), contents.next().flatten().map(Into::into))).collect())
}

async fn in_commit(mirror: &Mirror, commit: &str) -> Result<Files, GitError> {
    let (all, mut files) = (mirror.files(commit).await?, vec![]);
    let top = TOP_FILES.into_iter().filter(|path| all.iter().any(|it| it == path));
    let nested =
        all.iter().map(String::as_str).filter(|it| it.ends_with("/AGENTS.md") && !it.contains("node_modules/"));
    for path in in_order(top.chain(nested)).into_iter().take(MOST_READ) {
        // As READ gives it.
        let start =
            |bytes: Vec<u8>| bytes.into_iter().take(READ_LIMIT).map(|it| if it == 0 { 0xff } else { it }).collect();
        files.extend(mirror.read(commit, path).await?.map(|bytes| (path.into(), Some(start(bytes)))));
    }
    Ok(files)
}

#[derive(Debug)]
struct Instructions {
    text: String,
    /// For people: which files could not be used, and what to do.
    problem: Option<String>,
}

impl Instructions {
    /// `files` has each path with the start of its content, if that was read. The top files come first.
    fn of(given: &str, files: &[(&str, Option<&[u8]>)]) -> Self {
        let (given, mut problems) = (given.trim(), vec![]);
        let mut sections = vec![given[..given.floor_char_boundary(TOTAL_LIMIT)].to_owned()];
        if given.len() > TOTAL_LIMIT {
            sections.push("[cut here]".into());
            problems.push(format!(
                "The agent got only the first {TOTAL_LIMIT} bytes of the vignoble's VIGNE.md. Shorten it."
            ));
        }
        let (mut room, mut nested_room) = (TOTAL_LIMIT, NESTED_LIMIT);
        let (mut shown, mut left_out, mut not_utf8) = (Vec::<(&str, String)>::new(), vec![], vec![]);
        for &(path, content) in files {
            let Some(content) = content else {
                left_out.push(path);
                continue;
            };
            let Some(text) = decode(content) else {
                not_utf8.push(path);
                continue;
            };
            let twin = shown.iter().find(|(_, other)| *other == text).map(|(twin, _)| *twin);
            if text == given || only_names_others(path, &text, files) || twin.is_some_and(|it| folder_of(it).is_none())
            {
                continue;
            }
            let section = match (folder_of(path), twin) {
                (None, _) => top_section(path, &text, room),
                (Some(folder), None) => Some(format!("## {path} (only for files in {folder})\n\n{text}")),
                (Some(folder), Some(twin)) => {
                    Some(format!("## {path} (only for files in {folder})\n\nThe same as {twin}."))
                }
            };
            let is_nested = folder_of(path).is_some();
            let Some(section) = section.filter(|it| !is_nested || it.len() <= room.min(nested_room)) else {
                left_out.push(path);
                continue;
            };
            room = room.saturating_sub(section.len());
            nested_room -= if is_nested { section.len() } else { 0 };
            sections.push(section);
            shown.push((path, text));
        }
        let there_is_no_room = "There is no room for these. Read an AGENTS.md before you change a file in its folder, \
                                and any other file now.";
        sections.extend(list("More instruction files", there_is_no_room, &left_out));
        sections.extend(list("Instruction files that are not UTF-8", "These could not be loaded.", &not_utf8));
        problems.extend(not_utf8.iter().map(|path| {
            format!("The instruction file `{path}` is not UTF-8 text, so the agent works without it. Save it as UTF-8.")
        }));
        Self {
            text: sections.join("\n\n").trim().to_owned(),
            problem: (!problems.is_empty()).then(|| problems.join("\n\n")),
        }
    }
}

/// The folder that a nested file governs, with its slash.
fn folder_of(path: &str) -> Option<&str> {
    path.strip_suffix("AGENTS.md").filter(|folder| !folder.is_empty())
}

/// None if it is not UTF-8.
fn decode(content: &[u8]) -> Option<String> {
    let text = match str::from_utf8(content) {
        // The read has ended within a character.
        Err(error) if error.error_len().is_none() && content.len() == READ_LIMIT => {
            str::from_utf8(&content[..error.valid_up_to()])
        }
        whole => whole,
    };
    Some(text.ok()?.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n").trim().to_owned())
}

/// Whether it is empty, or each line only imports a file that is loaded anyway, as `@AGENTS.md` does.
fn only_names_others(path: &str, text: &str, files: &[(&str, Option<&[u8]>)]) -> bool {
    text.lines().map(str::trim).filter(|line| !line.is_empty()).all(|line| {
        // A nested file would mean its own neighbour.
        if folder_of(path).is_some() {
            return false;
        }
        let name = line.trim_start_matches('@').trim_start_matches(['.', '/']);
        files
            .iter()
            .any(|(other, _)| *other != path && other.trim_start_matches('.') == name && TOP_FILES.contains(other))
    })
}

/// As much of the file as there is room for, unless that is too little to be of use.
fn top_section(path: &str, text: &str, room: usize) -> Option<String> {
    let start = &text[..text.floor_char_boundary(room.min(FILE_LIMIT))];
    if start.len() == text.len() {
        return Some(format!("## {path}\n\n{text}"));
    }
    (start.len() >= 1000).then(|| format!("## {path}\n\n{start}\n[cut here: read the file for the rest]"))
}

fn list(title: &str, explanation: &str, paths: &[&str]) -> Option<String> {
    let mut names = String::new();
    for (index, path) in paths.iter().enumerate() {
        if names.len() + path.len() > NAMES_LIMIT {
            names += &format!("\n- and {} more: search for the glob **/AGENTS.md in your folder", paths.len() - index);
            break;
        }
        names += &format!("\n- {path}");
    }
    (!paths.is_empty()).then(|| format!("## {title}\n\n{explanation}\n{names}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(files: &[(&str, &[u8])]) -> Instructions {
        let read: Vec<_> = files.iter().map(|(path, all)| (*path, Some(&all[..all.len().min(READ_LIMIT)]))).collect();
        Instructions::of("", &read)
    }

    #[test]
    fn each_text_is_given_once_and_a_nested_one_names_its_folder() {
        let found = of(&[
            ("VIGNE.md", b" \n"),
            ("AGENTS.md", b"Use tabs.\n"),
            ("CLAUDE.md", b"@AGENTS.md\n"),
            (".claude/CLAUDE.md", b"@../AGENTS.md\nBe brief.\n"),
            (".github/copilot-instructions.md", b"\xef\xbb\xbfUse tabs.\r\n"),
            ("a/AGENTS.md", b"Use spaces."),
            ("b/AGENTS.md", b"Use spaces.\n"),
            ("c/AGENTS.md", b"Use tabs."),
        ]);
        assert_eq!(
            found.text,
            "## AGENTS.md\n\nUse tabs.\n\n## .claude/CLAUDE.md\n\n@../AGENTS.md\nBe brief.\n\n\
             ## a/AGENTS.md (only for files in a/)\n\nUse spaces.\n\n\
             ## b/AGENTS.md (only for files in b/)\n\nThe same as a/AGENTS.md."
        );
        assert_eq!(found.problem, None);
    }

    #[test]
    fn a_long_file_is_cut_between_characters_and_at_the_same_place_with_a_mark_and_crlf() {
        for lead in ["", "a", "ab", "abc", "abcd"] {
            let clean = format!("{lead}{}", "€€\n".repeat(20_000));
            let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
            let [clean, windows] = [clean, windows].map(|text| of(&[("AGENTS.md", text.as_bytes())]).text);
            assert!(clean.ends_with("[cut here: read the file for the rest]") && clean.len() < FILE_LIMIT + 100);
            assert!(clean == windows && !clean.contains('\u{fffd}'));
        }
    }

    #[test]
    fn what_does_not_fit_is_named_within_a_bound() {
        let nested = (0..3000).map(|number| format!("packages/p{number}/AGENTS.md"));
        let paths: Vec<_> = TOP_FILES.map(String::from).into_iter().chain(nested).collect();
        let texts: Vec<_> = paths.iter().map(|path| format!("For {path}. ").repeat(1000)).collect();
        let files: Vec<_> = paths.iter().zip(&texts).map(|(path, text)| (path.as_str(), text.as_bytes())).collect();
        let text = of(&files).text;
        assert!(text.len() < TOTAL_LIMIT + NAMES_LIMIT + 500, "{}", text.len());
        assert!(
            text.contains("\n- .gitlab/duo/chat-rules.md\n- packages/p0/AGENTS.md\n") && text.contains(" more: search")
        );
    }
}
