//! Bad input gets an error with a hint, and leaves nothing behind.

use std::{env, fs, os::unix::fs::symlink};

use ao_tests::{Call, Lab};
use insta::assert_snapshot;

use crate::{assert_has, lab};

/// Runs `call` for a program and for a person, and gives what the person reads.
#[track_caller]
fn refused(lab: &Lab, call: Call, code: &str) -> String {
    let refs = || lab.app().git(["for-each-ref"]);
    let (refs_before, worktrees_before) = (refs(), lab.app().worktrees());
    let error = call.clone().json_exiting(1);
    assert_eq!(error["code"], code, "{error}");
    assert!(error["hint"].as_str().is_some_and(|hint| !hint.is_empty()), "{error}");
    let ran = call.exits(1);
    assert_eq!(ran.stdout, "");

    assert_eq!(lab.events("session_spawned").len() + lab.events("project_added").len(), 0);
    assert_eq!((refs(), lab.app().worktrees()), (refs_before, worktrees_before));
    assert_eq!(lab.tmux_sessions().len(), 0);
    assert_eq!(fs::read_dir(lab.home().join("worktrees")).map_or(0, Iterator::count), 0);
    lab.steady(&ran.stderr)
}

fn spawn(lab: &Lab, flags: &[&str]) -> Call {
    lab.spawning(flags, "exec cat")
}

fn installed(program: &str) -> std::path::PathBuf {
    let path = env::var_os("PATH").unwrap();
    env::split_paths(&path).map(|dir| dir.join(program)).find(|file| file.is_file()).unwrap()
}

