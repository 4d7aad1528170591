//! What the pages and the metrics make of states that take long to bring about.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use jiff::Timestamp;
use pinard_types::{ActionError, Control, EventPage, RunStatus, Status, action::Action};
use pinard_web::ControlServer;
use serde_json::{Value, json};

use super::{Visitor, code, text};

/// A daemon in which nothing ever happens.
struct Still(Status);

#[async_trait]
impl Control for Still {
    async fn status(&self) -> Result<Status, ActionError> {
        Ok(self.0.clone())
    }

    async fn events(&self, cursor: u64, _: Duration) -> Result<EventPage, ActionError> {
        Ok(EventPage { events: vec![], cursor })
    }

    async fn act(&self, action: Action) -> Result<Value, ActionError> {
        Ok(match action {
            Action::GetOverview(_) => {
                let days = json!([{"day": "2026-01-05", "by_vigne": {"api": 1500, "web": 500}}]);
                let sum = |run: &RunStatus| {
                    json!({"project": run.project, "parcelle": run.parcelle, "state": run.state, "is_merged": false,
                        "runs": 1, "tokens": run.tokens, "cost": run.cost})
                };
                let totals: Value = self.0.runs.iter().map(sum).collect();
                json!({"status": self.0, "ended": [], "matching": 0, "totals": totals, "days": days})
            }
            Action::GetEvents(_) => json!({"events": []}),
            Action::Inspect(_) => json!({"status": self.0.runs[0], "steps": []}),
            _ => json!({}),
        })
    }
}

/// Also gives the token for the metrics.
async fn visit(runs: Vec<RunStatus>, status: Value) -> (Visitor, String) {
    let usual = json!({
        "vignoble": "cellar", "daemon": true, "problems": [], "paused": false, "tokens_today": 0, "runs": runs, "issues": [],
    });
    let server = ControlServer::bind().await.unwrap();
    let address = server.address().clone();
    tokio::spawn(server.serve(Arc::new(Still(serde_json::from_value(merged(usual, status)).unwrap()))));
    (Visitor::with(&address.dashboard_link()), address.tokens.metrics)
}

fn run(number: u64, fields: Value) -> RunStatus {
    let usual = json!({
        "id": format!("api-swe-{number}"), "state": "waiting", "project": "api", "parcelle": "api", "process": "swe",
        "issue": number, "title": format!("Task {number}."), "started_at": Timestamp::now(), "branch": "b", "tokens": 10,
    });
    serde_json::from_value(merged(usual, fields)).unwrap()
}

fn merged(mut usual: Value, fields: Value) -> Value {
    usual.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    usual
}

