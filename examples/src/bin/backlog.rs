//! Takes a file of tasks to landed code, and says what is left for a person.
//!
//! ```text
//! cargo run -p ao-examples --bin backlog -- DATA_FOLDER REPO tasks.toml
//! ```
//!
//! The tasks should be commands, such as `["claude", "-p", "…"]`, which are finished when they exit
//! with status 0. An agent's `ao done` needs the `ao` program on its `PATH`.

use anyhow::{Result, bail};
use ao_actors::{Backlog, Cause, Task};

const USAGE: &str = "TASK_FILE";

fn main() -> Result<()> {
    let me = Cause::embedder("backlog");
    ao_examples::main(&me, USAGE, async |ao, project, args| {
        let [file] = args else { bail!("arguments: DATA_FOLDER REPO {USAGE}") };
        let backlog = Backlog::from_toml(file, &std::fs::read(file)?, &Task::default().land())?;
        let entries = project.spawn_all(backlog, me.clone()).await?;

        // With no goal, a wait ends once a task has landed or can go no further by itself.
        let mut open: Vec<_> = entries.into_iter().filter_map(|it| it.session_id).collect();
        while !open.is_empty() {
            let settled = ao.wait_for_any(&open, &[]).await?;
            open.retain(|id| *id != settled.id);
        }
        for item in ao.records().inbox(Some(project.id()), false)? {
            println!("{} {}: {}", item.display_name.unwrap_or_default(), item.kind, item.message);
        }
        Ok(())
    })
}
