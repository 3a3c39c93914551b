//! Reading trees and blobs.

use std::collections::BTreeMap;

use ao_core::Result;

use super::{command::text, ids::ObjectId, path::*, repository::Repository};

pub(crate) const FILE: u32 = 0o100_644;
pub(crate) const EXECUTABLE: u32 = 0o100_755;
pub(crate) const LINK: u32 = 0o120_000;
pub(crate) const SUBMODULE: u32 = 0o160_000;
pub(crate) const TREE: u32 = 0o040_000;

/// What a tree or an index has at a path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct TreeItem {
    pub(crate) mode: u32,
    pub(crate) id: ObjectId,
}

pub(crate) type Files = BTreeMap<RepoPath, TreeItem>;

impl TreeItem {
    /// As `git ls-tree -z` prints it, and `git mktree` and `git update-index --index-info` read it.
    pub(crate) fn record(&self, path: &RepoPath) -> Vec<u8> {
        let kind = match self.mode {
            TREE => "tree",
            SUBMODULE => "commit",
            _ => "blob",
        };
        [format!("{:o} {kind} {}\t", self.mode, self.id).as_bytes(), &path.0, b"\0"].concat()
    }
}

/// The parts of `bytes` before and after the first `separator`.
fn split_once(bytes: &[u8], separator: u8) -> Option<(&[u8], &[u8])> {
    let at = bytes.iter().position(|&byte| byte == separator)?;
    Some((&bytes[..at], &bytes[at + 1..]))
}

/// The mode, the next two fields and the path in a record of `git ls-tree` or `git ls-files -s`.
pub(super) fn parse_record(record: &[u8]) -> Option<(u32, &str, &str, RepoPath)> {
    let (fields, path) = split_once(record, b'\t')?;
    let mut fields = str::from_utf8(fields).ok()?.split(' ');
    let mode = u32::from_str_radix(fields.next()?, 8).ok()?;
    Some((mode, fields.next()?, fields.next()?, RepoPath(path.into())))
}

/// What `git ls-tree` lists for `args`.
pub(crate) fn list_tree(repo: &Repository, args: &[&str]) -> Result<Files> {
    let listed = repo.git(&["ls-tree", "-z", "--full-tree"]).args(args).bytes()?;
    let items = records(&listed).filter_map(parse_record);
    Ok(items.map(|(mode, _, id, path)| (path, TreeItem { mode, id: ObjectId::new(id) })).collect())
}

/// The contents of blobs, up to the first that is missing.
pub(crate) fn read_blobs(repo: &Repository, specs: &[&str]) -> Result<Vec<Vec<u8>>> {
    let read = repo.git(&["cat-file", "--batch=%(objectsize)"]);
    let output = read.input(specs.join("\n")).bytes()?;
    let mut rest = &output[..];
    let next = || {
        let (size, after) = split_once(rest, b'\n')?;
        let (blob, after) = after.split_at_checked(text(size).parse().ok()?)?;
        rest = after.get(1..)?;
        Some(blob.to_vec())
    };
    Ok(std::iter::from_fn(next).collect())
}
