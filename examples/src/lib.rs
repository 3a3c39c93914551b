//! What the larger examples share: a supervisor on the real tmux and git. `one_task` spells it out.

use anyhow::{Result, bail};
use ao_actors::{Cause, Environment, Project, Sessions, Supervisor};
use ao_runtime_tmux::Tmux;
use ao_workspace_git::Git;

/// The whole of a `main` whose arguments are a data folder, a repo, and then those for `work`.
///
/// However `work` goes, every session that is not pinned is then torn down, with its work saved.
/// So the data folder should be the program's own.
pub fn main(
    me: &Cause,
    usage: &str,
    work: impl AsyncFnOnce(&Supervisor, Project, &[String]) -> Result<()>,
) -> Result<()> {
    // First of all: in a pane, this program is started again to hold the agent's processes.
    let subreaper = ao_runtime_tmux::subreaper();
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [home, repo, rest @ ..] = &args[..] else { bail!("arguments: DATA_FOLDER REPO {usage}") };

    tokio::runtime::Runtime::new()?.block_on(async {
        let ao = Supervisor::builder(home)
            .runtime(Tmux::new(home).subreaper(subreaper))
            .workspace(Git::new(home))
            .environment(Environment::inherited(std::env::vars_os()))
            .start(me.clone())
            .await?;
        let project = match ao.project_at(repo).await? {
            Some(known) => known,
            None => ao.add_project(repo, me.clone()).await?,
        };
        let outcome = work(&ao, project, rest).await;
        for left in ao.shutdown(Sessions::Terminate, me.clone()).await?.into_result()?.skipped {
            println!("{} is left running: {}", left.session.id, left.error);
        }
        outcome
    })
}

/// The manual's program must compile.
#[cfg(doctest)]
#[doc = include_str!("../../docs/embedding.md")]
struct Manual;
