//! Serving a supervisor on standard input and output, and passing it the calls of this machine's agents.

use std::{
    fs::File,
    io,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, SystemTime},
};

use ao_core::{
    Environment, Error, ErrorCode, Result,
    ports::{Attachment, Machine, Workspace},
    rules::guard::PermitIssuer,
};
use ao_workspace_git::Git;
use rustix::{
    fs::{FlockOperation, fcntl_lock},
    process::{Flock, FlockType, Signal, fcntl_getlk, kill_process},
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, Stdout, copy_bidirectional},
    net::{UnixListener, UnixStream},
};

use super::{calls::Answering, state::State};
use crate::{
    files,
    layout::{BRIDGE_LOCK, Kind, Layout},
    wire::*,
};

/// After this long without a byte, the supervisor has gone. sshd may not notice that for hours.
const SILENCE_LIMIT: Duration = Duration::from_secs(60);
const CHECK_EVERY: Duration = Duration::from_secs(5);

/// The parts of `ao bridge`.
#[derive(Debug)]
pub struct Bridge {
    /// What it runs in.
    pub kind: Kind,
    /// Its folder, which exists, with links resolved.
    pub folder: PathBuf,
    /// Where the `ao` command looks for the daemon of that folder.
    pub socket: PathBuf,
    /// The machine of that folder.
    pub machine: Arc<dyn Machine>,
    /// That machine's workspace.
    pub git: Arc<Git>,
    /// What sessions inherit.
    pub env: Environment,
}

impl Bridge {
    /// Returns when the supervisor has gone. The agents keep running.
    pub async fn serve(self) -> Result<()> {
        let Self { kind, folder, socket, machine, git, env } = self;
        let (mut stdin, mut stdout) = (tokio::io::stdin(), tokio::io::stdout());
        let not_written = |error| Error::io("write to", "standard output".as_ref(), &error);
        greet(&mut stdout, &folder).await.map_err(not_written)?;
        let Ok(Ok(_accepted)) = tokio::time::timeout(SILENCE_LIMIT, stdin.read_u8()).await else {
            return Ok(());
        };

        let _lock = take_over(&folder.join(BRIDGE_LOCK), kind).await?;
        let permits = PermitIssuer::take().ok_or_else(|| {
            Error::new(ErrorCode::Internal, "a supervisor cannot be a bridge too")
        })?;
        let _ = std::fs::remove_file(&socket);
        socket.parent().map_or(Ok(()), files::make_folder)?;
        let agents =
            UnixListener::bind(&socket).map_err(|error| Error::io("listen on", &socket, &error))?;

        let ready = async { stdout.write_u8(0).await.and(stdout.flush().await) };
        ready.await.map_err(not_written)?;
        let (mux, mut requests) = Mux::new(stdin, stdout, false);
        let state = State {
            layout: Layout { kind, folder },
            machine,
            git,
            env,
            permits,
            seats: Default::default(),
        };
        let (mux, state) = (Arc::new(mux), Arc::new(state));

        let upkeep = upkeep(&state, &mux);
        tokio::pin!(upkeep);
        loop {
            tokio::select! {
                request = requests.recv() => match request {
                    Some(stream) => drop(tokio::spawn(answer(state.clone(), stream))),
                    None => break,
                },
                Ok((agent, _)) = agents.accept() => drop(tokio::spawn(pass_on(agent, state.clone(), mux.clone()))),
                () = &mut upkeep => break,
            }
        }
        if kind == Kind::Sandbox { Ok(()) } else { state.machine.runtime().release().await }
    }
}

async fn greet(stdout: &mut Stdout, folder: &Path) -> io::Result<()> {
    let (version, folder) = (VERSION.to_owned(), folder.to_owned());
    let hello = Hello { version, folder, time: SystemTime::now().into() };
    stdout.write_all(format!("{GREETING}{}\n", serde_json::json!(hello)).as_bytes()).await?;
    stdout.flush().await
}

