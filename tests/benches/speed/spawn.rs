//! One spawn and one kill at a time.

use std::{
    fs,
    time::{Duration, Instant},
};

use ao_tests::{Call, eventually};

use crate::{
    bench::{Bench, IDLE, finish, run, start},
    table::{aside, medians, ratio},
};

const DIRTY: &str =
    "echo a >> README.md; git add README.md; echo b >> src/0/1.txt; echo c > new.txt";

/// Its first instruction writes to a pipe.
fn agent(bench: &Bench) -> String {
    bench.sh("mkfifo ../first").ok();
    format!("echo > {}; exec {}", bench.path("first").display(), IDLE.join(" "))
}

pub(crate) fn measure(ao: &str) {
    for (files, rounds, spawn_goal) in [(5000, 9, 1.0), (50_000, 3, 1.0), (50, 21, 2.0)] {
        let bench = Bench::new(ao, files);
        let agent = agent(&bench);
        bench.repo_at("rival").write(".workmux.yaml", format!("panes:\n  - command: {agent:?}\n"));
        bench.spawn_idle(1);

        let [spawn, returned, kill, bare_spawn, bare_kill, rival_spawn, rival_kill] =
            medians(rounds, |round| {
                let ([spawn, returned, kill], [bare_spawn, bare_kill]) =
                    (with_ao(&bench, &[], &agent, round), bare(&bench, &agent, round));
                let [rival_spawn, rival_kill] = if bench.has_workmux && files == 5000 {
                    with_workmux(&bench, round)
                } else {
                    Default::default()
                };
                [spawn, returned, kill, bare_spawn, bare_kill, rival_spawn, rival_kill]
            });

        let size = format!(
            "{} files",
            if files == 50 { "50".to_owned() } else { format!("{},000", files / 1000) }
        );
        let (spawning, killing) = (
            format!("spawn, until the agent runs: {size}"),
            format!("kill, with dirty work saved: {size}"),
        );
        ratio(&spawning, spawn, ("bare", bare_spawn), spawn_goal);
        if files == 5000 {
            aside(
                "spawn, until it returns after its 300 ms settling time: 5,000 files",
                returned,
                None,
            );
        }
        match files {
            5000 => ratio(&killing, kill, ("bare", bare_kill), 0.1),
            _ => aside(&killing, kill, Some(("bare", bare_kill))),
        }
        if bench.has_workmux && files == 5000 {
            aside(&spawning, spawn, Some(("workmux", rival_spawn)));
            aside(&killing, kill, Some(("workmux", rival_kill)));
        }
    }
}

pub(crate) fn measure_sandbox(ao: &str) {
    let bench = Bench::new(ao, 5000);
    let agent = agent(&bench);
    bench.settings(&format!("notify.desktop = false\nsandbox.write = [{:?}]", bench.path("first")));
    bench.spawn_idle(1);
    let [sandboxed, plain] = medians(9, |round| {
        [&["--sandbox"][..], &[]].map(|flags| with_ao(&bench, flags, &agent, round)[0])
    });
    ratio("sandboxed spawn, until the agent runs: 5,000 files", sandboxed, ("plain", plain), 1.3);
}

pub(crate) fn measure_standby(ao: &str) {
    let bench = Bench::new(ao, 5000);
    let agent = agent(&bench);
    bench
        .settings("notify.desktop = false\nstandby = 1\nsetup = ['sleep 0.5; touch .git-ignored']");
    bench.spawn_idle(1);
    let await_standby =
        || eventually("a standby was ready", || bench.status()["standbys"][0]["bytes"].is_number());
    let [taken, bare] = medians(9, |round| {
        await_standby();
        let taken = with_ao(&bench, &[], &agent, round)[0];
        await_standby();
        [taken, bare(&bench, &agent, round)[0]]
    });
    assert_eq!(bench.events("standby_taken").len(), 10);
    ratio(
        "spawn from a standby with a set-up, until the agent runs: 5,000 files",
        taken,
        ("bare, with none", bare),
        0.2,
    );
}

/// From `ao done` of one task to the first instruction of the one that waits for it.
pub(crate) fn measure_next_task(ao: &str) {
    let bench = Bench::new(ao, 5000);
    let agent = agent(&bench);
    let idle = r#"['sh', '-c', '"$AO_SIGNAL" idle; exec cat']"#;
    bench.settings(&format!("notify.desktop = false\nagent = 'idle'\nagents.idle = {{ command = {idle}, signals = ['idle'] }}"));
    let [next, by_hand] = medians(9, |round| {
        let commit = format!("touch work{round}; git add .; git commit -qm Work");
        let first = bench.ao(["spawn", "--land"]).ok();
        let second = bench.spawning(&["--after", &first], &agent).ok();
        // git reads every file again if a commit comes in the second of the checkout, as no agent's does.
        std::thread::sleep(Duration::from_secs(1));
        bench.worktree(&first).sh(&commit);
        bench
            .repo_at("bare")
            .sh(&format!("git switch -qc work{round}; {commit}; git switch -q main"));
        bench.quiesce();
        let [next, _] = launch(&bench, Instant::now(), &bench.ao(["done", "--session", &first]));
        bench.await_status(&first, "terminated");
        run(bench.ao(["kill", "--yes", &second]));
        bench.quiesce();
        let merge = run(bench.bare_git(&["merge", "--no-edit", &format!("work{round}")]));
        [next, merge + bare(&bench, &agent, round)[0]]
    });
    ratio("`ao done`, until the next task's agent runs: 5,000 files", next, ("bare", by_hand), 2.0);
}

/// The time from `began` to the agent's first instruction, and to the command's return.
pub(crate) fn launch(bench: &Bench, began: Instant, call: &Call) -> [Duration; 2] {
    let command = start(call);
    fs::read(bench.path("first")).unwrap();
    let first = began.elapsed();
    finish(command);
    [first, began.elapsed()]
}

fn dirty(bench: &Bench, worktree: &std::path::Path) {
    bench.repo_at(worktree).sh(DIRTY);
    bench.quiesce();
}

fn with_ao(bench: &Bench, flags: &[&str], agent: &str, round: usize) -> [Duration; 3] {
    let name = format!("round{round}");
    bench.quiesce();
    let [spawn, returned] = launch(
        bench,
        Instant::now(),
        &bench.spawning(&[flags, &["--name", &name]].concat(), agent),
    );
    run(bench.ao(["exec", &name, "--", "sh", "-c", DIRTY]));
    bench.quiesce();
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
