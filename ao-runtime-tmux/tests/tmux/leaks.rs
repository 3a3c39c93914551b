//! Every process of a session is ended, and no other.

use std::{
    process::{Command, Stdio},
    time::Duration,
};

use ao_core::{
    ports::{Exit, Marker, Probe, Runtime},
    testkit::eventually_async,
};
use ao_runtime_tmux::{Tmux, process};
use rustix::process::Signal;

use crate::fixture::{self, Fixture, IDLE, STUBBORN, SignalOnDrop, dies, freeze, lives};

crate::trials! {
    either: [
        stubborn_children_are_gone_when_end_returns,
        strangers_survive_and_marked_processes_do_not,
        a_stopped_agent_still_gets_to_clean_up,
        a_daemon_started_by_an_agent_outlives_it,
        a_process_is_owned_by_the_session_it_descends_from,
        a_session_is_found_with_no_readable_marker,
    ],
    subreaper: [
        #[cfg(target_os = "linux")]
        an_orphan_with_no_marker_is_found,
        #[cfg(target_os = "linux")]
        what_an_agent_leaves_is_ended_without_a_supervisor,
        children_get_the_whole_grace_period,
        an_interactive_shell_needs_no_kill_and_its_job_gets_to_clean_up,
        a_tree_that_keeps_forking_is_ended,
        a_server_started_inside_another_folders_session_outlives_it,
        a_process_is_described_without_its_arguments,
    ],
}

/// Defines `$STAY`, a script that writes its pid to the file `$0` and that only KILL ends.
const STAY: &str = r#"STAY='trap "" HUP TERM; echo $$ > $0; exec sleep 600'"#;
/// Has left its parent, its process group, its terminal and its variables behind.
#[cfg(target_os = "linux")]
const ORPHAN: &str = r#"(env -i "$TEST_PROGRAM" as-setsid /bin/sh -c "$STAY" orphan &)"#;

async fn stubborn_children_are_gone_when_end_returns(fixture: &mut Fixture) {
    let children = r#"nohup sh -c "$STAY" nohup >/dev/null & "$TEST_PROGRAM" as-setsid sh -c "$STAY" setsid &
        ("$TEST_PROGRAM" as-setsid sh -c "$STAY" forked &); env -i /bin/sh -c "$STAY" bare &"#;
    let seat = fixture.start("app-1", &format!("{STAY}; {children} {STUBBORN}")).await;
    let mut pids = Vec::new();
    for name in ["nohup", "setsid", "forked", "bare", "app-1"] {
        pids.push(fixture.pid(name).await);
    }
    let parent = fixture::parent(pids[4]);
    let ended = fixture.end(&seat).await;
    assert_eq!((ended.processes, ended.terminal), (5, true));
    assert!(!pids.into_iter().chain([parent]).any(lives));
    assert_eq!(fixture.end(&seat).await, Default::default());
    assert!(!fixture.state_file("seats/app-1").exists());
}

#[cfg(target_os = "linux")]
async fn an_orphan_with_no_marker_is_found(fixture: &mut Fixture) {
    let seat = fixture.start("app-1", &format!("{STAY}; {ORPHAN}; {IDLE}")).await;
    let (orphan, agent) = (fixture.pid("orphan").await, fixture.pid("app-1").await);
    assert_eq!(fixture::parent(orphan), fixture::parent(agent));
    assert_eq!(
        fixture.tmux.owner(orphan, std::slice::from_ref(&seat)).await,
        Some(seat.session.clone())
    );
    assert_eq!(fixture.end(&seat).await.processes, 2);
    assert!(!lives(orphan));
}

#[cfg(target_os = "linux")]
async fn what_an_agent_leaves_is_ended_without_a_supervisor(fixture: &mut Fixture) {
    let script = format!("{STAY}; {ORPHAN}; until [ -s orphan ]; do sleep 0.1; done; exit 3");
    let seat = fixture.start("app-1", &script).await;
    dies(fixture.pid("orphan").await).await;
    assert_eq!(fixture.tmux.probe(&seat, 1).await, Probe::Dead(Exit::Code(3)));
}

