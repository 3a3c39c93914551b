//! A fake of the parts of GitHub Enterprise Server's API that the adapter uses.

mod graphql;
mod repos;
mod server;
mod state;

use std::{net::TcpListener, sync::Arc, thread::JoinHandle};

use ao_core::settings::ForgeKind;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use self::state::{Shared, State};
pub use self::{
    repos::{CheckSource, FakeIssue, FakePull, FakeRepo, FakeThread},
    state::{Fault, Request},
};
use crate::host::Host;

/// A GitHub on loopback, which stops when dropped. It serves no git.
#[derive(Debug)]
pub struct FakeGitHub {
    state: Shared,
    stop: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl FakeGitHub {
    /// The login of the token's user.
    pub const VIEWER: &str = repos::VIEWER;

    /// Starts one, with no repos.
    pub fn start() -> Self {
        let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").expect("a free port"));
        let [address, store_address] = listeners
            .each_ref()
            .map(|listener| listener.local_addr().expect("an address").to_string());
        let token = format!("fake-token-{}", address.replace(['.', ':'], ""));
        let state =
            Arc::new(Mutex::new(State { token, address, store_address, ..State::default() }));
        let (stop, stopped) = oneshot::channel();
        let served = state.clone();
        let thread = std::thread::spawn(move || server::run(listeners, &served, stopped));
        Self { state, stop: Some((stop, thread)) }
    }

    /// `127.0.0.1:PORT`.
    pub fn address(&self) -> String {
        self.state.lock().address.clone()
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
        self.state.lock().token.clone()
    }

    /// Stops accepting the token, and returns the new one.
    pub fn expire_token(&self) -> String {
        let mut state = self.state.lock();
        state.token.insert_str(0, "new-");
        state.token.clone()
    }

    /// Makes a repo called `owner/name`.
    pub fn repo(&self, name: &str) -> FakeRepo {
        FakeRepo::create(&self.state, name)
    }

    /// Cuts every list into pages of at most this many items.
    pub fn set_page_size(&self, size: usize) {
        self.state.lock().graph.page_size = Some(size);
    }

    /// Refuses the token each object of this GraphQL type, or each field of this name:
    ///
    /// | name | a token that |
    /// |---|---|
    /// | `CheckRun` | is fine-grained, in a private repo |
    /// | `statusCheckRollup` | may not read commit statuses either |
    /// | `workflowRun` | may not read Actions, through REST either |
    /// | `issue` | may not read issues |
    /// | `collaborators` | cannot push |
    pub fn forbid(&self, name: &'static str) {
        self.state.lock().graph.forbidden.push(name);
    }

    /// Answers every request with `fault`, until [`heal`](Self::heal).
    pub fn fail(&self, fault: Fault) {
        self.fail_after(0, fault);
    }

    /// Answers this many requests well, then does as [`fail`](Self::fail).
    pub fn fail_after(&self, requests: usize, fault: Fault) {
        self.state.lock().fault = Some((requests, fault));
    }

    /// Ends the fault.
    pub fn heal(&self) {
        self.state.lock().fault = None;
    }

    /// The requests since the last call of this.
    pub fn take_requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.state.lock().requests)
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
