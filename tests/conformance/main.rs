//! The real adapters and the fakes, against the same conformance suites.
#![allow(clippy::unwrap_used, reason = "a failed step is a failed test")]

mod forges;
mod git;
mod tmux;

use std::process::ExitCode;

use ao_actors::testkit::{Fakes, conformance};
use libtest_mimic::{Arguments, Trial};

fn main() -> ExitCode {
    let subreaper = ao_runtime_tmux::subreaper();
    let trials = vec![
        trial("the_fake_runtime_conforms", async || conformance::runtime(&Fakes::new()).await),
        trial("the_fake_workspace_conforms", async || conformance::workspace(&Fakes::new()).await),
        trial("the_fake_forge_conforms", async || conformance::forge(&Fakes::new()).await),
        trial("tmux_conforms_with_the_subreaper", async || {
            conformance::runtime(&tmux::Server::new(Some(subreaper))).await;
        }),
        trial("tmux_conforms_without_the_subreaper", async || {
            conformance::runtime(&tmux::Server::new(None)).await;
        }),
        trial("git_conforms", async || conformance::workspace(&git::Checkout::new()).await),
        trial("the_github_adapter_conforms", async || {
            conformance::forge(&forges::OnGitHub::start()).await;
        }),
        trial("the_gitea_adapter_conforms", async || {
            if let Some(gitea) = forges::OnGitea::start() {
                conformance::forge(&gitea).await;
            }
        }),
    ];
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

fn trial(name: &str, suite: impl AsyncFnOnce() + Send + 'static) -> Trial {
    Trial::test(name, move || {
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(suite());
        Ok(())
    })
}
