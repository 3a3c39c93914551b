//! The repos, shells and terminals that people have.

mod adopting;
mod environment;
mod getting_started;
mod layouts;
mod starts;
mod terminal;

use std::io::Write;

use ao_tests::{Call, Sandbox};

/// An agent that runs each line that it is sent.
const SHELL: &str = r#"while read -r line; do eval "$line"; done"#;

fn spawn(sandbox: &Sandbox, flags: &[&str]) -> Call {
    sandbox.spawning(flags, SHELL)
}

/// What a command prints when the agent runs it.
#[track_caller]
fn run_as(sandbox: &Sandbox, id: &str, command: &str) -> String {
    sandbox.write("home/printed", "");
    sandbox.ao(["send", id, &format!("{{ {command}; echo END; }} > ~/printed 2>&1")]).ok();
    sandbox.await_file("home/printed", "END\n").trim_end_matches("END\n").trim_end().to_owned()
}

/// Whether `probe` succeeds. If not, the test that asks is skipped.
fn has(sandbox: &Sandbox, what: &str, probe: &str) -> bool {
    let has = sandbox.sh(probe).run().code == Some(0);
    assert!(has || std::env::var_os("AO_TEST_ALL").is_none(), "AO_TEST_ALL needs {what}");
    if !has {
        // Past the test runner's capture.
        std::io::stderr()
            .write_all(format!("SKIPPED: this test needs {what}\n").as_bytes())
            .unwrap();
    }
    has
}
