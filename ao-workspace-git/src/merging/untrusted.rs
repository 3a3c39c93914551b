//! Keeping git from running a file of a sandbox's work while that is merged and landed.
//!
//! A filter or a merge driver is the user's own setting, but its command may name a file of the
//! checkout, and the work may have changed that file.

use std::path::Path;

use ao_core::{Environment, Error, ErrorCode, Result};

use crate::git::*;

/// The filters that are known to run nothing of a checkout.
pub(super) const KNOWN_FILTERS: [&str; 2] = ["lfs", "git-crypt"];

/// What takes the place of each setting that names a command. A merge that needs a driver conflicts,
/// and so goes back to the agent, which has the driver.
const OVERRIDES: [(&str, &str, &str); 7] = [
    ("filter.", ".clean", ""),
    ("filter.", ".smudge", ""),
    ("filter.", ".process", ""),
    ("filter.", ".required", "false"),
    ("merge.", ".driver", "false"),
    ("diff.", ".textconv", "cat"),
    ("diff.", ".command", "true"),
];

/// The settings of the repo and of each of its worktrees, which may include other files.
fn settings(repo: &Repository, git_dirs: &[&Path]) -> Result<Vec<(String, String)>> {
    let mut all = Vec::new();
    for git_dir in git_dirs {
        let listed = repo.operation.git(git_dir, &["config", "--list", "-z"]).bytes()?;
        all.extend(records(&listed).map(text).map(|it| {
            let (key, value) = it.split_once('\n').unwrap_or((&it, ""));
            (key.to_owned(), value.to_owned())
        }));
    }
    Ok(all)
}

/// Whether `key` names a command that is to be turned off, and what it is set to instead.
pub(super) fn override_of(key: &str, spared: &[&str]) -> Option<&'static str> {
    OVERRIDES.iter().find_map(|(section, last, value)| {
        let name = key.strip_prefix(section)?.strip_suffix(last)?;
        (!(*section == "filter." && spared.contains(&name))).then_some(*value)
    })
}

/// The repo, with a git that runs none of the commands which are set for `git_dir`, but the `spared` filters.
pub(super) fn without_commands(
    repo: &Repository,
    git_dir: &Path,
    spared: &[&str],
) -> Result<Repository> {
    let mut env = Environment::clone(&repo.operation.env);
    let mut count: usize = env.get("GIT_CONFIG_COUNT").and_then(|it| it.parse().ok()).unwrap_or(0);
    for (key, _) in settings(repo, &[&repo.common_dir, git_dir])? {
        if let Some(value) = override_of(&key, spared) {
            env.extend([
                (format!("GIT_CONFIG_KEY_{count}"), &*key),
                (format!("GIT_CONFIG_VALUE_{count}"), value),
            ]);
            count += 1;
        }
    }
    env.set("GIT_CONFIG_COUNT", count.to_string());
    Ok(repo.with_operation(Operation { env: env.into(), ..repo.operation.clone() }))
}

/// Fails if the checkout of a file that differs between the two commits needs a filter that is turned off.
pub(super) fn require_no_filter(
    repo: &Repository,
    git_dir: &Path,
    [from, to]: [&CommitId; 2],
) -> Result<()> {
    let mut filters = settings(repo, &[git_dir])?;
    filters.retain(|(key, value)| {
        let writes_files = key.ends_with(".smudge") || key.ends_with(".process");
        writes_files
            && override_of(key, &KNOWN_FILTERS).is_some()
            && !["", "cat"].contains(&value.as_str())
    });
    if filters.is_empty() {
        return Ok(());
    }
    let scratch = Scratch::new(repo)?;
    scratch.git(&["read-tree", to]).run()?;
    let changed =
        repo.git(&["diff-tree", "-r", "-z", "--name-only", "--diff-filter=d", from, to]).bytes()?;
    let found = scratch
        .git(&["check-attr", "--cached", "-z", "--stdin", "filter"])
        .input(changed)
        .bytes()?;
    for [path, _, name] in records(&found).map(text).collect::<Vec<_>>().as_chunks().0 {
        if filters.iter().any(|(key, _)| key.starts_with(&format!("filter.{name}."))) {
            let message =
                format!("{path} needs the filter {name}, which would run outside the sandbox");
            return Err(Error::new(ErrorCode::MergeRefused, message)
                .hint("read the work, then merge its branch with git"));
        }
    }
    Ok(())
}
