//! `ao done`, and the landing that follows it.

use ao_tests::{Value, json};

use super::{await_item, await_landed, scene, turn};
use crate::{assert_has, pulls::scene::text};

#[test]
fn an_agent_that_commits_half_and_asks_a_question_is_not_landed() {
    let scene = scene("");
    let id = &scene.start(&["--land"]);
    turn(&scene, id, r#"work half; "$AO_SIGNAL" idle 'Tabs or spaces?'"#);
    let item = await_item(&scene, id, "question");
    assert_eq!(item["hint"], "ao send app-1 TEXT");
    scene.ao(["inbox", "--clear"]).ok();
    scene.ao(["restart"]).ok();
    await_item(&scene, id, "question");
    assert_eq!(scene.events("landing_ordered").len(), 0);

    turn(&scene, id, "work rest; ao done 'Both halves'");
    assert_eq!(await_landed(&scene, id)["report"], "Both halves");
    assert_eq!(scene.app().git(["ls-files"]), "README.md\nhalf\nrest");
}

#[test]
fn done_holds_for_one_committed_head_until_the_next_message() {
    let scene = scene("");
    let id = &scene.start(&[]);
    turn(&scene, id, "touch loose; ao done");
    assert_has(&scene.await_output(id, "run `ao done` again"), "uncommitted");
    assert_eq!(scene.session(id)["status"], "idle");

    turn(&scene, id, "work one; echo 'Added one.' | ao done -");
    let ready = scene.await_status(id, "ready");
    assert_eq!((&ready["report"], &ready["changes"]["files"]), (&json!("Added one."), &json!(2)));
    for command in [&["ls"][..], &["session", "get", id]] {
        let shown = scene.ao(command).ok();
        assert!(shown.contains("+1 -0") && shown.contains("Added one."), "{shown}");
    }
    scene.commit(id, "two");
    assert_eq!(scene.await_status(id, "idle")["report"], Value::Null);

    scene.ao(["done", "--session", id]).ok();
    scene.await_status(id, "ready");
    turn(&scene, id, "true");
    assert_eq!(scene.session(id)["status"], "idle");
}

#[test]
fn an_agent_can_neither_finish_anothers_work_nor_spawn_work_that_lands() {
    let scene = scene("");
    let (id, other) = (&scene.start(&[]), &scene.start_work(&[]));
    turn(
        &scene,
        id,
        &format!("AO_SESSION_ID={other} ao done; a=$?; ao spawn --land; echo status $a $?"),
    );
    scene.await_output(id, "status 3 3");
    assert_eq!(scene.events("work_finished").len(), 0);
}

#[test]
fn done_is_noted_while_no_daemon_runs() {
    let scene = scene("");
    let id = &scene.start(&["--land"]);
    scene.order(id, "hold go; work one; ao done Offline; echo $? > ~/status");
    scene.while_down(|| {
        scene.write("home/go", "");
        scene.await_file("home/status", "0");
        assert_eq!(scene.status()["running"], false);
    });
    assert_eq!(await_landed(&scene, id)["report"], "Offline");
    assert_eq!(scene.events("work_finished")[0]["cause"]["sessionId"], *id.as_str());
}

#[test]
fn a_failed_check_goes_back_to_the_agent_and_past_the_budget_to_the_inbox() {
    let scene = scene("feedback.budget = 1");
    let id = &scene.start(&["--land"]);
    turn(&scene, id, "work bad; ao done");
    scene.await_heard(id, "run `ao done` again");
    scene.commit(id, "no-repair");
    scene.ao(["done", "--session", id]).ok();
    scene.await_notices("feedback", 1);
    assert_eq!(await_item(&scene, id, "check_failed")["hint"], "ao check app-1 --log");

    turn(&scene, id, "git rm -q bad; git commit -qm Mend; ao done");
    await_landed(&scene, id);
    assert_eq!(scene.app().git(["ls-files"]), "README.md\nno-repair");
}

#[test]
fn a_command_lands_only_if_it_succeeds_with_everything_committed() {
    let scene = scene("");
    for script in ["work a; exit 3", "work b; touch loose", "true"] {
        let spawned = scene.spawning(&["--land", "--no-wait"], script).ok();
        assert!(text(&await_item(&scene, &spawned, "failed")["hint"]).starts_with("ao "));
    }
    await_landed(&scene, &scene.spawning(&["--land"], "work c").ok());
    assert_eq!(scene.app().git(["ls-files"]), "README.md\nc");
}
