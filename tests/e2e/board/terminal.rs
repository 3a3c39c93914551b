//! The WebSocket that carries a session's terminal.

use ao_tests::{Lab, Value, eventually};

use super::Port;
use crate::{agents::puppet_lab, assert_has, lab};

const SHELL: &str = r#"while read -r line; do eval "$line"; done"#;

fn size(lab: &Lab, id: &str) -> String {
    lab.tmux(&["display-message", "-p", "-t", &format!("={id}:"), "#{pane_width}x#{pane_height}"])
        .ok()
}

#[test]
fn it_needs_the_pages_token_and_origin_and_closes_with_the_port() {
    let lab = lab();
    let (id, port) = (lab.spawn(SHELL), Port::open(&lab));
    let (own, page) =
        (format!("Origin: http://{}", port.address), lab.read("data/daemon/board-token"));
    let status = |origin: &str, token: &str| {
        let request = format!(
            "GET /terminal/{id}?columns=80&rows=24 HTTP/1.1\r\n{}\r\n{origin}\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\
             Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\nSec-WebSocket-Protocol: ao, token.{}\r\n\r\n",
            port.host(),
            token.trim()
        );
        let (mut stream, mut line) =
            (std::net::TcpStream::connect(&port.address).unwrap(), [0; 12]);
        std::io::Write::write_all(&mut stream, request.as_bytes()).unwrap();
        std::io::Read::read_exact(&mut stream, &mut line).unwrap();
        String::from_utf8_lossy(&line[9..]).into_owned()
    };
    assert_eq!(status(&own, &page), "101");
    assert_eq!(status(&own, "guess"), "401");
    assert_eq!(status(&own, &port.token), "403");
    assert_eq!(status("Origin: http://127.0.0.1:1", &page), "403");
    assert_eq!(status("Accept: */*", &page), "403");

    let mut socket = lab.page_socket(&id);
    assert!(socket.shows("Ctrl-q"));
    lab.ao(["board", "--off"]).ok();
    assert!(!socket.shows("anything more"));
    eventually("its tmux client had gone", || lab.tmux(&["list-clients"]).ok().is_empty());
    lab.ao(["kill", &id]).ok();
    assert!(lab.page_socket(&id).shows("is terminated, so it has no terminal"));
}

#[test]
fn keys_that_are_typed_while_tmux_starts_are_shown_only_once_they_have_arrived() {
    let lab = lab();
    let tmux = lab.sh("command -v tmux").ok();
    let slow = format!(r#"case "$*" in *attach-session*) sleep 0.5 ;; esac; exec {tmux} "$@""#);
    lab.program("tmux", &slow);
    lab.ao(["restart"]).ok();
    let id = lab.spawn(SHELL);
    assert!(lab.page_socket(&id).press("echo $((6 * 8))th\r").shows("8))th"));
    // The page has gone by now.
    lab.await_output(&id, "48th");
}

#[test]
fn it_sizes_a_session_only_if_no_person_is_attached_to_that() {
    let lab = lab();
    let [attached, other] = [(); 2].map(|()| lab.spawn(SHELL));
    let mut person = lab.ao(["attach", &attached]).terminal_of(120, 41);
    person.expect("Ctrl-q");
    let mut sockets = [&attached, &other].map(|id| lab.page_socket(id));
    for socket in &mut sockets {
        assert!(socket.shows("Ctrl-q") && socket.press("echo $((6 * 7))nd\r").shows("42nd"));
    }
    assert_eq!([size(&lab, &attached), size(&lab, &other)], ["120x40", "100x29"]);
    person.leave().finish();
    eventually("it fitted the page", || size(&lab, &attached) == "100x29");
}

#[test]
fn a_page_that_reads_nothing_holds_nothing_up_and_only_its_typing_holds_a_message_back() {
    let lab = puppet_lab();
    let id = lab.ao(["spawn"]).ok();
    let mut stalled = lab.page_socket(&id);
    assert!(stalled.shows("Ctrl-q"));
    let flood = "run head -c 3000000 /dev/urandom | base64; echo over > ~/flood";
    assert_eq!(lab.ao(["send", &id, "--when-idle", flood]).json()["waitsFor"], Value::Null);
    lab.await_file("home/flood", "over");
    assert!(lab.page_socket(&id).shows("Ctrl-q"));
    stalled.press("run echo heard > ~/typed\r");
    lab.await_file("home/typed", "heard");
    lab.await_status(&id, "idle");
    assert_has(&lab.ao(["send", &id, "--when-idle", "More"]).exits(0).all(), "typing");
    lab.ao(["kill", &id]).ok();
}
