//! False death and false life: tmux hangs, dies or loses its socket, and pids change hands.

use std::{fs, process::Command, time::Duration};

use ao_core::ports::{Exit, Extent, Input, Probe, Runtime, Seat, Typed};
use futures_util::FutureExt;
use rustix::process::Signal;

use crate::rig::{self, Finally, IDLE, Rig, STUBBORN, dies, freeze, lives, until};

crate::trials! {
    either: [
        a_hung_tmux_makes_no_agent_dead_and_does_not_stop_an_ending,
        a_launch_in_flight_is_revoked_for_good,
        a_deleted_socket_is_mended_and_no_second_server_starts,
        agents_that_die_with_the_server_are_lost_whatever_their_status,
        an_agent_outlives_its_killed_parent,
    ],
    subreaper: [
        a_late_removal_spares_the_next_launch,
        a_server_that_was_never_noted_is_found_again,
        after_a_reboot_the_agent_is_lost_and_its_pid_is_left_alone,
        a_reused_pid_is_never_signalled,
        an_unreadable_note_is_no_death_and_does_not_stop_an_ending,
        a_shutdown_loses_the_agent,
        an_idle_patrol_runs_no_tmux,
    ],
}

async fn is_lost(rig: &Rig, seat: &Seat) -> bool {
    matches!(rig.tmux.wait(seat, 1).await, Exit::Lost(_))
}

async fn a_hung_tmux_makes_no_agent_dead_and_does_not_stop_an_ending(rig: &mut Rig) {
    let (ended, kept) = (rig.start("app-1", IDLE).await, rig.start("app-2", IDLE).await);
    let agent = rig.pid("app-1").await;
    let frozen = freeze(rig.server()).await;
    assert!(rig.tmux.patrol().await.is_err());
    assert!(rig.tmux.screen(&kept, Extent::Visible).await.is_err());
    assert!(rig.tmux.terminals().await.is_err());
    assert_eq!(rig.tmux.probe(&kept, 1).await, Probe::Alive);
    assert_eq!(rig.tmux.wait(&kept, 1).now_or_never(), None);

    let report = rig.end(&ended).await;
    assert!(report.processes == 1 && !report.terminal && report.terminal_left.is_some());
    assert!(!lives(agent));

    drop(frozen);
    rig.restart();
    assert_eq!(rig.tmux.terminals().await.unwrap(), ["app-1", "app-2"]);
    rig.tmux.patrol().await.unwrap();
    assert_eq!(rig.tmux.terminals().await.unwrap(), ["app-2"]);
    assert_eq!(rig.tmux.probe(&kept, 1).await, Probe::Alive);
}

/// Makes each call that has this word hang, and leaves it in the script `late`, to be run later.
fn hold_back(rig: &mut Rig, word: &str) {
    let late = rig.path("late").display().to_string();
    let script = format!(
        r#"case "$*" in *{word}*) printf '%s\0' "$@" > {late}.args; echo > {late}; exec sleep 600; esac
exec tmux "$@""#
    );
    rig.tmux = rig.tmux.clone().program(rig.program("slow-tmux", &script));
}

fn run_late(rig: &Rig) {
    let args = fs::read_to_string(rig.path("late.args")).unwrap();
    Command::new("tmux").args(args.split_terminator('\0')).output().unwrap();
}

async fn a_launch_in_flight_is_revoked_for_good(rig: &mut Rig) {
    let seat = rig.seat("app-1");
    let mut launch = rig.script(&seat, "echo $$ >> started; exec sleep 600");
    hold_back(rig, "new-session");
    tokio::select! {
        _ = rig.tmux.launch(&seat, &launch) => panic!("the launch was not held back"),
        _ = rig.line("late") => {}
    }
    rig.restart();
    assert_eq!(rig.tmux.probe(&seat, 1).await, Probe::Absent);
    rig.end(&seat).await;

    run_late(rig);
    until("the pane to close", async || {
        rig.tmux.patrol().await.unwrap();
        rig.tmux.terminals().await.unwrap().is_empty()
    })
    .await;
    assert!(!rig.path("started").exists());

    launch.number = 2;
    rig.tmux.launch(&seat, &launch).await.unwrap();
    run_late(rig);
    assert_eq!(rig.tmux.probe(&seat, 2).await, Probe::Alive);
    assert!(lives(rig.pid("started").await));
}

