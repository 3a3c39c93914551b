//! Races that the actors have lost, each brought about on purpose.

use ao_actors::{
    Action, Cause, Change, Sessions, State, Sweep, Task,
    testkit::{Call, Trap},
};
use ao_core::testkit::eventually_async;
use futures_util::FutureExt;

use crate::machine::{Machine, in_time, me, panic_project, reaches, spawn, waits_for_store};

#[tokio::test]
async fn a_new_actor_sees_the_intent_that_a_dead_one_was_still_writing() {
    let (machine, _ao, app) = Machine::running("").await;
    let session = spawn(&app).await;

    let disk = machine.hold_disk();
    assert!(session.terminate(me()).now_or_never().is_none());
    in_time(disk.caught()).await;
    let before = waits_for_store();
    panic_project(&app).await;
    eventually_async("the new actor waited for the store", async || waits_for_store() > before)
        .await;
    drop(disk);

    assert_eq!(reaches(&session, State::Terminated).await.cause, me());
}

#[tokio::test]
async fn a_spawn_goes_on_though_its_project_died_while_storing_it() {
    let (machine, ao, app) = Machine::running("").await;

    let disk = machine.hold_disk();
    let spawning = tokio::spawn(async move { spawn(&app).await });
    in_time(disk.caught()).await;
    let before = waits_for_store();
    machine.panic_root(&ao).await;
    eventually_async("the spawn waited for the store", async || waits_for_store() > before).await;
    drop(disk);

    assert_eq!(in_time(spawning).await.unwrap().info().unwrap().state, State::Running);
}

#[tokio::test]
async fn a_restore_that_calls_off_a_kill_first_ends_the_abandoned_set_up() {
    let (machine, _ao, app) = Machine::running("setup = ['install']").await;
    let setting_up = machine.fakes.arm(Trap::hang(Call::Run).once());
    let session = app.begin_spawn(Task::default(), me()).await.unwrap();
    in_time(setting_up.caught(1)).await;

    let _stuck = machine.fakes.arm(Trap::fail(Call::End).once());
    session.terminate(me()).await.unwrap_err();
    session.restore(me()).await.unwrap();

    assert_eq!(machine.fakes.breaches(), [""; 0]);
    assert_eq!(machine.fakes.agent(session.id()).processes().len(), 1);
}

#[tokio::test]
async fn a_restore_that_calls_off_a_stop_first_ends_the_abandoned_set_up() {
    let (machine, ao, app) = Machine::running("setup = ['install']").await;
    let setting_up = machine.fakes.arm(Trap::hang(Call::Run).once());
    let session = app.begin_spawn(Task::default(), me()).await.unwrap();
    in_time(setting_up.caught(1)).await;

    let _stuck = machine.fakes.arm(Trap::fail(Call::End).once());
    let stop = ao.carry_out(Sweep::new(Action::Stop), vec![session.id().clone()], me());
    assert_eq!(stop.await.unwrap().failed.len(), 1);
    session.restore(me()).await.unwrap();

    assert_eq!(machine.fakes.breaches(), [""; 0]);
}

#[tokio::test]
async fn a_shutdown_names_a_session_that_was_spawned_behind_its_sweep() {
    let (machine, ao, app) = Machine::running("").await;
    let first = spawn(&app).await;
    let ending = machine.fakes.arm(Trap::hang(Call::End).only(first.id()));
    let (done, late) = tokio::join!(ao.shutdown(Sessions::Terminate, me()), async {
        in_time(ending.caught(1)).await;
        let late = spawn(&app).await;
        drop(ending);
        late
    });

    let failed = done.unwrap().failed;
    assert_eq!(failed.iter().map(|left| &left.session.id).collect::<Vec<_>>(), [late.id()]);
}

#[tokio::test]
async fn a_restart_that_met_a_full_disk_is_tried_again() {
    let (machine, ao, app) = Machine::running("").await;
    let id = spawn(&app).await.id().clone();
    let mut events = ao.events(ao.records().last_seq());
    machine.fakes.agent(&id).exit(1);
    while events.next().await.unwrap().unwrap().change != Change::LaunchCleared {}
    ao.shutdown(Sessions::LeaveRunning, me()).await.unwrap();

    machine.configure("restart = 'on-failure'");
    let disk = machine.fill_disk();
    let session = machine.start().await.unwrap().session(&id).unwrap();
    in_time(session.wait_until(|info| info.problem.is_some())).await.unwrap();
    drop(disk);

    reaches(&session, State::Running).await;
}

#[tokio::test]
async fn files_that_were_saved_anew_do_not_expire_on_their_old_date() {
    let (machine, ao, app) = Machine::running("keep_for = '1ms'").await;
    let no_check = machine.fakes.arm(Trap::hang(Call::HealthCheck));
    let (first, second) = (spawn(&app).await.id().clone(), spawn(&app).await.id().clone());
    machine.fakes.agent(&second).write(".env", "secret");
    for id in [&first, &second] {
        ao.session(id).unwrap().terminate(me()).await.unwrap();
    }
    ao.shutdown(Sessions::LeaveRunning, me()).await.unwrap();

    // The first health check finds both due, and is held up at the first.
    drop(no_check);
    machine.configure("");
    let expiring = machine.fakes.arm(Trap::hang(Call::Expire));
    let ao = machine.start().await.unwrap();
    in_time(expiring.caught(1)).await;
    let second = ao.session(&second).unwrap();
    second.restore(me()).await.unwrap();
    second.terminate(me()).await.unwrap();
    let next_round = machine.fakes.arm(Trap::hang(Call::HealthCheck));
    drop(expiring);
    in_time(next_round.caught(1)).await;

    second.restore(me()).await.unwrap();
    assert_eq!(machine.fakes.worktree(second.id()).files().unwrap().get(".env").unwrap(), "secret");
}

#[tokio::test]
async fn a_shutdown_frees_the_data_folder_though_the_runtime_panics() {
    let (machine, ao, _) = Machine::running("").await;
    let trap = machine.fakes.arm(Trap::panic(Call::Release));

    in_time(ao.shutdown(Sessions::LeaveRunning, me())).await.unwrap();

    assert_eq!(trap.count(), 1);
    machine.start().await.unwrap();
}

#[tokio::test]
async fn merges_are_noticed_in_a_repo_that_took_a_removed_projects_id() {
    let (machine, ao, app) = Machine::running("").await;
    app.remove(me()).await.unwrap();
    let moved = machine.repo("elsewhere/app");
    let watching = machine.fakes.arm(Trap::hang(Call::Branch).afterwards());
    let again = ao.add_project(moved.path(), me()).await.unwrap();
    assert_eq!(again.id(), app.id());
    let session = spawn(&again).await;
    // The look that every new watcher takes is over before the merge.
    in_time(watching.caught(1)).await;
    drop(watching);

    machine.fakes.agent(session.id()).write("fix.txt", "done");
    machine.fakes.worktree(session.id()).commit();
    assert!(machine.fakes.worktree(session.id()).merge());

    assert!(matches!(reaches(&session, State::Terminated).await.cause, Cause::BranchMerged { .. }));
}
