//! What an embedder is promised of the stream, the reader and the data folder.

use std::{collections::BTreeMap, fs, path::Path};

use ao_actors::{
    Action, Caller, Cause, Change, Environment, ErrorCode, Event, EventFilter, Events, Kill, Kind,
    Project, Records, Restore, Session, SessionFilter, Sessions, State, Supervisor, Sweep, Task,
    ports::MergeMethod,
};
use futures_util::{FutureExt, future::join_all};

use crate::machine::{Machine, in_time, me, reaches, spawn};

/// Eight writers at once store more events than the store keeps in memory.
async fn write_many(app: &Project) {
    let write = async |app: Project| {
        let session = spawn(&app).await;
        for _ in 0..75 {
            session.pin(me()).await.unwrap();
            session.unpin(me()).await.unwrap();
        }
    };
    for writer in join_all((0..8).map(|_| tokio::spawn(write(app.clone())))).await {
        writer.unwrap();
    }
}

async fn to_its_end(mut events: Events) -> Vec<Event> {
    let mut all = Vec::new();
    while let Some(event) = events.next().await {
        all.push(event.unwrap());
    }
    all
}

#[tokio::test(flavor = "multi_thread", worker_threads = 3)]
async fn a_stream_has_no_gap_or_repeat_however_its_reader_keeps_up() {
    let (machine, ao, app) = Machine::running("").await;
    let eager = tokio::spawn(to_its_end(ao.events(0)));
    // It gives up each wait at once, and every so often goes on with a new stream.
    let fickle = tokio::spawn({
        let ao = ao.clone();
        async move {
            let (mut all, mut events) = (Vec::<Event>::new(), ao.events(0));
            loop {
                match events.next().now_or_never() {
                    Some(Some(event)) => all.push(event.unwrap()),
                    Some(None) => return all,
                    None => tokio::time::sleep(std::time::Duration::from_millis(1)).await,
                }
                if all.len() % 7 == 0 {
                    events = ao.events(all.last().map_or(0, |last| last.seq));
                }
            }
        }
    });
    let mut slow = ao.events(0);
    let mut slowly = vec![slow.next().await.unwrap().unwrap()];

    write_many(&app).await;
    for _ in 0..500 {
        slowly.push(slow.next().await.unwrap().unwrap());
    }
    ao.shutdown(Sessions::LeaveRunning, me()).await.unwrap();
    slowly.extend(to_its_end(slow).await);

    let journal = Records::read(machine.home()).unwrap().events(&EventFilter::default()).unwrap();
    assert!(journal.len() > 1200 && journal.iter().zip(1..).all(|(event, seq)| event.seq == seq));
    assert_eq!(journal.last().unwrap().change, Change::SupervisorStopped);
    for read in [slowly, in_time(eager).await.unwrap(), in_time(fickle).await.unwrap()] {
        assert!(read == journal, "{} events were read of {}", read.len(), journal.len());
    }

    let ao = machine.start().await.unwrap();
    for after in [0, 1, 63, 64, 255, 256, 257, 1024, journal.len() - 1] {
        assert_eq!(ao.events(after as u64).next().await.unwrap().unwrap(), journal[after]);
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_reader_beside_a_live_owner_sees_a_whole_journal_and_changes_nothing() {
    let (machine, ao, app) = Machine::running("").await;
    let session = spawn(&app).await;
    session.terminate(me().because("it is done")).await.unwrap();
    let busy = spawn(&app).await;

    for round in 0..20 {
        let (home, stored) = (machine.home(), ao.records().last_seq());
        let reading = tokio::task::spawn_blocking(move || Records::read(home).unwrap());
        busy.rename(format!("round {round}"), me()).await.unwrap();
        let events = reading.await.unwrap().events(&EventFilter::default()).unwrap();
        assert!(events.len() as u64 >= stored);
        assert_eq!(events, ao.records().events(&EventFilter::default()).unwrap()[..events.len()]);
    }
    let snapshot = Records::read(machine.home()).unwrap();
    assert_eq!(snapshot.session("app-1").unwrap().cause.reason(), Some("it is done"));
    busy.terminate(me()).await.unwrap();
    assert_eq!(snapshot.session("round 19").unwrap().state, State::Running);

    ao.shutdown(Sessions::LeaveRunning, me()).await.unwrap();
    fs::remove_dir_all(machine.home().join("index")).unwrap();
    let before = contents(&machine.home());
    assert_eq!(
        Records::read(machine.home()).unwrap().sessions(&SessionFilter::all()).unwrap().len(),
        2
    );
    assert!(contents(&machine.home()) == before);
}

#[tokio::test]
async fn two_supervisors_in_one_process_never_meet() {
    let (one, first, first_app) = Machine::running("").await;
    let (two, second, second_app) = Machine::running("").await;
    let (ended, spared) = tokio::join!(spawn(&first_app), spawn(&second_app));
    assert_eq!(ended.id(), spared.id());
    let seq = second.records().last_seq();

    first.shutdown(Sessions::Terminate, me()).await.unwrap();

    assert!(!one.fakes.agent(ended.id()).is_alive());
    assert!(two.fakes.agent(spared.id()).is_alive());
    assert_eq!(second.records().last_seq(), seq);
    assert!(spared.pin(me()).await.unwrap().is_pinned);
    assert_eq!(ended.pin(me()).await.unwrap_err().code, ErrorCode::Unavailable);
}

#[tokio::test]
async fn a_second_owner_is_refused_until_the_first_has_gone() {
    let (machine, ao, app) = Machine::running("").await;
    let id = spawn(&app).await.id().clone();

    let refusal = machine.start().await.unwrap_err();
    assert_eq!(refusal.code, ErrorCode::HomeInUse);
    assert!(refusal.message.ends_with(&format!("process {}", std::process::id())), "{refusal}");
    spawn(&app).await;

    let events = ao.events(0);
    drop((ao, app));
    in_time(to_its_end(events)).await;
    let next = machine.start().await.unwrap();
    assert_eq!(next.records().session(&id).unwrap().state, State::Running);
    assert_eq!(machine.fakes.agent(&id).launches().len(), 1);
}

#[tokio::test]
async fn a_newer_format_is_refused_untouched() {
    let (machine, ao, app) = Machine::running("").await;
    let session = spawn(&app).await;
    ao.shutdown(Sessions::LeaveRunning, me()).await.unwrap();
    fs::write(machine.home().join("format"), "1000\n").unwrap();
    // This release would set a torn line aside, and build a missing index.
    let journal = machine.home().join("journal.jsonl");
    fs::write(&journal, fs::read_to_string(&journal).unwrap() + "{\"torn").unwrap();
    fs::remove_dir_all(machine.home().join("index")).unwrap();
    let before = contents(&machine.home());

    assert_eq!(machine.start().await.unwrap_err().code, ErrorCode::FormatTooNew);
    assert_eq!(Records::read(machine.home()).unwrap_err().code, ErrorCode::FormatTooNew);

    assert!(contents(&machine.home()) == before);
    assert!(machine.fakes.agent(session.id()).is_alive());
}

#[tokio::test]
async fn a_dropped_call_does_not_cancel_its_order() {
    let machine = Machine::new("");
    let (ao, repo) = (machine.start().await.unwrap(), machine.repo("app"));
    let mut events = ao.events(0);
    let mut until = async |is_it: fn(&Change) -> bool| {
        while !is_it(&in_time(events.next()).await.unwrap().unwrap().change) {}
    };

    begin(ao.add_project(repo.path(), me()));
    until(|change| matches!(change, Change::ProjectAdded { .. })).await;
    begin(ao.project("app").unwrap().spawn(Task::default(), me()));
    until(|change| *change == Change::SessionStarted).await;
    let session = ao.session("app-1").unwrap();
    begin(session.send("hello", me()));
    until(|change| matches!(change, Change::MessageMoved { .. })).await;
    begin(session.terminate(me()));
    reaches(&session, State::Terminated).await;
    begin(session.restore(me()));
    reaches(&session, State::Running).await;
    begin(ao.carry_out(Sweep::new(Action::Stop), vec![session.id().clone()], me()));
    reaches(&session, State::Stopped).await;
    let number = repo.open_pull("another-branch");
    begin(session.claim_pr(&number.to_string(), me()));
    until(|change| matches!(change, Change::PullRequestSeen { .. })).await;
    begin(ao.shutdown(Sessions::Terminate, me()));
    until(|change| *change == Change::SupervisorStopped).await;

    assert_eq!(session.info().unwrap().state, State::Terminated);
    assert_eq!(machine.fakes.agent(session.id()).typed(), "hello\r");
}

/// Polls the call once, and drops it.
fn begin(call: impl Future) {
    assert!(call.now_or_never().is_none());
}

/// The handles can be shared between threads, and their calls can be spawned.
#[expect(dead_code, reason = "it is the compiler that checks this")]
fn calls_are_send(ao: Supervisor, app: Project, session: Session, mut events: Events) {
    fn shared(_: &(impl Send + Sync + 'static)) {}
    fn sent(_: impl Future + Send) {}
    shared(&(ao.clone(), app.clone(), session.clone(), ao.records().clone()));
    shared(&(ao.events(0), ao.changes(), Supervisor::builder("")));
    sent(async move {
        let sweep = Sweep::new(Action::Kill);
        let _ = Supervisor::builder("").start(me()).await;
        let _ = (ao.add_project("", me()).await, ao.project_at("").await, ao.doctor().await);
        let _ = (ao.plan(&sweep, &me()).await, ao.carry_out(sweep, Vec::new(), me()).await);
        let _ = (ao.spawn_in("", Task::default(), me()).await, ao.disk_use().await);
        let _ = (ao.accept_damage(me()).await, ao.shutdown(Sessions::Suspend, me()).await);
        let _ = (ao.changes().changed().await, events.next().await);
        let _ = app.spawn(Task::default().environment(Environment::default()), me()).await;
        let _ =
            (app.trust(None, me()).await, app.reset_breaker(me()).await, app.remove(me()).await);
        let _ = (session.send("", me()).await, session.ask("", me()).await);
        let _ = (session.press_keys("", me()).await, session.rename("", me()).await);
        let _ = (session.pin(me()).await, session.unpin(me()).await, session.diff().await);
        let _ =
            (session.output().await, session.screen().await, session.wait_until(|_| true).await);
        let _ = (session.claim_pr("", me()).await, session.merge(MergeMethod::Merge, me()).await);
        let _ = (session.terminate(me()).await, session.purge_with(Kill::forced(), me()).await);
        let _ = session.restore_with(Restore::default(), me()).await;
    });
}

#[tokio::test]
async fn an_agent_may_press_no_keys_and_the_refusal_is_stored() {
    let (_machine, ao, app) = Machine::running("").await;
    let (session, other) = (spawn(&app).await, spawn(&app).await);
    let agent = Cause::agent(other.id().clone(), Kind::Orchestrator, Caller::default());
    let error = session.press_keys("\r", agent.clone()).await.unwrap_err();

    let stored = ao.records().events(&EventFilter::default().last(1)).unwrap().remove(0);
    assert_eq!(stored.change, Change::OrderRefused { order: "key press".to_owned(), error });
    assert_eq!((stored.session_id.as_ref(), stored.cause), (Some(session.id()), agent));
}

/// Every file under `folder`, with its bytes.
fn contents(folder: &Path) -> BTreeMap<std::path::PathBuf, Vec<u8>> {
    let of_entry = |entry: std::io::Result<fs::DirEntry>| match entry.unwrap().path() {
        path if path.is_dir() => contents(&path).into_iter().chain([(path, Vec::new())]).collect(),
        path => BTreeMap::from([(path.clone(), fs::read(path).unwrap())]),
    };
    fs::read_dir(folder).unwrap().flat_map(of_entry).collect()
}
