//! `restore --since` brings each session back as it was.

use ao_tests::WITNESS;

use super::{MORTAL, make_exit, work_in};
use crate::{assert_has, sandbox};

#[test]
fn undoing_a_sweep_starts_only_the_agents_that_it_ended() {
    let sandbox = sandbox();
    let stopped = sandbox.spawn(WITNESS);
    sandbox.witness(&stopped);
    sandbox.ao(["stop", "--project", "app"]).ok();
    let [finished, failed] = ["0", "3"].map(|status| {
        let id = sandbox.spawn(&format!("echo >> $HOME/runs; {MORTAL}"));
        make_exit(&sandbox, &id, status);
        id
    });
    let running = sandbox.spawn(WITNESS);
    let all = [&stopped, &finished, &failed, &running];
    let work = all.map(|id| work_in(&sandbox, id));
    let before = all.map(|id| sandbox.session(id));
    sandbox.sh("ao cleanup --yes && ao kill --all --yes").ok();

    let said = sandbox.ao(["restore", "--since", "10m"]).ok();
    assert_has(&said, "Exited, with no agent running: app-2, app-3");
    assert_has(&said, "Stopped, as before: app-1");
    for ((id, before), work) in all.iter().zip(&before).zip(work) {
        let now = sandbox.session(id);
        assert_eq!((&now["state"], &now["exit"]), (&before["state"], &before["exit"]), "{id}");
        assert_eq!(sandbox.worktree(id).fingerprint(), work, "{id}");
    }
    assert_eq!(sandbox.session(&failed)["cause"], before[2]["cause"]);
    assert_has(&sandbox.ao(["output", &finished]).ok(), "last words 0");
    assert_eq!((sandbox.read("home/runs").len(), sandbox.starts(&stopped).len()), (2, 1));
    sandbox.audit();

    // A restore by name still starts it.
    sandbox.ao(["restore", &finished]).ok();
    sandbox.await_file("home/runs", "\n\n\n");
}

#[test]
fn an_undo_survives_a_crash_before_and_after_each_of_its_events() {
    let sandbox = sandbox();
    let id = sandbox.spawn(&format!("echo >> $HOME/runs; {MORTAL}"));
    make_exit(&sandbox, &id, "0");
    let work = work_in(&sandbox, &id);
    for point in ["after:undo_ordered", "before:termination_undone", "after:termination_undone"] {
        sandbox.ao(["kill", &id]).ok();
        sandbox.ao(["restart"]).env("AO_FAIL_AT", point).ok();
        sandbox.ao(["restore", "--since", "10m"]).run();
        sandbox.await_file("data/daemon/log", &format!("dying at {point}"));
        assert_eq!(sandbox.await_status(&id, "exited")["exitCode"], 0);
        assert_eq!(sandbox.worktree(&id).fingerprint(), work);
    }
    assert_eq!(sandbox.read("home/runs").len(), 1);
}
