//! Plays an Actions runner, which reports a result and a log for each job and runs nothing.

use ao_core::testkit::eventually;
use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};

use super::users::GiteaRepo;

/// The runner of one repo's jobs that have `runs-on: tests`.
#[derive(Debug)]
pub struct GiteaRunner {
    repo: GiteaRepo,
    credentials: Value,
}

impl GiteaRunner {
    /// Registers one. The repo's user must be its admin.
    pub fn register(repo: &GiteaRepo) -> Self {
        let token = repo.api("POST", "/actions/runners/registration-token", Value::Null);
        let mut runner = Self { repo: repo.clone(), credentials: Value::Null };
        let request = json!({ "name": "tests", "token": token["token"], "labels": ["tests"] });
        runner.credentials = runner.call("Register", &request)["runner"].take();
        runner
    }

    /// Waits for a job. Returns its id, and the text of its workflow.
    pub fn take_job(&self) -> (Value, String) {
        let mut task = eventually("there was a job", || {
            Some(self.call("FetchTask", &json!({}))["task"].take()).filter(|task| !task.is_null())
        });
        let workflow = STANDARD.decode(task["workflowPayload"].as_str().unwrap_or_default());
        (task["id"].take(), String::from_utf8_lossy(&workflow.expect("base64")).into_owned())
    }

    /// Ends a job with `SUCCESS` or `FAILURE`.
    pub fn finish(&self, job: &Value, result: &str, log: &str) {
        let time = "2026-01-01T00:00:00Z";
        let rows: Vec<_> =
            log.lines().map(|line| json!({ "time": time, "content": line })).collect();
        self.call("UpdateLog", &json!({ "taskId": job, "rows": rows, "noMore": true }));
        let state = json!({ "id": job, "result": format!("RESULT_{result}"), "stoppedAt": time });
        self.call("UpdateTask", &json!({ "state": state }));
    }

    fn call(&self, method: &str, body: &Value) -> Value {
        let credential = |name: &str| self.credentials[name].as_str().unwrap_or_default();
        let (status, reply) = self.repo.user.send(|client, root| {
            client
                .post(format!("{root}/../actions/runner.v1.RunnerService/{method}"))
                .header("x-runner-uuid", credential("uuid"))
                .header("x-runner-token", credential("token"))
                .json(body)
        });
        assert_eq!(status, 200, "{method}: {reply}");
        reply
    }
}
