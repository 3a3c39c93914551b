//! A repo's remotes, and fetching from them.

use std::{
    fs,
    time::{Duration, SystemTime},
};

use ao_core::Result;

use crate::{disk::IoContext, git::repository::Project};

/// A spawn does without a fetch for this long after one was tried.
const FRESH_FOR: Duration = Duration::from_secs(300);
/// How long a spawn waits for its fetch.
pub(crate) const SHORT_WAIT: Duration = Duration::from_secs(5);
/// How long a fetch that nobody is waiting for may take.
pub(crate) const LONG_WAIT: Duration = Duration::from_secs(60);
/// The file whose time is that of the last try.
const LAST_TRY: &str = "fetch";

impl Project<'_> {
    /// The remotes' names, the one that `branch` follows first, then `origin`.
    pub(crate) fn remotes(&self, branch: Option<&str>) -> Result<Vec<&str>> {
        let followed = self.setting(&format!("branch.{}.remote", branch.unwrap_or_default()))?;
        let keys = self.config()?.iter().map(|(key, _)| key);
        let mut names: Vec<_> =
            keys.filter_map(|key| key.strip_prefix("remote.")?.strip_suffix(".url")).collect();
        names.sort_by_key(|&name| (Some(name) != followed, name != "origin", name));
        names.dedup();
        Ok(names)
    }

    /// The main remote's default branch, else the one that the project's own checkout is on.
    pub(crate) fn default_branch(&self) -> Result<Option<String>> {
        let own = self.store.follow("HEAD")?;
        let own = own.and_then(|head| head.strip_prefix("refs/heads/").map(str::to_owned));
        Ok(self.at_remote_default()?.or(own))
    }

    pub(crate) fn at_remote_default(&self) -> Result<Option<String>> {
        let Some(remote) = self.remotes(None)?.into_iter().next() else { return Ok(None) };
        let folder = format!("refs/remotes/{remote}/");
        Ok(match self.store.follow(&format!("{folder}HEAD"))? {
            Some(head) if self.store.target(&head)?.is_some() => {
                head.strip_prefix(&folder).map(str::to_owned)
            }
            _ => None,
        })
    }

    pub(crate) fn remote_urls(&self) -> Result<Vec<String>> {
        let mut remotes = self.remotes(None)?;
        let pushed_to = self.setting("remote.pushdefault")?;
        remotes.sort_by_key(|&remote| Some(remote) != pushed_to);
        let mut urls = Vec::new();
        for remote in remotes {
            for key in ["pushurl", "url"] {
                if let Some(url) = self.setting(&format!("remote.{remote}.{key}"))? {
                    let url = self.spelt_out(url)?;
                    if !urls.contains(&url) {
                        urls.push(url);
                    }
                }
            }
        }
        Ok(urls)
    }

    /// `url` after the longest `insteadOf` rule that fits.
    fn spelt_out(&self, url: &str) -> Result<String> {
        let rules = self.config()?.iter().filter_map(|(key, short)| {
            let long = key.strip_prefix("url.")?.strip_suffix(".insteadof")?;
            Some((long, url.strip_prefix(short.as_str())?))
        });
        let (long, rest) = rules.min_by_key(|(_, rest)| rest.len()).unwrap_or(("", url));
        Ok(format!("{long}{rest}"))
    }

    /// Fetches unless that was tried lately. Spawns that come together share one fetch.
    pub(crate) fn fetch_if_old(&self, base: Option<&str>) -> Result<()> {
        if self.remotes(base)?.is_empty() || self.fetched_lately() {
            return Ok(());
        }
        let _turn = self.lock_file("spawn-fetch")?;
        if self.fetched_lately() { Ok(()) } else { self.fetch(base, SHORT_WAIT) }
    }

    fn fetched_lately(&self) -> bool {
        [self.own_path(LAST_TRY), self.repo.common_dir.join("FETCH_HEAD")].iter().any(|path| {
            let time = fs::metadata(path).and_then(|found| found.modified());
            time.is_ok_and(|time| time.elapsed().is_ok_and(|age| age < FRESH_FOR))
        })
    }

    pub(crate) fn fetch(&self, base: Option<&str>, limit: Duration) -> Result<()> {
        let remotes = self.remotes(base)?;
        let named = remotes.iter().find(|remote| {
            base.and_then(|base| base.split_once('/')).is_some_and(|(first, _)| first == **remote)
        });
        let Some(remote) = named.or(remotes.first()) else { return Ok(()) };
        let options = ["--no-write-fetch-head", "--no-auto-gc", "--no-recurse-submodules"];
        // From the checkout, because a remote's path may be relative to it.
        let fetched = (self.job.git_from(&self.repo.checkout, &["fetch", "--quiet"]))
            .args(options)
            .args(["--", remote])
            .env("GIT_DIR", &self.repo.common_dir)
            .env("GIT_ASKPASS", "")
            .env("SSH_ASKPASS", "false")
            .env("SSH_ASKPASS_REQUIRE", "force")
            .env("GCM_INTERACTIVE", "never")
            .within(limit)
            .bytes();
        let last_try = self.lock_file(LAST_TRY)?;
        last_try.set_modified(SystemTime::now()).context("write", &self.own_path(LAST_TRY))?;
        fetched.map(drop)
    }
}
