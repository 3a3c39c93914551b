//! The port through which agents run.

use std::{fmt, net::SocketAddr, path::PathBuf, time::Duration};

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::{Attachment, TerminalSize};
use crate::{Environment, Result, SessionId, Timestamp};

/// Runs each session's agent in a terminal, and knows which processes are the session's.
///
/// Agents outlive the supervisor. A runtime therefore keeps its own durable notes, and a new value
/// over the same folder answers for what an earlier one launched. Every method but [`wait`] and
/// [`run`] returns within seconds, whatever hangs.
///
/// [`wait`]: Runtime::wait
/// [`run`]: Runtime::run
#[async_trait]
#[auto_impl::auto_impl(Box, Arc)]
pub trait Runtime: fmt::Debug + Send + Sync + 'static {
    /// Checks that agents can be launched, and names the tool and its version. A spawn calls this
    /// first, so a success should be remembered.
    async fn check(&self) -> Result<String>;

    /// Where a person can attach to the session. It does no I/O that can hang.
    fn address(&self, _session: &SessionId) -> Option<TmuxAddress> {
        None
    }

    /// Starts the agent, and returns once its process exists, even if it has exited since.
    /// The seat holds nothing: it is new, or [`end`](Runtime::end) has succeeded on it.
    async fn launch(&self, seat: &Seat, launch: &Launch) -> Result<()>;

    /// Says whether the agent of this launch is alive. `Dead` needs evidence about the process.
    async fn probe(&self, seat: &Seat, launch: u32) -> Probe;

    /// Waits, without polling, until [`probe`](Runtime::probe) would say `Dead` or `Absent`.
    /// The latter is reported as [`Exit::Lost`].
    async fn wait(&self, seat: &Seat, launch: u32) -> Exit;

    /// One check for all sessions, made every few seconds. It repairs what it can, such as a
    /// deleted socket. An error means that terminals cannot be reached just now.
    async fn health_check(&self) -> Result<()> {
        Ok(())
    }

    /// The terminal's text, also after the agent has exited; `None` if there is no terminal.
    async fn screen(&self, seat: &Seat, extent: Extent) -> Result<Option<Screen>>;

    /// Types into the terminal. After an error it is unknown whether the input arrived.
    async fn type_in(&self, seat: &Seat, input: &Input) -> Result<Typed>;

    /// Opens a view of the terminal, which begins by drawing all of it. What passes through the view
    /// does not count for [`Screen::typed_at`].
    async fn attach(&self, seat: &Seat, _size: TerminalSize) -> Result<Box<dyn Attachment>> {
        let message = format!("this runtime cannot show the terminal of {}", seat.session);
        Err(crate::Error::new(crate::ErrorCode::RuntimeFailed, message)
            .hint("read its output instead"))
    }

    /// Runs a set-up or teardown command as one of the session's processes, with no terminal.
    /// What it leaves running, or all of it if this future is dropped, lives until `end`.
    async fn run(&self, seat: &Seat, job: &Job) -> Result<JobResult>;

    /// Revokes a launch that has yet to happen, ends every process of the session (TERM, then KILL
    /// after `grace`), checks that they are gone, and removes the terminal. It fails if a process
    /// survives. A terminal that cannot be reached is no failure: see [`Ended::terminal_left`].
    async fn end(&self, seat: &Seat, grace: Duration) -> Result<Ended>;

    /// Which of `seats` the process belongs to, by what the kernel says of it.
    async fn owner(&self, pid: u32, seats: &[Seat]) -> Option<SessionId>;

    /// The TCP addresses on which the processes of `seats` listen.
    async fn listeners(&self, _seats: &[Seat]) -> Vec<Listener> {
        Vec::new()
    }

    /// The names of all terminals, known to the supervisor or not.
    async fn terminals(&self) -> Result<Vec<String>>;

    /// Called at shutdown: stops whatever serves the terminals, if none is left.
    async fn release(&self) -> Result<()> {
        Ok(())
    }
}

/// A TCP socket on which one of a session's processes listens.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Listener {
    /// The session.
    pub session: SessionId,
    /// Where it listens.
    pub address: SocketAddr,
    /// The name of the process's program.
    pub program: String,
}

impl Listener {
    /// A socket of a program of this session.
    pub fn new(session: SessionId, address: SocketAddr, program: String) -> Self {
        Self { session, address, program }
    }
}

/// A random value that every process of one session carries in its environment.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(transparent)]
pub struct Marker(String);

