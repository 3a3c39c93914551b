//! What an agent is given, and what is known of its exit.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    process::Command,
};

use ao_core::{
    ErrorCode,
    ports::{Exit, Extent, Input, Probe, Runtime, Typed},
    testkit::eventually_async,
};
use ao_runtime_tmux::{Tmux, process};
use futures_util::future::join_all;
use rustix::process::Signal;

use crate::fixture::{self, Fixture, IDLE, STUBBORN};

crate::trials! {
    either: [
        three_exits_differ_and_each_keeps_its_last_screen,
        a_long_argument_arrives_byte_for_byte,
        an_agent_sees_its_own_variables_and_no_others,
        agents_and_jobs_get_their_spawners_umask_and_limit,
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
        an_orphans_exit_is_not_taken_for_the_agents,
        a_status_above_128_is_not_a_signal,
        a_daemon_passes_on_nothing_of_its_own_even_once_its_program_is_deleted,
        the_server_needs_nothing_of_the_process_that_started_it,
        a_users_config_changes_keys_but_breaks_nothing,
        a_missing_or_old_tmux_is_named,
        the_server_is_released_only_when_empty,
        a_screen_has_its_size_title_cursor_and_colours,
    ],
}

async fn three_exits_differ_and_each_keeps_its_last_screen(fixture: &mut Fixture) {
    let cases = [
        ("app-1", "exit 0", Exit::Code(0)),
        ("app-2", "exit 3", Exit::Code(3)),
        ("app-3", "kill -9 $$", Exit::Signal(9)),
    ];
    for (name, last, exit) in cases {
        let seat = fixture.start(name, &format!("echo bye from $NAME; {last}")).await;
        assert_eq!(fixture.tmux.wait(&seat, 1).await, exit);
        fixture.restart();
        assert_eq!(fixture.tmux.probe(&seat, 1).await, Probe::Dead(exit));
        assert_eq!(fixture.tmux.probe(&seat, 2).await, Probe::Absent);
        assert_eq!(fixture.history(&seat).await, format!("bye from {name}\n"));
        let ended = fixture.end(&seat).await;
        assert_eq!((ended.terminal, ended.terminal_left), (true, None));
        assert_eq!(fixture.tmux.probe(&seat, 1).await, Probe::Absent);
        assert_eq!(fixture.tmux.screen(&seat, Extent::History).await, Ok(None));
    }
}

async fn the_very_last_output_is_never_lost(fixture: &mut Fixture) {
    let fixture = &*fixture;
    let expected: String = (1..=3000).map(|line| format!("{line}\n")).collect();
    join_all((1..=30).map(async |n| {
        let seat = fixture.start(&format!("app-{n}"), "exec seq 3000").await;
        fixture.tmux.wait(&seat, 1).await;
        assert!(fixture.history(&seat).await == expected, "app-{n} lost output");
    }))
    .await;
}

async fn an_orphans_exit_is_not_taken_for_the_agents(fixture: &mut Fixture) {
    let seat = fixture.start("app-1", "(true &) | cat; echo done; exit 7").await;
    assert_eq!(fixture.tmux.wait(&seat, 1).await, Exit::Code(7));
    assert_eq!(fixture.history(&seat).await, "done\n");
}

async fn a_status_above_128_is_not_a_signal(fixture: &mut Fixture) {
    let seat = fixture.start("app-1", "exit 137").await;
    assert_eq!(fixture.tmux.wait(&seat, 1).await, Exit::Code(137));
}

