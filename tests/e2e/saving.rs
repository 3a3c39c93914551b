//! Saving and removing worktrees under stress.
