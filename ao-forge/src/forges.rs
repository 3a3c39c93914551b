//! The port: picks the host for each call.

use std::{
    collections::HashMap,
    fmt,
    sync::{Arc, Mutex},
    time::Duration,
};

use ao_core::{
    Environment, Error, ErrorCode, Result,
    ports::{
        Forge, ForgeRepo, Issue, Located, MergeMethod, Observation, PullRequest, PullState,
        Watchlist,
    },
    settings::Settings,
};
use async_trait::async_trait;

use crate::{
    ForgeKind, Host,
    cache::{Cache, lock},
    connection::Connection,
    gitea::Gitea,
    github::GitHub,
    host::is_cloud,
    remote::Remote,
    token::Tokens,
};

/// How long a name is taken to mean the same repo, unless an observation says more.
const NAME_LIFETIME: Duration = Duration::from_secs(75);
/// The same for a repo that is being observed, since each observation would show a rename. It is
/// longer than the pause between the polls of a hundred repos.
const OBSERVED_NAME_LIFETIME: Duration = Duration::from_secs(900);

/// What each kind of forge does, for one host. Repos are found by id, never by their stored name.
#[async_trait]
pub(crate) trait Api: Send + Sync {
    async fn locate(&self, name: &str) -> Result<Located>;

    /// Also says what the repo is called now.
    async fn observe(&self, repo: &ForgeRepo, list: &Watchlist) -> Result<(Located, Observation)>;

    async fn pull_request(&self, repo: &ForgeRepo, number: u64) -> Result<Option<PullRequest>>;

    async fn issue(&self, repo: &ForgeRepo, number: u64) -> Result<Option<Issue>>;

    /// `pull` is open and has just been read, so its repo has the right name.
    async fn merge(&self, pull: &PullRequest, method: MergeMethod) -> Result<()>;
}

/// Every forge that the user has: github.com, `*.ghe.com`, `GH_HOST` and those added with
/// [`host`](Self::host).
pub struct Forges {
    env: Arc<Environment>,
    hosts: Vec<Host>,
    /// By address.
    apis: Mutex<HashMap<String, Arc<dyn Api>>>,
    /// By address and `owner/name` in lower case.
    names: Cache<(String, String), Located>,
    observed_names: Cache<(String, String), Located>,
}

impl Forges {
    /// Tokens, `GH_HOST`, `HTTPS_PROXY` and `NO_PROXY` are read from `env`, and `gh` runs in it.
    /// Nothing is read or sent until a call needs it.
    pub fn new(env: Environment) -> Self {
        let gh_host = env.get("GH_HOST").filter(|name| !name.is_empty());
        let hosts = gh_host.map(|name| Host::new(name, ForgeKind::GitHub)).into_iter().collect();
        Self {
            env: Arc::new(env),
            hosts,
            apis: Mutex::default(),
            names: Cache::new(NAME_LIFETIME),
            observed_names: Cache::new(OBSERVED_NAME_LIFETIME),
        }
    }

    /// Adds a host, in place of any other of that name.
    #[must_use]
    pub fn host(mut self, host: Host) -> Self {
        self.hosts.retain(|known| known.name != host.name);
        self.hosts.push(host);
        self
    }

    /// Adds the hosts under `[forges]` in the user's settings.
    #[must_use]
    pub fn hosts_of(self, settings: &Settings) -> Self {
        settings.forges.iter().fold(self, |forges, (name, forge)| {
            let host = forge.url.iter().fold(Host::new(name, forge.kind), Host::url);
            forges.host(forge.token_env.iter().fold(host, Host::token_env))
        })
    }

    fn host_named(&self, name: &str) -> Option<Host> {
        let named = self.hosts.iter().find(|host| host.name == name);
        let known = named.or_else(|| self.hosts.iter().find(|host| host.address() == name));
        known.cloned().or_else(|| is_cloud(name).then(|| Host::new(name, ForgeKind::GitHub)))
    }

    fn host_of(&self, remote: &Remote) -> Result<Host> {
        let name = match remote.host.as_str() {
            "ssh.github.com" | "www.github.com" => "github.com",
            name => name,
        };
        let on_machine = || only(self.hosts.iter().filter(|h| h.shares_machine_with(remote)));
        self.host_named(name).or_else(|| on_machine().cloned()).ok_or_else(|| unknown_host(name))
    }

    fn owns_shared_token(&self, host: &Host) -> bool {
        if let (ForgeKind::GitHub, Some(name)) = (host.kind, self.env.get("GH_HOST"))
            && !name.is_empty()
            && !is_cloud(name)
        {
            return Host::new(name, ForgeKind::GitHub).name == host.name;
        }
        self.hosts
            .iter()
            .filter(|h| h.kind == host.kind && h.token_env.is_none() && !h.is_github_cloud())
            .all(|rival| rival.address() == host.address())
    }

