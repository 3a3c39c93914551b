//! What passes between an agent and an attached terminal.

use ao_tests::eventually;

use super::{run_as, spawn};
use crate::lab;

#[test]
fn what_an_agent_copies_reaches_its_own_terminal_and_no_other_session() {
    let lab = lab();
    let [one, other] = [(); 2].map(|()| spawn(&lab, &[]).ok());
    let [mut attached, mut beside] = [&one, &other].map(|id| lab.ao(["attach", id]).terminal());
    attached.expect("Ctrl-q");
    beside.expect("Ctrl-q");
    attached.press("printf '\\033]52;c;%s\\a' $(printf secret | base64)\r").expect(";c2VjcmV0");
    eventually("tmux had no copy", || lab.tmux(&["list-buffers"]).ok().is_empty());
    beside.press("echo $((6 * 7))nd\r").expect("42nd");
    assert!(!beside.raw().contains("c2VjcmV0"));
}

#[test]
fn a_small_terminal_changes_neither_the_size_nor_the_environment_of_other_sessions() {
    let lab = lab();
    let [one, other] = [(); 2].map(|()| spawn(&lab, &[]).ok());
    let mut attached = lab.ao(["attach", &one]).env("DISPLAY", ":9").terminal_of(50, 12);
    attached.expect("Ctrl-q").press("stty size\r").expect("11 50");
    for id in [other, spawn(&lab, &[]).ok()] {
        assert_eq!(run_as(&lab, &id, "echo $(stty size) $DISPLAY $TERM_PROGRAM"), "48 160 tmux");
    }
}
