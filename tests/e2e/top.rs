//! `ao top`, in a pane of a tmux that stands for the person's terminal.

use ao_tests::{Lab, Process, Signal, eventually};
use insta::assert_snapshot;

use crate::{assert_has, lab};

const ECHO: &str = r#"echo ready; while read -r line; do echo "heard:$line"; done"#;
/// An agent that prints its prompt, and reports each line that it reads as a signal.
const SIGNALLER: &str = r#"
agent = "signaller"
[agents.signaller]
command = ["sh", "-c", 'echo "task:$0"; "$AO_SIGNAL" ready; while read -r kind text; do "$AO_SIGNAL" "$kind" "$text"; done', "{prompt}"]
settle = "5m"
signals = ["ready", "needs_input", "idle"]
"#;

struct Pane<'a>(&'a Lab);

impl<'a> Pane<'a> {
    /// Runs `command` between two looks at the terminal's settings. It does not know of this tmux.
    fn run(lab: &'a Lab, columns: u16, rows: u16, command: &str) -> Self {
        let script = format!(
            "unset TMUX; echo before; was=$(stty -g); {command}; code=$?
             [ \"$(stty -g)\" = \"$was\" ] && echo \"status $code, same settings\"; exec cat -v"
        );
        let (pane, columns, rows) = (Self(lab), columns.to_string(), rows.to_string());
        pane.tmux(&["new-session", "-d", "-x", &columns, "-y", &rows, &script]);
        pane
    }

    /// `ao top` at 80×24, once it shows `wanted`.
    #[track_caller]
    fn top(lab: &'a Lab, wanted: &str) -> Self {
        // With job control it leads the foreground group, as a command that a person types does.
        let pane = Self::run(lab, 80, 24, "set -m; ao top");
        pane.expect(wanted);
        pane
    }

    #[track_caller]
    fn tmux(&self, args: &[&str]) -> String {
        self.0.command("tmux", ["-u", "-L", "own", "-f", "/dev/null"]).args(args).ok()
    }

    /// Presses keys by tmux's names for them, and types any other words.
    fn press(&self, keys: &[&str]) -> &Self {
        self.tmux(&[&["send-keys"], keys].concat());
        self
    }

    fn paste(&self, text: &str) -> &Self {
        self.tmux(&["set-buffer", text, ";", "paste-buffer", "-p"]);
        self
    }

    fn screen(&self) -> String {
        self.tmux(&["capture-pane", "-p"])
    }

    #[track_caller]
    fn until(&self, what: &str, holds: impl Fn(&str) -> bool) -> &Self {
        eventually(what, || {
            let screen = self.screen();
            if holds(&screen) { Ok(()) } else { Err(screen) }
        });
        self
    }

    /// Waits for these words, however they are spaced or wrapped.
    #[track_caller]
    fn expect(&self, wanted: &str) -> &Self {
        self.until(&format!("it showed {wanted:?}"), |screen| squeezed(screen).contains(wanted))
    }

    #[track_caller]
    fn expect_no(&self, unwanted: &str) -> &Self {
        self.until(&format!("{unwanted:?} had gone"), |screen| !squeezed(screen).contains(unwanted))
    }

    fn program(&self) -> Process {
        self.0.processes().into_iter().find(|process| process.command == "ao top").unwrap()
    }

    /// The old screen is back, with its settings and cursor, and a paste is no longer bracketed.
    #[track_caller]
    fn assert_left_as_found(&self, status: i32) {
        self.expect(&format!("status {status}, same settings")).expect("before");
        assert_eq!(self.tmux(&["display", "-p", "#{alternate_on} #{cursor_flag}"]), "0 1");
        assert!(!self.paste("pasted").expect("pasted").screen().contains("200~"));
    }
}

fn squeezed(screen: &str) -> String {
    screen.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn those_who_need_a_person_rise_and_the_selection_stays_where_it_was() {
    let lab = lab();
    lab.settings(SIGNALLER);
    lab.repo("blog");
    let pane = Pane::top(&lab, "No sessions. Press n");
    lab.ao(["spawn", "--name", "login", "--pin", "fix the login bug"]).ok();
    pane.expect("> app-1");
    for task in ["write the post", "check its links"] {
        lab.ao(["spawn", task]).dir("blog").ok();
    }
    lab.ao(["send", "blog-2", "needs_input May I go online?"]).ok();
    pane.expect("May I go online?").expect("task:fix").expect("1 needs you").expect_no("queued");
    let without_ages_and_gaps = vec![
        (r"\d+[sm]:", "AGE:"),
        (r" +\d+[sm]\n", "\n"),
        (r"  (\d[sm] |\d\d[sm])  ", "  FOR  "),
        (r"\n\n+", "\n"),
    ];
    insta::with_settings!({ filters => without_ages_and_gaps }, {
        assert_snapshot!(pane.screen(), @"
         ao   1 needs you  2 working  3 sessions
        ─ Inbox ─────────────────────────────────────────────────────────── i opens it ─
         blog-2 needs input AGE: May I go online?
        ────────────────────────────────────────────────────────────────────────────────
            ID      STATUS       FOR  TASK                      NOTE              AGE
         blog  2 sessions
          ● blog-2  needs_input  FOR  check its links           May I go online?
            blog-1  working      FOR  write the post
         app  1 session
        >   app-1   working      FOR  login: fix the login bug  pinned
        ─ app-1 (login) working ─────────────────────────────────────── ao/app-1/login ─
         signaller: fix the login bug
         task:fix the login bug
         Enter attach  x kill  s send  n new  d diff  w why  p unpin  Tab next  ? help
        ");
    });

    pane.press(&["Tab"]).expect("> ● blog-2").expect("task:check its links");
    pane.press(&["j"]).expect("> blog-1").press(&["G"]).expect("> app-1");
    pane.press(&["/", "POST blog"]).expect("> blog-1").expect_no("app-1");
    pane.press(&["Enter"]).expect("filter: POST blog").press(&["Escape"]).expect("app-1");

    lab.ao(["kill", "blog-1"]).ok();
    pane.expect("> blog-1 terminated").press(&["g", "t"]).expect_no("(t shows)");
    pane.press(&["t"]).expect_no("blog-1").press(&["t"]).expect("blog-1 terminated");
    pane.press(&["?"]).expect("Pin or unpin it").press(&["q"]).expect("> ● blog-2");
    pane.press(&["q"]).assert_left_as_found(0);
}

#[test]
fn the_manual_has_every_key() {
    let manual =
        std::fs::read_to_string(crate::source("docs/commands.md")).unwrap().replace('`', "");
    let lab = lab();
    let pane = Pane::run(&lab, 100, 40, "ao top");
    let screen =
        pane.expect("No sessions").press(&["?"]).expect("Quit; the agents keep running").screen();
    let rows = screen.lines().skip_while(|row| !row.contains("Keys")).skip(1);
    let rows = Vec::from_iter(rows.take_while(|row| !row.trim().is_empty()));
    assert!(rows.len() >= 18, "{screen}");
    for row in rows {
        let (keys, job) = row.trim().split_once("  ").unwrap();
        assert!(manual.contains(&format!("| {keys} | {} |", job.trim())), "{keys}");
    }
}

#[test]
fn its_keys_send_attach_pin_kill_restore_and_explain() {
    let lab = lab();
    let id = lab.spawn(ECHO);
    lab.worktree(&id).write("notes.txt", "an idea\n");
    let pane = Pane::top(&lab, "ready");
    pane.press(&["s", "helo", "Left", "l", "Enter"]).expect("Delivered to app-1");
    pane.expect("heard:hello");
    pane.press(&["Enter"]).expect("Ctrl-q leaves").press(&["xyq", "Enter"]).expect("heard:xyq");
    pane.press(&["C-q"]).expect("> app-1 running").expect("heard:xyq");
    pane.press(&["d"]).expect("+an idea").press(&["q", "o"]).expect("app-1: output");
    pane.expect("heard:hello").press(&["q", "z"]).expect_no("STATUS").press(&["z"]);

    // Neither a paste nor a kill that was declined does anything.
    pane.paste("xy").press(&["x"]).expect("Kill app-1? [y/N]").press(&["Enter", "p"]);
    pane.expect("p unpin").press(&["x", "y"]).expect("error: app-1 is pinned hint: run `ao unpin");
    assert_eq!(lab.events("order_refused").len(), 1);
    pane.press(&["p"]).expect("p pin").press(&["x", "y"]).expect("Terminated app-1");
    lab.assert_holds_nothing(&id);
    assert_eq!(lab.session(&id)["cause"]["terminal"], true);
    pane.expect_no("x kill").press(&["w"]).expect("app-1 was terminated").expect("1 changed file");

    pane.press(&["q", "s", "too late", "Enter"]).expect("error:");
    pane.press(&["r"]).expect("Restored app-1").expect("> app-1 running");
    assert_eq!(lab.worktree(&id).read("notes.txt"), "an idea\n");
    pane.press(&["s", "Enter"]).expect("heard:too late");
}

#[test]
fn it_answers_a_dialog_and_takes_work_through_review_and_checks_to_the_base() {
    let scene = crate::pulls::scene::Scene::new("check = ['echo all is well']");
    let id = &scene.start(&[]);
    let work =
        "echo 1 > a; printf '2\\n3\\n' > b; git add .; git commit -qm Work; ao done 'Added two'";
    scene.order(
        id,
        &format!(r#""$AO_SIGNAL" needs_input 'May I?'; read -r a; echo "said $a"; {work}"#),
    );
    let pane = Pane::top(&scene, "A answer");
    pane.press(&["A"]).expect("Your keys go to").press(&["x", "y", "Enter"]).expect("said xy");
    pane.expect("no longer shows a dialog").press(&["x", "y", "Escape"]).expect("app-1 ready");
    pane.press(&["i"]).expect("| Added two next: ao merge app-1").press(&["q"]);

    pane.press(&["d"]).expect("file 1 of 2").press(&["Right"]).expect("> 1 +2");
    pane.press(&["j", "c"])
        .expect("Comment on b:2")
        .press(&["Why three?", "Enter"])
        .expect("now has 1 comment");
    pane.press(&["R", "Close.", "Enter"]).expect("Delivered to app-1");
    assert_has(&scene.await_heard(id, "Why three?"), "Close.\n\nb:2: Why three?");

    let head = scene.commit(id, "c");
    pane.press(&["M", "y"]).expect("error:");
    scene.await_field(id, "/head", head);
    pane.press(&["Escape"]).expect_no("error:").press(&["q"]).expect("+4 -0");
    pane.press(&["D"]).expect("since the last review: c").expect("file 1 of 1");
    pane.press(&["C"])
        .expect("passes the checks")
        .press(&["L"])
        .expect("all is well")
        .press(&["q"]);
    pane.press(&["M"]).expect("Merge app-1").press(&["y"]).expect("Merged app-1 into main");
    pane.press(&["q"]).expect("app-1 landed").press(&["I"]).expect_no("Inbox");
}

#[test]
fn the_form_spawns_and_keeps_a_task_that_failed() {
    let lab = lab();
    lab.settings(SIGNALLER);
    let pane = Pane::top(&lab, "No sessions");
    pane.press(&["n"]).expect("the repo at").paste("two\nlines");
    pane.press(&["Tab", "a:", "Enter"]).expect("hint: choose a short name");
    pane.press(&["n", "BSpace", "Enter"]).expect("app-1 (a) is running").expect("task:two lines");

    lab.repo("blog");
    lab.spawning(&[], "exec cat").dir("blog").ok();
    pane.expect("blog-1").press(&["n", "Tab", "Tab", "Right"]).expect("‹ blog ›").press(&["Tab"]);
    // Whoever runs the tests may have other agents installed.
    let offered = squeezed(&pane.expect(" shell").screen());
    let before_it = offered.split("‹ default ›").nth(1).unwrap().split(" shell").next().unwrap();
    pane.press(&vec!["Right"; before_it.split_whitespace().count() + 1]).expect("‹ shell ›");
    pane.press(&["Enter"]).expect("blog-2 is running").expect("> app-1");
    assert_eq!(lab.session("blog-2")["harness"], "shell");
}

#[test]
fn a_slow_kill_holds_up_nothing_and_a_question_keeps_its_session() {
    let lab = lab();
    lab.settings(r#"teardown = ['until [ -e "$HOME/go" ]; do sleep 0.02; done']"#);
    let (first, second) = (lab.spawn("exec cat"), lab.spawn(ECHO));
    let third = lab.spawn("read -r _; echo out of ideas; exit 3");
    let pane = Pane::top(&lab, "> app-1");
    pane.press(&["x"]).expect("Kill app-1?");
    lab.ao(["send", &third, "go"]).ok();
    pane.expect("● app-3 exited").press(&["y"]).expect("ending app-1…");
    pane.expect("> app-1 terminating").expect("x kill");
    pane.press(&["j", "s", "meanwhile", "Enter"]).expect("heard:meanwhile");

    lab.write("home/go", "");
    pane.expect("Terminated app-1").expect("> app-2");
    lab.assert_holds_nothing(&first);
    assert_eq!(lab.session(&second)["state"], "running");
    pane.press(&["Tab"]).expect("> ● app-3").expect("x kill");
    pane.press(&["Enter"]).expect("app-3: output").expect("out of ideas").expect_no("needs you");
}

#[test]
fn a_finished_session_is_marked_as_seen_and_a_merged_one_reads_done() {
    let lab = lab();
    lab.settings(SIGNALLER);
    let id = lab.ao(["spawn", "--pin", "work"]).ok();
    let pane = Pane::top(&lab, "> app-1");
    pane.expect("1 working");
    lab.ao(["send", &id, "idle"]).ok();
    pane.expect("1 needs you").press(&["m"]).expect("> app-1 idle");

    lab.worktree(&id).sh("echo done > work.txt; git add .; git commit -qm Work");
    lab.ao(["merge", &id]).ok();
    pane.expect("app-1 Done").expect("x kill").press(&["p"]);
    pane.expect("1 terminated").expect("> app-1 Done").expect_no("x kill");
}

#[test]
fn trouble_is_called_out_and_it_outlives_the_daemon() {
    let lab = lab();
    lab.settings("breaker.limit = 1");
    for _ in 0..3 {
        lab.spawn(ECHO);
    }
    let pane = Pane::top(&lab, "> app-1");
    lab.ao(["restart"]).ok();
    lab.sh("ao kill app-3; ao kill app-2").exits(3);
    pane.expect("! the breaker of app is open").expect("reset-breaker app");
    lab.ao(["project", "reset-breaker", "app"]).terminal().finish().expect(0);
    pane.expect_no("breaker");

    // The ref for its saved work cannot be made while this lock is there.
    lab.worktree("app-2").write("work", "unsaved");
    lab.app().write(".git/refs/ao/app-2/1.lock/in-the-way", "");
    lab.ao(["kill", "app-2", "--yes"]).exits(1);
    pane.expect("! the teardown of app-2 is stuck");

    lab.ao(["stop"]).ok();
    pane.expect("! Not connected: the daemon is not running").press(&["p"]).expect("error:");
    assert_eq!(lab.status()["running"], false);
    lab.ao(["start", "--no-restore"]).ok();
    pane.expect("! 1 stopped session waiting").expect_no("Not connected").expect("x kill");
    pane.press(&["r"]).expect("> app-1 running").expect_no("stopped session");

    lab.daemon().kill();
    eventually("it had started another daemon", || lab.status()["version"].is_string());
    pane.press(&["s", "again", "Enter"]).expect("heard:again").expect_no("Not connected");
}

#[test]
fn it_works_at_a_tiny_size_and_follows_a_resize() {
    let lab = lab();
    lab.spawn(ECHO);
    lab.spawn(ECHO);
    let pane = Pane::run(&lab, 24, 5, "ao");
    pane.expect("app-2");
    assert_snapshot!(pane.screen(), @"
     ao   2 sessions
     app  2 sessions
    >   app-1  running  sh
        app-2  running  sh
     Enter attach  ? help
    ");
    pane.press(&["j", "x"]).expect("Kill app-2? [y/N]").press(&["y"]).expect("Terminated app-2");

    let resize = |columns, rows| pane.tmux(&["resize-window", "-x", columns, "-y", rows]);
    for (columns, rows) in [("1", "1"), ("3", "4"), ("12", "2"), ("2", "30")] {
        resize(columns, rows);
        for keys in [["k", "s"], ["C-c", "n"], ["C-c", "x"], ["n", "?"], ["q", "/"], ["C-c", "k"]] {
            pane.press(&keys);
        }
    }
    resize("200", "30");
    pane.until("the preview was beside the list", |screen| {
        screen.lines().any(|row| row.contains("STATUS") && row.contains("─ app-1"))
    });
    resize("80", "24");
    pane.until("it was under the list", |screen| screen.contains("\n─ app-1")).expect("ready");
    pane.press(&["C-c"]).assert_left_as_found(0);
}

#[test]
fn anyones_text_is_shown_and_never_obeyed_but_a_panes_colours_are_kept() {
    let lab = lab();
    let loud = r#"printf "\033[38;5;201m<i>pink</i>\033[m\033]0;owned\007\n"; exec cat"#;
    lab.settings(&format!("agents.loud.command = ['sh', '-c', '{loud}', '{{prompt}}']"));
    let (hostile, inert) = ("<b>x\x1b]0;owned\x07\x1b[2J", "<b>x␛]0;owned␇␛[2J");
    let names = ["--name", "<u>n</u>", "--branch", "<s>b\u{9b}2J"];
    let id = lab.ao(["spawn", "--agent", "loud", hostile]).args(names).ok();
    lab.worktree(&id).write("file", hostile);

    let pane = Pane::top(&lab, "<i>pink</i>");
    pane.expect(inert).expect("app-1 (<u>n</u>)").expect("<s>b\u{fffd}2J");
    assert_has(&pane.tmux(&["capture-pane", "-pe"]), "\x1b[38;5;201m<i>pink");
    pane.press(&["d"]).expect(&format!("+{inert}")).press(&["q", "s"]);
    pane.paste("\x1b]0;owned\x07").expect("> ␛]0;owned␇").press(&["C-c"]);
    assert_ne!(pane.tmux(&["display", "-p", "#{pane_title}"]), "owned");

    pane.tmux(&["respawn-pane", "-k", "NO_COLOR=1 ao top"]);
    let plain = pane.expect("> app-1").expect("<i>pink</i>").tmux(&["capture-pane", "-pe"]);
    assert!(plain.contains("7m") && !plain.contains("38;") && !plain.contains("[36m"), "{plain:?}");
    lab.ao(["kill", &id, "--reason", &format!("why {hostile}")]).ok();
    pane.press(&["w"]).expect(&format!("why {inert}"));
}

#[test]
fn the_terminal_is_given_back_at_a_signal_even_while_attached() {
    let lab = lab();
    let id = lab.spawn(ECHO);
    for (signal, attaches) in [(Signal::INT, false), (Signal::HUP, false), (Signal::TERM, true)] {
        // The shell would take its child's interruption for its own.
        let pane = Pane::run(&lab, 80, 24, "trap : INT; ao top");
        pane.expect("ready");
        if attaches {
            pane.press(&["a"]).expect("Ctrl-q leaves");
        }
        pane.program().signal(signal);
        pane.assert_left_as_found(128 + signal.as_raw());
    }
    assert_eq!(lab.session(&id)["state"], "running");
}

#[test]
fn the_terminal_is_given_back_at_a_panic_and_while_suspended() {
    let lab = lab();
    let pane = Pane::run(&lab, 80, 24, "AO_PANIC_IN_TOP=1 ao top");
    pane.expect("panicked").assert_left_as_found(101);

    let pane = Pane::run(&lab, 80, 24, "set -m; ao top; echo asleep; read -r _; fg");
    pane.expect("No sessions").press(&["C-z"]).expect("asleep").press(&["Enter"]);
    pane.expect("No sessions").press(&["q"]).assert_left_as_found(0);
}

#[test]
fn it_ends_with_its_terminal_and_needs_one() {
    let lab = lab();
    assert_has(&lab.sh("ao").exits(2).stderr, "Usage: ao");
    assert_has(&lab.ao(["top"]).exits(1).stderr, "use `ao ls`");
    assert!(!lab.home().exists());
    let unknown = lab.ao(["top", "--project", "nowhere"]).terminal().finish().expect(1);
    assert_has(&unknown.stdout, "nowhere");

    let pane = Pane::top(&lab, "No sessions");
    let program = pane.program();
    pane.tmux(&["kill-server"]);
    eventually("it had exited", || !program.is_alive());
}
