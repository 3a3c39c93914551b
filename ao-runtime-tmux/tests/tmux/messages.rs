//! Typing into an agent's terminal.

use std::fs;

use ao_core::{
    ports::{Input, Runtime, Seat, Typed},
    testkit::eventually_async,
};
use futures_util::future::join_all;

use crate::fixture::Fixture;

crate::trials! {
    either: [
        a_large_paste_arrives_byte_for_byte,
        a_message_to_an_exited_agent_is_refused_and_run_by_nobody,
    ],
    subreaper: [
        only_pastes_are_bracketed_even_when_scrolled_back,
        pastes_to_different_sessions_do_not_mix,
        a_message_finds_the_agent_beside_a_persons_own_pane,
    ],
}

/// Starts an agent that records its input, after printing `first`.
async fn recorder(fixture: &Fixture, name: &str, first: &str) -> Seat {
    let script = format!("stty raw -echo; printf '{first}ready'; exec cat > $NAME");
    let seat = fixture.start(name, &script).await;
    fixture.shows(&seat, "ready").await;
    seat
}

async fn send(fixture: &Fixture, seat: &Seat, input: Input) {
    assert_eq!(fixture.tmux.type_in(seat, &input).await, Ok(Typed::Sent));
}

async fn received(fixture: &Fixture, seat: &Seat, expected: &str) {
    let read = || fs::read(fixture.path(seat.session.as_str())).unwrap_or_default();
    eventually_async("the input had arrived", async || read().len() >= expected.len()).await;
    assert!(read() == expected.as_bytes(), "got {:.200?}", String::from_utf8_lossy(&read()));
}

async fn a_large_paste_arrives_byte_for_byte(fixture: &mut Fixture) {
    let seat = recorder(fixture, "app-1", "").await;
    let text = format!("-{};", "'\"$(x) #{pid} é\\\t\x03\r\n".repeat(50_000));
    assert!(text.len() > 1 << 20);
    send(fixture, &seat, Input::Paste(text.clone())).await;
    received(fixture, &seat, &text).await;
}

async fn only_pastes_are_bracketed_even_when_scrolled_back(fixture: &mut Fixture) {
    let seat = recorder(fixture, "app-1", r"\033[?2004h").await;
    let inputs = [
        Input::Paste("a\nb".into()),
        Input::Paste(String::new()),
        Input::Keys("\x1b[A\0;".into()),
        Input::Line("c".into()),
        Input::Line(String::new()),
    ];
    for input in inputs {
        fixture.by_hand(&["copy-mode", "-t", "=app-1:"]);
        send(fixture, &seat, input).await;
    }
    received(fixture, &seat, "\x1b[200~a\nb\x1b[201~\x1b[A\0;\x1b[200~c\x1b[201~\r\r").await;
    assert_eq!(fixture.by_hand(&["list-buffers"]), "");
}

async fn pastes_to_different_sessions_do_not_mix(fixture: &mut Fixture) {
    let fixture = &*fixture;
    join_all((1..=8).map(async |n| {
        let seat = recorder(fixture, &format!("app-{n}"), "").await;
        let lines: Vec<String> = (0..10).map(|line| format!("{n}.{line} ").repeat(2000)).collect();
        for line in &lines {
            send(fixture, &seat, Input::Line(line.clone())).await;
        }
        received(fixture, &seat, &(lines.join("\r") + "\r")).await;
    }))
    .await;
}

async fn a_message_finds_the_agent_beside_a_persons_own_pane(fixture: &mut Fixture) {
    let seat = recorder(fixture, "app-1", "").await;
    fixture.by_hand(&["split-window", "-b", "-t", "=app-1:", "sleep", "600"]);
    fixture.by_hand(&["new-window", "-t", "=app-1:", "sleep", "600"]);
    send(fixture, &seat, Input::Line("hi".into())).await;
    received(fixture, &seat, "hi\r").await;
    assert_eq!(fixture.history(&seat).await, "ready\n");
}

async fn a_message_to_an_exited_agent_is_refused_and_run_by_nobody(fixture: &mut Fixture) {
    let seat = fixture.start("app-1", "read x").await;
    let message = Input::Line("touch ran".into());
    eventually_async("typing was refused", async || {
        fixture.tmux.type_in(&seat, &message).await.unwrap() == Typed::NoAgent
    })
    .await;
    eventually_async("the pane was dead", async || {
        fixture.by_hand(&["display", "-p", "#{pane_dead}"]) == "1"
    })
    .await;
    assert_eq!(fixture.tmux.type_in(&seat, &message).await, Ok(Typed::NoAgent));
    assert_eq!(fixture.tmux.terminals().await.unwrap(), ["app-1"]);
    assert!(!fixture.path("ran").exists());
}
