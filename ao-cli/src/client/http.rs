//! Blocking HTTP requests to the daemon's socket, one connection each.

use std::io;
use std::os::unix::net::UnixStream;
use std::sync::LazyLock;
use std::time::Duration;

use ao_core::{Error, ErrorCode, Result};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::client::conn::http1;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use serde::de::DeserializeOwned;
use tokio::runtime::{Builder, Runtime};

use crate::api;
use crate::system::paths::Paths;

/// The body of a reply that succeeded.
#[derive(Debug)]
pub(super) struct Reply(Incoming);

/// Whether a daemon answers on the socket, or is frozen. A connection alone does not show that:
/// the socket of a daemon that was killed accepts them until its last thread has gone.
pub(super) fn is_served(paths: &Paths) -> bool {
    let answer =
        || block_on(Some(Duration::from_secs(1)), send(paths, "GET", "/healthz", "".into()));
    paths.check_socket_folder().is_ok()
        && answer().err().is_none_or(|error| error.kind() == io::ErrorKind::TimedOut)
}

/// A reply with a failure status becomes the error in its body.
pub(super) fn request(
    paths: &Paths,
    (method, target): (&str, &str),
    body: String,
    timeout: Option<Duration>,
) -> Result<Reply> {
    paths.check_socket_folder()?;
    let response = block_on(timeout, send(paths, method, target, body)).map_err(|error| {
        match explain(error) {
            Error { code: ErrorCode::Unavailable, .. } if paths.is_bridged() => {
                Error::new(ErrorCode::Unavailable, "the link to this session's daemon is down")
                    .hint("try again later")
            }
            error => error,
        }
    })?;
    let (is_success, reply) = (response.status().is_success(), Reply(response.into_body()));
    if is_success { Ok(reply) } else { Err(reply.json(timeout)?) }
}

impl Reply {
    pub(super) fn json<T: DeserializeOwned>(self, timeout: Option<Duration>) -> Result<T> {
        let body = block_on(timeout, async { self.0.collect().await.map_err(io::Error::other) });
        parse(&body.map_err(explain)?.to_bytes())
    }

    /// The next part of a stream. The stream's end is an error.
    pub(super) fn chunk(&mut self) -> Result<Vec<u8>> {
        let frame = async { self.0.frame().await.and_then(|frame| frame.ok()?.into_data().ok()) };
        let data = block_on(None, async { frame.await.ok_or(io::ErrorKind::UnexpectedEof.into()) });
        data.map(Vec::from).map_err(explain)
    }
}

pub(super) fn parse<T: DeserializeOwned>(json: &[u8]) -> Result<T> {
    serde_json::from_slice(json).map_err(|error| {
        Error::new(ErrorCode::VersionMismatch, format!("the daemon's reply is unreadable: {error}"))
            .hint("run `ao restart`; the agents keep running")
    })
}

async fn send(
    paths: &Paths,
    method: &str,
    uri: &str,
    body: String,
) -> io::Result<Response<Incoming>> {
    // Only a blocking connect waits for room in a busy socket's queue.
    let stream = UnixStream::connect(&paths.socket)?;
    stream.set_nonblocking(true)?;
    let stream = TokioIo::new(tokio::net::UnixStream::from_std(stream)?);
    let (mut sender, connection) = http1::handshake(stream).await.map_err(io::Error::other)?;
    tokio::spawn(connection);
    let request = Request::builder().method(method).uri(uri).header("host", "ao");
    // An agent in a sandbox keeps its `ao` across an upgrade, and cannot replace the daemon.
    let request = if paths.is_bridged() {
        request
    } else {
        request.header(api::VERSION_HEADER, api::version())
    };
    let request = request.body(body);
    sender.send_request(request.map_err(io::Error::other)?).await.map_err(io::Error::other)
}

fn block_on<T>(
    timeout: Option<Duration>,
    work: impl Future<Output = io::Result<T>>,
) -> io::Result<T> {
    // It starts no thread: the threads that call it take turns to drive it.
    static RUNTIME: LazyLock<io::Result<Runtime>> =
        LazyLock::new(|| Builder::new_current_thread().enable_all().build());
    let runtime = RUNTIME.as_ref().map_err(|error| io::Error::from(error.kind()))?;
    runtime.block_on(async { tokio::time::timeout(timeout.unwrap_or(Duration::MAX), work).await? })
}

fn explain(error: io::Error) -> Error {
    use io::ErrorKind::*;
    let (message, hint) = match error.kind() {
        NotFound | ConnectionRefused => ("the daemon is not running", "run `ao start`"),
        TimedOut => (
            "the daemon does not answer",
            "`ao status` gives its pid; agents keep running if you end it",
        ),
        Other | UnexpectedEof => (
            "the daemon went away before it answered",
            "it may have taken the order: run `ao ls` to see how things stand",
        ),
        _ => return Error::io("connect to", "the daemon's socket".as_ref(), &error),
    };
    Error::new(ErrorCode::Unavailable, message).hint(hint)
}