async fn a_late_removal_spares_the_next_launch(rig: &mut Rig) {
    let seat = rig.start("app-1", IDLE).await;
    hold_back(rig, "kill-session");
    assert!(rig.end(&seat).await.terminal_left.is_some());
    rig.restart();
    let mut launch = rig.script(&seat, "echo second; exec sleep 600");
    launch.number = 2;
    rig.tmux.launch(&seat, &launch).await.unwrap();
    run_late(rig);
    rig.tmux.patrol().await.unwrap();
    rig.shows(&seat, "second").await;
    assert_eq!(rig.tmux.probe(&seat, 2).await, Probe::Alive);
}

async fn a_deleted_socket_is_mended_and_no_second_server_starts(rig: &mut Rig) {
    let seat = rig.start("app-1", "exec cat").await;
    let server = rig.server();
    fs::remove_file(rig.socket()).unwrap();
    rig.tmux.patrol().await.unwrap();
    assert_eq!(rig.server(), server);

    fs::remove_file(rig.socket()).unwrap();
    rig.restart();
    rig.start("app-2", IDLE).await;
    assert_eq!(rig.server(), server);
    assert_eq!(rig.tmux.type_in(&seat, &Input::Line("hi".into())).await, Ok(Typed::Sent));
}

async fn a_server_that_was_never_noted_is_found_again(rig: &mut Rig) {
    rig.start("app-1", IDLE).await;
    fs::remove_file(rig.note("server")).unwrap();
    rig.start("app-2", IDLE).await;
    assert_eq!(rig.tmux.terminals().await.unwrap(), ["app-1", "app-2"]);
}

async fn agents_that_die_with_the_server_are_lost_whatever_their_status(rig: &mut Rig) {
    let polite = "trap 'exit 0' HUP; echo $$ > $NAME; while :; do sleep 1; done";
    let reader = "trap '' HUP; echo $$ > $NAME; cat; exit 0";
    let mut agents = Vec::new();
    for (name, script) in
        [("app-1", IDLE), ("app-2", polite), ("app-3", reader), ("app-4", STUBBORN)]
    {
        agents.push((rig.start(name, script).await, rig.pid(name).await));
    }
    let server = rig.server();
    rig::signal(server, Signal::KILL);
    dies(server).await;
    rig.tmux.patrol().await.unwrap();
    for (seat, agent) in &agents {
        assert!(is_lost(rig, seat).await, "{}", seat.session);
        assert!(!lives(*agent));
        assert_eq!(rig.tmux.screen(seat, Extent::History).await, Ok(None));
        assert_eq!(rig.end(seat).await.terminal_left, None);
    }
    let again = rig.start("app-5", IDLE).await;
    assert_eq!(rig.tmux.probe(&again, 1).await, Probe::Alive);
}

async fn an_agent_outlives_its_killed_parent(rig: &mut Rig) {
    let seat = rig.start("app-1", STUBBORN).await;
    let agent = rig.pid("app-1").await;
    let parent = rig::parent(agent);
    rig::signal(parent, Signal::KILL);
    dies(parent).await;
    assert_eq!(rig.tmux.probe(&seat, 1).await, Probe::Alive);

    // Its pane is dead, and a paste would crash the server.
    until("a dead pane", async || rig.by_hand(&["display", "-p", "#{pane_dead}"]) == "1").await;
    assert_eq!(rig.tmux.type_in(&seat, &Input::Line("hi".into())).await, Ok(Typed::NoAgent));
    assert_eq!(rig.tmux.terminals().await.unwrap(), ["app-1"]);

    let (lost, ()) = tokio::join!(is_lost(rig, &seat), async { rig::signal(agent, Signal::KILL) });
    assert!(lost);
}

