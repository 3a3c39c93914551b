//! Names that look alike or are odd, and whose environment an agent gets.

use std::{collections::BTreeSet, fs};

use ao_tests::Running;

use crate::lab;

#[test]
fn nothing_aimed_at_a_gone_app_1_reaches_app_10() {
    let lab = lab();
    let spawns: Vec<_> =
        (0..10).map(|_| lab.spawning(&[], "echo I am $AO_SESSION_ID.; exec cat").start()).collect();
    spawns.into_iter().for_each(|spawn| drop(spawn.finish().expect(0)));
    lab.await_output("app-1", "I am app-1.");
    lab.tmux(&["kill-session", "-t", "=app-1:"]).ok();

    lab.ao(["send", "app-1", "misdirected"]).run();
    lab.ao(["attach", "app-1"]).terminal().finish().expect(1);
    assert!(!lab.ao(["output", "app-1"]).run().all().contains("app-10"));
    lab.ao(["kill", "app-1"]).ok();
    lab.ao(["send", "app-1", "misdirected"]).exits(1);

    lab.ao(["send", "app-10", "still here"]).ok();
    assert!(!lab.await_output("app-10", "still here").contains("misdirected"));
    assert_eq!(lab.session("app-10")["state"], "running");
}

#[test]
fn a_name_may_look_like_an_id_unless_a_project_could_give_that_id() {
    let lab = lab();
    lab.repo("web");
    lab.ao(["project", "add"]).dir("web").ok();
    let id = lab.spawning(&["--name", "issue-7"], "exec cat").ok();
    for name in ["app-7", "web-7"] {
        assert_eq!(lab.ao(["session", "rename", &id, name]).json_exiting(1)["code"], "NAME_IN_USE");
        lab.spawning(&["--name", name], "exec cat").exits(1);
    }
    assert_eq!(lab.session("issue-7")["id"], id);
}

#[test]
fn folders_with_odd_or_equal_names_each_get_a_project_of_their_own() {
    let lab = lab();
    let mut ids = Vec::new();
    for folder in [".x", "a.b", "a b", "é", "#(touch owned);", "app", "other/app"] {
        let repo = if folder == "app" { lab.app() } else { lab.repo(folder) };
        let id = lab.spawning(&[], r#"echo "in $AO_PROJECT_PATH."; exec cat"#).dir(folder).ok();
        lab.await_output(&id, &format!("in {}.", repo.path.display()));
        lab.ao(["kill", &id, "--yes"]).ok();
        lab.assert_holds_nothing(&id);
        ids.push(id);
    }
    assert_eq!(ids, ["x-1", "a-b-1", "a-b_2-1", "project-1", "touch-owned-1", "app-1", "app_2-1"]);
}

#[test]
fn each_agent_has_its_spawners_variables_and_none_of_the_daemons() {
    let lab = lab();
    lab.ao(["start"]).env("OF_THE_DAEMON", "leaked").env("COLOUR", "grey").ok();
    let script =
        r#"echo "[$COLOUR,$OF_THE_DAEMON,$GIT_DIR,$TMUX]" >> $HOME/$AO_SESSION_ID; exec cat"#;
    for colour in ["red", "blue"] {
        let spawn = lab.spawning(&[], script).env("COLOUR", colour);
        let id = spawn.env("GIT_DIR", "/nowhere").env("TMUX", "/nowhere,1,0").ok();
        lab.await_file(format!("home/{id}"), &format!("[{colour},,,]\n"));
    }
    for (flags, seen) in [(&[][..], "[red,,,]\n[red,,,]\n"), (&["--refresh-env"], "[green,,,]\n")] {
        lab.ao(["kill", "app-1"]).ok();
        lab.ao(["restore", "app-1"]).args(flags).env("COLOUR", "green").ok();
        lab.await_file("home/app-1", seen);
    }
    assert!(!lab.read(lab.home().join("journal.jsonl")).contains("COLOUR"));
}

#[test]
fn the_users_tmux_config_cannot_end_or_hide_an_agent() {
    let lab = lab();
    let hostile = "set -g destroy-unattached on\nset -g base-index 1\nset -g status-left MINE\n";
    lab.write("home/.tmux.conf", hostile);
    lab.settings("tmux_config = '~/.tmux.conf'");
    let id = lab.spawn("exec cat");
    lab.ao(["attach", &id]).terminal().expect("MINE").leave().finish().expect(0);
    lab.ao(["send", &id, "hello"]).ok();
    lab.await_output(&id, "hello");
    assert_eq!(lab.session(&id)["state"], "running");
}

#[test]
fn twenty_spawns_at_once_succeed_and_so_do_spawns_mixed_with_kills() {
    let lab = lab();
    let spawn = || lab.spawning(&[], "exec cat").start();
    let finish = |all: Vec<Running>| -> Vec<String> {
        all.into_iter().map(|one| one.finish().expect(0).stdout.trim().to_owned()).collect()
    };
    let first = finish((0..20).map(|_| spawn()).collect());
    assert_eq!(first.iter().collect::<BTreeSet<_>>().len(), 20);
    assert_eq!(lab.events("supervisor_started").len(), 1);

    let kill = |id| lab.ao(["kill", id, "--yes"]).start();
    finish(first[..10].iter().flat_map(|id| [kill(id), spawn()]).collect());
    let running = lab.sessions().into_iter().filter(|session| session["state"] == "running");
    assert_eq!(running.count(), 20);
    assert_eq!(lab.tmux_sessions().len(), 20);
    assert_eq!(lab.app().worktrees().len(), 20);
    assert_eq!(fs::read_dir(lab.home().join("worktrees/app")).unwrap().count(), 20);
}
