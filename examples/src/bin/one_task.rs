//! One task from start to finish: spawn it, wait for it, show its work, and tear it down.
//!
//! ```text
//! cargo run -p ao-examples --bin one_task -- DATA_FOLDER REPO sh -c 'echo hello > hello.txt'
//! ```
//!
//! Give it a data folder of its own: at the end it tears down every session there.

use anyhow::{Result, bail, ensure};
use ao_actors::{Cause, Environment, Sessions, State, Supervisor, Task};
use ao_runtime_tmux::{Subreaper, Tmux};
use ao_workspace_git::Git;

fn main() -> Result<()> {
    // First of all: in a pane, this program is started again to hold the agent's processes.
    let subreaper = ao_runtime_tmux::subreaper();
    tokio::runtime::Runtime::new()?.block_on(run(subreaper))
}

async fn run(subreaper: Subreaper) -> Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [home, repo, command @ ..] = &args[..] else {
        bail!("usage: one_task DATA_FOLDER REPO COMMAND...")
    };
    ensure!(!command.is_empty(), "give the command to run");

    let me = Cause::embedder("one-task");
    let ao = Supervisor::builder(home)
        .runtime(Tmux::new(home).subreaper(subreaper))
        .workspace(Git::new(home))
        .environment(Environment::inherited(std::env::vars_os()))
        .start(me.clone())
        .await?;

    let outcome = work(&ao, repo, Task::command(command), &me).await;
    // Whatever happened, the session is torn down and its work is saved, or this fails.
    ao.shutdown(Sessions::Terminate, me).await?.into_result()?;
    outcome
}

async fn work(ao: &Supervisor, repo: &str, task: Task, me: &Cause) -> Result<()> {
    let session = ao.spawn_in(repo, task, me.clone()).await?;
    let info = session.wait_until(|info| info.state != State::Running).await?;
    println!("{} is {}, because {}", info.id, info.state, info.cause);
    print!("{}", session.diff().await?);

    let report = session.terminate(me.clone().because("its command has finished")).await?;
    if let Some(saved) = report.saved {
        println!("its work is in {}", saved.reference);
    }
    Ok(())
}
