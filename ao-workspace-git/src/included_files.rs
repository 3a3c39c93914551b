//! Copying ignored files from the project's checkout: those that `.worktreeinclude` asks for, the
//! agent's own, and git's hooks.

use std::{
    collections::BTreeSet,
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use ao_core::Result;

use crate::{
    disk::{self, IoContext},
    git::*,
};

/// The patterns as git can read them: decoded if there is a byte order mark, with LF line ends.
fn read_patterns(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = fs::read(path).context("read", path)?;
    if let Some((encoding, _)) = encoding_rs::Encoding::for_bom(&bytes) {
        bytes = encoding.decode(&bytes).0.into_owned().into();
    }
    if bytes.contains(&0) {
        let message = format!("{} holds NUL bytes, so its patterns cannot be read", path.display());
        return Err(failed(message).hint("save it as UTF-8, then try again"));
    }
    Ok(bytes.into_iter().map(|byte| if byte == b'\r' { b'\n' } else { byte }).collect())
}

/// `local` names files or folders of the agent's, and `hooks_path` is git's setting. Nothing in the
/// worktree is replaced.
pub(crate) fn copy(
    repo: &Repository,
    worktree: &Path,
    local: &[PathBuf],
    hooks_path: Option<&str>,
) -> Result<()> {
    copy_found(repo, worktree, find(repo, worktree, local, hooks_path)?)
}

/// The same for the agent's own files alone.
pub(crate) fn copy_agents_own(repo: &Repository, worktree: &Path, local: &[PathBuf]) -> Result<()> {
    copy_found(repo, worktree, [BTreeSet::new(), ignored_among(repo, worktree, local.iter())?])
}

fn copy_found(
    repo: &Repository,
    worktree: &Path,
    [asked_for, mut unasked]: [BTreeSet<RepoPath>; 2],
) -> Result<()> {
    unasked.retain(|path| !asked_for.contains(path) && disk::is_free(worktree, path.path()));
    let all: BTreeSet<_> = asked_for.iter().chain(&unasked).collect();
    // Links go last, since where each points depends on what the worktree then has.
    let (links, files): (Vec<_>, Vec<_>) =
        all.iter().partition(|path| path.under(&repo.checkout).is_symlink());
    for path in
        files.into_iter().chain(links).filter(|it: &&RepoPath| disk::is_free(worktree, it.path()))
    {
        repo.operation.check_cancelled()?;
        let (from, to) = (path.under(&repo.checkout), path.under(worktree));
        disk::make_parent(&to)?;
        let has =
            |inner: &Path| all.contains(&RepoPath::new(inner)) || worktree.join(inner).exists();
        match fs::read_link(&from) {
            Ok(target) => symlink(retarget(&repo.checkout, worktree, &from, target, has), &to)
                .context("make", &to)?,
            Err(_) if fs::copy(&from, &to).optional("copy", &from)?.is_some() => {
                move_venv_file(&repo.checkout, worktree, path)?
            }
            Err(_) => {}
        }
    }
    // The session's branch may not ignore one of these yet, and its agent would then commit it.
    if let Some(entry) = disk::git_dir_of(worktree).filter(|_| !unasked.is_empty()) {
        let ignored = check_ignore(repo.operation.git_in(&entry, worktree, &[]), &unasked)?;
        unasked
            .difference(&ignored)
            .try_for_each(|path| disk::delete_file(&path.under(worktree)))?;
    }
    Ok(())
}

/// The files that `.worktreeinclude` asks for, and the others that `worktree` may lack.
pub(crate) fn find(
    repo: &Repository,
    worktree: &Path,
    local: &[PathBuf],
    hooks_path: Option<&str>,
) -> Result<[BTreeSet<RepoPath>; 2]> {
    let hooks = hooks_path
        .map(|path| disk::normalised(path.as_ref()))
        .filter(|it| it.is_relative() && !it.starts_with(".."));
    Ok([asked_for(repo)?, ignored_among(repo, worktree, local.iter().chain(&hooks))?])
}

fn git(repo: &Repository, args: &[&str]) -> Command {
    repo.operation.git_in(&repo.checkout_git_dir(), &repo.checkout, args)
}

/// The ignored files that match `.worktreeinclude`.
fn asked_for(repo: &Repository) -> Result<BTreeSet<RepoPath>> {
    let patterns = repo.checkout.join(".worktreeinclude");
    if !patterns.is_file() {
        return Ok(BTreeSet::new());
    }
    let scratch = Scratch::new(repo)?;
    disk::write(&scratch.path("patterns"), read_patterns(&patterns)?)?;
    let list = git(repo, &["ls-files", "-z", "--others", "--ignored", "--exclude-from"]);
    check_ignore(git(repo, &[]), &files(repo, &list.args([scratch.path("patterns")]).bytes()?)?)
}

/// The ignored files at or below `names`. git is not asked if the worktree can lack none.
fn ignored_among<'a>(
    repo: &Repository,
    worktree: &Path,
    names: impl Iterator<Item = &'a PathBuf>,
) -> Result<BTreeSet<RepoPath>> {
    // git sees a link, and nothing beyond it.
    let seen = |name: &'a PathBuf| {
        name.ancestors().filter(|it| repo.checkout.join(it).is_symlink()).last().unwrap_or(name)
    };
    let may_lack = |name: &&Path| {
        name.file_name().is_some()
            && repo.checkout.join(name).exists()
            && !worktree.join(name).is_file()
    };
    let names: Vec<_> = names.map(seen).filter(may_lack).collect();
    if names.is_empty() || repo.checkout == repo.common_dir {
        return Ok(BTreeSet::new());
    }
    let list = [
        "--literal-pathspecs",
        "ls-files",
        "-z",
        "--others",
        "--ignored",
        "--exclude-standard",
        "--",
    ];
    files(repo, &git(repo, &list).args(names).bytes()?)
}

