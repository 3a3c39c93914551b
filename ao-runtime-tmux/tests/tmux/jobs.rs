//! Set-up and teardown commands.

use std::time::Duration;

use ao_core::{
    ports::{Exit, Probe, Runtime},
    testkit::eventually_async,
};
use futures_util::FutureExt;

use crate::fixture::{self, Fixture, IDLE, lives};

crate::trials! {
    either: [
        a_job_gives_its_exit_and_both_outputs,
        only_the_end_of_a_long_output_is_kept,
        a_background_child_does_not_hold_up_its_job_and_lives_until_the_end,
        a_job_past_its_time_limit_lives_until_the_end,
        a_later_supervisor_ends_a_job_that_shed_its_marker,
        a_job_that_is_dropped_as_it_starts_does_not_survive_the_end,
    ],
    subreaper: [
        #[cfg(target_os = "linux")]
        a_jobs_orphan_with_no_marker_is_found,
    ],
}

async fn a_job_gives_its_exit_and_both_outputs(fixture: &mut Fixture) {
    let seat = fixture.seat("app-1");
    let job = fixture.job("pwd -P; echo $AO_SESSION_MARKER $AO_SESSION_OUTSIDE >&2; cat; exit 3");
    let result = fixture.tmux.run(&seat, &job).await.unwrap();
    let here = job.directory.canonicalize().unwrap();
    assert_eq!(result.output, format!("{}\n{}\n", here.display(), seat.marker.as_str()));
    assert_eq!(result.exit, Some(Exit::Code(3)));

    let killed = fixture.tmux.run(&seat, &fixture.job("kill -9 $$")).await.unwrap();
    assert_eq!(killed.exit, Some(Exit::Signal(9)));
    let mut astray = fixture.job("true");
    astray.directory = fixture.path("missing");
    assert!(fixture.tmux.run(&seat, &astray).await.is_err());
    assert_eq!(fixture.end(&seat).await, Default::default());
}

async fn only_the_end_of_a_long_output_is_kept(fixture: &mut Fixture) {
    let job = fixture.job("seq 2000000; sleep 1; echo last");
    let output = fixture.tmux.run(&fixture.seat("app-1"), &job).await.unwrap().output;
    assert!(output.ends_with("1999999\n2000000\nlast\n"));
    assert_eq!(output.len(), 16 * 1024);
}

async fn a_background_child_does_not_hold_up_its_job_and_lives_until_the_end(
    fixture: &mut Fixture,
) {
    let seat = fixture.seat("app-1");
    let child = "until [ -e go ]; do sleep 0.1; done; echo more; echo > printed; exec sleep 600";
    let job = fixture.job(&format!("({child}) & echo $! > child"));
    assert_eq!(fixture.tmux.run(&seat, &job).await.unwrap().exit, Some(Exit::Code(0)));
    fixture.start("app-1", &format!("touch go; {IDLE}")).await;
    fixture.line("printed").await;
    fixture.pid("app-1").await;
    assert_eq!(fixture.tmux.probe(&seat, 1).await, Probe::Alive);
    assert_eq!(fixture.end(&seat).await.processes, 2);
    assert!(!lives(fixture.pid("child").await));
}

async fn a_job_past_its_time_limit_lives_until_the_end(fixture: &mut Fixture) {
    let seat = fixture.seat("app-1");
    let mut job = fixture.job("echo $$ > job; exec sleep 600");
    job.time_limit = Some(Duration::from_millis(100));
    assert_eq!(fixture.tmux.run(&seat, &job).await.unwrap().exit, None);
    let pid = fixture.pid("job").await;
    assert!(lives(pid));
    assert_eq!(fixture.end(&seat).await.processes, 1);
    assert!(!lives(pid));
}

async fn a_later_supervisor_ends_a_job_that_shed_its_marker(fixture: &mut Fixture) {
    let seat = fixture.seat("app-1");
    let job = fixture.job("exec env -i /bin/sh -c 'echo $$ > job; exec sleep 600'");
    let pid = tokio::select! {
        result = fixture.tmux.run(&seat, &job) => panic!("{result:?}"),
        pid = fixture.pid("job") => pid,
    };
    fixture.restart();
    assert!(lives(pid));
    assert_eq!(fixture.end(&seat).await.processes, 1);
    assert!(!lives(pid));
}

async fn a_job_that_is_dropped_as_it_starts_does_not_survive_the_end(fixture: &mut Fixture) {
    let (seat, name) = (fixture.seat("app-1"), fixture.path("dropped").display().to_string());
    let job = fixture.job(&format!("trap '' TERM; while :; do sleep 1; done # {name}"));
    for _ in 0..10 {
        assert_eq!(fixture.tmux.run(&seat, &job).now_or_never(), None);
        fixture.tmux.end(&seat, Duration::ZERO).await.unwrap();
    }
    // The path is in the arguments of the job, and its folder in those of a subreaper.
    let scratch = fixture.path("").display().to_string();
    let processes =
        || fixture::output(std::process::Command::new("ps").args(["-Aww", "-o", "args="]));
    eventually_async("the jobs had exited", async || !processes().contains(&scratch)).await;
}

#[cfg(target_os = "linux")]
async fn a_jobs_orphan_with_no_marker_is_found(fixture: &mut Fixture) {
    let seat = fixture.seat("app-1");
    let job = fixture.job("env -i setsid /bin/sh -c 'echo $$ > orphan; exec sleep 600' &");
    fixture.tmux.run(&seat, &job).await.unwrap();
    let orphan = fixture.pid("orphan").await;
    assert_eq!(fixture.end(&seat).await.processes, 1);
    assert!(!lives(orphan));
}
