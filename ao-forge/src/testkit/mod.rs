//! Forges on loopback, for tests: a [`FakeGitHub`] and a real [`Gitea`].
//!
//! Every call blocks, needs no async runtime, and panics if it fails. Unlike the rest of the crate,
//! this module is for `ao`'s own tests and may change in any release.

mod gitea;
mod github;

use std::{
    io::Write,
    path::{Path, PathBuf},
};

pub use gitea::{Gitea, GiteaRepo, GiteaRunner, GiteaUser};
pub use github::{
    CheckSource, FakeGitHub, FakeIssue, FakePull, FakeRepo, FakeThread, Fault, Request,
};

/// The path of something that `tests/forges/install` puts in `target/tools/`.
///
/// If it is missing, this says that the test is skipped, or panics if `AO_TEST_ALL` is set.
pub fn installed(tool: &str) -> Option<PathBuf> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../target/tools").join(tool);
    if path.exists() {
        return Some(path);
    }
    let missing = format!("target/tools/{tool} is missing; run tests/forges/install");
    assert!(std::env::var_os("AO_TEST_ALL").is_none(), "{missing}");
    // The test harness would swallow `eprintln!`.
    let _ = writeln!(
        std::io::stderr(),
        "SKIPPED {}: {missing}",
        std::thread::current().name().unwrap_or_default()
    );
    None
}

fn runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread().enable_all().build().expect("a runtime")
}