/// The paths that git has listed, less nested repos and the data folder, which holds other sessions' files.
fn files(repo: &Repository, listed: &[u8]) -> Result<BTreeSet<RepoPath>> {
    let home = repo.operation.home.canonicalize().context("find", &repo.operation.home)?;
    let inner_home = home.strip_prefix(&repo.checkout).ok();
    let is_in_home = |path: &RepoPath| inner_home.is_some_and(|it| path.path().starts_with(it));
    Ok(split_paths(listed).filter(|path| !path.0.ends_with(b"/") && !is_in_home(path)).collect())
}

fn check_ignore(git: Command, paths: &BTreeSet<RepoPath>) -> Result<BTreeSet<RepoPath>> {
    // Without `./`, a name that starts with `:` would be read as a pathspec.
    let paths: Vec<_> = paths.iter().map(|path| RepoPath::new(".").join(path.path())).collect();
    let ignored =
        git.args(["check-ignore", "-z", "--stdin"]).input(join_paths(&paths)).accept(&[0, 1])?;
    Ok(split_paths(&ignored.stdout)
        .map(|path| RepoPath::new(disk::normalised(path.path())))
        .collect())
}

/// Where the copy of the link `from` is to point: at the worktree's own file if it `has` one, and
/// otherwise at what the original does.
fn retarget(
    checkout: &Path,
    worktree: &Path,
    from: &Path,
    target: PathBuf,
    has: impl Fn(&Path) -> bool,
) -> PathBuf {
    let original = from.with_file_name(&target);
    match disk::normalised(&original).strip_prefix(checkout) {
        Ok(inner) if has(inner) => worktree.join(inner),
        _ => original,
    }
}

/// The scripts of a Python virtual environment, and its editable installs, hold the checkout's path.
fn move_venv_file(checkout: &Path, worktree: &Path, path: &RepoPath) -> Result<()> {
    let (file, name) =
        (path.under(worktree), path.path().file_name().unwrap_or_default().to_string_lossy());
    let holds_paths = name.starts_with("__editable__")
        || name.ends_with(".pth")
        || name.ends_with(".egg-link")
        || path.path().parent().is_some_and(|folder| folder.ends_with("bin"));
    if holds_paths
        && path.path().ancestors().any(|folder| checkout.join(folder).join("pyvenv.cfg").is_file())
        && let Ok(text) = fs::read_to_string(&file)
    {
        let (old, new) = (checkout.to_string_lossy(), worktree.to_string_lossy());
        let mut parts = text.split(&*old);
        let first = parts.next().unwrap_or_default().to_owned();
        let goes_on =
            |rest: &str| rest.starts_with(|c: char| c.is_alphanumeric() || "._-".contains(c));
        disk::write(
            &file,
            parts.fold(first, |whole, rest| whole + if goes_on(rest) { &old } else { &new } + rest),
        )?;
    }
    Ok(())
}