#[test]
fn a_folder_that_is_no_repo_is_refused() {
    let lab = lab();
    assert_snapshot!(refused(&lab, spawn(&lab, &[]).dir("home"), "NOT_A_REPO"), @"
    error: [lab]/home is not in a git repo that can be used
      | fatal: not a git repository (or any of the parent directories): .git
    hint: go to a git repo, or make one with `git init`
    ");
    refused(&lab, lab.ao(["project", "add", "../nowhere"]), "NOT_A_REPO");
}

#[test]
fn a_repo_with_no_commit_is_refused() {
    let lab = lab();
    lab.sh("git init -q empty").dir("").ok();
    assert_snapshot!(refused(&lab, spawn(&lab, &[]).dir("empty"), "NO_COMMITS"), @"
    error: [lab]/empty has no commit to start from
    hint: make one: `git commit --allow-empty -m start`
    ");
}

#[test]
fn a_missing_tmux_is_named_with_the_way_to_install_it() {
    let lab = lab();
    for program in ["git", "sh", "cat"] {
        symlink(installed(program), lab.path("bin").join(program)).unwrap();
    }
    // A daemon that a command starts would also look in the system's folders.
    let _daemon = lab.ao(["daemon"]).env("PATH", lab.path("bin")).start();
    ao_tests::eventually("it was running", || lab.status()["running"] == true);
    let call = spawn(&lab, &[]);
    assert_snapshot!(refused(&lab, call, "PROGRAM_NOT_FOUND"), @"
    error: tmux is not installed
    hint: install tmux 3.3 or later: `apt install tmux` or `brew install tmux`
    ");
}

#[test]
fn too_old_a_git_or_tmux_is_refused() {
    for (tool, asks, old) in [("git", "*version", "git version 2.17.1"), ("tmux", "-V", "tmux 2.6")]
    {
        let lab = lab();
        let real = installed(tool).display().to_string();
        let script = format!(
            r#"for word; do case $word in {asks}) exec echo {old};; esac; done; exec {real} "$@""#
        );
        lab.program(tool, &script);
        let said = refused(&lab, spawn(&lab, &[]), "TOOL_TOO_OLD");
        assert_has(&said, old.rsplit(' ').next().unwrap());
    }
}

#[test]
fn an_unknown_agent_gets_the_nearest_suggested() {
    let lab = lab();
    let call = lab.ao(["spawn", "--agent", "claud-code", "hello"]);
    assert_snapshot!(refused(&lab, call, "AGENT_NOT_FOUND"), @r#"
    error: there is no agent named "claud-code"
    hint: did you mean `claude-code`? `ao agent ls` lists them all
    "#);
}

#[test]
fn an_unknown_session_or_project_gets_the_nearest_suggested() {
    let lab = lab();
    spawn(&lab, &["--name", "login-fix"]).ok();
    for command in ["kill", "restore", "why", "output", "path", "attach", "wait", "pin", "diff"] {
        let error = lab.ao([command, "logn-fix"]).json_exiting(1);
        assert_eq!(error["code"], "SESSION_NOT_FOUND", "{command}");
        assert_has(error["hint"].as_str().unwrap(), "login-fix");
    }
    for odd in ["", "..", "a/b", "cleanup", "app-1?x", "%"] {
        assert_eq!(lab.ao(["session", "get", odd]).json_exiting(1)["code"], "SESSION_NOT_FOUND");
    }
    assert_snapshot!(lab.ao(["ls", "--project", "apq"]).exits(1).all(), @"
    error: there is no project apq
    hint: did you mean `app`?
    ");
}

#[test]
fn a_missing_program_is_refused() {
    let lab = lab();
    let call = lab.ao(["spawn", "--", "no-such-agent", "--flag"]);
    assert_snapshot!(refused(&lab, call, "PROGRAM_NOT_FOUND"), @"
    error: the program no-such-agent is not on the PATH
    hint: install it, or give its full path
    ");
}

#[test]
fn a_bad_branch_name_or_base_is_refused() {
    let lab = lab();
    assert_snapshot!(refused(&lab, spawn(&lab, &["--branch", "a..b"]), "INVALID_REF"), @r#"
    error: "a..b" is not a valid branch name
    hint: use letters, digits, `-`, `_` and `/`, as in `fix/login`
    "#);
    assert_snapshot!(refused(&lab, spawn(&lab, &["--base", "mian"]), "INVALID_REF"), @r#"
    error: there is no branch, tag or commit "mian"
    hint: choose a base that `git branch --all` or `git tag` lists
    "#);
    refused(&lab, spawn(&lab, &["--branch=-D"]), "INVALID_REF");
}

#[test]
fn a_branch_that_is_checked_out_is_refused() {
    let lab = lab();
    assert_snapshot!(refused(&lab, spawn(&lab, &["--branch", "main"]), "BRANCH_IN_USE"), @"
    error: the branch main is checked out in [lab]/app
    hint: switch that checkout to another branch, then try again
    ");
}

#[test]
fn a_misspelt_setting_is_named_with_its_file_line_and_nearest_key() {
    let lab = lab();
    lab.app().write("ao.toml", "base = 'main'\n\nsetpu = ['true']\n");
    assert_snapshot!(refused(&lab, spawn(&lab, &[]), "INVALID_SETTINGS"), @"
    error: [lab]/app/ao.toml:3: unknown setting `setpu`
    hint: did you mean `setup`?
    ");
}

#[test]
fn a_prompt_over_the_limit_is_refused_without_reading_it_all() {
    let lab = lab();
    let endless = lab.ao(["spawn", "--agent", "shell", "--prompt-file", "/dev/zero"]);
    assert_snapshot!(refused(&lab, endless, "TOO_LARGE"), @"
    error: the prompt is over the limit of 122880 bytes (120 KiB)
    hint: leave the text in a file, and name that file in a shorter one
    ");
    let argument = lab.ao(["spawn", "--agent", "shell", &"x".repeat(120 * 1024 + 1)]);
    refused(&lab, argument, "TOO_LARGE");
}

#[test]
fn adding_a_known_path_changes_nothing() {
    let lab = lab();
    assert_snapshot!(lab.steady(&lab.ao(["project", "add"]).ok()), @"Added app at [lab]/app");
    let before = lab.events("");
    let again = lab.ao(["project", "add", "--path", "app", "--id", "other"]).dir("");
    assert_eq!(again.json_exiting(1)["code"], "PATH_ALREADY_REGISTERED");
    assert_eq!(lab.events(""), before);
}

#[test]
fn a_usage_error_exits_2_and_is_json_when_asked() {
    let lab = lab();
    for words in
        [&["kill"][..], &["spwan"], &["wait", "x", "--for", "idel"], &["spawn", "--env", "A"], &[]]
    {
        let error = lab.ao(words).json_exiting(2);
        assert_eq!(error["code"], "INVALID_INPUT", "{words:?}");
        assert_eq!(lab.ao(words).exits(2).stdout, "");
    }
    assert!(!lab.home().exists());
}

#[test]
fn a_first_guess_at_a_command_gets_a_tip() {
    let lab = lab();
    for (line, tip) in [
        ("rm app-1", "'ao kill'"),
        ("new", "'ao spawn'"),
        ("project new", "'ao project add'"),
        ("exec app-1 ls", "put `--` before the command"),
        ("spawn fix the bug", "put the prompt in quotes"),
        ("send app-1 go on", "put the message in quotes"),
    ] {
        assert_has(&lab.ao(line.split(' ')).exits(2).stderr, tip);
    }
}
