//! Saving and removing worktrees under stress.

use std::fs;

use ao_tests::{Call, Lab, WORK, eventually};

use crate::{assert_has, lab};

#[test]
fn work_survives_a_gc_that_runs_all_through_the_kill() {
    let lab = lab();
    let id = lab.spawn("cat");
    let worktree = lab.worktree(&id);
    worktree.sh(WORK);
    for number in 0..3000 {
        worktree.write(format!("many/{}/{number}", number % 30), format!("file {number}\n"));
    }
    let fingerprint = || worktree.sh("git status --short; git ls-files -s; cat many/*/* | cksum");
    let before = fingerprint();
    let script = "until [ -e ../killed ]; do git gc -q --prune=now; echo collected; done";
    let gc = lab.sh(script).start();
    gc.await_stdout("collected");
    lab.ao(["kill", &id]).ok();
    lab.write("killed", "");
    gc.finish();
    lab.app().sh("git gc -q --prune=now; git fsck --no-dangling");
    lab.ao(["restore", &id]).ok();
    assert_eq!(fingerprint(), before);
}

#[test]
fn a_restore_names_the_files_that_a_snapshot_has_lost_and_then_gives_the_rest() {
    let lab = lab();
    let id = lab.spawn("cat");
    lab.worktree(&id).sh("echo one > lost.txt; echo two > safe.txt");
    lab.ao(["kill", &id]).ok();
    lab.app().sh(r"mv .git/objects/pack ../packs
        for pack in ../packs/*.pack; do git unpack-objects -q < $pack; done
        rm -f .git/objects/$(git rev-parse refs/ao/app-1/1:lost.txt | sed 's,..,&/,')");
    let said = lab.ao(["restore", &id]).exits(1).stderr;
    assert_has(&said, "no longer has 1 path of the saved work");
    assert_has(&said, "lost.txt");
    lab.app().sh("git gc -q --prune=now");
    lab.ao(["restore", &id]).ok();
    assert_eq!(lab.worktree(&id).git(["status", "--short"]), "?? safe.txt");
}

/// A daemon in the foreground, which keeps the umask and variables that `setup` gives it.
fn daemon_with(lab: &Lab, setup: &str) -> ao_tests::Running {
    let daemon = lab.sh(&format!("{setup}; exec ao daemon")).start();
    eventually("the daemon answered", || {
        lab.ao(["status"]).with_json().run().json()["pid"].is_u64()
    });
    daemon
}

#[test]
fn modes_come_back_exactly_under_another_umask() {
    let lab = lab();
    lab.app().sh("mkdir src; echo x | tee src/a src/tool > key.pem; chmod +x src/tool; echo 'out/' > .gitignore");
    lab.app().commit("Add files");
    let mut daemon = daemon_with(&lab, "umask 022");
    let id = lab.spawn("cat");
    let worktree = lab.worktree(&id);
    worktree.sh("mkdir out empty; echo x | tee out/log > new; chmod 600 key.pem; chmod 640 out/log; chmod 700 .");
    let modes = || worktree.sh("find . -printf '%p %m\n' | sort");
    let before = modes();
    for umask in ["077", "002", "022"] {
        lab.ao(["kill", &id]).ok();
        drop(daemon);
        daemon = daemon_with(&lab, &format!("umask {umask}"));
        lab.ao(["restore", &id]).ok();
        assert_eq!(modes(), before, "under umask {umask}");
    }
}

#[test]
fn nothing_depends_on_the_daemons_temporary_or_current_folder() {
    let lab = lab();
    lab.app().sh(r#"mkdir ../gone; echo .env | tee .env .gitignore > .worktreeinclude; echo '* filter=f' > .gitattributes
        git config filter.f.clean 'f=$(mktemp) && cat > $f && cat $f && rm $f'; git config filter.f.smudge cat
        git config filter.f.required true"#);
    lab.app().commit("Add a filter");
    let _daemon = daemon_with(&lab, "cd ../gone; export TMPDIR=$PWD");
    let id = lab.spawning(&[], "cat").env("TMPDIR", lab.path("gone")).ok();
    let worktree = lab.worktree(&id);
    worktree.sh("echo HELLO > README.md; echo new > new");
    let before = worktree.fingerprint();
    fs::remove_dir_all(lab.path("gone")).unwrap();
    assert_has(&lab.ao(["diff", &id]).ok(), "+HELLO");
    lab.ao(["kill", &id]).ok();
    lab.ao(["restore", &id]).ok();
    assert_eq!(worktree.fingerprint(), before);
}

#[test]
fn a_diff_names_what_it_leaves_out_and_adds_no_object_to_the_repo() {
    let lab = lab();
    let id = lab.spawn("cat");
    lab.worktree(&id).sh("truncate -s 17MB dump; git init -q nested; echo new > new");
    let objects = || lab.app().sh("find .git/objects -type f");
    let before = objects();
    let diff = lab.ao(["diff", &id]).ok();
    assert_has(&diff, "+new");
    assert_has(&diff, "b/dump\nNot shown: a file of 17 MB");
    assert_has(&diff, "b/nested\nNot shown: the files of a nested repo");
    assert_eq!(objects(), before);
    lab.ao(["kill", &id]).ok();
    assert_eq!(lab.ao(["diff", &id]).ok(), diff);
}

#[test]
fn a_worktreeinclude_in_utf_16_is_read() {
    let lab = lab();
    lab.app().sh("echo .env > .gitignore; echo KEY=1 > .env");
    let text = "\u{feff}.env\r\n".encode_utf16().flat_map(u16::to_le_bytes);
    lab.app().write(".worktreeinclude", text.collect::<Vec<_>>());
    assert_eq!(lab.worktree(&lab.spawn("cat")).read(".env"), "KEY=1\n");
}

/// A lab that belongs to the user `nobody`, with a session in whose worktree root can write.
struct Unprivileged(Lab);

impl Unprivileged {
    fn new() -> Option<Self> {
        if !ao_tests::needs_root() {
            return None;
        }
        let this = Self(lab());
        this.0.app().write(".gitignore", "build/\nout/\nnode_modules/\n*.o\n");
        this.0.app().commit("Ignore what is built");
        // The program may have been built in a folder that `nobody` cannot enter.
        this.0.app().sh("cd ..; cp -L bin/ao ao; mv ao bin/ao; chown -R nobody .");
        this.sh(
            "ao spawn -- cat && ao exec app-1 -- sh -c 'echo work > new; mkdir out node_modules'",
        )
        .ok();
        Some(this)
    }

    fn sh(&self, script: &str) -> Call {
        let user = ["--reuid=nobody", "--regid=65534", "--clear-groups"];
        self.0.command("setpriv", user).args(["sh", "-c", script])
    }

    #[track_caller]
    fn as_root(&self, script: &str) -> String {
        self.0.repo_at("data/worktrees/app/app-1").sh(script)
    }

    /// Runs, as root, each `sudo` command that `text` suggests.
    fn follow_hints(&self, text: &str) {
        for command in text.split('`').filter_map(|part| part.strip_prefix("sudo ")) {
            self.0.sh(command).ok();
        }
    }
}

#[test]
fn roots_files_hold_up_no_kill_restore_or_purge_and_what_stays_is_reported() {
    let Some(user) = Unprivileged::new() else { return };
    user.as_root(
        "for folder in build out/build node_modules/closed generated; do
            mkdir -p $folder/deep; echo $folder | tee $folder/deep/file > $folder/x.o; done
        chmod 700 node_modules/closed",
    );
    let files = || {
        user.as_root(
            "find . -name node_modules -prune -o -type f -printf '%p %m ' -exec cat {} \\; | sort",
        )
    };
    let before = files();
    user.sh("ao kill app-1 && ao restore app-1").ok();
    assert_eq!(files(), before);
    user.sh("ao kill app-1 && ao session purge app-1 --yes").ok();
    assert!(!user.0.home().join("sessions/app-1").exists());

    let report = user.sh("ao doctor").exits(1).all();
    assert_has(&report, "belongs to another user");
    // Only root's own folders stay, with the folders that lead to them.
    eventually("the rest was deleted", || {
        user.0.app().sh("find ../data/trash -type f -user nobody").is_empty()
    });
    eventually("ls warned of it", || user.sh("ao ls").exits(0).all().contains("cannot be deleted"));
    user.follow_hints(&report);
    user.sh("ao doctor").ok();
}

#[test]
fn a_folder_that_only_root_can_read_stops_a_kill_with_a_way_out() {
    let Some(user) = Unprivileged::new() else { return };
    user.as_root("mkdir -m 700 build; echo rows > build/db; echo log > out/log");
    let assert_whole = || assert_eq!(user.as_root("cat build/db out/log new"), "rows\nlog\nwork");
    let refusal = user.sh("ao kill app-1").exits(1).stderr;
    assert_has(&refusal, "build can be neither moved nor copied");
    user.sh("ao restore app-1").ok();
    assert_whole();

    user.follow_hints(&refusal);
    user.sh("ao kill app-1 && ao restore app-1").ok();
    assert_whole();
}

#[test]
fn a_read_of_the_worktree_outlasts_the_clearing_after_an_exit() {
    for command in ["diff", "merge"] {
        let lab = lab();
        let id = lab.spawn("until [ -e ~/reading ]; do sleep 0.05; done");
        let worktree = lab.worktree(&id);
        worktree
            .sh("echo new > file; git add file; git commit -qm File; touch -t 202001010000 file");
        // The first git that reads the file hangs, until it is ended with the agent's processes.
        let filter = "[ -e ~/reading ] || { touch ~/reading; sleep 777; }; cat";
        lab.app().git(["config", "filter.slow.clean", filter]);
        lab.app().write(".git/info/attributes", "file filter=slow\n");
        lab.ao([command, &id]).ok();
        assert!(lab.path("home/reading").exists(), "{command} did not read the file");
    }
}
