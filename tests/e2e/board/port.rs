//! `ao board` and the `port` setting: when the port is on, and where.

use std::{
    fs,
    io::Read,
    net::{TcpListener, TcpStream},
    os::unix::fs::PermissionsExt,
};

use ao_tests::{Lab, eventually};

use super::Port;
use crate::{assert_has, lab};

/// The addresses at which the daemon listens for TCP, as the kernel writes them.
fn listening(lab: &Lab) -> Vec<String> {
    let files = fs::read_dir(format!("/proc/{}/fd", lab.daemon().pid)).unwrap().flatten();
    let open: Vec<_> = files.filter_map(|file| fs::read_link(file.path()).ok()).collect();
    let tables = lab.read("/proc/net/tcp") + &lab.read("/proc/net/tcp6");
    let rows = tables.lines().map(|row| row.split_whitespace().collect::<Vec<_>>());
    rows.filter(|row| row[3] == "0A" && open.contains(&format!("socket:[{}]", row[9]).into()))
        .map(|row| row[1].split(':').next().unwrap().to_owned())
        .collect()
}

#[test]
fn the_port_is_off_until_asked_for_and_then_outlives_the_daemon_until_it_is_turned_off() {
    let lab = lab();
    lab.ao(["start"]).ok();
    assert_eq!(listening(&lab), [""; 0]);
    let port = Port::open(&lab);
    assert_eq!(listening(&lab), [format!("{:08X}", u32::from_ne_bytes([127, 0, 0, 1]))]);
    for name in ["api-token", "board-token"] {
        let file = lab.home().join("daemon").join(name);
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
        let written = lab.read("data/daemon/log") + &lab.read("data/journal.jsonl");
        assert!(!written.contains(lab.read(file).trim()));
    }

    lab.ao(["restart"]).ok();
    assert_eq!(port.call("GET /readyz", "").status, 200);
    assert_eq!(Port::open(&lab), port);
    lab.daemon().kill();
    lab.ao(["start"]).ok();
    assert_eq!(listening(&lab).len(), 1);
    let port = Port::open(&lab);
    assert_has(&lab.ao(["status"]).ok(), &port.address);

    let mut stream = port.send("GET /api/v1/events", &[&port.host(), &port.bearer()], "");
    stream.read_exact(&mut [0]).unwrap();
    lab.ao(["board", "--off"]).ok();
    stream.read_to_end(&mut Vec::new()).expect("an open stream ends too");
    eventually("the port was closed", || listening(&lab).is_empty());
    lab.ao(["restart"]).ok();
    assert_eq!(listening(&lab), [""; 0]);
    let revoked = Port { token: port.token, ..Port::open(&lab) };
    assert_eq!(revoked.call("GET /readyz", "").status, 401);
}

#[test]
fn a_port_that_another_program_has_taken_is_given_up_with_its_tokens() {
    let lab = lab();
    let old = Port::open(&lab);
    lab.ao(["stop"]).ok();
    // The kernel may have lent the number to another test's connection, which does as well.
    let squatter = TcpListener::bind(&old.address);
    assert!(squatter.as_ref().err().is_none_or(|it| it.kind() == std::io::ErrorKind::AddrInUse));
    lab.ao(["start"]).ok();
    let new = Port::open(&lab);
    assert!(new.address != old.address && new.token != old.token);
    assert!(lab.status()["portProblem"].is_null());
}

#[test]
fn no_secret_works_once_the_port_has_been_free_for_another_program_to_take() {
    let lab = lab();
    // With a fixed number, the old secrets could be tried at the very same address.
    let number = Port::open(&lab).address.split_once(':').unwrap().1.to_owned();
    lab.settings(&format!("port = {number}"));
    lab.ao(["restart"]).ok();
    let stop = || drop(lab.ao(["stop", "--keep-running"]).ok());
    for (end_daemon, start) in [(&stop as &dyn Fn(), "start"), (&|| lab.daemon().kill(), "restart")]
    {
        let (script, ticket) = Port::with_ticket(&lab);
        let token = lab.read("data/daemon/board-token").trim().to_owned();
        let page = Port { address: script.address.clone(), token };
        assert_eq!(page.call("GET /healthz", "").status, 200);
        end_daemon();
        lab.ao([start]).ok();
        assert_eq!([&page, &script].map(|it| it.call("GET /healthz", "").status), [401, 401]);
        assert_eq!(page.ask("POST /enter", &[&page.host()], &ticket).status, 401);
    }
}

#[test]
fn the_port_is_never_free_during_a_restart_and_is_inherited_by_no_agent() {
    let lab = lab();
    let port = Port::open(&lab);
    let mut restart = lab.ao(["restart"]).start();
    while restart.is_running() {
        assert!(TcpListener::bind(&port.address).is_err());
    }
    restart.finish().expect(0);
    assert_eq!(port.call("GET /readyz", "").status, 200);

    lab.spawn("exec cat");
    lab.ao(["stop", "--keep-running"]).ok();
    eventually("the port was closed", || TcpStream::connect(&port.address).is_err());
}

#[test]
fn the_setting_turns_the_port_on_at_its_number() {
    let lab = lab();
    let squatter = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = squatter.local_addr().unwrap();
    lab.settings(&format!("port = {}", address.port()));
    assert_has(&lab.ao(["board", "--no-open"]).exits(1).stderr, "change `port`");

    drop(squatter);
    // Another test's fork may hold a copy of the listener for a moment.
    eventually("the number was free", || TcpStream::connect(address).is_err());
    lab.ao(["restart"]).ok();
    let token = lab.read("data/daemon/api-token").trim().to_owned();
    assert_eq!(Port { address: address.to_string(), token }.call("GET /healthz", "").status, 200);
}

#[test]
fn the_browser_gets_a_link_that_holds_no_token() {
    let lab = lab();
    lab.program("xdg-open", r#"echo "$@" > "$HOME/opened""#);
    let link = lab.ao(["board"]).ok();
    assert_eq!(lab.await_file("home/opened", "\n").trim(), link);
    assert!(!link.contains(lab.read("data/daemon/board-token").trim()));

    let ran = lab.ao(["board"]).env("BROWSER", "no-such-browser").exits(0);
    assert_has(&ran.stderr, "no browser could be opened: no-such-browser");
    assert_has(&ran.stdout, "/#ticket=");
}
