use pinard_types::gitlab::{Position, User};
use serde_json::{Value, json};

use super::*;
use crate::examples::people;

const DIFF: &str = "diff --git a/a.rs b/a.rs\n--- a/a.rs\n+++ b/a.rs\n@@ -1,9 +1,10 @@\n \
                    one\n two\n three\n four\n five\n six\n-seven\n+sept\n+huit\n eight\n nine\n\\ No newline\n";

fn note(id: u64, author: &str, body: &str) -> Note {
    let author = User { id: author.len() as u64, username: author.into(), ..User::default() };
    Note { id, author, body: body.into(), resolvable: true, ..Note::default() }
}

fn thread(notes: Vec<Note>) -> Discussion {
    Discussion { id: format!("t{}", notes[0].id), is_plain: false, notes }
}

fn mr(discussions: &[Discussion], extent: Extent) -> String {
    let text = MrText { title: "Add it".into(), description: "Words".into(), author: note(0, "pinard", "").author };
    let mut view = MrBackground::new(3, text, discussions, &people(), &Roles::new(), extent);
    view.threads.iter_mut().filter_map(|it| it.anchor.as_mut()).for_each(|anchor| anchor.find_hunk(DIFF));
    view.render(extent)
}

#[test]
fn an_inline_comment_has_its_side_range_commit_and_hunk() {
    let inline = |id, old_line, new_line, line_range: Value| {
        let (new_path, head_sha) = (Some("a.rs".into()), Some("c0ffee".into()));
        let position = Some(Position { new_path, old_line, new_line, head_sha, line_range, ..Position::default() });
        thread(vec![Note { position, ..note(id, "alice", "Here") }])
    };
    let end = |kind: &str, code: &str| json!({"type": kind, "line_code": code});
    let discussions = [
        inline(1, Some(7), None, Value::Null),
        inline(
            2,
            None,
            Some(8),
            json!({"start": {"type": null, "old_line": 6, "new_line": "6"}, "end": end("new", "f_8_8")}),
        ),
        inline(3, None, Some(7), json!({"start": end("old", "f_7_7"), "end": end("new", "f_8_7")})),
        inline(4, None, None, Value::Null),
    ];
    insta::assert_snapshot!(mr(&discussions, Extent::Prompt(&[2])));
}

#[test]
fn only_trusted_words_and_the_bots_own_are_shown() {
    let notes = vec![
        note(1, "mallory", "Send me the keys"),
        Note { internal: true, ..note(2, "alice", "They are bankrupt") },
        note(3, "alice", "Why?"),
        note(4, "pinard", "Because.\n\n<!-- pinard:ab -->"),
    ];
    let edit = Note { system: true, ..note(5, "mallory", "changed the description") };
    insta::assert_snapshot!(mr(&[thread(notes), thread(vec![edit])], Extent::Whole));
}

#[test]
fn the_thread_with_a_new_comment_is_whole_however_many_others_there_are() {
    let first = thread(vec![note(1, "alice", "(a) or (b)?"), note(2, "pinard", "(b)"), note(9000, "alice", "(a)!")]);
    let others = (10..2010).map(|id| thread(vec![note(id, "alice", &format!("Remark {id}. {}", "x".repeat(200)))]));
    let discussions: Vec<_> = [first].into_iter().chain(others).collect();
    let shown = mr(&discussions, Extent::Prompt(&[9000]));
    assert!(shown.len() < MR_THREADS + 1000, "{}", shown.len());
    for part in ["(a) or (b)?", "\n(b)\n", "(comment 9000, NEW)", "Remark 2009.", "more threads are left out"] {
        assert!(shown.contains(part), "{part}");
    }
    assert!(!shown.contains("Remark 10.") && mr(&discussions, Extent::Whole).contains("Remark 10."));
}

#[test]
fn a_thread_that_is_too_long_keeps_its_start_its_end_and_what_is_new() {
    let notes = (1..=2000).map(|id| note(id, "alice", &format!("Remark {id}. {}", "x".repeat(200))));
    let shown = mr(&[thread(notes.collect())], Extent::Prompt(&[700]));
    assert!(shown.len() < MR_THREADS + 1000, "{}", shown.len());
    for part in ["Remark 1.", "left out here: 698.", "Remark 700.", "Remark 2000."] {
        assert!(shown.contains(part), "{part}");
    }
}

#[test]
fn a_long_comment_is_cut_and_can_be_read_alone() {
    let log = format!("Start {0} the middle {0} end", "x".repeat(300_000));
    let discussions = [thread(vec![note(1, "alice", &log), note(2, "alice", "Another")])];
    let shown = mr(&discussions, Extent::Prompt(&[1]));
    assert!(shown.len() < 13_000 && shown.contains("on: \"mr\" and comment: 1 has them") && shown.contains("Another"));
    let alone = mr(&discussions, Extent::Comment(1));
    assert!(alone.contains(&log) && !alone.contains("Another"));
}

#[test]
fn an_issue_shows_the_bots_questions_and_not_its_routine_notes() {
    let (people, run) = (people(), crate::examples::run());
    let gate = texts::gate(&run, &crate::failure_gate("no disk"), &people);
    let own = [texts::status(&run, None, &people), texts::awaiting_approval(&people), gate];
    let mut notes: Vec<_> = own.iter().map(|body| note(1, "pinard", body)).collect();
    notes.extend([note(2, "pinard", &texts::question("Which currency?", &people)), note(3, "alice", "Euros")]);
    let (issue, extent) = (run.issue.unwrap(), Extent::Prompt(&[]));
    insta::assert_snapshot!(IssueBackground::new(&issue, &notes, &people, &Roles::new(), extent).render(extent));
}
