//! `restore --since` brings each session back as it was.

use ao_tests::WITNESS;

use super::{MORTAL, make_exit, work_in};
use crate::{assert_has, lab};

#[test]
fn undoing_a_sweep_starts_only_the_agents_that_it_ended() {
    let lab = lab();
    let stopped = lab.spawn(WITNESS);
    lab.witness(&stopped);
    lab.ao(["stop", "--project", "app"]).ok();
    let [finished, failed] = ["0", "3"].map(|status| {
        let id = lab.spawn(&format!("echo >> $HOME/runs; {MORTAL}"));
        make_exit(&lab, &id, status);
        id
    });
    let running = lab.spawn(WITNESS);
    let all = [&stopped, &finished, &failed, &running];
    let work = all.map(|id| work_in(&lab, id));
    let before = all.map(|id| lab.session(id));
    lab.sh("ao cleanup --yes && ao kill --all --yes").ok();

    let said = lab.ao(["restore", "--since", "10m"]).ok();
    assert_has(&said, "Exited, with no agent running: app-2, app-3");
    assert_has(&said, "Stopped, as before: app-1");
    for ((id, before), work) in all.iter().zip(&before).zip(work) {
        let now = lab.session(id);
        assert_eq!((&now["state"], &now["exit"]), (&before["state"], &before["exit"]), "{id}");
        assert_eq!(lab.worktree(id).fingerprint(), work, "{id}");
    }
    assert_eq!(lab.session(&failed)["cause"], before[2]["cause"]);
    assert_has(&lab.ao(["output", &finished]).ok(), "last words 0");
    assert_eq!((lab.read("home/runs").len(), lab.starts(&stopped).len()), (2, 1));
    lab.audit();

    // A restore by name still starts it.
    lab.ao(["restore", &finished]).ok();
    lab.await_file("home/runs", "\n\n\n");
}

#[test]
fn an_undo_survives_a_crash_before_and_after_each_of_its_events() {
    let lab = lab();
    let id = lab.spawn(&format!("echo >> $HOME/runs; {MORTAL}"));
    make_exit(&lab, &id, "0");
    let work = work_in(&lab, &id);
    for point in ["after:undo_ordered", "before:termination_undone", "after:termination_undone"] {
        lab.ao(["kill", &id]).ok();
        lab.ao(["restart"]).env("AO_FAIL_AT", point).ok();
        lab.ao(["restore", "--since", "10m"]).run();
        lab.await_file("data/daemon/log", &format!("dying at {point}"));
        assert_eq!(lab.await_status(&id, "exited")["exitCode"], 0);
        assert_eq!(lab.worktree(&id).fingerprint(), work);
    }
    assert_eq!(lab.read("home/runs").len(), 1);
}
