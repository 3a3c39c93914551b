//! The runtime in memory.

use std::{path::Path, time::Duration};

use ao_core::{
    Environment, Error, ErrorCode, Result, SessionId,
    ports::{
        Ended, Exit, Extent, Input, Job, JobResult, Launch, Marker, Probe, Runtime, Screen, Seat,
        Typed, async_trait,
    },
};

use super::{
    Call,
    state::{Agent, Shell, State},
    trap::Moment,
    world::World,
};

const SIGTERM: i32 = 15;

/// A [`Runtime`] that starts no process.
///
/// An agent lives until it is ended, or until its [`FakeAgent`](super::FakeAgent) exits. Jobs, and
/// agents of the form `sh -c SCRIPT`, act out these commands, parted by `;` or a new line:
///
/// | command | does |
/// |---|---|
/// | `echo WORDS` | prints them; a word may be `$NAME`, `$$` or `$!` |
/// | `read NAME` | waits for a typed line |
/// | `sleep …` | waits until it is ended, whatever the time |
/// | `test ! -e NAME` | as a check, exits with 1 if the merged result has that file |
/// | `… &` | leaves a process behind |
/// | `exit STATUS` | exits, as the script's end does with 0 |
/// | any other | nothing |
#[derive(Clone, Debug)]
pub struct FakeRuntime(pub(super) World);

impl State {
    fn shell(
        &mut self,
        seat: &Seat,
        script: &str,
        directory: &Path,
        mut env: Environment,
    ) -> Result<Shell> {
        if !self.has_folder(directory) && !directory.is_dir() {
            let message = format!("there is no folder {}", directory.display());
            return Err(Error::new(ErrorCode::RuntimeFailed, message));
        }
        env.set(Marker::VARIABLE, seat.marker.as_str());
        env.set("PWD", directory.to_string_lossy());
        let is_busy = self.processes.get(&seat.session).is_some_and(|its| its.job.is_some());
        self.note_breach_if(
            is_busy,
            &seat.session,
            "something was started beside an abandoned job",
        );
        let mut shell = Shell::new(script, env, &mut self.last_pid);
        shell
            .files
            .extend(self.queues.get(directory).iter().flat_map(|it| it.files.keys().cloned()));
        Ok(shell)
    }

    fn agent(&self, seat: &Seat) -> Option<&Agent> {
        self.processes.get(&seat.session)?.agent.as_ref()
    }

    fn probe(&self, seat: &Seat, launch: u32) -> Probe {
        let agent = self.agent(seat).filter(|agent| agent.launch == launch);
        agent.map_or(Probe::Absent, |agent| agent.exit.clone().map_or(Probe::Alive, Probe::Dead))
    }
}

#[async_trait]
impl Runtime for FakeRuntime {
    async fn check(&self) -> Result<String> {
        self.0.call(Call::CheckRuntime, None, |_| Ok("a runtime in memory".to_owned())).await
    }

    async fn launch(&self, seat: &Seat, launch: &Launch) -> Result<()> {
        let script = match &launch.argv[..] {
            [sh, flag, script, ..] if sh.ends_with("sh") && flag == "-c" => script,
            _ => "sleep",
        };
        let start = |state: &mut State| {
            let shell = state.shell(seat, script, &launch.directory, launch.env.clone())?;
            state.note_breach_if(
                state.agent(seat).is_some(),
                &seat.session,
                "a second agent was launched",
            );
            let processes = state.processes.entry(seat.session.clone()).or_default();
            processes.orphans.extend(processes.live_pid());
            processes.launches.push(launch.clone());
            processes.agent = Some(Agent { launch: launch.number, shell, exit: None });
            processes.run(&mut state.last_pid);
            Ok(())
        };
        self.0.call(Call::Launch, Some(&seat.session), start).await
    }

    async fn probe(&self, seat: &Seat, launch: u32) -> Probe {
        let probe = |state: &mut State| Ok(state.probe(seat, launch));
        let probed = self.0.call(Call::Probe, Some(&seat.session), probe).await;
        probed.unwrap_or_else(|error| Probe::Unknown(error.message))
    }

