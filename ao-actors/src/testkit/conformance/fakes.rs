//! The fakes as fixtures.

use std::{any::Any, path::PathBuf};

use ao_core::ports::{Checks, Feedback, FeedbackKind, Forge, Runtime, Site, Workspace};

use super::{ForgeFixture, RuntimeFixture, WorkspaceFixture};
use crate::testkit::{Call, Fakes, Trap};

const REPO: &str = "/suite/app";

impl RuntimeFixture for Fakes {
    fn runtime(&self) -> impl Runtime {
        self.runtime()
    }

    fn directory(&self) -> PathBuf {
        WorkspaceFixture::repo(self)
    }

    fn is_running(&self, pid: u32) -> bool {
        self.0.read(|state| state.processes.values().any(|its| its.pids().contains(&pid)))
    }
}

impl WorkspaceFixture for Fakes {
    fn workspace(&self) -> impl Workspace {
        self.workspace()
    }

    fn home(&self) -> PathBuf {
        "/suite/home".into()
    }

    fn repo(&self) -> PathBuf {
        self.repo(REPO).path().to_owned()
    }

    fn commit(&self, site: &Site) -> String {
        self.worktree(&site.session).commit().expect("a worktree to commit in")
    }

    fn move_branch(&self, branch: &str) {
        self.repo(REPO).commit(branch, "moved", branch);
    }

    fn write(&self, site: &Site, name: &str, text: &str) {
        assert!(self.worktree(&site.session).write(name, text));
    }

    fn read(&self, site: &Site, name: &str) -> Option<String> {
        self.worktree(&site.session).files()?.remove(name)
    }

    fn delete(&self, site: &Site) {
        assert!(self.worktree(&site.session).delete());
    }

    fn block_saving(&self, site: &Site) -> Option<Box<dyn Any>> {
        Some(Box::new(self.arm(Trap::hang(Call::Save).only(&site.session))))
    }
}

impl ForgeFixture for Fakes {
    fn forge(&self) -> impl Forge {
        self.forge()
    }

    fn url(&self) -> String {
        self.repo(REPO).url()
    }

    fn open_pull(&self, branch: &str) -> (u64, String) {
        let repo = self.repo(REPO);
        let head = repo.commit(branch, branch, "work");
        (repo.open_pull(branch), head)
    }

    fn fail_check(&self, number: u64, head: &str, name: &str) {
        let mut check = Feedback::default();
        (check.id, check.kind, check.source) =
            (format!("{head}:{name}"), FeedbackKind::CheckFailed, name.to_owned());
        self.repo(REPO).edit_pull(number, |pull, feedback| {
            pull.checks = Checks::Failed;
            feedback.push(check);
        });
    }

    fn close_pull(&self, number: u64) {
        self.repo(REPO).close_pull(number);
    }

    fn open_issue(&self, title: &str, body: &str) -> u64 {
        self.repo(REPO).open_issue(title, body)
    }

    fn close_issue(&self, number: u64) {
        self.repo(REPO).close_issue(number);
    }
}
