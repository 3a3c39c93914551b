//! The files of the data folder and of the settings, apart from the journal and its index.

mod data_folder;
pub(crate) mod disk;
pub(crate) mod environments;
pub(crate) mod programs;
mod session_folder;
pub(crate) mod settings;
pub(crate) mod signal_spool;

pub(crate) use data_folder::DataFolder;
pub(crate) use disk::{Durability, blocking};
pub(crate) use session_folder::SessionFolder;
