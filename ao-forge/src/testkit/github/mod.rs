//! A fake of the parts of GitHub Enterprise Server's API that the adapter uses.

mod graph;
mod objects;
mod server;

use std::{
    collections::HashMap,
    fmt,
    net::TcpListener,
    sync::{Arc, Mutex, MutexGuard},
    thread::JoinHandle,
};

use serde::Serialize;
use serde_json::Value;
use tokio::sync::oneshot;

use self::graph::Graph;
pub use self::objects::{FakeIssue, FakePull, FakeRepo, FakeThread};
use crate::{ForgeKind, Host, cache::lock};

/// A GitHub on loopback, which stops when dropped. It serves no git.
pub struct FakeGitHub {
    world: Shared,
    stop: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

/// A way for the fake to answer badly.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fault {
    /// This HTTP status, with an error in JSON.
    Status(u16),
    /// 403, with `retry-after` set to this many seconds.
    RetryAfter(u64),
    /// 200 with a GraphQL error, and an allowance that is renewed in this many seconds.
    RateLimit(u64),
    /// 200 with a web page.
    NotJson,
    /// The first half of the true reply.
    CutOff,
    /// The true reply, with a GraphQL error that says a part of it is missing.
    Partial,
    /// A reply of this many bytes.
    Huge(usize),
    /// 307 to this URL.
    Redirect(String),
}

/// A request that the fake has answered.
#[derive(Clone, Debug, Serialize)]
pub struct Request {
    /// `GET` or `POST`.
    pub method: String,
    /// Logs are stored under `/store/`, on another port; the API is under `/api/`.
    pub path: String,
    /// The bearer token.
    pub token: Option<String>,
    /// The GraphQL text.
    pub query: Option<String>,
    /// Its GraphQL points, by GitHub's published formula; 0 for a REST request.
    pub cost: u64,
    /// The reply's status.
    pub status: u16,
    /// The reply, if it was JSON.
    pub reply: Option<Value>,
}

struct World {
    address: String,
    store_address: String,
    token: String,
    graph: Graph,
    /// By job id.
    logs: HashMap<u64, String>,
    /// With the number of requests that it lets pass first.
    fault: Option<(usize, Fault)>,
    requests: Vec<Request>,
}

#[derive(Clone)]
struct Shared(Arc<Mutex<World>>);

impl Shared {
    fn lock(&self) -> MutexGuard<'_, World> {
        lock(&self.0)
    }
}

impl fmt::Debug for Shared {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.lock().address)
    }
}

impl FakeGitHub {
    /// The login of the token's user.
    pub const VIEWER: &str = "viewer";

    /// Starts one, with no repos.
    pub fn start() -> Self {
        let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").expect("a free port"));
        let [address, store_address] = listeners
            .each_ref()
            .map(|listener| listener.local_addr().expect("an address").to_string());
        let world = Shared(Arc::new(Mutex::new(World {
            token: format!("fake-token-{}", address.replace(['.', ':'], "")),
            address,
            store_address,
            graph: Graph::default(),
            logs: HashMap::new(),
            fault: None,
            requests: Vec::new(),
        })));
        let (stop, stopped) = oneshot::channel();
        let served = world.clone();
        let thread = std::thread::spawn(move || server::run(listeners, &served, stopped));
        Self { world, stop: Some((stop, thread)) }
    }

    /// `127.0.0.1:PORT`.
    pub fn address(&self) -> String {
        self.world.lock().address.clone()
    }

    /// Its web root.
    pub fn url(&self) -> String {
        format!("http://{}", self.address())
    }

    /// The host, which looks for its token in `GH_ENTERPRISE_TOKEN`.
    pub fn host(&self) -> Host {
        Host::new(self.address(), ForgeKind::GitHub).url(self.url())
    }

    /// The one token that it accepts.
    pub fn token(&self) -> String {
        self.world.lock().token.clone()
    }

    /// Stops accepting the token, and returns the new one.
    pub fn expire_token(&self) -> String {
        let mut world = self.world.lock();
        world.token.insert_str(0, "new-");
        world.token.clone()
    }

    /// Makes a repo called `owner/name`.
    pub fn repo(&self, name: &str) -> FakeRepo {
        FakeRepo::create(&self.world, name)
    }

    /// Cuts every list into pages of at most this many items.
    pub fn set_page_size(&self, size: usize) {
        self.world.lock().graph.page_size = size;
    }

    /// Answers every request with `fault`, until [`heal`](Self::heal).
    pub fn fail(&self, fault: Fault) {
        self.fail_after(0, fault);
    }

    /// Answers this many requests well, then does as [`fail`](Self::fail).
    pub fn fail_after(&self, requests: usize, fault: Fault) {
        self.world.lock().fault = Some((requests, fault));
    }

    /// Ends the fault.
    pub fn heal(&self) {
        self.world.lock().fault = None;
    }

    /// The requests since the last call of this.
    pub fn take_requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.world.lock().requests)
    }
}

impl fmt::Debug for FakeGitHub {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("FakeGitHub").field(&self.world).finish()
    }
}

impl Drop for FakeGitHub {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.stop.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}
