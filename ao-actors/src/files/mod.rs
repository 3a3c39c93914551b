//! The files of the data folder and of the settings, apart from the journal and its index.

pub(crate) mod checkout_paths;
mod data_folder;
pub(crate) mod disk;
pub(crate) mod environments;
pub(crate) mod ledgers;
pub(crate) mod programs;
mod session_folder;
pub(crate) mod settings;
pub(crate) mod signal_spool;
pub(crate) mod ssh_agents;

pub(crate) use data_folder::DataFolder;
pub(crate) use disk::{Durability, blocking};
pub(crate) use session_folder::SessionFolder;
