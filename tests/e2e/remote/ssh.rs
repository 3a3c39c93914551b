//! What is particular to hosts that ssh reaches.

use std::fs;

use ao_tests::{Value, eventually, json};

use super::{Far, Scene};
use crate::{agents::text, assert_has};

super::play!([on_hosts]: [
    a_host_is_checked_and_what_it_lacks_is_named,
    the_users_jump_host_is_used_and_no_host_key_is_taken_on_trust,
    sessions_share_one_connection_and_no_commit_is_sent_twice,
    a_bridge_that_starts_after_its_daemon_has_gone_leaves_the_present_one_alone,
    any_host_is_the_least_loaded_that_has_room,
    a_branch_that_was_once_a_base_there_starts_at_its_present_commit,
    an_agent_gets_its_hosts_login_and_nothing_of_the_spawners,
    a_host_has_a_say_in_its_own_sessions_alone,
    doctor_reports_what_the_store_does_not_know_and_removal_leaves_nothing,
    an_embedder_runs_a_task_on_a_host,
    a_stacked_session_never_moves_its_parents_branch,
    removal_leaves_the_work_that_only_the_host_has,
    a_removed_projects_repo_goes_unless_it_has_the_only_copy_of_some_work,
    a_cut_link_does_not_keep_a_project_from_being_removed,
]);

fn a_host_is_checked_and_what_it_lacks_is_named(scene: &mut Scene) {
    let home = scene.host(0).home();
    let add = |flags: &[&str]| scene.ao(["host", "add", "one", "ssh://one"]).args(flags);
    assert_has(&add(&[]).ok(), "Its agents: puppet");

    scene.far_program("tmux", "echo tmux 1.8");
    assert_has(&add(&[]).exits(1).stderr, "on one, tmux");
    fs::remove_file(scene.path("far/bin/tmux")).unwrap();
    for (other, words) in [
        (
            r#"echo 'ao-bridge {"version": "99.0.0"}'; cat"#,
            "one has ao 99.0.0, which cannot speak with",
        ),
        (
            r#"echo "error: unrecognized subcommand 'bridge'" >&2; exit 2"#,
            "one has an older release",
        ),
    ] {
        scene.far_program("ao", other);
        assert_has(&add(&[]).exits(1).stderr, words);
    }
    fs::remove_file(home.join(".local/bin/ao")).unwrap();
    assert_has(&add(&[]).exits(1).stderr, "ao is not installed on one");
    add(&["--install"]).ok();
    scene.start(&[]);

    for (name, address, words) in [
        ("one", "ssh://two", "already"),
        ("any", "ssh://two", "any"),
        ("odd", "ssh://-oProxyCommand=true", "no destination"),
        ("absent", "ssh://10.77.1.2:9", "Connection refused"),
    ] {
        assert_has(&scene.ao(["host", "add", name, address]).exits(1).stderr, words);
    }
    assert_has(&scene.ao(["spawn", "--host", "onr"]).exits(1).stderr, "did you mean `one`?");
}

fn the_users_jump_host_is_used_and_no_host_key_is_taken_on_trust(scene: &mut Scene) {
    let config = scene.read("hosts/config");
    let more = "Host inner\nHostName 127.0.0.1\nHostKeyAlias 10.77.2.2\nProxyJump two\n\
                Host stranger\nHostName 10.77.2.2\nHostKeyAlias stranger\n\
                Host behind-stranger\nHostName 127.0.0.1\nProxyJump stranger\n";
    scene.write("hosts/config", config + more);
    scene.ao(["host", "add", "inner", "ssh://inner"]).ok();
    let id = scene.ao(["spawn", "--host", "inner"]).ok();
    assert_eq!(scene.exec(&id, "hostname").ok(), "two");

    let known = scene.read("hosts/known");
    for name in ["stranger", "behind-stranger"] {
        let said = scene
            .ao(["host", "add", "new", &format!("ssh://{name}")])
            .terminal()
            .finish()
            .expect(1);
        assert_has(&said.stdout, "Host key verification failed");
    }
    assert_eq!(scene.read("hosts/known"), known);
}

