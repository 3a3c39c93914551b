//! Paths inside a worktree, as git spells them.

use std::{
    borrow::Borrow,
    ffi::OsStr,
    fmt,
    ops::Range,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

/// A relative path: any bytes, with `/` between folders, ordered as in git's index.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "Spelling", into = "Spelling")]
pub(crate) struct RepoPath(pub(crate) Vec<u8>);

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Spelling {
    Text(String),
    Bytes(Vec<u8>),
}

impl RepoPath {
    pub(crate) fn new(bytes: impl AsRef<[u8]>) -> Self {
        Self(bytes.as_ref().to_vec())
    }

    pub(crate) fn child(&self, child: impl AsRef<[u8]>) -> Self {
        let slash: &[u8] = if self.0.is_empty() { b"" } else { b"/" };
        Self([&self.0, slash, child.as_ref()].concat())
    }

    /// The names of all that may be in this folder. `0` is the byte after `/`.
    pub(crate) fn inside(&self) -> Range<Self> {
        self.child("")..Self([&self.0[..], b"0"].concat())
    }

    pub(crate) fn path(&self) -> &Path {
        Path::new(OsStr::from_bytes(&self.0))
    }

    pub(crate) fn under(&self, folder: &Path) -> PathBuf {
        folder.join(self.path())
    }

    /// Whether git may refuse to check this out, because some file system takes it for `.git`.
    pub(crate) fn is_reserved(&self) -> bool {
        self.0.split(|byte| b"/\\".contains(byte)).any(|part| {
            let mut part = String::from_utf8_lossy(part).to_ascii_lowercase();
            part.retain(|c| c.is_ascii());
            let stem = part.split(':').next().unwrap_or_default().trim_end_matches([' ', '.']);
            stem == ".git" || stem == "git~1"
        })
    }

    /// As a line that git unquotes, for the commands that have no `-z`.
    pub(crate) fn quoted_line(&self) -> Vec<u8> {
        let mut line = vec![b'"'];
        for &byte in &self.0 {
            match byte {
                b'"' | b'\\' | ..b' ' => line.extend(format!("\\{byte:03o}").bytes()),
                _ => line.push(byte),
            }
        }
        line.extend(b"\"\n");
        line
    }
}

/// The records in the output of a command that was given `-z`.
pub(crate) fn records(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|&byte| byte == 0).filter(|record| !record.is_empty())
}

/// Input for a command that is given `-z`.
pub(crate) fn listed<'a>(names: impl IntoIterator<Item = &'a RepoPath>) -> Vec<u8> {
    names.into_iter().flat_map(|name| name.0.iter().copied().chain([0])).collect()
}

/// The parts of `bytes` before and after the first `separator`.
pub(crate) fn cut(bytes: &[u8], separator: u8) -> Option<(&[u8], &[u8])> {
    let at = bytes.iter().position(|&byte| byte == separator)?;
    Some((&bytes[..at], &bytes[at + 1..]))
}

impl Borrow<[u8]> for RepoPath {
    fn borrow(&self) -> &[u8] {
        &self.0
    }
}

impl fmt::Display for RepoPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path().display().fmt(f)
    }
}

impl From<Spelling> for RepoPath {
    fn from(spelling: Spelling) -> Self {
        match spelling {
            Spelling::Text(text) => Self(text.into_bytes()),
            Spelling::Bytes(bytes) => Self(bytes),
        }
    }
}

impl From<RepoPath> for Spelling {
    fn from(name: RepoPath) -> Self {
        String::from_utf8(name.0).map_or_else(|error| Self::Bytes(error.into_bytes()), Self::Text)
    }
}
