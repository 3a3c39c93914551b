//! The daemon's log: a file of bounded size, and the one before it.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::sync::Mutex;
use std::{fs, io};

use ao_core::Result;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::layer;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use crate::system::paths::{Paths, open_private};

const MAX_SIZE: u64 = 2 * 1024 * 1024;

/// What the daemon does with its standard error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stderr {
    /// Writes the log there too, for a service manager.
    AlsoLog,
    /// Points it at the log's file, so that a panic is seen there.
    Redirect,
}

/// `AO_LOG` chooses what is logged, as in `debug` or `info,ao_forge=trace`.
pub(super) fn start(paths: &Paths, stderr: Stderr) -> Result<()> {
    let log = Log { file: paths.open("log")?, path: paths.file("log"), stderr };
    log.redirect_stderr();
    let chosen = std::env::var("AO_LOG").ok().and_then(|targets| targets.parse().ok());
    let default = || Targets::new().with_default(Level::WARN).with_target("ao", Level::INFO);
    // A log that cannot be written, as on a full disk, must not print about that in turn.
    let to_file = layer().log_internal_errors(false).with_writer(Mutex::new(log));
    let to_stderr = layer().log_internal_errors(false).with_writer(io::stderr);
    tracing_subscriber::registry()
        .with(to_file)
        .with((stderr == Stderr::AlsoLog).then_some(to_stderr))
        .with(chosen.unwrap_or_else(default))
        .init();
    Ok(())
}

#[derive(Debug)]
struct Log {
    file: File,
    path: PathBuf,
    stderr: Stderr,
}

impl Log {
    fn redirect_stderr(&self) {
        if self.stderr == Stderr::Redirect {
            rustix::stdio::dup2_stderr(&self.file).ok();
        }
    }
}

impl Write for Log {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if self.file.metadata()?.len() + line.len() as u64 > MAX_SIZE {
            // This fails if someone has deleted the file. A new one is opened either way.
            fs::rename(&self.path, self.path.with_extension("1")).ok();
            self.file = open_private(&self.path)?;
            self.redirect_stderr();
        }
        self.file.write(line)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_log_keeps_its_newest_lines_in_two_bounded_files() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("log");
        let file = open_private(&path).unwrap();
        let mut log = Log { file, path: path.clone(), stderr: Stderr::AlsoLog };
        for letter in b'a'..=b'z' {
            log.write_all(&vec![letter; MAX_SIZE as usize / 4]).unwrap();
        }
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
        assert_eq!(fs::metadata(path.with_extension("1")).unwrap().len(), MAX_SIZE);
        assert_eq!(fs::read(&path).unwrap().last(), Some(&b'z'));
    }
}
