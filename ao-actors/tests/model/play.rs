//! Playing one history.
//!
//! The actors run on this thread, and only inside `block_on`. So what is checked between two steps
//! is one instant, and to drop the async runtime is to crash.

use std::time::{Duration, Instant};

use ao_actors::{
    Action, Caller, Cause, Change, ErrorCode, Event, EventFilter, Kill, Kind, QueueEntry, Records,
    Restore, SessionFilter, SessionId, SessionInfo, Sessions, State, Status, Supervisor, Sweep,
    Task, Timestamp,
    ports::{Exit, MergeMethod, Runtime as _},
    testkit::{Armed, Call, Trap},
};
use futures_util::FutureExt;
use proptest::test_runner::{TestCaseError, TestCaseResult};
use tokio::{runtime::Runtime, task::JoinHandle, time::timeout};

use crate::{
    history::{Act, Bulk, CHECKS, Failure, Fault, History, Order, Pace, Slot, Step, Terms, Who},
    machine::{self, DiskFault, Machine, PATIENCE, me},
    promises::{self, require},
    replay::{DestructiveCall, GivenOrder, TestLog, replay_session},
};

const PROJECTS: [&str; 2] = ["app", "lib"];
const FORCED: Terms = Terms { force: true, orchestrators: true };

struct Play {
    runtime: Runtime,
    /// `None` only in the middle of a crash.
    supervisor: Option<Supervisor>,
    /// Each with the step at which it ends.
    traps: Vec<(usize, Armed)>,
    disk: Option<(usize, DiskFault)>,
    calls: Vec<JoinHandle<ao_actors::Result<()>>>,
    has_panicked: bool,
    has_checks: bool,
    at: usize,
    sessions: Vec<SessionInfo>,
    log: TestLog,
    machine: Machine,
}

/// Returns the journal, if every promise was kept.
pub(crate) fn play(history: &History) -> Result<Vec<Event>, TestCaseError> {
    let machine = Machine::new(&history.settings.join("\n"));
    let runtime = new_runtime();
    let ao = runtime.block_on(machine.start())?;
    for name in PROJECTS {
        runtime.block_on(ao.add_project(machine.repo(name).path(), me()))?;
    }
    let mut play = Play {
        runtime,
        supervisor: Some(ao),
        traps: Vec::new(),
        disk: None,
        calls: Vec::new(),
        has_panicked: false,
        has_checks: history.settings.contains(&CHECKS),
        at: 0,
        sessions: Vec::new(),
        log: TestLog::default(),
        machine,
    };
    let _spies = [Call::End, Call::Remove].map(|call| play.spy(call));
    let kept = history.steps.iter().try_for_each(|step| play.step(step));
    let kept = kept.and_then(|()| play.finish());
    play.clear_faults();
    kept.map_err(|why| {
        let events =
            Records::read(play.machine.home()).unwrap().events(&EventFilter::default()).unwrap();
        let line = |it: &Event| {
            let id = it.session_id.as_ref().map_or("", SessionId::as_str);
            format!("{:4} {id:6} {}, because {}\n", it.seq, it.change, it.cause)
        };
        TestCaseError::fail(format!("{why}\n{}", events.iter().map(line).collect::<String>()))
    })
}

fn new_runtime() -> Runtime {
    tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap()
}

impl Play {
    fn step(&mut self, step: &Step) -> TestCaseResult {
        self.at += 1;
        self.traps.retain(|(until, _)| *until >= self.at);
        self.disk.take_if(|(until, _)| *until < self.at);
        match *step {
            Step::Order(who, order, slot, pace) => self.order(who, order, slot, pace),
            Step::Act(act, slot) => self.act(act, slot),
            Step::Fault(fault, steps) => self.arm(fault, self.at + steps),
            Step::PanicAt(point) => {
                self.has_panicked = true;
                machine::panic_at(point);
            }
            Step::PanicProject(slot) => {
                self.has_panicked = true;
                let project = self.ao().project(PROJECTS[slot % 2])?;
                self.run_for(30, machine::panic_project(&project));
            }
            Step::PanicRoot => {
                self.has_panicked = true;
                self.run_for(30, self.machine.panic_root(self.ao()));
            }
            Step::Pause { millis } => self.pause(millis),
            Step::Restart(sessions) => self.restart(sessions)?,
            Step::Crash { loses_index, reboots } => self.crash(loses_index, reboots)?,
        }
        self.look()
    }

