//! A session's terminal, opened as the board's page opens it.

use std::net::TcpStream;

use serde_json::json;
use tungstenite::{Message, WebSocket, client::IntoClientRequest};

use crate::{Lab, PATIENCE};

/// The page's end of the WebSocket.
#[derive(Debug)]
pub struct PageSocket(WebSocket<TcpStream>);

impl Lab {
    /// Turns the port on, and opens a terminal of 100 by 30 cells through it.
    #[track_caller]
    pub fn page_socket(&self, session: &str) -> PageSocket {
        let url = self.ao(["board", "--no-open"]).json()["url"].as_str().unwrap().to_owned();
        let (address, token) =
            (&url["http://".len()..], self.read(self.home().join("daemon/board-token")));
        let mut request = format!("ws://{address}/terminal/{session}?columns=100&rows=30")
            .into_client_request()
            .unwrap();
        request.headers_mut().insert("origin", url.parse().unwrap());
        request.headers_mut().insert(
            "sec-websocket-protocol",
            format!("ao, token.{}", token.trim()).parse().unwrap(),
        );
        let stream = TcpStream::connect(address).unwrap();
        stream.set_nodelay(true).and(stream.set_read_timeout(Some(PATIENCE))).unwrap();
        PageSocket(tungstenite::client(request, stream).unwrap().0)
    }
}

impl PageSocket {
    /// Types keys.
    pub fn press(&mut self, keys: &str) -> &mut Self {
        self.0.send(Message::binary(keys.to_owned())).unwrap();
        self
    }

    /// Reads until `wanted` has been shown, or the socket has closed. Says which.
    pub fn shows(&mut self, wanted: &str) -> bool {
        let mut shown = Vec::new();
        while !String::from_utf8_lossy(&shown).contains(wanted) {
            match self.0.read() {
                Ok(message) => {
                    self.0.send(Message::text(json!({"drawn": message.len()}).to_string())).ok();
                    shown.extend(message.into_data());
                }
                Err(tungstenite::Error::Io(error))
                    if error.kind() == std::io::ErrorKind::WouldBlock =>
                {
                    panic!("{wanted:?} was not shown in {}", String::from_utf8_lossy(&shown))
                }
                Err(_) => return false,
            }
        }
        true
    }
}
