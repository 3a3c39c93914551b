//! Implements the [`Machines`] port: it picks the route for each session, and keeps the links.

use std::{
    collections::{BTreeMap, HashMap},
    fmt,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock, Weak},
};

use ao_core::{
    Environment, Error, ErrorCode, Host, HostAddress, ProjectId, Result, SessionId,
    ports::{Lazy, Machine, Machines, Place, Placement, async_trait},
    text::one_line,
};
use ao_workspace_git::Git;
use parking_lot::Mutex;
use tokio::sync::{OnceCell, mpsc};

use crate::{
    files,
    layout::{Kind, Layout, POD_FOLDER},
    link::{AgentCall, Connection, Link, Need, Peer},
    remote::{Remote, RemoteMachine, Way},
    routes::{Kubectl, Pod, SandboxRoute, Ssh},
    sandbox::{self, Sandbox},
    wire::{MakesCalls, VERSION},
};

/// How many calls of agents may wait for the server. More are refused.
const WAITING_CALLS: usize = 256;

/// Sandboxes, ssh hosts and Kubernetes clusters for one data folder. Clones share their links.
///
/// It starts nothing until a session needs it. `ssh` and `kubectl` run with this process's environment.
#[derive(Clone)]
pub struct Hosts {
    shared: Arc<Shared>,
    git: Arc<Git>,
    environment: Lazy<Environment>,
    calls: mpsc::Sender<AgentCall>,
}

struct Shared {
    home: PathBuf,
    program: PathBuf,
    /// By host, and for a sandbox or a pod by session.
    links: Mutex<HashMap<String, Arc<Link>>>,
    syncing: Mutex<HashMap<SessionId, Weak<tokio::sync::Mutex<()>>>>,
    bubblewrap: OnceCell<String>,
    id: OnceLock<String>,
}

impl fmt::Debug for Hosts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Hosts").field("home", &self.shared.home).finish_non_exhaustive()
    }
}

impl Hosts {
    /// For the data folder `home`. `program` is the `ao` command of this same release, which runs in each
    /// sandbox, and which `add_host` can copy to a host.
    pub fn new(home: impl Into<PathBuf>, program: impl Into<PathBuf>) -> Self {
        let (home, program, (links, syncing, bubblewrap, id)) =
            (home.into(), program.into(), Default::default());
        let git = Arc::new(Git::new(&home));
        let shared = Arc::new(Shared { home, program, links, syncing, bubblewrap, id });
        Self {
            shared,
            git,
            environment: Lazy(Arc::new(|| Ok(Environment::default()))),
            calls: mpsc::channel(1).0,
        }
    }

    /// Shares the supervisor's own workspace, and so its watch on the repos.
    #[doc(hidden)]
    #[must_use]
    pub fn workspace(self, git: Arc<Git>) -> Self {
        Self { git, ..self }
    }

    /// Adds variables for `ssh` and `kubectl`, such as `SSH_AUTH_SOCK`. `find` is called for each run of them.
    #[must_use]
    pub fn environment_from(self, find: impl Fn() -> Environment + Send + Sync + 'static) -> Self {
        Self { environment: Lazy(Arc::new(move || Ok(find()))), ..self }
    }

    /// Also returns the connections that agents make to their `ao` socket. Without this they are closed.
    #[doc(hidden)]
    pub fn with_agent_calls(self) -> (Self, mpsc::Receiver<AgentCall>) {
        let (calls, receiver) = mpsc::channel(WAITING_CALLS);
        (Self { calls, ..self }, receiver)
    }

    /// A link that nothing uses, and that is neither open nor down, is forgotten.
    fn link(&self, key: String) -> Arc<Link> {
        let mut links = self.shared.links.lock();
        if !links.contains_key(&key) {
            links.retain(|_, link| Arc::strong_count(link) > 1 || link.is_in_use());
        }
        links.entry(key).or_default().clone()
    }

    fn link_to(&self, host: &str) -> Arc<Link> {
        self.link(format!("host {host}"))
    }

    fn syncing(&self, session: &SessionId) -> Arc<tokio::sync::Mutex<()>> {
        let mut all = self.shared.syncing.lock();
        all.get(session).and_then(Weak::upgrade).unwrap_or_else(|| {
            let new = Arc::default();
            all.retain(|_, lock| lock.strong_count() > 0);
            all.insert(session.clone(), Arc::downgrade(&new));
            new
        })
    }

    fn peer(
        &self,
        kind: Kind,
        name: String,
        host: Option<&str>,
        session: Option<&SessionId>,
    ) -> Peer {
        Peer {
            kind,
            name,
            host: host.map(str::to_owned),
            session: session.cloned(),
            calls: self.calls.clone(),
        }
    }

