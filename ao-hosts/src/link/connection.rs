//! One run of a bridge, and the calls that are made on it.

use std::{
    io,
    path::Path,
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use ao_core::{
    Error, ErrorCode, Result, SessionId, Timestamp,
    ports::async_trait,
    text::{cut, one_line},
};
use ao_workspace_git::mirror::Parcel;
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    process::{Child, ChildStderr, Command},
    sync::mpsc,
};
use tokio_util::sync::CancellationToken;

use super::start::{last_words, start};
use crate::{layout::Kind, wire::*};

/// How long a bridge may take to answer for the first time.
const START_LIMIT: Duration = Duration::from_secs(30);
/// How often a bridge on another machine is asked for a sign of life, and how long it may give none.
const PING_EVERY: Duration = Duration::from_secs(2);
const SILENCE_LIMIT: Duration = Duration::from_secs(10);
/// The limit on a call that takes no time of its own. An actor may be waiting for it.
const QUICK_LIMIT: Duration = Duration::from_secs(20);
/// How much of a login's or an error's text is read.
const MOST_TEXT: usize = 64 << 10;

/// A connection that an agent in a sandbox or on a host has made to its `ao` socket.
#[derive(Debug)]
pub struct AgentCall {
    /// The session that it is from, if any. On a host, that is the host's word.
    pub session: Option<SessionId>,
    /// That host. The link shows this, so it can be trusted.
    pub host: Option<String>,
    /// It carries HTTP.
    pub stream: Stream,
}

/// What is at the far end of a link.
#[derive(Clone, Debug)]
pub(crate) struct Peer {
    pub(crate) kind: Kind,
    /// What messages call it.
    pub(crate) name: String,
    pub(crate) host: Option<String>,
    /// The session whose it is, unless several share it.
    pub(crate) session: Option<SessionId>,
    pub(crate) calls: mpsc::Sender<AgentCall>,
}

impl Peer {
    /// A sandbox is on this machine, so a failure to reach it will not pass by itself.
    pub(crate) fn unreachable(&self, why: &str) -> Error {
        let (code, hint) = match self.kind {
            Kind::Sandbox => (ErrorCode::RuntimeFailed, "run `ao doctor`"),
            Kind::Ssh => {
                (ErrorCode::HostUnreachable, "check that `ssh` gets there with no question asked")
            }
            Kind::Pod => (ErrorCode::HostUnreachable, "check it with `kubectl`"),
        };
        Error::new(code, format!("{} does not answer: {why}", self.name)).hint(hint)
    }

    fn mismatch(&self, theirs: &str) -> Error {
        let hint = match self.kind {
            Kind::Sandbox => "run `ao restart`; the agents keep running",
            Kind::Ssh => "run `ao host add` for it again, with --install",
            Kind::Pod => "build its image with this release",
        };
        Error::new(
            ErrorCode::VersionMismatch,
            format!("{} has {theirs}, which cannot speak with ao {VERSION}", self.name),
        )
        .hint(hint)
    }
}

#[derive(Debug)]
pub(crate) struct Connection {
    peer: Peer,
    mux: Mux,
    pub(crate) hello: Hello,
    /// How far its clock is behind this one's, in milliseconds.
    lag: i64,
    /// Each call holds a clone.
    in_use: Arc<()>,
    used_at: Mutex<Instant>,
    /// Set if it was closed because it gave no sign of life.
    silence: Mutex<Option<Error>>,
    /// Cancelled once its program has gone.
    exited: CancellationToken,
}

impl Connection {
    /// `command` starts a bridge. The connection is closed once nothing has used it for `idle_limit`.
    pub(crate) async fn start(
        mut command: Command,
        peer: Peer,
        idle_limit: Duration,
    ) -> Result<Arc<Self>> {
        let mut child = start(&mut command)?;
        let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
        let ((mut stdin, stdout), stderr) =
            pipes.ok_or_else(|| peer.unreachable("it has no pipes"))?;
        let (mut stdout, errors) =
            (BufReader::new(stdout), tokio::spawn(read_errors(stderr, peer.name.clone())));
        let greeted = async {
            if let Some(hello) = read_hello(&mut stdout).await {
                if hello.version != VERSION {
                    return Err(peer.mismatch(&format!("ao {}", one_line(&hello.version, 40))));
                }
                let lag = now().as_millis().saturating_sub(hello.time.as_millis());
                if stdin.write_u8(0).await.is_ok() && stdout.read_u8().await.is_ok() {
                    return Ok((hello, lag));
                }
            }
            let status = child.wait().await.ok().and_then(|it| it.code());
            Err(explain(&peer, status, &errors.await.unwrap_or_default()))
        };
        let timed_out =
            |_| peer.unreachable(&format!("nothing came within {} seconds", START_LIMIT.as_secs()));
        let (hello, lag) =
            tokio::time::timeout(START_LIMIT, greeted).await.map_err(timed_out)??;
        let (mux, inbound) = Mux::new(stdout, stdin, true);
        // A smaller difference may only be the time that the greeting took.
        let lag = if lag.unsigned_abs() > 500 { lag } else { 0 };
        let (in_use, silence, exited) = Default::default();
        let connection = Arc::new(Self {
            peer,
            mux,
            hello,
            lag,
            in_use,
            used_at: Instant::now().into(),
            silence,
            exited,
        });
        tokio::spawn(pass_on_calls(connection.peer.clone(), inbound));
        tokio::spawn(keep(&connection, child, idle_limit));
        Ok(connection)
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.mux.closed().is_cancelled()
    }