    /// Checks what must hold at every instant. Then each live agent does some work.
    fn look(&mut self) -> TestCaseResult {
        let fakes = &self.machine.fakes;
        self.sessions = self.ao().records().sessions(&SessionFilter::all())?;
        promises::terminated_means_nothing_is_held(&self.sessions, fakes)?;
        promises::nothing_is_removed_before_it_is_saved(&self.sessions, fakes, &self.log)?;
        for project in PROJECTS.into_iter().filter(|_| self.has_checks) {
            let is_red = self.machine.repo(project).files("main").contains_key("bad");
            require!(!is_red, "landing: the base of {project} holds work that fails the checks");
        }
        for SessionInfo { id, .. } in &self.sessions {
            let text = format!("as of step {}", self.at - 1);
            for name in [format!("{id}.txt"), ".env".to_owned()] {
                if fakes.agent(id).write(&name, &text) {
                    self.log.work.entry(id.clone()).or_default().insert(name, text.clone());
                }
            }
        }
        Ok(())
    }

    fn order(&mut self, who: Who, order: Order, slot: Slot, pace: Pace) {
        let session = self.pick(slot).map(|it| it.id.clone());
        if session.is_none() && !matches!(order, Order::Spawn { .. }) {
            return;
        }
        if let (Order::Merge { is_bad }, Some(id)) = (order, &session) {
            if is_bad {
                self.machine.fakes.agent(id).write("bad", "");
            }
            self.act(Act::Commit, slot);
            self.log.merged.insert(id.clone());
        }
        let cause = self.give(who, order, session.clone());
        let call = call(self.ao().clone(), order, PROJECTS[slot % 2], session, cause);
        let millis = match pace {
            Pace::Answered if self.traps.is_empty() => 1000,
            Pace::Answered => 100,
            Pace::Millis(millis) => millis,
            Pace::Dropped => return drop(self.run_for(0, async { call.now_or_never() })),
        };
        let (answered, answer) = tokio::sync::oneshot::channel::<()>();
        self.calls.push(self.runtime.spawn(call.inspect(|_| drop(answered))));
        self.run_for(millis, answer);
    }

    /// Notes an order, and returns a cause that is its alone.
    fn give(&mut self, who: Who, order: Order, session: Option<SessionId>) -> Cause {
        let (who, cause) = match who {
            Who::Agent(slot) if let Some(it) = self.pick(slot) => {
                (who, Cause::agent(it.id.clone(), it.kind, Caller::default()))
            }
            Who::Script => (who, Cause::cli(Caller::default(), false)),
            Who::Person | Who::Agent(_) => (Who::Person, Cause::board()),
        };
        let cause = cause.because(format!("step {}", self.at - 1));
        let session = session.filter(|_| !matches!(order, Order::Sweep(..)));
        self.log.orders.push(GivenOrder { cause: cause.clone(), who, order, session });
        cause
    }

    fn act(&mut self, act: Act, slot: Slot) {
        let Some(SessionInfo { id, branch, state, .. }) = self.pick(slot).cloned() else { return };
        let (agent, worktree) = (self.machine.fakes.agent(&id), self.machine.fakes.worktree(&id));
        let (repo, log) = (self.machine.repo(id.project().as_str()), &mut self.log);
        match act {
            Act::Exit(code) => log.exits.extend(agent.exit(code).then_some((id, code))),
            Act::LoseTerminal => {
                log.lost.extend(agent.die(Exit::Lost("tmux died".to_owned())).then_some(id));
            }
            Act::Commit if agent.is_alive() => drop(worktree.commit()),
            Act::MergePull if agent.is_alive() && worktree.commit().is_some() => {
                repo.merge_pull(repo.open_pull(&branch));
                log.merged.insert(id);
            }
            Act::DeleteWorktree if worktree.delete() => drop(log.work.remove(&id)),
            Act::MoveBranch if state == State::Terminated => {
                repo.commit(&branch, "moved", "by hand");
                log.moved.insert(id);
            }
            Act::Commit | Act::MergePull | Act::DeleteWorktree | Act::MoveBranch => {}
        }
    }

