//! Running the project's post-checkout hook, as `git worktree add` does.

use std::path::{Path, PathBuf};

use ao_core::Result;
use rustix::fs::{Access, access};

use crate::{git::*, ownership::Folder};

/// Does `work`, and returns the hook's path. git is asked for that meanwhile, to save time.
pub(super) fn find_during(repo: &Repository, work: impl FnOnce() -> Result<()>) -> Result<PathBuf> {
    let git = repo.ask_for_hooks_path();
    let asked = std::thread::spawn(|| git.optional());
    work()?;
    let setting = asked.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
    Ok(repo.hooks_folder(setting).join("post-checkout"))
}

pub(super) fn run(folder: &Folder<'_>, hook: &Path) -> Result<()> {
    let head = access(hook, Access::EXEC_OK).map_or(Ok(None), |()| folder.session.head())?;
    let Some(head) = head else { return Ok(()) };
    // The shell also runs a script that names no interpreter.
    let shell = folder.repo.operation.program("/bin/sh", folder.path);
    let shell = shell.args(["-c", r#""$0" "$@" 2>&1"#]).args([hook]);
    let output = shell.args([&"0".repeat(head.len()), &*head, "1"]).output()?;
    if output.status.success() {
        return Ok(());
    }
    Err(failed(format!("the post-checkout hook failed ({})", output.status))
        .hint(format!("mend {}, then try again", hook.display()))
        .detail(text(&output.stdout).trim_end()))
}
