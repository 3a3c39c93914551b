//! Agents are judged rightly when tmux hangs, dies or loses its socket, and when pids are reused.

use std::{fs, process::Command, time::Duration};

use ao_core::{
    ports::{Exit, Extent, Input, Probe, Runtime, Seat, Typed},
    testkit::eventually_async,
};
use futures_util::FutureExt;
use rustix::process::Signal;

use crate::fixture::{self, Fixture, IDLE, STUBBORN, SignalOnDrop, dies, freeze, lives};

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
        a_server_that_was_never_stored_is_found_again,
        after_a_reboot_the_agent_is_lost_and_its_pid_is_left_alone,
        a_reused_pid_is_never_signalled,
        an_unreadable_state_file_is_no_death_and_does_not_stop_an_ending,
        a_shutdown_loses_the_agent,
        an_idle_patrol_runs_no_tmux,
        callers_do_not_wait_for_a_hung_tmux_one_after_another,
    ],
}

async fn is_lost(fixture: &Fixture, seat: &Seat) -> bool {
    matches!(fixture.tmux.wait(seat, 1).await, Exit::Lost(_))
}

async fn a_hung_tmux_makes_no_agent_dead_and_does_not_stop_an_ending(fixture: &mut Fixture) {
    let (ended, kept) = (fixture.start("app-1", IDLE).await, fixture.start("app-2", IDLE).await);
    let agent = fixture.pid("app-1").await;
    let frozen = freeze(fixture.server()).await;
    assert!(fixture.tmux.health_check().await.is_err());
    assert!(fixture.tmux.screen(&kept, Extent::Visible).await.is_err());
    assert!(fixture.tmux.terminals().await.is_err());
    assert_eq!(fixture.tmux.probe(&kept, 1).await, Probe::Alive);
    assert_eq!(fixture.tmux.wait(&kept, 1).now_or_never(), None);

    let report = fixture.end(&ended).await;
    assert!(report.processes == 1 && !report.terminal && report.terminal_left.is_some());
    assert!(!lives(agent));

    drop(frozen);
    fixture.restart();
    assert_eq!(fixture.tmux.terminals().await.unwrap(), ["app-1", "app-2"]);
    fixture.tmux.health_check().await.unwrap();
    assert_eq!(fixture.tmux.terminals().await.unwrap(), ["app-2"]);
    assert_eq!(fixture.tmux.probe(&kept, 1).await, Probe::Alive);
}

/// Makes each call that has this word hang, and leaves it in the script `late`, to be run later.
fn delay_calls(fixture: &mut Fixture, word: &str) {
    let late = fixture.path("late").display().to_string();
    let script = format!(
        r#"case "$*" in *{word}*) printf '%s\0' "$@" > {late}.args; echo > {late}; exec sleep 600; esac
exec tmux "$@""#
    );
    fixture.tmux = fixture.tmux.clone().program(fixture.program("slow-tmux", &script));
}

fn run_late(fixture: &Fixture) {
    let args = fs::read_to_string(fixture.path("late.args")).unwrap();
    Command::new("tmux").args(args.split_terminator('\0')).output().unwrap();
}

async fn a_launch_in_flight_is_revoked_for_good(fixture: &mut Fixture) {
    let seat = fixture.seat("app-1");
    let mut launch = fixture.script(&seat, "echo $$ >> started; exec sleep 600");
    delay_calls(fixture, "new-session");
    tokio::select! {
        _ = fixture.tmux.launch(&seat, &launch) => panic!("the launch was not held back"),
        _ = fixture.line("late") => {}
    }
    fixture.restart();
    assert_eq!(fixture.tmux.probe(&seat, 1).await, Probe::Absent);
    fixture.end(&seat).await;

    run_late(fixture);
    eventually_async("the pane had closed", async || {
        fixture.tmux.health_check().await.unwrap();
        fixture.tmux.terminals().await.unwrap().is_empty()
    })
    .await;
    assert!(!fixture.path("started").exists());

    launch.number = 2;
    fixture.tmux.launch(&seat, &launch).await.unwrap();
    run_late(fixture);
    assert_eq!(fixture.tmux.probe(&seat, 2).await, Probe::Alive);
    assert!(lives(fixture.pid("started").await));
}