    fn ssh(&self, host: &Host, destination: &str) -> Ssh {
        Ssh {
            destination: destination.to_owned(),
            folder: host.owner.clone(),
            env: self.environment.clone(),
            peer: self.peer(Kind::Ssh, host.name.clone(), Some(&host.name), None),
        }
    }

    fn kubectl(&self, host: &Host) -> Kubectl {
        let cluster = if let HostAddress::Kubernetes(cluster) = &host.address {
            cluster.clone()
        } else {
            Default::default()
        };
        Kubectl {
            cluster,
            host: host.name.clone(),
            owner: host.owner.clone(),
            env: self.environment.clone(),
        }
    }

    async fn connect(
        &self,
        host: &Host,
        destination: &str,
        link: &Link,
    ) -> Result<Arc<Connection>> {
        let ssh = self.ssh(host, destination);
        link.open(&ssh, Need::Now)
            .await?
            .ok_or_else(|| ssh.peer.unreachable("no bridge has started"))
    }

    /// It does not wait for a host that is known not to answer.
    async fn connect_unless_down(&self, host: &Host, destination: &str) -> Result<Arc<Connection>> {
        let link = self.link_to(&host.name);
        match link.problem() {
            Some((error, _)) => Err(error),
            None => self.connect(host, destination, &link).await,
        }
    }

    /// What tells this data folder's sessions from another's, on a host that both use.
    fn id(&self) -> Result<&str> {
        let path = self.shared.home.join("id");
        if self.shared.id.get().is_none() && !path.exists() {
            files::write(&path, &uuid::Uuid::new_v4().simple().to_string()[..8])?;
        }
        let stored =
            std::fs::read_to_string(&path).map_err(|error| Error::io("read", &path, &error))?;
        Ok(self.shared.id.get_or_init(|| stored.chars().filter(char::is_ascii_hexdigit).collect()))
    }
}

#[async_trait]
impl Machines for Hosts {
    async fn check_sandbox(&self) -> Result<String> {
        self.shared.bubblewrap.get_or_try_init(sandbox::check).await.cloned()
    }

    async fn examine(
        &self,
        name: &str,
        address: HostAddress,
        agents: BTreeMap<String, String>,
        install: bool,
    ) -> Result<Host> {
        let owner = format!("{name}-{}", self.id()?);
        let mut host = Host::new(name, address.clone(), owner, POD_FOLDER.into());
        let HostAddress::Ssh(destination) = &address else {
            let mut kubectl = self.kubectl(&host);
            host.tools.push(kubectl.examine().await?);
            host.address = HostAddress::Kubernetes(kubectl.cluster);
            return Ok(host);
        };
        Ssh::check_destination(destination)?;
        if install {
            self.ssh(&host, destination).install(&self.shared.program).await?;
        }
        // An earlier bridge may be of another program, or have had another login environment.
        let link = self.link_to(name);
        drop(link.close().await);
        let connection =
            self.connect(&host, destination, &link).await.inspect_err(|_| link.note(None))?;
        let found = connection.quick().inventory(agents.clone()).await?;
        let (tools, lacking): (Vec<_>, Vec<_>) = found.tools.into_iter().partition(Result::is_ok);
        let lacking: Vec<_> = lacking.into_iter().filter_map(Result::err).collect();
        if let Some(first) = lacking.first() {
            drop(link.close().await);
            let words: Vec<_> = lacking.iter().map(|it| one_line(&it.message, 200)).collect();
            return Err(Error::new(first.code, format!("on {name}, {}", words.join(", and ")))
                .hint("mend that there, then add it again"));
        }
        host.tools = tools
            .into_iter()
            .flatten()
            .take(8)
            .map(|it| one_line(&it, 80))
            .chain([format!("ao {VERSION}")])
            .collect();
        host.agents = Some(agents.into_keys().filter(|name| found.agents.contains(name)).collect());
        host.folder.clone_from(&connection.hello.folder);
        Ok(host)
    }

    async fn reach(&self, host: &Host) -> Result<()> {
        let link = self.link_to(&host.name);
        if let HostAddress::Ssh(destination) = &host.address {
            return self.connect(host, destination, &link).await.map(drop);
        }
        let reached = self.kubectl(host).reach().await;
        link.note(reached.as_ref().err());
        reached
    }

