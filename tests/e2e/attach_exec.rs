//! `attach`, `exec`, `path`, and naming a session from inside its worktree.

use ao_tests::eventually;
use insta::assert_snapshot;

use crate::{assert_has, lab};

const ECHO: &str = r#"echo ready; while read -r line; do echo "heard:$line"; done"#;

#[test]
fn attach_shows_the_agent_takes_keys_and_says_how_to_leave() {
    let lab = lab();
    let id = lab.spawn(ECHO);
    let mut terminal = lab.ao(["attach", &id]).terminal();
    terminal.expect("ready").expect("Ctrl-q").press("hello\r").expect("heard:hello");
    terminal.leave().finish().expect(0);
    assert_eq!(lab.session(&id)["state"], "running");
}

#[test]
fn spawn_can_attach_at_once() {
    let lab = lab();
    let mut terminal = lab.spawning(&["--attach"], ECHO).terminal();
    terminal.expect("Ctrl-q").press("hi\r").expect("heard:hi").leave().finish().expect(0);

    assert_has(&lab.spawning(&["--attach"], ECHO).exits(1).stderr, "needs a terminal");
    assert_eq!(lab.sessions().len(), 1);
}

#[test]
fn attach_inside_the_users_tmux_opens_a_window_named_for_the_session() {
    let lab = lab();
    let id = lab.spawn(ECHO);
    let tmux =
        |args: &[&str]| lab.command("tmux", ["-L", "own", "-f", "/dev/null"]).args(args).ok();
    tmux(&["new-session", "-d", "-x", "100", "-y", "30", "ao attach app-1; exec cat"]);
    let windows = || tmux(&["list-windows", "-F", "#{window_name}"]);
    eventually("the window opened", || windows().contains(&id));

    let shown = || tmux(&["capture-pane", "-p", "-t", ":app-1"]);
    eventually("the way out was shown", || shown().contains("Ctrl-q"));
    tmux(&["send-keys", "-t", ":app-1", "hello", "Enter"]);
    eventually("the agent answered", || shown().contains("heard:hello"));
    tmux(&["send-keys", "-t", ":app-1", "C-q"]);
    eventually("the window closed", || !windows().contains(&id));
    assert_eq!(lab.session(&id)["state"], "running");
}

#[test]
fn attach_next_goes_to_whoever_needs_a_person_once() {
    let lab = lab();
    lab.spawn("exec cat");
    let next = || lab.ao(["attach", "--next"]).terminal().finish().expect(0).stdout;
    assert_eq!(next(), "No session needs you.\n");

    let id = lab.spawn("read -r line; echo out of ideas; exit 3");
    lab.ao(["send", &id, "go"]).ok();
    eventually("it needed a person", || lab.session(&id)["needsPerson"] == true);
    assert_eq!(lab.sessions()[0]["id"], id);
    assert_has(&next(), "| out of ideas");
    eventually("it had been seen", || lab.session(&id)["needsPerson"] == false);
}

#[test]
fn a_terminated_session_cannot_be_visited_until_it_is_restored() {
    let lab = lab();
    let id = lab.spawn("exec cat");
    lab.ao(["kill", &id]).ok();
    let said = ["attach", "exec", "path"].map(|command| lab.ao([command, &id]).exits(1).all());
    assert_snapshot!(said.concat(), @"
    error: app-1 is terminated, and has no terminal
    hint: run `ao restore app-1` first; `ao output app-1` shows what it printed
    error: app-1 is terminated, and has no worktree
    hint: run `ao restore app-1` to make it again
    error: app-1 is terminated, and has no worktree
    hint: run `ao restore app-1` to make it again
    ");
}

#[test]
fn exec_runs_in_the_worktree_with_the_commands_own_exit_status() {
    let lab = lab();
    let id = lab.spawn("exec cat");
    let path = lab.ao(["path", &id]).ok();
    let script = r#"echo "$AO_SESSION_ID $AO_PROJECT_ID $MINE $(pwd -P)"; exit 9"#;
    let ran = lab.ao(["exec", &id, "--", "sh", "-c", script]).env("MINE", "kept").exits(9);
    assert_eq!(ran.stdout, format!("app-1 app kept {path}\n"));
    assert_eq!(lab.ao(["exec", &id]).stdin("pwd").ok(), path);
    let missing = lab.ao(["exec", &id, "--", "no-such-program"]).json_exiting(1);
    assert_eq!(missing["code"], "PROGRAM_NOT_FOUND");
}

#[test]
fn a_shell_from_exec_is_the_persons_own_and_outlives_the_session() {
    let lab = lab();
    let id = lab.spawn("exec cat");
    let mut shell = lab.ao(["exec", &id]).terminal();
    shell
        .press("ao kill .; echo status=$?\r")
        .expect("status=0")
        .press("exit\r")
        .finish()
        .expect(0);
    let cause = &lab.session(&id)["cause"];
    assert_eq!((&cause["kind"], &cause["terminal"]), (&"cli".into(), &true.into()));
}

#[test]
fn inside_a_worktree_a_dot_or_nothing_names_its_session() {
    let lab = lab();
    lab.spawn("exec cat");
    let id = lab.spawn("echo second; exec cat");
    let worktree = lab.worktree(&id);
    let inside = worktree.write("deep/down/file", "new\n").with_file_name("");
    let ao = |args: &[&str]| lab.ao(args).dir(&inside);

    assert_eq!(ao(&["path"]).ok(), worktree.path.to_str().unwrap());
    assert_eq!(ao(&["session", "get"]).json()["session"]["id"], id);
    assert_has(&ao(&["why"]).ok(), "app-2 is running");
    assert_has(&ao(&["diff"]).ok(), "+new");
    assert_eq!(ao(&["pin", "."]).ok(), "Pinned app-2");
    ao(&["kill"]).exits(2);
    assert_eq!(lab.ao(["path"]).json_exiting(1)["code"], "SESSION_NOT_FOUND");

    let nested = lab.repo(worktree.path.join("vendor/lib"));
    assert_eq!(lab.spawning(&[], "exec cat").dir(&nested.path).ok(), "app-3");
}