async fn a_late_removal_spares_the_next_launch(fixture: &mut Fixture) {
    let seat = fixture.start("app-1", IDLE).await;
    delay_calls(fixture, "kill-session");
    assert!(fixture.end(&seat).await.terminal_left.is_some());
    fixture.restart();
    let mut launch = fixture.script(&seat, "echo second; exec sleep 600");
    launch.number = 2;
    fixture.tmux.launch(&seat, &launch).await.unwrap();
    run_late(fixture);
    fixture.tmux.health_check().await.unwrap();
    fixture.shows(&seat, "second").await;
    assert_eq!(fixture.tmux.probe(&seat, 2).await, Probe::Alive);
}

async fn a_deleted_socket_is_mended_and_no_second_server_starts(fixture: &mut Fixture) {
    let seat = fixture.start("app-1", "exec cat").await;
    let server = fixture.server();
    fs::remove_file(fixture.socket()).unwrap();
    fixture.tmux.health_check().await.unwrap();
    assert_eq!(fixture.server(), server);

    fs::remove_file(fixture.socket()).unwrap();
    fixture.restart();
    fixture.start("app-2", IDLE).await;
    assert_eq!(fixture.server(), server);
    assert_eq!(fixture.tmux.type_in(&seat, &Input::Line("hi".into())).await, Ok(Typed::Sent));
}

async fn a_server_that_was_never_stored_is_found_again(fixture: &mut Fixture) {
    fixture.start("app-1", IDLE).await;
    fs::remove_file(fixture.state_file("server")).unwrap();
    fixture.start("app-2", IDLE).await;
    assert_eq!(fixture.tmux.terminals().await.unwrap(), ["app-1", "app-2"]);
}

async fn agents_that_die_with_the_server_are_lost_whatever_their_status(fixture: &mut Fixture) {
    let polite = "trap 'exit 0' HUP; echo $$ > $NAME; while :; do sleep 1; done";
    let reader = "trap '' HUP; echo $$ > $NAME; cat; exit 0";
    let mut agents = Vec::new();
    for (name, script) in
        [("app-1", IDLE), ("app-2", polite), ("app-3", reader), ("app-4", STUBBORN)]
    {
        agents.push((fixture.start(name, script).await, fixture.pid(name).await));
    }
    let server = fixture.server();
    fixture::signal(server, Signal::KILL);
    dies(server).await;
    fixture.tmux.health_check().await.unwrap();
    for (seat, agent) in &agents {
        assert!(is_lost(fixture, seat).await, "{}", seat.session);
        assert!(!lives(*agent));
        assert_eq!(fixture.tmux.screen(seat, Extent::History).await, Ok(None));
        assert_eq!(fixture.end(seat).await.terminal_left, None);
    }
    let again = fixture.start("app-5", IDLE).await;
    assert_eq!(fixture.tmux.probe(&again, 1).await, Probe::Alive);
}

async fn an_agent_outlives_its_killed_parent(fixture: &mut Fixture) {
    let seat = fixture.start("app-1", STUBBORN).await;
    let agent = fixture.pid("app-1").await;
    let parent = fixture::parent(agent);
    fixture::signal(parent, Signal::KILL);
    dies(parent).await;
    assert_eq!(fixture.tmux.probe(&seat, 1).await, Probe::Alive);

    // Its pane is dead, and a paste would crash the server.
    eventually_async("the pane was dead", async || {
        fixture.by_hand(&["display", "-p", "#{pane_dead}"]) == "1"
    })
    .await;
    assert_eq!(fixture.tmux.type_in(&seat, &Input::Line("hi".into())).await, Ok(Typed::NoAgent));
    assert_eq!(fixture.tmux.terminals().await.unwrap(), ["app-1"]);

    let (lost, ()) =
        tokio::join!(is_lost(fixture, &seat), async { fixture::signal(agent, Signal::KILL) });
    assert!(lost);
}

async fn a_shutdown_loses_the_agent(fixture: &mut Fixture) {
    let seat = fixture.start("app-1", "trap 'exit 0' TERM; echo $$ > $NAME; sleep 600").await;
    fixture::signal(fixture::parent(fixture.pid("app-1").await), Signal::TERM);
    assert!(is_lost(fixture, &seat).await);
}

