//! Worktrees that are set up ahead.

use std::collections::BTreeSet;

use ao_tests::{Lab, Value, WITNESS, eventually};

use crate::{agents::text, assert_has, lab, remote::has_sandbox};

/// It notes its runs, leaves a process, and makes a file of all that a set-up may depend on.
const SETTINGS: &str = r#"
notify.command = 'cat >> "$HOME/notices"'
setup = ['echo $AO_SESSION_ID >> ~/set-ups; cat .env lock > made; echo $PWD $AO_SESSION_ID $FLAVOUR >> made; (sleep 777 &)']
teardown = ['echo $AO_SESSION_ID >> ~/teardowns']
"#;

fn standby_lab(settings: &str) -> Lab {
    let lab = lab();
    lab.app().sh("printf '.env\\nmade\\n' > .gitignore; echo .env > .worktreeinclude; echo KEY=1 > .env; echo v1 > lock");
    lab.app().commit("Add a lock file");
    lab.settings(&format!("{settings}{SETTINGS}"));
    lab.ao(["project", "add"]).ok();
    lab
}

/// Waits until the standbys are in these states, and gives their ids.
#[track_caller]
fn await_standbys(lab: &Lab, states: &[&str]) -> Vec<String> {
    eventually(&format!("the standbys were {states:?}"), || {
        let all: Vec<Value> = serde_json::from_value(lab.status()["standbys"].take()).unwrap();
        let is_measured = all.iter().all(|it| it["state"] != "ready" || it["bytes"].is_number());
        let fits =
            is_measured && all.iter().map(|it| text(&it["state"])).eq(states.iter().copied());
        fits.then(|| all.iter().map(|it| text(&it["id"]).to_owned()).collect())
            .ok_or(Value::from(all))
    })
}

fn set_ups(lab: &Lab, id: &str) -> usize {
    lab.read("home/set-ups").lines().filter(|line| *line == id).count()
}

/// Checks that the worktree is what a new one would be now.
#[track_caller]
fn assert_is_as_new(lab: &Lab, id: &str, flavour: &str) {
    let (session, app) = (lab.session(id), lab.app());
    let state = lab.ao([
        "exec",
        id,
        "--",
        "sh",
        "-c",
        "git rev-parse HEAD; git branch --show-current; git status -s; cat made .env",
    ]);
    let (env, lock, path) = (app.read(".env"), app.read("lock"), text(&session["worktree"]));
    let made = format!("{env}{lock}{}\n", format!("{path} {id} {flavour}").trim());
    assert_eq!(
        state.ok() + "\n",
        format!("{}\n{}\n{made}{env}", app.git(["rev-parse", "main"]), text(&session["branch"]))
    );
    assert_eq!(app.git(["branch", "--list", &format!("ao/{id}/standby")]), "");
}

#[track_caller]
fn assert_none_is_left(lab: &Lab) {
    await_standbys(lab, &[]);
    lab.audit();
    assert_eq!(lab.app().git(["branch", "--list", "*/standby"]), "");
    // A set-up that was cut off before its first word is torn down too.
    let ids = |file| BTreeSet::from_iter(lab.read(file).lines().map(str::to_owned));
    let (set_up, torn_down) = (ids("home/set-ups"), ids("home/teardowns"));
    assert!(set_up.is_subset(&torn_down), "set up: {set_up:?}; torn down: {torn_down:?}");
}

#[test]
fn a_standby_is_in_no_list_until_a_spawn_takes_it_and_is_then_replaced() {
    let lab = standby_lab("standby = 2\nmax_running = 1");
    let ids = await_standbys(&lab, &["ready", "ready"]);
    assert_has(&lab.ao(["status"]).ok(), "standby  app-1: ready, ");
    assert_has(&lab.ao(["status"]).ok(), "app: 0 sessions, and 0 terminated");
    assert_eq!(lab.sessions(), [Value::Null; 0]);
    assert_has(&lab.ao(["kill", "app-1"]).exits(1).stderr, "is a standby");
    lab.ao(["doctor"]).ok();

    let id = &lab.spawning(&["--name", "first"], "cat").ok();
    assert_eq!((id, set_ups(&lab, id)), (&ids[0], 1));
    assert_eq!(lab.await_status(id, "running")["cause"]["kind"], "cli");
    assert_is_as_new(&lab, id, "");
    assert!(lab.processes_of(id).iter().any(|it| it.command == "sleep 777"));
    // One that has to wait leaves them to others.
    let waiting = lab.spawn("cat");
    assert!(!await_standbys(&lab, &["ready", "ready"]).contains(&waiting) && waiting != ids[1]);

    lab.sh(&format!("ao kill {waiting} first && ao restore first && ao kill first")).ok();
    lab.settings(SETTINGS);
    assert_none_is_left(&lab);
    assert_eq!(lab.sessions().len(), 2);
}

