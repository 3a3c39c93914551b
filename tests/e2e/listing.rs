//! What people and shells read: lists, followed output, completion.

use std::{collections::BTreeSet, io, process::Stdio};

use ao_tests::Lab;
use insta::assert_snapshot;

use crate::{assert_has, lab, long_history};

fn spawn_with_prompt(lab: &Lab, flags: &[&str], prompt: &str) -> String {
    lab.settings("[agents.quiet]\ncommand = ['sh', '-c', 'exec cat', '{prompt}']");
    lab.ao(["spawn", "--agent", "quiet", "--prompt", prompt]).args(flags).ok()
}

#[test]
fn ls_covers_every_project_counts_the_terminated_and_calls_out_the_stopped() {
    let lab = lab();
    assert_snapshot!(lab.ao(["ls"]).ok(), @"No sessions. `ao spawn` in a git repo starts one.");
    spawn_with_prompt(&lab, &["--name", "login", "--pin"], "fix the login bug");
    lab.ao(["kill", &lab.spawn("exec cat")]).ok();
    lab.repo("blog");
    lab.spawning(&[], "exec cat").dir("blog").ok();
    lab.ao(["stop", "--project", "blog"]).ok();

    assert_snapshot!(lab.steady(&lab.ao(["ls"]).dir("/").ok()), @"
    ID      NAME   STATUS   FOR  AGE  AGENT    BRANCH          TASK               NOTE
    app-1   login  running  FOR  AGE  quiet    ao/app-1/login  fix the login bug  pinned
    blog-1         stopped  FOR  AGE  command  ao/blog-1/sh    sh
    1 terminated session hidden; add --include-terminated.
    warning: 1 stopped session waiting to be restored: 1 in blog
    hint: run `ao start`
    ");
    assert_snapshot!(lab.steady(&lab.ao(["project", "ls"]).ok()), @"
    ID    SESSIONS  TERMINATED  PATH                      NOTE
    app   1         1           [lab]/app
    blog  1         0           [lab]/blog  1 stopped
    ");
    assert_eq!(lab.ao(["ls", "--project", "."]).json()["sessions"].as_array().unwrap().len(), 1);
}

#[test]
fn ls_fits_the_terminal_and_follows_no_color() {
    let lab = lab();
    spawn_with_prompt(&lab, &[], &"a long prompt ".repeat(20));
    let mut coloured = lab.ao(["ls"]).terminal_of(40, 10);
    let table = coloured.finish().expect(0).stdout;
    assert!(table.lines().all(|line| line.chars().count() <= 40), "{table}");
    assert_has(&table, "a long prompt");
    assert_has(&coloured.raw(), "\x1b[");

    let mut plain = lab.ao(["ls"]).env("NO_COLOR", "1").terminal();
    plain.finish();
    assert!(!plain.raw().contains('\x1b'));
}

#[test]
fn escape_codes_in_anyones_text_show_as_text() {
    let lab = lab();
    let hostile = "x\x1b]0;owned\x07\x1b[2J";
    let id = spawn_with_prompt(&lab, &[], hostile);
    lab.worktree(&id).write("file", hostile);
    lab.ao(["kill", &id, "--reason", hostile]).ok();
    for words in
        [&["ls", "-a"][..], &["session", "get", &id], &["why", &id], &["log"], &["diff", &id]]
    {
        let mut terminal = lab.ao(words).terminal_of(200, 30);
        assert_has(&terminal.finish().expect(0).stdout, "x␛]0;owned␇␛[2J");
        assert!(!terminal.raw().contains("\x1b]"), "{words:?}");
    }
}

#[test]
fn a_closed_pipe_is_a_quiet_success_and_a_full_disk_is_not() {
    let lab = lab();
    lab.spawn("echo hello; exec cat");
    lab.await_output("app-1", "hello");
    for words in [&["ls"][..], &["log", "--follow"], &["output", "app-1", "-f"], &["--help"]] {
        let (reader, writer) = io::pipe().unwrap();
        drop(reader);
        let ran = lab.ao(words).to_command().stdin(Stdio::null()).stdout(writer).output().unwrap();
        assert!(ran.status.success() && ran.stderr.is_empty(), "{words:?}: {ran:?}");
    }
    assert_has(&lab.sh("ao ls > /dev/full").exits(1).stderr, "standard output");
}

#[test]
fn followed_output_has_each_line_once_and_ends_with_the_agent() {
    let lab = lab();
    let id = lab.spawn("stty -echo; echo one; read -r _; seq 2 200; read -r _; echo last");
    let following = lab.ao(["output", &id, "--follow"]).start();
    following.await_stdout("one");
    lab.ao(["send", &id, "go"]).ok();
    following.await_stdout("200");
    lab.ao(["restart"]).ok();
    lab.ao(["send", &id, "go"]).ok();
    let numbers: String = (2..=200).map(|number| format!("{number}\n")).collect();
    assert_eq!(following.finish().expect(0).stdout, format!("one\n{numbers}last\n"));
    assert_eq!(lab.ao(["output", &id, "--lines", "2"]).ok(), "200\nlast");
}

/// What bash offers for the last of these words.
fn tab(lab: &Lab, words: &str) -> String {
    let script = format!(
        r#"eval "$(ao completion bash)"
        COMP_WORDS=({words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
        $(complete -p ao | sed 's/.*-F //; s/ ao$//') ao "${{COMP_WORDS[COMP_CWORD]}}"
        echo "${{COMPREPLY[@]}}""#
    );
    lab.command("bash", ["-c", &script]).ok()
}

#[test]
fn completion_knows_session_names_without_starting_the_daemon() {
    let lab = lab();
    assert_eq!(tab(&lab, "ao kill a"), "");
    assert!(!lab.home().exists());

    lab.spawning(&["--name", "auth"], "exec cat").ok();
    lab.ao(["kill", &lab.spawning(&["--name", "a$(id)"], "exec cat").ok()]).ok();
    for _with_and_without_a_daemon in 0..2 {
        assert_eq!(tab(&lab, "ao kill a"), "app-1 auth");
        assert_eq!(tab(&lab, "ao session restore a"), "app-1 auth app-2");
        assert_eq!(tab(&lab, "ao ls --project a"), "app");
        assert_eq!(tab(&lab, "ao spa"), "spawn");
        lab.ao(["stop", "--keep-running"]).ok();
    }
    assert_eq!(lab.events("supervisor_started").len(), 1);
    assert_has(&lab.ao(["completion", "zsh"]).ok(), "#compdef ao");
    assert_has(&lab.ao(["completion", "fish"]).ok(), "--command ao");
}

#[test]
fn a_history_of_several_pages_lists_and_counts_every_session_once() {
    const SIZE: usize = 520;
    let lab = lab();
    long_history::give(&lab, SIZE);
    let running = lab.spawn("exec cat");

    let list = lab.ao(["ls", "--include-terminated"]).json();
    let ids = list["sessions"].as_array().unwrap().iter().map(|it| it["id"].as_str().unwrap());
    let (count, ids) = (ids.clone().count(), BTreeSet::from_iter(ids));
    assert_eq!((count, ids.len(), &list["terminated"]), (SIZE + 1, SIZE + 1, &SIZE.into()));
    assert!(ids.contains(running.as_str()));
    let table = lab.ao(["ls", "--include-terminated"]).ok();
    assert_eq!(table.lines().filter(|line| line.starts_with("app")).count(), SIZE + 1);

    let (mut keys, mut before) = (Vec::new(), Vec::new());
    loop {
        let report = lab.ao(["usage"]).args(&before).json();
        assert_eq!(report["total"]["inputTokens"], (SIZE - keys.len()) * 1000);
        let rows = report["rows"].as_array().unwrap();
        keys.extend(rows.iter().map(|row| row["key"].as_str().unwrap().to_owned()));
        if report["earlier"].is_null() {
            break;
        }
        before = vec!["--before".to_owned(), rows[0]["key"].as_str().unwrap().to_owned()];
    }
    assert_eq!((keys.len(), BTreeSet::from_iter(&keys).len()), (SIZE, SIZE));
    assert_has(&lab.ao(["usage"]).ok(), "Add --before app-321");
    lab.ao(["usage", "--before", "app-1"]).ok();
}
