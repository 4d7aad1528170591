use pinard_forge::log::{Entry, Excerpt};

use super::*;

fn excerpt(log: &[u8], chunk: usize) -> String {
    let (mut splitter, mut excerpt) = (Splitter::default(), Excerpt::default());
    log.chunks(chunk).for_each(|chunk| splitter.feed(chunk, &mut excerpt));
    splitter.finish(&mut excerpt);
    excerpt.finish()
}

#[test]
fn a_short_log_is_kept_whole_without_its_markup() {
    let log = b"section_start:1:step\r\x1b[0K\x1b[32;1m$ make\x1b[0;m\r\n10%\r100%\nbad \xff byte\nsection_end:1:step\r\x1b[0K\nend";
    assert_eq!(excerpt(log, 3), "$ make\n100%\nbad \u{fffd} byte\nend\n");
}

#[test]
fn an_error_in_the_middle_of_a_noisy_log_is_found() {
    let noise: String =
        (0..5_000).map(|n| format!("\x1b[32mtest error_path_{n} ... ok\x1b[0m\nERROR retry {n}\n")).collect();
    let found = excerpt(
        format!("{noise}\x1b[31merror[E0308]\x1b[0m: mismatched types\n  --> a.rs:4\n{noise}").as_bytes(),
        8192,
    );
    assert!(found.contains("error[E0308]: mismatched types\n  --> a.rs:4\n"), "{found}");
    assert!(found.ends_with("ERROR retry 4999\n"));
}

fn section(name: &str, content: &str) -> String {
    format!(
        "section_start:1:{name}\r\x1b[0K\x1b[0K\x1b[36;1mNow {name}\x1b[0;m\n{content}section_end:2:{name}\r\x1b[0K"
    )
}

fn command(line: &str, output: &str) -> String {
    format!("\x1b[32;1m$ {line}\x1b[0;m\n{output}")
}

/// Lines that differ in their letters, as a real tool's do.
fn noise(count: usize, words: &str) -> String {
    let name = |n: usize| n.to_string().bytes().map(|digit| char::from(digit + 49)).collect::<String>();
    (0..count).map(|n| format!("{words} in the package named {}\n", name(n))).collect()
}

#[test]
fn the_failing_command_is_whole_though_it_has_no_keyword_and_all_around_it_has() {
    let failure = format!("{}price.sh:4 wants two spaces\n{}", noise(60, "checked"), noise(60, "checked"));
    let script = command("npm ci", &noise(3000, "error: a harmless one")) + &command("make style", &failure);
    let log = [
        section("prepare_executor", &noise(500, "ERROR: no cached layer")),
        section("step_script", &script),
        section("after_script", &command("docker logs db", &noise(3000, "FATAL: no such role"))),
        section("upload_artifacts_on_failure", &noise(100, "ERROR: no files")),
        "\x1b[31;1mERROR: Job failed: exit code 1\n".into(),
    ];
    let found = excerpt(log.concat().as_bytes(), 777);
    assert!(found.contains(&format!("$ make style\n{failure}Now after_script\n")), "{found}");
    assert!(found.contains("$ npm ci\n") && found.ends_with("ERROR: Job failed: exit code 1\n"), "{found}");
    assert!(
        found.matches("FATAL").count() <= 3 && found.starts_with("Now prepare_executor\n[lines 2 to 498 left out]")
    );
}

#[test]
fn a_job_that_fails_before_or_after_its_script_shows_that_section() {
    let cause = noise(50, "the cause");
    let script = section("step_script", &command("make", &noise(3000, "built")));
    for log in [section("get_sources", &cause), script + &section("upload_artifacts_on_success", &cause)] {
        let log = log + &section("cleanup_file_variables", &noise(500, "cleaned"));
        assert!(excerpt(log.as_bytes(), 100).contains(&cause));
    }
}

#[test]
fn the_scripts_own_sections_and_the_runners_timestamps_change_nothing() {
    let cause = noise(50, "the cause");
    let script = section("before_script", "Set up\n")
        + &section("tests[collapsed=true]", &command("make test", &cause))
        + &command("exit $status", "");
    let log = section("step_script", &script) + &section("after_script", &noise(3000, "FATAL"));
    let stamped: String = log.lines().map(|line| format!("2026-05-14T11:19:20.000001Z 01O {line}\n")).collect();
    assert!(excerpt(log.as_bytes(), 100).contains(&cause));
    assert_eq!(excerpt(stamped.as_bytes(), 100), excerpt(log.as_bytes(), 100));
}

#[test]
fn a_line_that_the_runner_broke_is_whole_again() {
    let lines = ["01O 10%\r", "01O+100%\r", "01O+done", "01O error: the ca", "01O+use", "01E+apart", "01O 2026"];
    let log: String = lines.iter().map(|line| format!("2026-05-14T11:19:20.000001Z {line}\n")).collect();
    for chunk in [1, 7, 1000] {
        assert_eq!(
            excerpt(format!("{log}2026-05").as_bytes(), chunk),
            "done\nerror: the cause\napart\n2026\n2026-05\n"
        );
    }
}

#[test]
fn every_byte_of_a_long_line_is_in_some_piece() {
    struct Pieces(Vec<String>);
    impl LogReader for Pieces {
        fn restart(&mut self) {
            self.0.clear();
        }

        fn take(&mut self, entry: Entry) {
            self.0.extend(entry.text().map(str::to_owned));
        }
    }
    let (line, mut splitter, mut pieces) = ("aé€".repeat(5000), Splitter::default(), Pieces(vec![]));
    splitter.feed(format!("{line}\n").as_bytes(), &mut pieces);
    assert!(pieces.0.len() > 1);
    assert_eq!(pieces.0.concat(), line);
}

proptest::proptest! {
    #![proptest_config(proptest::test_runner::Config::with_cases(32))]
    #[test]
    fn the_one_error_is_kept_whatever_bytes_surround_it(before: Vec<u8>, after: Vec<u8>, padding in 0..2000_usize) {
        let calm = "ok\n".repeat(padding);
        let log = [&before, calm.as_bytes(), b"\n\x1b[31merror: the cause\x1b[0m\n", calm.as_bytes(), &after].concat();
        proptest::prop_assert!(excerpt(&log, 512).contains("\nerror: the cause\n") || excerpt(&log, 512).starts_with("error: the cause\n"));
    }

    #[test]
    fn any_log_gives_a_bounded_excerpt_however_it_is_cut(
        lines in proptest::collection::vec("(error: )?\\PC{0,400}", 0..200),
        chunk in 1..5000_usize,
    ) {
        let log = lines.join("\n");
        let found = excerpt(log.as_bytes(), chunk);
        proptest::prop_assert!(found.len() < 24_000);
        proptest::prop_assert_eq!(found, excerpt(log.as_bytes(), usize::MAX));
    }
}