#[test]
fn it_is_set_up_again_whenever_its_result_could_differ() {
    let lab = standby_lab("standby = 1\nsetup_inputs = ['lock']");
    // Each spawn follows its change at once, whether or not the standby has been renewed by then.
    for (change, more) in [
        ("mkdir src; echo new > src/file; git rm -q README.md; git add .; git commit -qm Other", 0),
        ("echo v2 > lock; git commit -qam Lock", 1),
        ("echo KEY=2 > .env", 1),
    ] {
        let standby = await_standbys(&lab, &["ready"]).remove(0);
        let runs = set_ups(&lab, &standby) + more;
        lab.app().sh(change);
        let id = &lab.spawn("cat");
        assert_is_as_new(&lab, id, "");
        assert!(*id != standby && more > 0 || set_ups(&lab, id) == runs, "after {change}");
    }

    let standby = await_standbys(&lab, &["ready"]).remove(0);
    let runs = set_ups(&lab, &standby);
    let spawn = lab.spawning(&[], "cat").env("FLAVOUR", "mint").exits(0);
    assert_has(&spawn.stderr, "takes no standby, as the variable FLAVOUR differs");
    assert_is_as_new(&lab, spawn.stdout.trim(), "mint");
    // The standby takes after the last spawn.
    eventually("it was renewed", || set_ups(&lab, &standby) == runs + 1);
    await_standbys(&lab, &["ready"]);
    assert_eq!(lab.spawning(&[], "cat").env("FLAVOUR", "mint").ok(), standby);
    assert_is_as_new(&lab, &standby, "mint");
}

#[test]
fn with_no_inputs_named_it_follows_every_change_of_the_base() {
    let lab = standby_lab("standby = 1");
    let id = &await_standbys(&lab, &["ready"]).remove(0);
    lab.app().sh("git commit -q --allow-empty -m More");
    eventually("it was renewed", || set_ups(&lab, id) == 2);
    await_standbys(&lab, &["ready"]);
    assert_eq!(lab.processes_of(id).iter().filter(|it| it.command == "sleep 777").count(), 1);
    assert_eq!(
        (&lab.spawn("cat"), set_ups(&lab, id), lab.read("home/teardowns").trim()),
        (id, 2, &**id)
    );
    assert_is_as_new(&lab, id, "");
}

#[test]
fn a_set_up_that_fails_is_reported_once_and_waits_for_a_change() {
    let lab = standby_lab("");
    lab.app().write(
        "ao.toml",
        "setup = ['echo $AO_SESSION_ID >> ~/set-ups; echo no such package; grep -q mended lock']",
    );
    lab.settings(&format!("standby = 2{SETTINGS}"));
    lab.ao(["project", "trust", "app"]).ok();
    let id = &await_standbys(&lab, &["failed"]).remove(0);
    assert_has(&lab.ao(["status"]).ok(), "no such package");
    assert_has(&lab.ao(["doctor"]).exits(1).all(), "the set-up command");

    lab.app().sh("echo still wrong > lock; git commit -qam Try");
    eventually("it failed again", || lab.events("standby_failed").len() == 2);
    lab.app().sh("echo mended > lock; git commit -qam Mend");
    await_standbys(&lab, &["ready", "ready"]);
    assert_eq!((set_ups(&lab, id), lab.read("home/notices").lines().count()), (3, 1));
}

#[test]
fn none_is_made_while_commands_await_approval() {
    let lab = standby_lab("");
    lab.app().write("ao.toml", "setup = ['true']");
    lab.repo("other");
    lab.ao(["project", "add", "../other"]).ok();
    lab.settings("standby = 1");
    // The projects get theirs in turn, so `app` has been passed over.
    assert_eq!(await_standbys(&lab, &["ready"]), ["other-1"]);

    lab.ao(["project", "trust", "app"]).ok();
    await_standbys(&lab, &["ready", "ready"]);
}

#[test]
fn spawns_at_once_never_take_the_same_one() {
    let lab = standby_lab("standby = 3");
    let standbys = await_standbys(&lab, &["ready"; 3]);
    let ids = BTreeSet::from_iter(lab.witnesses("app", 8));
    assert!(ids.len() == 8 && standbys.iter().all(|id| ids.contains(id)), "{ids:?}");
    ids.iter().for_each(|id| assert_eq!((set_ups(&lab, id), lab.starts(id).len()), (1, 1)));
}

pub(crate) const POINTS: [&str; 4] = [
    "before:standby_spawned",
    "after:standby_spawned",
    "before:standby_taken",
    "after:standby_taken",
];

