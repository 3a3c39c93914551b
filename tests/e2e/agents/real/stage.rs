//! A real agent in a lab: a made-up key, the mock model, no telemetry, and no way out.

use std::{collections::BTreeSet, env, os::unix::fs::symlink, path::PathBuf, thread};

use ao_tests::{
    Call, Lab, eventually, is_isolated, isolated, json,
    model::{Model, Move, Request},
    needs, run_isolated, tell,
};

use crate::agents::{PUPPET, puppet_lab};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Agent {
    ClaudeCode,
    Codex,
    Opencode,
    Gemini,
    Aider,
    Copilot,
    Qwen,
    Pi,
}

/// What the agent's own config says of its user.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum User {
    Settled,
    NewToTheRepo,
    LoggedOut,
}

pub(super) struct Stage {
    pub lab: Lab,
    pub model: Model,
    pub agent: Agent,
}

impl Agent {
    /// If it is not, the test is skipped.
    pub(super) fn is_installed(self) -> bool {
        needs("`tests/agents/install` to have run", self.program().exists())
    }

    fn program(self) -> PathBuf {
        crate::source("target/tools").join(self.names().1)
    }

    /// Its profile, and its program under `target/tools`.
    pub(super) fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::ClaudeCode => ("claude-code", "agents/node_modules/.bin/claude"),
            Self::Codex => ("codex", "agents/node_modules/.bin/codex"),
            Self::Opencode => ("opencode", "more-agents/node_modules/.bin/opencode"),
            Self::Gemini => ("gemini", "more-agents/node_modules/.bin/gemini"),
            Self::Aider => ("aider", "aider/bin/aider"),
            Self::Copilot => ("copilot", "more-agents/node_modules/.bin/copilot"),
            Self::Qwen => ("qwen", "more-agents/node_modules/.bin/qwen"),
            Self::Pi => ("pi", "more-agents/node_modules/.bin/pi"),
        }
    }
}

/// Plays the scene, in a copy of this test that has only a loopback network where that can be had.
pub(super) fn play(agent: Agent, scene: fn(&mut Stage)) {
    let is_usual = matches!(agent, Agent::ClaudeCode | Agent::Codex);
    if !is_usual && env::var_os("AO_TEST_MORE_AGENTS").is_none() {
        return tell("SKIPPED, since AO_TEST_MORE_AGENTS is not set");
    }
    assert!(is_usual || agent.program().exists(), "run `tests/agents/install all` first");
    if !agent.is_installed() {
        return;
    }
    if !is_isolated() {
        let options = ["--map-root-user"];
        if isolated(&options, "true").output().is_ok_and(|tried| tried.status.success()) {
            return run_isolated(&options);
        }
        tell("no network namespace can be made, so only a dead-end proxy keeps the agent in");
    }
    let mut stage = Stage { lab: puppet_lab(), model: Model::start().unwrap(), agent };
    stage.install(agent);
    scene(&mut stage);
}

impl Stage {
    /// Puts an agent on the `PATH`, set up for a settled user, and makes it the stage's.
    pub(super) fn install(&mut self, agent: Agent) {
        let program = agent.program();
        symlink(&program, self.lab.path("bin").join(program.file_name().unwrap())).unwrap();
        self.agent = agent;
        self.set_up(User::Settled);
    }