    fn api(&self, address: &str) -> Result<Arc<dyn Api>> {
        let mut apis = lock(&self.apis);
        if let Some(api) = apis.get(address) {
            return Ok(api.clone());
        }
        let host = self.host_named(address).ok_or_else(|| unknown_host(address))?;
        let tokens = Tokens::new(self.env.clone(), &host, self.owns_shared_token(&host));
        let connection = Connection::new(host.root()?, self.env.clone(), tokens);
        let api: Arc<dyn Api> = match host.kind {
            ForgeKind::GitHub => Arc::new(GitHub::new(connection)),
            ForgeKind::Gitea => Arc::new(Gitea::new(connection)),
            _ => return Err(unknown_host(address)),
        };
        apis.insert(address.to_owned(), api.clone());
        Ok(api)
    }
}

#[async_trait]
impl Forge for Forges {
    async fn locate(&self, url: &str) -> Result<Option<Located>> {
        let Some(remote) = Remote::parse(url)? else { return Ok(None) };
        let host = self.host_of(&remote)?;
        let name = remote.repo_name(host.root()?.path())?;
        let key = (host.address(), name.to_ascii_lowercase());
        if let Some(observed) = self.observed_names.get(&key) {
            return Ok(Some(observed));
        }
        let api = self.api(&key.0)?;
        self.names.get_or_fetch(key, api.locate(&name)).await.map(Some)
    }

    async fn observe(&self, repo: &ForgeRepo, list: &Watchlist) -> Result<Observation> {
        if list.branches.is_empty() && list.pulls.is_empty() && list.issues.is_empty() {
            return Ok(Observation::default());
        }
        let observed = self.api(&repo.host)?.observe(repo, list).await;
        // After a failure too: the repo may be gone, and its name another's.
        self.observed_names.forget(|_, old| old.repo.is(repo));
        let (now, observation) = observed?;
        // The answer names the repo, which spares `locate` a request and shows a rename at once.
        self.names.forget(|_, old| old.repo.is(repo) && old.repo.name != now.repo.name);
        self.observed_names.put((repo.host.clone(), now.repo.name.to_ascii_lowercase()), now);
        Ok(observation)
    }

    async fn pull_request(&self, repo: &ForgeRepo, number: u64) -> Result<PullRequest> {
        let pull = self.api(&repo.host)?.pull_request(repo, number).await?;
        pull.ok_or_else(|| no_such_pull(repo, number))
    }

    async fn issue(&self, repo: &ForgeRepo, number: u64) -> Result<Issue> {
        self.api(&repo.host)?.issue(repo, number).await?.ok_or_else(|| {
            Error::new(ErrorCode::IssueNotFound, format!("{} has no issue #{number}", repo.name))
                .hint("check the number; a pull request's number is not an issue's")
        })
    }

    async fn merge(&self, pull: &PullRequest, method: MergeMethod) -> Result<()> {
        let now = self.pull_request(&pull.repo, pull.number).await?;
        match now.state {
            _ if now.head != pull.head || pull.head.is_empty() => {
                Err(merge_refused(pull, "its head has moved since it was seen"))
            }
            PullState::Merged => Ok(()),
            PullState::Open => self.api(&pull.repo.host)?.merge(&now, method).await,
            _ => Err(merge_refused(pull, "it is closed")),
        }
    }
}

impl fmt::Debug for Forges {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Forges").field("hosts", &self.hosts).finish_non_exhaustive()
    }
}

fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}

fn unknown_host(name: &str) -> Error {
    Error::new(ErrorCode::ForgeFailed, format!("{name} is not a known forge")).hint(format!(
        "to watch it, add [forges.{name:?}] with kind = \"github\" or \"gitea\" to your settings, \
         and restart the daemon"
    ))
}

pub(crate) fn no_such_repo(host: &str, name: &str) -> Error {
    Error::new(ErrorCode::ForgeFailed, format!("{host} shows no repo {name} to this token"))
        .hint("check the remote's URL, and that the token may read the repo")
}

pub(crate) fn no_such_pull(repo: &ForgeRepo, number: u64) -> Error {
    Error::new(ErrorCode::PrNotFound, format!("{} has no pull request #{number}", repo.name))
        .hint("check the number, or give the pull request's URL")
}

pub(crate) fn merge_refused(pull: &PullRequest, reason: &str) -> Error {
    let message = format!("pull request #{} was not merged: {reason}", pull.number);
    Error::new(ErrorCode::MergeRefused, message).hint(format!("look at {}", pull.url))
}
