//! Follows `docs/guide.md` as a reader would: every code block, in order, in one shell on a terminal.
//!
//! An `sh` block is run whole, and must print nothing. In a `console` block, a line that starts with
//! `$ ` is a command, and the lines under it are its output. If one of those ends in `[y/n] y`, in
//! either case, the test types the `y`.

use std::fs;

use ao_tests::{Lab, Terminal, eventually};

use crate::{lab, source};

/// The shell prints this after each step, followed by the exit status and a newline.
const END_OF_STEP: &str = "[end of step] ";

struct Step<'a> {
    command: &'a str,
    output: Vec<&'a str>,
}

fn steps(guide: &str) -> Vec<Step<'_>> {
    let mut steps = Vec::new();
    for block in guide.split("```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap() {
            ("sh", command) => steps.push(Step { command, output: Vec::new() }),
            ("console", lines) => {
                for line in lines.lines() {
                    match line.strip_prefix("$ ") {
                        Some(command) => steps.push(Step { command, output: Vec::new() }),
                        None => steps.last_mut().unwrap().output.push(line),
                    }
                }
            }
            (language, _) => panic!("a {language:?} block would not be run"),
        }
    }
    steps
}

/// A step of several lines runs under `set -e`, so that a failure of any line is its exit status.
/// `set -m` makes each command the terminal's foreground job, as it is when a person types it.
fn script(steps: &[Step]) -> String {
    let report = format!(r#"echo "{END_OF_STEP}$?""#);
    let steps = steps.iter().map(|Step { command, .. }| {
        let flag = if command.contains('\n') { "-e" } else { "+e" };
        format!("set {flag}\n{command}\n{report}\n")
    });
    format!("set -m\ntrap '{report}' EXIT\n{}", steps.collect::<String>())
}

/// The question in a line that shows the reader answering one.
fn question(line: &str) -> Option<&str> {
    line.strip_suffix(" y").filter(|rest| rest.to_lowercase().ends_with("[y/n]"))
}

/// What step `number` has printed so far, and its exit status once it has one.
fn progress(shown: &str, number: usize) -> (String, Option<i32>) {
    let mut parts = shown.split(END_OF_STEP).skip(number);
    let part = parts.next().unwrap_or_default();
    // Each part but the first begins with the line that holds the previous step's status.
    let printed = if number == 0 { part } else { part.split_once('\n').unwrap_or_default().1 };
    let status = parts.next().and_then(|next| next.split_once('\n')?.0.trim().parse().ok());
    (printed.to_owned(), status)
}

/// Does the reader's part in a step, and gives what the step printed and its exit status.
fn follow(terminal: &mut Terminal, number: usize, step: &Step) -> (String, i32) {
    let attaches = step.command.starts_with("ao attach");
    for line in step.output.iter().filter(|line| attaches || question(line).is_some()) {
        let wanted = question(line).unwrap_or(line);
        eventually(&format!("`{}` showed {wanted:?}", step.command), || {
            let (printed, status) = progress(&terminal.raw(), number);
            let is_shown = printed.contains(wanted);
            assert!(is_shown || status.is_none(), "`{}` printed:\n{printed}", step.command);
            is_shown.then_some(()).ok_or(printed)
        });
        if question(line).is_some() {
            terminal.press("y\r");
        }
    }
    if attaches {
        terminal.leave();
    }
    eventually(&format!("`{}` ended", step.command), || match progress(&terminal.text(), number) {
        (printed, Some(status)) => Ok((printed, status)),
        (printed, None) => Err(printed),
    })
}

fn steady<'a>(lab: &Lab, lines: impl IntoIterator<Item = &'a str>) -> String {
    let lines: Vec<_> = lines.into_iter().map(|line| lab.steady(line)).collect();
    lines.join("\n").trim_end().to_owned()
}

#[test]
fn the_guide_works_word_for_word_and_leaves_the_readers_own_data_alone() {
    let guide = fs::read_to_string(source("docs/guide.md")).unwrap();
    let steps = steps(&guide);
    assert!(steps.iter().any(|step| step.command.starts_with("ao spawn")));

    let mut lab = lab();
    let temporary = lab.path("tmp");
    fs::create_dir(&temporary).unwrap();
    lab.set("TMPDIR", &temporary);
    // Every spawn would fail if it read these.
    let own_settings = "not settings";
    let own_settings_file = lab.settings(own_settings);

    let mut terminal = lab.sh(&script(&steps)).dir(source("")).terminal();
    for (number, step) in steps.iter().enumerate() {
        let (printed, status) = follow(&mut terminal, number, step);
        // tmux draws an attached terminal in pieces, so `follow` has looked for each line instead.
        if !step.command.starts_with("ao attach") {
            let actual = steady(&lab, printed.lines());
            let shown = steady(&lab, step.output.iter().copied());
            assert!(
                actual == shown,
                "`{}` printed:\n{printed}\nThe guide shows:\n{}",
                step.command,
                step.output.join("\n")
            );
        }
        let shows_an_error = step.output.iter().any(|line| line.starts_with("error:"));
        assert_eq!(status != 0, shows_an_error, "`{}` exited with {status}", step.command);
    }
    terminal.finish().expect(0);

    eventually("no process was left", || match lab.processes() {
        left if left.is_empty() => Ok(()),
        left => Err(format!("{left:?}")),
    });
    assert!(!lab.home().exists());
    assert_eq!(lab.read(own_settings_file), own_settings);
    assert_eq!(fs::read_dir(temporary).unwrap().count(), 0);
}
