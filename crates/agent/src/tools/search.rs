//! Finding lines by a regular expression, and files by a glob.
//!
//! `git grep --no-index` does both. It reads .gitignore, needs no repository, and is wherever Pinard is.

use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

use super::{CommandOutput, ToolError, Workspace, parse, pattern, run};

const LINES: usize = 150;
const LINE_WIDTH: usize = 300;
/// More than the command can print.
const OUTPUT_BYTES: usize = 1 << 20;
const MAX_GLOBS: usize = 64;
const TIMEOUT: Duration = Duration::from_secs(60);

const GREP: &str = "git -c core.quotePath=false grep --no-index --exclude-standard --no-color";

#[derive(Deserialize)]
struct Search {
    #[serde(alias = "query")]
    pattern: Option<String>,
    glob: Option<String>,
    path: Option<String>,
    ignore_case: Option<bool>,
}

pub(super) async fn search(workspace: &dyn Workspace, args: &Value) -> Result<String, ToolError> {
    let search: Search = parse(args)?;
    let CommandOutput { text, exit_code } = run(workspace, &search.command(), TIMEOUT, OUTPUT_BYTES).await?;
    if exit_code.is_none() {
        return Err(ToolError::Told("the search ran out of time; narrow it with path or glob".into()));
    }
    let mut parts = text.split('\0');
    let [found, in_other_encodings, utf16] = [(); 3].map(|()| parts.next().unwrap_or_default());
    if let Some(why) = found.strip_prefix("fatal: ") {
        return Err(ToolError::Told(search.as_it_was_asked(why.trim_end())));
    }
    let mut lines: Vec<_> = found.lines().chain(in_other_encodings.lines()).collect();
    if !in_other_encodings.is_empty() {
        lines.sort_by_key(|line| place(line));
        lines.dedup();
    }
    let shorten = |line: &&str| line[..line.floor_char_boundary(LINE_WIDTH)].replacen(":1:\u{feff}", ":1:", 1);
    let mut shown: Vec<_> = lines.iter().take(LINES).map(shorten).collect();
    if lines.is_empty() {
        shown.push("Nothing found.".into());
    } else if lines.len() > LINES {
        shown.push("[there is more; narrow the search]".into());
    }
    if !utf16.is_empty() {
        let files = utf16.lines().collect::<Vec<_>>().join(", ");
        shown.push(format!("[UTF-16 files such as {files} were not searched; use `iconv -f UTF-16 -t UTF-8` in bash]"));
    }
    Ok(shown.join("\n"))
}

/// The path and the number of a line that was found.
fn place(line: &str) -> Option<(&str, u64)> {
    line.match_indices(':').find_map(|(at, _)| Some((&line[..at], line[at + 1..].split_once(':')?.0.parse().ok()?)))
}

impl Search {
    fn pattern(&self) -> Option<&str> {
        self.pattern.as_deref().filter(|pattern| !pattern.is_empty())
    }

    /// Prints three lists with a NUL between them: what matches, what does so only as bytes, and some UTF-16 files.
    fn command(&self) -> String {
        let paths = self.pathspecs().iter().map(|pathspec| quoted(pathspec)).collect::<Vec<_>>().join(" ");
        // With room for a whole character at the place of the cut.
        let bounded = format!("head -n {} | LC_ALL=C cut -b 1-{}", LINES + 1, LINE_WIDTH + 4);
        let Some(wanted) = self.pattern() else {
            // Every file lacks a match for this.
            return format!("{GREP} -LE -e 'x^' -- {paths} 2>&1 | {bounded}");
        };
        let grep = format!("{GREP} -nI{}", if self.ignore_case == Some(true) { "i" } else { "" });
        let [perl, on_bytes, extended] =
            [pattern::perl, pattern::perl_on_other_encodings, pattern::extended].map(|form| quoted(&form(wanted)));
        // Not every git is built with Perl's expressions, which are the ones that models write.
        format!(
            r#"{GREP} -Pq -e 'x+' -- .git/none 2>/dev/null
            if [ $? -le 1 ]; then {grep} -P -e {perl} -- {paths}; else {grep} -E -e {extended} -- {paths}; fi 2>&1 | {bounded}
            printf '\0'; export LC_ALL=C
            {grep} -P -e {on_bytes} -- {paths} 2>/dev/null | {bounded}
            printf '\0'
            {GREP} -anoE -e "$(printf '^(\377\376|\376\377)')" -- {paths} 2>/dev/null | sed -n 's/:1:..$//p' | head -n 5"#
        )
    }

    /// Git's complaint, without what was added to the pattern.
    fn as_it_was_asked(&self, complaint: &str) -> String {
        match self.pattern().zip(complaint.strip_prefix("-e option, ")) {
            Some((pattern, rest)) => {
                format!(
                    "the pattern {pattern:?} is invalid: {}",
                    rest.rsplit_once("': ").map_or("check its syntax", |it| it.1)
                )
            }
            None => complaint.into(),
        }
    }

    fn pathspecs(&self) -> Vec<String> {
        let path = self.path.as_deref().filter(|path| !path.is_empty()).unwrap_or(".");
        let Some(glob) = self.glob.as_deref().filter(|glob| !glob.is_empty()) else {
            return vec![format!(":(literal){path}")];
        };
        let folder: String =
            path.chars().flat_map(|c| ["*?[\\".contains(c).then_some('\\'), Some(c)]).flatten().collect();
        let anchored = |glob: String| format!(":(glob){folder}/{}{glob}", if glob.contains('/') { "" } else { "**/" });
        alternatives(glob).into_iter().map(anchored).collect()
    }
}