#[test]
fn a_crash_at_any_step_leaks_none() {
    let lab = standby_lab("standby = 1");
    let of_a_spawn = ["before:session_spawned", "after:session_spawned"];
    for point in POINTS
        .into_iter()
        .chain(["before:worktree_made", "before:setup_finished"])
        .chain(of_a_spawn)
    {
        // The daemon may reach that point before the command has seen it up.
        lab.ao(["restart"]).env("AO_FAIL_AT", point).run();
        if point.ends_with("_taken") || of_a_spawn.contains(&point) {
            // The standby then takes after this environment.
            lab.sh("ao project rm app --yes && ao project add").ok();
            await_standbys(&lab, &["ready"]);
            lab.spawning(&[], WITNESS).run();
        }
        lab.await_file("data/daemon/log", &format!("dying at {point}\n"));
        eventually("it had died", || lab.status()["running"] == false);
        for session in lab.sessions().iter().filter(|it| it["state"] != "terminated") {
            let id = text(&session["id"]);
            lab.await_status(id, "running");
            assert_is_as_new(&lab, id, "");
            lab.ao(["kill", "--yes", id]).ok();
        }
    }
    lab.settings(SETTINGS);
    assert_none_is_left(&lab);
    assert_eq!(lab.sessions().len(), 3);
}

#[test]
fn a_stop_or_the_removal_of_its_project_ends_it() {
    let lab = standby_lab("standby = 1");
    await_standbys(&lab, &["ready"]);
    lab.ao(["stop"]).ok();
    assert_eq!((lab.processes(), lab.app().worktrees()), (vec![], vec![]));

    lab.ao(["start"]).ok();
    await_standbys(&lab, &["ready"]);
    lab.ao(["project", "rm", "app", "--yes"]).ok();
    assert_eq!(lab.status()["standbys"], Value::Array(vec![]));
    assert_none_is_left(&lab);
}

#[test]
fn the_removal_of_a_project_tells_of_a_standby_that_it_could_not_end() {
    let lab = standby_lab("standby = 1");
    await_standbys(&lab, &["ready"]);
    // A file is in the place of the folder that worktrees are moved to.
    lab.sh("rm -rf $AO_HOME/trash; touch $AO_HOME/trash").ok();
    let removal = lab.ao(["project", "rm", "app", "--yes"]).exits(1);
    assert_has(&removal.stderr, "app is removed, but its standby app-1 is not yet: ");
    assert_has(&removal.stderr, "trash");

    lab.sh("rm $AO_HOME/trash").ok();
    assert_none_is_left(&lab);
}

#[test]
fn a_sandboxed_spawn_takes_one_that_was_set_up_in_its_sandbox() {
    if has_sandbox() {
        let lab = standby_lab("standby = 1\nsetup_inputs = ['lock']\nsandbox.enabled = true");
        let id = &await_standbys(&lab, &["ready"]).remove(0);
        lab.app().sh("echo more >> README.md; git commit -qam More");
        assert_eq!(&lab.spawn("cat"), id);
        assert_is_as_new(&lab, id, "");
        assert_eq!((lab.events("standby_taken").len(), set_ups(&lab, id)), (1, 0));

        await_standbys(&lab, &["ready"]);
        lab.app().sh("echo v2 > lock; git commit -qam Lock");
        assert_is_as_new(&lab, &lab.spawn("cat"), "");
        lab.settings(SETTINGS);
        lab.ao(["kill", "--all", "--yes"]).ok();
        assert_none_is_left(&lab);
    }
}

#[test]
fn it_has_the_hooks_and_the_sparse_patterns_that_the_checkout_has_now() {
    let lab = standby_lab("standby = 1");
    lab.app().sh("mkdir src docs hooks; touch src/a docs/a; echo hooks >> .gitignore; git add .; git commit -qm Folders
        echo old > hooks/note; git config core.hooksPath hooks; git sparse-checkout set src");
    for (change, look, expected) in [
        ("true", "ls docs 2>/dev/null | wc -l", "0"),
        ("git sparse-checkout disable", "ls docs", "a"),
        ("mkdir -p hooks; echo new > hooks/note", "cat hooks/note", "new"),
        ("echo newer > hooks/note", "cat hooks/note", "newer"),
    ] {
        await_standbys(&lab, &["ready"]);
        lab.app().sh(change);
        let id = &lab.spawn("cat");
        assert_eq!(lab.ao(["exec", id, "--", "sh", "-c", look]).ok(), expected, "after {change}");
    }
}

#[test]
fn a_stop_waits_for_a_slow_teardown() {
    let lab = lab();
    lab.settings("standby = 1\nteardown = ['sleep 11; touch ~/torn-down']");
    lab.ao(["project", "add"]).ok();
    await_standbys(&lab, &["ready"]);
    lab.ao(["stop"]).ok();
    assert!(lab.path("home/torn-down").exists());
    assert_eq!(lab.app().git(["branch", "--list", "*/standby"]), "");
}
