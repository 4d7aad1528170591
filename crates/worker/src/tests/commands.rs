//! Shell tasks and their settings.

use super::*;

under_both_kinds! {
    async fn an_exit_code_is_a_result(fixture) {
        let failing = script("echo out; echo err >&2; exit 3");
        let result = fixture.shell(failing.clone()).await.result.unwrap();
        assert_eq!(result, json!({"success": false, "exitCode": 3, "stdout": "out\n", "stderr": "err\n"}));
        assert!(output(fixture.shell(ShellSpec { expected_exit_code: 3, ..failing }).await).success);

        let with_args = |program| ShellSpec { args: Some(vec!["$HOME; x".into()]), ..script(program) };
        assert_eq!(output(fixture.shell(with_args("echo")).await).stdout, "$HOME; x\n");
        assert_eq!(output(fixture.shell(with_args("no-such-program")).await).exit_code, 127);
    }

    async fn a_timeout_is_a_result_that_says_so(fixture) {
        let slow = ShellSpec { timeout: Some(Duration::from_millis(50)), expected_exit_code: 124, ..script("sleep 600") };
        let outcome = fixture.shell(slow).await;
        assert!(outcome.snapshot.is_some());
        let output = output(outcome);
        assert_eq!((output.success, output.exit_code), (false, 124));
        assert_eq!(output.stderr, "The command timed out after 50ms and was stopped.\n");
    }

    async fn a_cancelled_tasks_work_is_kept(fixture) {
        let cancel = CancellationToken::new();
        let work = Work::Shell(script("echo half >new; touch signal.log; sleep 600"));
        let (outcome, ()) = tokio::join!(fixture.execute(work, cancel.clone()), async {
            fixture.signalled().await;
            cancel.cancel();
        });
        assert_eq!(outcome.result, Err(TaskError::cancelled()));
        assert_eq!(fixture.kept(&outcome.snapshot.unwrap(), "new").await.unwrap(), "half\n");
    }

    async fn cwd_stays_inside_the_worktree(fixture) {
        fixture.sh("mkdir sub; touch sub/here; ln -s /usr out").await;
        let ls = |cwd: &str| ShellSpec { cwd: Some(cwd.into()), ..script("ls") };
        assert_eq!(output(fixture.shell(ls("./sub")).await).stdout, "here\n");
        for cwd in ["..", "/usr", "out", "absent", "a"] {
            assert_eq!(fixture.shell(ls(cwd)).await.result.unwrap_err().kind, TaskErrorKind::Failed, "{cwd}");
        }
    }

    async fn only_the_variables_and_files_that_were_asked_for_come_in(fixture) {
        fixture.on_host("mkdir user/.m2 user/tools; echo one >user/.m2/settings; echo tool >user/tools/x; echo mine >user/victim");
        fixture.task.sandbox.env = vec!["WANTED".into(), "UNSET".into()];
        fixture.task.sandbox.home_files = vec!["~/.m2/settings".into(), ".absent".into()];
        fixture.task.sandbox.read_only = vec!["~/tools".into()];
        let spec = ShellSpec { env: [("OWN".into(), "3".into())].into(), ..script("echo $WANTED,$SECRET,$OWN,$BABYSITTER_RUN_ID") };
        assert_eq!(output(fixture.shell(spec).await).stdout, "1,,3,api-swe-1\n");
        let user = fixture.path("user").display().to_string();
        assert_eq!(fixture.sh(&format!("cat ~/.m2/settings {user}/tools/x; ln -sf {user}/victim ~/.m2/settings")).await, "one\ntool");

        fixture.on_host("echo two >user/.m2/settings");
        assert_eq!(fixture.sh("cat ~/.m2/settings").await, "two");
        assert_eq!(fixture.on_host("cat user/victim"), "mine");

        fixture.task.sandbox.home_files = vec!["../source/a".into()];
        assert_eq!(fixture.shell(script(":")).await.result.unwrap_err().kind, TaskErrorKind::Blocked);
    }

    async fn in_place_the_users_files_are_changed_and_nothing_else_is_kept(fixture) {
        fixture.on_host("mkdir source/sub; echo mine >source/sub/draft");
        fixture.work_in_place("source/sub");
        let outcome = fixture.shell(script("echo more >>draft; git status --porcelain; echo $HOME >&2")).await;
        assert_eq!(outcome.snapshot, None);
        let output = output(outcome);
        assert_eq!(output.stdout, "?? sub/\n");
        let home = PathBuf::from(output.stderr.trim());
        assert!(home.is_dir());
        fixture.worker.release(&fixture.task.at.run).await.unwrap();
        assert!(!home.exists());
        assert_eq!(fixture.on_host("cat source/sub/draft"), "mine\nmore");
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn in_place_a_task_can_plant_no_hook_and_read_no_journal() {
    let mut fixture = Fixture::new(Isolation::Bubblewrap).await;
    fixture.on_host("mkdir source/.runs; touch source/.runs/journal");
    fixture.work_in_place("source");
    fixture.sh("git log -1 && touch new && ! touch .git/planted && ! mv .git moved && test ! -e .runs/journal").await;
}