#[tokio::test]
async fn what_needs_a_person_is_listed_and_counted_in_the_metrics() {
    let tripped = json!({"state": "stopped", "mr": 4, "ending": "its pipeline kept failing"});
    let runs = vec![
        run(1, json!({"mr": 1, "waiting_for": "an approval"})),
        run(2, json!({"mr": 2, "waiting_for": "the pipeline"})),
        run(3, json!({"state": "failed", "gate": {"question": "It failed", "options": ["Retry", "Abort"]}})),
        run(4, tripped.clone()),
        run(5, merged(tripped, json!({"started_at": Timestamp::now() - Duration::from_secs(60)}))),
        run(6, json!({"issue": 5, "state": "running"})),
    ];
    let need = |kind, run: Option<&str>| json!({"kind": kind, "message": "Look", "run": run});
    let needs = [
        ("problem", None),
        ("budget", None),
        ("failure", Some("api-swe-3")),
        ("breaker", Some("api-swe-4")),
        ("review", Some("api-swe-1")),
    ];
    let status = json!({"problems": ["GitLab: no answer"], "tokens_today": 70, "needs": needs.map(|(kind, run)| need(kind, run))});
    let (visitor, metrics_token) = visit(runs, status).await;

    let page = visitor.view("/").await;
    let kinds: Vec<_> = page.split("class=\"need ").skip(1).map(|rest| rest.split('"').next().unwrap()).collect();
    assert_eq!(kinds, ["problem", "budget", "failure", "breaker", "review"]);
    assert!(page.contains("2026-01-05, api: 1500 tokens"), "{page}");

    let metrics = text(visitor.get("/metrics").bearer_auth(metrics_token)).await;
    for line in [
        "# TYPE pinard_runs gauge",
        r#"pinard_runs{state="waiting",vigne="api"} 2"#,
        r#"pinard_runs{state="completed",vigne="api"} 0"#,
        r#"pinard_run_tokens{vigne="api"} 60"#,
        r#"pinard_needs_person{kind="breaker"} 1"#,
        "pinard_tokens_today 70",
    ] {
        assert!(metrics.lines().any(|it| it == line), "{line} is missing from:\n{metrics}");
    }
    assert_eq!(text(visitor.get("/healthz")).await, r#"{"status":"degraded"}"#);
}

#[tokio::test]
async fn a_thousand_runs_come_a_page_at_a_time_and_can_be_filtered() {
    let runs = (1..=1000).map(|number| run(number, json!({"mr": number, "waiting_for": "an approval"})));
    let needs = vec![json!({"kind": "review", "message": "Look"}); 1000];
    let (visitor, _) = visit(runs.collect(), json!({"needs": needs})).await;
    let rows = async |path| visitor.view(path).await.matches("class=\"run\"").count();
    let page = visitor.view("/").await;
    assert!(page.len() < 60_000 && page.contains("Show all 1000") && page.contains("Page 1 of 20"), "{page}");
    assert_eq!([rows("/").await, rows("/?page=99").await, rows("/?q=TASK+777.").await], [50, 50, 1]);
}

#[tokio::test]
async fn only_web_addresses_become_links() {
    let urls = json!({"mr": 1, "mr_url": " JavaScript:alert(1)", "issue_url": "https://gitlab.example/1"});
    let (visitor, _) = visit(vec![run(1, urls)], json!({})).await;
    let page = visitor.view("/runs/api-swe-1").await;
    assert!(page.contains("href=\"https://gitlab.example/1\"") && !page.contains("alert(1)"), "{page}");
}

#[tokio::test]
async fn an_answer_to_another_question_than_the_open_one_is_refused() {
    let needs = json!({"needs": [{"kind": "gate", "message": "Ship?", "run": "api-swe-1"}]});
    let (visitor, _) = visit(vec![run(1, json!({"gate": {"question": "Ship?", "options": ["Yes"]}}))], needs).await;
    let page = visitor.view("/").await;
    let shown = page.split("name=\"gate\" value=\"").nth(1).unwrap().split('"').next().unwrap();
    for (gate, expected) in [("an-older-one", 409), (shown, 200)] {
        let answer = visitor.post("/act/answer_breakpoint", json!({"run": "api-swe-1", "option": "Yes", "gate": gate}));
        assert_eq!(code(answer.bearer_auth(&visitor.token)).await, expected);
    }
}

#[tokio::test]
async fn the_workers_are_listed_with_their_runs_and_a_run_names_its_worker() {
    let worker = json!({"id": "x", "name": "<b>cellar", "labels": ["gpu"], "slots": 3, "runs": ["api-swe-1"]});
    let (visitor, _) = visit(vec![run(1, json!({"worker": "<b>cellar"}))], json!({"workers": [worker]})).await;
    let page = visitor.view("/").await;
    let panel = page.split("id=\"workers\"").nth(1).unwrap().split("</section>").next().unwrap();
    for part in ["&lt;b&gt;cellar", "3 slot(s) · gpu", "href=\"/runs/api-swe-1\""] {
        assert!(panel.contains(part), "{panel}");
    }
    assert!(visitor.view("/runs/api-swe-1").await.contains("<dt>Worker</dt><dd>&lt;b&gt;cellar</dd>"));
}
