//! Files that a newer Pinard wrote.

use rusqlite::{Connection, config::DbConfig};

use super::{RUN, checked, shows_problem, staged};

#[tokio::test]
async fn a_newer_database_is_refused_untouched_by_the_daemon_and_by_every_command() {
    let world = staged(":").await;
    world.aoc(&["pause"]).await.succeeds();
    // The shared-memory file is only an index of the log, which any reader rebuilds.
    let files = async || world.home.sh("ls .state; cat .state/state.db .state/state.db-wa[l] 2>&1 | cksum").await;
    let commands = ["daemon", "status", "events", "resume", "gc", "memory list", "answer some-run Retry"];
    for (format, was_killed) in [(98, false), (99, true)] {
        let newer = Connection::open(world.home.path(".state/state.db")).unwrap();
        newer.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, was_killed).unwrap();
        newer.pragma_update(None, "user_version", format).unwrap();
        drop(newer);
        let before = files().await;
        assert_eq!(before.contains("state.db-wal"), was_killed);
        for command in commands {
            let said = world.aoc(&command.split(' ').collect::<Vec<_>>()).await.fails_with(1);
            assert!(said.contains(&format!("has format {format}")) && said.contains("upgrade Pinard"), "{said}");
            assert_eq!(files().await, before, "{command}");
        }
    }
}

#[tokio::test]
async fn a_run_with_a_newer_journal_is_left_alone_while_the_others_go_on() {
    let mut world = staged(":").await;
    world.start().await;
    world.owners_issue().await;
    checked(&world, 0).await;
    world.stop().await;
    let path = format!("parcelles/pricing/runs/{RUN}/journal.jsonl");
    let newer = world.home.read(&path).replacen("\"format\":1", "\"format\":2", 1);
    world.home.write(&path, &newer);
    for command in [&["runs", "show", RUN][..], &["runs", "rewind", RUN, "--to", "1"], &["runs", "upgrade", RUN]] {
        assert!(world.aoc(command).await.fails_with(1).contains("has format 2"), "{command:?}");
    }

    world.start().await;
    shows_problem(&world, "has format 2, which needs a newer Pinard").await;
    world.aoc(&["stop", RUN]).await.succeeds();
    world.owners_issue().await;
    world.run_shows("pricing-stages-2", "waiting_for", "Go on?").await;
    assert_eq!(world.home.read(&path), newer);
    assert_eq!(world.home.read(&format!(".state/worktrees/{RUN}/work.txt")), "unpushed\n");
    assert_eq!(world.events_of("reaped").await.len(), 0);
}