    /// Writes the agent's own config, as its user would have.
    pub(super) fn set_up(&mut self, user: User) {
        let (url, lab) = (self.model.url(), &mut self.lab);
        let (app, trusts) = (lab.path("app").display().to_string(), user != User::NewToTheRepo);
        let key = if user == User::LoggedOut { "" } else { "made-up" };
        let temporary = lab.write("tmp/.keep", "");
        lab.set("TMPDIR", temporary.parent().unwrap());
        lab.set("HTTPS_PROXY", &url);
        let chat_url = format!("{url}/v1");
        let variables: &[(&str, &str)] = match self.agent {
            Agent::ClaudeCode => {
                let projects = json!({&app: {"hasTrustDialogAccepted": trusts}});
                let config = json!({"hasCompletedOnboarding": true, "projects": projects});
                lab.write("home/.claude.json", config.to_string());
                let allowed =
                    r#"agents.claude-code.args = ["--allowedTools", "Bash(git *)", "mcp__ao"]"#;
                lab.settings(&format!("{allowed}\n{PUPPET}"));
                &[
                    ("ANTHROPIC_BASE_URL", &url),
                    ("ANTHROPIC_AUTH_TOKEN", key),
                    ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
                    ("DISABLE_AUTOUPDATER", "1"),
                ]
            }
            Agent::Codex => {
                let login = if key.is_empty() {
                    "requires_openai_auth = true"
                } else {
                    "env_key = 'MOCK_KEY'"
                };
                let trust = if trusts {
                    format!("projects.{app:?}.trust_level = 'trusted'")
                } else {
                    String::new()
                };
                let config = format!(
                    "check_for_update_on_startup = false\nanalytics.enabled = false\n{trust}\n\
                     sandbox_workspace_write.exclude_slash_tmp = true\nmodel_provider = 'mock'\n\
                     [model_providers.mock]\nname = 'mock'\nbase_url = '{url}/v1'\n{login}\n"
                );
                lab.write("home/.codex/config.toml", config);
                &[("MOCK_KEY", key)]
            }
            Agent::Opencode => {
                let options = json!({"baseURL": format!("{url}/v1"), "apiKey": key});
                let provider =
                    json!({"anthropic": {"options": options, "models": {"mock-model": {}}}});
                let config =
                    json!({"autoupdate": false, "share": "disabled", "provider": provider});
                lab.write("home/.config/opencode/opencode.json", config.to_string());
                &[
                    ("OPENCODE_DISABLE_MODELS_FETCH", "1"),
                    ("OPENCODE_DISABLE_LSP_DOWNLOAD", "1"),
                    ("npm_config_registry", &url),
                    ("npm_config_fetch_retries", "0"),
                ]
            }
            Agent::Gemini => {
                let config = json!({
                    "security": {"auth": {"selectedType": "gemini-api-key"}},
                    "privacy": {"usageStatisticsEnabled": false},
                    "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
                });
                lab.write("home/.gemini/settings.json", config.to_string());
                let rules = json!({lab.home().display().to_string(): "TRUST_FOLDER"});
                let rules = if trusts { rules } else { json!({}) };
                lab.write("home/.gemini/trustedFolders.json", rules.to_string());
                &[
                    ("GEMINI_API_KEY", key),
                    ("GOOGLE_GEMINI_BASE_URL", &url),
                    ("NO_PROXY", "127.0.0.1"),
                ]
            }
            Agent::Aider => {
                // With this it has no list of prices to fetch.
                let prices = json!({"anthropic/mock-model": {"max_input_tokens": 100_000, "litellm_provider": "anthropic", "mode": "chat"}});
                lab.write(
                    "home/.aider/caches/model_prices_and_context_window.json",
                    prices.to_string(),
                );
                &[
                    ("ANTHROPIC_API_BASE", &url),
                    ("ANTHROPIC_API_KEY", key),
                    ("AIDER_ANALYTICS", "false"),
                    ("AIDER_CHECK_UPDATE", "false"),
                    ("AIDER_SHOW_RELEASE_NOTES", "false"),
                    ("LITELLM_LOCAL_MODEL_COST_MAP", "True"),
                ]
            }
            Agent::Copilot => {
                let folders = Vec::from_iter(trusts.then(|| lab.home()));
                lab.write(
                    "home/.copilot/config.json",
                    json!({"trustedFolders": folders}).to_string(),
                );
                &[
                    ("COPILOT_PROVIDER_BASE_URL", &chat_url),
                    ("COPILOT_PROVIDER_API_KEY", key),
                    ("COPILOT_OFFLINE", "true"),
                    ("COPILOT_AUTO_UPDATE", "false"),
                    ("NO_PROXY", "127.0.0.1"),
                ]
            }
            Agent::Qwen => {
                let config = json!({
                    "security": {"auth": {"selectedType": "openai"}},
                    "privacy": {"usageStatisticsEnabled": false},
                    "general": {"enableAutoUpdate": false},
                });
                lab.write("home/.qwen/settings.json", config.to_string());
                lab.set("HTTPS_PROXY", "");
                &[
                    ("OPENAI_API_KEY", key),
                    ("OPENAI_BASE_URL", &chat_url),
                    ("OPENAI_MODEL", "mock-model"),
                ]
            }
            Agent::Pi => {
                let cost = json!({"input": 3, "output": 15, "cacheRead": 0, "cacheWrite": 0});
                let models = [json!({"id": "mock-model", "cost": cost})];
                let mock = json!({"baseUrl": chat_url, "api": "openai-completions", "apiKey": key, "models": models});
                lab.write(
                    "home/.pi/agent/models.json",
                    json!({"providers": {"mock": mock}}).to_string(),
                );
                &[("PI_OFFLINE", "1"), ("NO_PROXY", "127.0.0.1")]
            }
        };
        variables.iter().for_each(|(name, value)| lab.set(name, value));
    }

