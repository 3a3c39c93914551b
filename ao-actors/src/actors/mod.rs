//! The actors: one root, and a project under it for each repo. Under a project are a session for
//! each agent, and the landing queue.

mod background_task;
mod children;
mod landing;
mod port_blocks;
mod project;
pub(crate) mod root;
mod session;

pub(crate) use session::{note_restart_policy, show_saved_activities};
