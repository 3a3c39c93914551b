//! What cannot be written down is not done, and all goes on once there is room.

use ao_tests::{Call, Lab, WITNESS, WORK, eventually};

use super::text;
use crate::{assert_has, lab};

/// `sh` makes a command that sees the data folder. `fill` is run again for each new daemon.
fn survives(lab: &Lab, sh: impl Fn(&str) -> Call, fill: impl Fn(), free: impl Fn()) {
    let get =
        |id: &str| sh(&format!("ao session get {id} --json")).exits(0).json()["session"].take();
    for _ in 0..2 {
        sh(r#"ao spawn -- sh -c "$AGENT""#).env("AGENT", WITNESS).ok();
    }
    sh(r#"ao exec app-1 -- sh -c "$WORK""#).env("WORK", WORK).ok();
    let work = || sh("ao exec app-1 -- sh -c 'git status --short; git diff HEAD; cat .env'").ok();
    let (before, agents) = (work(), ["app-1", "app-2"].map(|id| lab.witness(id)));
    let assert_full = || {
        // The journal's last block may have had room left.
        let mut names = 0..;
        let mut rename =
            || sh(&format!("ao session rename app-1 n{}", names.next().unwrap())).run();
        eventually("the journal was full", || rename().code != Some(0));
        for order in ["kill app-1", "kill --all --yes", "stop"] {
            let error = sh(&format!("ao {order} --json")).exits(1).json();
            assert_eq!(error["code"], "STORE_FAILED", "{order}: {error}");
            assert_has(text(&error["hint"]), "space");
        }
        sh("ao spawn -- cat").exits(1);
        assert_has(&sh("ao ls").exits(0).all(), "cannot write");
        assert!(agents[0].is_alive());
        assert_eq!(work(), before);
    };
    fill();
    assert_full();
    agents[1].kill();
    eventually("the exit that cannot be stored showed", || get("app-2")["status"] == "unknown");
    sh("ao restart").ok();
    fill();
    assert_full();

    free();
    eventually("the exit was stored", || get("app-2")["state"] == "exited");
    sh("ao kill app-1 && ao restore app-1 && ao restart && ao doctor").ok();
    assert_eq!(work(), before);
}

#[test]
fn at_a_limit_on_the_journals_size_nothing_is_destroyed() {
    let lab = lab();
    let limit = |size: &str| {
        let (pid, size) = (lab.daemon().pid.to_string(), format!("--fsize={size}:"));
        lab.command("prlimit", ["--pid", &pid, &size]).ok();
    };
    // The next line is cut off after ten bytes.
    let fill = || limit(&(lab.read("data/journal.jsonl").len() + 10).to_string());
    survives(&lab, |script| lab.sh(script), fill, || limit("unlimited"));
}

#[test]
fn on_a_full_file_system_nothing_is_destroyed() {
    let lab = lab();
    let mount = "mkdir ../data; mount -t tmpfs -o size=8m,mode=700 tmpfs ../data && echo mounted";
    let script = format!("{mount} && exec sleep 1000");
    let mut holder = lab.command("unshare", ["-Urm", "sh", "-c", &script]).start();
    eventually("the mount was tried", || !holder.stdout().is_empty() || !holder.is_running());
    if !ao_tests::needs("`unshare -Urm` to mount a tmpfs", !holder.stdout().is_empty()) {
        return;
    }
    let pid = holder.process().pid.to_string();
    let sh = |script: &str| {
        let script = format!("cd $HOME/../app; {script}");
        let enter = ["-t", &pid, "-U", "-m", "--preserve-credentials", "sh", "-c", &script];
        lab.command("nsenter", enter)
    };
    let fill = || drop(sh("cat /dev/zero >> $AO_HOME/filler").exits(1));
    survives(&lab, sh, fill, || drop(sh("rm $AO_HOME/filler").ok()));
}
