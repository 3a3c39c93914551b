//! Gives ao's sessions git worktrees, and saves and restores their work.
//!
//! [`Git`] is the [`Workspace`](ao_core::ports::Workspace) that a supervisor is built with.
//! It needs git 2.38 or later.
//!
//! ```no_run
//! # async fn example() -> ao_core::Result<()> {
//! use ao_core::ports::Workspace;
//!
//! let git = ao_workspace_git::Git::new("/var/lib/ao");
//! let repo = git.open("/srv/app".as_ref()).await?;
//! let origin = git.plan(&repo, &Default::default()).await?;
//! println!("a session would start from {} at {}", origin.base, origin.commit);
//! # Ok(()) }
//! ```
//!
//! Work is saved as the commit `refs/ao/<session>/<generation>`. Its tree is the worktree's files
//! and its first parent is HEAD, so `git show` and `git diff` can read it. Its last parent holds
//! the index, any merge or rebase in progress, file modes and empty folders.
//!
//! What a commit cannot give back exactly is *kept*, which means moved to the session's own folder:
//! nested repos, submodules, untracked files over 16 MiB, and files whose bytes git would convert.
//! Ignored files are kept too, and never enter a commit. Only caches are deleted.
//!
//! git2 reads refs, commits and the commit graph. The git program does everything else.

// From the bottom up, each using only those before it: disk, git, trash, included_files, submodules, session, ownership,
// merging, watching, saving, making, mirror, workspace, mirror_calls.
mod disk;
mod git;
mod included_files;
mod making;
mod merging;
#[doc(hidden)]
pub mod mirror;
mod mirror_calls;
mod ownership;
mod saving;
mod session;
mod submodules;
mod trash;
mod watching;
mod workspace;

pub use workspace::Git;
