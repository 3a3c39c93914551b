//! A person attaches. A session of a second data folder plays their terminal.

use ao_core::ports::{Exit, Extent, Input, Runtime, Seat};

use crate::rig::{self, IDLE, Rig, lives, until};

crate::trials! {
    either: [],
    subreaper: [
        a_person_types_and_leaves_with_the_key_that_is_shown,
        a_person_is_detached_when_the_session_ends,
        inside_the_users_tmux_a_window_opens,
        inside_a_session_the_person_is_taken_to_the_other,
    ],
}

fn attach(rig: &Rig, session: &str) -> String {
    format!(r#""$ROLES" as-attach {} {session}"#, rig.socket().display())
}

/// A terminal in which this command has brought up our status line.
async fn person(rig: &Rig, command: &str) -> (Rig, Seat) {
    let desk = Rig::new(rig.subreaper.clone());
    let terminal = desk.start("desk-1", command).await;
    desk.shows(&terminal, "Ctrl-q leaves").await;
    (desk, terminal)
}

async fn press(desk: &Rig, terminal: &Seat, keys: &str) {
    desk.tmux.type_in(terminal, &Input::Keys(keys.into())).await.unwrap();
}

async fn a_person_types_and_leaves_with_the_key_that_is_shown(rig: &mut Rig) {
    let seat = rig.start("app-1", "echo $$ > $NAME; exec cat").await;
    let (desk, terminal) = person(rig, &attach(rig, "app-1")).await;
    desk.shows(&terminal, " app-1 ").await;
    press(&desk, &terminal, "hello\x02").await;
    rig.shows(&seat, "hello^B").await;
    assert!(rig.tmux.screen(&seat, Extent::Visible).await.unwrap().unwrap().typed_at.is_some());
    press(&desk, &terminal, "\x11").await;
    assert_eq!(desk.tmux.wait(&terminal, 1).await, Exit::Code(0));
    assert!(lives(rig.pid("app-1").await));
}

async fn a_person_is_detached_when_the_session_ends(rig: &mut Rig) {
    let (seat, _) = (rig.start("app-1", IDLE).await, rig.start("app-2", IDLE).await);
    let (desk, terminal) = person(rig, &attach(rig, "app-1")).await;
    rig.end(&seat).await;
    assert_eq!(desk.tmux.wait(&terminal, 1).await, Exit::Code(0));
}

async fn inside_the_users_tmux_a_window_opens(rig: &mut Rig) {
    rig.start("app-1", IDLE).await;
    let own = rig.path("own").display().to_string();
    let shell = format!("{}; echo $? > attached; exec sleep 600", attach(rig, "app-1"));
    let (desk, terminal) =
        person(rig, &format!("tmux -S {own} -f /dev/null new sh -c '{shell}'")).await;
    assert_eq!(desk.line("attached").await, "0");
    let has_window = || {
        let mut list = std::process::Command::new("tmux");
        rig::output(list.args(["-S", &own, "list-windows", "-F", "#W"])).contains("app-1")
    };
    assert!(has_window());
    press(&desk, &terminal, "\x11").await;
    until("the window to close", async || !has_window()).await;
}

async fn inside_a_session_the_person_is_taken_to_the_other(rig: &mut Rig) {
    let script = format!("while read x; do {}; done", attach(rig, "app-2"));
    let (watched, unwatched) =
        (rig.start("app-1", &script).await, rig.start("app-3", &script).await);
    rig.start("app-2", IDLE).await;
    let (desk, terminal) = person(rig, &attach(rig, "app-1")).await;

    press(rig, &unwatched, "\r").await;
    rig.shows(&unwatched, "nobody is attached").await;
    assert_eq!(rig.by_hand(&["list-clients", "-F", "#S"]), "app-1");
    press(rig, &watched, "\r").await;
    desk.shows(&terminal, " app-2 ").await;
}
