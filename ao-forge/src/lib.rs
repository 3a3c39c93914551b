//! Follows the pull requests of ao's sessions on GitHub and Gitea.
