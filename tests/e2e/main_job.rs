//! A session from spawn to restore.

use ao_tests::{eventually, json};
use insta::assert_snapshot;

use crate::{assert_has, lab};

const ECHO: &str = r#"echo ready; while read -r line; do echo "heard: $line"; done"#;

#[test]
fn a_session_is_spawned_talked_to_killed_explained_and_restored() {
    let lab = lab();
    lab.app().write(".gitignore", ".env\nnode_modules/\n");
    lab.app().commit("Ignore things");
    lab.sh("git clone -q app shop").dir("").ok();

    let spawned = lab.spawning(&["--name", "login-fix"], ECHO).dir("shop").exits(0);
    assert_eq!(spawned.stdout, "shop-1\n");
    assert_snapshot!(lab.steady(&spawned.stderr), @"shop-1 (login-fix) is running, on ao/shop-1/login-fix, from main at COMMIT");
    assert_snapshot!(lab.ao(["send", "login-fix", "hello"]).ok(), @"Delivered to shop-1");
    lab.await_output("shop:login-fix", "heard: hello");

    let worktree = lab.worktree("shop-1");
    worktree
        .sh("echo staged > README.md; git add README.md; echo new > new.txt; echo KEY=1 > .env");
    let before = worktree.fingerprint();
    worktree.write("node_modules/left-pad/index.js", "");

    let kill = lab.ao(["kill", "shop-1", "--reason", "superseded"]).terminal().finish();
    assert_has(&kill.expect(0).stdout, "Terminated shop-1 (login-fix)");
    lab.assert_holds_nothing("shop-1");
    assert_has(&lab.ao(["output", "shop-1"]).ok(), "heard: hello");

    lab.ao(["restart"]).ok();
    assert_snapshot!(lab.steady(&lab.ao(["why", "shop-1"]).ok()), @"
    shop-1 (login-fix) was terminated MOMENTS ago
      because  a person at a terminal ordered it (ao, run by PARENT, pid N, uid N): superseded
      ended    1 process and the tmux session
      saved    2 changed files in refs/ao/shop-1/1; kept .env
      removed  the worktree, with node_modules/; the branch ao/shop-1/login-fix
      expires  its ignored files, environment and scrollback, on DATE
    Run `ao restore shop-1` to bring it back.
    ");

    let restore = || lab.ao(["restore", "shop-1"]).ok();
    assert_snapshot!(restore(), @"Restored shop-1 (login-fix): its command was started again");
    assert_eq!(worktree.fingerprint(), before);
    assert_snapshot!(restore(), @"shop-1 (login-fix) is already running");
    lab.ao(["send", "--session", "shop-1", "--message", "-again"]).ok();
    lab.await_output("shop-1", "heard: -again");
}

#[test]
fn every_kind_of_work_survives_kill_gc_and_restore() {
    let lab = lab();
    let app = lab.app();
    app.sh(r"
        printf '.env\nlocal.db\n' > .gitignore; echo '* text=auto' > .gitattributes
        for file in both gone moved script clash; do echo $file > $file; done");
    app.commit("Add files");
    let id = lab.spawn("exec cat");
    app.write("clash", "theirs\n");
    app.commit("Clash");
    let checkout = app.fingerprint();

    let worktree = lab.worktree(&id);
    worktree.sh(r"
        echo ours > clash; git commit -qam Ours; ! git rebase main > /dev/null 2>&1
        echo staged > both; git add both; echo unstaged >> both
        rm gone; git mv moved renamed; chmod +x script; ln -s both link
        printf 'a\r\nb\r\n' > crlf.txt; echo odd > 'a b;é'
        echo KEY=1 > .env; chmod 600 .env; head -c 3000000 /dev/urandom > local.db
        git init -q nested; echo inner > nested/file; git -C nested add .; git -C nested commit -qm Inner");
    let before = worktree.fingerprint();

    lab.ao(["kill", &id]).ok();
    lab.assert_holds_nothing(&id);
    app.sh("git reflog expire --expire=now --all; git gc -q --prune=now");
    lab.ao(["restore", &id]).ok();

    assert_eq!(worktree.fingerprint(), before);
    assert_eq!(worktree.sh("git -C nested log --format=%s"), "Inner");
    worktree.sh("echo merged > clash; git add -u; GIT_EDITOR=true git rebase --continue");
    assert_eq!(app.fingerprint(), checkout);
}

#[test]
fn a_pinned_session_refuses_a_kill_and_the_refusal_is_logged() {
    let lab = lab();
    let id = lab.spawn("exec cat");
    assert_snapshot!(lab.ao(["pin", &id]).ok(), @"Pinned app-1");

    assert_snapshot!(lab.ao(["kill", &id]).exits(3).all(), @"
    error: app-1 is pinned
    hint: run `ao unpin app-1`, or add --force
    ");
    assert_eq!(lab.ao(["kill", &id]).json_exiting(3)["code"], "SESSION_PINNED");
    assert_eq!(lab.session(&id)["state"], "running");
    let refusals = lab.events("order_refused");
    assert_eq!(refusals.len(), 2);
    assert_eq!(refusals[0]["cause"]["kind"], "cli");
    assert_snapshot!(lab.steady(&lab.ao(["log", "-n", "1"]).ok()), @"DATE TIME  app-1     kill refused: app-1 is pinned, because a script ordered it (ao, run by PARENT, pid N, uid N)");

    lab.ao(["kill", &id, "--force"]).ok();
    lab.assert_holds_nothing(&id);
}

#[test]
fn killing_a_terminated_session_succeeds_and_keeps_its_cause() {
    let lab = lab();
    let id = lab.spawn("exec cat");
    lab.ao(["kill", &id, "--reason", "first"]).ok();
    assert_snapshot!(lab.ao(["kill", &id, "--reason", "second"]).ok(), @"app-1 was already terminated");
    assert_eq!(lab.session(&id)["cause"]["reason"], "first");
}

#[test]
fn a_kill_of_several_does_all_that_it_can_and_names_the_rest() {
    let lab = lab();
    let pinned = lab.spawning(&["--pin"], "exec cat").ok();
    let worker = lab.spawn("exec cat");
    let tally = lab.ao(["kill", &pinned, "nobody", &worker]).json_exiting(1);
    assert_eq!(tally["sessions"][0]["id"], worker);
    let failed = tally["failed"].as_array().unwrap().iter();
    let failed: Vec<_> = failed.map(|it| json!([it["name"], it["error"]["code"]])).collect();
    assert_eq!(failed, [json!([pinned, "SESSION_PINNED"]), json!(["nobody", "SESSION_NOT_FOUND"])]);
    lab.assert_holds_nothing(&worker);
}

#[test]
fn a_kill_gets_through_while_a_setup_command_hangs() {
    let lab = lab();
    lab.settings(r#"setup = ["echo hanging > $HOME/setup; sleep 1000"]"#);
    let spawn = lab.spawning(&[], "exec cat").start();
    lab.await_file("home/setup", "hanging");
    assert_eq!(lab.session("app-1")["note"], "running set-up commands");

    lab.ao(["kill", "app-1"]).ok();
    lab.assert_holds_nothing("app-1");
    assert_eq!(spawn.finish().expect(1).stdout, "");
}

#[test]
fn a_restore_whose_agent_dies_at_once_fails_with_its_last_lines_and_can_be_repeated() {
    let lab = lab();
    lab.frail("exec cat", "100ms");
    let id = lab.ao(["spawn", "--agent", "frail"]).ok();
    lab.worktree(&id).write("work.txt", "precious");
    lab.ao(["kill", &id]).ok();

    lab.frail("echo 'Session ID is already in use'; exit 7", "1m");
    let failure = lab.ao(["restore", &id]).exits(1);
    assert_eq!(failure.stdout, "");
    assert_has(&failure.stderr, "status 7");
    assert_has(&failure.stderr, "  | Session ID is already in use");

    lab.frail("exec cat", "100ms");
    assert_has(&lab.ao(["restore", &id]).ok(), "Restored app-1");
    assert_eq!(lab.session(&id)["state"], "running");
    assert_eq!(lab.worktree(&id).read("work.txt"), "precious");
}

#[test]
fn a_command_that_succeeds_at_once_is_a_finished_job() {
    let lab = lab();
    let id = lab.spawn("echo all done");
    assert_snapshot!(lab.ao(["wait", &id]).ok(), @"app-1: exited with status 0");
    assert_eq!(lab.session(&id)["exitCode"], 0);
    assert_eq!(lab.await_output(&id, "all done"), "all done\n");
}

#[test]
fn a_wait_times_out_with_124_and_gives_up_on_what_cannot_come() {
    let lab = lab();
    let id = lab.spawn("exec cat");
    let late = lab.ao(["wait", &id, "--for", "exited", "--timeout", "50ms"]).exits(124);
    assert_snapshot!(late.all(), @"
    error: time is up, and app-1 is running, not exited
    hint: `ao output app-1` shows what it is doing
    ");
    let waiting = lab.ao(["wait", &id, "--for", "idle"]).start();
    lab.ao(["kill", &id]).ok();
    assert_has(&waiting.finish().expect(1).stderr, "app-1 is terminated, and so will not be idle");
}

#[test]
fn a_profile_gets_its_prompt_as_an_argument_or_typed_in() {
    let lab = lab();
    lab.settings(
        r#"
        [agents.by-argument]
        command = ["sh", "-c", 'printf %s "$1" > prompt; exec cat', "sh", "{prompt}"]
        [agents.by-typing]
        command = ["sh", "-c", 'read -r line; printf %s "$line" > prompt; exec cat']
        "#,
    );
    let prompt = "-it's \"$(touch owned)\" é #{pid};";
    for agent in ["by-argument", "by-typing"] {
        let id = lab.ao(["spawn", "--agent", agent, "--prompt-file", "-"]).stdin(prompt).ok();
        let worktree = lab.worktree(&id);
        eventually("the prompt arrived", || {
            Some(worktree.read("prompt")).filter(|got| got == prompt)
        });
        assert!(!worktree.path.join("owned").exists());
    }
}

#[test]
fn the_shell_agent_runs_what_it_is_sent() {
    let lab = lab();
    let id = lab.ao(["spawn", "--agent", "shell"]).ok();
    lab.ao(["send", &id, "-"]).stdin("echo $((6 * 7)) in $AO_SESSION_ID\n").ok();
    lab.await_output(&id, "42 in app-1");
}
