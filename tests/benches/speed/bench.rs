//! A lab with a repo of some size, and the rivals' own tmux server in it.

use std::{
    fs,
    ops::Deref,
    process::{Child, Stdio},
    time::Duration,
};

use ao_tests::{Call, Lab, eventually};

use crate::table::timed;

/// What every idle agent runs.
pub(crate) const IDLE: [&str; 2] = ["sleep", "86400"];

pub(crate) struct Bench {
    lab: Lab,
    pub(crate) has_workmux: bool,
}

impl Deref for Bench {
    type Target = Lab;

    fn deref(&self) -> &Lab {
        &self.lab
    }
}

impl Bench {
    /// `ao` has the repo `app`, the bare commands `bare`, and workmux `rival`: three copies of one
    /// packed repo of `files` files of 4 KB, 50 to a folder.
    pub(crate) fn new(ao: &str, files: usize) -> Self {
        let mut lab = Lab::new(ao);
        lab.set("WORKMUX_NO_UPDATE_CHECK", "1");
        lab.write(
            "home/.config/workmux/config.yaml",
            "auto_update_check: false\nnerdfont: false\n",
        );
        lab.settings("notify.desktop = false");
        let app = lab.app();
        for n in 1..files {
            app.write(format!("src/{}/{n}.txt", n / 50), format!("line {n:>10}\n").repeat(256));
        }
        app.commit("Fill");
        app.sh("git gc -q; cp -a . ../bare; cp -a . ../rival");
        let has_workmux = lab.sh("command -v workmux").run().code == Some(0);
        let bench = Self { lab, has_workmux };
        // Both servers are up before anything is timed, as they are after a day's first spawn.
        run(bench.bare_tmux(&["-f", "/dev/null", "new-session", "-d", "-s", "first"]).args(IDLE));
        bench
    }

    /// The lab's default server, which is the one that workmux uses.
    pub(crate) fn bare_tmux(&self, args: &[&str]) -> Call {
        self.command("tmux", args)
    }

    pub(crate) fn bare_git(&self, args: &[&str]) -> Call {
        self.command("git", args).dir("bare")
    }

    pub(crate) fn workmux(&self, args: &[&str]) -> Call {
        self.command("workmux", args).dir("rival")
    }

    pub(crate) fn spawn_idle(&self, count: usize) {
        for _ in 0..count {
            run(self.ao(["spawn", "--no-wait", "--"]).args(IDLE));
        }
        eventually("all sessions ran", || {
            self.ao(["ls"]).json()["sessions"]
                .as_array()
                .unwrap()
                .iter()
                .all(|session| session["state"] == "running")
        });
    }

    /// Lets background deletion and writing finish, so that none of it is charged to the next timing.
    pub(crate) fn quiesce(&self) {
        eventually("the trash was empty", || {
            fs::read_dir(self.home().join("trash")).map_or(0, Iterator::count) == 0
        });
        run(self.command("sync", ["-f", "."]));
    }
}

pub(crate) fn start(call: &Call) -> Child {
    call.to_command()
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap()
}

pub(crate) fn finish(child: Child) {
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

/// Runs a command with no polling, which would blur its time.
pub(crate) fn run(call: Call) -> Duration {
    timed(|| finish(start(&call)))
}

/// A field of one of the process's files in `/proc`.
pub(crate) fn megabytes(pid: u32, file: &str, field: &str) -> f64 {
    let text = fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap();
    let line = text.lines().find_map(|line| line.strip_prefix(field)).unwrap();
    line.trim_end_matches("kB").trim().parse::<f64>().unwrap() * 1024.0 / 1e6
}
