//! Running the project's post-checkout hook, as `git worktree add` does.

use ao_core::Result;
use rustix::fs::{Access, access};

use crate::{git::*, ownership::Folder};

pub(super) fn run_post_checkout(folder: &Folder<'_>) -> Result<()> {
    let repo = folder.repo;
    let hook = match repo.setting("core.hookspath")? {
        Some(_) => {
            repo.checkout.join(repo.git(&["config", "--type=path", "core.hooksPath"]).text()?)
        }
        None => repo.common_dir.join("hooks"),
    };
    let hook = hook.join("post-checkout");
    let head = access(&hook, Access::EXEC_OK).map_or(Ok(None), |()| folder.session.head())?;
    let Some(head) = head else { return Ok(()) };
    // The shell also runs a script that names no interpreter.
    let shell = repo.operation.program("/bin/sh", folder.path).args(["-c", r#""$0" "$@" 2>&1"#]);
    let output = shell.args([&hook]).args([&"0".repeat(head.len()), &*head, "1"]).output()?;
    if output.status.success() {
        return Ok(());
    }
    Err(failed(format!("the post-checkout hook failed ({})", output.status))
        .hint(format!("mend {}, then try again", hook.display()))
        .detail(text(&output.stdout).trim_end()))
}
