//! Agent tasks, with their tools in the worktree.

use super::*;

impl Fixture {
    async fn agent<const N: usize>(&self, calls: [(&'static str, Value); N]) -> TaskOutcome {
        self.model.calls.lock().unwrap().extend(calls);
        let output_schema = json!({"type": "string"});
        let work = AgentWork {
            agent: Default::default(),
            memory: vec![],
            spec: AgentSpec { prompt: "Do it.".into(), output_schema, ..AgentSpec::default() },
            model: "scripted".into(),
            instructions: "From the vignoble.".into(),
            inputs: json!({}),
            background: String::new(),
            responses: vec![],
            earlier: vec![],
            funded: false,
            already_done: vec![],
            actions: vec![action::Tool { name: "push".into(), description: String::new(), parameters: json!({}) }],
        };
        self.execute(Work::Agent(Box::new(work)), CancellationToken::new()).await
    }

    /// The first message, and then each tool's answer.
    fn told(&self) -> Vec<String> {
        let seen = self.model.seen.lock().unwrap().clone();
        let texts = seen.into_iter().filter_map(|message| match message {
            Message::User { text } => Some(text),
            Message::Tool { mut results } => Some(results.remove(0).text),
            Message::Assistant { .. } => None,
        });
        texts.collect()
    }
}

fn submit() -> (&'static str, Value) {
    ("submit_result", json!({"result": "done"}))
}

under_both_kinds! {
    async fn an_agent_changes_files_and_its_action_runs_a_task_of_its_own(fixture) {
        let outcome = fixture.agent([
            ("write", json!({"path": "-new/it's", "content": "one $x\n\n"})),
            ("edit", json!({"path": "-new/it's", "old": "one", "new": "é"})),
            ("read", json!({"path": "-new/it's"})),
            ("bash", json!({"command": "echo $BABYSITTER_RUN_ID; echo err >&2; exit 2"})),
            ("push", json!({"script": "git add -A; git commit -qm work"})),
            submit(),
        ]).await;
        assert_eq!((outcome.result, outcome.usage.total()), (Ok(json!("done")), 60));
        assert_eq!(fixture.told()[3..], ["é $x\n\n", "api-swe-1\nerr\n[exit code 2]", "true"]);
        let snapshot = outcome.snapshot.unwrap();
        assert!(snapshot.is_clean() && fixture.kept(&snapshot, "-new/it's").await.is_some());
    }

    async fn a_tool_that_cannot_do_it_tells_the_agent(fixture) {
        let outcome = fixture.agent([
            ("read", json!({"path": "absent"})),
            ("read", json!({"path": "/dev/zero"})),
            ("write", json!({"path": "a/b", "content": ""})),
            ("bash", json!({"command": "a\u{0}b"})),
            ("bash", json!({"command": "sleep 600", "timeout_seconds": 1})),
            submit(),
        ]).await;
        assert!(outcome.result.is_ok());
        let told = fixture.told();
        assert!(told[1..5].iter().all(|text| text.starts_with("Error: ")), "{told:?}");
        assert!(told[5].starts_with("[stopped after 1 s"), "{told:?}");
    }

    async fn the_repositorys_instructions_follow_the_vignobles_within_a_limit(fixture) {
        fixture.sh("echo Use tabs. >VIGNE.md; yes | head -c 900000 >AGENTS.md").await;
        fixture.agent([submit()]).await;
        let first = &fixture.told()[0];
        assert!(first.contains("From the vignoble.\n\n## VIGNE.md\n\nUse tabs.\n\n## AGENTS.md\n\ny\n"), "{first}");
        assert!(first.contains("[cut here") && first.len() < 40_000);
    }

    async fn instruction_files_are_found_at_any_depth_but_not_in_ignored_folders(fixture) {
        let files = "mkdir -p .github .gitlab/duo 'a b/c' z out node_modules/x; echo out/ >>.gitignore
            for file in AGENTS.md .github/copilot-instructions.md .gitlab/duo/chat-rules.md 'a b/c/AGENTS.md' z/AGENTS.md \
                out/AGENTS.md node_modules/x/AGENTS.md; do echo \"Rule of $file\" >\"$file\"; done
            ln -s AGENTS.md CLAUDE.md; printf 'R\\0u\\0' >VIGNE.md";
        fixture.sh(&format!("{files}; git add -f .")).await;
        fixture.on_host(&format!("mkdir plain; cd plain; {files}"));
        for is_a_repository in [true, false] {
            if !is_a_repository {
                fixture.work_in_place("plain");
            }
            fixture.agent([submit()]).await;
            let first = &fixture.told()[0];
            let rules: Vec<_> = first.lines().filter_map(|line| line.strip_prefix("Rule of ")).collect();
            let top = ["AGENTS.md", ".github/copilot-instructions.md", ".gitlab/duo/chat-rules.md"];
            assert_eq!(rules, [&top[..], &["z/AGENTS.md", "a b/c/AGENTS.md"]].concat());
            assert!(first.contains("not UTF-8\n\nThese could not be loaded.\n\n- VIGNE.md"), "{first}");
        }
    }

    async fn a_changed_file_keeps_its_mode_its_links_and_its_bytes(fixture) {
        fixture.sh(r"mkdir d; printf 'caf\351\r\none\r\n' >d/run; chmod 750 d/run; ln -s d/run first; ln -s ../first d/second
            ln -s absent dangling; ln -s loop loop; printf '\377\376a\0' >wide; git add -A").await;
        fixture.agent([
            ("edit", json!({"path": "d/second", "old": "one", "new": "one\ntwo"})),
            ("write", json!({"path": "dangling", "content": "\u{fffd}\n"})),
            ("read", json!({"path": "first"})),
            ("write", json!({"path": "first", "content": "caf\u{fffd}\n"})),
            ("write", json!({"path": "wide", "content": "b"})),
            ("write", json!({"path": "loop", "content": "b"})),
            ("write", json!({"path": "new/", "content": "b"})),
            submit(),
        ]).await;
        let told = fixture.told();
        assert!(told[2].contains("Warning: that put the replacement character"), "{told:?}");
        assert!(told[3].starts_with("caf\u{fffd}\none\ntwo\n\n[first is not UTF-8"), "{told:?}");
        assert!(told[4..].iter().all(|text| text.starts_with("Error: ") && text.contains("is unchanged")), "{told:?}");
        assert_eq!(fs::read(fixture.worktree().join("d/run")).unwrap(), b"caf\xe9\r\none\r\ntwo\r\n");
        let state = "ls -l d/run | cut -c 1-10; git diff --name-status; git ls-files -o; find . -name '.pinard-*'";
        assert_eq!(fixture.sh(state).await, "-rwxr-x---\nM\td/run\nabsent");
    }

    async fn a_file_too_large_to_check_is_not_overwritten(fixture) {
        fixture.sh("head -c 17000000 /dev/zero >big.log").await;
        fixture.agent([("write", json!({"path": "big.log", "content": "x"})), submit()]).await;
        assert!(fixture.told()[1].contains("is unchanged: big.log is too large"), "{:?}", fixture.told());
        assert_eq!(fs::metadata(fixture.worktree().join("big.log")).unwrap().len(), 17_000_000);
    }

    async fn fixtures_are_kept_and_the_agent_is_told_of_a_file_that_only_the_worktree_ignores(fixture) {
        let write = |path: &str| ("write", json!({"path": path, "content": "x"}));
        fixture.agent([
            write("lib/node_modules/x/index.js"),
            ("edit", json!({"path": "lib/node_modules/x/index.js", "old": "x", "new": "y"})),
            write("test/fixtures/node_modules/x/index.js"),
            write("tests/data/foo.egg-info/PKG-INFO"),
            write("by-the-project.log"),
            submit(),
        ]).await;
        let warned: Vec<_> = fixture.told()[1..].iter().map(|text| text.contains("`git add -f`")).collect();
        assert_eq!(warned, [true, true, false, false, false]);
        let new = fixture.sh("git ls-files --others --exclude-standard").await;
        assert_eq!(new, "test/fixtures/node_modules/x/index.js\ntests/data/foo.egg-info/PKG-INFO");
    }

    async fn a_write_that_is_killed_leaves_the_file_and_nothing_to_commit(fixture) {
        let write = include_str!("../agent/write.sh");
        let killed = r#"mkfifo ~/input; sh -c "$1" sh a 99 <~/input & exec 3>~/input; echo half >&3
            until grep -qs half .pinard-*/.git; do sleep 0.01; done; kill -9 $!; git add -A; git status --short; cat a"#;
        let args = ["-c", killed, "sh", write].map(String::from).into();
        assert_eq!(output(fixture.shell(ShellSpec { args: Some(args), ..script("sh") }).await).stdout, "ours\n");
    }

    async fn an_agent_that_runs_out_of_time_fails_and_is_snapshotted(fixture) {
        fixture.task.timeout = Duration::from_millis(200);
        let outcome = fixture.agent([("bash", json!({"command": "sleep 600"}))]).await;
        let error = outcome.result.unwrap_err();
        assert!(error.kind == TaskErrorKind::Failed && error.message.contains("timed out after 200ms"), "{error}");
        assert!(outcome.snapshot.is_some());
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_symlink_leads_no_tool_out_of_the_sandbox() {
    let mut fixture = Fixture::new(Isolation::Bubblewrap).await;
    fixture.on_host("echo made-up-secret >user/key");
    fixture.sh(&format!("ln -s {} VIGNE.md", fixture.path("user/key").display())).await;
    let path = "VIGNE.md";
    fixture.agent([("read", json!({"path": path})), ("write", json!({"path": path, "content": "x"})), submit()]).await;
    assert!(!fixture.told().concat().contains("made-up-secret"));
    assert_eq!(fixture.on_host("cat user/key"), "made-up-secret");
}
