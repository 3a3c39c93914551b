//! Set-up and teardown commands.

use std::time::Duration;

use ao_core::ports::{Exit, Probe, Runtime};

use crate::rig::{IDLE, Rig, lives};

crate::trials! {
    either: [
        a_job_gives_its_exit_and_both_outputs,
        only_the_end_of_a_long_output_is_kept,
        a_background_child_does_not_hold_up_its_job_and_lives_until_the_end,
        a_job_past_its_time_limit_lives_until_the_end,
        a_later_supervisor_ends_a_job_that_shed_its_marker,
    ],
    subreaper: [
        #[cfg(target_os = "linux")]
        a_jobs_orphan_with_no_marker_is_found,
    ],
}

async fn a_job_gives_its_exit_and_both_outputs(rig: &mut Rig) {
    let seat = rig.seat("app-1");
    let job = rig.job("pwd -P; echo $AO_SESSION_MARKER $AO_SESSION_OUTSIDE >&2; cat; exit 3");
    let result = rig.tmux.run(&seat, &job).await.unwrap();
    let here = job.directory.canonicalize().unwrap();
    assert_eq!(result.output, format!("{}\n{}\n", here.display(), seat.marker.as_str()));
    assert_eq!(result.exit, Some(Exit::Code(3)));

    let killed = rig.tmux.run(&seat, &rig.job("kill -9 $$")).await.unwrap();
    assert_eq!(killed.exit, Some(Exit::Signal(9)));
    let mut astray = rig.job("true");
    astray.directory = rig.path("missing");
    assert!(rig.tmux.run(&seat, &astray).await.is_err());
    assert_eq!(rig.end(&seat).await, Default::default());
}

async fn only_the_end_of_a_long_output_is_kept(rig: &mut Rig) {
    let job = rig.job("seq 2000000; sleep 1; echo last");
    let output = rig.tmux.run(&rig.seat("app-1"), &job).await.unwrap().output;
    assert!(output.ends_with("1999999\n2000000\nlast\n"));
    assert_eq!(output.len(), 16 * 1024);
}

async fn a_background_child_does_not_hold_up_its_job_and_lives_until_the_end(rig: &mut Rig) {
    let seat = rig.seat("app-1");
    let child = "until [ -e go ]; do sleep 0.1; done; echo more; echo > printed; exec sleep 600";
    let job = rig.job(&format!("({child}) & echo $! > child"));
    assert_eq!(rig.tmux.run(&seat, &job).await.unwrap().exit, Some(Exit::Code(0)));
    rig.start("app-1", &format!("touch go; {IDLE}")).await;
    rig.line("printed").await;
    rig.pid("app-1").await;
    assert_eq!(rig.tmux.probe(&seat, 1).await, Probe::Alive);
    assert_eq!(rig.end(&seat).await.processes, 2);
    assert!(!lives(rig.pid("child").await));
}

async fn a_job_past_its_time_limit_lives_until_the_end(rig: &mut Rig) {
    let seat = rig.seat("app-1");
    let mut job = rig.job("echo $$ > job; exec sleep 600");
    job.time_limit = Some(Duration::from_millis(100));
    assert_eq!(rig.tmux.run(&seat, &job).await.unwrap().exit, None);
    let pid = rig.pid("job").await;
    assert!(lives(pid));
    assert_eq!(rig.end(&seat).await.processes, 1);
    assert!(!lives(pid));
}

async fn a_later_supervisor_ends_a_job_that_shed_its_marker(rig: &mut Rig) {
    let seat = rig.seat("app-1");
    let job = rig.job("exec env -i /bin/sh -c 'echo $$ > job; exec sleep 600'");
    let pid = tokio::select! {
        result = rig.tmux.run(&seat, &job) => panic!("{result:?}"),
        pid = rig.pid("job") => pid,
    };
    rig.restart();
    assert!(lives(pid));
    assert_eq!(rig.end(&seat).await.processes, 1);
    assert!(!lives(pid));
}

#[cfg(target_os = "linux")]
async fn a_jobs_orphan_with_no_marker_is_found(rig: &mut Rig) {
    let seat = rig.seat("app-1");
    let job = rig.job("env -i setsid /bin/sh -c 'echo $$ > orphan; exec sleep 600' &");
    rig.tmux.run(&seat, &job).await.unwrap();
    let orphan = rig.pid("orphan").await;
    assert_eq!(rig.end(&seat).await.processes, 1);
    assert!(!lives(orphan));
}
