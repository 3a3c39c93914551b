//! Merges, the landing queue and its checks, and new pull requests.

mod checks;
mod conflicts;
pub(crate) mod crashes;
mod forge_rules;
mod gitea;
mod interruptions;
mod local_base;
mod merges;

use ao_tests::eventually;

use crate::{
    assert_has,
    pulls::scene::{SLOW, Scene, text},
};

/// The project's check. It notes each run, waits while `~/hold` is there, and fails if there is a
/// file named `bad`, or both `left` and `right`. While it waits it is slow to end.
const CHECK: &str = r#"
    echo run >> "$HOME/runs"
    if [ -e "$HOME/hold" ]; then
        trap 'sleep 1; exit 1' TERM
        setsid sleep 100000 &
        echo > "$HOME/held"
        while [ -e "$HOME/hold" ]; do sleep 0.05; done
    fi
    echo "testing $(echo *)"
    if [ -e bad ] || { [ -e left ] && [ -e right ]; }; then echo "1 test failed"; exit 1; fi"#;

fn checked_scene(settings: &str) -> Scene {
    let scene = Scene::new(&format!("{SLOW}\ncheck = ['tests']\n{settings}"));
    scene.program("tests", CHECK);
    scene
}

fn runs(scene: &Scene) -> usize {
    scene.read("home/runs").lines().count()
}

/// Makes checks wait until [`release`].
fn hold(scene: &Scene) {
    scene.write("home/held", "");
    scene.write("home/hold", "");
}

#[track_caller]
fn await_held(scene: &Scene) {
    scene.await_file("home/held", "\n");
}

fn release(scene: &Scene) {
    std::fs::remove_file(scene.path("home/hold")).unwrap();
}

#[track_caller]
fn await_empty_queue(scene: &Scene) {
    eventually("the queue was empty", || match scene.ao(["queue"]).json() {
        queue if queue["checking"][0].is_null() && queue["waiting"][0].is_null() => Ok(()),
        queue => Err(queue),
    });
}

#[track_caller]
fn assert_no_check_runs(scene: &Scene) {
    assert_eq!(scene.processes_of("app-0"), []);
}

/// Expects `ao merge` to fail with this code and these words, and to leave the checkout alone.
#[track_caller]
fn assert_refused(scene: &Scene, args: &[&str], code: &str, words: &str) {
    let before = scene.app().fingerprint();
    let error = scene.ao(["merge"]).args(args).json_exiting(1);
    assert_eq!(error["code"], code, "{error}");
    assert_has(&text(&error["message"]), words);
    assert!(error["hint"].is_string(), "{error}");
    assert_eq!(scene.app().fingerprint(), before);
}
