//! schedules.yaml: reading it, and edits that keep its comments.

use std::{collections::BTreeMap, fmt, path::PathBuf};

use jiff::tz::TimeZone;
use pinard_policy::schedule::Timing;
use pinard_types::{action::Schedule, check_name};
use schemars::JsonSchema;
use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, SeqAccess, Visitor},
};
use serde_json::json;

use crate::{Config, ConfigError, Vignoble, replace_file, yaml};

/// A vignoble's schedules, checked. An absent file has none.
pub struct ScheduleFile {
    path: PathBuf,
    text: String,
    /// In the file's order.
    pub schedules: Vec<(Schedule, Timing)>,
    pub warnings: Vec<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
struct Written {
    #[schemars(with = "Option<BTreeMap<String, Schedule>>")]
    schedules: Option<Entries>,
}

/// A list, or a map by name.
struct Entries(Vec<Schedule>);

impl ScheduleFile {
    pub fn read(vignoble: &Vignoble) -> Result<Self, ConfigError> {
        let path = vignoble.root.join("schedules.yaml");
        let text = if path.exists() { yaml::read_text(&path)? } else { String::new() };
        Self::parse(path, text)
    }

    fn parse(path: PathBuf, text: String) -> Result<Self, ConfigError> {
        let (mut schedules, mut warnings) = (Vec::<(Schedule, Timing)>::new(), vec![]);
        let written: Written = yaml::parse(&path, &text, &mut warnings)?;
        for schedule in written.schedules.map(|entries| entries.0).unwrap_or_default() {
            let wrong = |problem| ConfigError::at(&path, format!("schedule {:?}: {problem}", schedule.name));
            if schedules.iter().any(|(other, _)| other.name == schedule.name) {
                return Err(wrong("there is one of that name already; choose another name".into()));
            }
            let timing = timing(&schedule).map_err(wrong)?;
            schedules.push((schedule, timing));
        }
        Ok(Self { path, text, schedules, warnings })
    }

    /// Adds a schedule at the end of the file.
    pub fn add(self, schedule: &Schedule, config: &Config) -> Result<Self, ConfigError> {
        if !config.vignes.contains_key(&schedule.project) {
            let known = config.vignes.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
            return Err(ConfigError(format!("there is no vigne {:?} (there are: {known})", schedule.project)));
        }
        let edited = with_entry(&self.text, schedule);
        self.save(edited, 1)
    }

    /// Takes a schedule out of the file, and leaves the comments on lines of their own.
    pub fn remove(self, name: &str) -> Result<Self, ConfigError> {
        let missing = || ConfigError(format!("there is no schedule {name:?}; `aoc schedule list` shows them"));
        let index = self.schedules.iter().position(|(schedule, _)| schedule.name == name).ok_or_else(missing)?;
        let edited = without_entry(&self.text, index);
        self.save(edited, -1)
    }

