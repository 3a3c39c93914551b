//! Runs a set-up, check or teardown command, and collects the end of its output.

use std::{
    fs::{self, File, OpenOptions},
    io,
    os::unix::fs::{FileExt, OpenOptionsExt},
    path::Path,
    process::{Command, Stdio},
    time::Duration,
};

use ao_core::{
    Error, Result,
    ports::{Exit, Job, JobResult, Marker, Seat},
};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::Child,
};

use crate::{
    process::{
        detach::{DETACHED, detach},
        inherited::Limits,
        status::{Identity, exit_of},
    },
    state::{
        command_file::CommandFile,
        json_link, paths,
        run_files::{Claim, RunFiles, StoredProcess},
    },
    subreaper::{Subreaper, default_open_files},
};

/// How much of the output is returned, unless the job asks for more.
const TAIL: usize = 16 * 1024;
/// Past this size, the output on disk is cut back to its tail.
const LARGEST: u64 = 8 << 20;

pub(crate) async fn run(
    folder: &Path,
    subreaper: Option<&Subreaper>,
    seat: &Seat,
    job: &Job,
) -> Result<JobResult> {
    let argv = ["/bin/sh", "-c", "--", &job.script].map(str::to_owned);
    let file =
        CommandFile::new(seat, &job.directory, &argv, &job.env, default_open_files(subreaper))?;
    let files = RunFiles::of_new_job(folder);
    let failed = |error| Error::io("run a command in", &job.directory, &error);
    paths::make_private(folder)?;
    let mut output =
        Output::create(&files.file("output"), job.output_limit.unwrap_or(TAIL)).map_err(failed)?;

    let mut child = match subreaper.and_then(|subreaper| subreaper.argv(&files)) {
        Some(argv) => {
            file.write(&files)?;
            let mut command = Command::new(&argv[0]);
            command.args(&argv[1..]).current_dir("/").env_clear().stdout(Stdio::piped());
            command.env(Marker::VARIABLE, seat.marker.as_str()).env(DETACHED, "1");
            spawn(command, Limits::default(), &output)
        }
        None => spawn_directly(&file, &files, &output),
    }
    .map_err(failed)?;

    let finished = async {
        tokio::select! {
            exit = exit(&mut child) => exit,
            error = output.keep_small() => Err(error),
        }
    };
    let exit = tokio::time::timeout(job.time_limit.unwrap_or(Duration::MAX), finished).await;
    let mut result = JobResult::default();
    result.exit = exit.ok().transpose().map_err(failed)?;
    result.output = String::from_utf8_lossy(&output.tail().map_err(failed)?).into_owned();
    // The subreaper lives for as long as anything that the job left running, and is then reaped.
    tokio::spawn(async move { child.wait().await });
    Ok(result)
}

fn spawn(mut command: Command, limits: Limits, output: &Output) -> io::Result<Child> {
    detach(command.stdin(Stdio::null()).stderr(output.file.try_clone()?), limits);
    tokio::process::Command::from(command).spawn()
}

/// With no subreaper, the shell is this process's child. Its pid is stored, because its marker may
/// be cleared or hidden.
fn spawn_directly(file: &CommandFile, files: &RunFiles, output: &Output) -> io::Result<Child> {
    let mut command = file.to_command();
    command.stdout(output.file.try_clone()?);
    let child = spawn(command, file.limits, output)?;
    if let Some(shell) = child.id().and_then(|pid| Identity::of(pid).ok()) {
        json_link::write(&files.program(), &shell)?;
        let by = StoredProcess::new(Identity::NOBODY)?;
        json_link::write(&files.claim(), &Claim { by, subreaper: false, pane: None })?;
    }
    Ok(child)
}

/// A subreaper can outlive its job, so it reports the job's exit as a line on its standard output.
async fn exit(child: &mut Child) -> io::Result<Exit> {
    let Some(report) = child.stdout.take() else { return child.wait().await.map(exit_of) };
    let mut line = String::new();
    BufReader::new(report).read_line(&mut line).await?;
    Ok(serde_json::from_str(&line).unwrap_or_else(|_| Exit::Lost("no exit was recorded".into())))
}

/// The job's output, in a deleted file. With a pipe, what the job leaves running would get SIGPIPE
/// once nobody read from it.
struct Output {
    file: File,
    /// How much of it to return.
    limit: usize,
    /// The end of what the file held when it was last emptied.
    earlier: Vec<u8>,
}

impl Output {
    fn create(path: &Path, limit: usize) -> io::Result<Self> {
        let file =
            OpenOptions::new().read(true).append(true).create_new(true).mode(0o600).open(path)?;
        fs::remove_file(path)?;
        Ok(Self { file, limit, earlier: Vec::new() })
    }

    fn tail(&self) -> io::Result<Vec<u8>> {
        let size = self.file.metadata()?.len();
        let from = size.saturating_sub(self.limit as u64);
        let mut latest = vec![0; (size - from) as usize];
        let length = self.file.read_at(&mut latest, from)?;
        let earlier = &self.earlier[self.earlier.len().saturating_sub(self.limit - length)..];
        Ok([earlier, &latest[..length]].concat())
    }

    /// Keeps a command that prints without end from filling the disk. It returns only on a failure.
    async fn keep_small(&mut self) -> io::Error {
        loop {
            tokio::time::sleep(Duration::from_millis(250)).await;
            if let Err(error) = self.cut_back() {
                return error;
            }
        }
    }

    fn cut_back(&mut self) -> io::Result<()> {
        if self.file.metadata()?.len() > LARGEST.max(2 * self.limit as u64) {
            self.earlier = self.tail()?;
            self.file.set_len(0)?;
        }
        Ok(())
    }
}
