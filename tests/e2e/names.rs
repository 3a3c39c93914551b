//! Names that look alike or are odd, and whose environment an agent gets.

use std::{collections::BTreeSet, fs};

use ao_tests::Running;

use crate::sandbox;

#[test]
fn nothing_aimed_at_a_gone_app_1_reaches_app_10() {
    let sandbox = sandbox();
    let spawns: Vec<_> = (0..10)
        .map(|_| sandbox.spawning(&[], "echo I am $AO_SESSION_ID.; exec cat").start())
        .collect();
    spawns.into_iter().for_each(|spawn| drop(spawn.finish().expect(0)));
    sandbox.await_output("app-1", "I am app-1.");
    sandbox.tmux(&["kill-session", "-t", "=app-1:"]).ok();

    sandbox.ao(["send", "app-1", "misdirected"]).run();
    sandbox.ao(["attach", "app-1"]).terminal().finish().expect(1);
    assert!(!sandbox.ao(["output", "app-1"]).run().all().contains("app-10"));
    sandbox.ao(["kill", "app-1"]).ok();
    sandbox.ao(["send", "app-1", "misdirected"]).exits(1);

    sandbox.ao(["send", "app-10", "still here"]).ok();
    assert!(!sandbox.await_output("app-10", "still here").contains("misdirected"));
    assert_eq!(sandbox.session("app-10")["state"], "running");
}

#[test]
fn a_name_may_look_like_an_id_unless_a_project_could_give_that_id() {
    let sandbox = sandbox();
    sandbox.repo("web");
    sandbox.ao(["project", "add"]).dir("web").ok();
    let id = sandbox.spawning(&["--name", "issue-7"], "exec cat").ok();
    for name in ["app-7", "web-7"] {
        assert_eq!(
            sandbox.ao(["session", "rename", &id, name]).json_exiting(1)["code"],
            "NAME_IN_USE"
        );
        sandbox.spawning(&["--name", name], "exec cat").exits(1);
    }
    assert_eq!(sandbox.session("issue-7")["id"], id);
}

#[test]
fn folders_with_odd_or_equal_names_each_get_a_project_of_their_own() {
    let sandbox = sandbox();
    let mut ids = Vec::new();
    for folder in [".x", "a.b", "a b", "é", "#(touch owned);", "app", "other/app"] {
        let repo = if folder == "app" { sandbox.app() } else { sandbox.repo(folder) };
        let id = sandbox.spawning(&[], r#"echo "in $AO_PROJECT_PATH."; exec cat"#).dir(folder).ok();
        sandbox.await_output(&id, &format!("in {}.", repo.path.display()));
        sandbox.ao(["kill", &id, "--yes"]).ok();
        sandbox.assert_holds_nothing(&id);
        ids.push(id);
    }
    assert_eq!(ids, ["x-1", "a-b-1", "a-b_2-1", "project-1", "touch-owned-1", "app-1", "app_2-1"]);
}

#[test]
fn each_agent_has_its_spawners_variables_and_none_of_the_daemons() {
    let sandbox = sandbox();
    sandbox.ao(["start"]).env("OF_THE_DAEMON", "leaked").env("COLOUR", "grey").ok();
    let script =
        r#"echo "[$COLOUR,$OF_THE_DAEMON,$GIT_DIR,$TMUX]" >> $HOME/$AO_SESSION_ID; exec cat"#;
    for colour in ["red", "blue"] {
        let spawn = sandbox.spawning(&[], script).env("COLOUR", colour);
        let id = spawn.env("GIT_DIR", "/nowhere").env("TMUX", "/nowhere,1,0").ok();
        sandbox.await_file(format!("home/{id}"), &format!("[{colour},,,]\n"));
    }
    for (flags, seen) in [(&[][..], "[red,,,]\n[red,,,]\n"), (&["--refresh-env"], "[green,,,]\n")] {
        sandbox.ao(["kill", "app-1"]).ok();
        sandbox.ao(["restore", "app-1"]).args(flags).env("COLOUR", "green").ok();
        sandbox.await_file("home/app-1", seen);
    }
    assert!(!sandbox.read(sandbox.home().join("journal.jsonl")).contains("COLOUR"));
}

#[test]
fn the_users_tmux_config_cannot_end_or_hide_an_agent() {
    let sandbox = sandbox();
    let hostile = "set -g destroy-unattached on\nset -g base-index 1\nset -g status-left MINE\n";
    sandbox.write("home/.tmux.conf", hostile);
    sandbox.settings("tmux_config = '~/.tmux.conf'");
    let id = sandbox.spawn("exec cat");
    sandbox.ao(["attach", &id]).terminal().expect("MINE").press("\x11").finish().expect(0);
    sandbox.ao(["send", &id, "hello"]).ok();
    sandbox.await_output(&id, "hello");
    assert_eq!(sandbox.session(&id)["state"], "running");
}

#[test]
fn twenty_spawns_at_once_succeed_and_so_do_spawns_mixed_with_kills() {
    let sandbox = sandbox();
    let spawn = || sandbox.spawning(&[], "exec cat").start();
    let finish = |all: Vec<Running>| -> Vec<String> {
        all.into_iter().map(|one| one.finish().expect(0).stdout.trim().to_owned()).collect()
    };
    let first = finish((0..20).map(|_| spawn()).collect());
    assert_eq!(first.iter().collect::<BTreeSet<_>>().len(), 20);
    assert_eq!(sandbox.events("supervisor_started").len(), 1);

    let kill = |id| sandbox.ao(["kill", id, "--yes"]).start();
    finish(first[..10].iter().flat_map(|id| [kill(id), spawn()]).collect());
    let running = sandbox.sessions().into_iter().filter(|session| session["state"] == "running");
    assert_eq!(running.count(), 20);
    assert_eq!(sandbox.tmux_sessions().len(), 20);
    assert_eq!(sandbox.app().worktrees().len(), 20);
    assert_eq!(fs::read_dir(sandbox.home().join("worktrees/app")).unwrap().count(), 20);
}
