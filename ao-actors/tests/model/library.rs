//! The parts of the library that the `ao` command does not use.

use std::{error::Error as _, io, sync::Arc};

use ao_actors::{
    AgentProfile, ErrorCode, Kill, Records, State, Supervisor, Task,
    ports::{Runtime, Workspace},
};

use crate::machine::{Machine, me, spawn};

#[tokio::test]
async fn one_session_is_suspended_and_restored_and_a_pin_needs_force() {
    let (machine, _ao, app) = Machine::running("").await;
    let (session, other) = (spawn(&app).await, spawn(&app).await);
    machine.fakes.agent(session.id()).write("draft.txt", "half");
    session.pin(me()).await.unwrap();
    assert_eq!(session.suspend(me()).await.unwrap_err().code, ErrorCode::SessionPinned);

    let info = session.suspend_with(Kill::forced(), me().because("too hot")).await.unwrap();

    assert_eq!((info.state, info.cause.reason()), (State::Stopped, Some("too hot")));
    assert!(!machine.fakes.agent(session.id()).is_alive());
    assert!(machine.fakes.agent(other.id()).is_alive());
    assert!(machine.fakes.worktree(session.id()).files().unwrap().contains_key("draft.txt"));
    assert_eq!(session.restore(me()).await.unwrap().state, State::Running);
}

#[tokio::test]
async fn adapters_are_chosen_at_run_time_and_a_profile_is_given_in_code() {
    let machine = Machine::new("");
    let runtime: Box<dyn Runtime> = Box::new(machine.fakes.runtime());
    let workspace: Arc<dyn Workspace> = Arc::new(machine.fakes.workspace());
    let profile = AgentProfile::command(["sh", "--task", "{prompt}"]).unwrap();
    let builder = Supervisor::builder(machine.home()).runtime(runtime).workspace(workspace);
    let ao = builder.agent("mine", profile).start(me()).await.unwrap();

    let task = Task::prompt("fix it").agent("mine");
    let session = ao.spawn_in(machine.repo("app").path(), task, me()).await.unwrap();

    assert_eq!(machine.fakes.agent(session.id()).launches()[0].argv, ["sh", "--task", "fix it"]);
    let refused = AgentProfile::from_toml("comand = ['sh']").unwrap_err();
    assert!(refused.code == ErrorCode::InvalidSettings && refused.message.contains("comand"));
}

#[test]
fn an_error_has_the_one_underneath_as_its_source() {
    let error = Records::read(Machine::new("").home().join("missing")).unwrap_err();
    let source = error.source().and_then(|source| source.downcast_ref::<io::Error>());
    assert_eq!(source.map(io::Error::kind), Some(io::ErrorKind::NotFound));
}

#[tokio::test]
async fn no_permit_can_be_had_beside_a_supervisor() {
    let _running = Machine::running("").await;
    assert!(ao_core::rules::guard::PermitIssuer::take().is_none());
}
