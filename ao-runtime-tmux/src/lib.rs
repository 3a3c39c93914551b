//! Runs ao's agents in tmux, and ends their process trees.
