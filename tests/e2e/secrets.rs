//! What becomes of a spawner's environment, and what a spawn that brings none gets.

use std::{ffi::OsStr, os::unix::ffi::OsStrExt};

use ao_tests::{Sandbox, eventually, json};

use crate::{assert_has, sandbox};

const KEY: &str = "sk-made-up-0451";

/// The files in the sandbox that hold [`KEY`].
fn holders(sandbox: &Sandbox) -> String {
    sandbox.sh(&format!("grep -rlaF {KEY} data app home | sort")).dir("").ok()
}

/// Spawns as the board does, and gives the agent's variables. The session is then purged.
fn variables_of_an_api_spawn(sandbox: &Sandbox) -> String {
    let spawn = json!({ "projectId": "app", "command": ["sh", "-c", "env; echo over; exec cat"] });
    let (status, reply) = sandbox.http("POST", "/api/v1/sessions", &spawn);
    assert_eq!(status, 201, "{reply}");
    let id = reply["session"]["id"].as_str().unwrap();
    let variables = sandbox.await_output(id, "\nover");
    purge(sandbox, id);
    variables
}

fn purge(sandbox: &Sandbox, id: &str) {
    sandbox.ao(["kill", id, "--yes"]).ok();
    sandbox.ao(["session", "purge", id, "--yes"]).ok();
}

#[test]
fn a_key_goes_with_the_last_session_that_had_it_though_that_spawn_started_the_daemon() {
    let sandbox = sandbox();
    sandbox.write("home/.profile", "echo Welcome >&2; export FROM_PROFILE=yes");
    let id = sandbox.spawning(&[], "exec cat").env("MY_API_KEY", KEY).ok();
    assert_eq!(sandbox.daemon().variable("MY_API_KEY"), None);
    assert_has(&variables_of_an_api_spawn(&sandbox), KEY);
    assert_eq!(holders(&sandbox), "data/sessions/app-1/environment.json");

    purge(&sandbox, &id);
    assert_eq!(holders(&sandbox), "");
    let variables = variables_of_an_api_spawn(&sandbox);
    assert!(!variables.contains(KEY), "{variables}");
    assert_has(&variables, "FROM_PROFILE=yes");
    assert_has(&variables, sandbox.path("bin").to_str().unwrap());
}

#[test]
fn the_latest_spawns_environment_serves_across_a_restart_until_it_expires() {
    let sandbox = sandbox();
    sandbox.settings("keep_for = '1ms'");
    let id = sandbox.spawning(&[], "exec cat").env("MY_API_KEY", KEY).ok();
    sandbox.ao(["restart"]).ok();
    assert_has(&variables_of_an_api_spawn(&sandbox), KEY);
    sandbox.ao(["kill", &id]).ok();
    sandbox.ao(["restart"]).ok();
    eventually("the key had expired", || holders(&sandbox).is_empty());
    assert!(!variables_of_an_api_spawn(&sandbox).contains(KEY));
}

#[test]
fn the_environment_of_project_add_is_kept_in_memory_until_a_spawn_brings_its_own() {
    let sandbox = sandbox();
    sandbox.ao(["project", "add"]).env("MY_API_KEY", KEY).ok();
    assert_has(&variables_of_an_api_spawn(&sandbox), KEY);
    assert_eq!(holders(&sandbox), "");
    purge(&sandbox, &sandbox.spawning(&[], "exec cat").env("MY_API_KEY", KEY).ok());
    assert!(!variables_of_an_api_spawn(&sandbox).contains(KEY));
}

#[test]
fn a_projects_copy_from_the_first_format_is_deleted_when_the_folder_is_opened() {
    let sandbox = sandbox();
    sandbox.write("data/format", "1\n");
    sandbox.write("data/projects/app/environment.json", json!({ "MY_API_KEY": KEY }).to_string());
    sandbox.ao(["start"]).ok();
    assert_eq!(holders(&sandbox), "");
}

#[test]
fn a_key_that_an_agent_or_a_command_printed_goes_with_the_session_too() {
    let sandbox = crate::agents::puppet_sandbox();
    let show_and_fail = "'echo $MY_API_KEY; exit 3'";
    let settings = sandbox.read("home/.config/ao/config.toml").replace("notify.command", "#");
    let settings = format!("notify.desktop = false\nteardown = [{show_and_fail}]\n{settings}");
    sandbox.settings(&settings);
    let with_key = |args: &[&str]| sandbox.ao(args).env("MY_API_KEY", KEY);
    let asking = with_key(&["spawn", "run ask \"May I use $MY_API_KEY?\""]).ok();
    sandbox.await_status(&asking, "needs_input");
    assert_has(
        &with_key(&["spawn", "--", "sh", "-c", "echo $MY_API_KEY; exit 3"]).run().all(),
        "app-2",
    );
    sandbox.settings(&format!("setup = [{show_and_fail}]\n{settings}"));
    assert_has(&with_key(&["spawn"]).exits(1).stderr, KEY);
    sandbox.write("app/.git/hooks/post-checkout", "#!/bin/sh\necho $MY_API_KEY >&2; exit 1");
    sandbox.sh("chmod +x .git/hooks/post-checkout").ok();
    sandbox.settings(&settings);
    assert_has(&with_key(&["spawn"]).exits(0).stderr, "$MY_API_KEY");
    for id in ["app-1", "app-2", "app-3", "app-4"] {
        purge(&sandbox, id);
    }
    let lines = sandbox.sh(&format!("grep -aF {KEY} data/journal.jsonl")).dir("").run().stdout;
    assert_eq!(holders(&sandbox), "", "{lines}");
}

#[test]
fn a_variable_that_is_not_utf8_is_named() {
    let sandbox = sandbox();
    let latin1 = OsStr::from_bytes(b"caf\xe9");
    let commands: [&[&str]; 6] = [
        &["project", "add"],
        &["spawn", "--json", "--", "cat"],
        &["stop"],
        &["start"],
        &["kill", "app-1"],
        &["restore", "app-1", "--refresh-env"],
    ];
    for command in commands {
        let warnings = sandbox.ao(command).env("DRINK", latin1).exits(0).stderr;
        let is_named = warnings.contains("warning: the variable DRINK is not UTF-8");
        assert_eq!(is_named, !matches!(command[0], "stop" | "kill"), "{command:?}: {warnings}");
    }
    let given = sandbox.ao(["spawn", "--env"]).args([OsStr::from_bytes(b"DRINK=caf\xe9")]);
    assert_has(&given.exits(2).stderr, "the variable DRINK is not UTF-8");
}
