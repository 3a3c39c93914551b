//! From a backlog to landed code: giving out tasks, and coming back to them.

mod attempts;
mod dependencies;
mod finishing;
mod forges;
mod inbox;
mod review;
mod task_files;

use ao_tests::{Lab, Value, eventually};

use crate::pulls::scene::{SLOW, Scene, text};

/// `work FILE` commits that file. With `~/hold.FILE` there, it first waits for that to go.
const WORK: &str = r#"set -e
    while [ -e "$HOME/hold.$1" ]; do sleep 0.05; done
    echo "$AO_SESSION_ID" > "$1"; git add .; git commit -qm "Add $1""#;

/// A project whose check fails if there is a file named `bad`.
fn scene(settings: &str) -> Scene {
    let scene = Scene::new(&format!("{SLOW}\ncheck = ['! ls bad']\n{settings}"));
    scene.program("work", WORK);
    scene
}

/// An entry of a task file, for a command that commits a file of the task's name.
fn task(name: &str, more: &str) -> String {
    format!("[[task]]\nname = '{name}'\ncommand = ['work', '{name}']\n{more}\n")
}

/// Has the scripted agent run a script as one turn, and waits for the end of that.
#[track_caller]
fn turn(scene: &Scene, id: &str, script: &str) {
    scene.ao(["send", id, "--wait", &format!("run {script}")]).ok();
}

#[track_caller]
fn await_landed(scene: &Scene, name: &str) -> Value {
    let session = scene.await_status(name, "terminated");
    assert_eq!(session["status"], "merged", "{session}");
    session
}

/// Waits until the inbox has an item of this type for the session, and gives it.
#[track_caller]
pub(crate) fn await_item(lab: &Lab, id: &str, of_type: &str) -> Value {
    eventually(&format!("the inbox had {of_type} for {id}"), || {
        let inbox = lab.ao(["inbox"]).json();
        let mut items = inbox["items"].as_array().unwrap().iter();
        items.find(|it| it["sessionId"] == id && it["type"] == of_type).cloned().ok_or(inbox)
    })
}

/// The inbox's items as "app-1 ready".
fn inbox(lab: &Lab, flags: &[&str]) -> Vec<String> {
    let inbox = lab.ao(["inbox"]).args(flags).json();
    let items = inbox["items"].as_array().unwrap().iter();
    items.map(|it| format!("{} {}", text(&it["sessionId"]), text(&it["type"]))).collect()
}
