//! The handles that embedders hold. They are cheap to clone, and the actors do the work.

mod agent;
mod attachment;
mod builder;
mod bulk;
mod checked_spawn;
mod confined_agent;
mod disk_use;
mod doctor;
mod handle;
mod hosts;
mod merge;
mod outcome;
mod project;
mod pulls;
mod session;
mod settings;
mod spawn;
mod spawn_checks;
mod spawn_places;
mod standby;
mod supervisor;
mod work;

pub use builder::Builder;
pub use confined_agent::ConfinedAgent;
pub use disk_use::DiskUse;
pub use doctor::{Diagnosis, Health};
pub use merge::{Checked, MergeTicket, Merged};
pub use project::{Project, Unapproved};
pub use session::Session;
pub use settings::Config;
pub use supervisor::{Sessions, Supervisor};
