//! Finding a host's token.

use std::{process::Stdio, sync::Arc, time::Duration};

use ao_core::{Environment, Result, settings::ForgeKind};
use reqwest::header::HeaderValue;
use tokio::{process::Command, time::timeout};

use crate::{cache::Cache, errors::failed, host::Host};

/// A locked keyring can keep `gh` waiting for ever.
const GH_TIME_LIMIT: Duration = Duration::from_secs(15);
const GH_ANSWER_LIFETIME: Duration = Duration::from_secs(300);

/// A token, and where it was found. It has no `Debug`, so that it cannot be logged by accident.
#[derive(Clone)]
pub(crate) struct Token {
    secret: String,
    pub(crate) origin: String,
}

impl Token {
    fn new(secret: &str, origin: &str) -> Option<Self> {
        let secret = secret.trim();
        (!secret.is_empty()).then(|| Self { secret: secret.into(), origin: origin.into() })
    }

    pub(crate) fn header(&self) -> Result<HeaderValue> {
        let mut value = HeaderValue::try_from(format!("Bearer {}", self.secret)).map_err(|_| {
            failed(format!("{} does not hold a token", self.origin))
                .hint("a token is one line of plain text")
        })?;
        value.set_sensitive(true);
        Ok(value)
    }

    /// Some servers quote the token in their errors.
    pub(crate) fn hide_in(&self, text: &str) -> String {
        text.replace(&self.secret, "***")
    }
}

/// The places where one host's token may be.
pub(crate) struct TokenSource {
    env: Arc<Environment>,
    address: String,
    variables: Vec<String>,
    asks_gh: bool,
    from_gh: Cache<(), Token>,
}

impl TokenSource {
    /// `owns_shared` says whether the variables that name no server are meant for this one.
    pub(crate) fn new(env: Arc<Environment>, host: &Host, owns_shared: bool) -> Self {
        let variables = match (&host.token_env, host.kind) {
            (Some(variable), _) => vec![variable.as_str()],
            _ if host.is_github_cloud() => vec!["GH_TOKEN", "GITHUB_TOKEN"],
            _ if !owns_shared => vec![],
            (None, ForgeKind::GitHub) => vec!["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"],
            (None, ForgeKind::Gitea) => vec!["GITEA_TOKEN", "FORGEJO_TOKEN"],
            (None, _) => Vec::new(),
        };
        Self {
            env,
            address: host.address(),
            variables: variables.into_iter().map(String::from).collect(),
            asks_gh: host.kind == ForgeKind::GitHub && host.token_env.is_none(),
            from_gh: Cache::new(GH_ANSWER_LIFETIME),
        }
    }

    pub(crate) async fn find(&self) -> Result<Token> {
        let set = self.variables.iter().find_map(|name| Token::new(self.env.get(name)?, name));
        if let Some(token) = set.or_else(|| self.from_gh.get(&())) {
            return Ok(token);
        }
        let token = self.ask_gh().await.ok_or_else(|| {
            failed(format!("there is no token for {}", self.address)).hint(self.advice())
        })?;
        self.from_gh.put((), token.clone());
        Ok(token)
    }

    /// Makes the next search ask `gh` again. Call it when the host has refused the token.
    pub(crate) fn forget(&self) {
        self.from_gh.forget(|(), _| true);
    }

    pub(crate) fn advice(&self) -> String {
        let set = match self.variables.first() {
            Some(variable) => format!("set {variable} to a valid token and restart the daemon"),
            None => "give this host a token_env of its own under [forges]".to_owned(),
        };
        if self.asks_gh {
            format!("run `gh auth login --hostname {}`, or {set}", self.address)
        } else {
            set
        }
    }

    async fn ask_gh(&self) -> Option<Token> {
        // Without a PATH, `Command` would search a default one, which the caller did not choose.
        self.env.get("PATH").filter(|_| self.asks_gh)?;
        let mut gh = Command::new("gh");
        gh.args(["auth", "token", "--hostname", &self.address])
            .env_clear()
            .envs(self.env.iter())
            // `gh` would return these for any server.
            .env_remove("GH_ENTERPRISE_TOKEN")
            .env_remove("GITHUB_ENTERPRISE_TOKEN")
            .current_dir("/")
            .stdin(Stdio::null())
            .kill_on_drop(true);
        let output = timeout(GH_TIME_LIMIT, gh.output()).await.ok()?.ok()?;
        let secret = str::from_utf8(&output.stdout).ok().filter(|_| output.status.success())?;
        Token::new(secret, "`gh auth token`")
    }
}