    fn arm(&mut self, fault: Fault, until: usize) {
        let Fault::Port { call, failure, afterwards } = fault else {
            self.disk = None;
            let is_full = matches!(fault, Fault::FullDisk);
            let fault = if is_full { self.machine.fill_disk() } else { self.machine.slow_disk() };
            return self.disk = Some((until, fault));
        };
        self.has_panicked |= failure == Failure::Panic;
        let trap = match failure {
            Failure::Fail => Trap::fail(call),
            Failure::Hang => Trap::hang(call),
            Failure::Panic => Trap::panic(call).once(),
        };
        let trap = if afterwards { trap.afterwards() } else { trap };
        self.traps.push((until, self.machine.fakes.arm(trap)));
    }

    fn spy(&self, call: Call) -> Armed {
        let (fakes, destructive_calls) =
            (self.machine.fakes.clone(), self.log.destructive_calls.clone());
        let journal = self.machine.home().join("journal.jsonl");
        self.machine.fakes.arm(Trap::spy(call, move |session| {
            if call == Call::Remove || fakes.agent(session).is_alive() {
                let events = std::fs::read_to_string(&journal).unwrap().matches('\n').count();
                destructive_calls.lock().unwrap().push(DestructiveCall {
                    call,
                    session: session.clone(),
                    events,
                });
            }
        }))
    }

    fn clear_faults(&mut self) {
        (self.traps, self.disk) = (Vec::new(), None);
        machine::call_off_panics();
    }

    fn restart(&mut self, sessions: Sessions) -> TestCaseResult {
        let bulk = if sessions == Sessions::Terminate { Bulk::Kill } else { Bulk::Stop };
        let terms = Terms { force: false, orchestrators: true };
        let cause = match sessions {
            Sessions::LeaveRunning => me(),
            _ => self.give(Who::Person, Order::Sweep(bulk, terms), None),
        };
        let ao = self.ao().clone();
        let mut shutdown = self.runtime.spawn(async move { ao.shutdown(sessions, cause).await });
        if self.run_for(100, &mut shutdown).is_none() {
            self.clear_faults();
            require!(self.run(shutdown).is_some(), "the shutdown never ended");
        }
        self.crash(false, false)
    }

    fn crash(&mut self, loses_index: bool, reboots: bool) -> TestCaseResult {
        let mut changes = self.ao().changes();
        self.runtime = new_runtime();
        self.calls.clear();
        if reboots {
            let fakes = &self.machine.fakes;
            let ids =
                self.ao().records().sessions(&SessionFilter::all())?.into_iter().map(|it| it.id);
            self.log.lost.extend(ids.filter(|id| fakes.agent(id).is_alive()));
            fakes.reboot();
        }
        self.supervisor = None;
        let freed = self.run(async { while changes.changed().await {} });
        require!(freed.is_some(), "the data folder was never freed");
        if loses_index {
            std::fs::remove_dir_all(self.machine.home().join("index"))?;
        }
        self.supervisor = Some(self.runtime.block_on(self.machine.start())?);
        self.replay().map(drop)
    }

