//! Stores a small value as a symbolic link whose target is JSON.
//!
//! One system call writes it whole or not at all, only the first of two writers succeeds, and a
//! shell script can write one with `ln -s`.

use std::{fs, io, os::unix::ffi::OsStrExt, path::Path};

use serde::{Serialize, de::DeserializeOwned};

pub(crate) fn write(path: &Path, value: &impl Serialize) -> io::Result<()> {
    std::os::unix::fs::symlink(serde_json::to_string(value)?, path)
}

pub(crate) fn read<T: DeserializeOwned>(path: &Path) -> io::Result<Option<T>> {
    match fs::read_link(path) {
        Ok(text) => Ok(Some(serde_json::from_slice(text.as_os_str().as_bytes())?)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
    }
}