    /// `ao spawn` for this agent and the mock model, in a permission mode.
    pub(super) fn spawn(&self, permission: &str) -> Call {
        let permission =
            if self.agent == Agent::Pi && permission != "plan" { "full" } else { permission };
        let model = match self.agent {
            Agent::Opencode | Agent::Aider => "anthropic/mock-model",
            _ => "mock-model",
        };
        self.lab.ao([
            "spawn",
            "--agent",
            self.agent.names().0,
            "--model",
            model,
            "--permission",
            permission,
        ])
    }

    /// The least mode in which the agent commits without asking.
    pub(super) fn committing_mode(&self) -> &'static str {
        if matches!(self.agent, Agent::ClaudeCode | Agent::Codex) { "edits" } else { "full" }
    }

    /// The move that makes the agent write `work.txt`, and commit it.
    pub(super) fn commit(&self) -> Move {
        match self.agent {
            Agent::Aider => Move::Say("work.txt\n```\ndone\n```\n".to_owned()),
            _ => Move::Run(
                "echo done > work.txt && git add work.txt && git commit -m Work".to_owned(),
            ),
        }
    }

    /// Has the agent begin a new conversation, in the place of the one that holds `words`.
    pub(super) fn clear(&self, id: &str, words: &str) {
        let command =
            if matches!(self.agent, Agent::Opencode | Agent::Pi) { "/new" } else { "/clear" };
        self.lab.ao(["send", id, "--raw", command]).ok();
        eventually("the conversation was cleared", || {
            let screen = self.screen(id);
            !screen.contains(words) || screen.contains("chat history cleared")
        });
    }

    /// The visible rows of the agent's terminal.
    pub(super) fn screen(&self, id: &str) -> String {
        self.lab.tmux(&["capture-pane", "-p", "-t", &format!("={id}:")]).ok()
    }

    /// Waits until the model is asked about `words`. Agents also ask for titles, with fewer tools.
    #[track_caller]
    pub(super) fn request(&self, words: &str) -> Request {
        eventually(&format!("the model was asked {words:?}"), || {
            let about =
                self.model.requests().into_iter().filter(|request| request.count(words) > 0);
            about.max_by_key(|request| (request.tools.len(), request.prompts.len()))
        })
    }

    /// Sends a message, waits for its turn to end, and gives the request that it led to.
    #[track_caller]
    pub(super) fn converse(&self, id: &str, words: &str) -> Request {
        self.lab.ao(["send", id, "--wait", words]).ok();
        self.request(words)
    }
}

impl Drop for Stage {
    #[allow(clippy::print_stderr)]
    fn drop(&mut self) {
        if thread::panicking() {
            let shown = self.lab.sh("ao ls; ao output app-1 --lines 60").start();
            let results = self.model.requests().into_iter().flat_map(|request| request.results);
            let results: BTreeSet<_> = results.map(|(_, result)| result).collect();
            eprintln!("{}what the tools returned: {results:#?}", shown.finish().all());
        }
    }
}
