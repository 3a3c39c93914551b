//! `ao board` and the `port` setting: when the port is on, and where.

use std::{
    fs,
    io::Read,
    net::{TcpListener, TcpStream},
    os::unix::fs::PermissionsExt,
};

use ao_tests::{Sandbox, eventually};

use super::Port;
use crate::{assert_has, sandbox};

/// The addresses at which the daemon listens for TCP, as the kernel writes them.
fn listening(sandbox: &Sandbox) -> Vec<String> {
    let files = fs::read_dir(format!("/proc/{}/fd", sandbox.daemon().pid)).unwrap().flatten();
    let open: Vec<_> = files.filter_map(|file| fs::read_link(file.path()).ok()).collect();
    let tables = sandbox.read("/proc/net/tcp") + &sandbox.read("/proc/net/tcp6");
    let rows = tables.lines().map(|row| row.split_whitespace().collect::<Vec<_>>());
    rows.filter(|row| row[3] == "0A" && open.contains(&format!("socket:[{}]", row[9]).into()))
        .map(|row| row[1].split(':').next().unwrap().to_owned())
        .collect()
}

#[test]
fn the_port_is_off_until_asked_for_and_then_outlives_the_daemon_until_it_is_turned_off() {
    let sandbox = sandbox();
    sandbox.ao(["start"]).ok();
    assert_eq!(listening(&sandbox), [""; 0]);
    let port = Port::open(&sandbox);
    assert_eq!(listening(&sandbox), [format!("{:08X}", u32::from_ne_bytes([127, 0, 0, 1]))]);
    for name in ["api-token", "board-token"] {
        let file = sandbox.home().join("daemon").join(name);
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
        let written = sandbox.read("data/daemon/log") + &sandbox.read("data/journal.jsonl");
        assert!(!written.contains(sandbox.read(file).trim()));
    }

    sandbox.ao(["restart"]).ok();
    assert_eq!(port.call("GET /readyz", "").status, 200);
    assert_eq!(Port::open(&sandbox), port);
    sandbox.daemon().kill();
    sandbox.ao(["start"]).ok();
    assert_eq!(listening(&sandbox).len(), 1);
    let port = Port::open(&sandbox);
    assert_has(&sandbox.ao(["status"]).ok(), &port.address);

    let mut stream = port.send("GET /api/v1/events", &[&port.host(), &port.bearer()], "");
    stream.read_exact(&mut [0]).unwrap();
    sandbox.ao(["board", "--off"]).ok();
    stream.read_to_end(&mut Vec::new()).expect("an open stream ends too");
    eventually("the port was closed", || listening(&sandbox).is_empty());
    sandbox.ao(["restart"]).ok();
    assert_eq!(listening(&sandbox), [""; 0]);
    let revoked = Port { token: port.token, ..Port::open(&sandbox) };
    assert_eq!(revoked.call("GET /readyz", "").status, 401);
}

#[test]
fn a_port_that_another_program_has_taken_is_given_up_with_its_tokens() {
    let sandbox = sandbox();
    let old = Port::open(&sandbox);
    sandbox.ao(["stop"]).ok();
    let _squatter = TcpListener::bind(&old.address).unwrap();
    sandbox.ao(["start"]).ok();
    let new = Port::open(&sandbox);
    assert!(new.address != old.address && new.token != old.token);
    assert!(sandbox.status()["portProblem"].is_null());
}

#[test]
fn no_secret_works_once_the_port_has_been_free_for_another_program_to_take() {
    let sandbox = sandbox();
    // With a fixed number, the old secrets could be tried at the very same address.
    let number = Port::open(&sandbox).address.split_once(':').unwrap().1.to_owned();
    sandbox.settings(&format!("port = {number}"));
    sandbox.ao(["restart"]).ok();
    let stop = || drop(sandbox.ao(["stop", "--keep-running"]).ok());
    for (end_daemon, start) in
        [(&stop as &dyn Fn(), "start"), (&|| sandbox.daemon().kill(), "restart")]
    {
        let (script, ticket) = Port::with_ticket(&sandbox);
        let token = sandbox.read("data/daemon/board-token").trim().to_owned();
        let page = Port { address: script.address.clone(), token };
        assert_eq!(page.call("GET /healthz", "").status, 200);
        end_daemon();
        sandbox.ao([start]).ok();
        assert_eq!([&page, &script].map(|it| it.call("GET /healthz", "").status), [401, 401]);
        assert_eq!(page.ask("POST /enter", &[&page.host()], &ticket).status, 401);
    }
}

#[test]
fn the_port_is_never_free_during_a_restart_and_is_inherited_by_no_agent() {
    let sandbox = sandbox();
    let port = Port::open(&sandbox);
    let mut restart = sandbox.ao(["restart"]).start();
    while restart.is_running() {
        assert!(TcpListener::bind(&port.address).is_err());
    }
    restart.finish().expect(0);
    assert_eq!(port.call("GET /readyz", "").status, 200);

    sandbox.spawn("exec cat");
    sandbox.ao(["stop", "--keep-running"]).ok();
    eventually("the port was closed", || TcpStream::connect(&port.address).is_err());
}

#[test]
fn the_setting_turns_the_port_on_at_its_number() {
    let sandbox = sandbox();
    let squatter = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = squatter.local_addr().unwrap();
    sandbox.settings(&format!("port = {}", address.port()));
    assert_has(&sandbox.ao(["board", "--no-open"]).exits(1).stderr, "change `port`");

    drop(squatter);
    // Another test's fork may hold a copy of the listener for a moment.
    eventually("the number was free", || TcpStream::connect(address).is_err());
    sandbox.ao(["restart"]).ok();
    let token = sandbox.read("data/daemon/api-token").trim().to_owned();
    assert_eq!(Port { address: address.to_string(), token }.call("GET /healthz", "").status, 200);
}

#[test]
fn the_browser_gets_a_link_that_holds_no_token() {
    let sandbox = sandbox();
    sandbox.program("xdg-open", r#"echo "$@" > "$HOME/opened""#);
    let link = sandbox.ao(["board"]).ok();
    assert_eq!(sandbox.await_file("home/opened", "\n").trim(), link);
    assert!(!link.contains(sandbox.read("data/daemon/board-token").trim()));

    let ran = sandbox.ao(["board"]).env("BROWSER", "no-such-browser").exits(0);
    assert_has(&ran.stderr, "no browser could be opened: no-such-browser");
    assert_has(&ran.stdout, "/#ticket=");
}
