//! Agents: their status, messages and conversations, played by a script and by the real programs.

mod conversations;
mod lasting;
mod mcp;
mod messages;
mod orchestrator;
mod profiles;
mod real;
mod retries;
mod signals;
mod sleep;
mod switching;
mod turns;
mod usage;

use ao_tests::{Sandbox, Value, eventually};

/// Settings that make `puppet.sh` the default agent, and keep each notice in `~/notices`.
const PUPPET: &str = r#"
agent = "puppet"
notify.command = 'cat >> "$HOME/notices"'

[agents.puppet]
command = ["puppet", "start", "{conversation}", ["{prompt}"]]
resume = ["puppet", "resume", "{conversation}"]
no_conversation = ["No such conversation"]
settle = "5m"
signals = ["ready", "prompted", "working", "needs_input", "idle", "failed"]
command_prefixes = ["!", "/"]
env.BRIEFING = "{instructions}"
env.USAGE_LOG = "{state}/usage.jsonl"
errors = { limit = "usage limit", overload = "overloaded" }
usage.logs = ["usage.jsonl"]
usage.rules = [{ time = "/at", model = "/model", input = ["/in"], output = ["/out"], cost = "/cost", resets_at = "/reset" }]
"#;

pub(crate) fn puppet_sandbox() -> Sandbox {
    let sandbox = crate::sandbox();
    sandbox.program("puppet", include_str!("puppet.sh"));
    sandbox.settings(PUPPET);
    sandbox
}

/// The lines that a puppet has read.
fn heard(sandbox: &Sandbox, id: &str) -> Vec<String> {
    sandbox.read(format!("home/heard.{id}")).lines().map(str::to_owned).collect()
}

/// Waits until the agent's turn is over and no message is on its way.
#[track_caller]
fn await_idle(sandbox: &Sandbox, id: &str) -> Value {
    eventually(&format!("{id} was idle"), || match sandbox.session(id) {
        now if now["isIdle"] == true => Ok(now),
        now => Err(format!("{now}\n{}", sandbox.ao(["output", id]).run().all())),
    })
}

/// Presses keys in the agent's pane, by tmux's names for them.
#[track_caller]
fn press(sandbox: &Sandbox, id: &str, keys: &[&str]) {
    sandbox.tmux(&["send-keys", "-t", &format!("={id}:")]).args(keys).ok();
}

/// Waits for this many notices, and gives their types.
#[track_caller]
fn await_notices(sandbox: &Sandbox, count: usize) -> Vec<String> {
    eventually(&format!("there were {count} notices"), || {
        let notices = sandbox.read("home/notices");
        let parsed = notices.lines().filter_map(|line| line.parse::<Value>().ok());
        let types: Vec<_> = parsed.map(|notice| text(&notice["type"]).to_owned()).collect();
        if types.len() >= count { Ok(types) } else { Err(notices) }
    })
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