fn sessions_share_one_connection_and_no_commit_is_sent_twice(scene: &mut Scene) {
    scene.app().sh("head -c 1000000 /dev/urandom > big; git add big; git commit -qm Big");
    let spawns: Vec<_> = (0..12).map(|_| scene.spawning(&[]).start()).collect();
    spawns.into_iter().for_each(|spawn| drop(spawn.finish().expect(0)));
    scene.app().sh("touch small; git add small; git commit -qm Small");
    scene.await_output(&scene.start(&["run ls"]), "small");

    let Far::Hosts(hosts) = &scene.far else { unreachable!() };
    assert_eq!(hosts[0].logins(scene), 1);
    let sizes = scene.repo_at(hosts[0].home()).sh("find . -name '*.pack' -printf '%s\\n'");
    assert!(sizes.lines().map(|it| it.parse::<u64>().unwrap()).sum::<u64>() < 1_100_000, "{sizes}");
}

/// An `ssh` that a daemon has left behind during an outage may still get through afterwards.
fn a_bridge_that_starts_after_its_daemon_has_gone_leaves_the_present_one_alone(scene: &mut Scene) {
    let id = &scene.start(&[]);
    let Far::Hosts(hosts) = &scene.far else { unreachable!() };
    let bridges = || -> Vec<u32> {
        let all = hosts[0].processes().into_iter();
        all.filter(|it| it.command.ends_with("--logged-in")).map(|it| it.pid).collect()
    };
    let present = bridges();
    assert_eq!(present.len(), 1);

    let late = "~/.local/bin/ao bridge ssh ~/.local/state/ao-bridges/* </dev/null";
    assert_has(&hosts[0].sh(scene, late).ok(), "ao-bridge {");
    assert_eq!(bridges(), present);
    // Its agents still reach the daemon through it.
    scene.ao(["send", id, "run ao ls >/opt/lab/listed"]).ok();
    scene.await_file("far/listed", id);
}

fn any_host_is_the_least_loaded_that_has_room(scene: &mut Scene) {
    scene.settings("hosts.one.max_running = 1\nhosts.two.max_running = 2");
    let ids = [(); 4].map(|()| scene.ao(["spawn", "--host", "any"]).ok());
    let mut hosts = ids.each_ref().map(|id| text(&scene.session(id)["host"]).to_owned());
    let on_one = &ids[hosts.iter().position(|it| it == "one").unwrap()];
    assert_ne!(hosts[0], hosts[1]);
    hosts.sort();
    assert_eq!(hosts, ["", "one", "two", "two"]);
    assert_has(&scene.ao(["host", "ls"]).ok(), "2 of 2");

    scene.ao(["kill", on_one]).ok();
    assert_eq!(scene.await_status(&ids[3], "running")["host"], "one");
}

fn a_branch_that_was_once_a_base_there_starts_at_its_present_commit(scene: &mut Scene) {
    scene.app().git(["branch", "topic"]);
    scene.ao(["kill", &scene.start(&["--base", "topic"])]).ok();
    let tip = scene.app().sh("git switch -q topic; git commit -q --allow-empty -m Later; git switch -q main; git rev-parse topic");
    let id = scene.start(&["--branch", "topic"]);
    assert_eq!(scene.exec(&id, "git rev-parse HEAD").ok(), tip);
    assert_eq!(scene.app().git(["rev-parse", "topic"]), tip);
}

fn an_agent_gets_its_hosts_login_and_nothing_of_the_spawners(scene: &mut Scene) {
    let profile = scene.host(0).home().join(".profile");
    scene.write(&profile, scene.read(&profile) + "echo Welcome; export LOGIN=there\n");
    scene.ao(["host", "add", "one", "ssh://one"]).ok();
    scene.settings("env.PROJECT = 'set'");
    let id = scene.spawning(&["--env", "GIVEN=given"]).env("SECRET", "here").ok();
    assert_eq!(
        scene.agent_runs(&id, "echo $LOGIN $PROJECT $GIVEN $SECRET $SSH_AUTH_SOCK; git remote"),
        "there set given"
    );
}

