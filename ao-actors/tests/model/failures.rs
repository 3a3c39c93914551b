//! An actor's death is never a session's death, and a port that hangs holds up no read.

use ao_actors::{
    ErrorCode, EventFilter, Session, SessionFilter, Sessions, State, Supervisor, Task,
    testkit::{Call, Trap},
};
use futures_util::FutureExt;

use crate::machine::{Machine, in_time, me, panic_at, panic_project, reaches, spawn};

/// Two sessions are running when `fault` strikes, which makes `replaced` of their actors start anew.
async fn survives(replaced: usize, fault: impl AsyncFnOnce(&Machine, &Supervisor, &Session)) {
    let (machine, ao, app) = Machine::running("").await;
    let watches = machine.fakes.arm(Trap::spy(Call::Wait, |_| {}));
    let sessions = [spawn(&app).await, spawn(&app).await];
    // Each actor waits once while its agent settles, and once for its exit.
    in_time(watches.caught(4)).await;
    let (ends, seq) = (machine.fakes.arm(Trap::spy(Call::End, |_| {})), ao.records().last_seq());

    fault(&machine, &ao, &sessions[0]).await;
    in_time(watches.caught(4 + replaced)).await;

    assert_eq!((ends.count(), ao.records().last_seq()), (0, seq));
    for session in &sessions {
        let agent = machine.fakes.agent(session.id());
        assert!(agent.is_alive() && agent.launches().len() == 1);
        agent.exit(3);
        assert_eq!(reaches(session, State::Exited).await.exit_code, Some(3));
    }
    assert_eq!(watches.count(), 4 + replaced);
    spawn(&app).await.terminate(me()).await.unwrap();
}

#[tokio::test]
async fn a_panic_in_the_root_ends_no_agent() {
    survives(2, async |machine, ao, _| machine.panic_root(ao).await).await;
}

#[tokio::test]
async fn a_panic_in_a_project_ends_no_agent() {
    survives(2, async |_, ao, _| panic_project(&ao.project("app").unwrap()).await).await;
}

#[tokio::test]
async fn a_panic_in_a_session_ends_no_agent() {
    survives(1, async |_, _, session| {
        panic_at("before:termination_ordered");
        assert_eq!(session.terminate(me()).await.unwrap_err().code, ErrorCode::Internal);
    })
    .await;
}

#[tokio::test]
async fn a_panic_in_a_port_ends_no_agent() {
    survives(1, async |machine, _, session| {
        let _trap = machine.fakes.arm(Trap::panic(Call::Inspect).once());
        assert_eq!(session.terminate(me()).await.unwrap_err().code, ErrorCode::Internal);
    })
    .await;
}

#[tokio::test]
async fn an_order_given_while_the_root_is_down_is_carried_out() {
    let (machine, ao, app) = Machine::running("").await;
    let session = spawn(&app).await;

    machine.panic_root(&ao).await;

    in_time(session.terminate(me())).await.unwrap();
}

#[tokio::test]
async fn a_spent_restart_budget_marks_one_session_only() {
    let (machine, ao, app) = Machine::running("").await;
    let (marked, other) = (spawn(&app).await.id().clone(), spawn(&app).await.id().clone());
    ao.shutdown(Sessions::LeaveRunning, me()).await.unwrap();
    let trap = machine.fakes.arm(Trap::panic(Call::Wait).only(&marked));
    let ao = machine.start().await.unwrap();
    let [marked, other] = [marked, other].map(|id| ao.session(&id).unwrap());

    let info = in_time(marked.wait_until(|info| info.problem.is_some())).await.unwrap();

    assert!(info.problem.unwrap().message.contains("the supervision of app-1 keeps failing"));
    assert_eq!((info.state, trap.count()), (State::Running, 9));
    assert!(machine.fakes.agent(marked.id()).is_alive());
    assert_eq!(other.info().unwrap().problem, None);
    machine.fakes.agent(other.id()).exit(0);
    reaches(&other, State::Exited).await;
    marked.terminate(me()).await.unwrap();
}

#[tokio::test]
async fn reads_answer_while_every_port_hangs() {
    let (machine, ao, app) = Machine::running("").await;
    let (ending, running) = (spawn(&app).await, spawn(&app).await);
    let saving = machine.fakes.arm(Trap::hang(Call::Save));
    assert!(ending.terminate(me()).now_or_never().is_none());
    in_time(saving.caught(1)).await;
    let traps: Vec<_> = Call::ALL.iter().map(|call| machine.fakes.arm(Trap::hang(*call))).collect();

    let sessions = ao.records().sessions(&SessionFilter::all()).unwrap();
    let states: Vec<_> = sessions.iter().map(|session| session.state).collect();
    assert_eq!(states, [State::Terminating, State::Running]);
    assert_eq!(app.info().unwrap().sessions, 2);
    let events = ao.records().events(&EventFilter::default().session(ending.id().clone())).unwrap();
    let last = events.last().unwrap();
    assert_eq!(ao.events(last.seq - 1).next().now_or_never(), Some(Some(Ok(last.clone()))));
    assert!(in_time(running.pin(me())).await.unwrap().is_pinned);

    drop((saving, traps));
    reaches(&ending, State::Terminated).await;
}

#[tokio::test]
async fn a_kill_gets_through_whichever_step_of_a_start_hangs() {
    let (machine, _ao, app) = Machine::running("setup = ['install']").await;
    for call in [Call::Make, Call::Run, Call::Launch, Call::Wait, Call::Probe] {
        let trap = machine.fakes.arm(Trap::hang(call));
        let session = app.begin_spawn(Task::default(), me()).await.unwrap();
        in_time(trap.caught(1)).await;

        in_time(session.terminate(me())).await.unwrap();

        assert_eq!(machine.fakes.agent(session.id()).processes(), [0; 0]);
        assert_eq!(machine.fakes.worktree(session.id()).files(), None);
    }
    assert_eq!(machine.fakes.breaches(), [""; 0]);
}
