//! Spawning, listing, stopping and starting 10 sessions, and then 100.

use std::time::Duration;

use crate::{
    bench::{Bench, IDLE, run},
    table::{medians, ratio, timed},
};

const SETTLING_TIME: Duration = Duration::from_millis(300);

pub(crate) fn measure(ao: &str) {
    let few = round_trip(&Bench::new(ao, 50), 10);
    let bench = Bench::new(ao, 50);
    let many = round_trip(&bench, 100);
    ratio(
        "stop and start of 100 plain commands: 50 files",
        many[1] + many[2],
        ("bare, plus one settling time", many[3] + SETTLING_TIME),
        1.5,
    );
    for (index, work) in ["spawn", "stop", "start"].into_iter().enumerate() {
        ratio(&format!("{work} of 100 sessions"), many[index], ("of 10", few[index]), 12.0);
    }
    if bench.has_workmux {
        bench
            .repo_at("rival")
            .write(".workmux.yaml", format!("panes:\n  - command: {:?}\n", IDLE.join(" ")));
        for n in 0..100 {
            run(bench.workmux(&[
                "add",
                "--background",
                "--parent-session=first",
                &format!("w{n}"),
            ]));
        }
        let [ls, list] = medians(11, |_| [run(bench.ao(["ls"])), run(bench.workmux(&["list"]))]);
        ratio("`ao ls` with 100 sessions", ls, ("workmux", list), 0.02);
    }
}

/// The times to spawn them all, stop them and start them, and for bare tmux to do the last two.
fn round_trip(bench: &Bench, count: usize) -> [Duration; 4] {
    run(bench.ao(["project", "add"]));
    let spawn = timed(|| bench.spawn_idle(count));
    let names: Vec<String> = (0..count).map(|n| format!("s{n}")).collect();
    let bare_start = || {
        names
            .iter()
            .map(|name| run(bench.bare_tmux(&["new-session", "-d", "-s", name]).args(IDLE)))
            .sum::<Duration>()
    };
    bare_start();
    let [stop, start, bare] = medians(3, |_| {
        bench.quiesce();
        let (stop, start) = (run(bench.ao(["stop"])), run(bench.ao(["start", "--restore"])));
        let bare_stop: Duration = names
            .iter()
            .map(|name| run(bench.bare_tmux(&["kill-session", "-t", &format!("={name}:")])))
            .sum();
        [stop, start, bare_stop + bare_start()]
    });
    [spawn, stop, start, bare]
}
