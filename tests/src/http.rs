//! Calling the daemon's API as a program other than `ao` would.

use std::{
    io::{Read, Write},
    os::unix::net::UnixStream,
};

use serde_json::Value;

use crate::{Lab, PATIENCE};

impl Lab {
    /// One request on the daemon's socket: its status and its JSON. A null `body` sends none.
    #[track_caller]
    pub fn http(&self, method: &str, target: &str, body: &Value) -> (u16, Value) {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        let mut reply = Vec::new();
        // A reset after the reply is how a server refuses a body that it has not read.
        self.request(method, target, &[], body.as_bytes()).read_to_end(&mut reply).ok();
        let reply = String::from_utf8_lossy(&reply);
        let (head, json) = reply.split_once("\r\n\r\n").expect("the daemon gave no reply");
        (head.split(' ').nth(1).unwrap().parse().unwrap(), serde_json::from_str(json).unwrap())
    }

    /// Sends a request with these header lines. The reply is not chunked, and ends with the
    /// connection.
    #[track_caller]
    pub fn request(&self, method: &str, target: &str, headers: &[&str], body: &[u8]) -> UnixStream {
        let usual = Some(self.home().join("daemon/socket")).filter(|socket| socket.exists());
        let socket = usual.unwrap_or_else(|| self.status()["socket"].as_str().unwrap().into());
        let mut stream = UnixStream::connect(socket).expect("the daemon is not running");
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let headers: String = headers.iter().map(|line| format!("{line}\r\n")).collect();
        let length = body.len();
        write!(stream, "{method} {target} HTTP/1.0\r\n{headers}content-length: {length}\r\n\r\n")
            .and_then(|()| stream.write_all(body))
            .ok();
        stream
    }
}
