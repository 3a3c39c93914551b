//! Tests that need more than git and tmux.

use std::{
    env,
    ffi::OsStr,
    io::{self, Write},
    process::Command,
    thread,
};

/// Set in the copy of a test that has namespaces of its own.
const ISOLATED: &str = "AO_TEST_ISOLATED";

/// Whether the test can go on. If it lacks `what`, it is skipped loudly, or fails in a run that may skip nothing.
#[track_caller]
pub fn needs(what: &str, has: bool) -> bool {
    if !has {
        assert!(env::var_os("AO_TEST_ALL").is_none(), "this test needs {what}");
        tell(&format!("SKIPPED, since it needs {what}"));
    }
    has
}

/// The same for a test that must be root's. Only CI may not skip it.
#[track_caller]
pub fn needs_root() -> bool {
    let is_root = rustix::process::geteuid().is_root();
    if !is_root {
        assert!(env::var_os("CI").is_none(), "CI must run the tests as root");
        tell("SKIPPED, since it needs root");
    }
    is_root
}

/// Whether this shell script succeeds.
pub fn succeeds(script: &str) -> bool {
    let script = format!("PATH=$PATH:/usr/sbin:/sbin; {script}");
    Command::new("sh").args(["-c", &script]).output().is_ok_and(|it| it.status.success())
}

/// Writes past the test runner's capture, which hides the output of a test that passes.
pub fn tell(words: &str) {
    let line = format!("{}: {words}\n", thread::current().name().unwrap_or_default());
    io::stderr().write_all(line.as_bytes()).unwrap();
}

/// Whether this is the copy of a test that [`run_isolated`] has started.
pub fn is_isolated() -> bool {
    env::var_os(ISOLATED).is_some()
}

/// A command with only a loopback network, and whatever else these options of `unshare` give it.
pub fn isolated(options: &[&str], program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new("unshare");
    // The shell stays, so that as a first process it reaps orphans.
    let script = r#"export PATH=$PATH:/usr/sbin:/sbin; ip link set lo up && "$0" "$@"; exit"#;
    command.args(options).args(["--net", "sh", "-c", script]).arg(program).env(ISOLATED, "1");
    command
}

/// Runs the present test again as such a command, and expects it to pass.
#[track_caller]
pub fn run_isolated(options: &[&str]) {
    let mut copy = isolated(options, env::current_exe().unwrap());
    let ran = copy.args(["--exact", thread::current().name().unwrap()]).output().unwrap();
    let printed = String::from_utf8_lossy(&[ran.stdout, ran.stderr].concat()).into_owned();
    assert!(printed.contains("ok. 1 passed"), "{printed}");
}
