//! The hosts that the user has named, and where their APIs are.

use std::fmt;

use ao_core::{Error, ErrorCode, Result, settings::ForgeKind};
use reqwest::Url;

use crate::remote_url::{RemoteUrl, authority, hostname, is_loopback};

/// A host that may be sent a token. If its URL is invalid, the calls that need it say so.
#[derive(Clone, PartialEq, Eq)]
pub struct Host {
    pub(crate) name: String,
    pub(crate) kind: ForgeKind,
    url: Option<String>,
    pub(crate) token_env: Option<String>,
}

impl Host {
    /// The host as remotes spell it, with its port if http(s) remotes use an unusual one.
    pub fn new(name: impl Into<String>, kind: ForgeKind) -> Self {
        Self { name: name.into().to_ascii_lowercase(), kind, url: None, token_env: None }
    }

    /// Sets its web root, which is `https://NAME` otherwise. Plain http is for loopback only.
    #[must_use]
    pub fn url(mut self, url: impl Into<String>) -> Self {
        self.url = Some(url.into());
        self
    }

    /// Names the one variable that holds its token.
    #[must_use]
    pub fn token_env(mut self, variable: impl Into<String>) -> Self {
        self.token_env = Some(variable.into());
        self
    }

    pub(crate) fn root(&self) -> Result<Url> {
        let invalid = |fault: &str| {
            Error::new(ErrorCode::InvalidSettings, format!("the url of {} {fault}", self.name))
                .hint(format!("under [forges.{:?}], set url to an https:// address", self.name))
        };
        let text = self.url.clone().unwrap_or_else(|| format!("https://{}", self.name));
        let url = Url::parse(&text).map_err(|_| invalid("is not a URL"))?;
        if !url.username().is_empty() || url.password().is_some() || url.query().is_some() {
            return Err(invalid("holds credentials or a query"));
        }
        match url.scheme() {
            "https" => Ok(url),
            "http" if is_loopback(&url) => Ok(url),
            _ => Err(invalid("is not https, so the token would travel in the clear")),
        }
    }

    /// The host and port of its web root. Several names, such as ssh aliases, may share one
    /// address.
    pub(crate) fn address(&self) -> String {
        self.root().map_or_else(|_| self.name.clone(), |root| authority(&root))
    }

    pub(crate) fn is_github_cloud(&self) -> bool {
        self.kind == ForgeKind::GitHub && (is_cloud(&self.name) || is_cloud(&self.address()))
    }

    /// Whether an ssh remote, which has no web port, may mean this host.
    pub(crate) fn shares_machine_with(&self, remote: &RemoteUrl) -> bool {
        !remote.is_web
            && (self.name.rsplit_once(':').is_some_and(|(machine, _)| machine == remote.host)
                || self.root().is_ok_and(|root| hostname(&root) == remote.host))
    }
}

impl fmt::Debug for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Host")
            .field("name", &self.name)
            .field("kind", &self.kind)
            .field("address", &self.address())
            .finish_non_exhaustive()
    }
}

/// Whether GitHub itself runs the host.
pub(crate) fn is_cloud(host: &str) -> bool {
    host == "github.com" || host.ends_with(".ghe.com")
}
