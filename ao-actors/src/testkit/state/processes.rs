//! A session's processes, in memory.

use ao_core::ports::{Exit, Launch};

use super::shell::Shell;

/// All that the runtime holds for one session.
#[derive(Debug, Default)]
pub(crate) struct Processes {
    /// From a launch until the next `end`. It stands for the terminal too.
    pub(crate) agent: Option<Agent>,
    /// The job that has not returned to its caller.
    pub(crate) job: Option<u32>,
    pub(crate) orphans: Vec<u32>,
    pub(crate) launches: Vec<Launch>,
    pub(crate) typed: String,
}

#[derive(Debug)]
pub(crate) struct Agent {
    pub(crate) launch: u32,
    pub(crate) shell: Shell,
    pub(crate) exit: Option<Exit>,
}

impl Processes {
    pub(crate) fn live_pid(&self) -> Option<u32> {
        self.agent.as_ref().filter(|agent| agent.exit.is_none()).map(|agent| agent.shell.pid)
    }

    pub(crate) fn pids(&self) -> Vec<u32> {
        self.live_pid().into_iter().chain(self.job).chain(self.orphans.iter().copied()).collect()
    }

    pub(crate) fn live_agent(&mut self) -> Option<&mut Agent> {
        self.agent.as_mut().filter(|agent| agent.exit.is_none())
    }

    pub(crate) fn exit(&mut self, exit: Exit) -> bool {
        self.live_agent().map(|agent| agent.exit = Some(exit)).is_some()
    }

    /// Lets the agent's script go on.
    pub(crate) fn run(&mut self, last_pid: &mut u32) {
        if let Some(agent) = &mut self.agent {
            agent.exit = agent.shell.run(last_pid, &mut self.orphans);
        }
    }
}
