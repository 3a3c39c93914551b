//! The three ways to start a bridge.

mod bubblewrap;
mod kubectl;
mod pod;
mod pod_spec;
mod ssh;

pub(crate) use bubblewrap::SandboxRoute;
pub(crate) use kubectl::Kubectl;
pub(crate) use pod::Pod;
pub(crate) use ssh::Ssh;