async fn a_long_argument_arrives_byte_for_byte(fixture: &mut Fixture) {
    let text = format!("-n {};", "'\"$(touch ran) `x` #{pid} é\\\n".repeat(4000));
    assert!(text.len() >= 120_000);
    let seat = fixture.seat("app-1");
    let mut launch = fixture.script(&seat, r#"printf %s "$0" > got"#);
    launch.argv.push(text.clone());
    fixture.tmux.launch(&seat, &launch).await.unwrap();
    assert_eq!(fixture.tmux.wait(&seat, 1).await, Exit::Code(0));
    assert!(fs::read_to_string(fixture.path("got")).unwrap() == text);
    assert!(!fixture.path("ran").exists());
}

async fn an_agent_sees_its_own_variables_and_no_others(fixture: &mut Fixture) {
    for (name, value) in [("app-1", "it's;"), ("app-2", "#{pid} $x")] {
        let seat = fixture.seat(name);
        let mut launch = fixture.script(&seat, "");
        launch.argv = vec!["/usr/bin/env".to_owned()];
        launch.env = [("KEY", value), ("odd.name", "1"), ("TMUX", "x")].into_iter().collect();
        fixture.tmux.launch(&seat, &launch).await.unwrap();
        fixture.tmux.wait(&seat, 1).await;
        let screen = fixture.history(&seat).await;
        let set_by_sh = |line: &&str| ["PWD=", "SHLVL=", "_="].iter().any(|n| line.starts_with(n));
        let mut seen: Vec<&str> = screen.lines().filter(|line| !set_by_sh(line)).collect();
        seen.sort_unstable();
        let term = format!("TERM={}", fixture.by_hand(&["show", "-sv", "default-terminal"]));
        let marker = format!("AO_SESSION_MARKER={}", seat.marker.as_str());
        let version =
            format!("TERM_PROGRAM_VERSION={}", fixture.by_hand(&["display", "-p", "#{version}"]));
        assert_eq!(
            seen,
            [&marker, &format!("KEY={value}"), &term, "TERM_PROGRAM=tmux", &version, "odd.name=1"]
        );
        assert!(term.ends_with("-256color"));
    }
}

async fn a_daemon_passes_on_nothing_of_its_own_even_once_its_program_is_deleted(
    fixture: &mut Fixture,
) {
    let (seat, copy) = (fixture.seat("app-1"), fixture.path("daemon"));
    let agent = r#"(: <&7) 2>/dev/null && fd=open; echo "$(ulimit -n) [$SECRET] [$fd]" > seen"#;
    // `cp` writes it: a file that this process had open could be busy in another thread's fork.
    let daemon = r#"cp "$0" "$DELETE"; ulimit -Sn 300; exec "$DELETE" as-daemon "$@" 7</dev/null"#;
    let mut command = Command::new("sh");
    command.args(["-c", daemon]).arg(std::env::current_exe().unwrap());
    command.args([&fixture.home, &fixture.path("")]).args(["app-1", agent]);
    assert!(command.env("SECRET", "x").env("DELETE", &copy).status().unwrap().success());
    assert!(!copy.exists());
    assert_eq!(fixture.line("seen").await, "300 [] []");
    assert_eq!(fixture.tmux.wait(&seat, 1).await, Exit::Code(0));
    assert!(!fixture.by_hand(&["show-environment", "-g"]).contains("SECRET"));
}

async fn agents_and_jobs_get_their_spawners_umask_and_limit(fixture: &mut Fixture) {
    let script = "echo $(umask) $(ulimit -n) $AO_SESSION_UMASK $AO_SESSION_OPEN_FILES";
    for (name, umask, open_files) in [("app-1", "077", "200"), ("app-2", "002", "400")] {
        let spawners = [("AO_SESSION_UMASK", umask), ("AO_SESSION_OPEN_FILES", open_files)];
        let seat = fixture.seat(name);
        let (mut launch, mut job) =
            (fixture.script(&seat, &format!("{script} > $NAME")), fixture.job(script));
        launch.env.extend(spawners);
        job.env.extend(spawners);
        let expected = format!("0{umask} {open_files}");
        assert_eq!(fixture.tmux.run(&seat, &job).await.unwrap().output.trim(), expected);
        fixture.tmux.launch(&seat, &launch).await.unwrap();
        assert_eq!(fixture.line(name).await, expected);
    }
}

async fn the_server_needs_nothing_of_the_process_that_started_it(fixture: &mut Fixture) {
    let (gone, _) = (fixture.path("gone"), fixture.seat("app-1"));
    fs::create_dir(&gone).unwrap();
    symlink(which::which("tmux").unwrap(), gone.join("tmux")).unwrap();
    let mut first = Command::new("/bin/sh");
    first.args(["-c", r#"trap '' INT; umask 077; exec "$0" as-daemon "$@""#]);
    first
        .arg(std::env::current_exe().unwrap())
        .args([&fixture.home, &fixture.path("")])
        .args(["app-1", ""]);
    first
        .envs(["PATH", "HOME", "TMPDIR", "TMUX_TMPDIR"].map(|name| (name, &gone)))
        .current_dir(&gone);
    assert!(first.status().unwrap().success());
    fs::remove_dir_all(&gone).unwrap();

    // The shell wrapper needs more of the server than a subreaper does.
    fixture.subreaper = None;
    fixture.restart();
    let seat = fixture.start("app-2", "mktemp ./XXXXXX > made && kill -INT $$").await;
    assert_eq!(fixture.tmux.wait(&seat, 1).await, Exit::Signal(2));
    assert!(fixture.path(&fixture.line("made").await).exists());
    assert!(!fixture.by_hand(&["show-environment", "-g"]).contains("TMPDIR"));
}

async fn odd_folders_work_as_directory_and_as_home(fixture: &mut Fixture) {
    let long = "long".repeat(40);
    for name in [".x", "a.b", "a b", "é", "#(touch ran) #S,'x;", &long] {
        let (real, link) = (fixture.path(name), fixture.path(&format!("link to {name}")));
        fs::create_dir(&real).unwrap();
        symlink(&real, &link).unwrap();
        fixture.home = link.join("home;");
        fixture.restart();
        let seat = fixture.seat("app-1");
        let mut launch = fixture.script(&seat, "pwd -P; exec sleep 600");
        launch.directory.clone_from(&real);
        fixture.tmux.launch(&seat, &launch).await.unwrap();
        fixture.shows(&seat, real.to_str().unwrap()).await;

        let socket = fixture.socket();
        let mode = fs::metadata(socket.parent().unwrap()).unwrap().permissions().mode();
        assert_eq!(mode & 0o777, 0o700);
        fixture.home = real.join("home;");
        fixture.restart();
        assert_eq!(fixture.socket(), socket);
        assert!(fixture.end(&seat).await.terminal);
        fixture.tmux.release().await.unwrap();
        assert!(!socket.exists());
    }
}

async fn a_bad_launch_starts_nothing(fixture: &mut Fixture) {
    let seat = fixture.seat("app-1");
    let good = fixture.script(&seat, "touch ran");
    let mut bad = [good.clone(), good.clone(), good.clone(), good.clone()];
    bad[0].directory = fixture.path("missing");
    bad[1].argv.clear();
    bad[2].argv.push("a\0b".to_owned());
    bad[3].env.set("a=b", "c");
    for launch in &bad {
        assert!(fixture.tmux.launch(&seat, launch).await.unwrap_err().hint.is_some());
        assert_eq!(fixture.tmux.probe(&seat, 1).await, Probe::Absent);
    }
    assert!(!fixture.home.exists());

    let mut launch = good;
    launch.argv = vec!["no-such-agent".to_owned()];
    fixture.tmux.launch(&seat, &launch).await.unwrap();
    assert_eq!(fixture.tmux.wait(&seat, 1).await, Exit::Code(127));
    assert!(fixture.history(&seat).await.contains("no-such-agent"));
}

async fn a_repeated_launch_starts_one_agent(fixture: &mut Fixture) {
    let script = "echo $$ >> started; exec sleep 600";
    let (seat, _) = tokio::join!(fixture.start("app-1", script), fixture.start("app-1", script));
    fixture.restart();
    fixture.start("app-1", script).await;
    let agent = fixture.pid("started").await;
    assert_eq!(fixture.end(&seat).await.processes, 1);
    assert_eq!(fixture.pid("started").await, agent);
}

async fn twenty_launches_at_once_share_one_server(fixture: &mut Fixture) {
    let fixture = &*fixture;
    let seats =
        join_all((1..=20).map(async |n| fixture.start(&format!("app-{n}"), IDLE).await)).await;
    assert_eq!(fixture.tmux.terminals().await.unwrap().len(), 20);
    join_all(seats.iter().map(|seat| fixture.pid(seat.session.as_str()))).await;
    for ended in join_all(seats.iter().map(|seat| fixture.end(seat))).await {
        assert_eq!(ended.processes, 1);
    }
    fixture.tmux.health_check().await.unwrap();
    assert_eq!(fixture.tmux.terminals().await, Ok(vec![]));
}

async fn nothing_aimed_at_app_1_reaches_app_10(fixture: &mut Fixture) {
    let first = fixture.start("app-1", STUBBORN).await;
    let tenth = fixture.start("app-10", "exec cat").await;
    fixture.pid("app-1").await;
    fixture.by_hand(&["kill-session", "-t", "=app-1:"]);
    assert_eq!(
        fixture.tmux.type_in(&first, &Input::Line("wrong".into())).await,
        Ok(Typed::NoAgent)
    );
    assert_eq!(fixture.tmux.screen(&first, Extent::Visible).await, Ok(None));
    assert!(!fixture.end(&first).await.terminal);
    fixture.tmux.type_in(&tenth, &Input::Paste("right".into())).await.unwrap();
    fixture.shows(&tenth, "right").await;
    assert_eq!(fixture.history(&tenth).await, "right\n");
    assert_eq!(fixture.by_hand(&["list-buffers"]), "");
}

async fn ctrl_c_reaches_the_agent_and_ctrl_z_does_not_strand_it(fixture: &mut Fixture) {
    let script = "trap 'echo interrupted' INT; echo ready; while :; do read x && exit $x; done";
    let seat = fixture.start("app-1", script).await;
    fixture.shows(&seat, "ready").await;
    fixture.tmux.type_in(&seat, &Input::Keys("\x03".into())).await.unwrap();
    fixture.shows(&seat, "interrupted").await;
    fixture.tmux.type_in(&seat, &Input::Keys("\x1a".into())).await.unwrap();
    fixture.tmux.type_in(&seat, &Input::Line("5".into())).await.unwrap();
    assert_eq!(fixture.tmux.wait(&seat, 1).await, Exit::Code(5));
}

async fn an_interactive_shell_has_job_control(fixture: &mut Fixture) {
    let seat = fixture.start("app-1", "exec bash --norc -i").await;
    fixture.tmux.type_in(&seat, &Input::Line(format!("sh -c '{IDLE}'"))).await.unwrap();
    let job = fixture.pid("app-1").await;
    assert!(process::describe(job).unwrap().terminal);
    fixture.tmux.type_in(&seat, &Input::Keys("\x1a".into())).await.unwrap();
    fixture.shows(&seat, "Stopped").await;
    assert_eq!(fixture.end(&seat).await.processes, 2);
    assert!(!fixture::lives(job));
}

async fn a_users_config_changes_keys_but_breaks_nothing(fixture: &mut Fixture) {
    let hostile = "set -g destroy-unattached on\nset -s exit-empty on\nset -s exit-unattached on\n\
                   set -g base-index 1\nset -g remain-on-exit off\nset -g no-such-option 1\n\
                   set-hook -g after-new-session kill-session\nset -g prefix C-a\n";
    let config = fixture.path("my [1] #$x \"é.conf");
    for (text, prefix) in [(Some(hostile), "C-a"), (Some("no-such {\n"), "None"), (None, "None")] {
        text.map_or_else(|| fs::remove_file(&config), |text| fs::write(&config, text)).unwrap();
        fixture.tmux = fixture.tmux.clone().config(&config);
        let seat = fixture.start("app-1", "echo bye; exit 3").await;
        assert_eq!(fixture.tmux.wait(&seat, 1).await, Exit::Code(3));
        assert_eq!(fixture.history(&seat).await, "bye\n");
        assert_eq!(
            fixture.by_hand(&["display", "-p", "#{prefix} #{pane_in_mode}"]),
            format!("{prefix} 0")
        );
        fixture.end(&seat).await;
        fixture.tmux.release().await.unwrap();
    }
}

async fn a_missing_or_old_tmux_is_named(fixture: &mut Fixture) {
    assert!(fixture.tmux.check().await.unwrap().starts_with("tmux "));
    let tmux = Tmux::new(&fixture.home).program(fixture.path("old"));
    assert_eq!(tmux.check().await.unwrap_err().code, ErrorCode::ProgramNotFound);
    fixture.program("old", "echo tmux 2.9a");
    assert_eq!(tmux.check().await.unwrap_err().code, ErrorCode::ToolTooOld);
}

async fn the_server_is_released_only_when_empty(fixture: &mut Fixture) {
    fixture.tmux.release().await.unwrap();
    let seat = fixture.start("app-1", IDLE).await;
    let server = fixture.server();
    fixture.by_hand(&["new", "-d", "-s", "mine-1", "sleep", "600"]);
    fixture.end(&seat).await;
    fixture.end(&fixture.seat("mine-1")).await;
    fixture.tmux.release().await.unwrap();
    assert_eq!(fixture.tmux.terminals().await.unwrap(), ["mine-1"]);
    fixture.by_hand(&["kill-session", "-t", "=mine-1:"]);
    fixture.tmux.release().await.unwrap();
    assert!(!fixture::lives(server));
}

async fn a_screen_has_its_size_title_cursor_and_colours(fixture: &mut Fixture) {
    let seat = fixture.start("app-1", &format!(r"printf '\033[31mrød\033[m'; {IDLE}")).await;
    fixture.shows(&seat, "rød").await;
    let screen = fixture.tmux.screen(&seat, Extent::Visible).await.unwrap().unwrap();
    assert_eq!((screen.columns, screen.rows, screen.cursor), (160, 48, Some((3, 0))));
    assert_eq!((screen.text.lines().count(), screen.title.as_str()), (48, ""));
    assert!(screen.printed_at.is_some() && screen.typed_at.is_none());
    fixture::signal(fixture.pid("app-1").await, Signal::KILL);
    let styled = fixture.tmux.screen(&seat, Extent::Styled).await.unwrap().unwrap();
    assert!(styled.text.starts_with("\x1b[31mrød"));

    let seat = fixture.start("app-2", r"printf '\033]2;é 1 #S\007\033[?25l'; exec cat").await;
    eventually_async("the title was set", async || {
        let screen = fixture.tmux.screen(&seat, Extent::Visible).await.unwrap().unwrap();
        screen.title == "é 1 #S" && screen.cursor.is_none()
    })
    .await;
}
