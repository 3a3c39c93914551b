//! Links that are cut, hosts that reboot, and pods that are deleted.

use ao_tests::eventually;

use super::{Far, Scene};
use crate::{
    agents::{await_idle, text},
    assert_has,
    backlog::await_item,
};

super::play!([on_hosts, in_pods]: [
    a_cut_link_ends_nothing_and_what_waited_is_done_once,
    the_loss_of_its_machine_stops_a_session_and_loses_no_work,
    killed_work_is_restored_here_after_its_host_has_gone,
    a_host_that_never_answers_again_can_be_given_up,
    a_teardown_command_that_a_cut_link_ends_is_run_again,
    the_last_signals_of_an_agent_that_exits_meanwhile_are_read,
]);

fn a_cut_link_ends_nothing_and_what_waited_is_done_once(scene: &mut Scene) {
    let [busy, doomed] = &[(); 2].map(|()| scene.start(&[]));
    let work = scene.work(doomed);
    let turn = "run until [ -e /opt/lab/go ]; do sleep 0.05; done; touch a; git add a; git commit -qm Meanwhile; \
                ao done Finished; touch /opt/lab/went";
    scene.ao(["send", busy, turn]).ok();
    scene.await_status(busy, "working");

    scene.far.set_cut(true);
    let unknown = scene.await_status(busy, "unknown");
    assert_eq!(unknown["state"], "running");
    assert_has(text(&unknown["note"]), "does not answer");
    for report in [scene.ao(["ls"]).ok(), scene.ao(["doctor"]).exits(1).all()] {
        let rows = report.lines().filter(|row| row.contains(busy.as_str()));
        let counts = rows.map(|row| row.matches("does not answer").count());
        assert_eq!(counts.max(), Some(1), "{report}");
    }
    await_item(scene, busy, "unknown");
    scene.write("far/go", "");
    eventually("the agent worked on", || scene.path("far/went").exists());

    let kill = scene.ao(["kill", doomed, "--reason", "the first"]).exits(1);
    assert_has(&kill.stderr, "is stored");
    scene.ao(["kill", doomed, "--reason", "the second"]).exits(1);
    scene.ao(["send", busy, "later"]).run();
    scene.sh("ao spawn --name local -- cat && ao kill local && ao inbox && ao restart").ok();
    assert_eq!(scene.session(doomed)["state"], "terminating");

    scene.far.set_cut(false);
    assert_eq!(scene.await_status(doomed, "terminated")["cause"]["reason"], "the first");
    scene.await_commit("Meanwhile");
    scene.await_output(busy, "later");
    await_idle(scene, busy);
    assert_eq!(scene.exec(busy, "grep -c later ~/heard.$AO_SESSION_ID").ok(), "1");
    let count =
        |of_type, id: &str| scene.events(of_type).iter().filter(|it| it["sessionId"] == id).count();
    assert_eq!(
        [
            count("work_finished", busy),
            count("agent_launching", busy),
            count("termination_ordered", doomed)
        ],
        [1; 3]
    );
    scene.ao(["restore", doomed]).ok();
    assert_eq!(scene.fingerprint(doomed), work);
    scene.finish();
}

fn the_loss_of_its_machine_stops_a_session_and_loses_no_work(scene: &mut Scene) {
    let [kept, killed] = &[(); 2].map(|()| scene.start(&["first words"]));
    let work = [kept, killed].map(|id| scene.work(id));
    match &mut scene.far {
        Far::Cluster(namespace) => drop(namespace.admin(&scene.lab, "delete pods --all").ok()),
        Far::Hosts(hosts) => {
            hosts[0].switch_off();
            hosts[0].switch_on(&scene.lab);
        }
        Far::Sandbox => unreachable!(),
    }
    for id in [kept, killed] {
        assert_eq!(scene.await_status(id, "stopped")["cause"]["kind"], "runtime_lost");
    }
    scene.ao(["kill", killed]).ok();
    for (id, work) in [kept, killed].into_iter().zip(work) {
        assert_eq!(scene.ao(["restore", id]).json()["session"]["opening"], "resumed");
        assert_eq!(scene.fingerprint(id), work);
    }
    scene.finish();
}

fn killed_work_is_restored_here_after_its_host_has_gone(scene: &mut Scene) {
    let id = &scene.start(&["first words"]);
    scene.exec(id, "echo by > README.md; git stash -q").ok();
    let work = scene.work(id);
    scene.ao(["kill", id]).ok();
    scene.far.set_cut(true);
    scene.ao(["host", "rm", "one"]).ok();
    assert_has(&scene.ao(["restore", id]).exits(1).stderr, "--here");
    assert_has(&scene.ao(["restore", "--here", id]).exits(0).all(), "refs/ao/app-1/side/");
    assert!(scene.session(id)["host"].is_null());
    assert_eq!(scene.fingerprint(id), work);
    scene.ao(["kill", id]).ok();
    scene.assert_holds_nothing(id);
}

fn a_host_that_never_answers_again_can_be_given_up(scene: &mut Scene) {
    let id = &scene.start(&[]);
    scene.work(id);
    scene.await_commit("Work");
    scene.far.set_cut(true);
    assert_has(&scene.ao(["host", "rm", "one"]).exits(1).stderr, "--force");
    scene.ao(["host", "rm", "one", "--force"]).ok();
    assert_has(&scene.ao(["why", id]).ok(), "its host was given up");
    scene.ao(["restore", id]).ok();
    assert_eq!(scene.worktree(id).git(["log", "-1", "--format=%s"]), "Work");
}

fn the_last_signals_of_an_agent_that_exits_meanwhile_are_read(scene: &mut Scene) {
    let id = &scene.start(&[]);
    let turn = r#"run until [ -e /opt/lab/go ]; do sleep 0.05; done; "$AO_SIGNAL" idle 'Last words'; touch /opt/lab/went; exit"#;
    scene.ao(["send", id, turn]).ok();
    scene.far.set_cut(true);
    scene.await_status(id, "unknown");
    scene.write("far/go", "");
    eventually("the agent exited", || scene.path("far/went").exists());
    scene.far.set_cut(false);
    scene.await_status(id, "exited");
    let transcript = scene.ao(["transcript", id]).json().to_string();
    assert_eq!(transcript.matches(r#""Last words""#).count(), 1, "{transcript}");
}

fn a_teardown_command_that_a_cut_link_ends_is_run_again(scene: &mut Scene) {
    scene.settings("teardown = ['touch /opt/lab/began; until [ -e /opt/lab/go ]; do sleep 0.05; done; touch /opt/lab/went']");
    let id = &scene.start(&[]);
    let kill = scene.ao(["kill", id]).start();
    eventually("the command had begun", || scene.path("far/began").exists());
    scene.far.set_cut(true);
    assert_has(&kill.finish().all(), "is stored");
    std::fs::remove_file(scene.path("far/began")).unwrap();
    scene.far.set_cut(false);
    eventually("it had begun again", || scene.path("far/began").exists());
    scene.write("far/go", "");
    scene.await_status(id, "terminated");
    assert!(scene.path("far/went").exists());
    assert!(!scene.ao(["why", id]).ok().contains("could not be run"));
}