impl Marker {
    /// The environment variable that holds the marker.
    pub const VARIABLE: &str = "AO_SESSION_MARKER";

    /// A marker with this value, which nothing else on the machine may have.
    pub fn new(value: impl Into<String>) -> Self {
        Self(value.into())
    }

    /// The variable's value.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// A session, as a runtime knows it. A project's landing queue runs its commands in a seat too, which
/// has the number 0 and never gets a terminal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Seat {
    /// Names the terminal.
    pub session: SessionId,
    /// The runtime sets it for all that it starts, and ends all that carries it.
    pub marker: Marker,
}

impl Seat {
    /// The seat of this session.
    pub fn new(session: SessionId, marker: Marker) -> Self {
        Self { session, marker }
    }
}

/// One start of an agent.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Launch {
    /// Counts the session's launches from 1.
    pub number: u32,
    /// Where the agent starts. If it is missing, the agent must not start elsewhere.
    pub directory: PathBuf,
    /// The program, looked up on the `PATH` of `env`, and its arguments. No shell reads them.
    pub argv: Vec<String>,
    /// The whole environment, but for the marker and what describes the terminal (`TERM`, `TERM_PROGRAM`).
    pub env: Environment,
}

/// What is known of an agent's process.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Probe {
    /// It is running.
    Alive,
    /// It ran, and there is evidence that it is gone.
    Dead(Exit),
    /// This launch has not happened, or `end` has cleared it.
    Absent,
    /// The check failed, for this reason. Nothing is done about an agent in this condition.
    Unknown(String),
}

/// How a process ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Exit {
    /// It exited with this status.
    Code(i32),
    /// This signal killed it.
    Signal(i32),
    /// It died with its terminal or the machine, as the text says. Its status means nothing.
    Lost(String),
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => write!(f, "exited with status {code}"),
            Self::Signal(signal) => write!(f, "was killed by signal {signal}"),
            Self::Lost(how) => write!(f, "was lost: {how}"),
        }
    }
}

/// How much of a terminal to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Extent {
    /// The visible rows, as plain text.
    Visible,
    /// The visible rows, with the escape codes for colours and attributes (SGR).
    Styled,
    /// The scrollback and the visible rows as plain text, with wrapped lines joined.
    History,
}

/// A terminal's content.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Screen {
    /// The lines that were asked for, with nothing of the runtime's own among them.
    pub text: String,
    /// The title that the program has set.
    pub title: String,
    /// The width in cells.
    pub columns: u16,
    /// The height in cells.
    pub rows: u16,
    /// The cursor's column and row from 0, if it is shown.
    pub cursor: Option<(u16, u16)>,
    /// When a person who is attached now last pressed a key.
    pub typed_at: Option<Timestamp>,
    /// When the program last printed.
    pub printed_at: Option<Timestamp>,
}

/// Something to type.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Input {
    /// Text, byte for byte, bracketed as a paste if the program asked for that.
    Paste(String),
    /// The bytes that a keyboard would send, such as `\r` for Enter. Never bracketed.
    Keys(String),
    /// A paste and then Enter, with nothing between them.
    Line(String),
}

/// What became of an [`Input`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Typed {
    /// The terminal has it.
    Sent,
    /// No live agent is there, and nothing was typed.
    NoAgent,
}

/// A set-up, check or teardown command.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Job {
    /// A command line for `sh -c`.
    pub script: String,
    /// Where it runs.
    pub directory: PathBuf,
    /// The whole environment, but for the marker.
    pub env: Environment,
    /// How long to wait for it; `None` is for ever.
    pub time_limit: Option<Duration>,
    /// How many bytes of its output to return, if more than the usual few kilobytes are wanted.
    pub output_limit: Option<usize>,
}

/// How a [`Job`] went.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct JobResult {
    /// How the command ended; `None` if the time limit came first.
    pub exit: Option<Exit>,
    /// The end of its standard output and error together.
    pub output: String,
}

/// What [`Runtime::end`] found and ended.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct Ended {
    /// How many processes were ended, not counting the runtime's own.
    pub processes: usize,
    /// Whether a terminal was removed.
    pub terminal: bool,
    /// Why a terminal may remain, with no process in it. The runtime removes it when it can.
    pub terminal_left: Option<String>,
}

/// Where a session's terminal is, for `tmux -S socket attach -t =session:`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct TmuxAddress {
    /// The server's socket.
    pub socket: PathBuf,
    /// The session's name there.
    pub session: String,
}
