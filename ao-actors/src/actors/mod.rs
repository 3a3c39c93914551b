//! The actors: one root, a project under it for each repo, and a session under that for each agent.

mod children;
mod port_blocks;
mod project;
pub(crate) mod root;
mod session;

pub(crate) use session::note_restart_policy;
