//! Runs ao's sessions in sandboxes, on machines that ssh reaches, and in Kubernetes.
//!
//! Give a supervisor [`Hosts`], and its tasks can ask for a sandbox or name a host:
//!
//! ```no_run
//! # async fn example() -> ao_core::Result<()> {
//! use ao_actors::{Cause, HostAddress, Supervisor, Task};
//!
//! let (home, me) = ("/var/lib/ao", Cause::embedder("release-bot"));
//! let ao = Supervisor::builder(home)
//!     .runtime(ao_runtime_tmux::Tmux::new(home))
//!     .workspace(ao_workspace_git::Git::new(home))
//!     .hosts(ao_hosts::Hosts::new(home, "/usr/local/bin/ao"))
//!     .start(me.clone())
//!     .await?;
//! ao.add_host("big", HostAddress::Ssh("ssh://big.example.com".into()), true, me.clone()).await?;
//! ao.spawn_in("/srv/app", Task::command(["make", "dist"]).host("big"), me.clone()).await?;
//! ao.spawn_in("/srv/app", Task::command(["make", "test"]).sandbox(true), me).await?;
//! # Ok(()) }
//! ```
//!
//! All three work in one way. The program `ao bridge` is started where the session is to run, by
//! `bwrap`, `ssh` or `kubectl exec`, and its standard input and output are the link. The session's actor
//! stays in the supervisor, and makes over the link the calls that it would make here. The bridge keeps
//! no state that matters: agents run on without it, as they do without a supervisor.

// From the bottom up, each using only those before it: files, wire, layout, link, sandbox, routes, bridge, remote, hosts.
mod bridge;
mod files;
mod hosts;
mod layout;
mod link;
mod remote;
mod routes;
mod sandbox;
mod wire;

pub use hosts::Hosts;
#[doc(hidden)]
pub use {
    bridge::{Bridge, Visit},
    layout::{BRIDGE_LOCK, Kind, SANDBOX_AO_HOME},
    link::AgentCall,
    sandbox::serve_as_launcher,
    wire::Stream,
};
