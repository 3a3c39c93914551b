//! Just enough HTTP for the daemon's socket. In HTTP/1.0 a body simply ends with its connection, so
//! there are no chunks to decode, and a stream reads like any other reply.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    os::unix::net::UnixStream,
    time::Duration,
};

use ao_core::{Error, ErrorCode, Result};
use serde::de::DeserializeOwned;

use crate::{api, places::Places};

/// The body of a reply that succeeded.
#[derive(Debug)]
pub(super) struct Reply(pub BufReader<UnixStream>);

fn connect(places: &Places) -> Result<UnixStream> {
    places.check_socket_folder()?;
    UnixStream::connect(&places.socket).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound | io::ErrorKind::ConnectionRefused => {
            Error::new(ErrorCode::Unavailable, "the daemon is not running").hint("run `ao start`")
        }
        _ => Error::io("connect to", &places.socket, &error),
    })
}

/// A connection alone shows nothing: the socket of a daemon that was killed goes on taking them
/// until its last thread, or a child that it had just forked, lets go. Then they are hung up on.
pub(super) fn is_served(places: &Places) -> bool {
    let Ok(mut stream) = connect(places) else { return false };
    // A daemon that is at its limit answers and hangs up without reading.
    stream.write_all(b"GET /healthz HTTP/1.0\r\n\r\n").ok();
    let answer = stream
        .set_read_timeout(Some(Duration::from_secs(1)))
        .and_then(|()| stream.read_exact(&mut [0]));
    answer.err().is_none_or(|error| is_silence(&error))
}

fn is_silence(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut)
}

/// `limit` is the longest silence. A reply that is a failure becomes the error in its body.
pub(super) fn request(
    places: &Places,
    method: &str,
    target: &str,
    body: &[u8],
    limit: Option<Duration>,
) -> Result<Reply> {
    let mut stream = connect(places)?;
    stream.set_read_timeout(limit).map_err(broken)?;
    let head = format!(
        "{method} {target} HTTP/1.0\r\n{}: {}\r\ncontent-length: {}\r\n\r\n",
        api::VERSION_HEADER,
        api::version(),
        body.len()
    );
    // A daemon that refuses a request may hang up before it is all written, and its reply says why.
    stream.write_all(&[head.as_bytes(), body].concat()).ok();

    let mut reply = Reply(BufReader::new(stream));
    let status = reply.line()?;
    while !reply.line()?.is_empty() {}
    if status.split(' ').nth(1).is_some_and(|code| code.starts_with('2')) {
        return Ok(reply);
    }
    Err(reply.json().unwrap_or_else(|_| unreadable(&status)))
}

impl Reply {
    /// The next whole line, without its ending.
    pub(super) fn line(&mut self) -> Result<String> {
        let mut line = String::new();
        self.0.read_line(&mut line).map_err(broken)?;
        if !line.ends_with('\n') {
            return Err(broken(io::ErrorKind::UnexpectedEof.into()));
        }
        line.truncate(line.trim_end_matches(['\r', '\n']).len());
        Ok(line)
    }

    pub(super) fn json<T: DeserializeOwned>(mut self) -> Result<T> {
        let mut body = Vec::new();
        match self.0.read_to_end(&mut body) {
            // A hang-up on a request that was not read to its end comes as a reset.
            Err(error) if error.kind() != io::ErrorKind::ConnectionReset => Err(broken(error)),
            _ => parse(&body),
        }
    }
}

pub(super) fn parse<T: DeserializeOwned>(json: &[u8]) -> Result<T> {
    serde_json::from_slice(json).map_err(|error| {
        if error.is_eof() { broken(error.into()) } else { unreadable(&error.to_string()) }
    })
}

fn broken(error: io::Error) -> Error {
    if is_silence(&error) {
        return Error::new(ErrorCode::Unavailable, "the daemon does not answer")
            .hint("`ao status` gives its pid; agents keep running if you end it");
    }
    Error::new(ErrorCode::Unavailable, "the daemon went away before it answered")
        .hint("it may have taken the order: run `ao ls` to see how things stand")
}

fn unreadable(why: &str) -> Error {
    Error::new(ErrorCode::VersionMismatch, format!("the daemon's reply cannot be read: {why}"))
        .hint("run `ao restart`; the agents keep running")
}
