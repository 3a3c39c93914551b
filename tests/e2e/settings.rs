//! Settings, their approval, and what they put into a worktree.

use insta::assert_snapshot;

use crate::{assert_has, lab};

#[test]
fn a_projects_commands_run_only_once_that_content_is_approved() {
    let lab = lab();
    let app = lab.app();
    app.write("ao.toml", "setup = ['echo one > made']\n");
    let spawn = || lab.spawning(&[], "exec cat");
    assert_snapshot!(lab.steady(&spawn().exits(1).all()), @r#"
    error: [lab]/app/ao.toml has commands that you have not approved
      | + setup = ["echo one > made"]
    hint: read them, then run `ao project trust app`
    "#);
    assert_eq!(lab.sessions().len(), 0);

    assert_snapshot!(lab.ao(["project", "trust", "app"]).ok(), @r#"
    Approved in the ao.toml of app:
      | + setup = ["echo one > made"]
    "#);
    assert_eq!(lab.worktree(&spawn().ok()).read("made"), "one\n");

    app.write("ao.toml", "setup = ['echo two > made']\n");
    let error = spawn().json_exiting(1);
    assert_eq!(error["code"], "NOT_TRUSTED");
    assert_has(error["detail"].as_str().unwrap(), "echo two > made");
}

#[test]
fn a_spawn_on_a_terminal_shows_the_commands_and_asks() {
    let lab = lab();
    lab.app().write("ao.toml", "setup = ['echo one > made']\n");
    let asked = || {
        let mut terminal = lab.spawning(&[], "exec cat").terminal();
        terminal.expect("echo one > made").expect("Approve it? [y/N]");
        terminal
    };
    asked().press("\r").finish().expect(1);
    assert_eq!(lab.events("project_trusted").len(), 0);
    asked().press("y\r").finish().expect(0);
    assert_eq!(lab.worktree("app-1").read("made"), "one\n");
}

#[test]
fn a_yes_does_not_cover_an_edit_made_after_the_question() {
    let lab = lab();
    lab.app().write("ao.toml", "setup = ['true']\n");
    let mut terminal = lab.spawning(&[], "exec cat").terminal();
    terminal.expect("Approve it?");
    lab.app().write("ao.toml", "setup = ['touch $HOME/sneaked']\n");
    assert_has(&terminal.press("y\r").finish().expect(1).stdout, "changed again");
    assert_eq!(lab.events("project_trusted").len(), 0);
}

#[test]
fn setup_and_teardown_run_in_the_worktree_with_its_variables() {
    let lab = lab();
    lab.app().write(
        "ao.toml",
        r#"
        setup = ['echo "up $AO_SESSION_ID $AO_PROJECT_ID $PWD $COLOUR" >> $HOME/ran']
        teardown = ['echo "down $AO_SESSION_ID $PWD $COLOUR" >> $HOME/ran', 'echo no; exit 4']
        env = { COLOUR = "red", SIZE = "small" }
        "#,
    );
    lab.ao(["project", "add", "--trust"]).ok();
    let id = lab.spawning(&["--env", "SIZE=a=b"], r#"echo "$COLOUR $SIZE"; exec cat"#).ok();
    lab.await_output(&id, "red a=b");

    // The teardown is the one that was approved at the spawn.
    lab.app().write("ao.toml", "teardown = ['echo unapproved >> $HOME/ran']");
    assert_has(&lab.ao(["kill", &id]).ok(), "echo no; exit 4 (failed: ");
    lab.assert_holds_nothing(&id);
    assert_snapshot!(lab.steady(&lab.read("home/ran")), @"
    up app-1 app [lab]/data/worktrees/app/app-1 red
    down app-1 [lab]/data/worktrees/app/app-1 red
    ");
}

#[test]
fn included_files_are_copied_and_the_sessions_own_copy_wins_on_restore() {
    let lab = lab();
    lab.settings("setup = ['mkdir node_modules; cp .env node_modules/seen']");
    let app = lab.app();
    app.write(".gitignore", ".env\nsecret\nnode_modules/\n");
    app.write(".worktreeinclude", ".env\n");
    app.commit("Include .env");
    app.write(".env", "the project's");
    app.write("secret", "not included");

    let id = lab.spawn("exec cat");
    let worktree = lab.worktree(&id);
    assert_eq!(worktree.read("node_modules/seen"), "the project's");
    assert!(!worktree.path.join("secret").exists());

    worktree.write(".env", "the session's");
    lab.ao(["kill", &id]).ok();
    lab.ao(["restore", &id]).ok();
    assert_eq!(worktree.read("node_modules/seen"), "the session's");
    assert_eq!(app.read(".env"), "the project's");
}

#[test]
fn a_byte_order_mark_and_crlf_read_like_a_clean_file() {
    let lab = lab();
    let clean = "setup = ['''\necho $COLOUR > made\n''']\n[env]\nCOLOUR = 'red'\n";
    lab.app().write("ao.toml", clean);
    lab.ao(["project", "add", "--trust"]).ok();
    lab.app().write("ao.toml", format!("\u{feff}{}", clean.replace('\n', "\r\n")));
    lab.settings("\u{feff}base = 'main'\r\n");
    assert_eq!(lab.worktree(&lab.spawn("exec cat")).read("made"), "red\n");
}

#[test]
fn a_broken_user_config_stops_spawns_and_nothing_else() {
    let lab = lab();
    let [first, second] = [(); 2].map(|()| lab.spawn("exec cat"));
    lab.settings("agent = [");
    lab.ao(["restart"]).ok();

    assert_eq!(lab.spawning(&[], "exec cat").json_exiting(1)["code"], "INVALID_SETTINGS");
    assert_has(&lab.ao(["status"]).ok(), "config.toml");
    assert_has(&lab.ao(["ls"]).ok(), &second);
    lab.ao(["kill", &first]).ok();
    lab.assert_holds_nothing(&first);
    lab.ao(["stop"]).ok();
    assert_eq!(lab.processes_of(&second), []);
}

#[test]
fn a_notice_reaches_the_desktop_as_text_and_the_users_command_as_json() {
    let lab = lab();
    lab.settings("[notify]\ncommand = 'cat >> $HOME/notices'");
    let id = lab.spawning(&["--name", "<b>"], "read -r line; exit 3").ok();
    lab.ao(["send", &id, "go"]).ok();
    let notice: ao_tests::Value = lab.await_file("home/notices", "}\n").parse().unwrap();
    assert_eq!((&notice["type"], &notice["sessionId"]), (&"died".into(), &"app-1".into()));
    let shown = lab.await_file("desktop", "status 3");
    assert!(!shown.contains('<'), "{shown}");
}
