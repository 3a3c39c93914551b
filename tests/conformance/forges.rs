//! A fake GitHub and a real Gitea as fixtures.

use std::{cell::RefCell, collections::HashMap};

use ao_actors::{ports::Forge, testkit::conformance::ForgeFixture};
use ao_forge::{
    Forges,
    testkit::{FakeGitHub, FakeIssue, FakePull, FakeRepo, Gitea, GiteaRepo},
};

pub(crate) struct OnGitHub {
    server: FakeGitHub,
    repo: FakeRepo,
    pulls: RefCell<HashMap<u64, FakePull>>,
    issues: RefCell<HashMap<u64, FakeIssue>>,
}

impl OnGitHub {
    pub(crate) fn start() -> Self {
        let server = FakeGitHub::start();
        let repo = server.repo("team/app");
        Self { server, repo, pulls: RefCell::default(), issues: RefCell::default() }
    }
}

impl ForgeFixture for OnGitHub {
    fn forge(&self) -> impl Forge {
        let env = [("GH_ENTERPRISE_TOKEN", self.server.token())].into_iter().collect();
        Forges::new(env).host(self.server.host())
    }

    fn url(&self) -> String {
        self.repo.url()
    }

    fn open_pull(&self, branch: &str) -> (u64, String) {
        let head = format!("{:040x}", self.pulls.borrow().len() + 1);
        let pull = self.repo.open_pull(branch, &head);
        self.pulls.borrow_mut().insert(pull.number, pull.clone());
        (pull.number, head)
    }

    fn fail_check(&self, number: u64, _: &str, name: &str) {
        self.pulls.borrow()[&number].check(name, Some("FAILURE"), None);
    }

    fn close_pull(&self, number: u64) {
        self.pulls.borrow()[&number].close();
    }

    fn open_issue(&self, title: &str, body: &str) -> u64 {
        let issue = self.repo.open_issue(title, body);
        self.issues.borrow_mut().insert(issue.number, issue.clone());
        issue.number
    }

    fn close_issue(&self, number: u64) {
        self.issues.borrow()[&number].set_state("CLOSED");
    }
}

pub(crate) struct OnGitea {
    server: Gitea,
    token: String,
    repo: GiteaRepo,
}

impl OnGitea {
    pub(crate) fn start() -> Option<Self> {
        let server = Gitea::start()?;
        let owner = server.user("owner");
        Some(Self { repo: owner.repo("app"), token: owner.token, server })
    }
}

impl ForgeFixture for OnGitea {
    fn forge(&self) -> impl Forge {
        Forges::new([("GITEA_TOKEN", &self.token)].into_iter().collect()).host(self.server.host())
    }

    fn url(&self) -> String {
        self.repo.url()
    }

    fn open_pull(&self, branch: &str) -> (u64, String) {
        self.repo.branch(branch);
        let head = self.repo.add_file(branch, &format!("{branch}.txt"), "work\n");
        (self.repo.open_pull(branch), head)
    }

    fn fail_check(&self, _: u64, head: &str, name: &str) {
        self.repo.status(head, name, "failure", "It failed.");
    }

    fn close_pull(&self, number: u64) {
        self.repo.close(number);
    }

    fn open_issue(&self, title: &str, body: &str) -> u64 {
        self.repo.open_issue(title, body)
    }

    fn close_issue(&self, number: u64) {
        self.repo.close(number);
    }
}
