//! Finding lines by a regular expression, and files by a glob.
//!
//! `git grep --no-index` does both. It reads .gitignore, needs no repository, and is wherever Pinard is.

use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

use super::{CommandOutput, ToolError, Workspace, parse, run};

const LINES: usize = 150;
const LINE_WIDTH: usize = 300;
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
    let CommandOutput { text, exit_code } = run(workspace, &parse::<Search>(args)?.command(), TIMEOUT).await?;
    if exit_code.is_none() {
        return Err(ToolError::Told("the search ran out of time; narrow it with path or glob".into()));
    }
    if let Some(why) = text.strip_prefix("fatal: ") {
        return Err(ToolError::Told(why.trim_end().into()));
    }
    let mut lines: Vec<_> = text.lines().collect();
    if lines.len() > LINES {
        lines.splice(LINES.., ["[there is more; narrow the search]"]);
    }
    Ok(if lines.is_empty() { "Nothing found.".into() } else { lines.join("\n") })
}

impl Search {
    fn command(&self) -> String {
        let grep = match self.pattern.as_deref().filter(|pattern| !pattern.is_empty()) {
            // Not every git is built with Perl's expressions, which are the ones that models write.
            Some(pattern) => format!(
                "syntax=-P; {GREP} -Pq -e 'x+' -- .git/none 2>/dev/null; [ $? -le 1 ] || syntax=-E\n\
                 {GREP} $syntax -nI {} -e {}",
                if self.ignore_case == Some(true) { "-i" } else { "" },
                quoted(pattern)
            ),
            // Every file lacks a match for this.
            None => format!("{GREP} -LE -e 'x^'"),
        };
        let pathspecs: Vec<_> = self.pathspecs().iter().map(|pathspec| quoted(pathspec)).collect();
        format!("{grep} -- {} 2>&1 | head -n {} | cut -c 1-{LINE_WIDTH}", pathspecs.join(" "), LINES + 1)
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

fn quoted(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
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
            let output = shell.env_clear().env("PATH", env!("PATH")).args(["-c", &script]).output().unwrap();
            Ok(CommandOutput { text: String::from_utf8(output.stdout).unwrap(), exit_code: output.status.code() })
        }

        async fn read(&self, _: &str) -> Result<Vec<u8>, ToolError> {
            unreachable!()
        }

        async fn write(&self, _: &str, _: &[u8]) -> Result<(), ToolError> {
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
    async fn a_search_is_bounded_and_a_bad_one_is_explained() {
        let found = search(&Folder(""), &json!({"pattern": "[0-9]"})).await.unwrap();
        assert!(found.ends_with("numbers:150:150\n[there is more; narrow the search]"), "{found}");
        for pattern in ["(", "a\0"] {
            assert!(matches!(search(&Folder(""), &json!({"pattern": pattern})).await, Err(ToolError::Told(_))));
        }
    }
}
