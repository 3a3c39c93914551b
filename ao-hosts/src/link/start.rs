//! Running the programs that reach other machines, and reading why they failed.

use std::{
    io,
    process::{Output, Stdio},
    time::Duration,
};

use ao_core::{Error, ErrorCode, Result, text::one_line};
use tokio::{
    io::AsyncWriteExt,
    process::{Child, Command},
};

/// Starts it with pipes, in a process group of its own. Dropping it kills it.
pub(super) fn start(command: &mut Command) -> Result<Child> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let started = command.current_dir("/").process_group(0).kill_on_drop(true).spawn();
    let program = command.as_std().get_program();
    started.map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => Error::new(
            ErrorCode::ProgramNotFound,
            format!("{} is not installed", program.display()),
        )
        .hint("install it, then run `ao restart`"),
        _ => Error::io("run", program.as_ref(), &error),
    })
}

/// Runs it to its end, however that is. `None` if the time was up first.
pub(crate) async fn run(
    mut command: Command,
    input: &[u8],
    limit: Duration,
) -> Result<Option<Output>> {
    let mut child = start(&mut command)?;
    let stdin = child.stdin.take();
    // If the write fails, the program has exited, and its status says why.
    let feed = async move { stdin?.write_all(input).await.ok() };
    let Ok((_, output)) =
        tokio::time::timeout(limit, async { tokio::join!(feed, child.wait_with_output()) }).await
    else {
        return Ok(None);
    };
    output
        .map(Some)
        .map_err(|error| Error::io("run", command.as_std().get_program().as_ref(), &error))
}

/// The line of a program's standard error that says best why it failed.
pub(crate) fn last_words(stderr: &[u8]) -> String {
    let text = String::from_utf8_lossy(stderr);
    let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
    let last = lines.clone().find_map(|line| line.strip_prefix("error: ")).or(lines.next_back());
    one_line(last.unwrap_or("it gave no reason"), 300)
}
