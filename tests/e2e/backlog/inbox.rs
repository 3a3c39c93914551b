//! The inbox, and waiting for or writing to many sessions.

use super::{await_item, await_landed, inbox, scene, turn};
use crate::assert_has;

#[test]
fn the_inbox_outlasts_a_crash_and_clearing_it_removes_only_the_news() {
    let scene = scene("");
    assert_has(&scene.ao(["inbox"]).ok(), "Nothing needs you");
    await_landed(&scene, &scene.spawning(&["--land"], "work a").ok());
    let (ready, asking) = (&scene.start(&["--name", "api"]), &scene.start(&[]));
    turn(&scene, ready, "work b; ao done 'Added b.'");
    scene.order(asking, r#""$AO_SIGNAL" needs_input 'May I?'; read -r _"#);
    await_item(&scene, asking, "needs_input");
    let all = ["app-3 needs_input", "app-2 ready", "app-1 landed"];
    assert_eq!(inbox(&scene, &[]), all);
    let words = scene.ao(["inbox"]).ok();
    assert_has(&words, ": it is done (1 file, +1 -0)\n  | Added b.\n  next: ao merge app-2\n");
    assert_has(&words, ": May I?\n  next: ao attach app-3\n");

    scene.daemon().kill();
    await_item(&scene, asking, "needs_input");
    assert_eq!(inbox(&scene, &["--clear"]), all);
    assert_eq!(inbox(&scene, &[]), all[..2]);
    assert_eq!(inbox(&scene, &["--all"]), all);
    scene.ao(["merge", ready]).ok();
    await_item(&scene, ready, "landed");
}

#[test]
fn wait_any_returns_the_first_and_fails_only_when_none_can_get_there() {
    let scene = scene("");
    let [a, b, c] = [(); 3].map(|()| scene.spawn("read -r _"));
    let wait = |more: &[&str]| scene.ao(["wait", &a, &b, &c, "--any"]).args(more);
    assert_has(&wait(&["--timeout", "100ms"]).exits(124).stderr, "none of app-1, app-2");
    scene.ao(["kill", &a]).ok();
    let waiting = wait(&["--for", "exited"]).with_json().start();
    scene.ao(["restart"]).ok();
    scene.ao(["send", &c, "go"]).ok();
    assert_eq!(waiting.finish().expect(0).json()["session"]["id"], c);
    scene.ao(["kill", &b, &c]).ok();
    assert_eq!(wait(&["--for", "exited"]).json_exiting(1)["code"], "WRONG_STATE");
}

#[test]
fn send_all_reaches_every_running_agent_of_a_project_or_of_all() {
    let scene = scene("");
    assert_has(&scene.ao(["send", "--all", "hello"]).exits(1).stderr, "no agent is running");
    scene.repo("blog");
    let ids = [scene.start(&[]), scene.start(&[]), scene.ao(["spawn"]).dir("blog").ok()];
    scene.ao(["spawn", "--after", "app-1"]).ok();
    assert_eq!(scene.ao(["send", "--all", "--project", "app", "first"]).ok().lines().count(), 2);
    scene.ao(["send", "--all", "app-1", "second"]).exits(2);
    assert_eq!(scene.ao(["send", "--all", "second"]).json()["sent"].as_array().unwrap().len(), 3);
    let heard = ids.map(|id| scene.await_heard(&id, "second"));
    assert_eq!(heard, ["first\nsecond\n", "first\nsecond\n", "second\n"]);
}