    /// With the faults gone, all must come to rest. Then every session is ended and brought back.
    fn finish(&mut self) -> Result<Vec<Event>, TestCaseError> {
        self.clear_faults();
        self.come_to_rest()?;
        self.await_answers()?;
        self.replay()?;

        // What a dropped call began could still land, in the middle of what follows.
        self.machine.configure(if self.has_checks { CHECKS } else { "" });
        self.crash(false, false)?;
        self.come_to_rest()?;
        self.until("every session is terminated", |play| {
            play.order(Who::Person, Order::Sweep(Bulk::Kill, FORCED), 0, Pace::Answered);
            play.sessions.iter().all(|it| it.state == State::Terminated)
        })?;
        self.await_answers()?;
        for SessionInfo { id, .. } in self.sessions.clone() {
            self.bring_back(&id)?;
        }
        let terminals = self.runtime.block_on(self.machine.fakes.runtime().terminals())?;
        require!(terminals.is_empty(), "complete: the terminals {terminals:?} are left");

        for project in PROJECTS {
            let processes = self.machine.fakes.agent(&format!("{project}-0").parse()?).processes();
            require!(processes.is_empty(), "complete: a check of {project} has left a process");
        }

        let events = self.replay()?;
        promises::every_head_lands_once_or_not_at_all(&events, &self.log, &self.machine)?;
        promises::every_ending_has_a_cause(&events, &self.log)?;
        promises::no_pinned_session_ends_without_force(&events, &self.log)?;
        promises::no_message_is_typed_twice(&self.machine.fakes, &self.log)?;
        Ok(events)
    }

    fn await_answers(&mut self) -> TestCaseResult {
        for call in std::mem::take(&mut self.calls) {
            let Some(answer) = self.run(call) else {
                return Err(TestCaseError::fail("truthful: a call was never answered"));
            };
            let failure = answer.ok().and_then(Result::err);
            let is_lost = failure.as_ref().is_some_and(|error| error.code == ErrorCode::Internal);
            require!(self.has_panicked || !is_lost, "an order was lost: {failure:?}");
        }
        Ok(())
    }

    fn come_to_rest(&mut self) -> TestCaseResult {
        self.until("every order is carried out, and every state is true", |play| {
            let events = play.ao().records().events(&EventFilter::default()).unwrap();
            let queue = play.ao().records().queue(None);
            let is_paused = |entry: &QueueEntry| entry.message.ends_with("until it is restored");
            let mut is_at_rest = queue.checking.is_empty() && queue.waiting.iter().all(is_paused);
            for (slot, it) in play.sessions.clone().into_iter().enumerate() {
                let agent = play.machine.fakes.agent(&it.id);
                is_at_rest &=
                    replay_session(&events, &it.id).is_some_and(|then| then.intent.is_none());
                is_at_rest &= match it.state {
                    State::Starting => it.status == Status::Queued,
                    State::Running => agent.is_alive(),
                    State::Terminating => false,
                    _ => agent.processes().is_empty(),
                };
                // A back-off doubles at each failure, and a person need not wait it out.
                let is_stuck = |event: &&Event| {
                    event.session_id.as_ref() == Some(&it.id)
                        && matches!(event.change, Change::TeardownStuck { .. })
                };
                if it.state == State::Terminating && events.iter().filter(is_stuck).count() > 1 {
                    play.at += 1;
                    play.order(Who::Person, Order::Kill(FORCED), slot, Pace::Answered);
                }
            }
            is_at_rest
        })
    }

    /// Each look on the way checks that the work is back.
    fn bring_back(&mut self, id: &SessionId) -> TestCaseResult {
        let session = self.ao().session(id)?;
        match self.run(session.restore(me())) {
            Some(Ok(_)) => self.look()?,
            Some(Err(error)) if error.code == ErrorCode::BranchMoved => {
                require!(self.log.moved.contains(id), "lossless: {error}");
            }
            other => require!(false, "lossless: {id} did not come back: {other:?}"),
        }
        self.at += 1;
        let cause = self.give(Who::Person, Order::Kill(FORCED), Some(id.clone()));
        let ended = self.run(session.terminate_with(Kill::forced(), cause));
        require!(matches!(ended, Some(Ok(_))), "complete: {id} did not end: {ended:?}");
        self.look()
    }

