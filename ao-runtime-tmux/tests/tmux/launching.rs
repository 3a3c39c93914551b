//! What an agent is given, and what is known of its exit.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    process::Command,
};

use ao_core::{
    ErrorCode,
    ports::{Exit, Extent, Input, Probe, Runtime, Typed},
};
use ao_runtime_tmux::{Tmux, process};
use futures_util::future::join_all;
use rustix::process::Signal;

use crate::rig::{self, IDLE, Rig, STUBBORN, until};

crate::trials! {
    either: [
        three_exits_differ_and_each_keeps_its_last_screen,
        a_long_argument_arrives_byte_for_byte,
        an_agent_sees_its_own_variables_and_no_others,
        odd_folders_work_as_directory_and_as_home,
        a_bad_launch_starts_nothing,
        a_repeated_launch_starts_one_agent,
        twenty_launches_at_once_share_one_server,
        nothing_aimed_at_app_1_reaches_app_10,
        ctrl_c_reaches_the_agent_and_ctrl_z_does_not_strand_it,
        an_interactive_shell_has_job_control,
    ],
    subreaper: [
        the_very_last_output_is_never_lost,
        an_exit_after_a_long_quiet_is_still_recorded,
        a_status_above_128_is_not_a_signal,
        a_daemon_passes_on_nothing_of_its_own_even_once_its_program_is_deleted,
        a_users_config_changes_keys_but_breaks_nothing,
        a_missing_or_old_tmux_is_named,
        the_server_is_released_only_when_empty,
        a_screen_has_its_size_title_cursor_and_colours,
    ],
}

async fn three_exits_differ_and_each_keeps_its_last_screen(rig: &mut Rig) {
    let cases = [
        ("app-1", "exit 0", Exit::Code(0)),
        ("app-2", "exit 3", Exit::Code(3)),
        ("app-3", "kill -9 $$", Exit::Signal(9)),
    ];
    for (name, last, exit) in cases {
        let seat = rig.start(name, &format!("echo bye from $NAME; {last}")).await;
        assert_eq!(rig.tmux.wait(&seat, 1).await, exit);
        rig.restart();
        assert_eq!(rig.tmux.probe(&seat, 1).await, Probe::Dead(exit));
        assert_eq!(rig.tmux.probe(&seat, 2).await, Probe::Absent);
        assert_eq!(rig.history(&seat).await, format!("bye from {name}\n"));
        let ended = rig.end(&seat).await;
        assert_eq!((ended.terminal, ended.terminal_left), (true, None));
        assert_eq!(rig.tmux.probe(&seat, 1).await, Probe::Absent);
        assert_eq!(rig.tmux.screen(&seat, Extent::History).await, Ok(None));
    }
}

async fn the_very_last_output_is_never_lost(rig: &mut Rig) {
    let rig = &*rig;
    let expected: String = (1..=3000).map(|line| format!("{line}\n")).collect();
    join_all((1..=30).map(async |n| {
        let seat = rig.start(&format!("app-{n}"), "exec seq 3000").await;
        rig.tmux.wait(&seat, 1).await;
        assert!(rig.history(&seat).await == expected, "app-{n} lost output");
    }))
    .await;
}

async fn an_exit_after_a_long_quiet_is_still_recorded(rig: &mut Rig) {
    // An idle subreaper dozes. The orphan wakes it once, and the exit again.
    let seat = rig.start("app-1", "(sleep 2 &); sleep 4; echo done; exit 7").await;
    assert_eq!(rig.tmux.wait(&seat, 1).await, Exit::Code(7));
    assert_eq!(rig.history(&seat).await, "done\n");
}

async fn a_status_above_128_is_not_a_signal(rig: &mut Rig) {
    let seat = rig.start("app-1", "exit 137").await;
    assert_eq!(rig.tmux.wait(&seat, 1).await, Exit::Code(137));
}