fn a_host_has_a_say_in_its_own_sessions_alone(scene: &mut Scene) {
    let other = &scene.ao(["spawn", "--host", "two"]).ok();
    let id = &scene.start(&[]);
    let (refs, events) = (
        || scene.app().git(["for-each-ref", "--format=%(refname) %(objectname)"]),
        scene.events("").len(),
    );
    let before = refs();
    for order in ["kill", "output", "send --raw", "pin"] {
        let words = if order.starts_with("send") { "hello" } else { "" };
        assert_has(
            &scene.agent_tries(id, &format!("ao {order} {other} {words}")).unwrap_err(),
            "may not",
        );
    }
    scene.agent_runs(
        id,
        &format!(
            r#"sed s/{id}/{other}/g "$AO_SIGNAL" > ~/signal; sh ~/signal needs_input 'Not its own'
        git commit -q --allow-empty -m Stray; git update-ref refs/heads/main HEAD; git tag stray
        git update-ref refs/ao/{other}/1 HEAD"#
        ),
    );
    scene.ao(["kill", id]).ok();

    assert_eq!(scene.session(other)["status"], "idle");
    assert!(scene.events("")[events..].iter().all(|it| it["sessionId"] != **other));
    for changed in refs().lines().filter(|line| !before.contains(line)) {
        assert_has(changed, &format!("/ao/{id}/"));
    }
    let Far::Hosts(hosts) = &scene.far else { unreachable!() };
    let no_session =
        hosts[0].sh(scene, "AO_HOME=$(echo ~/.local/state/ao-bridges/*) /opt/real/ao ls");
    assert_has(&no_session.exits(3).stderr, "of no session");
}

fn doctor_reports_what_the_store_does_not_know_and_removal_leaves_nothing(scene: &mut Scene) {
    let bridges = scene.host(0).home().join(".local/state/ao-bridges");
    scene.app().git(["tag", "v1"]);
    let id = &scene.start(&[]);
    scene.agent_runs(
        id,
        "git switch -qc side; git commit -q --allow-empty -m Side; echo > README.md; git stash -q",
    );
    let stray =
        fs::read_dir(&bridges).unwrap().next().unwrap().unwrap().path().join("sessions/app-9");
    fs::create_dir(&stray).unwrap();
    assert_has(&scene.ao(["doctor"]).exits(1).all(), "one has a terminal or files of app-9");
    fs::remove_dir(stray).unwrap();

    scene.ao(["host", "rm", "one", "--force"]).ok();
    assert_eq!(scene.session("app-1")["state"], "terminated");
    assert_eq!(fs::read_dir(bridges).unwrap().count(), 0);
    let host = scene.host(0);
    eventually("only sshd was left", || match host.processes() {
        all if all.iter().all(|it| it.command.contains("sshd")) => Ok(()),
        all => Err(format!("{all:?}")),
    });
    assert_eq!(scene.ao(["host", "ls"]).json()["hosts"][1], Value::Null);
}

fn an_embedder_runs_a_task_on_a_host(scene: &mut Scene) {
    use ao_actors::{Cause, HostAddress, Sessions, Supervisor, Task};

    let (home, me) = (scene.path("embedded"), Cause::embedder("test"));
    let path = scene.variable("PATH").unwrap().to_str().unwrap().to_owned();
    let hosts = ao_hosts::Hosts::new(&home, scene.path("bin/ao"))
        .environment_from(move || [("PATH", &*path)].into_iter().collect());
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let builder = Supervisor::builder(&home).runtime(ao_runtime_tmux::Tmux::new(&home));
        let ao = builder
            .workspace(ao_workspace_git::Git::new(&home))
            .hosts(hosts)
            .start(me.clone())
            .await
            .unwrap();
        ao.add_host("far", HostAddress::Ssh("ssh://two".into()), false, me.clone()).await.unwrap();
        let task = Task::command(["sh", "-c", "hostname > where; cat"]).host("far");
        let session = ao.spawn_in(scene.path("app"), task, me.clone()).await.unwrap();
        session.terminate(me.clone()).await.unwrap();
        ao.shutdown(Sessions::LeaveRunning, me).await.unwrap();
    });
    assert_eq!(scene.app().git(["show", "refs/ao/app-1/1:where"]), "two");
}

