//! Starting a bridge in a session's sandbox.

use std::{sync::Arc, time::Duration};

use ao_core::{Result, ports::async_trait};
use tokio::process::Command;

use crate::{
    link::{Connection, Need, Peer, Route},
    sandbox::Sandbox,
};

/// A start is cheap, and a session that has no agent should have no process.
const IDLE_LIMIT: Duration = Duration::from_secs(2);

#[derive(Clone, Debug)]
pub(crate) struct SandboxRoute {
    pub(crate) sandbox: Sandbox,
    pub(crate) peer: Peer,
}

#[async_trait]
impl Route for SandboxRoute {
    async fn connect(&self, _: Need, _: bool) -> Result<Option<Arc<Connection>>> {
        let entry = self.sandbox.for_bridge().await?;
        let mut command = Command::new(&entry.argv[0]);
        command.args(&entry.argv[1..]).env_clear().envs(entry.env.iter());
        Connection::start(command, self.peer.clone(), IDLE_LIMIT).await.map(Some)
    }
}