async fn a_long_argument_arrives_byte_for_byte(rig: &mut Rig) {
    let text = format!("-n {};", "'\"$(touch ran) `x` #{pid} é\\\n".repeat(4000));
    assert!(text.len() >= 120_000);
    let seat = rig.seat("app-1");
    let mut launch = rig.script(&seat, r#"printf %s "$0" > got"#);
    launch.argv.push(text.clone());
    rig.tmux.launch(&seat, &launch).await.unwrap();
    assert_eq!(rig.tmux.wait(&seat, 1).await, Exit::Code(0));
    assert!(fs::read_to_string(rig.path("got")).unwrap() == text);
    assert!(!rig.path("ran").exists());
}

async fn an_agent_sees_its_own_variables_and_no_others(rig: &mut Rig) {
    for (name, value) in [("app-1", "it's;"), ("app-2", "#{pid} $x")] {
        let seat = rig.seat(name);
        let mut launch = rig.script(&seat, "");
        launch.argv = vec!["/usr/bin/env".to_owned()];
        launch.env = [("KEY", value), ("odd.name", "1"), ("TMUX", "x")].into_iter().collect();
        rig.tmux.launch(&seat, &launch).await.unwrap();
        rig.tmux.wait(&seat, 1).await;
        let screen = rig.history(&seat).await;
        let set_by_sh = |line: &&str| ["PWD=", "SHLVL=", "_="].iter().any(|n| line.starts_with(n));
        let mut seen: Vec<&str> = screen.lines().filter(|line| !set_by_sh(line)).collect();
        seen.sort_unstable();
        let term = format!("TERM={}", rig.by_hand(&["show", "-sv", "default-terminal"]));
        let marker = format!("AO_SESSION_MARKER={}", seat.marker.as_str());
        assert_eq!(seen, [&marker, &format!("KEY={value}"), &term, "odd.name=1"]);
        assert!(term.ends_with("-256color"));
    }
}

async fn a_daemon_passes_on_nothing_of_its_own_even_once_its_program_is_deleted(rig: &mut Rig) {
    let (seat, copy) = (rig.seat("app-1"), rig.path("daemon"));
    let agent = r#"(: <&7) 2>/dev/null && fd=open; echo "$(ulimit -n) [$SECRET] [$fd]" > seen"#;
    // `cp` writes it: a file that this process had open could be busy in another thread's fork.
    let daemon = r#"cp "$0" "$DELETE"; ulimit -Sn 300; exec "$DELETE" as-daemon "$@" 7</dev/null"#;
    let mut command = Command::new("sh");
    command.args(["-c", daemon]).arg(std::env::current_exe().unwrap());
    command.args([&rig.home, &rig.path("")]).args(["app-1", agent]);
    assert!(command.env("SECRET", "x").env("DELETE", &copy).status().unwrap().success());
    assert!(!copy.exists());
    assert_eq!(rig.line("seen").await, "300 [] []");
    assert_eq!(rig.tmux.wait(&seat, 1).await, Exit::Code(0));
    assert!(!rig.by_hand(&["show-environment", "-g"]).contains("SECRET"));
}

async fn odd_folders_work_as_directory_and_as_home(rig: &mut Rig) {
    let long = "long".repeat(40);
    for name in [".x", "a.b", "a b", "é", "#(touch ran) #S,'x;", &long] {
        let (real, link) = (rig.path(name), rig.path(&format!("link to {name}")));
        fs::create_dir(&real).unwrap();
        symlink(&real, &link).unwrap();
        rig.home = link.join("home;");
        rig.restart();
        let seat = rig.seat("app-1");
        let mut launch = rig.script(&seat, "pwd -P; exec sleep 600");
        launch.directory.clone_from(&real);
        rig.tmux.launch(&seat, &launch).await.unwrap();
        rig.shows(&seat, real.to_str().unwrap()).await;

        let socket = rig.socket();
        let mode = fs::metadata(socket.parent().unwrap()).unwrap().permissions().mode();
        assert_eq!(mode & 0o777, 0o700);
        rig.home = real.join("home;");
        rig.restart();
        assert_eq!(rig.socket(), socket);
        assert!(rig.end(&seat).await.terminal);
        rig.tmux.release().await.unwrap();
        assert!(!socket.exists());
    }
}

async fn a_bad_launch_starts_nothing(rig: &mut Rig) {
    let seat = rig.seat("app-1");
    let good = rig.script(&seat, "touch ran");
    let mut bad = [good.clone(), good.clone(), good.clone(), good.clone()];
    bad[0].directory = rig.path("missing");
    bad[1].argv.clear();
    bad[2].argv.push("a\0b".to_owned());
    bad[3].env.set("a=b", "c");
    for launch in &bad {
        assert!(rig.tmux.launch(&seat, launch).await.unwrap_err().hint.is_some());
        assert_eq!(rig.tmux.probe(&seat, 1).await, Probe::Absent);
    }
    assert!(!rig.home.exists());

    let mut launch = good;
    launch.argv = vec!["no-such-agent".to_owned()];
    rig.tmux.launch(&seat, &launch).await.unwrap();
    assert_eq!(rig.tmux.wait(&seat, 1).await, Exit::Code(127));
    assert!(rig.history(&seat).await.contains("no-such-agent"));
}

async fn a_repeated_launch_starts_one_agent(rig: &mut Rig) {
    let script = "echo $$ >> started; exec sleep 600";
    let (seat, _) = tokio::join!(rig.start("app-1", script), rig.start("app-1", script));
    rig.restart();
    rig.start("app-1", script).await;
    let agent = rig.pid("started").await;
    assert_eq!(rig.end(&seat).await.processes, 1);
    assert_eq!(rig.pid("started").await, agent);
}

async fn twenty_launches_at_once_share_one_server(rig: &mut Rig) {
    let rig = &*rig;
    let seats = join_all((1..=20).map(async |n| rig.start(&format!("app-{n}"), IDLE).await)).await;
    assert_eq!(rig.tmux.terminals().await.unwrap().len(), 20);
    join_all(seats.iter().map(|seat| rig.pid(seat.session.as_str()))).await;
    for ended in join_all(seats.iter().map(|seat| rig.end(seat))).await {
        assert_eq!(ended.processes, 1);
    }
    rig.tmux.patrol().await.unwrap();
    assert_eq!(rig.tmux.terminals().await, Ok(vec![]));
}

async fn nothing_aimed_at_app_1_reaches_app_10(rig: &mut Rig) {
    let first = rig.start("app-1", STUBBORN).await;
    let tenth = rig.start("app-10", "exec cat").await;
    rig.pid("app-1").await;
    rig.by_hand(&["kill-session", "-t", "=app-1:"]);
    assert_eq!(rig.tmux.type_in(&first, &Input::Line("wrong".into())).await, Ok(Typed::NoAgent));
    assert_eq!(rig.tmux.screen(&first, Extent::Visible).await, Ok(None));
    assert!(!rig.end(&first).await.terminal);
    rig.tmux.type_in(&tenth, &Input::Paste("right".into())).await.unwrap();
    rig.shows(&tenth, "right").await;
    assert_eq!(rig.history(&tenth).await, "right\n");
    assert_eq!(rig.by_hand(&["list-buffers"]), "");
}

async fn ctrl_c_reaches_the_agent_and_ctrl_z_does_not_strand_it(rig: &mut Rig) {
    let script = "trap 'echo interrupted' INT; echo ready; while :; do read x && exit $x; done";
    let seat = rig.start("app-1", script).await;
    rig.shows(&seat, "ready").await;
    rig.tmux.type_in(&seat, &Input::Keys("\x03".into())).await.unwrap();
    rig.shows(&seat, "interrupted").await;
    rig.tmux.type_in(&seat, &Input::Keys("\x1a".into())).await.unwrap();
    rig.tmux.type_in(&seat, &Input::Line("5".into())).await.unwrap();
    assert_eq!(rig.tmux.wait(&seat, 1).await, Exit::Code(5));
}

async fn an_interactive_shell_has_job_control(rig: &mut Rig) {
    let seat = rig.start("app-1", "exec bash --norc -i").await;
    rig.tmux.type_in(&seat, &Input::Line(format!("sh -c '{IDLE}'"))).await.unwrap();
    let job = rig.pid("app-1").await;
    assert!(process::describe(job).unwrap().terminal);
    rig.tmux.type_in(&seat, &Input::Keys("\x1a".into())).await.unwrap();
    rig.shows(&seat, "Stopped").await;
    assert_eq!(rig.end(&seat).await.processes, 2);
    assert!(!rig::lives(job));
}

async fn a_users_config_changes_keys_but_breaks_nothing(rig: &mut Rig) {
    let hostile = "set -g destroy-unattached on\nset -s exit-empty on\nset -s exit-unattached on\n\
                   set -g base-index 1\nset -g remain-on-exit off\nset -g no-such-option 1\n\
                   set-hook -g after-new-session kill-session\nset -g prefix C-a\n";
    let config = rig.path("my [1] #$x \"é.conf");
    for (text, prefix) in [(Some(hostile), "C-a"), (Some("no-such {\n"), "None"), (None, "None")] {
        text.map_or_else(|| fs::remove_file(&config), |text| fs::write(&config, text)).unwrap();
        rig.tmux = rig.tmux.clone().config(&config);
        let seat = rig.start("app-1", "echo bye; exit 3").await;
        assert_eq!(rig.tmux.wait(&seat, 1).await, Exit::Code(3));
        assert_eq!(rig.history(&seat).await, "bye\n");
        assert_eq!(
            rig.by_hand(&["display", "-p", "#{prefix} #{pane_in_mode}"]),
            format!("{prefix} 0")
        );
        rig.end(&seat).await;
        rig.tmux.release().await.unwrap();
    }
}

async fn a_missing_or_old_tmux_is_named(rig: &mut Rig) {
    assert!(rig.tmux.check().await.unwrap().starts_with("tmux "));
    let tmux = Tmux::new(&rig.home).program(rig.path("old"));
    assert_eq!(tmux.check().await.unwrap_err().code, ErrorCode::ProgramNotFound);
    rig.program("old", "echo tmux 2.9a");
    assert_eq!(tmux.check().await.unwrap_err().code, ErrorCode::ToolTooOld);
}

async fn the_server_is_released_only_when_empty(rig: &mut Rig) {
    rig.tmux.release().await.unwrap();
    let seat = rig.start("app-1", IDLE).await;
    let server = rig.server();
    rig.by_hand(&["new", "-d", "-s", "mine-1", "sleep", "600"]);
    rig.end(&seat).await;
    rig.end(&rig.seat("mine-1")).await;
    rig.tmux.release().await.unwrap();
    assert_eq!(rig.tmux.terminals().await.unwrap(), ["mine-1"]);
    rig.by_hand(&["kill-session", "-t", "=mine-1:"]);
    rig.tmux.release().await.unwrap();
    assert!(!rig::lives(server));
}

async fn a_screen_has_its_size_title_cursor_and_colours(rig: &mut Rig) {
    let seat = rig.start("app-1", &format!(r"printf '\033[31mrød\033[m'; {IDLE}")).await;
    rig.shows(&seat, "rød").await;
    let screen = rig.tmux.screen(&seat, Extent::Visible).await.unwrap().unwrap();
    assert_eq!((screen.columns, screen.rows, screen.cursor), (160, 48, Some((3, 0))));
    assert_eq!((screen.text.lines().count(), screen.title.as_str()), (48, ""));
    assert!(screen.printed_at.is_some() && screen.typed_at.is_none());
    rig::signal(rig.pid("app-1").await, Signal::KILL);
    let styled = rig.tmux.screen(&seat, Extent::Styled).await.unwrap().unwrap();
    assert!(styled.text.starts_with("\x1b[31mrød"));

    let seat = rig.start("app-2", r"printf '\033]2;é 1 #S\007\033[?25l'; exec cat").await;
    until("the title", async || {
        let screen = rig.tmux.screen(&seat, Extent::Visible).await.unwrap().unwrap();
        screen.title == "é 1 #S" && screen.cursor.is_none()
    })
    .await;
}
