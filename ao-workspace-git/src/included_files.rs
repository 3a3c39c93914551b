//! Copying the ignored files that `.worktreeinclude` asks for from the project's checkout.

use std::{fs, path::Path};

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

/// Never replaces anything in the worktree.
pub(crate) fn copy(repo: &Repository, worktree: &Path) -> Result<()> {
    let Repository { operation, checkout, common_dir, .. } = repo;
    let patterns = checkout.join(".worktreeinclude");
    if !patterns.is_file() {
        return Ok(());
    }
    let scratch = Scratch::new(repo)?;
    disk::write(&scratch.path("patterns"), read_patterns(&patterns)?)?;
    let git = |args| operation.git_in(common_dir, checkout, args);
    let list = git(&["ls-files", "-z", "--others", "--ignored", "--exclude-from"]);
    let mut paths: Vec<_> = split_paths(&list.args([scratch.path("patterns")]).bytes()?).collect();
    // A data folder inside the checkout holds other sessions' kept files.
    let home = operation.home.canonicalize().context("find", &operation.home)?;
    paths.retain(|path| !path.0.ends_with(b"/") && !path.under(checkout).starts_with(&home));
    // Without `./`, a name that starts with `:` would be read as a pathspec.
    let paths: Vec<_> = paths.iter().map(|path| RepoPath::new(".").join(path.path())).collect();
    let ignored =
        git(&["check-ignore", "-z", "--stdin"]).input(join_paths(&paths)).accept(&[0, 1])?;
    for path in split_paths(&ignored.stdout).filter(|it| disk::is_free(worktree, it.path())) {
        operation.check_cancelled()?;
        let (from, to) = (path.under(checkout), path.under(worktree));
        disk::make_parent(&to)?;
        match fs::read_link(&from) {
            Ok(target) => std::os::unix::fs::symlink(target, &to).optional("copy", &from)?,
            Err(_) => fs::copy(&from, &to).map(drop).optional("copy", &from)?,
        };
    }
    Ok(())
}