/// Leaves the files of a launch whose processes were killed before they could record an exit.
async fn vanished(fixture: &Fixture) -> Seat {
    let seat = fixture.start("app-1", IDLE).await;
    fixture::signal(fixture::parent(fixture.pid("app-1").await), Signal::KILL);
    assert!(is_lost(fixture, &seat).await);
    seat
}

async fn after_a_reboot_the_agent_is_lost_and_its_pid_is_left_alone(fixture: &mut Fixture) {
    // Another session's files give a live pid with its true start time.
    let (seat, other) = (vanished(fixture).await, fixture.start("app-2", IDLE).await);
    for kind in ["claim", "program"] {
        let note = fixture.state_file(&format!("seats/app-1/launch-1.{kind}"));
        fs::remove_file(&note).unwrap();
        let live =
            fs::read_link(fixture.state_file(&format!("seats/app-2/launch-1.{kind}"))).unwrap();
        std::os::unix::fs::symlink(live, note).unwrap();
    }
    fixture.edit_state("seats/app-1/launch-1.claim", "/by/boot", "an earlier boot");
    let lost = Exit::Lost("the machine restarted".into());
    assert_eq!(fixture.tmux.probe(&seat, 1).await, Probe::Dead(lost));
    assert_eq!(fixture.end(&seat).await.processes, 0);
    assert_eq!(fixture.tmux.probe(&other, 1).await, Probe::Alive);
}

async fn a_reused_pid_is_never_signalled(fixture: &mut Fixture) {
    let seat = vanished(fixture).await;
    let server = fixture.server();
    fixture.by_hand(&["kill-server"]);
    dies(server).await;
    fs::remove_file(fixture.socket()).unwrap();

    let mut stranger = Command::new("sleep").arg("600").spawn().unwrap();
    let reaped = SignalOnDrop(stranger.id(), Signal::KILL);
    for (note, at) in [
        ("seats/app-1/launch-1.claim", "/by"),
        ("seats/app-1/launch-1.program", ""),
        ("server", ""),
    ] {
        fixture.edit_state(note, &format!("{at}/pid"), stranger.id());
        fixture.edit_state(note, &format!("{at}/start"), 1);
    }
    assert!(is_lost(fixture, &seat).await);
    fixture.tmux.health_check().await.unwrap();
    assert_eq!(fixture.end(&seat).await.processes, 0);
    assert!(lives(stranger.id()));
    drop(reaped);
    stranger.wait().unwrap();
}

async fn an_unreadable_state_file_is_no_death_and_does_not_stop_an_ending(fixture: &mut Fixture) {
    let seat = fixture.start("app-1", IDLE).await;
    let agent = fixture.pid("app-1").await;
    fixture.edit_state("seats/app-1/launch-1.claim", "/by", "nonsense");
    assert!(matches!(fixture.tmux.probe(&seat, 1).await, Probe::Unknown(_)));
    assert_eq!(fixture.tmux.wait(&seat, 1).now_or_never(), None);
    assert!(fixture.tmux.end(&seat, Duration::ZERO).await.unwrap().terminal);
    assert!(!lives(agent));
}

async fn an_idle_patrol_runs_no_tmux(fixture: &mut Fixture) {
    let seat = fixture.start("app-1", IDLE).await;
    let without = fixture.tmux.clone().program(fixture.path("missing"));
    assert_eq!(without.health_check().await, Ok(()));
    assert_eq!(without.probe(&seat, 1).await, Probe::Alive);
    assert_eq!(without.end(&fixture.seat("app-2"), Duration::MAX).await, Ok(Default::default()));
}

async fn callers_do_not_wait_for_a_hung_tmux_one_after_another(fixture: &mut Fixture) {
    let script = format!("echo >> {}; exec sleep 600", fixture.path("calls").display());
    fixture.tmux = fixture.tmux.clone().program(fixture.program("hung-tmux", &script));
    let fixture = &*fixture;
    let launches = futures_util::future::join_all((1..=20).map(async |n| {
        let seat = fixture.seat(&format!("app-{n}"));
        fixture.tmux.launch(&seat, &fixture.script(&seat, IDLE)).await
    }));
    let (launches, check, _) = tokio::join!(launches, fixture.tmux.check(), fixture.tmux.release());
    assert!(launches.iter().all(Result::is_err) && check.is_err());
    assert!(fs::read_to_string(fixture.path("calls")).unwrap().lines().count() < 10);
}
