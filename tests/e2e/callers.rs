//! Whether a command is attributed to a person or to a script.

#[test]
fn only_a_command_that_reads_from_a_terminal_is_a_persons() {
    let lab = crate::lab();
    let mut shell = lab.sh("exec bash --norc -i").terminal();
    for (line, is_person) in [
        ("ao kill ID", true),
        ("ao kill ID | cat", true),
        ("sh -c 'ao kill ID; true'", true),
        ("ao kill ID < /dev/null", false),
        ("echo ID | xargs ao kill", false),
    ] {
        let id = lab.spawn("exec cat");
        shell.press(&format!("{}\r", line.replace("ID", &id)));
        let cause = lab.await_status(&id, "terminated")["cause"].take();
        assert_eq!(
            (&cause["kind"], &cause["terminal"]),
            (&"cli".into(), &is_person.into()),
            "{line}"
        );
    }
    shell.press("exit\r").finish();
}
