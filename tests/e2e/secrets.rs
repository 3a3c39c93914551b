//! What becomes of a spawner's environment, and what a spawn that brings none gets.

use std::{ffi::OsStr, os::unix::ffi::OsStrExt};

use ao_tests::{Lab, eventually, json};

use crate::{assert_has, lab};

const KEY: &str = "sk-made-up-0451";

/// The files in the lab that hold [`KEY`].
fn holders(lab: &Lab) -> String {
    lab.sh(&format!("grep -rlaF {KEY} data app home | sort")).dir("").ok()
}

/// Spawns as the board does, and gives the agent's variables. The session is then purged.
fn variables_of_an_api_spawn(lab: &Lab) -> String {
    let spawn = json!({ "projectId": "app", "command": ["sh", "-c", "env; echo over; exec cat"] });
    let (status, reply) = lab.http("POST", "/api/v1/sessions", &spawn);
    assert_eq!(status, 201, "{reply}");
    let id = reply["session"]["id"].as_str().unwrap();
    let variables = lab.await_output(id, "\nover");
    purge(lab, id);
    variables
}

fn purge(lab: &Lab, id: &str) {
    lab.ao(["kill", id, "--yes"]).ok();
    lab.ao(["session", "purge", id, "--yes"]).ok();
}

#[test]
fn a_key_goes_with_the_last_session_that_had_it_though_that_spawn_started_the_daemon() {
    let lab = lab();
    lab.write("home/.profile", "echo Welcome >&2; export FROM_PROFILE=yes");
    let id = lab.spawning(&[], "exec cat").env("MY_API_KEY", KEY).ok();
    assert_eq!(lab.daemon().variable("MY_API_KEY"), None);
    assert_has(&variables_of_an_api_spawn(&lab), KEY);
    assert_eq!(holders(&lab), "data/sessions/app-1/environment.json");

    purge(&lab, &id);
    assert_eq!(holders(&lab), "");
    let variables = variables_of_an_api_spawn(&lab);
    assert!(!variables.contains(KEY), "{variables}");
    assert_has(&variables, "FROM_PROFILE=yes");
    assert_has(&variables, lab.path("bin").to_str().unwrap());
}

#[test]
fn the_latest_spawns_environment_serves_across_a_restart_until_it_expires() {
    let lab = lab();
    lab.settings("keep_for = '1ms'");
    let id = lab.spawning(&[], "exec cat").env("MY_API_KEY", KEY).ok();
    lab.ao(["restart"]).ok();
    assert_has(&variables_of_an_api_spawn(&lab), KEY);
    lab.ao(["kill", &id]).ok();
    lab.ao(["restart"]).ok();
    eventually("the key had expired", || holders(&lab).is_empty());
    assert!(!variables_of_an_api_spawn(&lab).contains(KEY));
}

#[test]
fn the_environment_of_project_add_is_kept_in_memory_until_a_spawn_brings_its_own() {
    let lab = lab();
    lab.ao(["project", "add"]).env("MY_API_KEY", KEY).ok();
    assert_has(&variables_of_an_api_spawn(&lab), KEY);
    assert_eq!(holders(&lab), "");
    purge(&lab, &lab.spawning(&[], "exec cat").env("MY_API_KEY", KEY).ok());
    assert!(!variables_of_an_api_spawn(&lab).contains(KEY));
}

#[test]
fn a_projects_copy_from_the_first_format_is_deleted_when_the_folder_is_opened() {
    let lab = lab();
    lab.write("data/format", "1\n");
    lab.write("data/projects/app/environment.json", json!({ "MY_API_KEY": KEY }).to_string());
    lab.ao(["start"]).ok();
    assert_eq!(holders(&lab), "");
}

#[test]
fn a_key_that_an_agent_or_a_command_printed_goes_with_the_session_too() {
    let lab = crate::agents::puppet_lab();
    let show_and_fail = "'echo $MY_API_KEY; exit 3'";
    let settings = lab.read("home/.config/ao/config.toml").replace("notify.command", "#");
    let settings = format!("notify.desktop = false\nteardown = [{show_and_fail}]\n{settings}");
    lab.settings(&settings);
    let with_key = |args: &[&str]| lab.ao(args).env("MY_API_KEY", KEY);
    let asking = with_key(&["spawn", "run ask \"May I use $MY_API_KEY?\""]).ok();
    lab.await_status(&asking, "needs_input");
    assert_has(
        &with_key(&["spawn", "--", "sh", "-c", "echo $MY_API_KEY; exit 3"]).run().all(),
        "app-2",
    );
    lab.settings(&format!("setup = [{show_and_fail}]\n{settings}"));
    assert_has(&with_key(&["spawn"]).exits(1).stderr, KEY);
    lab.write("app/.git/hooks/post-checkout", "#!/bin/sh\necho $MY_API_KEY >&2; exit 1");
    lab.sh("chmod +x .git/hooks/post-checkout").ok();
    lab.settings(&settings);
    assert_has(&with_key(&["spawn"]).exits(0).stderr, "$MY_API_KEY");
    for id in ["app-1", "app-2", "app-3", "app-4"] {
        purge(&lab, id);
    }
    let lines = lab.sh(&format!("grep -aF {KEY} data/journal.jsonl")).dir("").run().stdout;
    assert_eq!(holders(&lab), "", "{lines}");
}

#[test]
fn a_variable_that_is_not_utf8_is_named() {
    let lab = lab();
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
        let warnings = lab.ao(command).env("DRINK", latin1).exits(0).stderr;
        let is_named = warnings.contains("warning: the variable DRINK is not UTF-8");
        assert_eq!(is_named, !matches!(command[0], "stop" | "kill"), "{command:?}: {warnings}");
    }
    let given = lab.ao(["spawn", "--env"]).args([OsStr::from_bytes(b"DRINK=caf\xe9")]);
    assert_has(&given.exits(2).stderr, "the variable DRINK is not UTF-8");
}
