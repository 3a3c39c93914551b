//! A repo's remotes, and fetching from them.

use std::time::{Duration, SystemTime};

use ao_core::Result;

use super::{ids::*, repository::Repository};
use crate::disk::{self, IoContext};

/// A spawn does not fetch for this long after a fetch was tried.
const FRESH_FOR: Duration = Duration::from_secs(300);
/// How long a spawn waits for its fetch.
pub(crate) const SHORT_WAIT: Duration = Duration::from_secs(5);
/// How long a fetch in the background may take.
pub(crate) const LONG_WAIT: Duration = Duration::from_secs(60);
/// The file whose modification time says when a fetch was last tried.
const LAST_TRY: &str = "fetch";
/// The same for the beginning of the last fetch that a waiting spawn has made.
const LAST_BEGUN: &str = "fetch-begun";
/// In a repo with no usual name for it, this file has the branch that the first spawn found checked out.
const FIRST_BASE: &str = "base";

/// The remotes' names: first the one that `branch` follows, then `origin`, then the others.
pub(crate) fn names<'a>(repo: &'a Repository, branch: Option<&str>) -> Result<Vec<&'a str>> {
    let followed = repo.setting(&format!("branch.{}.remote", branch.unwrap_or_default()))?;
    let name_in = |key: &'a str| key.strip_prefix("remote.")?.strip_suffix(".url");
    let mut names: Vec<_> = repo.config()?.iter().filter_map(|(key, _)| name_in(key)).collect();
    names.sort_by_key(|&name| (Some(name) != followed, name != "origin", name));
    names.dedup();
    Ok(names)
}

/// Each remote that has `branch`, with the branch's tip there.
pub(crate) fn tips(repo: &Repository, branch: &BranchName) -> Result<Vec<(String, CommitId)>> {
    let mut tips = Vec::new();
    for remote in names(repo, Some(branch))? {
        let tip = repo.refs.target(&format!("refs/remotes/{remote}/{branch}"))?;
        tips.extend(tip.map(|tip| (remote.to_owned(), tip)));
    }
    Ok(tips)
}

/// The main remote's default branch.
pub(crate) fn default_branch(repo: &Repository) -> Result<Option<BranchName>> {
    let Some(remote) = names(repo, None)?.into_iter().next() else { return Ok(None) };
    let folder = format!("refs/remotes/{remote}/");
    let Some(head) = repo.refs.follow(&format!("{folder}HEAD"))? else { return Ok(None) };
    Ok(repo.refs.target(&head)?.and(head.strip_prefix(&folder)).map(BranchName::new))
}

/// That branch, or else the repo's own main branch, whichever branch is checked out.
pub(crate) fn default_base(repo: &Repository) -> Result<Option<BranchName>> {
    if let Some(branch) = default_branch(repo)? {
        return Ok(Some(branch));
    }
    let file = repo.own_path(FIRST_BASE);
    let remembered = disk::read(&file)?.map(|name| String::from_utf8_lossy(&name).into_owned());
    let names =
        [remembered.as_deref(), Some("main"), Some("master"), repo.setting("init.defaultbranch")?];
    for name in names.into_iter().flatten().filter_map(BranchName::parse) {
        if repo.tip(&name)?.is_some() {
            return Ok(Some(name));
        }
    }
    let current = repo.refs.current_branch()?;
    if let Some(name) = &current {
        let _lock = repo.lock()?;
        disk::write(&file, &**name)?;
    }
    Ok(current)
}

/// The remotes' URLs, starting with the one that branches are pushed to.
pub(crate) fn urls(repo: &Repository) -> Result<Vec<String>> {
    let (mut remotes, pushed_to) = (names(repo, None)?, repo.setting("remote.pushdefault")?);
    remotes.sort_by_key(|&remote| Some(remote) != pushed_to);
    let mut urls = Vec::new();
    for remote in remotes {
        for key in ["pushurl", "url"] {
            let Some(url) = repo.setting(&format!("remote.{remote}.{key}"))? else { continue };
            // This applies `insteadOf`, and does not contact the remote.
            let url = repo.git(&["ls-remote", "--get-url", "--", url]).text()?;
            urls.extend((!urls.contains(&url)).then_some(url));
        }
    }
    Ok(urls)
}

/// Fetches unless that was tried lately. Spawns that arrive together share one fetch.
pub(crate) fn fetch_if_stale(repo: &Repository, base: Option<&str>) -> Result<()> {
    let files = [repo.own_path(LAST_TRY), repo.common_dir.join("FETCH_HEAD")];
    let ages = files.iter().filter_map(|it| it.metadata().ok()?.modified().ok()?.elapsed().ok());
    let is_fresh = || ages.clone().any(|age| age < FRESH_FOR);
    if names(repo, base)?.is_empty() || is_fresh() {
        return Ok(());
    }
    let _lock = repo.lock_file("spawn-fetch")?;
    if is_fresh() { Ok(()) } else { fetch(repo, base, SHORT_WAIT) }
}

/// Fetches, unless a fetch that began after this call has succeeded.
pub(crate) fn fetch_now(repo: &Repository, base: Option<&str>) -> Result<()> {
    let (asked, path) = (SystemTime::now(), repo.own_path(LAST_BEGUN));
    if names(repo, base)?.is_empty() {
        return Ok(());
    }
    let file = repo.lock_file(LAST_BEGUN)?;
    let (last, begins) = (file.metadata().context("read", &path)?, SystemTime::now());
    if last.len() > 0 && last.modified().is_ok_and(|last| (asked..=begins).contains(&last)) {
        return Ok(());
    }
    fetch(repo, base, SHORT_WAIT)?;
    // The length tells a fetch's time from that of the file's making.
    file.set_len(1).and_then(|()| file.set_modified(begins)).context("write", &path)
}

pub(crate) fn fetch(repo: &Repository, base: Option<&str>, limit: Duration) -> Result<()> {
    let (remotes, prefix) = (names(repo, base)?, base.and_then(|base| base.split_once('/')));
    let named = prefix.map(|(remote, _)| remote).filter(|remote| remotes.contains(remote));
    let Some(remote) = named.or(remotes.first().copied()) else { return Ok(()) };
    // It runs in the checkout, because a remote's path may be relative to that.
    let git = repo.operation.git_from(&repo.checkout, &["fetch", "--quiet", "--no-auto-gc"]);
    let git = git.args(["--no-write-fetch-head", "--no-recurse-submodules", "--", remote]);
    let fetched = git.without_prompts().env("GIT_DIR", &repo.common_dir).time_limit(limit).run();
    let last_try = repo.lock_file(LAST_TRY)?;
    last_try.set_modified(SystemTime::now()).context("write", &repo.own_path(LAST_TRY))?;
    fetched
}
