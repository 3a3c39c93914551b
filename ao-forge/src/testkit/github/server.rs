//! The fake's HTTP server: its routes and its faults.

use std::{collections::BTreeMap, net::TcpListener, time::SystemTime};

use axum::{
    Router, extract,
    http::{HeaderMap, Method, Uri, header::AUTHORIZATION},
    response::Response,
};
use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::{
    graphql::NOT_ACCESSIBLE,
    repos::summary,
    state::{Fault, Request, Shared, State},
};

type Reply = Response<String>;

pub(super) fn run(listeners: [TcpListener; 2], state: &Shared, stopped: oneshot::Receiver<()>) {
    crate::testkit::runtime().block_on(async {
        for listener in listeners {
            listener.set_nonblocking(true).expect("a socket that does not block");
            let listener = tokio::net::TcpListener::from_std(listener).expect("a listener");
            let app = Router::new().fallback(handle).with_state(state.clone());
            tokio::spawn(axum::serve(listener, app).into_future());
        }
        let _ = stopped.await;
    });
}

async fn handle(
    extract::State(state): extract::State<Shared>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: String,
) -> Reply {
    let token = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok());
    let body: Value = serde_json::from_str(&body).unwrap_or_default();
    let mut request = Request {
        method: method.to_string(),
        path: uri.to_string(),
        token: token.map(|token| token.trim_start_matches("Bearer ").to_owned()),
        query: body["query"].as_str().map(String::from),
        cost: 0,
        status: 0,
        reply: None,
    };
    let mut state = state.lock();
    let reply = match state.due_fault() {
        Some(fault) => state.answer_badly(&mut request, fault),
        None => state.answer(&mut request),
    };
    request.status = reply.status().as_u16();
    request.reply = serde_json::from_str(reply.body()).ok();
    state.requests.push(request);
    reply
}

impl State {
    fn due_fault(&mut self) -> Option<Fault> {
        let (to_pass, fault) = self.fault.as_mut()?;
        let due = (*to_pass == 0).then(|| fault.clone());
        *to_pass = to_pass.saturating_sub(1);
        due
    }

    fn answer(&mut self, request: &mut Request) -> Reply {
        let (path, parameters) = request.path.split_once('?').unwrap_or((&request.path, ""));
        let parts: Vec<_> = path.split('/').skip(1).collect();
        let log = |job: &str| self.logs.get(&job.parse().ok()?).cloned();
        match (parts.as_slice(), &request.query) {
            (["store", job], _) => {
                log(job).map_or_else(|| error(404, "Not Found"), |log| reply(200, &[], log))
            }
            _ if request.token.as_ref() != Some(&self.token) => {
                // GitHub does not quote the token, but some servers do.
                error(401, &format!("Bad credentials: {:?}", request.token))
            }
            (["api", "graphql"], Some(query)) => {
                let (answer, cost) = self.graph.execute(query);
                request.cost = cost;
                reply(200, &[], answer.to_string())
            }
            (["api", "v3", ..], _) if self.graph.forbidden.contains(&"workflowRun") => {
                error(403, NOT_ACCESSIBLE)
            }
            (["api", "v3", "repos", _, _, "actions", "runs"], _) => {
                let head = parameters.split('&').find_map(|it| it.strip_prefix("head_sha="));
                let run = |(id, jobs): (u64, Vec<Value>)| {
                    let run = &jobs[0]["checkSuite"]["workflowRun"];
                    let is_over = jobs.iter().all(|job| !job["conclusion"].is_null());
                    json!({
                        "id": id, "name": run["workflow"]["name"], "event": run["event"],
                        "workflow_id": run["workflow"]["databaseId"], "html_url": jobs[0]["detailsUrl"],
                        "conclusion": is_over.then(|| summary(&jobs).to_lowercase()),
                    })
                };
                page("workflow_runs", self.workflow_runs(head).into_iter().map(run).collect())
            }
            (["api", "v3", "repos", _, _, "actions", "runs", run, "jobs"], _) => {
                let job = |job: Value| {
                    json!({
                        "id": job["databaseId"], "name": job["name"], "html_url": job["detailsUrl"],
                        "conclusion": job["conclusion"].as_str().map(str::to_lowercase),
                    })
                };
                let jobs = self.workflow_runs(None).remove(&run.parse().unwrap_or_default());
                page("jobs", jobs.into_iter().flatten().map(job).collect())
            }
            (["api", "v3", "repos", _, _, "actions", "jobs", job, "logs"], _)
                if log(job).is_some() =>
            {
                let link = format!("http://{}/store/{job}", self.store_address);
                reply(302, &[("location", link)], String::new())
            }
            _ => error(404, "Not Found"),
        }
    }

