//! `ao spawn --tasks`: all is checked first, and only what is new is spawned.

use ao_tests::json;
use insta::assert_snapshot;

use super::{await_landed, scene, task};
use crate::{assert_has, pulls::scene::text};

#[test]
fn one_command_lands_a_backlog_in_order_and_a_second_run_spawns_only_what_is_new() {
    let scene = scene("");
    let mut tasks = task("api", "after = ['schema']") + &task("schema", "") + &task("docs", "");
    scene.write("tasks.toml", &tasks);
    let spawn = || scene.ao(["spawn", "--tasks", "../tasks.toml", "--land"]);
    assert_snapshot!(spawn().args(["--dry-run"]).ok(), @"
    STEP  NAME    AFTER   TASK
    1     schema          work
    1     docs            work
    2     api     schema  work
    This would spawn 3 sessions.
    ");
    assert_eq!(scene.events("project_added").len() + scene.sessions().len(), 0);

    assert_eq!(spawn().ok(), "app-1\napp-2\napp-3");
    scene.ao(["wait", "api", "docs"]).ok();
    let api = await_landed(&scene, "api");
    assert_eq!(scene.app().git(["show", &format!("{}:schema", text(&api["baseCommit"]))]), "app-2");
    assert_eq!(
        (&api["after"], &api["changes"]),
        (&json!(["app-2"]), &json!({"files": 1, "added": 1, "removed": 0}))
    );
    let spawner = &scene.events("session_spawned")[0]["cause"];
    assert!(scene.events("merge_made").iter().all(|event| event["cause"] == *spawner));

    let again = spawn().exits(0);
    assert_eq!((&*again.stdout, again.stderr.contains("Nothing is new")), ("", true));
    tasks += &task("ui", "after = ['api']");
    scene.write("tasks.toml", &tasks);
    assert_eq!(spawn().json()["sessions"].as_array().unwrap().len(), 1);
    await_landed(&scene, "ui");
    assert_eq!(scene.app().git(["ls-files"]), "README.md\napi\ndocs\nschema\nui");
}

#[test]
fn a_fault_anywhere_names_its_line_and_spawns_nothing() {
    let scene = scene("");
    for (fault, message, hint) in [
        (task("b", "after = ['b']"), "tasks.toml:8: b waits for itself", "take one"),
        (
            task("b", "after = ['frist']"),
            "tasks.toml:8: there is no task or session frist",
            "`first`",
        ),
        (task("b", "afer = ['first']"), "tasks.toml:8: unknown key `afer`", "`after`"),
        (task("b", "after = 'first'"), "tasks.toml:8: invalid type", "docs/backlogs.md"),
        (task("b", "base = 'nowhere'"), "tasks.toml:8: ", ""),
        (task("first", ""), "tasks.toml:6: two tasks are named first", "its own name"),
        ("[[task]]\nname = 'b'\nprompt = 'x'\nagent = 'nobody'".into(), "tasks.toml:8: ", ""),
        ("[[task]]\nname = 'b'\ncommand = ['no-such-program']".into(), "tasks.toml:7: ", ""),
    ] {
        scene.app().write("tasks.toml", task("first", "") + &fault);
        let error = scene.ao(["spawn", "--tasks", "tasks.toml"]).json_exiting(1);
        assert_has(&text(&error["message"]), message);
        assert_has(error["hint"].as_str().unwrap(), hint);
    }
    assert_eq!(scene.ao(["spawn", "--tasks", "/dev/zero"]).json_exiting(1)["code"], "TOO_LARGE");
    assert_eq!(scene.events("session_spawned").len(), 0);
    assert_eq!(scene.app().git(["for-each-ref", "--format=%(refname)"]), "refs/heads/main");
}

#[test]
fn a_file_from_windows_reads_like_a_clean_one() {
    let scene = scene("");
    let clean = task("é", "") + &task("b", "after = ['é']");
    let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let read = |bytes: &[u8]| scene.ao(["spawn", "--tasks", "-", "--dry-run"]).stdin(bytes).json();
    assert_eq!(read(clean.as_bytes())["tasks"][1]["step"], 2);
    for saved in [windows.as_bytes(), &utf16] {
        assert_eq!(read(saved), read(clean.as_bytes()));
    }
}

#[test]
fn a_thousand_tasks_wait_with_no_worktree_process_or_port() {
    let scene = scene("");
    scene.write("home/hold.t0", "");
    let chain = |count: usize| {
        let later = (1..count).map(|n| task(&format!("t{n}"), &format!("after = ['t{}']", n - 1)));
        let file = task("t0", "") + &later.collect::<String>();
        scene.ao(["spawn", "--tasks", "-", "--land"]).stdin(file)
    };
    assert_has(&chain(1001).exits(1).stderr, "limit of 1000 tasks");
    assert_eq!(chain(1000).ok().lines().count(), 1000);
    let sessions = scene.sessions();
    let waiting = sessions.iter().filter(|it| it["status"] == "waiting" && it["portBase"] == 0);
    assert_eq!(waiting.count(), 999);
    assert_eq!((scene.app().worktrees().len(), scene.tmux_sessions().len()), (1, 1));
    assert_eq!(scene.app().git(["branch"]).lines().count(), 2);
}
