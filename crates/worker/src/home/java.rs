//! The repositories that Maven and Gradle are set to use on this machine.

use std::{fs, path::PathBuf};

use pinard_sandbox::{find_program, has_login, without_logins};
use roxmltree::{Document, Node};

use super::indexes::{Indexes, Setting, Tool, read};
use crate::settings::User;

/// Adds their settings, and the files that give a task those that need no login.
pub(super) fn add(indexes: &mut Indexes, user: &User) {
    let installed = find_program("mvn")
        .and_then(|mvn| Some(mvn.canonicalize().ok()?.ancestors().nth(2)?.join("conf/settings.xml")));
    let system = installed.into_iter().chain(["/etc/maven/settings.xml".into()]);
    let texts: Vec<_> =
        user.home().map(|home| home.join(".m2/settings.xml")).into_iter().chain(system).map(read).collect();
    let mirrors = texts
        .iter()
        .map(|text| maven(text, &mut indexes.settings))
        .collect::<Vec<_>>()
        .into_iter()
        .find(|it| !it.is_empty());
    indexes.files.extend(
        mirrors.map(|it| (".m2/settings.xml".into(), format!("<settings><mirrors>{it}</mirrors></settings>\n"))),
    );

    let Some(home) =
        user.variables.get("GRADLE_USER_HOME").map(PathBuf::from).or(user.home().map(|it| it.join(".gradle")))
    else {
        return;
    };
    let in_folder = fs::read_dir(home.join("init.d")).into_iter().flatten().flatten();
    let names = in_folder.map(|entry| format!("init.d/{}", entry.file_name().display()));
    for name in names.chain(["init.gradle", "init.gradle.kts"].map(Into::into)) {
        let text = read(home.join(&name));
        let is_locked = has_login(&text) || text.to_lowercase().contains("credentials");
        let code = text.lines().filter(|line| !line.trim_start().starts_with(['/', '*']));
        let urls = code
            .flat_map(|line| line.split(['"', '\'']))
            .filter(|part| part.starts_with("http") && part.contains("://"));
        let before = indexes.settings.len();
        indexes.settings.extend(urls.map(|url| Setting {
            tool: Tool::Gradle,
            key: "url".into(),
            value: url.into(),
            is_locked,
        }));
        if !is_locked && indexes.settings.len() > before {
            indexes.files.insert(format!(".gradle/{name}"), text);
        }
    }
}

/// Notes the file's mirrors and repositories, and gives the XML of the mirrors that a task can use.
fn maven(text: &str, settings: &mut Vec<Setting>) -> String {
    let Ok(document) = Document::parse(text) else { return String::new() };
    let all =
        |names: &'static [&str]| document.descendants().filter(move |node| names.contains(&node.tag_name().name()));
    let field = |node: Node, name: &str| {
        node.children()
            .find(|child| child.tag_name().name() == name)
            .and_then(|child| child.text())
            .unwrap_or_default()
            .trim()
            .to_owned()
    };
    let mut mirrors = String::new();
    for node in all(&["mirror", "repository", "pluginRepository"]).filter(|node| field(*node, "blocked") != "true") {
        let value = field(node, "url");
        let is_locked =
            without_logins(&value) != value || all(&["server"]).any(|server| field(server, "id") == field(node, "id"));
        let replaces = field(node, "mirrorOf").split(',').any(|it| matches!(it.trim(), "*" | "central" | "external:*"));
        if node.tag_name().name() == "mirror" && !is_locked {
            mirrors += &text[node.range()];
        }
        settings.push(Setting {
            tool: Tool::Maven,
            key: if replaces { "mirror" } else { "url" }.into(),
            value,
            is_locked,
        });
    }
    mirrors
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_task_gets_the_mirrors_that_need_no_login() {
        let mirror =
            |id: &str, more: &str| format!("<mirror><id>{id}</id><url>https://{id}.example</url>{more}</mirror>");
        let open = mirror("open", "<mirrorOf>central</mirrorOf>");
        let text = format!(
            "<settings xmlns='http://maven.apache.org/SETTINGS/1.0.0'><servers><server><id>shut</id><password>word</password>\
             </server></servers><mirrors><!-- {} -->{open}{}{}</mirrors></settings>",
            mirror("sample", ""),
            mirror("shut", ""),
            mirror("blocker", "<blocked>true</blocked>")
        );
        let mut settings = vec![];
        assert_eq!(maven(&text, &mut settings), open);
        let found: Vec<_> = settings.iter().map(|it| (&*it.key, &*it.value, it.is_locked)).collect();
        assert_eq!(found, [("mirror", "https://open.example", false), ("url", "https://shut.example", true)]);
    }
}
