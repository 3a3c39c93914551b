//! Starts the daemon, and runs it until it is told to shut down. Agents keep running after that.

use std::fs::File;
use std::io::{self, Write};
use std::net::TcpListener;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use ao_actors::{Sessions, Supervisor};
use ao_core::{Cause, Environment, Error, ErrorCode, Result};
use ao_forge::Forges;
use ao_hosts::{AgentCall, Hosts};
use ao_runtime_tmux::{Subreaper, Tmux};
use ao_workspace_git::Git;
use rustix::process::Signal;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;

use super::lock::Lock;
use super::log::Stderr;
use super::socket::Socket;
use super::{log, notifications};
use crate::server::app::App;
use crate::server::confined::Bridged;
use crate::server::port::Port;
use crate::server::router::router;
use crate::server::{connections, process};
use crate::system::paths::Paths;
use crate::system::{environment, fail_point, port_handover};

/// How long the last replies get to reach their callers, once the supervisor has shut down.
const LAST_REPLIES: Duration = Duration::from_secs(1);
/// Spare threads take work in turn, and glibc keeps each one's peak of memory, such as a long list.
/// So those that a burst of spawns has left must end before the lists that follow keep them busy.
const SPARE_THREAD_LIFE: Duration = Duration::from_millis(100);

pub(crate) fn run_in_foreground(paths: &Paths, subreaper: Subreaper) -> Result<()> {
    run(paths, subreaper, Stderr::AlsoLog, None, || {})
}

/// For a daemon that a command has started, and whose standard error is a socket to that command.
/// The daemon may receive the port there. It answers with one line: its start's `Result`, as JSON.
pub(crate) fn run_detached(paths: &Paths, subreaper: Subreaper) -> Result<()> {
    process::reset();
    // Standard error is about to become the log. No child inherits this copy.
    let mut command = rustix::io::fcntl_dupfd_cloexec(io::stderr(), 3).ok().map(File::from);
    let port = command.as_ref().and_then(port_handover::receive);
    let mut report = |start: Result<(), &Error>| {
        // The command may have been interrupted, which is no reason to stop.
        command.take().map(|mut command| writeln!(command, "{}", serde_json::json!(start)));
    };
    run(paths, subreaper, Stderr::Redirect, port, || report(Ok(())))
        .inspect_err(|error| report(Err(error)))
}

fn run(
    paths: &Paths,
    subreaper: Subreaper,
    stderr: Stderr,
    port: Option<TcpListener>,
    ready: impl FnOnce(),
) -> Result<()> {
    let lock = Lock::take(paths)?;
    log::start(paths, stderr)?;
    process::raise_open_file_limit();
    let result = fail_point::arm().and_then(|()| {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .enable_all()
            .thread_keep_alive(SPARE_THREAD_LIFE)
            .build()
            .context("cannot start the daemon's threads")?;
        let result = runtime.block_on(serve(paths, subreaper, &lock, port, ready));
        // Dropping it would wait for a deletion in the trash, which the next daemon finishes anyway.
        runtime.shutdown_background();
        result
    });
    // The lock is released when the process exits, so a free lock means that nothing here still runs.
    std::mem::forget(lock);
    result.map_err(|error| {
        let hint = format!("see {}", paths.file("log").display());
        error
            .downcast()
            .unwrap_or_else(|it| Error::new(ErrorCode::Io, format!("{it:#}")).hint(hint))
    })
}

async fn serve(
    paths: &Paths,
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
    let (ao, agent_calls) = start_supervisor(paths, subreaper, itself.clone()).await?;

    let (asks, mut asked) = mpsc::channel(1);
    let port = Port::new(paths.clone(), paths.settings_or_default().port);
    let app = App::new(ao.clone(), port.clone(), asks);
    let (closing, most) = (app.exiting.clone(), app.limits.socket_connections);
    let routes = router(app.clone());
    tokio::spawn(connections::serve(
        Bridged(agent_calls),
        routes.clone(),
        most / 2,
        closing.clone(),
    ));
    let api_for_port = move || {
        let closing = app.closing.child_token();
        (router(App { closing: closing.clone(), ..app.clone() }), closing)
    };
    port.start(Box::new(api_for_port), handed_over);
    let server =
        tokio::spawn(connections::serve(Socket::bind(paths)?, routes, most, closing.clone()));
    tracing::info!(version = crate::api::version(), socket = ?paths.socket, "started");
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
    port.servers.close();
    let replies = async { tokio::join!(server, port.servers.wait()) };
    tokio::time::timeout(LAST_REPLIES, replies).await.ok();
    Ok(())
}

async fn start_supervisor(
    paths: &Paths,
    subreaper: Subreaper,
    cause: Cause,
) -> anyhow::Result<(Supervisor, mpsc::Receiver<AgentCall>)> {
    let settings = paths.settings_or_default();
    let mut tmux = Tmux::new(&paths.home).subreaper(subreaper);
    if let (Some(config), Some(file)) = (&settings.tmux_config, &paths.settings) {
        tmux = tmux.config(resolve_path(file, config));
    }
    let (git, program) = (
        Arc::new(Git::new(&paths.home)),
        std::env::current_exe().context("cannot find the ao program")?,
    );
    let ssh_agent = Environment::inherited(std::env::vars_os()).only(&["SSH_AUTH_SOCK"]);
    let hosts = Hosts::new(&paths.home, &program).workspace(git.clone());
    let home = paths.home.clone();
    let lasting = move || ao_actors::with_lasting_ssh_agent(&home, ssh_agent.clone());
    let (hosts, agent_calls) = hosts.environment_from(lasting).with_agent_calls();
    let mut builder = Supervisor::builder(&paths.home)
        .runtime(tmux)
        .workspace(git)
        .hosts(hosts)
        .forge(Forges::new(Environment::inherited(std::env::vars_os())).hosts_of(&settings))
        .environment_from(environment::of_login_shell)
        .program(program)
        .on_notice(notifications::listener(paths.clone()));
    if let Some(file) = &paths.settings {
        builder = builder.settings_file(file);
    }
    Ok((builder.start(cause).await?, agent_calls))
}

/// A path from the settings `file`, which may start with `~` or be relative to that file.
fn resolve_path(file: &Path, path: &Path) -> std::path::PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => file.with_file_name("").join(path),
    }
}
