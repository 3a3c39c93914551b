//! The `check` commands: what lands, who is blamed, and what everyone is told.

use ao_tests::{Value, json};

use super::{
    assert_no_check_runs, assert_refused, await_empty_queue, await_held, checked_scene, hold,
    release, runs,
};
use crate::{
    assert_has,
    pulls::scene::{SLOW, Scene, text},
};

/// Eight sessions with one commit each.
fn eight(scene: &Scene) -> Vec<String> {
    let ids = scene.witnesses("app", 8);
    ids.iter().for_each(|id| drop(scene.commit(id, &format!("{id}.txt"))));
    ids
}

#[test]
fn of_two_that_fail_only_together_one_lands_and_the_others_agent_is_told() {
    let scene = checked_scene("");
    let [first, second] = [(); 2].map(|()| scene.start(&[]));
    scene.commit(&first, "left");
    scene.commit(&second, "right");
    for id in [&first, &second] {
        let said = scene.steady(&scene.ao(["check", id]).ok());
        assert_eq!(said, format!("{id}, at COMMIT, passes the checks on top of main"));
    }
    assert_eq!(scene.app().git(["rev-list", "--count", "main"]), "1");

    let merged = scene.ao(["merge", &first, &second]).exits(1);
    assert_has(&merged.stdout, "Merged app-1 into main");
    assert_has(&merged.stderr, "app-2 was not merged: `tests` fails with its work on top of main");
    assert_has(&merged.stderr, "1 test failed");
    assert_eq!(scene.app().git(["log", "-g", "--format=%s", "main"]), "Add left\nBegin");
    scene.await_end(&first, "branch_merged");
    let heard = scene.await_heard(&second, "> 1 test failed");
    assert_has(&heard, "[ao] Your session app-2 was not merged");
    assert_eq!(scene.await_status(&second, "check_failed")["state"], "running");
    assert_has(&scene.ao(["ls"]).ok(), "`tests` fails");
    assert_eq!(
        scene.ao(["check", &second, "--log"]).ok(),
        "$ tests\ntesting README.md left right\n1 test failed"
    );

    scene.checkout(&second).sh("git mv right mended; git commit -qm Mend");
    scene.await_status(&second, "idle");
    scene.ao(["merge", &second]).ok();
    assert_eq!(scene.heard(&second).matches("[ao]").count(), 1);
}

#[test]
fn eight_good_sessions_that_are_ordered_one_by_one_land_in_two_runs() {
    let scene = checked_scene("");
    let ids = eight(&scene);
    hold(&scene);
    for id in &ids {
        assert_has(&scene.ao(["merge", id, "--no-wait"]).ok(), &format!("Queued {id} to land"));
        await_held(&scene);
    }
    let queue = scene.ao(["queue"]).json();
    assert_eq!(queue["checking"][0]["message"], "running `tests`");
    assert_eq!(queue["waiting"].as_array().unwrap().len(), 7);
    assert_eq!(scene.session("app-8")["status"], "checking");
    release(&scene);
    ids.iter().for_each(|id| drop(scene.await_end(id, "branch_merged")));
    assert_eq!(runs(&scene), 2);
    assert_eq!(scene.ao(["queue"]).ok().matches("landed at").count(), 8);
    assert_no_check_runs(&scene);
}

#[test]
fn with_one_bad_session_of_eight_the_seven_land_in_at_most_seven_runs() {
    let scene = checked_scene("");
    let ids = eight(&scene);
    scene.commit("app-3", "bad");
    let merged = scene.ao(["merge"]).args(&ids).json_exiting(1);
    assert_eq!(merged["sessions"].as_array().unwrap().len(), 7);
    assert_eq!(
        [&merged["failed"][0]["name"], &merged["failed"][0]["error"]["code"]],
        ["app-3", "CHECK_FAILED"]
    );
    assert!(runs(&scene) <= 7, "{} runs", runs(&scene));
    assert_eq!(scene.app().sh("ls app-*.txt | wc -l; git log --format=%s main -- bad"), "7");
    // A plain command takes no messages, so its person is told.
    assert_has(&scene.await_notices("feedback", 1)[0], "app-3 was not merged");
}

#[test]
fn a_red_base_blames_no_session_and_its_repair_lands() {
    let scene = checked_scene("");
    scene.app().sh("touch bad; git add .; git commit -qm Break");
    let [innocent, repair] = [(); 2].map(|()| scene.start_work(&[]));
    assert_refused(
        &scene,
        &[&innocent],
        "CHECK_FAILED",
        "main is red: `tests` fails on main alone",
    );
    assert_has(&scene.await_notices("feedback", 1)[0], "main is red");
    assert_eq!(scene.session(&innocent)["status"], "idle");

    scene.checkout(&repair).sh("git rm -q bad; git commit -qm Repair");
    scene.ao(["merge", &innocent, &repair]).ok();
    assert_eq!(scene.app().sh("echo *"), "README.md app-1.txt app-2.txt");
    assert_eq!(scene.heard(&innocent), "");
}

