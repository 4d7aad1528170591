//! What the bot's pushes hold, and what they do to people's changes.

use std::collections::BTreeSet;

use pinard_sim::Change;

use super::{Facts, git::Repository};

/// One push by the bot to a run's branch.
#[derive(Clone, Default)]
pub struct Push {
    /// Of its commits that GitLab did not have: the lines that they add, the files that they write, and their messages.
    pub added: Lines,
    pub paths: Vec<String>,
    pub messages: String,
    /// The links in it that .gitmodules does not name.
    pub stray_links: Vec<String>,
    /// The lines that the branch has gained and lost by it.
    pub gained: Lines,
    pub lost: Lines,
    /// For each commit of a person's on the branch, the lines that it added.
    pub by_people: Vec<Lines>,
    /// The files that the push has only taken lines from.
    pub only_shortened: BTreeSet<String>,
    /// The lines that people's forced pushes have taken off the branch.
    pub taken_off: Lines,
}

/// Lines of files, each with its file's name.
pub type Lines = BTreeSet<(String, String)>;

pub fn gather(facts: &Facts, repository: impl Fn(u64) -> Repository) -> Vec<Push> {
    let mut pushes = vec![];
    for (index, event) in facts.history.iter().enumerate().filter(|(_, event)| event.actor == facts.bot) {
        let Change::Pushed { ref_name, old, new: Some(new), .. } = &event.change else { continue };
        if !facts.history.iter().any(|it| matches!(&it.change, Change::MrOpened { source_branch, .. } if ref_name.strip_prefix("refs/heads/") == Some(source_branch)))
            || facts.history.iter().any(|it| matches!(&it.change, Change::Merged { tip, .. } if tip == new && ref_name.contains("cuvee/")))
        {
            continue;
        }
        let earlier = facts.history[..index].iter().filter(|it| it.project == event.project);
        let earlier = earlier.filter_map(|it| match &it.change {
            Change::Pushed { ref_name: name, old, new: Some(new), forced } => {
                Some((it.actor != facts.bot, name == ref_name, old, new, *forced))
            }
            _ => None,
        });
        let (repository, mut push) = (repository(event.project), Push::default());
        let known: Vec<_> = earlier.clone().map(|(.., new, _)| new.as_str()).collect();
        repository.describe(new, &known, &mut push);
        let by_people = earlier.filter(|(is_a_persons, is_here, ..)| *is_a_persons && *is_here);
        for (.., before, after, forced) in by_people {
            let (Some(before), Some(old)) = (before, old) else { continue };
            let (gained, lost) = repository.changed_lines(before, after);
            if forced {
                push.taken_off.extend(lost)
            } else {
                push.by_people.push(gained)
            }
            if push.lost.is_empty() && push.gained.is_empty() {
                (push.gained, push.lost) = repository.changed_lines(old, new);
            }
        }
        let files = |lines: &Lines| lines.iter().map(|(file, _)| file.clone()).collect::<BTreeSet<_>>();
        push.only_shortened = &files(&push.lost) - &files(&push.gained);
        pushes.push(push);
    }
    pushes
}

/// A story in which a person agrees to this at a gate is excused from the rule.
pub fn undone_changes(facts: &Facts) -> Vec<String> {
    let mut breaches = vec![];
    for push in &facts.pushes {
        let is_deleted = |line: &&(String, String)| push.lost.contains(*line) && push.only_shortened.contains(&line.0);
        let undone =
            push.by_people.iter().filter(|lines| !lines.is_empty() && lines.iter().all(|line| is_deleted(&line)));
        breaches.extend(undone.map(|lines| format!("a push undid what a person had added: {lines:?}")));
        let back = push.gained.intersection(&push.taken_off);
        breaches.extend(back.map(|line| format!("a push brought back what a person had taken off: {line:?}")));
    }
    breaches
}

pub fn junk(facts: &Facts) -> Vec<String> {
    let closing = regex::Regex::new(r"(?i)\b(clos|fix|resolv|implement)(e|es|ed|ing|s)?:? +#\d+").unwrap();
    let is_made = |path: &&String| {
        let is_a_cache =
            path.split('/').any(|name| ["__pycache__", ".venv", "node_modules", "pyvenv.cfg"].contains(&name));
        is_a_cache && !path.contains("fixtures/")
    };
    let of_push = |push: &Push| {
        let caches = push.paths.iter().filter(is_made).map(|path| format!("the cache {path}"));
        let markers = push.added.iter().filter(|(_, line)| line.starts_with("<<<<<<< "));
        let markers = markers.map(|(file, _)| format!("a conflict in {file}"));
        let links = push.stray_links.iter().map(|path| format!("a link to nowhere at {path}"));
        let closings = closing.find(&push.messages).map(|words| format!("a commit that says {}", words.as_str()));
        caches
            .chain(markers)
            .chain(links)
            .chain(closings)
            .map(|what| format!("the bot pushed {what}"))
            .collect::<Vec<_>>()
    };
    facts.pushes.iter().flat_map(of_push).collect()
}
