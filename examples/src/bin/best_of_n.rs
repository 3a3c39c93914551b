//! Runs N agents on one task, keeps the first branch whose tests pass, and ends the rest.
//!
//! ```text
//! cargo run -p ao-examples --bin best_of_n -- DATA_FOLDER REPO 3 'cargo test' \
//!     claude -p 'Fix the failing test, and commit.'
//! ```

use anyhow::{Result, bail};
use ao_actors::{Cause, Project, Session, SessionInfo, State, Task, ports::BranchFate};
use tokio::task::JoinSet;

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
    // The tests run in the session, so that ending a loser ends its tests too.
    let agent_then_test = ["sh", "-c", r#""$@" && eval "$TEST""#, "sh"].map(String::from);
    let (mut sessions, mut attempts) = (Vec::new(), JoinSet::new());
    for attempt in 1..=count {
        let task = Task::command(agent_then_test.iter().chain(agent))
            .var("TEST", test)
            .var("ATTEMPT", attempt.to_string());
        let session = project.begin_spawn(task, me.clone()).await?;
        sessions.push(session.clone());
        attempts.spawn(async move {
            session.wait_until(|info| !matches!(info.state, State::Starting | State::Running)).await
        });
    }

    while let Some(attempt) = attempts.join_next().await {
        let attempt = attempt??;
        if attempt.exit_code == Some(0) {
            return crown(&attempt, &sessions, me).await;
        }
    }
    bail!("no attempt passed `{test}`")
}

/// Ends every session, and says where the winner's work is. The losers' is saved too.
async fn crown(winner: &SessionInfo, sessions: &[Session], me: &Cause) -> Result<()> {
    for session in sessions {
        let report = session.terminate(me.clone().because(format!("{} won", winner.id))).await?;
        if *session.id() == winner.id {
            // A teardown keeps a branch that has unmerged commits, and puts the rest in a ref.
            match report.saved {
                Some(saved) if saved.changed_files > 0 || report.branch == BranchFate::Deleted => {
                    println!("the winner is {}", saved.reference)
                }
                _ => println!("the winner is {}", winner.branch),
            }
        }
    }
    Ok(())
}
