//! The runtime's files, from which a later supervisor learns what an earlier one started.

pub(crate) mod command_file;
pub(crate) mod json_link;
pub(crate) mod paths;
pub(crate) mod run_files;