    pub(crate) fn note_use(&self) {
        *self.used_at.lock() = Instant::now();
    }

    pub(crate) fn take_silence(&self) -> Option<Error> {
        self.silence.lock().take()
    }

    /// Returns once its program has gone.
    pub(crate) async fn close(&self) {
        self.mux.closed().cancel();
        self.exited.cancelled().await;
    }

    /// A time of the far end's, by this machine's clock.
    pub(crate) fn local_time(&self, time: Timestamp) -> Timestamp {
        Timestamp::from_millis(time.as_millis().saturating_add(self.lag)).min(now())
    }

    /// For a call that is answered at once.
    pub(crate) fn quick(&self) -> Caller<'_> {
        Caller { limit: QUICK_LIMIT, ..self.slow() }
    }

    /// For a call whose caller has a time limit, or wants none.
    pub(crate) fn slow(&self) -> Caller<'_> {
        Caller { connection: self, limit: Duration::MAX, parcel: None, folder: None }
    }

    /// Sends the request on a new stream. The connection is in use until the second value is dropped.
    pub(crate) async fn request(&self, request: &Request) -> Result<(Stream, Arc<()>)> {
        let in_use = self.in_use.clone();
        let mut stream = self.mux.open().await.map_err(|error| self.broken(&error))?;
        write_frame(&mut stream, request).await.map_err(|error| self.broken(&error))?;
        Ok((stream, in_use))
    }

    pub(crate) async fn reply<T: DeserializeOwned>(
        &self,
        stream: &mut Stream,
    ) -> Result<(T, bool)> {
        let reply =
            async { stream.read_u8().await.and(read_frame::<Reply<T>>(stream).await) }.await;
        let Reply { result, has_parcel } = reply.map_err(|error| self.broken(&error))?;
        // An error goes into the journal, and one that says "unreachable" would be tried for ever.
        let bounded = |error: Error| {
            let code = if error.code == ErrorCode::HostUnreachable {
                ErrorCode::Internal
            } else {
                error.code
            };
            let mut own = Error::new(code, one_line(&error.message, 2000));
            (own.hint, own.detail) =
                (error.hint.map(|it| one_line(&it, 2000)), error.detail.map(|it| cut(&it, 20_000)));
            own
        };
        Ok((result.map_err(bounded)?, has_parcel))
    }

    fn broken(&self, error: &io::Error) -> Error {
        match error.kind() {
            io::ErrorKind::InvalidData => Error::new(
                ErrorCode::RuntimeFailed,
                format!("the answer of {} cannot be read: {error}", self.peer.name),
            ),
            _ => self
                .silence
                .lock()
                .clone()
                .unwrap_or_else(|| self.peer.unreachable("the link has broken")),
        }
    }
}

/// One call that is about to be made.
pub(crate) struct Caller<'a> {
    connection: &'a Connection,
    limit: Duration,
    parcel: Option<Parcel>,
    folder: Option<&'a Path>,
}

impl<'a> Caller<'a> {
    /// `scratch` is a folder for a temporary file.
    pub(crate) fn sending(self, parcel: Option<Parcel>, scratch: &'a Path) -> Self {
        Self { parcel, folder: Some(scratch), ..self }
    }

    pub(crate) fn receiving(self, folder: &'a Path) -> Self {
        Self { folder: Some(folder), ..self }
    }
}

#[async_trait]
impl MakesCalls for Caller<'_> {
    async fn send<T: DeserializeOwned + Send>(self, call: Call) -> Result<T> {
        let Self { connection, limit, parcel, folder } = self;
        let broken = |error| connection.broken(&error);
        let calling = async {
            let request = Request::Call { call: Box::new(call), has_parcel: parcel.is_some() };
            let (mut stream, _in_use) = connection.request(&request).await?;
            if let Some((parcel, scratch)) = parcel.zip(folder) {
                // If the far end has refused it midway, the reply says why.
                let _ = Archive::of(parcel, scratch.to_owned()).await?.send(&mut stream).await;
            }
            let (value, has_parcel) = connection.reply(&mut stream).await?;
            if let Some(folder) = folder.filter(|_| has_parcel) {
                receive_parcel(&mut stream, folder).await?.map_err(broken)?;
            }
            Ok(value)
        };
        let timed_out = |_| {
            connection.peer.unreachable(&format!("a call took over {} seconds", limit.as_secs()))
        };
        tokio::time::timeout(limit, calling).await.map_err(timed_out)?
    }
}

