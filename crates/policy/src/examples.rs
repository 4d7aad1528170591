//! A small cast for the tests: alice owns, bob develops, mallory is a stranger, and pinard is the bot.

use jiff::Timestamp;
use pinard_types::gitlab::{Issue, Note, User};

use crate::{Activity, Effect, People, Phase, Role, Roles, Run, Write, mr::MrWatch};

/// The account of a project's access token.
pub const TOKEN: &str = "project_7_bot_5f3a";

pub fn at(second: i64) -> Timestamp {
    Timestamp::from_second(1_800_000_000 + second).unwrap()
}

pub fn user(name: &str) -> User {
    let id = ["alice", "bob", "mallory", "pinard", TOKEN].iter().position(|known| *known == name).unwrap();
    User { id: id as u64, username: name.into(), ..User::default() }
}

pub fn people() -> People {
    People {
        bot: "pinard".into(),
        owner: Some("alice".into()),
        approvers: vec![],
        approver_role: None,
        trusted_role: Role::Developer,
        trusted_bots: vec![],
    }
}

pub fn roles() -> Roles {
    [(user("bob").id, 30), (user("pinard").id, 30), (user("mallory").id, 10), (user(TOKEN).id, 40)].into()
}

/// Note number `id`, written at second `id`.
pub fn comment(id: u64, author: &str, body: &str) -> Note {
    let written = at(id as i64);
    Note { id, body: body.into(), author: user(author), created_at: written, updated_at: written, ..Note::default() }
}

pub fn system(id: u64, author: &str, body: &str) -> Note {
    Note { system: true, ..comment(id, author, body) }
}

pub fn issue(author: &str) -> Issue {
    Issue {
        iid: 12,
        title: "Add a flag".into(),
        state: "opened".into(),
        author: user(author),
        assignees: vec![user("pinard")],
        created_at: at(0),
        ..Issue::default()
    }
}

pub fn run() -> Run {
    Run {
        id: "api-swe-12".parse().unwrap(),
        vigne: "api".into(),
        repo: "group/api".into(),
        parcelle: "api".into(),
        process: "swe".into(),
        process_from: crate::ProcessFrom::Name,
        source: None,
        issue: Some((&issue("alice")).into()),
        prompt: String::new(),
        args: Default::default(),
        branch: "pinard/api-swe-12".into(),
        target: "main".into(),
        base: None,
        snapshot: None,
        published: None,
        branch_log: Default::default(),
        objections: Default::default(),
        omissions: Default::default(),
        last_rewind: None,
        created_at: at(0),
        phase: Phase::Live,
        activity: Activity::default(),
        clearance: crate::Clearance::NotAsked,
        failures: 0,
        answer: None,
        asked: false,
        question: None,
        closed_gate: None,
        refused_hosts: vec![],
        released_issue: false,
        withheld: 0,
        tokens: 1200,
        account: Default::default(),
        place: None,
        lessons: vec![],
    }
}

pub fn watch() -> MrWatch {
    MrWatch::new(&run(), 3, "https://gitlab.example.com/group/api/-/merge_requests/3".into())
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
