//! Ends sessions that run past a time budget, with a cause of its own. A pin stops it.
//!
//! It starts one session for each command, and pins those that begin with `pin:`.
//!
//! ```text
//! cargo run -p ao-examples --bin budget_keeper -- DATA_FOLDER REPO 2s 'sleep 60' 'pin:sleep 5'
//! ```

use anyhow::{Result, bail};
use ao_actors::{Cause, ErrorCode, Session, Span, State, Task};
use tokio::task::JoinSet;

const USAGE: &str = "BUDGET COMMAND...";

fn main() -> Result<()> {
    let me = Cause::embedder("budget-keeper");
    ao_examples::main(&me, USAGE, async |_, project, args| {
        let [budget, commands @ ..] = args else { bail!("arguments: DATA_FOLDER REPO {USAGE}") };
        let budget: Span = budget.parse()?;
        let mut keepers = JoinSet::new();
        for command in commands {
            let task = match command.strip_prefix("pin:") {
                Some(command) => Task::command(["sh", "-c", command]).pinned(),
                None => Task::command(["sh", "-c", command]),
            };
            keepers.spawn(keep(project.spawn(task, me.clone()).await?, budget, me.clone()));
        }
        keepers.join_all().await.into_iter().collect()
    })
}

async fn keep(session: Session, budget: Span, me: Cause) -> Result<()> {
    let id = session.id();
    if tokio::time::timeout(budget.into(), session.wait_until(|info| info.state != State::Running))
        .await
        .is_ok()
    {
        println!("{id} finished within its budget");
        return Ok(());
    }
    match session.terminate(me.because(format!("it ran past {budget}"))).await {
        Ok(_) => println!("{id} was ended, because {}", session.info()?.cause),
        // The refusal is in the journal. Only `Kill::forced()` would override the pin.
        Err(refusal) if refusal.code == ErrorCode::SessionPinned => {
            println!("{id} is over its budget, but {refusal}")
        }
        Err(error) => return Err(error.into()),
    }
    Ok(())
}