    async fn wait(&self, seat: &Seat, launch: u32) -> Exit {
        let exit = |state: &State| match state.probe(seat, launch) {
            Probe::Dead(exit) => Some(exit),
            Probe::Absent => Some(Exit::Lost("its terminal has gone".to_owned())),
            _ => None,
        };
        self.0.watch(Call::Wait, Some(&seat.session), exit).await
    }

    async fn health_check(&self) -> Result<()> {
        self.0.call(Call::HealthCheck, None, |_| Ok(())).await
    }

    async fn screen(&self, seat: &Seat, _: Extent) -> Result<Option<Screen>> {
        let show = |agent: &Agent| {
            let mut screen = Screen::default();
            (screen.text, screen.columns, screen.rows) = (agent.shell.output.clone(), 80, 24);
            screen
        };
        self.0
            .call(Call::Screen, Some(&seat.session), |state| Ok(state.agent(seat).map(show)))
            .await
    }

    async fn type_in(&self, seat: &Seat, input: &Input) -> Result<Typed> {
        let keys = match input {
            Input::Paste(text) | Input::Keys(text) => text.clone(),
            Input::Line(text) => format!("{text}\r"),
            _ => return Err(Error::new(ErrorCode::InvalidInput, "that input cannot be typed")),
        };
        let type_in = |state: &mut State| {
            let processes = state.processes.entry(seat.session.clone()).or_default();
            let Some(agent) = processes.live_agent() else { return Ok(Typed::NoAgent) };
            agent.shell.input += &keys;
            processes.typed += &keys;
            processes.run(&mut state.last_pid);
            Ok(Typed::Sent)
        };
        self.0.call(Call::TypeIn, Some(&seat.session), type_in).await
    }

    async fn run(&self, seat: &Seat, job: &Job) -> Result<JobResult> {
        let (world, session) = (&self.0, &seat.session);
        let (shell, exit) = world.change(|state| {
            let mut shell = state.shell(seat, &job.script, &job.directory, job.env.clone())?;
            let processes = state.processes.entry(session.clone()).or_default();
            processes.job = Some(shell.pid);
            let exit = shell.run(&mut state.last_pid, &mut processes.orphans);
            Ok::<_, Error>((shell, exit))
        })?;
        let passed = world.run_traps(Moment::Before, Call::Run, Some(session)).await;
        let ended = world.until(|state| {
            (state.processes[session].job != Some(shell.pid)).then_some(Exit::Signal(SIGTERM))
        });
        let mut result = JobResult::default();
        result.exit = match job.time_limit {
            _ if exit.is_some() || passed.is_err() => exit,
            Some(limit) => tokio::time::timeout(limit, ended).await.ok(),
            None => Some(ended.await),
        };
        world.change(|state| {
            let processes = state.processes.entry(session.clone()).or_default();
            let job = processes.job.take_if(|pid| *pid == shell.pid);
            processes.orphans.extend(job.filter(|_| result.exit.is_none()));
        });
        result.output = shell.output;
        passed.and(world.run_traps(Moment::After, Call::Run, Some(session)).await).map(|()| result)
    }

    async fn end(&self, seat: &Seat, _: Duration) -> Result<Ended> {
        let end = |state: &mut State| {
            let processes = state.processes.entry(seat.session.clone()).or_default();
            let mut ended = Ended::default();
            ended.processes = processes.pids().len();
            ended.terminal = processes.agent.take().is_some();
            (processes.job, processes.orphans) = (None, Vec::new());
            Ok(ended)
        };
        self.0.call(Call::End, Some(&seat.session), end).await
    }

    async fn owner(&self, pid: u32, seats: &[Seat]) -> Option<SessionId> {
        let find = |state: &mut State| {
            let owns = |id: &&SessionId| {
                state.processes.get(id).is_some_and(|processes| processes.pids().contains(&pid))
            };
            Ok(seats.iter().map(|seat| &seat.session).find(owns).cloned())
        };
        self.0.call(Call::Owner, None, find).await.ok()?
    }

    async fn terminals(&self) -> Result<Vec<String>> {
        let list = |state: &mut State| {
            let open = state.processes.iter().filter(|(_, processes)| processes.agent.is_some());
            Ok(open.map(|(session, _)| session.to_string()).collect())
        };
        self.0.call(Call::Terminals, None, list).await
    }

    async fn release(&self) -> Result<()> {
        self.0.call(Call::Release, None, |_| Ok(())).await
    }
}