    fn save(self, lines: Option<Vec<String>>, more: isize) -> Result<Self, ConfigError> {
        let by_hand =
            || ConfigError::at(&self.path, "`schedules` is not written as an indented block; edit it by hand");
        let newline = if self.text.contains("\r\n") { "\r\n" } else { "\n" };
        let edited = Self::parse(self.path.clone(), lines.ok_or_else(by_hand)?.join(newline) + newline)?;
        if self.schedules.len().checked_add_signed(more) != Some(edited.schedules.len()) {
            return Err(by_hand());
        }
        replace_file(&self.path, &edited.text)?;
        Ok(edited)
    }
}

fn timing(schedule: &Schedule) -> Result<Timing, String> {
    check_name("schedule's name", &schedule.name).map_err(|error| error.to_string())?;
    if schedule.prompt.is_none() && schedule.process.is_none() {
        return Err("say what to do, with `prompt` or `process`".into());
    }
    let unknown = |name| format!("there is no time zone {name:?}; give a name such as Europe/Paris or UTC");
    let zone = match &schedule.timezone {
        Some(name) => TimeZone::get(name.trim()).map_err(|_| unknown(name))?,
        None => TimeZone::system(),
    };
    Timing::new(&schedule.cron, zone, schedule.once.unwrap_or(false))
}

fn indent_of(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

/// The line of `schedules:`, and the numbers of the lines of each entry below it. None if it is in flow style.
fn outline(lines: &[String]) -> Option<(usize, Vec<Vec<usize>>)> {
    let start = lines.iter().position(|line| line.starts_with("schedules:"))?;
    let value = lines[start]["schedules:".len()..].split('#').next()?.trim();
    let mut entries: Vec<Vec<usize>> = vec![];
    for (number, line) in lines.iter().enumerate().skip(start + 1) {
        let (depth, is_comment) = (indent_of(line), line.trim_start().starts_with('#'));
        let outer = entries.first().map(|entry| indent_of(&lines[entry[0]]));
        match entries.last_mut() {
            _ if line.trim().is_empty() => {}
            // Deeper than a key, it may be a part of a prompt.
            Some(entry) if is_comment && entry.get(1).is_some_and(|&key| depth > indent_of(&lines[key])) => {
                entry.push(number)
            }
            _ if is_comment => {}
            _ if depth == 0 && !line.starts_with('-') => break,
            Some(entry) if Some(depth) > outer => entry.push(number),
            _ => entries.push(vec![number]),
        }
    }
    matches!(value, "" | "[]" | "{}" | "~" | "null").then_some((start, entries))
}

fn with_entry(text: &str, schedule: &Schedule) -> Option<Vec<String>> {
    let mut lines: Vec<String> = text.lines().map(str::to_owned).collect();
    if !lines.iter().any(|line| line.starts_with("schedules:")) {
        lines.push("schedules:".into());
    }
    let (start, entries) = outline(&lines)?;
    let comment = lines[start].find('#').map(|at| format!("  {}", &lines[start][at..])).unwrap_or_default();
    if entries.is_empty() {
        lines[start] = format!("schedules:{comment}");
    }
    let first = entries.first().map_or("  -", |entry| &lines[entry[0]]);
    let (indent, name) = (" ".repeat(indent_of(first)), json!(schedule.name));
    let head = if first.trim_start().starts_with('-') {
        format!("{indent}- name: {name}")
    } else {
        format!("{indent}{name}:")
    };
    // JSON is YAML, and can hold any text on one line.
    let fields = json!(schedule);
    let fields = fields.as_object()?.iter().filter(|(key, value)| *key != "name" && !value.is_null());
    let end = entries.last().and_then(|entry| entry.last()).unwrap_or(&start) + 1;
    lines.splice(end..end, [head].into_iter().chain(fields.map(|(key, value)| format!("{indent}  {key}: {value}"))));
    Some(lines)
}

fn without_entry(text: &str, index: usize) -> Option<Vec<String>> {
    let lines: Vec<String> = text.lines().map(str::to_owned).collect();
    let entry = outline(&lines)?.1.into_iter().nth(index)?;
    Some(lines.into_iter().enumerate().filter(|(number, _)| !entry.contains(number)).map(|(_, line)| line).collect())
}

impl<'de> Deserialize<'de> for Entries {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self(vec![]))
    }
}

impl<'de> Visitor<'de> for Entries {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list of schedules, or a map of them by name")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(schedule) = items.next_element()? {
            self.0.push(schedule);
        }
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some((name, schedule)) = items.next_entry()? {
            self.0.push(Schedule { name, ..schedule });
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIST: &str = "# Chores\nschedules:\n- name: a   # weekly\n  project: api\n  cron: '@weekly'\n  prompt: |\n    # Title\n    Do it\n# The end\n";
    const MAP: &str =
        "schedules:\n    # First\n    a:\n        project: api\n        cron: 0 6 * * *\n        process: swe\n";

    fn names(lines: &[String]) -> Vec<String> {
        let file = ScheduleFile::parse("schedules.yaml".into(), lines.join("\n")).unwrap();
        file.schedules.into_iter().map(|(schedule, _)| schedule.name).collect()
    }

    #[test]
    fn an_edit_follows_the_files_form_and_keeps_its_comments() {
        let (name, project, cron, prompt) =
            ("b".into(), "api".into(), "* * * * *".into(), Some("One: \"two\"\n#3".into()));
        let new = Schedule { name, project, cron, prompt, ..Schedule::default() };
        for (text, comments) in [(LIST, &["# Chores", "# The end"][..]), (MAP, &["    # First"])] {
            let added = with_entry(text, &new).unwrap();
            assert_eq!(names(&added), ["a", "b"]);
            assert_eq!(without_entry(&added.join("\n"), 1).unwrap().join("\n"), text.trim_end());
            let left = without_entry(&added.join("\n"), 0).unwrap();
            assert_eq!(names(&left), ["b"]);
            assert_eq!(
                left.iter().filter(|line| line.trim().starts_with('#')).collect::<Vec<_>>(),
                comments.iter().collect::<Vec<_>>()
            );
        }
        for empty in ["", "schedules: []  # none yet"] {
            assert_eq!(names(&with_entry(empty, &new).unwrap()), ["b"]);
        }
    }

    #[test]
    fn a_wrong_schedule_is_refused_with_its_remedy() {
        for (old, new, remedy) in [
            ("process: swe", "timezone: Paris\n        process: swe", "such as Europe/Paris"),
            ("process: swe", "once: true", "with `prompt` or `process`"),
            ("0 6", "6", "write minute, hour, day, month and weekday"),
        ] {
            let error = ScheduleFile::parse("schedules.yaml".into(), MAP.replace(old, new)).err().unwrap();
            assert!(error.0.starts_with("schedules.yaml: schedule \"a\": ") && error.0.contains(remedy), "{error}");
        }
    }
}
