//! 2,000 running sessions.

use std::{
    fs,
    io::{BufRead, BufReader},
    process::Stdio,
    thread::sleep,
    time::{Duration, Instant},
};

use ao_tests::{Process, Signal};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::{
    bench::{Bench, IDLE, megabytes, run},
    table::{amount, medians, percentile, ratio},
};

const LIVE: usize = 2000;
const EXITS: usize = 200;
/// After spawns or its own start, the daemon looks at every session's branch.
const CALM_AFTER: Duration = Duration::from_secs(30);
const IDLE_FOR: Duration = Duration::from_secs(60);

/// The daemon and tmux inherit the usual soft limit.
fn limit_open_files() {
    setrlimit(Resource::Nofile, Rlimit { current: Some(1024), ..getrlimit(Resource::Nofile) })
        .unwrap();
}

pub(crate) fn measure(ao: &str) {
    limit_open_files();
    let bench = Bench::new(ao, 50);
    bench.spawn_idle(LIVE);

    let list_panes = bench.tmux(&["list-panes", "-a"]);
    let [ls, panes] = medians(21, |_| [run(bench.ao(["ls"])), run(list_panes.clone())]);
    ratio("`ao ls` with 2,000 sessions", ls, ("`tmux list-panes -a`", panes), 2.0);

    idle(&bench);
    memory(&bench);
    exits(&bench);
}

fn agents(bench: &Bench) -> Vec<Process> {
    let is_agent = |process: &Process| {
        process.command == IDLE.join(" ") && process.variable("AO_SESSION_ID").is_some()
    };
    bench.processes().into_iter().filter(is_agent).collect()
}

fn in_panes(bench: &Bench) -> Vec<u32> {
    let parents: Vec<u32> = agents(bench).iter().map(|agent| agent.parent).collect();
    assert_eq!(parents.len(), LIVE);
    parents
}

fn idle(bench: &Bench) {
    let all = [in_panes(bench), vec![bench.daemon().pid, bench.tmux_server().pid]].concat();
    let cpu = || all.iter().map(|pid| cpu_time(*pid)).sum::<Duration>();
    sleep(CALM_AFTER);
    let before = cpu();
    sleep(IDLE_FOR);
    amount(
        "2,000 idle sessions: CPU of the daemon, tmux and `ao` in the panes",
        (cpu() - before).as_secs_f64() / IDLE_FOR.as_secs_f64() * 100.0,
        "% of a core",
        0.5,
    );
}

fn memory(bench: &Bench) {
    let (daemon, in_panes) = (bench.daemon().pid, in_panes(bench));
    amount(
        "2,000 idle sessions: the daemon (RSS)",
        megabytes(daemon, "smaps_rollup", "Rss:"),
        " MB",
        150.0,
    );
    let largest =
        in_panes.iter().map(|pid| megabytes(*pid, "smaps_rollup", "Pss:")).fold(0.0, f64::max);
    println!(
        "| 2,000 idle sessions: `ao` in one pane (PSS, the largest) | | | {largest:.2} MB | | |"
    );
}

/// Its own and its reaped children's, in ticks of 10 ms. Threads that have ended count too.
fn cpu_time(pid: u32) -> Duration {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    let times = stat.rsplit_once(") ").unwrap().1.split(' ').skip(11).take(4);
    Duration::from_millis(10 * times.map(|ticks| ticks.parse::<u64>().unwrap()).sum::<u64>())
}

/// From the signal that ends an agent to its event on the output of `ao log --follow`.
/// Each is restored, so that all stay alive.
fn exits(bench: &Bench) {
    let mut log = bench
        .ao(["log", "--follow", "--json", "--since", "0s"])
        .to_command()
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut events = BufReader::new(log.stdout.take().unwrap()).lines();
    sleep(Duration::from_secs(1));
    let mut samples = Vec::new();
    for agent in agents(bench).into_iter().take(EXITS) {
        let id = agent.variable("AO_SESSION_ID").unwrap();
        let began = Instant::now();
        agent.signal(Signal::TERM);
        events
            .find(|line| {
                line.as_ref().is_ok_and(|line| {
                    line.contains("session_exited") && line.contains(&format!("\"{id}\""))
                })
            })
            .unwrap()
            .unwrap();
        samples.push(began.elapsed());
        run(bench.ao(["restore", &id]));
    }
    log.kill().and_then(|()| log.wait()).unwrap();
    amount(
        "an agent's exit until its event, at 2,000 sessions: 99th percentile",
        percentile(samples, 99).as_secs_f64() * 1000.0,
        " ms",
        50.0,
    );
}
