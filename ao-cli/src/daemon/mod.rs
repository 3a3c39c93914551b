//! The daemon: one supervisor for one data folder, served on a Unix socket and perhaps a port.

mod lock;
mod log;
mod notices;
pub(crate) mod process;
mod socket;

use std::{
    fs::File,
    io::{self, Write},
    net::TcpListener,
    path::Path,
    time::Duration,
};

use anyhow::Context;
use ao_actors::{Sessions, Supervisor};
use ao_core::{Cause, Environment, Error, ErrorCode, Result};
use ao_forge::Forges;
use ao_runtime_tmux::{Subreaper, Tmux};
use ao_workspace_git::Git;
use lock::Lock;
use rustix::process::{Signal, getpid, kill_process};
use socket::Socket;
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::mpsc,
};
use tokio_util::sync::CancellationToken;

use crate::{
    environment, handover,
    places::Places,
    server::{self, App, Limits, Port},
};

/// How long replies that are on their way get, once the supervisor has shut down.
const LAST_REPLIES: Duration = Duration::from_secs(1);

/// Runs until it is told to shut down, or its data folder is deleted. Agents keep running.
///
/// A daemon that a command has `detached` tells that command how its start went: on standard error
/// it writes one line, a JSON `Result`, and nothing more. It also receives the last daemon's port
/// there, if the command is `ao restart`.
pub(crate) fn run(places: &Places, subreaper: Subreaper, detached: bool) -> Result<()> {
    if detached {
        process::reset();
    }
    // A copy that no child inherits, for standard error itself is about to become the log.
    let starter = detached.then(|| rustix::io::fcntl_dupfd_cloexec(io::stderr(), 3));
    let mut starter = starter.and_then(Result::ok).map(File::from);
    let port = starter.as_ref().and_then(handover::receive);
    let mut report = |start: Result<(), &Error>| {
        if let (Some(mut starter), Ok(line)) = (starter.take(), serde_json::to_string(&start)) {
            // The command may have been interrupted, which is no reason to stop.
            writeln!(starter, "{line}").ok();
        }
    };
    let result = supervise(places, subreaper, detached, port, || report(Ok(()))).map_err(|error| {
        error.downcast().unwrap_or_else(|error| {
            Error::new(ErrorCode::Io, format!("{error:#}"))
                .hint(format!("see {}", places.file("log").display()))
        })
    });
    result.inspect_err(|error| report(Err(error)))
}

fn supervise(
    places: &Places,
    subreaper: Subreaper,
    detached: bool,
    port: Option<TcpListener>,
    ready: impl FnOnce(),
) -> anyhow::Result<()> {
    let lock = Lock::take(places)?;
    log::start(places, detached)?;
    process::raise_open_file_limit();
    arm_fail_point()?;
    let runtime = tokio::runtime::Runtime::new().context("cannot start the daemon's threads")?;
    let result = runtime.block_on(serve(places, subreaper, &lock, port, ready));
    // Dropping it would wait for a deletion in the trash, which the next daemon takes up anyway.
    runtime.shutdown_background();
    // The lock goes with the process, so whoever sees it free knows that nothing here still runs.
    std::mem::forget(lock);
    result
}

async fn serve(
    places: &Places,
    subreaper: Subreaper,
    lock: &Lock,
    handed_over: Option<TcpListener>,
    ready: impl FnOnce(),
) -> anyhow::Result<()> {
    let catch = |kind| signal(kind).context("cannot catch signals");
    let (mut terminate, mut interrupt) =
        (catch(SignalKind::terminate())?, catch(SignalKind::interrupt())?);
    // A write past `ulimit -f` then fails, as on a full disk, and does not kill the daemon.
    let _too_large = catch(SignalKind::from_raw(Signal::XFSZ.as_raw()))?;
    let itself = Cause::embedder("the ao daemon");
    let ao = start_supervisor(places, subreaper, itself.clone()).await?;

    let (asks, mut asked) = mpsc::channel(1);
    let closing = CancellationToken::new();
    let port = Port::new(places.clone(), places.settings_or_default().port);
    let app = App::new(ao.clone(), port.clone(), asks, closing.clone());
    port.resume(&app, handed_over);
    let (socket, most) = (Socket::bind(places)?, Limits::current().socket_connections);
    let server = tokio::spawn(server::serve(socket, server::router(app), most, closing.clone()));
    tracing::info!(version = crate::api::version(), socket = ?places.socket, "started");
    ready();

    let cause = tokio::select! {
        Some(cause) = asked.recv() => cause,
        _ = terminate.recv() => itself.because("it got SIGTERM"),
        _ = interrupt.recv() => itself.because("it got SIGINT"),
        // There is nowhere left to record this, and trying would make the folder again.
        () = lock.deleted() => return Ok(()),
    };
    tracing::info!("shutting down because {cause}");
    port.hand_over().ok();
    closing.cancel();
    ao.shutdown(Sessions::LeaveRunning, cause).await?;
    tokio::time::timeout(LAST_REPLIES, async { tokio::join!(server, port.drained()) }).await.ok();
    Ok(())
}

async fn start_supervisor(
    places: &Places,
    subreaper: Subreaper,
    cause: Cause,
) -> anyhow::Result<Supervisor> {
    let settings = places.settings_or_default();
    let mut tmux = Tmux::new(&places.home).subreaper(subreaper);
    if let (Some(config), Some(file)) = (&settings.tmux_config, &places.settings) {
        tmux = tmux.config(beside(file, config));
    }
    let mut builder = Supervisor::builder(&places.home)
        .runtime(tmux)
        .workspace(Git::new(&places.home))
        .forge(Forges::new(Environment::inherited(std::env::vars_os())).hosts_of(&settings))
        .environment_from(environment::of_login_shell)
        .program(std::env::current_exe().context("cannot find the ao program")?)
        .on_notice(notices::announcer(places.clone()));
    if let Some(file) = &places.settings {
        builder = builder.settings_file(file);
    }
    Ok(builder.start(cause).await?)
}

/// A path from the settings `file`, which may start with `~` or be relative to that file.
fn beside(file: &Path, path: &Path) -> std::path::PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => file.with_file_name("").join(path),
    }
}

/// A test build kills itself at the fail point that `AO_FAIL_AT` names. With `POINT=ACTIONS` it does
/// what the `fail` crate makes of those, such as `1*panic`.
fn arm_fail_point() -> anyhow::Result<()> {
    let Some(point) = std::env::var("AO_FAIL_AT").ok().filter(|_| fail::has_failpoints()) else {
        return Ok(());
    };
    match point.split_once('=') {
        Some((point, actions)) => fail::cfg(point, actions),
        None => fail::cfg_callback(point.clone(), move || {
            tracing::error!("dying at {point}");
            kill_process(getpid(), Signal::KILL).ok();
            std::process::abort()
        }),
    }
    .map_err(anyhow::Error::msg)
}
