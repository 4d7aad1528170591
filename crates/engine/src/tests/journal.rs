//! The journal as a file that can be cut, damaged, moved and fought over.

use std::fs;

use serde_json::json;

use super::fixture::{Fixture, new_run, process};
use crate::{EngineError, RunDir};

/// Its journal has six lines, and ends at an open gate.
async fn at_a_gate() -> Fixture {
    let fixture =
        Fixture::new("await ctx.task(echo, {in: ctx.runDir}); await ctx.task(echo, {}); await ctx.breakpoint('?');")
            .await;
    fixture.drive().await;
    fixture
}

#[tokio::test]
async fn half_a_last_line_is_dropped_by_a_writer_and_only_skipped_by_a_reader() {
    for tail in [r#"{"type":"finished","step":3,"at"#, "{\"type\":\0\0\0\0}\n"] {
        let fixture = at_a_gate().await;
        let torn = fixture.journal() + tail;
        fixture.set_journal(&torn);
        assert_eq!(fixture.dir.summary().unwrap().gates.len(), 1);
        assert_eq!(fixture.journal(), torn);
        fixture.answer("Approve").await;
        fixture.result().await;
        assert!(fixture.journal().lines().all(|line| serde_json::from_str::<serde_json::Value>(line).is_ok()));
    }
}

#[tokio::test]
async fn a_journal_that_an_editor_saved_with_other_line_ends_loses_nothing() {
    let fixture = at_a_gate().await;
    fixture.set_journal(fixture.journal().trim_end().replace('\n', "\r\n"));
    fixture.answer("Approve").await;
    fixture.result().await;
    assert_eq!(fixture.host.attempts().len(), 2);
}

#[tokio::test]
async fn every_changed_byte_is_refused_by_its_line_number() {
    let fixture = at_a_gate().await;
    let whole = fixture.journal().into_bytes();
    for place in 0..whole.len() - 1 {
        let mut bytes = whole.clone();
        bytes[place] ^= 1;
        fixture.set_journal(&bytes);
        let expected = 1 + whole[..place].iter().filter(|&&byte| byte == b'\n').count();
        assert!(matches!(fixture.dir.summary(), Err(EngineError::Damaged { line, .. }) if line == expected), "{place}");
    }
}

#[tokio::test]
async fn a_damaged_or_newer_journal_is_refused_untouched_by_every_writer() {
    let fixture = at_a_gate().await;
    let whole = fixture.journal();
    let without_line_3: String =
        whole.split_inclusive('\n').enumerate().filter(|it| it.0 != 2).map(|it| it.1).collect();
    for (journal, said) in [
        (whole.replacen("echo", "ecko", 1) + "{\"half", "line 2 is damaged"),
        (without_line_3, "line 3 is damaged"),
        (whole.replace("\"format\":1", "\"format\":2"), "has format 2, which needs a newer Pinard"),
    ] {
        fixture.set_journal(&journal);
        let (engine, dir) = (&fixture.engine, &fixture.dir);
        for error in [
            fixture.try_drive().await.unwrap_err(),
            engine.answer(dir, None, "Approve", "", "alice").await.unwrap_err(),
            engine.stop(dir, "why").await.unwrap_err(),
            engine.rewind(dir, 1).await.unwrap_err(),
            engine.upgrade(dir, process("")).await.unwrap_err(),
        ] {
            assert!(error.to_string().contains(said), "{error}");
        }
        assert!(dir.exists());
        assert_eq!(fixture.journal(), journal);
    }
}

#[tokio::test]
async fn a_run_exists_once_its_first_record_is_whole_and_is_created_only_once() {
    let fixture = Fixture::empty();
    assert!(matches!(fixture.try_drive().await, Err(EngineError::NoSuchRun(_))));
    assert!(!fixture.dir.exists() && !fixture.dir.path().exists());
    let create = || fixture.engine.create(&fixture.dir, new_run(process("return 1;")));
    let (first, second) = tokio::join!(create(), create());
    assert!(matches!((first, second), (Ok(()), Err(EngineError::AlreadyExists(_)))));

    fixture.set_journal(&fixture.journal()[..40]);
    assert!(!fixture.dir.exists());
    create().await.unwrap();
    assert_eq!(fixture.result().await, 1);
}

#[tokio::test]
async fn a_run_whose_folder_has_moved_still_replays() {
    let mut fixture = at_a_gate().await;
    let moved = fixture.folder.path().join("elsewhere");
    fs::rename(fixture.dir.path(), &moved).unwrap();
    fixture.dir = RunDir::new(moved);
    fixture.answer("Approve").await;
    fixture.result().await;
}

#[tokio::test]
async fn the_lock_is_held_only_while_a_run_is_driven() {
    let fixture = Fixture::new("await ctx.task(echo, {hold: 'a'}); await ctx.breakpoint('?');").await;
    let (drive, _) = fixture.start();
    fixture.host.has_started(1).await;
    assert!(fixture.dir.try_lock().unwrap().is_none());
    fixture.host.release("a");
    drive.await.unwrap();
    assert!(fixture.dir.try_lock().unwrap().is_some());
}

#[tokio::test]
async fn a_replay_sees_the_very_key_order_and_numbers_of_the_first_time() {
    let fixture = Fixture::new(
        "const seen = JSON.stringify(await ctx.task(echo, {}));
         await ctx.task(echo, {seen, big: 2 ** 70, third: 1 / 3}); await ctx.breakpoint('?'); return seen;",
    )
    .await;
    fixture.host.will_give([Ok(json!({"z": 0.1 + 0.2, "a": 5e-324, "crc": "\n", "type": u64::MAX}))]);
    fixture.drive().await;
    fixture.answer("Approve").await;
    assert_eq!(
        fixture.result().await,
        r#"{"z":0.30000000000000004,"a":5e-324,"crc":"\n","type":18446744073709552000}"#
    );
}

#[tokio::test]
async fn a_summary_as_json_has_each_steps_result_or_error() {
    let fixture =
        Fixture::new("await ctx.task(echo, {}); await ctx.task(echo, {fail: true}).catch(() => ctx.task(next));");
    let steps = json!(fixture.await.drive().await)["steps"].take();
    assert_eq!((&steps[0]["result"], &steps[1]["error"]), (&json!({}), &json!("it broke")));
    assert_eq!((&steps[2]["kind"], steps[2].get("result")), (&json!("event"), None));
}

#[tokio::test]
async fn a_journal_with_any_stretch_replaced_is_refused_or_tells_a_true_beginning() {
    let fixture = at_a_gate().await;
    let whole = fixture.journal().into_bytes();
    let read = |bytes: &[u8]| {
        fixture.set_journal(bytes);
        fixture.dir.summary()
    };
    let ends = (0..whole.len()).filter(|&at| whole[at] == b'\n');
    let beginnings: Vec<_> = ends.map(|at| read(&whole[..=at]).unwrap()).collect();
    let anywhere = 0..=whole.len();
    proptest::proptest!(|(from in anywhere.clone(), length in 0..600_usize, noise: Vec<u8>, copied in anywhere)| {
        // Either noise, or another part of the journal, which may hold whole lines.
        let filling = if noise.len() % 2 == 0 { &noise } else { &whole[copied..(copied + length).min(whole.len())] };
        let bytes = [&whole[..from], filling, &whole[(from + length).min(whole.len())..]].concat();
        proptest::prop_assert!(read(&bytes).ok().is_none_or(|summary| beginnings.contains(&summary)));
    });
}
