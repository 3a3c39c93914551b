//! The [`Machine`](ao_core::ports::Machine) of a session that is in a sandbox or on a host.

mod commits;
mod host_runtime;
mod machine;
mod sandbox_runtime;
mod session;
mod worktree;

pub(crate) use machine::RemoteMachine;
pub(crate) use session::{Remote, Way};
