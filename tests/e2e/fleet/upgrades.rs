//! The `ao` program is replaced under running agents, or between a stop and a start.

use ao_tests::{Process, Sandbox, WITNESS};

use super::{OBEDIENT, as_agent, in_state, work_in};
use crate::{assert_has, sandbox};

/// Installs a copy of the program as `<folder>/ao`, as a package manager would, and links to it.
fn install(sandbox: &Sandbox, folder: &str) {
    let script = format!(
        r#"mkdir -p {folder}; cp "$BUILT" {folder}/new; mv {folder}/new {folder}/ao
           ln -sf "$PWD/{folder}/ao" bin/ao"#
    );
    sandbox.sh(&script).dir(".").env("BUILT", env!("CARGO_BIN_EXE_ao")).ok();
}

#[test]
fn the_program_can_be_replaced_or_moved_under_running_agents() {
    let sandbox = sandbox();
    install(&sandbox, "v1");
    let old = sandbox.spawn(OBEDIENT);
    let agents = sandbox.processes_of(&old);
    // The old daemon still starts agents, each under a subreaper.
    install(&sandbox, "v1");
    let new = sandbox.spawn(WITNESS);
    let parent = Process::of(sandbox.witness(&new).parent).unwrap();
    assert_eq!(sandbox.read(format!("/proc/{}/comm", parent.pid)), "ao-subreaper\n");
    assert_has(&as_agent(&sandbox, &old, "ao ls"), "status 0");

    install(&sandbox, "v2");
    std::fs::remove_dir_all(sandbox.path("v1")).unwrap();
    sandbox.ao(["restart"]).ok();
    assert!(agents.iter().all(Process::is_alive));
    assert_has(&as_agent(&sandbox, &old, "readlink -f $(command -v ao)"), "v2/ao");
    sandbox.witness(&new).kill();
    sandbox.await_status(&new, "exited");
    sandbox.ao(["kill", "--all", "--yes"]).ok();
    sandbox.audit();
}

#[test]
fn an_upgrade_between_a_stop_and_a_start_loses_no_session() {
    let mut sandbox = sandbox();
    sandbox.set("AO_POSE_AS_VERSION", "0.0.1");
    sandbox.repo("web");
    let all = [sandbox.witnesses("app", 1), sandbox.witnesses("web", 1)].concat();
    let work = work_in(&sandbox, "app-1");
    sandbox.ao(["stop"]).ok();

    install(&sandbox, "v2");
    sandbox.set("AO_POSE_AS_VERSION", "9.0.0");
    // A new release believes no index but its own.
    std::fs::remove_dir_all(sandbox.path("data/index")).unwrap();
    assert_has(&sandbox.ao(["start"]).dir("web").ok(), "Restored 2 sessions");
    assert_eq!(in_state(&sandbox, "running"), all);
    assert_eq!(sandbox.worktree("app-1").fingerprint(), work);
}
