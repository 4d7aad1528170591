use pinard_forge::{EditHistory, Mention, MrState, Role};

use super::*;
use crate::examples::{TOKEN, at, comment, edited, issue, people, record, roles};

const FIX: &str = "@pinard fix the pipeline";

/// An item, and what the bot remembers of it.
struct Talk {
    conversation: Conversation,
    observed: Observation,
}

impl Talk {
    fn under(on: ItemRef, item: Item) -> Self {
        let observed = Observation { item, discussions: vec![], roles: roles(), gates: Gates::default() };
        Self { conversation: Conversation::new("api".into(), on), observed }
    }

    fn on_an_mr() -> Self {
        Self::under(ItemRef::Mr(3), Item::Mr(mr()))
    }

    /// On a forge that keeps no history of an issue's text.
    fn on_an_issue_by(author: &str) -> Self {
        let issue = Issue { assignees: vec![], edit_history: EditHistory::Unknown(Role::Developer), ..issue(author) };
        Self::under(ItemRef::Issue(12), Item::Issue(issue, LastEdit::Unknown))
    }

    fn changed_at(&mut self, second: i64) -> &mut Self {
        if let Item::Issue(issue, _) = &mut self.observed.item {
            issue.updated_at = at(second);
        }
        self
    }

    /// Adds the notes, and gives what the bot starts and says.
    fn hears(&mut self, notes: impl IntoIterator<Item = Note>) -> Vec<String> {
        let thread = |note: Note| Discussion { id: note.id.to_string(), notes: vec![note], ..Discussion::default() };
        self.observed.discussions.extend(notes.into_iter().map(thread));
        let context = Context {
            people: &people(),
            since: at(0),
            requests: &[],
            own_run: None,
            issue_watch: None,
            mr_watch: None,
            now: at(1000),
        };
        let mut deeds = vec![];
        loop {
            let mut decision = decide(&self.conversation, &self.observed, context);
            deeds.extend(decision.effects.iter().filter_map(|effect| match effect {
                Effect::Write(crate::Intent { write: Write::Respond { body, .. }, .. }) => Some(body.clone()),
                _ => None,
            }));
            let ready = decision.ready.take();
            if let Some(ready) = &ready {
                deeds.push(format!("{:?} as at {}", ready.start, ready.seen.id));
                decision.started(ready, vec![]);
            }
            self.conversation = decision.conversation;
            if ready.is_none() {
                return deeds;
            }
        }
    }
}

fn mr() -> MergeRequest {
    MergeRequest {
        iid: 3,
        state: MrState::Open,
        author: crate::examples::user("bob"),
        sha: "a".into(),
        source_branch: "fix".into(),
        target_branch: "main".into(),
        ..MergeRequest::default()
    }
}

fn push(id: u64, by: &str) -> Note {
    record(id, by, Change::Pushed)
}

#[track_caller]
fn assert_says(deeds: Vec<String>, words: &str) {
    assert!(matches!(&deeds[..], [it] if it.contains(words)), "{deeds:?}");
}

#[test]
fn a_member_is_told_who_can_ask_and_a_bot_never() {
    let mut talk = Talk::on_an_mr();
    assert_eq!(talk.hears([comment(1, TOKEN, FIX), comment(2, "pinard", FIX)]), [""; 0]);
    assert_eq!(talk.hears([comment(3, "bob", FIX)]), ["Only alice can give me work here."]);
    talk.observed.roles.clear();
    assert_eq!(talk.hears([comment(4, "mallory", FIX)]), [""; 0]);
}

#[test]
fn an_account_that_keeps_asking_reaches_a_limit() {
    let deeds = Talk::on_an_mr().hears((1..=31).map(|id| comment(id, "alice", "@pinard why?")));
    assert_eq!(deeds.iter().filter(|it| it.starts_with("Request(Answer)")).count(), 30);
    assert_says(deeds[30..].into(), "taken 30 requests here");
}

#[test]
fn a_request_is_for_the_commits_that_its_author_knew() {
    let hears = |later: &[Note]| Talk::on_an_mr().hears([comment(1, "alice", FIX)].iter().chain(later).cloned());
    assert_says(hears(&[push(2, "bob")]), "Request(Assist) as at 1");
    assert_says(hears(&[push(2, "alice"), push(3, "pinard"), push(4, "bob"), push(5, "alice")]), "as at 3");
    assert_says(hears(&[record(2, "bob", Change::Retargeted)]), "the target branch has changed");
    assert_says(hears(&[comment(2, "alice", "@pinard stop")]), texts::NOTHING_TO_STOP);
}