async fn strangers_survive_and_marked_processes_do_not(fixture: &mut Fixture) {
    let seat = fixture.start("app-1", IDLE).await;
    let sleep = |marker: String| {
        let mut sleep = tokio::process::Command::new("sleep");
        sleep.arg("600").current_dir(fixture.path("")).env(Marker::VARIABLE, marker);
        sleep.kill_on_drop(true).spawn().unwrap()
    };
    fixture.pid("app-1").await;
    let stranger = sleep(format!("{}0", seat.marker.as_str()));
    assert_eq!(fixture.end(&seat).await.processes, 1);

    let hook = sleep(seat.marker.as_str().to_owned());
    let is_owned = async || {
        fixture.tmux.owner(hook.id().unwrap(), std::slice::from_ref(&seat)).await.is_some()
    };
    eventually_async("the hook had started", is_owned).await;
    assert_eq!(fixture.end(&seat).await.processes, 1);
    assert!(!lives(hook.id().unwrap()) && lives(stranger.id().unwrap()));
}

async fn a_stopped_agent_still_gets_to_clean_up(fixture: &mut Fixture) {
    let script = "trap 'echo yes > cleaned; exit' TERM; echo $$ > $NAME; while :; do read x; done";
    let seat = fixture.start("app-1", script).await;
    fixture::signal(fixture.pid("app-1").await, Signal::STOP);
    assert_eq!(fixture.tmux.probe(&seat, 1).await, Probe::Alive);
    fixture.tmux.end(&seat, Duration::MAX).await.unwrap();
    assert!(fixture.path("cleaned").exists());
}

