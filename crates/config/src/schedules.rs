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

use crate::{Config, ConfigError, Vignoble, replace_file, section::Section, yaml};

const KEY: &str = "schedules";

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
        if !config.may_have(&schedule.project) {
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
        let edited = without_entry(&self.text, index, name);
        self.save(edited, -1)
    }

    fn save(self, text: Option<String>, more: isize) -> Result<Self, ConfigError> {
        let by_hand =
            || ConfigError::at(&self.path, "`schedules` is not written as an indented block; edit it by hand");
        let edited = Self::parse(self.path.clone(), text.ok_or_else(by_hand)?)?;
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

fn with_entry(text: &str, schedule: &Schedule) -> Option<String> {
    let section = Section::find(text, KEY)?;
    let ((indent, is_list), name) = (section.form().unwrap_or(("  ", true)), json!(schedule.name));
    let head = if is_list { format!("{indent}- name: {name}") } else { format!("{indent}{name}:") };
    // JSON is YAML, and can hold any text on one line.
    let fields = json!(schedule);
    let fields = fields.as_object()?.iter().filter(|(key, value)| *key != "name" && !value.is_null());
    Some(section.with([head].into_iter().chain(fields.map(|(key, value)| format!("{indent}  {key}: {value}")))))
}

fn without_entry(text: &str, index: usize, name: &str) -> Option<String> {
    Section::find(text, KEY)?.without(index, name)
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

    fn names(text: &str) -> Vec<String> {
        let file = ScheduleFile::parse("schedules.yaml".into(), text.into()).unwrap();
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
            assert_eq!(without_entry(&added, 1, "b").unwrap(), text);
            let left = without_entry(&added, 0, "a").unwrap();
            assert_eq!(names(&left), ["b"]);
            assert_eq!(left.lines().filter(|line| line.trim().starts_with('#')).collect::<Vec<_>>(), comments);
        }
        for empty in ["", "schedules: []  # none yet"] {
            assert_eq!(names(&with_entry(empty, &new).unwrap()), ["b"]);
        }
    }

    #[test]
    fn an_edit_tells_a_prompts_lines_from_comments_and_keeps_the_line_endings() {
        let new = Schedule { name: "b".into(), project: "api".into(), cron: "@daily".into(), ..Schedule::default() };
        let new = Schedule { process: Some("swe".into()), ..new };
        let entry =
            "  -\n    name: a\n    # Why\n    project: api\n    cron: '@daily'\n    prompt: |\n      é\n      # Last\n";
        for newline in ["\n", "\r\n"] {
            let text = format!("schedules: # Ours\n{entry}  # Next\nother: 1\n").replace('\n', newline);
            let added = with_entry(&text, &new).unwrap();
            assert!(added.contains(&format!("# Last{newline}  - name: \"b\"{newline}")), "{added}");
            assert_eq!(without_entry(&added, 1, "b").unwrap(), text);
            let left = "schedules: # Ours\n    # Why\n  # Next\nother: 1\n".replace('\n', newline);
            assert_eq!(without_entry(&text, 0, "a").unwrap(), left);
            assert_eq!(names(&with_entry(&left, &new).unwrap()), ["b"]);
        }
        for empty in ["# None yet\n", "schedules:", "schedules: ~\nother: 1", "schedules:\n  {}\n", "---\n"] {
            assert_eq!(names(&with_entry(empty, &new).unwrap()), ["b"], "{empty}");
        }
        for flow in ["schedules: [{name: a}]", "schedules:\n  {a: {}}", "{schedules: []}"] {
            assert_eq!(with_entry(flow, &new), None, "{flow}");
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