    fn until(
        &mut self,
        goal: &str,
        mut is_reached: impl FnMut(&mut Self) -> bool,
    ) -> TestCaseResult {
        let deadline = Instant::now() + PATIENCE;
        loop {
            self.at += 1;
            self.look()?;
            if is_reached(self) {
                return Ok(());
            }
            let states: Vec<_> =
                self.sessions.iter().map(|it| (it.id.as_str(), it.state)).collect();
            require!(Instant::now() < deadline, "it never came about that {goal}: {states:?}");
            let mut changes = self.ao().changes();
            self.run_for(200, changes.changed());
        }
    }

    fn replay(&self) -> Result<Vec<Event>, TestCaseError> {
        let home = self.machine.home();
        promises::replaying_the_journal_gives_the_stored_state(&home, self.ao().records())
    }

    fn ao(&self) -> &Supervisor {
        self.supervisor.as_ref().unwrap()
    }

    fn pick(&self, slot: Slot) -> Option<&SessionInfo> {
        self.sessions.get(slot.checked_rem(self.sessions.len())?)
    }

    fn pause(&self, millis: u64) {
        self.run_for(millis, std::future::pending::<()>());
    }

    /// Lets the actors run until `work` is done, or for this long.
    fn run_for<T>(&self, millis: u64, work: impl Future<Output = T>) -> Option<T> {
        // A port's panic may reach the caller.
        let work = std::panic::AssertUnwindSafe(work).catch_unwind();
        let limit = Duration::from_millis(millis);
        self.runtime.block_on(async { timeout(limit, work).await.ok()?.ok() })
    }

    fn run<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        self.runtime.block_on(async { timeout(PATIENCE, work).await.ok() })
    }
}

async fn call(
    ao: Supervisor,
    order: Order,
    project: &str,
    session: Option<SessionId>,
    cause: Cause,
) -> ao_actors::Result<()> {
    let session = ao.session(session.as_ref().map_or("", SessionId::as_str));
    let kill = |terms: Terms| {
        let mut kill = Kill::default();
        (kill.force, kill.include_orchestrator) = (terms.force, terms.orchestrators);
        kill
    };
    match order {
        Order::Spawn { pinned, orchestrator } => {
            let mut task = Task::default();
            task.pinned = pinned;
            task.kind = if orchestrator { Kind::Orchestrator } else { Kind::Worker };
            ao.project(project)?.spawn(task, cause).await.map(drop)
        }
        Order::Kill(terms) => session?.terminate_with(kill(terms), cause).await.map(drop),
        Order::Restore => session?.restore(cause).await.map(drop),
        Order::Pin => session?.pin(cause).await.map(drop),
        Order::Unpin => session?.unpin(cause).await.map(drop),
        Order::Purge(terms) => session?.purge_with(kill(terms), cause).await,
        Order::Send => session?.send(cause.reason().unwrap().to_owned(), cause).await.map(drop),
        Order::Check => session?.check(cause).await.map(drop),
        Order::CancelLanding => session?.cancel_landing(cause).await.map(drop),
        Order::Merge { .. } => session?.merge(MergeMethod::Merge, cause).await.map(drop),
        Order::ResetBreaker => ao.project(project)?.reset_breaker(cause).await,
        Order::Sweep(bulk, terms) => {
            let mut sweep = Sweep::new(match bulk {
                Bulk::Kill => Action::Kill,
                Bulk::Cleanup => Action::Cleanup,
                Bulk::Stop => Action::Stop,
                Bulk::Restore => Action::Restore(Restore::default()),
                Bulk::RestoreSince => {
                    Action::RestoreSince(Timestamp::default(), Restore::default())
                }
            });
            (sweep.force, sweep.include_orchestrator) = (terms.force, terms.orchestrators);
            let listed = ao.plan(&sweep, &cause).await?.sessions.into_iter().map(|it| it.id);
            ao.carry_out(sweep, listed.collect(), cause).await.map(drop)
        }
    }
}