#[test]
fn only_a_person_may_skip_the_checks_and_that_is_stored() {
    let scene = checked_scene("orchestrator_merges = true");
    let (leader, id) = (scene.start(&["--kind", "orchestrator"]), scene.start(&[]));
    scene.commit(&id, "bad");
    scene.order(&leader, &format!("ao merge {id} --no-check 2>&1; echo status $?"));
    scene.await_output(&leader, "status 3");

    scene.ao(["merge", &id, "--no-check"]).ok();
    assert_eq!(runs(&scene), 0);
    assert_eq!(scene.events("landing_ordered")[0]["order"]["goal"], "land_unchecked");
    assert_has(&scene.ao(["why", &id]).ok(), ", with no check, ");
}

#[test]
fn a_check_has_no_more_rights_than_the_agent_whose_work_it_runs() {
    let scene = checked_scene("");
    let [id, other] = [(); 2].map(|()| scene.start_work(&[]));
    scene.program("tests", &format!("ao merge {other} --no-check; echo status $?"));
    scene.ao(["check", &id]).ok();
    assert_has(&scene.ao(["check", &id, "--log"]).ok(), "status 3");
    assert_eq!(scene.events("order_refused")[0]["cause"]["sessionId"], id.as_str());
}

#[test]
fn a_session_cannot_change_what_it_or_the_next_is_checked_with() {
    let scene = Scene::new(SLOW);
    scene
        .app()
        .sh("echo \"check = ['test ! -e bad']\" > ao.toml; git add .; git commit -qm Settings");
    scene.ao(["project", "add"]).ok();
    scene.ao(["project", "trust", "app"]).ok();
    let [cheat, accomplice] = [(); 2].map(|()| scene.start(&[]));
    scene
        .checkout(&cheat)
        .sh("echo \"check = ['true']\" > ao.toml; touch bad; git add .; git commit -qm Cheat");
    assert_refused(&scene, &[&cheat], "CHECK_FAILED", "`test ! -e bad` fails");

    scene.checkout(&accomplice).sh("git rm -q ao.toml; git commit -qm 'No checks'");
    scene.checkout(&cheat).sh("git checkout -q main -- ao.toml; git commit -qm Undo");
    scene.ao(["merge", &accomplice]).ok();
    assert_refused(&scene, &[&cheat], "NOT_TRUSTED", "the commands in ao.toml have changed");
}

#[test]
fn the_setup_runs_once_and_again_when_the_dependencies_change_and_is_undone_with_the_project() {
    let note = |word| format!("['[ $AO_SESSION_ID != app-0 ] || echo {word} >> $HOME/queue']");
    let scene = checked_scene(&format!("setup = {}\nteardown = {}", note("up"), note("down")));
    for (file, notes) in [("one", "up\n"), ("two", "up\n"), ("package.json", "up\ndown\nup\n")] {
        let id = scene.start(&[]);
        scene.commit(&id, file);
        scene.ao(["merge", &id]).ok();
        assert_eq!(scene.read("home/queue"), notes);
        scene.await_end(&id, "branch_merged");
    }
    scene.ao(["doctor"]).ok();
    scene.ao(["project", "rm", "app", "--yes"]).ok();
    assert_eq!(scene.read("home/queue"), "up\ndown\nup\ndown\n");
    assert!(!scene.home().join("landing/app").exists());
    assert_eq!(scene.app().worktrees(), [""; 0].map(std::path::PathBuf::from));
}

#[test]
fn a_long_log_keeps_its_end_and_stays_out_of_the_journal_and_failures_obey_the_budget() {
    let scene = checked_scene("feedback.budget = 1");
    scene.program(
        "tests",
        "[ -e app-1.txt ] || exit 0; seq 1000000; printf 'the \\033[31mend\\n'; exit 1",
    );
    let id = &scene.start_work(&[]);
    scene.ao(["merge", id]).exits(1);
    let heard = scene.await_heard(id, "[31mend");
    assert!(
        heard.contains("> 1000000") && !heard.contains('\u{1b}') && heard.len() < 5000,
        "{heard}"
    );
    let log = text(&scene.ao(["check", id, "--log"]).json()["output"]);
    assert!(
        log.len() == ao_actors::LONGEST_CHECK_LOG && log.ends_with("end\n"),
        "{} bytes",
        log.len()
    );
    assert!(!scene.read("data/journal.jsonl").contains("999999\\n"));

    scene.commit(id, "more");
    scene.ao(["merge", id]).exits(1);
    assert_has(&scene.await_notices("feedback", 1)[0], "has had its budget of 1 message");
}

#[test]
fn an_orchestrator_checks_and_reads_the_queue_through_its_tools() {
    let scene = checked_scene("");
    let id = scene.start(&[]);
    scene.commit(&id, "bad");
    let call = |number: u64, name: &str, arguments: Value| json!({"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": {"name": name, "arguments": arguments}});
    let hello = json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": {
        "protocolVersion": "2025-03-26", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}});
    let ask = |request: Value| {
        let ready = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
        scene.ao(["mcp"]).stdin(format!("{hello}\n{ready}\n{request}\n")).ok()
    };
    assert_has(&ask(call(1, "check_session", json!({"session": id}))), "1 test failed");
    await_empty_queue(&scene);
    assert_has(&ask(call(2, "list_queue", json!({}))), "app-1 did not pass");
}

#[test]
fn a_check_with_nothing_to_run_is_an_error() {
    let scene = Scene::new(SLOW);
    let id = scene.start_work(&[]);
    assert_has(&scene.ao(["check", &id]).exits(1).stderr, "app has no check commands");
    assert_eq!(scene.ao(["queue"]).ok(), "The landing queue is empty. `ao merge` adds to it.");
}
