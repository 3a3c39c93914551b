//! The user's own settings for an agent apply beside those of its profile.

use ao_tests::{json, model::Move};

use super::stage::{Agent, Stage, play};
use crate::{
    agents::{PUPPET, await_idle},
    assert_has,
};

#[test]
fn claude_code_follows_the_users_own_settings_and_those_of_ao() {
    play(Agent::ClaudeCode, both_apply);
}

#[test]
fn codex_follows_the_users_own_settings_and_those_of_ao() {
    play(Agent::Codex, both_apply);
}

#[test]
fn opencode_follows_the_users_own_settings_and_those_of_ao() {
    play(Agent::Opencode, both_apply);
}

fn both_apply(stage: &mut Stage) {
    let Stage { lab, model, agent } = &*stage;
    let mark = lab.write("mine/.keep", "").with_file_name("mark");
    let touch = format!("echo made > {}", mark.display());
    let mut spawn = stage.spawn(stage.committing_mode()).args(["Do the work"]);
    let mut moves = vec![stage.commit()];
    match agent {
        Agent::ClaudeCode => {
            let hooks =
                json!({"hooks": {"Stop": [{"hooks": [{"type": "command", "command": touch}]}]}});
            let (hooks, words) = (hooks.to_string(), "--append-system-prompt=Write in Welsh.");
            let args = json!(["--allowedTools", "Bash(git *)", "--settings", hooks, words]);
            lab.settings(&format!("agents.claude-code.args = {args}\n{PUPPET}"));
        }
        Agent::Codex => {
            let (config, root) = (lab.read("home/.codex/config.toml"), lab.path("mine"));
            let own = format!("sandbox_workspace_write.writable_roots = [{root:?}]");
            let own = format!("developer_instructions = 'Write in Welsh.'\n{own}\n{config}");
            lab.write("home/.codex/config.toml", own);
            moves.push(Move::Run(touch));
        }
        _ => {
            let own = json!({"instructions": [lab.write("mine/words.md", "Write in Welsh.")]});
            spawn = spawn.env("OPENCODE_CONFIG_CONTENT", own.to_string());
            moves.push(Move::Run(touch));
        }
    }
    model.on("Do the work", moves);
    let id = spawn.ok();
    await_idle(lab, &id);

    let request = format!("{:?}", stage.request("Do the work"));
    assert_has(&request, "Write in Welsh.");
    assert_has(&request, &format!("You are the worker session {id}"));
    lab.await_file(&mark, "made");
    assert_eq!(lab.worktree(&id).git(["show", "HEAD:work.txt"]), "done");
    // Only a hook of `ao`'s can confirm a message.
    assert_eq!(lab.ao(["send", &id, "--wait", "More"]).json()["delivery"], "confirmed");
}
