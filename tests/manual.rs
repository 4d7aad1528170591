//! The authors' manual says what the program does.

use std::path::Path;

use pinard_engine::{MAX_COMPUTE_TIME, MAX_MEMORY_BYTES, MAX_STACK_BYTES, MAX_STEPS, MAX_VALUE_BYTES};
use pinard_types::action::{Entry, Role};

use crate::world::Home;

const MANUAL: &str = include_str!("../docs/reference/processes.md");

/// Whether `text` is `pattern`, in which `…` stands for anything. On a line of its own, that may be no line at all.
fn fits(pattern: &str, text: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('…') else { return pattern == text };
    let Some(text) = text.strip_prefix(start) else { return false };
    let rest = if start.is_empty() || start.ends_with('\n') { rest.trim_start_matches('\n') } else { rest };
    (0..=text.len()).any(|skip| text.get(skip..).is_some_and(|text| fits(rest, text)))
}

/// A `js` block is the file that its first line names. A `console` block is commands, each with what it prints.
#[tokio::test]
async fn every_example_prints_what_the_manual_shows() {
    let mut home = Home::new();
    let programs = Path::new(env!("CARGO_BIN_EXE_aoc")).parent().unwrap();
    home.set("PATH", &format!("{}:{}", programs.display(), home.variables["PATH"]));
    let mut commands = 0;
    for block in MANUAL.split("\n```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap() {
            ("js", text) => home.write(text.lines().next().unwrap().strip_prefix("// ").unwrap(), text),
            ("console", text) => {
                for example in text.strip_prefix("$ ").unwrap().split("\n$ ") {
                    let (command, shown) = example.split_once('\n').unwrap_or((example, ""));
                    let printed = home.sh(&format!("({command}) 2>&1 || true")).await;
                    assert!(
                        fits(&format!("{shown}\n"), &format!("{}\n", printed.trim_end())),
                        "$ {command}\n{printed}"
                    );
                    commands += 1;
                }
            }
            (language, _) => panic!("no test runs a block of {language:?}"),
        }
    }
    assert_eq!(commands, MANUAL.matches("\n$ ").count());
}

#[test]
fn every_action_is_listed_with_its_arguments() {
    for action in Entry::all(Role::Run) {
        let row = MANUAL.lines().find(|line| line.starts_with(&format!("| `{}` |", action.name)));
        let listed = row.unwrap_or_else(|| panic!("{} is missing", action.name)).split('|').nth(2).unwrap();
        let schema = (action.input_schema)();
        // Only an operator names these.
        let is_for_runs = |name: &&String| !["run", "project", "parcelle"].contains(&name.as_str());
        for name in schema["properties"].as_object().into_iter().flat_map(|it| it.keys()).filter(is_for_runs) {
            assert!(listed.contains(name), "{} lacks {name}", action.name);
        }
    }
}

#[test]
fn the_limits_are_the_engines() {
    for row in [
        format!("| Steps in a run | {},{:03} |", MAX_STEPS / 1000, MAX_STEPS % 1000),
        format!("for a step | {} s |", MAX_COMPUTE_TIME.as_secs()),
        format!("| Memory | {} MiB |", MAX_MEMORY_BYTES >> 20),
        format!("| Stack | {} MiB |", MAX_STACK_BYTES >> 20),
        format!("| {} MiB as JSON", MAX_VALUE_BYTES >> 20),
    ] {
        assert!(MANUAL.contains(&row), "{row}");
    }
}