/// Ends an earlier bridge of this folder. Its link is dead, but a call that was held up on the way could
/// still reach it, and undo what this one does. The link to a sandbox holds nothing up.
async fn take_over(path: &Path, kind: Kind) -> Result<File> {
    let failed = |error: io::Error| Error::io("lock", path, &error);
    let file = File::options().append(true).create(true).open(path).map_err(failed)?;
    while kind != Kind::Sandbox
        && fcntl_lock(&file, FlockOperation::NonBlockingLockExclusive).is_err()
    {
        let holder = fcntl_getlk(&file, &Flock::from(FlockType::WriteLock))
            .map_err(|error| failed(error.into()))?;
        if let Some(pid) = holder.and_then(|it| it.pid) {
            let _ = kill_process(pid, Signal::KILL);
        }
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    Ok(file)
}

/// Returns once the supervisor has been silent for too long. A sandbox has no terminals, and its link never is.
async fn upkeep(state: &State, mux: &Mux) {
    if state.layout.kind == Kind::Sandbox {
        return std::future::pending().await;
    }
    let git = state.git.clone();
    tokio::spawn(async move { git.empty_trash().await });
    while mux.silence() < SILENCE_LIMIT {
        tokio::time::sleep(CHECK_EVERY).await;
        let _ = state.machine.runtime().health_check().await;
    }
}

async fn answer(state: Arc<State>, mut stream: Stream) -> io::Result<()> {
    let request = read_frame(&mut stream).await?;
    // Only so many streams can be open that have had no answer at all.
    stream.write_u8(0).await?;
    let (call, has_parcel) = match request {
        Request::Ping => return stream.shutdown().await,
        Request::Call { call, has_parcel } => (call, has_parcel),
        Request::Attach(seat, size) => {
            return show(state.machine.runtime().attach(&seat, size).await, stream).await;
        }
    };
    let mut answering = Answering { state, folder: None, parcel: None };
    let received = if has_parcel {
        async { receive_parcel(&mut stream, &answering.folder()?).await }.await
    } else {
        Ok(Ok(()))
    };
    let result = match received {
        Ok(whole) => {
            whole?;
            tokio::select! {
                result = answering.take(*call) => result,
                // The supervisor has dropped the call.
                _ = stream.read_u8() => return Ok(()),
            }
        }
        Err(error) => Err(error),
    };
    // An archive that cannot be made is the call's failure, so it is made before the reply.
    let packing = async {
        let Some(parcel) = answering.parcel.take() else { return Ok(None) };
        Archive::of(parcel, answering.folder()?).await.map(Some)
    };
    let (result, archive) = match (result, packing.await) {
        (Ok(value), Ok(archive)) => (Ok(value), archive),
        (Err(error), _) | (_, Err(error)) => (Err(error), None),
    };
    write_frame(&mut stream, &Reply { result, has_parcel: archive.is_some() }).await?;
    if let Some(archive) = archive {
        archive.send(&mut stream).await?;
    }
    stream.shutdown().await
}

async fn show(view: Result<Box<dyn Attachment>>, mut stream: Stream) -> io::Result<()> {
    write_frame(
        &mut stream,
        &Reply { result: view.as_ref().map(drop).map_err(Clone::clone), has_parcel: false },
    )
    .await?;
    let (view, (mut input, mut output)) =
        (view.map_err(io::Error::other)?, tokio::io::split(stream));
    let draw = async {
        while let Some(bytes) = view.read().await {
            output.write_all(&bytes).await?;
        }
        Ok(())
    };
    let obey = async {
        loop {
            let obeyed = match read_frame(&mut input).await? {
                ViewerInput::Keys(bytes) => view.write(&bytes).await,
                ViewerInput::Resize(size) => view.resize(size).await,
            };
            obeyed.map_err(io::Error::other)?;
        }
    };
    tokio::select! {
        over = draw => over,
        over = obey => over,
    }
}

/// Passes a connection to the supervisor, with the session that the kernel says it is from.
async fn pass_on(mut agent: UnixStream, state: Arc<State>, mux: Arc<Mux>) -> io::Result<()> {
    let seats: Vec<_> = state.seats.lock().values().cloned().collect();
    let session = match agent.peer_cred()?.pid().filter(|_| !state.layout.kind.is_private()) {
        Some(pid) => state.machine.runtime().owner(pid.unsigned_abs(), &seats).await,
        None => None,
    };
    let mut stream = mux.open().await?;
    write_frame(&mut stream, &session).await?;
    copy_bidirectional(&mut agent, &mut stream).await.map(drop)
}
