//! What a sandbox may hold, and who has a say in that.

use crate::{
    Environment,
    agent::{COMMAND, Profile, SandboxNeeds},
    settings::{SandboxSettings, Settings},
};

/// What the user has allowed a sandbox. No repo and no agent has had a say in any of it.
#[derive(Clone, Debug, Default)]
pub struct Grants {
    pub settings: SandboxSettings,
    pub needs: SandboxNeeds,
    /// The agent's program, by name or by path.
    pub program: Option<String>,
    /// The spawner's environment, with the user's own settings over it.
    pub env: Environment,
}

impl Grants {
    /// What the sandbox of an agent may hold. `settings` and `env` are the user's own.
    pub fn of_agent(
        settings: &Settings,
        harness: &str,
        profile: &Profile,
        env: Environment,
        is_users_spawn: bool,
    ) -> Self {
        let program = profile.program();
        let is_users_profile = settings.profile(harness).is_ok_and(|own| own.program() == program);
        // A repo's profile may name a program, and no path.
        let is_named = is_users_spawn && (harness == COMMAND || !program.contains('/'));
        let program = Some(program).filter(|_| is_users_profile || is_named);
        Self { settings: settings.sandbox.clone(), needs: profile.sandbox.clone(), program, env }
    }
}