/// The globs that `{a,b}` stands for, which git does not know.
fn alternatives(glob: &str) -> Vec<String> {
    let (mut globs, mut rest) = (vec![String::new()], glob);
    while let Some((before, (choices, after))) = rest.split_once('{').and_then(|(a, b)| Some((a, b.split_once('}')?))) {
        let longer = globs.iter().flat_map(|start| choices.split(',').map(move |it| format!("{start}{before}{it}")));
        (globs, rest) = (longer.take(MAX_GLOBS).collect(), after);
    }
    globs.into_iter().map(|start| start + rest).collect()
}

/// Quoting can fail only for a NUL, which is left for the workspace to refuse.
fn quoted(word: &str) -> String {
    shlex::Quoter::new().allow_nul(true).quote(word).unwrap_or_default().into_owned()
}

#[cfg(test)]
mod tests {
    use async_trait::async_trait;
    use serde_json::json;

    use super::*;

    const FILES: &str = r#"mkdir -p src/deep 'app/[id]' target; echo target > .gitignore
        : > empty.md; seq 999 > numbers
        for file in a.rs src/deep/é.ts 'app/[id]/c.js' target/d.rs; do echo "it's Wine" > "$file"; done
        printf 'Wine\0' > blob"#;

    /// A real shell in a new folder, prepared by this command.
    struct Folder(&'static str);

    #[async_trait]
    impl Workspace for Folder {
        async fn bash(&self, command: &str, _: Duration, _: usize) -> Result<CommandOutput, ToolError> {
            let script = format!("dir=$(mktemp -d) && cd $dir || exit\n{FILES}\n{}\n{command}\nrm -rf $dir", self.0);
            let mut shell = std::process::Command::new("sh");
            let output = shell
                .env_clear()
                .envs([("PATH", env!("PATH")), ("LANG", "C.UTF-8")])
                .args(["-c", &script])
                .output()
                .unwrap();
            Ok(CommandOutput { text: String::from_utf8_lossy(&output.stdout).into(), exit_code: output.status.code() })
        }

        async fn read(&self, _: &str) -> Result<Option<Vec<u8>>, ToolError> {
            unreachable!()
        }

        async fn write(&self, _: &str, _: &[u8]) -> Result<crate::Written, ToolError> {
            unreachable!()
        }
    }

    #[tokio::test]
    async fn lines_and_files_are_found_in_and_outside_a_repository_but_never_ignored_ones() {
        for folder in [Folder(""), Folder("git init -q && git add a.rs")] {
            for (args, found) in [
                (json!({"pattern": "W.ne$"}), "a.rs:1:it's Wine\napp/[id]/c.js:1:it's Wine\nsrc/deep/é.ts:1:it's Wine"),
                (json!({"pattern": "it's (wine|beer)", "ignore_case": true, "glob": "*.rs"}), "a.rs:1:it's Wine"),
                (json!({"pattern": "Wine", "path": "./app/[id]/"}), "app/[id]/c.js:1:it's Wine"),
                (json!({"pattern": "'; echo x; '"}), "Nothing found."),
                (json!({"glob": "*.{md,ts}"}), "empty.md\nsrc/deep/é.ts"),
                (json!({"glob": "src/**"}), "src/deep/é.ts"),
                (json!({"glob": "*.js", "path": "app/[id]"}), "app/[id]/c.js"),
            ] {
                assert_eq!(search(&folder, &args).await.as_deref(), Ok(found), "{args}");
            }
        }
    }

    #[tokio::test]
    async fn line_endings_a_byte_order_mark_and_other_encodings_hide_no_line() {
        let folder = Folder(
            r"mkdir t; printf '\357\273\277one;\r\ntwo; \r\n\r\n' >t/dos; printf 'caf\351 noir;\r\none;\n' >t/latin
            printf 'café noir;\n' >t/utf8; printf '\377\376o\0n\0e\0' >wide",
        );
        let latin = "t/latin:1:caf\u{fffd} noir;";
        for (pattern, found) in [
            ("^one;$", "t/dos:1:one;\nt/latin:2:one;"),
            (r"\s+$", "t/dos:2:two; "),
            ("^$", "t/dos:3:"),
            ("^[^oc]", "t/dos:2:two; "),
            (r"e;\r$", "t/dos:1:one;"),
            ("^caf. noir;$", &format!("{latin}\nt/utf8:1:café noir;")),
            ("caf\u{fffd} n", latin),
            ("noir", &format!("{latin}\nt/utf8:1:café noir;")),
            ("caf.. noir", "Nothing found."),
        ] {
            assert_eq!(
                search(&folder, &json!({"pattern": pattern, "path": "t"})).await.as_deref(),
                Ok(found),
                "{pattern}"
            );
        }
        let found = search(&folder, &json!({"pattern": "three"})).await.unwrap();
        assert!(found.starts_with("Nothing found.\n[UTF-16 files such as wide were not searched"), "{found}");
    }

    #[tokio::test]
    async fn a_long_line_is_cut_between_characters() {
        let folder = Folder("for n in $(seq 200); do printf €; done >long");
        assert_eq!(search(&folder, &json!({"pattern": "€"})).await, Ok(format!("long:1:{}", "€".repeat(97))));
    }

    #[tokio::test]
    async fn a_search_is_bounded_and_a_bad_one_is_explained() {
        let found = search(&Folder(""), &json!({"pattern": "[0-9]"})).await.unwrap();
        assert!(found.ends_with("numbers:150:150\n[there is more; narrow the search]"), "{found}");
        for (pattern, why) in [("(", "the pattern \"(\" is invalid: missing closing parenthesis"), ("a\0", "NUL")] {
            let refused = search(&Folder(""), &json!({"pattern": pattern})).await;
            assert!(matches!(&refused, Err(ToolError::Told(said)) if said.contains(why)), "{refused:?}");
        }
    }
}
