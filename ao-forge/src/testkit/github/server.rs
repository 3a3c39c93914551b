//! The fake's HTTP side.

use std::{net::TcpListener, time::SystemTime};

use axum::{
    Router,
    extract::State,
    http::{HeaderMap, Method, Uri, header::AUTHORIZATION},
    response::Response,
};
use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::{Fault, Request, Shared, World};

type Reply = Response<String>;

pub(super) fn run(listeners: [TcpListener; 2], world: &Shared, stopped: oneshot::Receiver<()>) {
    crate::testkit::runtime().block_on(async {
        for listener in listeners {
            listener.set_nonblocking(true).expect("a socket that does not block");
            let listener = tokio::net::TcpListener::from_std(listener).expect("a listener");
            let app = Router::new().fallback(handle).with_state(world.clone());
            tokio::spawn(axum::serve(listener, app).into_future());
        }
        let _ = stopped.await;
    });
}

async fn handle(
    State(world): State<Shared>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: String,
) -> Reply {
    let token = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok());
    let body: Value = serde_json::from_str(&body).unwrap_or_default();
    let mut request = Request {
        method: method.to_string(),
        path: uri.path().to_owned(),
        token: token.map(|token| token.trim_start_matches("Bearer ").to_owned()),
        query: body["query"].as_str().map(String::from),
        cost: 0,
        status: 0,
        reply: None,
    };
    let mut world = world.lock();
    let reply = match world.due_fault() {
        Some(fault) => world.answer_badly(&mut request, fault),
        None => world.answer(&mut request),
    };
    request.status = reply.status().as_u16();
    request.reply = serde_json::from_str(reply.body()).ok();
    world.requests.push(request);
    reply
}

impl World {
    fn due_fault(&mut self) -> Option<Fault> {
        let (to_pass, fault) = self.fault.as_mut()?;
        let due = (*to_pass == 0).then(|| fault.clone());
        *to_pass = to_pass.saturating_sub(1);
        due
    }

    fn answer(&mut self, request: &mut Request) -> Reply {
        let parts: Vec<_> = request.path.split('/').skip(1).collect();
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
            (["api", "v3", "repos", _, _, "actions", "jobs", job, "logs"], _)
                if log(job).is_some() =>
            {
                let link = format!("http://{}/store/{job}", self.store_address);
                reply(302, &[("location", link)], String::new())
            }
            _ => error(404, "Not Found"),
        }
    }

    fn answer_badly(&mut self, request: &mut Request, fault: Fault) -> Reply {
        match fault {
            Fault::Status(status) => error(status, &format!("Failed for {:?}", request.token)),
            Fault::RetryAfter(seconds) => {
                let body = json!({ "message": "You have exceeded a secondary rate limit" });
                reply(403, &[("retry-after", seconds.to_string())], body.to_string())
            }
            Fault::RateLimit(seconds) => {
                let reset = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() + seconds;
                let headers = [("x-ratelimit-remaining", "0".into()), ("x-ratelimit-reset", reset.to_string())];
                let limit = json!({ "type": "RATE_LIMITED", "message": "API rate limit exceeded" });
                reply(200, &headers, json!({ "errors": [limit] }).to_string())
            }
            Fault::NotJson => reply(200, &[], "<html>Sign in to continue</html>".into()),
            Fault::CutOff => self.answer(request).map(|body| body.chars().take(body.len() / 2).collect()),
            Fault::Partial => self.answer(request).map(|body| {
                let mut answer: Value = serde_json::from_str(&body).unwrap_or_default();
                let path = ["node", "a0", "statusCheckRollup"];
                answer["errors"] = json!([{ "type": "FORBIDDEN", "path": path, "message": "Resource not accessible" }]);
                answer.to_string()
            }),
            Fault::Huge(size) => reply(200, &[], "x".repeat(size)),
            Fault::Redirect(url) => reply(307, &[("location", url)], String::new()),
        }
    }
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