    /// The check runs of each workflow run, for one commit or for all.
    fn workflow_runs(&self, head: Option<&str>) -> BTreeMap<u64, Vec<Value>> {
        let mut runs: BTreeMap<_, Vec<_>> = BTreeMap::new();
        let rollups = self
            .graph
            .objects
            .values()
            .filter(|it| head.is_none_or(|head| it["commit"]["oid"] == head));
        for check in rollups.filter_map(|rollup| rollup["contexts"].as_array()).flatten() {
            let suite = &check["checkSuite"];
            if let Some(id) =
                suite["databaseId"].as_u64().filter(|_| !suite["workflowRun"].is_null())
            {
                runs.entry(id).or_default().push(check.clone());
            }
        }
        runs
    }

    fn answer_badly(&mut self, request: &mut Request, fault: Fault) -> Reply {
        match fault {
            Fault::Status(status) => error(status, &format!("Failed for {:?}", request.token)),
            Fault::RetryAfter(seconds) => {
                let body = json!({ "message": "You have exceeded a secondary rate limit" });
                reply(403, &[("retry-after", seconds.to_string())], body.to_string())
            }
            Fault::RateLimit(seconds) => {
                let limit = json!({ "type": "RATE_LIMITED", "message": "API rate limit exceeded" });
                reply(200, &used_up(seconds), json!({ "errors": [limit] }).to_string())
            }
            Fault::RestRateLimit(_) if request.query.is_some() => self.answer(request),
            Fault::RestRateLimit(seconds) => {
                let body = json!({ "message": "API rate limit exceeded" });
                reply(403, &used_up(seconds), body.to_string())
            }
            Fault::UnknownField => {
                let message = "Field 'statusCheckRollup' doesn't exist on type 'PullRequest'";
                let error = json!({ "message": message, "extensions": { "code": "undefinedField" } });
                reply(200, &[], json!({ "errors": [error] }).to_string())
            }
            Fault::NotJson => reply(200, &[], "<html>Sign in to continue</html>".into()),
            Fault::CutOff => self.answer(request).map(|body| body.chars().take(body.len() / 2).collect()),
            Fault::Partial => self.answer(request).map(|body| {
                let mut answer: Value = serde_json::from_str(&body).unwrap_or_default();
                let path = ["node", "a0", "reviewThreads"];
                answer["errors"] = json!([{ "type": "FORBIDDEN", "path": path, "message": "Resource not accessible" }]);
                answer.to_string()
            }),
            Fault::Huge(size) => reply(200, &[], "x".repeat(size)),
            Fault::Redirect(url) => reply(307, &[("location", url)], String::new()),
        }
    }
}

fn used_up(seconds: u64) -> [(&'static str, String); 2] {
    let reset = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() + seconds;
    [("x-ratelimit-remaining", "0".into()), ("x-ratelimit-reset", reset.to_string())]
}

fn page(field: &str, items: Vec<Value>) -> Reply {
    reply(200, &[], json!({ "total_count": items.len(), field: items }).to_string())
}

fn error(status: u16, message: &str) -> Reply {
    reply(status, &[], json!({ "message": message }).to_string())
}

fn reply(status: u16, headers: &[(&str, String)], body: String) -> Reply {
    let start = Response::builder().status(status);
    let with_headers =
        headers.iter().fold(start, |reply, (name, value)| reply.header(*name, value));
    with_headers.body(body).expect("a valid status and headers")
}
