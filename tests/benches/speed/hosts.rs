//! Sessions on a real ssh host, which is on this same machine.

use std::time::Instant;

use ao_tests::{SshHost, eventually, is_isolated, isolated};

use crate::{
    bench::{Bench, IDLE, run},
    spawn::launch,
    table::{medians, ratio},
};

const SESSIONS: usize = 200;

pub(crate) fn measure(ao: &str) {
    if !is_isolated() {
        let mut copy = isolated(&SshHost::NAMESPACES, std::env::current_exe().unwrap());
        return assert!(
            copy.arg("hosts").status().unwrap().success(),
            "the hosts need root, sshd and iproute2"
        );
    }
    assert!(SshHost::can_start());
    spawn(ao);
    list(ao);
}

fn with_host(ao: &str, files: usize, name: &str, number: u8) -> (SshHost, Bench) {
    let bench = Bench::new(ao, files);
    let host = SshHost::start(&bench, name, number);
    run(bench.ao(["host", "add", name, &format!("ssh://{name}")]));
    (host, bench)
}

fn spawn(ao: &str) {
    let (host, bench) = with_host(ao, 5000, "one", 1);
    bench.sh("mkfifo -m 666 ../far/first; ln -s far/first ../first").ok();
    let agent = format!("echo > /opt/lab/first; exec {}", IDLE.join(" "));
    let shared = format!(
        "ssh -o ControlMaster=auto -o ControlPersist=yes -o ControlPath={}",
        bench.path("control").display()
    );
    // Without an address, git looks up the name of the host, where no name server answers.
    bench.sh(&format!("{shared} one 'git init -q --bare bare; git config --global user.email me@example.com; tmux new-session -d sleep 86400' >/dev/null 2>&1")).ok();
    run(bench.ao(["spawn", "--host", "one", "--"]).args(IDLE));

    let [remote, bare] = medians(9, |round| {
        let name = format!("round{round}");
        for repo in ["app", "bare"] {
            bench.repo_at(repo).sh(&format!("echo {name} > README.md; git commit -qam Change"));
        }
        bench.quiesce();
        let [remote, _] = launch(
            &bench,
            Instant::now(),
            &bench.spawning(&["--host", "one", "--name", &name], &agent),
        );
        bench.quiesce();

        let there = format!(
            "git -C bare worktree add -q -b {name} ../{name} main && tmux new-session -d -c {name} \"{agent}\""
        );
        let script = format!(
            "GIT_SSH_COMMAND='{shared}' git push -q one:bare main && {shared} one '{there}'"
        );
        [remote, launch(&bench, Instant::now(), &bench.sh(&script).dir("bare"))[0]]
    });
    ratio(
        "spawn on a warm host, until the agent runs: 5,000 files",
        remote,
        ("bare, over a shared connection", bare),
        1.2,
    );
    drop(host);
}

fn list(ao: &str) {
    let ((host, far), near) = (with_host(ao, 50, "two", 2), Bench::new(ao, 50));
    near.spawn_idle(SESSIONS);
    for _ in 0..SESSIONS {
        run(far.ao(["spawn", "--host", "two", "--no-wait", "--"]).args(IDLE));
    }
    eventually("all sessions ran", || far.sessions().iter().all(|it| it["status"] == "running"));
    std::thread::sleep(std::time::Duration::from_secs(5));
    let [remote, local] = medians(21, |_| [run(far.ao(["ls"])), run(near.ao(["ls"]))]);
    ratio("`ao ls` with 200 sessions on a host", remote, ("200 here", local), 1.5);
    drop(host);
}
