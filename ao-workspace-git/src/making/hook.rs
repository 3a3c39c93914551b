//! Running the project's post-checkout hook, as `git worktree add` does.

use ao_core::{Result, text::one_line};
use rustix::fs::{Access, access};

use crate::{git::*, ownership::Folder};

/// Does `work`, and returns the setting `core.hooksPath`. git is asked for that meanwhile, to save time.
pub(super) fn find_during(
    repo: &Repository,
    work: impl FnOnce() -> Result<()>,
) -> Result<Option<String>> {
    let git = repo.ask_for_hooks_path();
    let asked = std::thread::spawn(|| git.optional());
    work()?;
    asked.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Returns a warning if the hook fails. git keeps the checkout then too.
pub(super) fn run(folder: &Folder<'_>, hooks_path: Option<String>) -> Result<Option<String>> {
    let hook = folder.repo.hooks_folder(hooks_path).join("post-checkout");
    let head = access(&hook, Access::EXEC_OK).map_or(Ok(None), |()| folder.session.head())?;
    let Some(head) = head else { return Ok(None) };
    // The shell also runs a script that names no interpreter.
    let shell = folder.repo.operation.program("/bin/sh", folder.path);
    let shell = shell.args(["-c", r#""$0" "$@" 2>&1"#]).args([&hook]);
    let output = shell.args([&"0".repeat(head.len()), &*head, "1"]).output()?;
    let printed = folder.repo.operation.env.redact(&text(&output.stdout));
    let last_line =
        printed.trim_end().lines().last().map(|line| format!(": {}", one_line(line, 200)));
    let warning = || {
        format!(
            "the post-checkout hook failed ({}){}",
            output.status,
            last_line.unwrap_or_default()
        )
    };
    Ok((!output.status.success()).then(warning))
}
