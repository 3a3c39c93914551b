//! Playing a session's agent in a test.

use ao_core::{
    SessionId,
    ports::{Exit, Launch},
};

use super::{
    state::{Agent, Processes},
    world::World,
};

/// Plays a session's agent. An act does nothing, and returns `false`, while no agent is alive.
#[derive(Clone, Debug)]
pub struct FakeAgent {
    pub(super) world: World,
    pub(super) session: SessionId,
}

impl FakeAgent {
    /// Whether it has been launched, and has neither exited nor been ended.
    pub fn is_alive(&self) -> bool {
        self.pid().is_some()
    }

    /// Its made-up process id, while it is alive.
    pub fn pid(&self) -> Option<u32> {
        self.read(Processes::live_pid)
    }

    /// The ids of all the session's live processes: the agent, a job, and what those have left.
    pub fn processes(&self) -> Vec<u32> {
        self.read(Processes::pids)
    }

    /// Every launch of the session so far.
    pub fn launches(&self) -> Vec<Launch> {
        self.read(|processes| processes.launches.clone())
    }

    /// All that has been typed to it, in any launch, with `\r` for Enter.
    pub fn typed(&self) -> String {
        self.read(|processes| processes.typed.clone())
    }

    /// Prints a line on its terminal.
    pub fn print(&self, line: &str) -> bool {
        self.act(|agent| agent.shell.output += &format!("{line}\n"))
    }

    /// Writes a file in its worktree, if that is there.
    pub fn write(&self, name: &str, text: &str) -> bool {
        self.world.change(|state| {
            state.processes.get(&self.session).and_then(Processes::live_pid).is_some()
                && state.write(&self.session, name, text)
        })
    }

    /// Exits with this status.
    pub fn exit(&self, status: i32) -> bool {
        self.die(Exit::Code(status))
    }

    /// Ends in this way: by a signal, say, or [lost](Exit::Lost) with its terminal.
    pub fn die(&self, exit: Exit) -> bool {
        self.act(|agent| agent.exit = Some(exit))
    }

    fn read<T: Default>(&self, read: impl FnOnce(&Processes) -> T) -> T {
        self.world.read(|state| state.processes.get(&self.session).map(read).unwrap_or_default())
    }

    fn act(&self, act: impl FnOnce(&mut Agent)) -> bool {
        self.world.change(|state| {
            let agent = state.processes.get_mut(&self.session).and_then(Processes::live_agent);
            agent.map(act).is_some()
        })
    }
}
