//! The references name every command, option and key that there is, and no other.

use std::collections::BTreeSet;

use pinard_types::action::{Entry, Role};
use serde_json::Value;

use crate::world::Home;

const COMMANDS: &str = include_str!("../../docs/reference/commands.md");
const CONFIGURATION: &str = include_str!("../../docs/reference/configuration.md");

type Names = BTreeSet<String>;

#[track_caller]
fn assert_agree(written: Names, real: Names) {
    let (missing, unknown) = (&real - &written, &written - &real);
    assert!(missing.is_empty() && unknown.is_empty(), "the page lacks {missing:?}, and names in vain {unknown:?}");
}

/// The cells of each row in the tables whose heading starts that way.
fn rows<'a>(page: &'a str, heading: &'a str) -> impl Iterator<Item = Vec<&'a str>> {
    let tables = page.split("\n\n").filter(move |table| table.starts_with(heading));
    tables.flat_map(|table| table.lines().skip(2)).map(|row| row.split(" | ").collect())
}

fn code(text: &str) -> impl Iterator<Item = &str> {
    text.split('`').skip(1).step_by(2)
}

/// The first word of each entry under a heading of `-h`, leaving out a short option.
fn entries<'a>(help: &'a str, heading: &'a str) -> impl Iterator<Item = &'a str> {
    let lines = help.lines().skip_while(move |line| *line != heading).skip(1).take_while(|line| line.starts_with(' '));
    let words = lines.filter(|line| !line.starts_with("       ")).map(str::split_whitespace);
    words.filter_map(|mut words| words.find(|word| !word.ends_with(',')))
}

#[tokio::test]
async fn the_commands_and_their_options_are_those_that_the_program_has() {
    let (home, mut real, mut pending) = (Home::new(), Names::new(), vec![String::new()]);
    while let Some(command) = pending.pop() {
        let help = home.aoc(&command.split_whitespace().chain(["-h"]).collect::<Vec<_>>()).await.succeeds().stdout;
        let below = entries(&help, "Commands:").filter(|name| *name != "help");
        pending.extend(below.map(|name| format!("{command} {name}").trim().to_owned()));
        if !help.contains("<COMMAND>\n\nCommands:") {
            let options = entries(&help, "Options:").filter(|name| !["--help", "--json"].contains(name));
            real.extend(options.map(|option| format!("{command} {option}")).chain([command.clone()]));
        }
    }

    let mut written = Names::new();
    for row in rows(COMMANDS, "| Command |") {
        let words = code(row[0]).next().unwrap().split(' ');
        let command = words.take_while(|word| word.starts_with(char::is_lowercase)).collect::<Vec<_>>().join(" ");
        let options = row.iter().flat_map(|cell| code(cell)).filter(|text| text.starts_with("--"));
        written.extend(options.map(|option| format!("{command} {}", option.split(' ').next().unwrap())));
        written.insert(command);
    }
    assert_agree(written, real);
}

#[test]
fn the_control_apis_actions_are_the_catalogues() {
    let row = COMMANDS.lines().find(|line| line.starts_with("| `POST /api/v1/actions/NAME`")).unwrap();
    let real = Entry::all(Role::Operator).map(|action| action.name.to_owned()).collect();
    assert_agree(code(row).skip(1).map(str::to_owned).collect(), real);
}

#[tokio::test]
async fn the_completions_reach_nested_commands_and_options() {
    for shell in ["bash", "zsh", "fish"] {
        let script = Home::new().aoc(&["completions", shell]).await.succeeds().stdout;
        assert!(script.contains("restart") && script.contains("older-than"), "{shell}");
    }
}

/// The keys in the section on `file`, by their whole paths. A vigne's own take on a key marked * is among them.
fn written_keys(file: &str) -> Names {
    let section = CONFIGURATION.split("\n## ").find(|section| section.starts_with(file)).unwrap();
    let mut keys = Names::new();
    for table in section.split("\n\n").filter(|table| table.starts_with("| Key")) {
        let parent = code(table.lines().next().unwrap()).next().map_or(String::new(), |parent| format!("{parent}."));
        keys.extend(rows(table, "").flat_map(|row| code(row[0])).map(|key| format!("{parent}{key}")));
    }
    for shared in rows(section, "| Key |").filter(|row| row[0].ends_with('*')).flat_map(|row| code(row[0])) {
        let within = keys.iter().filter(|key| key.split('.').next() == Some(shared));
        keys.extend(within.map(|key| format!("vignes.<name>.{key}")).collect::<Vec<_>>());
    }
    with_parents(keys)
}

fn with_parents(keys: Names) -> Names {
    let parents = |key: &String| key.match_indices('.').map(|(at, _)| key[..at].to_owned()).collect::<Vec<_>>();
    keys.iter().flat_map(parents).chain(keys.clone()).collect()
}

fn schema_keys(schema: &Value, root: &Value) -> Names {
    let referred = schema["$ref"].as_str().and_then(|path| root.pointer(&path[1..]));
    let forms = ["anyOf", "allOf", "oneOf"].iter().filter_map(|key| schema[key].as_array()).flatten().chain(referred);
    let mut keys: Names = forms.flat_map(|form| schema_keys(form, root)).collect();
    let named = schema["properties"].as_object().into_iter().flatten().map(|(key, below)| (key.as_str(), below));
    let any = schema.get("additionalProperties").filter(|below| below.is_object()).map(|below| ("<name>", below));
    for (key, below) in named.chain(any) {
        keys.extend(schema_keys(below, root).iter().map(|inner| format!("{key}.{inner}")).chain([key.to_owned()]));
    }
    keys
}

/// The keys of a file that has no public schema, from the struct that it is read into.
fn struct_keys(source: &str, name: &str) -> Names {
    let Some((_, body)) = source.split_once(&format!("struct {name} {{")) else { return Names::new() };
    let lines = body.lines().take_while(|line| *line != "}").map(|line| line.trim().trim_start_matches("pub "));
    let mut keys = Names::new();
    for (key, kind) in lines.filter(|line| line.starts_with(char::is_lowercase)).filter_map(|it| it.split_once(": ")) {
        let inner = struct_keys(source, kind.trim_start_matches("Option<").trim_end_matches(['>', ',']));
        keys.extend(inner.iter().map(|inner| format!("{key}.{inner}")).chain([key.to_owned()]));
    }
    keys
}

#[test]
fn the_keys_are_those_that_the_files_have() {
    let vignes = serde_json::from_str(&pinard_config::vignes_schema()).unwrap();
    assert_agree(written_keys("vignes.yaml"), schema_keys(&vignes, &vignes));
    let schedule = (Entry::all(Role::Operator).find(|it| it.name == "create_schedule").unwrap().input_schema)();
    assert_agree(written_keys("schedules.yaml"), schema_keys(&schedule, &schedule));
    let credentials = concat!(
        include_str!("../../crates/config/src/credentials.rs"),
        include_str!("../../crates/config/src/account.rs"),
        include_str!("../../crates/config/src/nats.rs")
    );
    let mut keys = struct_keys(credentials, "CredentialsFile");
    // The forges share one struct, and the others refuse these.
    keys.retain(|key| !key.contains(".app_") || key.starts_with("github."));
    assert_agree(written_keys("credentials.yaml"), keys);
    let parcelles = include_str!("../../crates/config/src/parcelles.rs");
    assert_agree(written_keys("parcelle.yaml"), struct_keys(parcelles, "ParcelleFile"));
}
