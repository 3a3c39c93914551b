//! The shell script that stands in for the subreaper, where the embedder gave none.
//!
//! It never reads the terminal, so it cannot run a later message as a command. It cannot learn
//! start times either: it notes pids, and the first supervisor to read them adds the rest.

use std::{ffi::OsString, io, os::unix::ffi::OsStrExt};

use ao_core::ports::{Exit, Marker};

use crate::{
    notes::{self, Claim, Noted, Notes},
    order::Order,
    process::{Identity, Variables, kernel},
};

/// Runs the order in a child and notes its status. As the session leader it dies on a hangup, and
/// then notes nothing. The pause lets tmux read the last output before the pane dies.
const SCRIPT: &str = r#"trap : INT QUIT
[ -e "$1.order" ] || exit 0
exec 3>&2 2>/dev/null
(exec env -i PATH="$PATH" TERM="$TERM" /bin/sh "$1.order" "$1" "${TMUX_PANE#%}" 2>&3 3>&-)
status=$?
[ -L "$1.pids" ] || exit 0
[ -t 0 ] && ln -s "$status" "$1.status" && sleep 0.2
exit 1"#;

/// The command for the pane.
pub(crate) fn argv(notes: &Notes) -> Vec<OsString> {
    vec!["/bin/sh".into(), "-c".into(), SCRIPT.into(), "ao".into(), notes.0.clone().into()]
}

/// The order as a script that claims itself and then becomes the agent.
pub(crate) fn script(order: &Order) -> Vec<u8> {
    let mut script = b"ln -s \"[$PPID,$$,$2]\" \"$1.pids\" || exit\n".to_vec();
    script.extend(b"rm \"$0\" || { rm \"$1.pids\"; exit; }\n");
    let mut line = |command: &str, words: &[&[u8]], end: &str| {
        script.extend(command.as_bytes());
        for word in words {
            let parts: Vec<&[u8]> = word.split(|byte| *byte == b'\'').collect();
            script.extend([b" '", &parts.join(&br"'\''"[..])[..], b"'"].concat());
        }
        script.extend(end.as_bytes());
    };
    line("cd", &[order.directory.as_bytes()], " || exit 126\nunset OLDPWD PATH\n");
    if let Some(limit) = order.open_files {
        line("ulimit -S -n", &[limit.to_string().as_bytes()], "\n");
    }
    // Values stay out of any argument list, which other users can read, unless `sh` cannot
    // hold a variable of that name.
    let mut odd = Vec::new();
    for (name, value) in order.env.iter().filter(|(name, _)| *name != "TERM") {
        let plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if plain && !name.starts_with(|c: char| c.is_ascii_digit()) {
            line("command export", &[format!("{name}={value}").as_bytes()], "\n");
        } else {
            odd.push(format!("{name}={value}"));
        }
    }
    let words = odd.iter().chain([&order.program]).chain(&order.args);
    let words: Vec<&[u8]> = words.map(String::as_bytes).collect();
    line(if odd.is_empty() { "exec" } else { "exec /usr/bin/env --" }, &words, "\n");
    script
}

/// Turns the script's pids into the notes that a subreaper would have written. A pid counts only
/// if its process carries the marker, or is the child of the script that does.
pub(crate) fn identify(notes: &Notes, marker: &Marker) -> io::Result<Option<Claim>> {
    let Some([shell, agent, pane]) = notes::read::<[u32; 3]>(&notes.file("pids"))? else {
        return Ok(None);
    };
    let marked = |pid| Variables::of(pid).get(Marker::VARIABLE) == Some(marker.as_str().as_bytes());
    let shell = kernel::status(shell)?.filter(|_| marked(shell)).map(|shell| shell.identity);
    let agent = kernel::status(agent)?
        .filter(|found| shell.is_some_and(|shell| shell.pid == found.parent) || marked(agent))
        .map_or(Identity::NOBODY, |agent| agent.identity);
    let by = Noted::new(shell.unwrap_or(Identity::NOBODY))?;
    let claim = Claim { by, subreaper: false, pane: Some(pane) };
    for written in [notes::write(&notes.program(), &agent), notes::write(&notes.claim(), &claim)] {
        match written {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
            _ => {}
        }
    }
    notes::read(&notes.claim())
}

/// The exit that the script noted.
pub(crate) fn exit(notes: &Notes) -> io::Result<Option<Exit>> {
    Ok(notes::read(&notes.file("status"))?.map(|status: i32| match status {
        129..=159 => Exit::Signal(status - 128),
        _ => Exit::Code(status),
    }))
}
