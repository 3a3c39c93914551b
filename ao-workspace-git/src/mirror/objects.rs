//! Carrying commits from one repo to another, with their Git LFS files.

use std::{fs::File, io, path::Path};

use ao_core::{Error, Result};
use sha2::{Digest, Sha256};

use super::types::Parcel;
use crate::{
    disk::{self, IoContext},
    git::*,
};

const PACK: &str = "pack";
/// What a `.gitmodules` says is not checked. A test's fixture may hold a bad one, and its session must
/// still be saved. git checks it again before it uses it, and so does `ao`.
const STRICT: &str = "--strict=gitmodulesName=ignore,gitmodulesPath=ignore,gitmodulesUrl=ignore,\
                      gitmodulesUpdate=ignore,gitmodulesLarge=ignore";
/// Where Git LFS keeps contents, in a git directory and in a parcel.
pub(crate) const LARGE_FILES: &str = "lfs/objects";

pub(super) fn is_id(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|it| it.is_ascii_hexdigit())
}

/// The commit with this full id, which may have come from anywhere.
pub(super) fn find(repo: &Repository, id: &str) -> Result<Option<CommitId>> {
    Ok(if is_id(id) { repo.refs.commit(id)?.filter(|found| **found == *id) } else { None })
}

pub(super) fn require(repo: &Repository, id: &str) -> Result<CommitId> {
    find(repo, id)?.ok_or_else(|| missing(id))
}

/// The same for an id that may also be an annotated tag's.
pub(super) fn require_commit_or_tag(repo: &Repository, id: &str) -> Result<CommitId> {
    has(repo, id)?.then(|| CommitId::new(id)).ok_or_else(|| missing(id))
}

fn missing(id: &str) -> Error {
    failed(format!("the commit {id:.12} has not arrived"))
}

fn has(repo: &Repository, id: &str) -> Result<bool> {
    Ok(is_id(id) && repo.refs.commit(id)?.is_some())
}

/// Each is a commit or an annotated tag.
pub(crate) fn has_all(repo: &Repository, ids: &[String]) -> Result<bool> {
    ids.iter().try_fold(true, |has_all, id| Ok(has_all && has(repo, id)?))
}

/// Has a partial clone fetch the files of `commit` that `older` lacks, which it does once something reads them.
pub(super) fn fetch_promised(
    repo: &Repository,
    older: Option<&CommitId>,
    commit: &CommitId,
) -> Result<()> {
    if !repo.config()?.iter().any(|(key, _)| key.ends_with(".promisor")) {
        return Ok(());
    }
    let empty = || repo.git(&["hash-object", "-t", "tree", "/dev/null"]).text();
    let older = older.map_or_else(empty, |it| Ok(it.to_string()))?;
    repo.git(&["diff-tree", "-r", "--shortstat", &older, commit]).without_prompts().run()
}

/// What `wanted` needs and `known` lacks. The pack is written in `folder`.
pub(crate) fn pack(
    repo: &Repository,
    wanted: &[String],
    known: &[String],
    folder: &Path,
) -> Result<Parcel> {
    let mut range = String::new();
    for id in wanted {
        range += &format!("{}\n", is_id(id).then_some(id).ok_or_else(|| missing(id))?);
    }
    for id in known {
        range.extend(find(repo, id)?.map(|id| format!("^{id}\n")));
    }
    let path = folder.join(PACK);
    let file = File::create(&path).context("write", &path)?;
    let git = repo.git(&["pack-objects", "--quiet", "--revs", "--delta-base-offset", "--stdout"]);
    git.input(&*range).writing(file).run()?;
    Ok([(PACK.into(), path)].into_iter().chain(large_files(repo, range)?).collect())
}

fn large_files(repo: &Repository, range: String) -> Result<Parcel> {
    if !repo.common_dir.join(LARGE_FILES).is_dir() {
        return Ok(Parcel::new());
    }
    // A pointer is under 1024 bytes, by its specification.
    let filter = "--filter=combine:blob:limit=1024+object:type=blob";
    let list = [
        "rev-list",
        "--objects",
        "--no-object-names",
        "--filter-provided-objects",
        filter,
        "--stdin",
    ];
    let small = repo.git(&list).input(range).text()?;
    let blobs = read_blobs(repo, &small.lines().collect::<Vec<_>>())?;
    let name = |blob: &Vec<u8>| {
        let pointer = str::from_utf8(blob).ok()?.strip_prefix("version https://git-lfs")?;
        let id = pointer
            .lines()
            .find_map(|line| line.strip_prefix("oid sha256:"))
            .filter(|id| is_id(id))?;
        Some(Path::new(LARGE_FILES).join(&id[..2]).join(&id[2..4]).join(id))
    };
    let files =
        blobs.iter().filter_map(name).map(|name| (name.clone(), repo.common_dir.join(name)));
    Ok(files.filter(|(_, path)| path.is_file()).collect())
}

/// Takes in the parcel that has arrived in `folder`. From an untrusted repo, every object is checked.
pub(crate) fn unpack(repo: &Repository, folder: &Path, is_trusted: bool) -> Result<()> {
    let path = folder.join(PACK);
    if !disk::metadata(&path)?.is_some_and(|it| it.is_file()) {
        return Err(failed("no pack has arrived"));
    }
    // They come first, so that no commit is there without them.
    for entry in walkdir::WalkDir::new(folder).min_depth(2).into_iter().flatten() {
        if entry.file_type().is_file() {
            add_large_file(repo, entry.path())?;
        }
    }
    let git = repo.git(&["index-pack", "--stdin"]).args((!is_trusted).then_some(STRICT));
    git.reading(File::open(&path).context("read", &path)?).run()
}

/// It goes where its content says, whatever it is called.
fn add_large_file(repo: &Repository, path: &Path) -> Result<()> {
    let mut hasher = Sha256::new();
    File::open(path).and_then(|mut file| io::copy(&mut file, &mut hasher)).context("read", path)?;
    let id = format!("{:x}", hasher.finalize());
    let place = repo.common_dir.join(LARGE_FILES).join(&id[..2]).join(&id[2..4]).join(&id);
    if !place.exists() {
        let draft = disk::with_suffix(&place, &disk::unique_name());
        disk::make_parent(&place)?;
        std::fs::copy(path, &draft)
            .and_then(|_| File::open(&draft)?.sync_data())
            .context("write", &draft)?;
        disk::set_mode(&draft, 0o644).and_then(|()| disk::rename(&draft, &place))?;
    }
    Ok(())
}
