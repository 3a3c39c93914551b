//! The real agents in the user's own terminal, checkout and worktrees.

use ao_tests::{
    eventually,
    model::{Move, REPORT},
};

use super::stage::{Agent, Stage};
use crate::{
    agents::{await_idle, conversations::kill_and_restore},
    assert_has,
    board::{page::Browser, see_through},
};

pub(super) fn takes_shift_enter_as_a_new_line_and_copies_to_the_clipboard(stage: &mut Stage) {
    let lab = &stage.lab;
    let id = stage.spawn("plan").ok();
    await_idle(lab, &id);
    let mut terminal = lab.ao(["attach", &id]).terminal();
    let shows = |words| eventually(words, || stage.screen(&id).contains(words));
    // tmux has asked the terminal to tell Shift+Enter from Enter.
    terminal.expect("Ctrl-q").expect("\x1b[>4;").press("first line");
    shows("first line");
    terminal.press("\x1b[27;2;13~").press("second line");
    shows("second line");
    terminal.press("\r");
    stage.request("first line\nsecond line");
    shows(REPORT);
    await_idle(lab, &id);
    lab.ao(["send", &id, "--raw", "/copy"]).ok();
    // The report, in Base64.
    terminal.expect(";VGhlIG1vY2sgbW9kZWwgaGFzIGZpbmlzaGVkLg==");
}

pub(super) fn reads_the_users_ignored_instructions_in_a_subfolder(stage: &mut Stage) {
    let name = if stage.agent == Agent::Codex { "AGENTS.override.md" } else { "CLAUDE.local.md" };
    stage.lab.app().sh(&format!(
        "mkdir web; echo {name} | tee web/page > .gitignore; git add .; git commit -qm Web
        echo Write in Welsh. > {name}; echo Use tabs. > web/{name}"
    ));
    stage.model.on("Do the work", [stage.commit()]);
    let id = stage.spawn(stage.committing_mode()).args(["Do the work"]).dir("app/web").ok();
    await_idle(&stage.lab, &id);
    assert_eq!(stage.lab.worktree(&id).git(["show", "HEAD:web/work.txt"]), "done");
    assert_eq!(kill_and_restore(&stage.lab, &id)["opening"], "resumed");
    let request = format!("{:?}", stage.converse(&id, "More"));
    for words in ["Write in Welsh.", "Use tabs.", "Do the work"] {
        assert_has(&request, words);
    }
}

pub(super) fn goes_on_with_the_conversation_of_an_adopted_worktree(stage: &mut Stage) {
    let lab = &stage.lab;
    lab.app().sh("git worktree add -q ../mine; git worktree add -q ../unused");
    let (program, profile) = if stage.agent == Agent::Codex {
        ("codex --no-daemon", "codex")
    } else {
        ("claude", "claude-code")
    };
    let mut own = lab
        .sh(&format!("exec {program} --model mock-model 'My own words'"))
        .dir("mine")
        .terminal_of(120, 40);
    own.expect("finished.").press("/exit").expect("/exit");
    eventually("the user's own agent had left", || {
        own.press("\r");
        !own.is_running()
    });

    let adopt = |path| {
        lab.ao(["adopt", path, "--yes", "--agent", profile, "--model", "mock-model"]).exits(0)
    };
    assert_has(&adopt("../unused").stderr, "found no conversation");
    assert!(!adopt("../mine").stderr.contains("found no conversation"));
    assert_eq!(lab.session("app-2")["links"], ao_tests::json!([]));
    assert_eq!(stage.converse("app-1", "Fresh words").count("My own words"), 0);
    assert_eq!(stage.converse("app-2", "Later words").count("My own words"), 1);
    kill_and_restore(lab, "app-2");
    assert_eq!(stage.converse("app-2", "Last words").count("My own words"), 1);
}

pub(super) fn passes_nothing_of_its_tools_environment_to_a_session(stage: &mut Stage) {
    let lab = &stage.lab;
    lab.program(
        "note",
        r#"env | cut -d= -f1 | sort > "$HOME/$1"; echo END >> "$HOME/$1"; exec cat"#,
    );
    // Codex's login shell sets a `PATH` of its own.
    let delegate = format!("PATH={}:$PATH ao spawn -- note child", lab.path("bin").display());
    stage
        .model
        .on("Delegate", [Move::Run(lab.program("delegate", &delegate).display().to_string())]);
    let own = if stage.agent == Agent::Codex {
        "codex exec --dangerously-bypass-approvals-and-sandbox --model mock-model Delegate"
    } else {
        "claude --model mock-model --allowedTools Bash -p Delegate"
    };
    lab.sh(&format!("ao spawn -- note plain && {own} < /dev/null")).ok();
    assert_eq!(lab.await_file("home/child", "END"), lab.await_file("home/plain", "END"));
}

pub(super) fn has_its_dialog_answered_in_the_boards_terminal(stage: &mut Stage) {
    let Some(browser) = Browser::find() else { return };
    let mark = stage.lab.path("home/made");
    stage.model.on("Do the work", [Move::Run(format!("echo made > {}", mark.display()))]);
    stage.spawn("edits").args(["Do the work"]).ok();
    see_through(&browser.scene(&stage.lab, "claude"));
    assert_eq!(stage.lab.read(mark), "made\n");
}
