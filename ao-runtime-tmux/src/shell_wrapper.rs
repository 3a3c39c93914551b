//! The shell script that is the agent's parent when the embedder has provided no subreaper.
//!
//! It never reads from the terminal, so it cannot run a later message as a command. It cannot learn
//! start times, so it records only pids. The first supervisor that reads them adds the rest.

use std::{ffi::OsString, io, os::unix::ffi::OsStrExt};

use ao_core::ports::{Exit, Marker};

use crate::{
    process::{
        inspect::{Variables, last_argument},
        kernel,
        status::Identity,
    },
    state::{
        command_file::{CommandFile, TERMINAL},
        json_link,
        run_files::{Claim, RunFiles, StoredProcess},
    },
};

/// Runs the command file in a child, and records its exit status. As the session leader it dies on
/// a hangup, and then records nothing. The pause lets tmux read the last output before it exits.
const SCRIPT: &str = r#"trap : INT QUIT
[ -e "$1.order" ] || exit 0
exec 3>&2 2>/dev/null
(exec env -i PATH="$PATH" TERM="$TERM" TERM_PROGRAM="$TERM_PROGRAM" TERM_PROGRAM_VERSION="$TERM_PROGRAM_VERSION" \
    /bin/sh "$1.order" "$1" "${TMUX_PANE#%}" 2>&3 3>&-)
status=$?
[ -L "$1.pids" ] || exit 0
[ -t 0 ] && ln -s "$status" "$1.status" && sleep 0.2
exit 1"#;

/// The command for the pane.
pub(crate) fn argv(files: &RunFiles) -> Vec<OsString> {
    vec!["/bin/sh".into(), "-c".into(), SCRIPT.into(), "ao".into(), files.stem.clone().into()]
}

/// The command file as a script, which claims and deletes itself and then execs the agent.
pub(crate) fn script(file: &CommandFile) -> Vec<u8> {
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
    line("cd", &[file.directory.as_bytes()], " || exit 126\nunset OLDPWD PATH\n");
    if let Some(limit) = file.limits.open_files {
        line("ulimit -S -n", &[limit.to_string().as_bytes()], "\n");
    }
    if let Some(mask) = file.limits.umask {
        line("umask", &[format!("{mask:03o}").as_bytes()], "\n");
    }
    // Values stay out of any argument list, which other users can read, unless `sh` cannot
    // hold a variable of that name.
    let mut unusual = Vec::new();
    for (name, value) in file.env.iter().filter(|(name, _)| !TERMINAL.contains(name)) {
        let plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if plain && !name.starts_with(|c: char| c.is_ascii_digit()) {
            line("command export", &[format!("{name}={value}").as_bytes()], "\n");
        } else {
            unusual.push(format!("{name}={value}"));
        }
    }
    let words = unusual.iter().chain([&file.program]).chain(&file.args);
    let words: Vec<&[u8]> = words.map(String::as_bytes).collect();
    line(if unusual.is_empty() { "exec" } else { "exec /usr/bin/env --" }, &words, "\n");
    script
}

/// Turns the script's pids into the files that a subreaper would have written.
///
/// A pid may have been reused. The shell's counts only if that process has these files as its last
/// argument, and the agent's only if that process is the shell's child or has the marker.
pub(crate) fn identify(files: &RunFiles, marker: &Marker) -> io::Result<Option<Claim>> {
    let Some([shell, agent, pane]) = json_link::read::<[u32; 3]>(&files.file("pids"))? else {
        return Ok(None);
    };
    let is_wrapper = |pid| last_argument(pid).as_ref() == Some(&files.stem);
    let marked = |pid| Variables::of(pid).get(Marker::VARIABLE) == Some(marker.as_str().as_bytes());
    let shell = kernel::status(shell)?.filter(|_| is_wrapper(shell)).map(|shell| shell.identity);
    let agent = kernel::status(agent)?
        .filter(|found| shell.is_some_and(|shell| shell.pid == found.parent) || marked(agent))
        .map_or(Identity::NOBODY, |agent| agent.identity);
    let by = StoredProcess::new(shell.unwrap_or(Identity::NOBODY))?;
    let claim = Claim { by, subreaper: false, pane: Some(pane) };
    for written in
        [json_link::write(&files.program(), &agent), json_link::write(&files.claim(), &claim)]
    {
        match written {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
            _ => {}
        }
    }
    json_link::read(&files.claim())
}

/// The exit that the script recorded.
pub(crate) fn exit(files: &RunFiles) -> io::Result<Option<Exit>> {
    Ok(json_link::read(&files.file("status"))?.map(|status: i32| match status {
        129..=159 => Exit::Signal(status - 128),
        _ => Exit::Code(status),
    }))
}
