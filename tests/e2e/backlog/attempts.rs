//! One task, run several times.

use ao_tests::json;

use super::{await_item, await_landed, scene, turn};
use crate::assert_has;

#[test]
fn attempts_are_compared_and_landing_one_ends_the_others_with_their_work_saved() {
    let scene = scene("");
    let ids = scene.ao(["spawn", "--attempts", "3", "--name", "try", "Do it"]).ok();
    assert_eq!(ids, "app-1\napp-2\napp-3");
    turn(&scene, "try-1", "work bad; ao done 'A quick one'");
    turn(&scene, "try-2", "work a; work b; ao done 'A careful one'");
    turn(&scene, "try-3", "echo idea > draft");
    scene.await_field("try-1", "/checkPassed", false);
    scene.await_field("try-2", "/checkPassed", true);
    assert_eq!(await_item(&scene, "app-2", "ready")["hint"], "ao compare app-2");

    let table =
        scene.ao(["compare", "try-2"]).ok().split_whitespace().collect::<Vec<_>>().join(" ");
    for words in
        ["1 file, +1 -0 failed", "2 files, +2 -0 passed", "not run", "so far", "| A careful one"]
    {
        assert_has(&table, words);
    }
    assert_eq!(scene.ao(["compare", "try-3", "try-1"]).json()["sessions"][1]["id"], "app-3");

    scene.ao(["merge", "try-2"]).ok();
    for loser in ["app-1", "app-3"] {
        assert_eq!(scene.await_end(loser, "attempt_landed")["cause"]["sessionId"], "app-2");
    }
    scene.ao(["restore", "app-3"]).ok();
    turn(&scene, "app-3", "true");
    assert_eq!(scene.checkout("app-3").read("draft"), "idea\n");
    scene.assert_lives("app-3");
}

#[test]
fn only_one_of_several_agents_lands_and_a_waiter_takes_any_attempt() {
    let scene = scene("agents.a.command = ['work', 'a']\nagents.b.command = ['work', 'b']");
    scene.sh("touch ~/hold.a ~/hold.b").ok();
    let spawned = scene.ao(["spawn", "--agent", "a,b", "--land"]).json();
    assert_eq!(
        [&spawned["sessions"][1]["harness"], &spawned["sessions"][1]["attempts"]],
        [&json!("b"), &json!(["app-1"])]
    );
    let waiter = scene.spawning(&["--after", "app-1", "--land"], "work later").ok();
    scene.sh("rm ~/hold.b; rm ~/hold.a").ok();
    await_landed(&scene, &waiter);
    scene.await_status("app-1", "terminated");
    scene.await_status("app-2", "terminated");
    assert_eq!(scene.app().git(["ls-files", "a", "b"]).lines().count(), 1);
}