    fn problem(&self, host: &Host) -> Option<Error> {
        let link = self.link_to(&host.name);
        let (error, is_due) = link.problem()?;
        if is_due {
            link.note(Some(&error));
            let (hosts, host) = (self.clone(), host.clone());
            tokio::spawn(async move { hosts.reach(&host).await });
        }
        Some(error)
    }

    async fn strays(
        &self,
        host: &Host,
        sessions: &[SessionId],
        projects: &[ProjectId],
    ) -> Result<Vec<Error>> {
        let HostAddress::Ssh(destination) = &host.address else {
            return self.kubectl(host).strays(sessions).await;
        };
        let connection = self.connect(host, destination, &self.link_to(&host.name)).await?;
        let (mut seated, mut mirrored) =
            tokio::try_join!(connection.quick().sessions(), connection.quick().projects())?;
        seated.retain(|name| sessions.iter().all(|id| id.as_str() != name));
        mirrored.retain(|name| projects.iter().all(|id| id.as_str() != name));

        let finding = |what: String, folder: &Path| {
            Error::new(ErrorCode::WorkspaceFailed, format!("{} has {what}", host.name))
                .hint(format!("look in {} there", folder.display()))
        };
        let of_sessions = seated.iter().map(|name| {
            let name = one_line(name, 80);
            finding(
                format!("a terminal or files of {name}, which the store does not have there"),
                &host.folder,
            )
        });
        let of_projects = mirrored.iter().map(|name| {
            let name = one_line(name, 80);
            finding(format!("a repo of {name}, which is not a project"), &layout_of(host).mirrors())
        });
        Ok(of_sessions.chain(of_projects).collect())
    }

    /// A pod's mirror has gone with its session.
    async fn forget_project(&self, host: &Host, project: &ProjectId) -> Result<()> {
        let HostAddress::Ssh(destination) = &host.address else { return Ok(()) };
        let Ok(connection) = self.connect_unless_down(host, destination).await else {
            return Ok(());
        };
        match connection.slow().forget_project(project.clone()).await {
            Err(error) if error.code != ErrorCode::HostUnreachable => {
                Err(error.hint(format!("look in {} there", layout_of(host).mirrors().display())))
            }
            _ => Ok(()),
        }
    }

    async fn leave(&self, host: &Host) -> Result<()> {
        let left = async {
            let HostAddress::Ssh(destination) = &host.address else { return Ok(()) };
            self.connect_unless_down(host, destination).await?.slow().leave().await
        };
        let left = left.await;
        drop(self.link_to(&host.name).close().await);
        left.map_err(|error| Error::new(error.code, one_line(&error.message, 500)))
    }

    fn worktree(&self, host: Option<&Host>, session: &SessionId, local: &Path) -> PathBuf {
        host.map_or_else(|| Layout::of_sandbox(local), layout_of).worktree(session)
    }

    fn machine(&self, placement: Placement) -> Arc<dyn Machine> {
        let id = &placement.site.session;
        let (way, layout, link) = match &placement.place {
            Place::Sandbox(grants) => {
                let Shared { home, program, .. } = &*self.shared;
                let sandbox = Sandbox {
                    placement: placement.clone(),
                    grants: grants.clone(),
                    data_folder: home.clone(),
                    program: program.clone(),
                };
                let (layout, peer) = (
                    Layout::of_sandbox(sandbox.writable()),
                    self.peer(Kind::Sandbox, format!("the sandbox of {id}"), None, Some(id)),
                );
                (
                    Way::Sandbox(Box::new(SandboxRoute { sandbox, peer })),
                    layout,
                    self.link(id.to_string()),
                )
            }
            Place::Host(host, _) if let HostAddress::Ssh(destination) = &host.address => (
                Way::Ssh(Box::new(self.ssh(host, destination))),
                layout_of(host),
                self.link_to(&host.name),
            ),
            Place::Host(host, settings) => {
                let peer = self.peer(
                    Kind::Pod,
                    format!("the pod of {id} on {}", host.name),
                    Some(&host.name),
                    Some(id),
                );
                let pod = Pod {
                    kubectl: self.kubectl(host),
                    session: id.clone(),
                    settings: settings.clone(),
                    peer,
                };
                (Way::Pod(Box::new(pod)), layout_of(host), self.link(id.to_string()))
            }
        };
        let (git, syncing) = (self.git.clone(), self.syncing(id));
        Arc::new(RemoteMachine::new(Remote { placement, way, layout, link, git, syncing }))
    }
}

fn layout_of(host: &Host) -> Layout {
    let kind = if matches!(host.address, HostAddress::Ssh(_)) { Kind::Ssh } else { Kind::Pod };
    Layout { kind, folder: host.folder.clone() }
}
