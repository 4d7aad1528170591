//! A runner of Gitea Actions that knows only `run` steps. It speaks the runners' own protocol, so the statuses and the
//! logs are Gitea's.

use std::{path::PathBuf, process::Stdio, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use tokio::process::Command;

use super::server::Server;
use crate::world::forge::ALICE;

const BETWEEN_FETCHES: Duration = Duration::from_millis(250);

pub struct Runner {
    service: String,
    http: reqwest::Client,
    /// What the registration gave.
    identity: Value,
    repositories: PathBuf,
}

impl Runner {
    /// One for all repositories of an organisation.
    pub async fn register(server: &Server, organisation: &str) -> Self {
        let route = format!("orgs/{organisation}/actions/runners/registration-token");
        let token = server.api(ALICE, "POST", &route, Value::Null).await["token"].take();
        let service = format!("{}/api/actions/runner.v1.RunnerService", server.url);
        let runner =
            Self { service, http: server.http.clone(), identity: Value::Null, repositories: server.repositories() };
        let registration = json!({"name": "runner", "token": token, "version": "1", "labels": ["sh"]});
        Self { identity: runner.call("Register", registration).await["runner"].take(), ..runner }
    }

    pub async fn serve(self) {
        loop {
            match self.call("FetchTask", json!({"tasksVersion": 0})).await["task"].take() {
                Value::Null => tokio::time::sleep(BETWEEN_FETCHES).await,
                task => self.carry_out(&task).await,
            }
        }
    }

    async fn carry_out(&self, task: &Value) {
        let [repository, sha, job] = ["repository", "sha", "job"].map(|key| task["context"][key].as_str().unwrap());
        let workflow = BASE64_STANDARD.decode(task["workflowPayload"].as_str().unwrap()).unwrap();
        let workflow: Value = serde_saphyr::from_slice(&workflow).unwrap();
        let steps = workflow["jobs"][job]["steps"].as_array().unwrap().iter().map(|step| step["run"].as_str().unwrap());
        let script: String =
            steps.map(|run| format!("echo '::group::Run {run}'; echo ::endgroup::; {run}\n")).collect();

        let (folder, mut shell) = (tempfile::tempdir().unwrap(), Command::new("sh"));
        shell.args(["-ec", &format!("exec 2>&1; git archive {sha} | tar x\n{script}")]).current_dir(&folder);
        shell.env_clear().env("PATH", std::env::var("PATH").unwrap()).stdin(Stdio::null());
        let ran = shell.env("GIT_DIR", self.repositories.join(format!("{repository}.git"))).output().await.unwrap();

        let (now, log) = (jiff::Timestamp::now(), String::from_utf8(ran.stdout).unwrap());
        let rows: Value = log.lines().map(|line| json!({"time": now, "content": line})).collect();
        self.call("UpdateLog", json!({"taskId": task["id"], "index": 0, "rows": rows, "noMore": true})).await;
        let result = if ran.status.success() { "RESULT_SUCCESS" } else { "RESULT_FAILURE" };
        self.call("UpdateTask", json!({"state": {"id": task["id"], "result": result, "stoppedAt": now}})).await;
    }

    async fn call(&self, method: &str, body: Value) -> Value {
        let mut request = self.http.post(format!("{}/{method}", self.service)).json(&body);
        for key in ["uuid", "token"] {
            request = request.header(format!("x-runner-{key}"), self.identity[key].as_str().unwrap_or_default());
        }
        request.send().await.unwrap().json().await.unwrap()
    }
}
