//! The repos, shells and terminals that people have.

mod adopting;
mod environment;
mod getting_started;
mod layouts;
mod starts;
mod terminal;

use ao_tests::{Call, Lab};

/// An agent that runs each line that it is sent.
const SHELL: &str = r#"while read -r line; do eval "$line"; done"#;

fn spawn(lab: &Lab, flags: &[&str]) -> Call {
    lab.spawning(flags, SHELL)
}

/// What a command prints when the agent runs it.
#[track_caller]
fn run_as(lab: &Lab, id: &str, command: &str) -> String {
    lab.write("home/printed", "");
    lab.ao(["send", id, &format!("{{ {command}; echo END; }} > ~/printed 2>&1")]).ok();
    lab.await_file("home/printed", "END\n").trim_end_matches("END\n").trim_end().to_owned()
}

/// Whether `probe` succeeds. If not, the test that asks is skipped.
fn has(lab: &Lab, what: &str, probe: &str) -> bool {
    ao_tests::needs(what, lab.sh(probe).run().code == Some(0))
}
