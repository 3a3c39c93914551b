//! The handles that embedders hold. They are cheap to clone, and the actors do the work.

mod builder;
mod bulk;
mod disk_use;
mod doctor;
mod handle;
mod merge;
mod merge_source;
mod open_pr;
mod outcome;
mod project;
mod pulls;
mod session;
mod spawn;
mod supervisor;

pub use builder::Builder;
pub use disk_use::DiskUse;
pub use doctor::{Diagnosis, Health};
pub use merge::{Checked, MergeTicket, Merged};
pub use open_pr::OpenedPr;
pub use project::{Project, Unapproved};
pub use session::Session;
pub use supervisor::{Sessions, Supervisor};
