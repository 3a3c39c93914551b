//! The runtime of a sandboxed session: the supervisor's own, with every program started through the launcher.

use std::{net::Ipv4Addr, sync::Arc, time::Duration};

use ao_core::{Result, SessionId, ports::*, text::shell_word};
use ao_runtime_tmux::process::ports_beside;

use super::session::Remote;
use crate::sandbox::Sandbox;

#[derive(Debug)]
pub(super) struct SandboxRuntime(pub(super) Arc<Remote>, pub(super) Sandbox);

impl SandboxRuntime {
    fn own(&self) -> &dyn Runtime {
        &*self.0.placement.runtime
    }
}

#[async_trait]
impl Runtime for SandboxRuntime {
    async fn check(&self) -> Result<String> {
        self.own().check().await
    }

    async fn launch(&self, seat: &Seat, launch: &Launch) -> Result<()> {
        let (entry, mut outer) =
            (self.1.for_agent(&launch.directory, &launch.env).await?, Launch::default());
        (outer.number, outer.directory, outer.env) = (launch.number, self.1.outside(), entry.env);
        outer.argv = [entry.argv, launch.argv.clone()].concat();
        self.own().launch(seat, &outer).await
    }

    async fn probe(&self, seat: &Seat, launch: u32) -> Probe {
        self.own().probe(seat, launch).await
    }

    async fn wait(&self, seat: &Seat, launch: u32) -> Exit {
        self.own().wait(seat, launch).await
    }

    async fn screen(&self, seat: &Seat, extent: Extent) -> Result<Option<Screen>> {
        self.own().screen(seat, extent).await
    }

    async fn type_in(&self, seat: &Seat, input: &Input) -> Result<Typed> {
        if let Ok(connection) = self.0.running().await {
            self.0.lend_base_before(&connection, input).await;
        }
        self.own().type_in(seat, input).await
    }

    async fn attach(&self, seat: &Seat, size: TerminalSize) -> Result<Box<dyn Attachment>> {
        self.own().attach(seat, size).await
    }

    async fn run(&self, seat: &Seat, job: &Job) -> Result<JobResult> {
        let (entry, mut outer) = (self.1.for_job(&job.directory, &job.env).await?, job.clone());
        let words =
            entry.argv.iter().map(String::as_str).chain(["/bin/sh", "-c", "--", &job.script]);
        outer.script =
            words.fold("exec".to_owned(), |line, word| format!("{line} {}", shell_word(word)));
        (outer.directory, outer.env) = (self.1.outside(), entry.env);
        self.own().run(seat, &outer).await
    }

    /// The bridge goes too, since git may have run the agent's files in its sandbox.
    async fn end(&self, seat: &Seat, grace: Duration) -> Result<Ended> {
        let closed = self.0.link.close().await;
        let ended = self.own().end(seat, grace).await?;
        drop(closed);
        self.0.sync_after_end().await;
        Ok(ended)
    }

    async fn owner(&self, pid: u32, seats: &[Seat]) -> Option<SessionId> {
        self.own().owner(pid, seats).await
    }

    /// Those of its own ten ports on which something listens inside. No other can be reached.
    async fn listeners(&self, _: &[Seat]) -> Vec<Listener> {
        let Placement { seat, port_base, .. } = &self.0.placement;
        let ports = self.1.agents_process().map(ports_beside).unwrap_or_default().into_iter();
        let own = ports.filter(|port| (*port_base..port_base + 10).contains(port));
        own.map(|port| {
            Listener::new(seat.session.clone(), (Ipv4Addr::LOCALHOST, port).into(), String::new())
        })
        .collect()
    }

    async fn terminals(&self) -> Result<Vec<String>> {
        self.own().terminals().await
    }
}
