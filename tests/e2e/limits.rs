//! The limits on the daemon's memory and descriptors.

use std::{
    fs,
    io::{Read, Write},
    net::TcpStream,
    os::unix::net::UnixStream,
};

use ao_tests::{Lab, PATIENCE, eventually, json};

use crate::{assert_has, lab};

/// A session under a daemon that may open 256 files. That allows it 64 connections on the socket,
/// 32 on the port, 32 waits and 16 event streams.
fn with_few_files() -> (Lab, String) {
    let lab = lab();
    lab.sh("ulimit -n 256; ao start").ok();
    let id = lab.spawn("exec cat");
    (lab, id)
}

fn connect(lab: &Lab) -> UnixStream {
    let stream = UnixStream::connect(lab.home().join("daemon/socket")).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream
}

fn status_of(mut reply: &UnixStream) -> u16 {
    let mut start = [0; "HTTP/1.0 200".len()];
    reply.read_exact(&mut start).unwrap();
    str::from_utf8(&start[9..]).unwrap().parse().unwrap()
}

fn is_closed(mut stream: &UnixStream) -> bool {
    stream.set_nonblocking(true).unwrap();
    let rest = stream.read_to_end(&mut Vec::new());
    !rest.is_err_and(|error| error.kind() == std::io::ErrorKind::WouldBlock)
}

#[track_caller]
fn assert_ls_and_kill_work(lab: &Lab, id: &str) {
    assert_has(&lab.ao(["ls"]).ok(), id);
    lab.ao(["kill", id]).ok();
    lab.assert_holds_nothing(id);
}

#[test]
fn idle_and_slow_connections_give_way_to_new_ones() {
    let (lab, id) = with_few_files();
    let board = lab.ao(["board", "--no-open"]).json();
    let address = board["url"].as_str().unwrap().strip_prefix("http://").unwrap();
    let mut stream = lab.request("GET", "/api/v1/events", &[], b"");
    assert_eq!(status_of(&stream), 200);

    let unfinished = ["", "GET /heal", "POST /api/v1/bulk HTTP/1.0\r\ncontent-length: 9\r\n\r\n{"];
    let _held = Vec::from_iter(unfinished.repeat(50).into_iter().map(|start| {
        let (mut socket, mut port) = (connect(&lab), TcpStream::connect(address).unwrap());
        socket.write_all(start.as_bytes()).and(port.write_all(start.as_bytes())).unwrap();
        (socket, port)
    }));
    let (mut page, mut reply) = (TcpStream::connect(address).unwrap(), String::new());
    write!(page, "GET / HTTP/1.0\r\nHost: {address}\r\n\r\n").unwrap();
    page.read_to_string(&mut reply).unwrap();
    assert_has(&reply, "<title>ao</title>");
    assert_ls_and_kill_work(&lab, &id);
    let open = fs::read_dir(format!("/proc/{}/fd", lab.daemon().pid)).unwrap().count();
    assert!(open < 160, "{open} files are open");

    // The stream is the oldest connection, but it is being served.
    lab.ao(["stop"]).ok();
    stream.read_to_string(&mut reply).unwrap();
    assert_has(&reply, "session_terminated");
}

#[test]
fn streams_and_waits_past_their_limits_are_refused_and_leave_room_for_other_requests() {
    let (lab, id) = with_few_files();
    let get = |target: &str| lab.request("GET", target, &[], b"");
    let mut streams = Vec::from_iter((0..16).map(|_| get("/api/v1/events?after=0")));
    assert!(streams.iter().all(|stream| status_of(stream) == 200));
    let (status, refusal) = lab.http("GET", "/api/v1/events", &json!(null));
    assert_eq!(status, 503);
    assert_eq!(refusal["message"], "the daemon is at its limit of 16 event streams");
    streams.pop();
    streams.push(eventually("a stream was let in", || {
        Some(get("/api/v1/events")).filter(|stream| status_of(stream) == 200)
    }));

    let wait = format!("/api/v1/sessions/{id}/wait?for=terminated");
    let waits = Vec::from_iter((0..40).map(|_| get(&wait)));
    let is_answered = |wait: &&UnixStream| rustix::io::ioctl_fionread(wait).unwrap() > 0;
    eventually("eight were refused", || waits.iter().filter(is_answered).count() == 8);
    assert_ls_and_kill_work(&lab, &id);
    let mut statuses = Vec::from_iter(waits.iter().map(status_of));
    statuses.sort_unstable();
    assert_eq!(statuses, [[200; 32].as_slice(), &[503; 8]].concat());
}

#[test]
fn large_requests_are_refused_unread_and_unfinished_ones_are_dropped_at_the_memory_limit() {
    let (lab, id) = with_few_files();
    let announce = |length: usize| {
        let mut stream = connect(&lab);
        write!(stream, "POST /api/v1/sessions HTTP/1.0\r\ncontent-length: {length}\r\n\r\n")
            .unwrap();
        stream
    };
    assert_eq!(status_of(&announce((8 << 20) + 1)), 413);
    let header = format!("x: {}", "x".repeat(200_000));
    assert_eq!(status_of(&lab.request("GET", "/healthz", &[&header], b"")), 431);

    let nearly_all = vec![b' '; (8 << 20) - 1];
    let uploads = Vec::from_iter((0..12).map(|_| {
        let mut upload = announce(8 << 20);
        upload.write_all(&nearly_all).unwrap();
        upload
    }));
    eventually("the first three were dropped", || uploads[..3].iter().all(is_closed));
    assert_ls_and_kill_work(&lab, &id);
}

#[test]
fn replies_that_nobody_reads_are_dropped_at_the_memory_limit() {
    let (lab, id) = with_few_files();
    // JSON takes six bytes for each of these, so each reply has 12 MB.
    lab.worktree(&id).write("large", format!("{}\n", "\x1b".repeat(999)).repeat(2000));
    let target = format!("/api/v1/sessions/{id}/diff");
    let readers = Vec::from_iter((0..8).map(|_| {
        let reader = lab.request("GET", &target, &[], b"");
        assert_eq!(status_of(&reader), 200);
        reader
    }));
    assert_ls_and_kill_work(&lab, &id);
    let length_read = |mut reader: &UnixStream| reader.read_to_end(&mut Vec::new()).unwrap();
    assert!(length_read(&readers[0]) < 11_000_000);
    assert!(length_read(&readers[7]) > 11_000_000);
}
