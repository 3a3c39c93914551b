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

use ao_tests::{Lab, Value, eventually};

/// Settings that make `puppet.sh` the default agent, and keep each notice in `~/notices`.
pub(crate) const PUPPET: &str = r#"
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

pub(crate) fn puppet_lab() -> Lab {
    let lab = crate::lab();
    lab.program("puppet", include_str!("puppet.sh"));
    lab.settings(PUPPET);
    lab
}

/// The lines that a puppet has read.
fn heard(lab: &Lab, id: &str) -> Vec<String> {
    lab.read(format!("home/heard.{id}")).lines().map(str::to_owned).collect()
}

/// Waits until the agent's turn is over and no message is on its way.
#[track_caller]
pub(crate) fn await_idle(lab: &Lab, id: &str) -> Value {
    eventually(&format!("{id} was idle"), || match lab.session(id) {
        now if now["isIdle"] == true => Ok(now),
        now => Err(format!("{now}\n{}", lab.ao(["output", id]).run().all())),
    })
}

/// Presses keys in the agent's pane, by tmux's names for them.
#[track_caller]
fn press(lab: &Lab, id: &str, keys: &[&str]) {
    lab.tmux(&["send-keys", "-t", &format!("={id}:")]).args(keys).ok();
}

/// Waits for this many notices, and gives their types.
#[track_caller]
fn await_notices(lab: &Lab, count: usize) -> Vec<String> {
    eventually(&format!("there were {count} notices"), || {
        let notices = lab.read("home/notices");
        let parsed = notices.lines().filter_map(|line| line.parse::<Value>().ok());
        let types: Vec<_> = parsed.map(|notice| text(&notice["type"]).to_owned()).collect();
        if types.len() >= count { Ok(types) } else { Err(notices) }
    })
}

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
