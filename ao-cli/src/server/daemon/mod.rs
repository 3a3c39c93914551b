//! The daemon's process, which runs one supervisor for one data folder and serves the API.

mod lock;
mod log;
mod notifications;
mod run;
mod socket;

pub(crate) use run::{run_detached, run_in_foreground};