async fn a_shutdown_loses_the_agent(rig: &mut Rig) {
    let seat = rig.start("app-1", "trap 'exit 0' TERM; echo $$ > $NAME; sleep 600").await;
    rig::signal(rig::parent(rig.pid("app-1").await), Signal::TERM);
    assert!(is_lost(rig, &seat).await);
}

/// Leaves the notes of a launch whose processes were killed before they could note an exit.
async fn vanished(rig: &Rig) -> Seat {
    let seat = rig.start("app-1", IDLE).await;
    rig::signal(rig::parent(rig.pid("app-1").await), Signal::KILL);
    assert!(is_lost(rig, &seat).await);
    seat
}

async fn after_a_reboot_the_agent_is_lost_and_its_pid_is_left_alone(rig: &mut Rig) {
    // Another session's notes give a live pid with its true start time.
    let (seat, other) = (vanished(rig).await, rig.start("app-2", IDLE).await);
    for kind in ["claim", "program"] {
        let note = rig.note(&format!("seats/app-1/launch-1.{kind}"));
        fs::remove_file(&note).unwrap();
        let live = fs::read_link(rig.note(&format!("seats/app-2/launch-1.{kind}"))).unwrap();
        std::os::unix::fs::symlink(live, note).unwrap();
    }
    rig.forge("seats/app-1/launch-1.claim", "/by/boot", "an earlier boot");
    let lost = Exit::Lost("the machine restarted".into());
    assert_eq!(rig.tmux.probe(&seat, 1).await, Probe::Dead(lost));
    assert_eq!(rig.end(&seat).await.processes, 0);
    assert_eq!(rig.tmux.probe(&other, 1).await, Probe::Alive);
}

async fn a_reused_pid_is_never_signalled(rig: &mut Rig) {
    let seat = vanished(rig).await;
    let server = rig.server();
    rig.by_hand(&["kill-server"]);
    dies(server).await;
    fs::remove_file(rig.socket()).unwrap();

    let mut stranger = Command::new("sleep").arg("600").spawn().unwrap();
    let reaped = Finally(stranger.id(), Signal::KILL);
    for (note, at) in [
        ("seats/app-1/launch-1.claim", "/by"),
        ("seats/app-1/launch-1.program", ""),
        ("server", ""),
    ] {
        rig.forge(note, &format!("{at}/pid"), stranger.id());
        rig.forge(note, &format!("{at}/start"), 1);
    }
    assert!(is_lost(rig, &seat).await);
    rig.tmux.patrol().await.unwrap();
    assert_eq!(rig.end(&seat).await.processes, 0);
    assert!(lives(stranger.id()));
    drop(reaped);
    stranger.wait().unwrap();
}

async fn an_unreadable_note_is_no_death_and_does_not_stop_an_ending(rig: &mut Rig) {
    let seat = rig.start("app-1", IDLE).await;
    let agent = rig.pid("app-1").await;
    rig.forge("seats/app-1/launch-1.claim", "/by", "nonsense");
    assert!(matches!(rig.tmux.probe(&seat, 1).await, Probe::Unknown(_)));
    assert_eq!(rig.tmux.wait(&seat, 1).now_or_never(), None);
    assert!(rig.tmux.end(&seat, Duration::ZERO).await.unwrap().terminal);
    assert!(!lives(agent));
}

async fn an_idle_patrol_runs_no_tmux(rig: &mut Rig) {
    let seat = rig.start("app-1", IDLE).await;
    let without = rig.tmux.clone().program(rig.path("missing"));
    assert_eq!(without.patrol().await, Ok(()));
    assert_eq!(without.probe(&seat, 1).await, Probe::Alive);
    assert_eq!(without.end(&rig.seat("app-2"), Duration::MAX).await, Ok(Default::default()));
}
