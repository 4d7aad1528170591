//! Agent tasks, with their tools in the worktree.

use super::*;

impl Estate {
    async fn agent<const N: usize>(&self, calls: [(&'static str, Value); N]) -> TaskOutcome {
        self.model.calls.lock().unwrap().extend(calls);
        let output_schema = json!({"type": "string"});
        let work = AgentWork {
            agent: Default::default(),
            memory: vec![],
            spec: AgentSpec {
                harness: None,
                name: None,
                prompt: "Do it.".into(),
                output_schema,
                model: None,
                max_turns: None,
                timeout: None,
            },
            model: "scripted".into(),
            instructions: "From the vignoble.".into(),
            inputs: json!({}),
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
    async fn an_agent_changes_files_and_its_action_runs_a_task_of_its_own(estate) {
        let outcome = estate.agent([
            ("write", json!({"path": "-new/it's", "content": "one $x\n\n"})),
            ("edit", json!({"path": "-new/it's", "old": "one", "new": "é"})),
            ("read", json!({"path": "-new/it's"})),
            ("bash", json!({"command": "echo $BABYSITTER_RUN_ID; echo err >&2; exit 2"})),
            ("push", json!({"script": "git add -A; git commit -qm work"})),
            submit(),
        ]).await;
        assert_eq!((outcome.result, outcome.usage.total()), (Ok(json!("done")), 60));
        assert_eq!(estate.told()[3..], ["é $x\n\n", "api-swe-1\nerr\n[exit code 2]", "true"]);
        let snapshot = outcome.snapshot.unwrap();
        assert!(snapshot.is_clean() && estate.kept(&snapshot, "-new/it's").await.is_some());
    }

    async fn a_tool_that_cannot_do_it_tells_the_agent(estate) {
        let outcome = estate.agent([
            ("read", json!({"path": "absent"})),
            ("read", json!({"path": "/dev/zero"})),
            ("write", json!({"path": "a/b", "content": ""})),
            ("bash", json!({"command": "a\u{0}b"})),
            ("bash", json!({"command": "sleep 600", "timeout_seconds": 1})),
            submit(),
        ]).await;
        assert!(outcome.result.is_ok());
        let told = estate.told();
        assert!(told[1..5].iter().all(|text| text.starts_with("Error: ")), "{told:?}");
        assert!(told[5].starts_with("[stopped after 1 s"), "{told:?}");
    }

    async fn the_repositorys_instructions_follow_the_vignobles_within_a_limit(estate) {
        estate.sh("echo Use tabs. >VIGNE.md; yes | head -c 900000 >AGENTS.md").await;
        estate.agent([submit()]).await;
        let first = &estate.told()[0];
        assert!(first.contains("From the vignoble.\n\n## VIGNE.md\n\nUse tabs.\n\n\n## AGENTS.md\n\ny\n"), "{first}");
        assert!(first.contains("[cut here") && first.len() < 40_000);
    }

    async fn an_agent_that_runs_out_of_time_fails_and_is_snapshotted(estate) {
        estate.task.timeout = Duration::from_millis(200);
        let outcome = estate.agent([("bash", json!({"command": "sleep 600"}))]).await;
        let error = outcome.result.unwrap_err();
        assert!(error.kind == TaskErrorKind::Failed && error.message.contains("timed out after 200ms"), "{error}");
        assert!(outcome.snapshot.is_some());
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_symlink_leads_no_tool_out_of_the_sandbox() {
    let mut estate = Estate::new(Isolation::Bubblewrap).await;
    estate.on_host("echo made-up-secret >user/key");
    estate.sh(&format!("ln -s {} VIGNE.md", estate.path("user/key").display())).await;
    let path = "VIGNE.md";
    estate.agent([("read", json!({"path": path})), ("write", json!({"path": path, "content": "x"})), submit()]).await;
    assert!(!estate.told().concat().contains("made-up-secret"));
    assert_eq!(estate.on_host("cat user/key"), "made-up-secret");
}