async fn children_get_the_whole_grace_period(fixture: &mut Fixture) {
    // It takes longer to clean up than the subreaper alone would allow, and starts nothing to do so.
    let slow = r#"trap 'read -t 3 x <> fifo; echo yes > cleaned; exit' TERM; trap '' HUP
        mkfifo fifo; echo $$ > slow; while :; do read -t 0.1 x <> fifo; done"#;
    let seat = fixture.seat("app-1");
    let mut launch = fixture.script(&seat, &format!(r#"bash -c "$0" & {IDLE}"#));
    launch.argv.push(slow.to_owned());
    fixture.tmux.launch(&seat, &launch).await.unwrap();
    fixture.pid("slow").await;
    fixture.tmux.end(&seat, Duration::from_secs(60)).await.unwrap();
    assert!(fixture.path("cleaned").exists());
}

async fn an_interactive_shell_needs_no_kill_and_its_job_gets_to_clean_up(fixture: &mut Fixture) {
    let job = r"trap 'read -t 0.5 x <> fifo; echo yes > cleaned; exit' TERM
        mkfifo fifo; echo $$ > job; while :; do read -t 0.1 x <> fifo; done";
    std::fs::write(fixture.path("job.sh"), job).unwrap();
    for (name, shell) in [("app-1", "sh -i"), ("app-2", "bash --norc -i")] {
        let seat = fixture.start(name, &format!("rm -f fifo job cleaned; exec {shell}")).await;
        let line = ao_core::ports::Input::Line("echo $$ > $NAME; bash job.sh".to_owned());
        fixture.tmux.type_in(&seat, &line).await.unwrap();
        fixture.pid(name).await;
        fixture.pid("job").await;
        fixture.tmux.end(&seat, Duration::MAX).await.unwrap();
        assert!(fixture.path("cleaned").exists(), "{shell}");
    }
}

async fn a_tree_that_keeps_forking_is_ended(fixture: &mut Fixture) {
    let script = "trap '' TERM HUP; while :; do sleep 600 & echo $! >> forked; sleep 0.01; done";
    let seat = fixture.start("app-1", script).await;
    fixture.line("forked").await;
    fixture.end(&seat).await;
    assert!(!fixture.line("forked").await.lines().any(|pid| lives(pid.parse().unwrap())));
}

async fn a_daemon_started_by_an_agent_outlives_it(fixture: &mut Fixture) {
    let daemon = "env -i /bin/sleep 600 & echo $! > $HOME/child; echo $$ > $HOME/daemon; wait";
    let seat =
        fixture.start("app-1", &format!(r#""$TEST_PROGRAM" as-cli '{daemon}'; {IDLE}"#)).await;
    let spared = [fixture.pid("daemon").await, fixture.pid("child").await]
        .map(|pid| SignalOnDrop(pid, Signal::KILL));
    let parent = fixture::parent(fixture.pid("app-1").await);
    assert_eq!(fixture.tmux.owner(spared[1].0, std::slice::from_ref(&seat)).await, None);
    assert_eq!(fixture.end(&seat).await.processes, 1);
    assert!(spared.iter().all(|process| lives(process.0)) && !lives(parent));
}

async fn a_server_started_inside_another_folders_session_outlives_it(fixture: &mut Fixture) {
    let inner = Fixture::new(fixture.subreaper.clone());
    let (home, scratch) = (inner.home.display(), inner.path(""));
    let start =
        format!(r#""$TEST_PROGRAM" as-daemon {home} {} inner-1 '{IDLE}'"#, scratch.display());
    let kept = inner.seat("inner-1");
    let seat = fixture.start("app-1", &format!("echo $PPID > parent; {start}")).await;
    assert_eq!(fixture.tmux.wait(&seat, 1).await, Exit::Code(0));
    dies(fixture.pid("parent").await).await;
    assert_eq!(fixture.end(&seat).await.processes, 0);
    assert_eq!(Tmux::new(&inner.home).probe(&kept, 1).await, Probe::Alive);
    assert_eq!(inner.tmux.terminals().await.unwrap(), ["inner-1"]);
}

async fn a_process_is_owned_by_the_session_it_descends_from(fixture: &mut Fixture) {
    let other = fixture.start("app-2", IDLE).await;
    let liar = format!(r#"{}={} sh -c "$STAY" liar"#, Marker::VARIABLE, other.marker.as_str());
    let script = format!(r#"{STAY}; env -i /bin/sh -c "$STAY" bare & {liar} & {IDLE}"#);
    let seats = [other, fixture.start("app-1", &script).await];
    for (name, owner) in [("app-1", 1), ("bare", 1), ("liar", 1), ("app-2", 0)] {
        let found = fixture.tmux.owner(fixture.pid(name).await, &seats).await;
        assert_eq!(found.as_ref(), Some(&seats[owner].session), "{name}");
    }
    for nobody in [0, 1, u32::MAX, std::process::id(), fixture.server()] {
        assert_eq!(fixture.tmux.owner(nobody, &seats).await, None);
    }
}

/// macOS hides the environment of its own programs. Here, no process has the marker at all.
async fn a_session_is_found_with_no_readable_marker(fixture: &mut Fixture) {
    let without_marker = r#"for word; do
        shift; case $word in AO_SESSION_MARKER=*) word=HIDDEN=1 ;; esac; set -- "$@" "$word"
    done; exec tmux "$@""#;
    fixture.tmux = fixture.tmux.clone().program(fixture.program("hiding-tmux", without_marker));
    let (seat, script) =
        (fixture.seat("app-1"), format!(r#"{STAY}; (sh -c "$STAY" orphan &); {IDLE}"#));
    let mut launch = fixture.script(&seat, &script);
    launch.argv.splice(..0, ["env", "-u", Marker::VARIABLE].map(str::to_owned));
    fixture.tmux.launch(&seat, &launch).await.unwrap();
    let pids = [fixture.pid("app-1").await, fixture.pid("orphan").await];
    let _kill = pids.map(|pid| SignalOnDrop(pid, Signal::KILL));
    assert_eq!(fixture.tmux.probe(&seat, 1).await, Probe::Alive);
    for pid in pids {
        assert_eq!(
            fixture.tmux.owner(pid, std::slice::from_ref(&seat)).await.as_ref(),
            Some(&seat.session)
        );
    }
    assert_eq!(fixture.end(&seat).await.processes, 2);
    assert!(!pids.into_iter().any(lives));
}

async fn a_process_is_described_without_its_arguments(_: &mut Fixture) {
    let mut cat = Command::new("cat").arg("-").stdin(Stdio::piped()).spawn().unwrap();
    let frozen = freeze(cat.id()).await;
    let found = process::describe(cat.id()).unwrap();
    assert_eq!((found.program.as_str(), found.parent), ("cat", Some(std::process::id())));
    assert!(!found.terminal);
    drop(frozen);
    cat.wait().unwrap();
    assert_eq!(process::describe(cat.id()), None);
}
