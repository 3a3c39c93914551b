//! Runs N agents on one task, keeps the first branch whose tests pass, and ends the rest.
//!
//! ```text
//! cargo run -p ao-examples --bin best_of_n -- DATA_FOLDER REPO 3 'cargo test' \
//!     claude -p 'Fix the failing test, and commit.'
//! ```

use anyhow::{Result, bail};
use ao_actors::{Cause, Project, Session, State, Task};
use tokio::{process::Command, task::JoinSet};

const USAGE: &str = "N TEST_COMMAND AGENT_COMMAND...";

fn main() -> Result<()> {
    let me = Cause::embedder("best-of-n");
    ao_examples::main(&me, USAGE, async |_, project, args| match args {
        [count, test, agent @ ..] if !agent.is_empty() => {
            race(&project, count.parse()?, test, agent, &me).await
        }
        _ => bail!("arguments: DATA_FOLDER REPO {USAGE}"),
    })
}

async fn race(
    project: &Project,
    count: usize,
    test: &str,
    agent: &[String],
    me: &Cause,
) -> Result<()> {
    let (mut sessions, mut attempts) = (Vec::new(), JoinSet::new());
    for attempt in 1..=count {
        let task = Task::command(agent).var("ATTEMPT", attempt.to_string());
        let session = project.begin_spawn(task, me.clone()).await?;
        attempts.spawn(passes(session.clone(), test.to_owned()));
        sessions.push(session);
    }

    while let Some(attempt) = attempts.join_next().await {
        let Some(winner) = attempt?? else { continue };
        attempts.shutdown().await;
        for loser in sessions.iter().filter(|session| session.id() != winner.id()) {
            // Its work is saved, and `why` will give these words.
            loser.terminate(me.clone().because(format!("{} won", winner.id()))).await?;
        }
        // A teardown keeps a branch that has unmerged commits.
        winner.terminate(me.clone().because("it won")).await?;
        println!("the winner is {}", winner.info()?.branch);
        return Ok(());
    }
    bail!("no attempt passed `{test}`")
}

/// The session, if its agent finishes well and the tests then pass in its worktree.
async fn passes(session: Session, test: String) -> Result<Option<Session>> {
    let info =
        session.wait_until(|info| !matches!(info.state, State::Starting | State::Running)).await?;
    if info.exit_code != Some(0) {
        return Ok(None);
    }
    let tests = Command::new("sh")
        .args(["-c", &test])
        .current_dir(&info.worktree)
        .kill_on_drop(true)
        .status();
    Ok(tests.await?.success().then_some(session))
}