fn now() -> Timestamp {
    SystemTime::now().into()
}

async fn read_hello(stdout: &mut (impl AsyncBufReadExt + Unpin)) -> Option<Hello> {
    let mut start = stdout.take(MOST_TEXT as u64);
    loop {
        let mut line = Vec::new();
        start.read_until(b'\n', &mut line).await.ok().filter(|length| *length > 0)?;
        if let Some((_, json)) = String::from_utf8_lossy(&line).split_once(GREETING) {
            return Some(serde_json::from_str(json).unwrap_or_default());
        }
    }
}

/// Logs and keeps the start of it. The rest is read too, so that the program is never held up.
async fn read_errors(stderr: ChildStderr, name: String) -> Vec<u8> {
    let (mut lines, mut start) = (BufReader::new(stderr).take(MOST_TEXT as u64), Vec::new());
    while let Ok(length @ 1..) = lines.read_until(b'\n', &mut start).await {
        let line = String::from_utf8_lossy(&start[start.len() - length..]);
        tracing::warn!("{name}: {}", one_line(&line, 500));
    }
    let _ = tokio::io::copy(&mut lines.into_inner(), &mut tokio::io::sink()).await;
    start
}

/// Why a program has exited before it was ready.
fn explain(peer: &Peer, status: Option<i32>, stderr: &[u8]) -> Error {
    let text = String::from_utf8_lossy(stderr);
    let is_missing =
        status == Some(127) || text.contains("executable file") && text.contains("not found");
    match peer.kind {
        _ if text.contains("unrecognized subcommand 'bridge'") => {
            peer.mismatch("an older release of ao")
        }
        Kind::Ssh if is_missing => {
            Error::new(ErrorCode::ProgramNotFound, format!("ao is not installed on {}", peer.name))
                .hint("run `ao host add` for it with --install, or install ao there")
        }
        Kind::Pod if is_missing => {
            Error::new(ErrorCode::ProgramNotFound, format!("the image of {} has no ao", peer.name))
                .hint("build it from the Containerfile that docs/hosts.md names")
        }
        _ => peer.unreachable(&last_words(stderr)).detail(if text.trim().contains('\n') {
            cut(&text, 4000)
        } else {
            String::new()
        }),
    }
}

async fn pass_on_calls(peer: Peer, mut inbound: mpsc::Receiver<Stream>) {
    while let Some(mut stream) = inbound.recv().await {
        let named =
            tokio::time::timeout(QUICK_LIMIT, read_frame(&mut (&mut stream).take(4096))).await;
        if let Ok(Ok(named)) = named {
            let session = peer.session.clone().or(named);
            let _ = peer.calls.try_send(AgentCall { session, host: peer.host.clone(), stream });
        }
    }
}

/// Closes the connection when it is idle, silent or dropped, and then sees that its program goes.
fn keep(
    connection: &Arc<Connection>,
    mut child: Child,
    idle_limit: Duration,
) -> impl Future<Output = ()> + use<> {
    let (closed, exited) =
        (connection.mux.closed().clone(), connection.exited.clone().drop_guard());
    let weak = Arc::downgrade(connection);
    let watch = async move {
        let mut ping = None;
        loop {
            tokio::time::sleep(PING_EVERY).await;
            let Some(connection) = weak.upgrade() else { return };
            drop(ping.take());
            // Beside this task and the link, a caller may hold it while it prepares its next call.
            if Arc::strong_count(&connection.in_use) > 1 || Arc::strong_count(&connection) > 2 {
                connection.note_use();
            } else if connection.used_at.lock().elapsed() >= idle_limit {
                return;
            }
            if connection.peer.kind == Kind::Sandbox {
                continue;
            } else if connection.mux.silence() > SILENCE_LIMIT {
                let why = format!("nothing has come for {} seconds", SILENCE_LIMIT.as_secs());
                *connection.silence.lock() = Some(connection.peer.unreachable(&why));
                return;
            }
            // The answer only has to arrive, so it is not read.
            ping = tokio::time::timeout(PING_EVERY, connection.request(&Request::Ping))
                .await
                .ok()
                .and_then(|it| Some(it.ok()?.0));
        }
    };
    async move {
        closed.run_until_cancelled(watch).await;
        closed.cancel();
        // A bridge exits at the end of its input.
        if tokio::time::timeout(Duration::from_secs(1), child.wait()).await.is_err() {
            let _ = child.kill().await;
        }
        drop(exited);
    }
}