fn removal_leaves_the_work_that_only_the_host_has(scene: &mut Scene) {
    let id = &scene.start(&[]);
    scene.agent_runs(
        id,
        "git worktree add -q ~/second -b tried; git -C ~/second commit -q --allow-empty -m Tried",
    );
    let said = scene.ao(["host", "rm", "one", "--force"]).ok();
    assert_has(&said, "stays there: it holds the only copy of heads/tried of app");
    let second = scene.host(0).home().join("second");
    let entry = fs::read_to_string(second.join(".git")).unwrap();
    assert_has(&entry, "ao-bridges");
    assert_has(
        &scene.repo_at(scene.path("")).sh("find . -path '*ao-bridges*/refs/heads/tried'"),
        "tried",
    );
}

fn a_removed_projects_repo_goes_unless_it_has_the_only_copy_of_some_work(scene: &mut Scene) {
    let bridges = scene.host(0).home().join(".local/state/ao-bridges");
    let id = &scene.start(&[]);
    let mirror = fs::read_dir(&bridges).unwrap().next().unwrap().unwrap().path().join("repos/app");
    assert!(mirror.exists());
    scene.agent_runs(id, "git commit -q --allow-empty -m Kept; echo wip > wip");
    scene.ao(["project", "rm", "app", "--yes"]).ok();
    assert!(!mirror.exists());
    scene.ao(["doctor"]).ok();

    scene.sh("ao project add . && ao restore app-1").ok();
    assert_eq!(scene.exec(id, "git log -1 --format=%s; cat wip").ok(), "Kept\nwip");
    scene.agent_runs(
        id,
        "git worktree add -q ~/second -b tried; git -C ~/second commit -q --allow-empty -m Tried",
    );
    let said = scene.ao(["project", "rm", "app", "--yes"]).exits(1).all();
    assert_has(&said, "its repo on one is not yet: it holds the only copy of heads/tried");
    assert!(mirror.join(".git/refs/heads/tried").exists());
    assert_has(
        &scene.ao(["doctor"]).exits(1).all(),
        "one has a repo of app, which is not a project",
    );
}

fn a_cut_link_does_not_keep_a_project_from_being_removed(scene: &mut Scene) {
    let id = &scene.start(&[]);
    scene.ao(["kill", id]).ok();
    scene.far.set_cut(true);
    scene.ao(["project", "rm", "app", "--yes"]).ok();
    assert_eq!(scene.ao(["project", "ls"]).json()["projects"], json!([]));
}

fn a_stacked_session_never_moves_its_parents_branch(scene: &mut Scene) {
    let parent = &scene.start(&["--branch", "first"]);
    let child = &scene.start(&["--base", parent]);
    let turn = "run until [ -e /opt/lab/go ]; do sleep 0.05; done; git commit -q --allow-empty -m Meanwhile; \
                git switch -qc other main; git reflog expire --expire=now --all; touch /opt/lab/went";
    scene.ao(["send", parent, turn]).ok();
    scene.ao(["stop", "--keep-running"]).ok();
    scene.write("far/go", "");
    eventually("the agent worked on", || scene.path("far/went").exists());
    assert_eq!(scene.agent_runs(child, "git log -1 --format=%s first"), "Meanwhile");
    scene.await_commit("Meanwhile");
}
