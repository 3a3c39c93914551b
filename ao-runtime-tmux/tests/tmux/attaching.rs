//! A person attaches. A session of a second data folder plays their terminal.

use ao_core::{
    ports::{Exit, Extent, Input, Runtime, Seat},
    testkit::eventually_async,
};

use crate::fixture::{self, Fixture, IDLE, lives};

crate::trials! {
    either: [],
    subreaper: [
        a_person_types_and_leaves_with_the_key_that_is_shown,
        a_person_is_detached_when_the_session_ends,
        inside_the_users_tmux_a_window_opens,
        inside_a_session_the_person_is_taken_to_the_other,
    ],
}

fn attach(fixture: &Fixture, session: &str) -> String {
    format!(r#""$TEST_PROGRAM" as-attach {} {session}"#, fixture.socket().display())
}

/// A terminal in which this command has brought up our status line.
async fn person(fixture: &Fixture, command: &str) -> (Fixture, Seat) {
    let desk = Fixture::new(fixture.subreaper.clone());
    let terminal = desk.start("desk-1", command).await;
    desk.shows(&terminal, "Ctrl-q leaves").await;
    (desk, terminal)
}

async fn press(desk: &Fixture, terminal: &Seat, keys: &str) {
    desk.tmux.type_in(terminal, &Input::Keys(keys.into())).await.unwrap();
}

async fn a_person_types_and_leaves_with_the_key_that_is_shown(fixture: &mut Fixture) {
    let seat = fixture.start("app-1", "echo $$ > $NAME; exec cat").await;
    let (desk, terminal) = person(fixture, &attach(fixture, "app-1")).await;
    desk.shows(&terminal, " app-1 ").await;
    press(&desk, &terminal, "hello\x02").await;
    fixture.shows(&seat, "hello^B").await;
    assert!(fixture.tmux.screen(&seat, Extent::Visible).await.unwrap().unwrap().typed_at.is_some());
    press(&desk, &terminal, "\x11").await;
    assert_eq!(desk.tmux.wait(&terminal, 1).await, Exit::Code(0));
    assert!(lives(fixture.pid("app-1").await));
}

async fn a_person_is_detached_when_the_session_ends(fixture: &mut Fixture) {
    let (seat, _) = (fixture.start("app-1", IDLE).await, fixture.start("app-2", IDLE).await);
    let (desk, terminal) = person(fixture, &attach(fixture, "app-1")).await;
    fixture.end(&seat).await;
    assert_eq!(desk.tmux.wait(&terminal, 1).await, Exit::Code(0));
}

async fn inside_the_users_tmux_a_window_opens(fixture: &mut Fixture) {
    fixture.start("app-1", IDLE).await;
    let own = fixture.path("own").display().to_string();
    let shell = format!("{}; echo $? > attached; exec sleep 600", attach(fixture, "app-1"));
    let (desk, terminal) =
        person(fixture, &format!("tmux -S {own} -f /dev/null new sh -c '{shell}'")).await;
    assert_eq!(desk.line("attached").await, "0");
    let has_window = || {
        let mut list = std::process::Command::new("tmux");
        fixture::output(list.args(["-S", &own, "list-windows", "-F", "#W"])).contains("app-1")
    };
    assert!(has_window());
    press(&desk, &terminal, "\x11").await;
    eventually_async("the window had closed", async || !has_window()).await;
}

async fn inside_a_session_the_person_is_taken_to_the_other(fixture: &mut Fixture) {
    let script = format!("while read x; do {}; done", attach(fixture, "app-2"));
    let (watched, unwatched) =
        (fixture.start("app-1", &script).await, fixture.start("app-3", &script).await);
    fixture.start("app-2", IDLE).await;
    let (desk, terminal) = person(fixture, &attach(fixture, "app-1")).await;

    press(fixture, &unwatched, "\r").await;
    fixture.shows(&unwatched, "nobody is attached").await;
    assert_eq!(fixture.by_hand(&["list-clients", "-F", "#S"]), "app-1");
    press(fixture, &watched, "\r").await;
    desk.shows(&terminal, " app-2 ").await;
}
