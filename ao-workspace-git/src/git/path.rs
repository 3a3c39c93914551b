//! Paths inside a worktree, in the forms that git reads and prints.

use std::{
    ffi::OsStr,
    fmt,
    ops::Range,
    os::unix::ffi::OsStrExt,
    path::{Component, Path, PathBuf},
};

use serde::{Deserialize, Serialize};

/// A relative path of any bytes, with `/` between folders, ordered as in git's index.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "JsonPath", into = "JsonPath")]
pub(crate) struct RepoPath(pub(crate) Vec<u8>);

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum JsonPath {
    Text(String),
    Bytes(Vec<u8>),
}

impl RepoPath {
    pub(crate) fn new(path: impl AsRef<OsStr>) -> Self {
        Self(path.as_ref().as_bytes().to_vec())
    }

    pub(crate) fn join(&self, child: impl AsRef<Path>) -> Self {
        Self::new(self.path().join(child))
    }

    /// The range of all paths below this folder. `0` is the byte after `/`.
    pub(crate) fn descendants(&self) -> Range<Self> {
        self.join("")..Self([&self.0[..], b"0"].concat())
    }

    pub(crate) fn path(&self) -> &Path {
        Path::new(OsStr::from_bytes(&self.0))
    }

    pub(crate) fn under(&self, folder: &Path) -> PathBuf {
        folder.join(self.path())
    }

    /// Whether it stays inside any folder that it is joined to, as far as its spelling goes.
    pub(crate) fn is_plain(&self) -> bool {
        self.path().components().all(|it| matches!(it, Component::Normal(_)))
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
        let escaped = self.0.iter().flat_map(|&byte| match byte {
            b'"' | b'\\' | ..b' ' => format!("\\{byte:03o}").into_bytes(),
            _ => vec![byte],
        });
        [b'"'].into_iter().chain(escaped).chain(*b"\"\n").collect()
    }
}

/// The records in the output of a command that was given `-z`.
pub(crate) fn records(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|&byte| byte == 0).filter(|record| !record.is_empty())
}

/// The same, where each record is a path.
pub(crate) fn split_paths(output: &[u8]) -> impl Iterator<Item = RepoPath> {
    records(output).map(|record| RepoPath(record.into()))
}

/// Input for a command that is given `-z`.
pub(crate) fn join_paths<'a>(paths: impl IntoIterator<Item = &'a RepoPath>) -> Vec<u8> {
    paths.into_iter().flat_map(|path| path.0.iter().copied().chain([0])).collect()
}

impl fmt::Display for RepoPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path().display().fmt(f)
    }
}

impl From<JsonPath> for RepoPath {
    fn from(path: JsonPath) -> Self {
        match path {
            JsonPath::Text(text) => Self(text.into_bytes()),
            JsonPath::Bytes(bytes) => Self(bytes),
        }
    }
}

impl From<RepoPath> for JsonPath {
    fn from(path: RepoPath) -> Self {
        String::from_utf8(path.0).map_or_else(|error| Self::Bytes(error.into_bytes()), Self::Text)
    }
}
