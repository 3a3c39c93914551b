//! Follows the pull requests of `ao`'s sessions on GitHub (github.com, `*.ghe.com`, Enterprise
//! Server 3.15 or later) and on Gitea or Forgejo.
//!
//! [`Forges`] is the [`Forge`](ao_core::ports::Forge) port. It reads a remote's URL, picks the host
//! that the URL names, and asks that host's API.
//!
//! ```
//! use ao_core::Environment;
//! use ao_forge::{Forges, Host, ForgeKind};
//!
//! let forges = Forges::new(Environment::inherited(std::env::vars_os()))
//!     .host(Host::new("git.example.com", ForgeKind::Gitea).token_env("MY_TOKEN"));
//! ```
//!
//! # Tokens
//!
//! | host | looked for, in order |
//! |---|---|
//! | with [`Host::token_env`] | that variable only |
//! | github.com, `*.ghe.com` | `GH_TOKEN`, `GITHUB_TOKEN`, `gh auth token` |
//! | Enterprise Server | `GH_ENTERPRISE_TOKEN`, `GITHUB_ENTERPRISE_TOKEN`, `gh auth token` |
//! | Gitea, Forgejo | `GITEA_TOKEN`, `FORGEJO_TOKEN` |
//!
//! The variables in the last two rows do not say which server they are for. So they are used only
//! for `GH_HOST`, or for a host that is the only one of its kind without a `token_env`. No request
//! goes to a host just because a remote names it.
//!
//! # Requests
//!
//! Requests to one host go one at a time, each limited to 30 seconds and 32 MiB. A list is read to
//! its end, or the call fails. While a host limits the rate, calls fail without a request.
//!
//! On GitHub, one GraphQL query covers 25 sessions. Gitea has no batches, so there each open pull
//! request takes two requests. On both, comments and logs are fetched only when they change.

/// A struct literal for the port's types, which are `non_exhaustive`. Other fields get their
/// defaults.
macro_rules! build {
    ($type:ty { $($field:ident: $value:expr),* $(,)? }) => {{
        let mut built = <$type>::default();
        $(built.$field = $value;)*
        built
    }};
}

mod backend;
mod cache;
mod checks;
mod connection;
mod errors;
mod forges;
mod gitea;
mod github;
mod host;
mod job_logs;
mod remote_url;
#[cfg(feature = "testkit")]
#[doc(hidden)]
pub mod testkit;
mod token;

pub use ao_core::settings::ForgeKind;
pub use forges::Forges;
pub use host::Host;
