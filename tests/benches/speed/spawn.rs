//! One spawn and one kill at a time.

use std::{
    fs,
    time::{Duration, Instant},
};

use ao_tests::Call;

use crate::{
    bench::{Bench, IDLE, finish, run, start},
    table::{aside, medians, ratio},
};

pub(crate) fn measure(ao: &str) {
    for (files, rounds, spawn_goal) in [(5000, 9, 1.1), (50, 21, 2.0)] {
        let bench = Bench::new(ao, files);
        bench.sh("mkfifo ../first").ok();
        let agent = format!("echo > {}; exec {}", bench.path("first").display(), IDLE.join(" "));
        bench.repo_at("rival").write(".workmux.yaml", format!("panes:\n  - command: {agent:?}\n"));
        bench.spawn_idle(1);

        let [spawn, returned, kill, bare_spawn, bare_kill, rival_spawn, rival_kill] =
            medians(rounds, |round| {
                let ([spawn, returned, kill], [bare_spawn, bare_kill]) =
                    (with_ao(&bench, &agent, round), bare(&bench, &agent, round));
                let [rival_spawn, rival_kill] = if bench.has_workmux {
                    with_workmux(&bench, round)
                } else {
                    Default::default()
                };
                [spawn, returned, kill, bare_spawn, bare_kill, rival_spawn, rival_kill]
            });

        let size = if files == 50 { "50 files" } else { "5,000 files" };
        let (spawning, killing) = (
            format!("spawn, until the agent runs: {size}"),
            format!("kill, with dirty work saved: {size}"),
        );
        ratio(&spawning, spawn, ("bare", bare_spawn), spawn_goal);
        aside(
            &format!("spawn, until it returns after its 300 ms settling time: {size}"),
            returned,
            None,
        );
        match files {
            50 => aside(&killing, kill, Some(("bare", bare_kill))),
            _ => ratio(&killing, kill, ("bare", bare_kill), 0.25),
        }
        if bench.has_workmux {
            aside(&spawning, spawn, Some(("workmux", rival_spawn)));
            aside(&killing, kill, Some(("workmux", rival_kill)));
        }
    }
}

/// The time from `began` to the agent's first instruction, and to the command's return.
fn launch(bench: &Bench, began: Instant, call: &Call) -> [Duration; 2] {
    let command = start(call);
    fs::read(bench.path("first")).unwrap();
    let first = began.elapsed();
    finish(command);
    [first, began.elapsed()]
}

fn dirty(bench: &Bench, worktree: &std::path::Path) {
    bench
        .repo_at(worktree)
        .sh("echo a >> README.md; git add README.md; echo b >> src/0/1.txt; echo c > new.txt");
    bench.quiesce();
}

fn with_ao(bench: &Bench, agent: &str, round: usize) -> [Duration; 3] {
    let name = format!("round{round}");
    bench.quiesce();
    let [spawn, returned] = launch(
        bench,
        Instant::now(),
        &bench.ao(["spawn", "--name", &name, "--", "sh", "-c", agent]),
    );
    dirty(bench, &bench.worktree(&name).path);
    [spawn, returned, run(bench.ao(["kill", &name, "--yes"]))]
}

fn bare(bench: &Bench, agent: &str, round: usize) -> [Duration; 2] {
    let name = format!("round{round}");
    let worktree = bench.path("worktrees").join(&name);
    let path = worktree.to_str().unwrap();
    bench.quiesce();
    let began = Instant::now();
    run(bench.bare_git(&["worktree", "add", "-q", "-b", &name, path]));
    let [spawn, _] = launch(
        bench,
        began,
        &bench.bare_tmux(&["new-session", "-d", "-s", &name, "-c", path, "sh", "-c", agent]),
    );
    dirty(bench, &worktree);
    [
        spawn,
        run(bench.bare_tmux(&["kill-session", "-t", &format!("={name}:")]))
            + run(bench.bare_git(&["worktree", "remove", "--force", path])),
    ]
}

fn with_workmux(bench: &Bench, round: usize) -> [Duration; 2] {
    let name = format!("round{round}");
    bench.quiesce();
    let [spawn, _] = launch(bench, Instant::now(), &bench.workmux(&["add", &name]));
    dirty(bench, &bench.path("rival__worktrees").join(&name));
    [spawn, run(bench.workmux(&["remove", "--force", &name]))]
}
