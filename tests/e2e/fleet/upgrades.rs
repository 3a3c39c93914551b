//! The `ao` program is replaced under running agents, or between a stop and a start.

use ao_tests::{Lab, Process, WITNESS};

use super::{OBEDIENT, as_agent, in_state, work_in};
use crate::{assert_has, lab};

/// Installs a copy of the program as `<folder>/ao`, as a package manager would, and links to it.
fn install(lab: &Lab, folder: &str) {
    let script = format!(
        r#"mkdir -p {folder}; cp "$BUILT" {folder}/new; mv {folder}/new {folder}/ao
           ln -sf "$PWD/{folder}/ao" bin/ao"#
    );
    lab.sh(&script).dir(".").env("BUILT", env!("CARGO_BIN_EXE_ao")).ok();
}

#[test]
fn the_program_can_be_replaced_or_moved_under_running_agents() {
    let lab = lab();
    install(&lab, "v1");
    let old = lab.spawn(OBEDIENT);
    let agents = lab.processes_of(&old);
    // The old daemon still starts agents, each under a subreaper.
    install(&lab, "v1");
    let new = lab.spawn(WITNESS);
    let parent = Process::of(lab.witness(&new).parent).unwrap();
    assert_eq!(lab.read(format!("/proc/{}/comm", parent.pid)), "ao-subreaper\n");
    assert_has(&as_agent(&lab, &old, "ao ls"), "status 0");

    install(&lab, "v2");
    std::fs::remove_dir_all(lab.path("v1")).unwrap();
    lab.ao(["restart"]).ok();
    assert!(agents.iter().all(Process::is_alive));
    assert_has(&as_agent(&lab, &old, "readlink -f $(command -v ao)"), "v2/ao");
    lab.witness(&new).kill();
    lab.await_status(&new, "exited");
    lab.ao(["kill", "--all", "--yes"]).ok();
    lab.audit();
}

#[test]
fn an_upgrade_between_a_stop_and_a_start_loses_no_session() {
    let mut lab = lab();
    lab.set("AO_POSE_AS_VERSION", "0.0.1");
    lab.repo("web");
    let all = [lab.witnesses("app", 1), lab.witnesses("web", 1)].concat();
    let work = work_in(&lab, "app-1");
    lab.ao(["stop"]).ok();

    install(&lab, "v2");
    lab.set("AO_POSE_AS_VERSION", "9.0.0");
    // A new release believes no index but its own.
    std::fs::remove_dir_all(lab.path("data/index")).unwrap();
    assert_has(&lab.ao(["start"]).dir("web").ok(), "Restored 2 sessions");
    assert_eq!(in_state(&lab, "running"), all);
    assert_eq!(lab.worktree("app-1").fingerprint(), work);
}
