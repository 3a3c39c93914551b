//! Gives ao's sessions git worktrees, and saves and restores their work.
