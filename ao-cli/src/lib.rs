//! The ao command: supervise coding agents in git worktrees and tmux.
