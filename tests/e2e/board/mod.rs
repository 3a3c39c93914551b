//! The loopback port, and the board's page on it.

mod access;
mod fleet;
pub(crate) mod page;
mod port;
mod schema;
mod streams;
mod terminal;

use std::{
    env,
    io::{Read, Write},
    net::TcpStream,
    path::{Path, PathBuf},
};

use ao_tests::{Call, Lab, PATIENCE, Value};

/// What `ao board` gives.
#[derive(Debug, PartialEq)]
struct Port {
    address: String,
    token: String,
}

struct Reply {
    status: u16,
    /// In lower case.
    head: String,
    body: String,
}

impl Port {
    fn open(lab: &Lab) -> Self {
        Self::with_ticket(lab).0
    }

    fn with_ticket(lab: &Lab) -> (Self, String) {
        let board = lab.ao(["board", "--no-open"]).json();
        let text = |field: &str| board[field].as_str().unwrap().to_owned();
        let address = text("url").strip_prefix("http://").unwrap().to_owned();
        (Self { address, token: text("token") }, text("link").split_once('=').unwrap().1.into())
    }

    fn host(&self) -> String {
        format!("Host: {}", self.address)
    }

    fn bearer(&self) -> String {
        format!("Authorization: Bearer {}", self.token)
    }

    /// Sends `request`, such as `GET /`, with exactly these headers.
    fn send(&self, request: &str, headers: &[&str], body: &str) -> TcpStream {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let headers: String = headers.iter().map(|line| format!("{line}\r\n")).collect();
        let length = body.len();
        let whole =
            format!("{request} HTTP/1.0\r\n{headers}content-length: {length}\r\n\r\n{body}");
        // A server may refuse a request, and hang up, before it has read all of it.
        stream.write_all(whole.as_bytes()).ok();
        stream
    }

    fn ask(&self, request: &str, headers: &[&str], body: &str) -> Reply {
        let mut reply = Vec::new();
        self.send(request, headers, body).read_to_end(&mut reply).ok();
        let reply = String::from_utf8_lossy(&reply);
        let (head, body) = reply.split_once("\r\n\r\n").expect("the daemon gave no reply");
        let status = head.split(' ').nth(1).unwrap().parse().unwrap();
        Reply { status, head: head.to_lowercase(), body: body.to_owned() }
    }

    /// As a client that is in order.
    fn call(&self, request: &str, body: &str) -> Reply {
        self.ask(request, &[&self.host(), &self.bearer()], body)
    }

    /// Each path of the OpenAPI document, with its methods.
    fn routes(&self) -> Vec<(String, Vec<String>)> {
        let document = self.call("GET /api/v1/openapi.json", "").json();
        let methods =
            |of: &Value| of.as_object().unwrap().keys().map(|it| it.to_uppercase()).collect();
        let paths = document["paths"].as_object().unwrap();
        paths.iter().map(|(path, operations)| (path.clone(), methods(operations))).collect()
    }
}

impl Reply {
    #[track_caller]
    fn json(&self) -> Value {
        self.body.parse().unwrap_or_else(|_| panic!("no JSON:\n{}\n\n{}", self.head, self.body))
    }
}

fn in_repo(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(path)
}

/// Passes on something that `tests/board/install` provides, or says that the test is skipped.
fn installed(tool: Option<PathBuf>) -> Option<PathBuf> {
    let tool = tool.filter(|tool| tool.exists());
    ao_tests::needs("`tests/board/install` to have run", tool.is_some());
    tool
}

/// Expects success of a tool that keeps its own time, and may take longer than any one wait.
#[track_caller]
pub(crate) fn see_through(tool: &Call) -> String {
    let ran = tool.to_command().output().unwrap();
    let printed = String::from_utf8_lossy(&[ran.stdout, ran.stderr].concat()).into_owned();
    assert!(ran.status.success(), "{printed}");
    printed
}
