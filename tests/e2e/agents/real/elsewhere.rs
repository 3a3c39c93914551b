//! The real agents in sandboxes, on hosts and in pods.

use std::net::Ipv4Addr;

use ao_tests::{Lab, Value, model::Model};

use super::{
    backlog::{Places, WORK, answer_and_check, await_landed, give_out_the_backlog},
    stage::{Agent, Stage},
};
use crate::{
    agents::{await_idle, puppet_lab},
    assert_has,
    remote::has_sandbox,
};

/// Codex's config names a model that its profile cannot know of.
fn sandbox_settings(stage: &Stage) -> String {
    let model = stage.model.url().replace("http://", "");
    format!("sandbox = {{ enabled = true, network = ['{model}'], variables = ['MOCK_KEY'] }}")
}

fn land(lab: &Lab, field: &str) -> Vec<Value> {
    await_landed(lab, 7, || {});
    assert_eq!(answer_and_check(lab)["message"], "Tabs or spaces?");
    let sessions = lab.sessions();
    assert!(
        sessions.iter().all(|it| it["usage"]["inputTokens"].as_u64() > Some(0)),
        "{sessions:?}"
    );
    sessions.into_iter().map(|mut it| it[field].take()).collect()
}

pub(super) fn lands_them_with_every_agent_sandboxed_and_in_full_mode(stage: &mut Stage) {
    if has_sandbox() {
        stage.install(Agent::Codex);
        let settings = &sandbox_settings(stage);
        give_out_the_backlog(stage, Places { settings, keys: &["permission = 'full'"] });
        assert_eq!(land(&stage.lab, "sandboxed"), [true; 8]);
    }
}

pub(super) fn keeps_its_conversation_in_a_sandbox(stage: &mut Stage) {
    if has_sandbox() {
        let lab = &stage.lab;
        lab.settings(&sandbox_settings(stage));
        stage.model.on("first words", [stage.commit()]);
        let id = stage.spawn("full").args(["first words"]).ok();
        await_idle(lab, &id);
        lab.sh("ao kill app-1 && ao restore app-1").ok();
        assert_eq!(stage.converse(&id, "second words").count("first words"), 1);
        assert_has(&lab.ao(["diff", &id]).ok(), "+done");
        assert_has(&lab.ao(["transcript", &id]).ok(), "second words");
    }
}

/// A stage whose model is at `address`, and whose hosts have both agents, logged in as the user's are.
fn far_stage(address: Ipv4Addr) -> Stage {
    let model = Model::start_at(address).unwrap();
    let mut stage = Stage { lab: puppet_lab(), model, agent: Agent::ClaudeCode };
    [Agent::Codex, Agent::ClaudeCode].into_iter().for_each(|agent| stage.install(agent));
    let lab = &stage.lab;
    let names = [
        "ANTHROPIC_BASE_URL",
        "ANTHROPIC_AUTH_TOKEN",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
        "DISABLE_AUTOUPDATER",
        "MOCK_KEY",
        "HTTPS_PROXY",
    ];
    let login = names
        .map(|name| format!("export {name}={}\n", lab.variable(name).unwrap().display()))
        .concat();
    let repo = r#"$(dirname "$(git rev-parse --path-format=absolute --git-common-dir)")"#;
    let configs = [
        ("claude", ".claude.json", lab.read("home/.claude.json")),
        ("codex", ".codex/config.toml", lab.read("home/.codex/config.toml")),
    ];
    for (agent, file, config) in configs {
        let config = config.replace(lab.path("app").to_str().unwrap(), repo);
        // In a pod, ao has answered Claude Code's first questions itself.
        let has_config = format!("grep -qs -e mock -e hasCompletedOnboarding ~/{file}");
        let set_up =
            format!("mkdir -p ~/.codex; {has_config} || cat >~/{file} <<END\n{config}\nEND");
        lab.far_program(
            agent,
            &format!("{login}{set_up}\nexec /opt/agents/node_modules/.bin/{agent} \"$@\""),
        );
    }
    lab.far_program("work", WORK);
    stage
}

mod on_hosts {
    use ao_tests::{SshHost, json};

    use super::*;
    use crate::remote::Far;

    #[test]
    fn a_backlog_is_spread_over_two_hosts_and_this_machine() {
        if Agent::Codex.is_installed() && SshHost::can_start() {
            let stage = far_stage(SshHost::TEST_ADDRESS);
            let far = Far::hosts(&stage.lab, &["one", "two"]);
            give_out_the_backlog(
                &stage,
                Places { settings: "", keys: &["host = 'one'", "host = 'two'", ""] },
            );
            assert_eq!(land(&stage.lab, "host")[..3], [json!("one"), json!("two"), Value::Null]);
            far.assert_is_empty(&stage.lab);
        }
    }
}

mod in_pods {
    use ao_tests::{Namespace, json, model::REPORT};

    use super::*;
    use crate::remote::Far;

    #[test]
    fn a_key_in_a_secret_is_all_that_an_agent_needs_to_begin() {
        if Namespace::can_be_made() {
            let (mut lab, model) =
                (puppet_lab(), Model::start_at(Namespace::TEST_ADDRESS).unwrap());
            let (far, url) = (Far::cluster(&mut lab), model.url());
            let Far::Cluster(namespace) = &far else { unreachable!() };
            let keys = format!(
                "ANTHROPIC_API_KEY=made-up-and-of-over-twenty-letters\nANTHROPIC_BASE_URL={url}\n\
                 OPENAI_API_KEY=made-up\nOPENAI_BASE_URL={url}/v1\n"
            );
            let create = "create secret generic keys --from-env-file /dev/stdin";
            namespace.admin(&lab, create).stdin(keys).ok();
            lab.settings(&format!("{}hosts.one.secrets = ['keys']", far.settings()));
            let programs = "exec /opt/agents/node_modules/.bin";
            lab.far_program("claude", &format!(r#"{programs}/claude "$@""#));
            lab.far_program(
                "codex",
                &format!(r#"{programs}/codex -c analytics.enabled=false "$@""#),
            );

            for agent in ["claude-code", "codex"] {
                let spawn = ["spawn", "--host", "one", "--model", "mock-model", "--agent", agent];
                let id = lab.ao(spawn).args(["first words"]).ok();
                assert_eq!(await_idle(&lab, &id)["lastTurn"], "finished");
                lab.sh(&format!(
                    "ao kill {id} && ao restore {id} && ao send {id} --wait 'second words'"
                ))
                .ok();
                assert_eq!(lab.ao(["transcript", &id]).ok().matches(REPORT).count(), 2);
            }
        }
    }

    #[test]
    fn a_backlog_is_spread_over_pods_and_this_machine() {
        if Namespace::can_be_made() {
            let mut stage = far_stage(Namespace::TEST_ADDRESS);
            let far = Far::cluster(&mut stage.lab);
            let in_pod = "host = 'one'\npermission = 'full'";
            give_out_the_backlog(
                &stage,
                Places { settings: &far.settings(), keys: &[in_pod, in_pod, ""] },
            );
            assert_eq!(land(&stage.lab, "host")[1..3], [json!("one"), Value::Null]);
            far.assert_is_empty(&stage.lab);
        }
    }
}
