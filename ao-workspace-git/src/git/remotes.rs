//! A repo's remotes and its default branch, as they are known without asking a remote.

use ao_core::Result;

use super::{ids::*, repository::Repository};
use crate::disk;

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