#[test]
fn a_fault_that_is_reported_in_the_words_of_a_refusal_stops_nothing() {
    for (words, start) in [("fix the server, it doesn't start", "Assist"), ("why is this not approved?", "Answer")] {
        assert_says(Talk::on_an_mr().hears([comment(1, "alice", &format!("@pinard {words}"))]), start);
    }
}

#[test]
fn a_request_that_someone_else_may_have_edited_starts_nothing() {
    assert_says(Talk::on_an_mr().hears([edited(comment(1, "alice", FIX))]), texts::EDITED);
}

#[test]
fn without_a_history_of_edits_a_request_counts_for_text_that_is_known_to_be_as_it_was() {
    let request = || [comment(10, "alice", "@pinard fix this")];
    let (starts, doubts) = ("Work as at 10", "I cannot tell whether the issue still reads");
    assert_says(Talk::on_an_issue_by("bob").changed_at(10).hears(request()), starts);
    assert_says(Talk::on_an_issue_by("bob").changed_at(20).hears(request()), doubts);

    let mut read_before = Talk::on_an_issue_by("bob");
    read_before.hears([]);
    assert_says(read_before.changed_at(20).hears(request()), starts);

    let mut strangers = Talk::on_an_issue_by("mallory");
    assert_says(strangers.changed_at(10).hears(request()), doubts);
    assert_says(strangers.changed_at(30).hears([comment(30, "alice", "@pinard fix this")]), "Work as at 30");
}

#[test]
fn a_review_follows_the_pushes_of_trusted_people_until_a_stranger_pushes() {
    let mut talk = Talk::on_an_mr();
    assert_says(talk.hears([comment(1, "alice", "@pinard review")]), "Request(Review) as at 1");
    assert_says(talk.hears([push(2, "bob"), push(3, "bob")]), "Request(Review) as at 3");
    assert_eq!(talk.hears([push(4, "pinard")]), [""; 0]);
    assert_eq!(talk.hears([push(5, "mallory")]), [""; 0]);
    assert_eq!(talk.hears([push(6, "bob")]), [""; 0]);
}

#[test]
fn a_mention_that_is_listed_late_starts_nothing_again() {
    let mut talk = Talk::on_an_mr();
    assert_says(talk.hears([comment(1, "alice", FIX)]), "Request(Assist)");
    let mention = Mention { project_id: 1, item: ItemRef::Mr(3), serial: 7 };
    talk.conversation = talk.conversation.ended().after(&mention).unwrap();
    assert_eq!(talk.hears([]), [""; 0]);
    assert_eq!(talk.conversation.after(&mention), None);
}

#[test]
fn commits_are_added_to_an_ordinary_branch_alone() {
    let ordinary = || Branch { tip: Some("a".into()), ..Branch::default() };
    let refusal = |branch: Branch, mr| branch.refusal(&mr, &"a".into(), &"main".into());
    assert_eq!(refusal(ordinary(), mr()), None);
    for (branch, mr, words) in [
        (ordinary(), MergeRequest { state: MrState::Merged, ..mr() }, "no longer open"),
        (ordinary(), MergeRequest { is_from_fork: true, ..mr() }, "fork"),
        (ordinary(), MergeRequest { target_branch: "next".into(), ..mr() }, HAS_CHANGED),
        (Branch { tip: Some("b".into()), ..ordinary() }, mr(), HAS_CHANGED),
        (Branch { is_default: true, ..ordinary() }, mr(), "default branch"),
        (Branch { is_protected: true, ..ordinary() }, mr(), "protected"),
        (Branch { is_a_target: true, ..ordinary() }, mr(), "go into this branch"),
        (Branch { has_auto_merge: true, ..ordinary() }, mr(), "merge by itself"),
    ] {
        assert_says(refusal(branch, mr).into_iter().collect(), words);
    }
}

#[test]
fn an_override_on_the_bots_merge_request_starts_nothing_after_that_has_ended() {
    let mut talk = Talk::on_an_mr();
    talk.observed
        .discussions
        .push(Discussion { notes: vec![comment(1, "alice", "@pinard override")], ..Discussion::default() });
    let run = Run { phase: crate::Phase::Reaped(crate::Ending::MrClosed), ..crate::examples::run() };
    let context = Context {
        people: &people(),
        since: at(0),
        requests: &[],
        own_run: Some(&run),
        issue_watch: None,
        mr_watch: None,
        now: at(1000),
    };
    let decision = decide(&talk.conversation, &talk.observed, context);
    assert!(decision.ready.is_none() && decision.effects.is_empty(), "{decision:?}");
}
