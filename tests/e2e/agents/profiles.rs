//! Choosing an agent, and writing a profile for one.

use std::{env, os::unix::fs::symlink};

use ao_tests::{Value, json};

use super::{await_idle, conversations::kill_and_restore, text};
use crate::{assert_has, lab};

#[test]
fn with_no_setting_the_first_agent_that_is_installed_is_used() {
    let mut lab = lab();
    // Whoever runs the tests may have agents of their own on the PATH.
    for folder in env::split_paths(&env::var_os("PATH").unwrap()) {
        for tool in ["git", "tmux", "sh", "cat"] {
            if folder.join(tool).is_file() {
                symlink(folder.join(tool), lab.path("bin").join(tool)).ok();
            }
        }
    }
    lab.set("PATH", lab.path("bin"));
    lab.settings("agents.opencode.settle = '100ms'");
    assert_has(&lab.ao(["spawn", "hi"]).exits(1).stderr, "install");

    lab.program("aider", "exec cat");
    lab.program("opencode", r#"echo "given $*"; exec cat"#);
    let listed = lab.ao(["agent", "ls"]).json();
    let abilities = |agent: &Value| {
        let can = ["isDefault", "status", "resume", "confirms"].map(|field| &agent[field]);
        (text(&agent["name"]).to_owned(), json!([agent["path"].is_string(), can]))
    };
    let all: Value = listed["agents"].as_array().unwrap().iter().map(abilities).collect();
    assert_eq!(all["claude-code"], json!([false, [false, true, true, true]]));
    assert_eq!(all["opencode"], json!([true, [true, true, true, true]]));
    assert_eq!(all["aider"], json!([true, [false, true, true, false]]));
    assert_has(&lab.ao(["agent", "ls"]).ok(), "not installed: npm install -g @openai/codex");

    let id = lab.ao(["spawn", "hi", "--model", "big", "--permission", "full"]).ok();
    lab.await_output(&id, "given --model big --auto --prompt=hi");
}

#[test]
fn the_manuals_own_profile_reports_takes_messages_in_its_first_turn_and_resumes() {
    let manual = include_str!("../../../docs/agents.md");
    let mut blocks = manual.split("```toml\n").filter_map(|rest| rest.split("```").next());
    let lab = lab();
    lab.settings(blocks.find(|block| block.starts_with("[agents.mine]")).unwrap());
    lab.program(
        "my-agent",
        r#"echo "$*" >> ~/launches; cat "$4" > ~/config; "$AO_SIGNAL" ready
        while read -r line; do
            echo "heard:$line"; "$AO_SIGNAL" idle
        done"#,
    );
    let flags = ["--agent", "mine", "--model", "big", "--permission", "full"];
    let id = lab.ao(["spawn", "begin"]).args(flags).ok();
    lab.await_status(&id, "working");
    assert_eq!(lab.ao(["send", &id, "and this"]).json()["delivery"], "delivered");
    lab.await_output(&id, "heard:and this");
    let conversation = await_idle(&lab, &id)["conversationId"].take();
    let config: Value = lab.read("home/config").parse().unwrap();
    assert_has(text(&config["system"]), "You are the worker session app-1");

    assert_eq!(kill_and_restore(&lab, &id)["opening"], "resumed");
    let launches = lab.read("home/launches");
    let (first, second) = launches.trim_end().split_once('\n').unwrap();
    assert_has(first, &format!("--id {} --config", text(&conversation)));
    assert_has(second, &format!("--resume {} --config", text(&conversation)));
    assert!(
        first.ends_with("--model big --yes -- begin") && second.ends_with("--yes"),
        "{launches}"
    );
}

#[test]
fn screen_patterns_past_a_limit_are_refused_in_an_unapproved_file() {
    let lab = lab();
    for (pattern, count, limit) in [
        ("(a{300}){300}", 200, "64 KiB"),
        (&*"(a)".repeat(17), 1, "16 groups"),
        (&"a".repeat(5000), 1, "4096 bytes"),
        ("a", 257, "256 patterns"),
    ] {
        let rules = format!("{{ means = 'idle', text = '{pattern}' }},").repeat(count);
        lab.app().write("ao.toml", format!("agents.big.screen = [{rules}]"));
        assert_has(&lab.ao(["spawn", "--", "true"]).run().stderr, &format!("limit of {limit}"));
    }
}
