//! A whole fleet: stopping and starting it, guarding it from sweeps, and recovering from faults.

mod bulk;
mod crashes;
mod doctor;
mod full_disk;
mod guard;
mod liveness;
mod policies;
mod restoring;
mod round_trip;
mod store;
mod sweeps;
mod teardowns;
mod undoing;
mod upgrades;

use ao_tests::{Lab, Value, WORK};

/// An agent that runs each line that it is sent, and leaves the result in `$HOME/said`.
const OBEDIENT: &str = r#"
    while read -r line; do
        (eval "$line") < /dev/null > "$HOME/saying" 2>&1
        echo "status $?" >> "$HOME/saying"; mv "$HOME/saying" "$HOME/said"
    done"#;

/// An agent that exits with the status that it is sent.
const MORTAL: &str = r#"read -r status; echo "last words $status"; exit "$status""#;

/// Has an [`OBEDIENT`] agent run a command. Gives what that printed, and then `status N`.
#[track_caller]
fn as_agent(lab: &Lab, id: &str, command: &str) -> String {
    lab.write("home/said", "");
    lab.ao(["send", id, command]).ok();
    lab.await_file("home/said", "status ")
}

/// Makes a [`MORTAL`] agent exit, and gives its session.
#[track_caller]
fn make_exit(lab: &Lab, id: &str, status: &str) -> Value {
    lab.ao(["send", id, status]).ok();
    lab.await_status(id, "exited")
}

/// Leaves work in a session's worktree, and gives its fingerprint.
#[track_caller]
fn work_in(lab: &Lab, id: &str) -> String {
    let worktree = lab.worktree(id);
    worktree.sh(WORK);
    worktree.fingerprint()
}

/// The sessions that are in this state.
#[track_caller]
fn in_state(lab: &Lab, state: &str) -> Vec<String> {
    ids(&lab.sessions().into_iter().filter(|it| it["state"] == state).collect())
}

/// The ids in a list of sessions, or of those that a plan left, in order.
fn ids(list: &Value) -> Vec<String> {
    let id_of = |it: &Value| text(&it.get("session").unwrap_or(it)["id"]).to_owned();
    let mut ids: Vec<_> = list.as_array().unwrap().iter().map(id_of).collect();
    ids.sort_by_key(|id| (id.split('-').next().map(str::to_owned), id.len(), id.clone()));
    ids
}

#[track_caller]
fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text"))
}

const NONE: [&str; 0] = [];
