//! Implements the `Forge` port by passing each call to the backend of the right host.

use std::{collections::HashMap, fmt, sync::Arc, time::Duration};

use ao_core::{
    Environment, Error, ErrorCode, Result,
    ports::{
        Forge, ForgeRepo, Issue, Located, MergeMethod, NewPullRequest, Observation, PullRequest,
        PullState, Watchlist,
    },
    settings::{ForgeKind, Settings},
};
use async_trait::async_trait;
use parking_lot::Mutex;

use crate::{
    backend::Backend,
    cache::Cache,
    connection::Connection,
    errors::{merge_refused, no_such_pull, unknown_host},
    gitea::Gitea,
    github::GitHub,
    host::{Host, is_cloud},
    remote_url::RemoteUrl,
    token::TokenSource,
};

/// How long the answer to `locate` is cached.
const NAME_LIFETIME: Duration = Duration::from_secs(75);
/// The same for a repo that is being polled. It can be longer, because each poll would show a
/// rename, and it must outlast the pause between the polls of a hundred repos.
const OBSERVED_NAME_LIFETIME: Duration = Duration::from_secs(900);

/// Every forge that the user has: github.com, `*.ghe.com`, `GH_HOST` and those added with
/// [`host`](Self::host).
pub struct Forges {
    env: Arc<Environment>,
    hosts: Vec<Host>,
    /// By address.
    backends: Mutex<HashMap<String, Arc<dyn Backend>>>,
    /// By address and `owner/name` in lower case.
    names: Cache<(String, String), Located>,
    observed_names: Cache<(String, String), Located>,
}

impl Forges {
    /// Tokens, `GH_HOST`, `HTTPS_PROXY` and `NO_PROXY` are read from `env`, and `gh` runs in
    /// it. Nothing is read or sent until a call needs it.
    pub fn new(env: Environment) -> Self {
        let gh_host = env.get("GH_HOST").filter(|name| !name.is_empty());
        let hosts = gh_host.map(|name| Host::new(name, ForgeKind::GitHub)).into_iter().collect();
        Self {
            env: Arc::new(env),
            hosts,
            backends: Mutex::default(),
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

    fn host_of(&self, remote: &RemoteUrl) -> Result<Host> {
        let name = match remote.host.as_str() {
            "ssh.github.com" | "www.github.com" => "github.com",
            name => name,
        };
        let on_machine = || only(self.hosts.iter().filter(|h| h.shares_machine_with(remote)));
        self.host_named(name).or_else(|| on_machine().cloned()).ok_or_else(|| unknown_host(name))
    }

    /// Whether `GH_ENTERPRISE_TOKEN` or `GITEA_TOKEN`, which name no server, is meant for this
    /// host.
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
            .all(|other| other.address() == host.address())
    }

    fn backend(&self, address: &str) -> Result<Arc<dyn Backend>> {
        let mut backends = self.backends.lock();
        if let Some(backend) = backends.get(address) {
            return Ok(backend.clone());
        }
        let host = self.host_named(address).ok_or_else(|| unknown_host(address))?;
        let tokens = TokenSource::new(self.env.clone(), &host, self.owns_shared_token(&host));
        let connection = Connection::new(host.root()?, self.env.clone(), tokens);
        let backend: Arc<dyn Backend> = match host.kind {
            ForgeKind::GitHub => Arc::new(GitHub::new(connection)),
            ForgeKind::Gitea => Arc::new(Gitea::new(connection)),
            _ => return Err(unknown_host(address)),
        };
        backends.insert(address.to_owned(), backend.clone());
        Ok(backend)
    }
}

#[async_trait]
impl Forge for Forges {
    async fn locate(&self, url: &str) -> Result<Option<Located>> {
        let Some(remote) = RemoteUrl::parse(url)? else { return Ok(None) };
        let host = self.host_of(&remote)?;
        let name = remote.repo_name(host.root()?.path())?;
        let key = (host.address(), name.to_ascii_lowercase());
        if let Some(observed) = self.observed_names.get(&key) {
            return Ok(Some(observed));
        }
        let backend = self.backend(&key.0)?;
        self.names.get_or_fetch(key, backend.locate(&name)).await.map(Some)
    }

    async fn observe(&self, repo: &ForgeRepo, list: &Watchlist) -> Result<Observation> {
        if list.branches.is_empty() && list.pulls.is_empty() && list.issues.is_empty() {
            return Ok(Observation::default());
        }
        let observed = self.backend(&repo.host)?.observe(repo, list).await;
        // Also after a failure, because the repo may be deleted and its name used for another.
        self.observed_names.forget(|_, old| old.repo.is(repo));
        let (now, observation) = observed?;
        // The reply has the repo's name, which saves `locate` a request and shows a rename at once.
        self.names.forget(|_, old| old.repo.is(repo) && old.repo.name != now.repo.name);
        self.observed_names.put((repo.host.clone(), now.repo.name.to_ascii_lowercase()), now);
        Ok(observation)
    }

    async fn pull_request(&self, repo: &ForgeRepo, number: u64) -> Result<PullRequest> {
        let pull = self.backend(&repo.host)?.pull_request(repo, number).await?;
        pull.ok_or_else(|| no_such_pull(repo, number))
    }

    async fn issue(&self, repo: &ForgeRepo, number: u64) -> Result<Issue> {
        self.backend(&repo.host)?.issue(repo, number).await?.ok_or_else(|| {
            Error::new(ErrorCode::IssueNotFound, format!("{} has no issue #{number}", repo.name))
                .hint("check the number; a pull request's number is not an issue's")
        })
    }

    async fn merge(&self, pull: &PullRequest, method: MergeMethod) -> Result<()> {
        let now = self.pull_request(&pull.repo, pull.number).await?;
        match now.state {
            _ if now.head != pull.head || pull.head.is_empty() => {
                let mut error = merge_refused(pull, "its head has moved since it was seen");
                error.code = ErrorCode::HeadMoved;
                Err(error)
            }
            PullState::Merged => Ok(()),
            PullState::Open => self.backend(&pull.repo.host)?.merge(&now, method).await,
            _ => Err(merge_refused(pull, "it is closed")),
        }
    }

    async fn labelled(&self, repo: &ForgeRepo, label: &str) -> Result<Vec<u64>> {
        let mut numbers = self.backend(&repo.host)?.labelled(repo, label).await?;
        numbers.sort_unstable();
        Ok(numbers)
    }

    fn knows(&self, url: &str) -> bool {
        RemoteUrl::parse(url).is_ok_and(|it| it.is_some_and(|remote| self.host_of(&remote).is_ok()))
    }

    async fn open_pull_request(&self, new: &NewPullRequest) -> Result<PullRequest> {
        let number = self.backend(&new.repo.host)?.open_pull_request(new).await?;
        self.pull_request(&new.repo, number).await
    }

    async fn schedule_merge(&self, pull: &PullRequest, method: MergeMethod) -> Result<bool> {
        self.backend(&pull.repo.host)?.schedule_merge(pull, method).await
    }

    async fn is_merge_scheduled(&self, pull: &PullRequest) -> Result<bool> {
        self.backend(&pull.repo.host)?.is_merge_scheduled(pull).await
    }

    async fn cancel_scheduled_merge(&self, pull: &PullRequest) -> Result<()> {
        self.backend(&pull.repo.host)?.cancel_scheduled_merge(pull).await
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
