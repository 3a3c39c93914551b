//! The commands. Each defines its arguments, calls the daemon, and prints the reply.

pub(crate) mod board;
mod bulk;
pub(crate) mod completion;
pub(crate) mod context;
pub(crate) mod doctor;
mod each;
pub(crate) mod ending;
pub(crate) mod history;
mod input;
pub(crate) mod listing;
pub(crate) mod marking;
pub(crate) mod messaging;
pub(crate) mod project;
pub(crate) mod restoring;
pub(crate) mod running;
pub(crate) mod spawn;
pub(crate) mod status;
pub(crate) mod top;
pub(crate) mod transcript;
pub(crate) mod visiting;
pub(crate) mod waiting;
pub(crate) mod work;
