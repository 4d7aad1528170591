//! A small cast for the tests: alice owns, bob develops, mallory is a stranger, and pinard is the bot.

use jiff::Timestamp;
use pinard_forge::{Change, Edit, EditHistory, Issue, Note, Role, Roles, User};

use crate::{Effect, MrWatch, People, ProcessFrom, Run, Write, run::NewRun};

/// The account of a project's access token.
pub const TOKEN: &str = "project_7_bot_5f3a";

pub fn at(second: i64) -> Timestamp {
    Timestamp::from_second(1_800_000_000 + second).unwrap()
}

pub fn user(name: &str) -> User {
    let id = ["alice", "bob", "mallory", "pinard", TOKEN].iter().position(|known| *known == name).unwrap();
    User { id: id as u64, username: name.into(), is_bot: name == TOKEN, ..User::default() }
}

pub fn people() -> People {
    People {
        bot: "pinard".into(),
        owner: Some("alice".into()),
        approvers: vec![],
        approver_role: None,
        trusted_role: Role::Developer,
        trusted_bots: vec![],
        requester: None,
        shown_until: None,
    }
}

pub fn roles() -> Roles {
    let roles =
        [("bob", Role::Developer), ("pinard", Role::Developer), ("mallory", Role::Guest), (TOKEN, Role::Maintainer)];
    roles.map(|(name, role)| (user(name).id, role)).into()
}

/// Note number `id`, written at second `id`.
pub fn comment(id: u64, author: &str, body: &str) -> Note {
    Note { id, body: body.into(), author: user(author), created_at: at(id as i64), ..Note::default() }
}

/// The comment, after an edit whose author the forge does not name.
pub fn edited(note: Note) -> Note {
    Note { edit: Edit::Unknown(Role::Maintainer), ..note }
}

/// The forge's record of a change, with the id and the time of a [`comment`].
pub fn record(id: u64, author: &str, change: Change) -> Note {
    Note { change: Some(change), ..comment(id, author, "") }
}

pub fn assigned(added: &[&str], removed: &[&str]) -> Change {
    let [added, removed] = [added, removed].map(|names| names.iter().map(|&name| name.into()).collect());
    Change::Assigned { added, removed }
}

pub fn issue(author: &str) -> Issue {
    Issue {
        iid: 12,
        title: "Add a flag".into(),
        is_open: true,
        edit_history: EditHistory::Known,
        author: user(author),
        assignees: vec![user("pinard")],
        created_at: at(0),
        updated_at: at(0),
        ..Issue::default()
    }
}

pub fn run() -> Run {
    let new = NewRun {
        id: "api-swe-12".parse().unwrap(),
        vigne: "api".into(),
        repo: "group/api".into(),
        parcelle: "api".into(),
        process: "swe".into(),
        process_from: ProcessFrom::Name,
        source: None,
        issue: Some((&issue("alice")).into()),
        prompt: String::new(),
        args: Default::default(),
        requester: None,
        request: None,
        earlier_mr: None,
        continued_from: None,
        branch: "pinard/api-swe-12".into(),
        target: "main".into(),
        created_at: at(0),
    };
    Run { tokens: 1200, ..new.into() }
}

pub fn watch() -> MrWatch {
    MrWatch::new(&run(), 3, "https://gitlab.example.com/group/api/-/merge_requests/3".into())
}

/// The ids of the events and the keys of the writes.
pub fn keys(effects: &[Effect]) -> Vec<String> {
    let key = |effect: &Effect| match effect {
        Effect::Log(event) | Effect::Deliver(event) => Some(event.id.clone()),
        Effect::Write(intent) | Effect::Rewrite(intent) => Some(intent.key.clone()),
        _ => None,
    };
    effects.iter().filter_map(key).collect()
}

/// The effects in a word or two each, less those that only remember.
pub fn outline(effects: &[Effect]) -> Vec<String> {
    let word = |effect: &Effect| match effect {
        Effect::Log(event) => Some(format!("log {}", event.kind.name())),
        Effect::Deliver(event) => Some(format!("deliver {}", event.kind.name())),
        Effect::Write(intent) => Some(match &intent.write {
            Write::UpdateIssue { change, .. } => format!("labels +{:?} -{:?}", change.add_labels, change.remove_labels),
            write => serde_json::to_value(write).unwrap()["type"].as_str().unwrap().to_owned(),
        }),
        Effect::Start(_) => Some("start".into()),
        Effect::Answer { answer, .. } => Some(format!("answer {}", answer.verdict.option)),
        Effect::Reap { ending, .. } => Some(format!("reap {ending:?}")),
        _ => None,
    };
    effects.iter().filter_map(word).collect()
}
