//! The process that makes a sandbox, and stays outside it as its only way in and out.

use std::{
    ffi::OsString,
    io::{self, Write},
    net::Ipv4Addr,
    os::fd::AsRawFd,
    path::Path,
    sync::Arc,
};

use ao_core::{
    NetworkRule,
    ports::Marker,
    rules::confinement::{self, MOST_REFUSED},
};
use parking_lot::Mutex;
use rustix::process::Signal;
use tokio::{
    io::{AsyncReadExt, copy_bidirectional},
    net::{TcpListener, UnixListener},
    process::Command,
    signal::unix::{SignalKind, signal},
};

use super::{
    inside::{self, IGNORED},
    login,
    proxy::Proxy,
    spec::*,
};
use crate::wire::{Mux, Stream, read_frame, write_frame};

/// The variables that go in from the launcher's own environment. All but the marker describe the terminal.
const PASSED: [&str; 4] = [Marker::VARIABLE, "TERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION"];

/// If this process was started to make a sandbox, it does that and never returns. Call it first in `main`.
pub fn serve_as_launcher() {
    let mut arguments = std::env::args_os().skip(1);
    let Some(flag) = arguments.next().filter(|flag| FLAGS.iter().any(|it| flag == it)) else {
        return;
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let status = runtime.and_then(|runtime| {
        let status = match flag == FLAGS[0] {
            true => runtime.block_on(launch(
                arguments.next().unwrap_or_default().as_ref(),
                arguments.collect(),
            )),
            false => runtime.block_on(inside::run(arguments.collect())),
        };
        runtime.shutdown_background();
        status
    });
    std::process::exit(status.unwrap_or_else(|error| {
        let _ = writeln!(io::stderr(), "error: the sandbox failed: {error}");
        if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 }
    }));
}

struct Launcher {
    spec: Spec,
    mux: Mux,
    refused: Mutex<Vec<NetworkRule>>,
}

async fn launch(spec: &Path, argv: Vec<OsString>) -> io::Result<i32> {
    // Beside the spec, so that what a killed launcher leaves goes with its session.
    let folder = tempfile::tempdir_in(spec.parent().unwrap_or(spec))?;
    let spec: Spec = serde_json::from_slice(&std::fs::read(spec)?)?;
    let caught = IGNORED
        .into_iter()
        .chain([Signal::WINCH])
        .map(|it| Ok((it, signal(SignalKind::from_raw(it.as_raw()))?)));
    let caught = caught.collect::<io::Result<Vec<_>>>()?;
    // The data folder's own path may be too long for a socket.
    let (socket, opened) = (folder.path().join("socket"), std::fs::File::open(folder.path())?);
    let listener = UnixListener::bind(format!("/proc/self/fd/{}/socket", opened.as_raw_fd()))?;

    // bubblewrap would die of these signals, and take the program with it.
    let mut command = Command::new("/bin/sh");
    command.args(["-c", r#"trap '' INT QUIT HUP TERM; exec "$@""#, "sh"]).arg(&spec.bubblewrap);
    command
        .env_clear()
        .envs(PASSED.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
    // Only the agent has a terminal of its own. Any other program could type into the person's.
    command
        .args(ISOLATION)
        .arg("--die-with-parent")
        .args(spec.agent.is_none().then_some("--new-session"))
        .args(&spec.mounts);
    command.arg("--ro-bind").arg(&socket).args([
        LAUNCHER,
        "--remount-ro",
        "/",
        "--chdir",
        "/",
        "--",
        PROGRAM,
        FLAGS[1],
    ]);
    let mut child = command.args(argv).spawn()?;

    let serve = async {
        let (inside, _) = listener.accept().await?;
        drop((listener, folder));
        let pid = inside.peer_cred()?.pid().unwrap_or_default();
        let (reader, writer) = inside.into_split();
        let (mux, mut outward) = Mux::new(reader, writer, false);
        let launcher = Arc::new(Launcher { spec, mux, refused: Mutex::default() });
        if let Some((ports, pid_file)) = &launcher.spec.agent {
            std::fs::write(pid_file, pid.to_string())?;
            for port in ports.clone() {
                // Another program may have taken it, and the agent's own then stays inside.
                if let Ok(listener) = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await {
                    tokio::spawn(launcher.clone().pass_in(listener, port));
                }
            }
        }
        launcher.tell(&Inward::Start(Box::new(launcher.spec.start.clone()))).await?;
        // The agent is in this process's group, and so gets them itself.
        for (kind, mut signals) in caught.into_iter().filter(|_| launcher.spec.agent.is_none()) {
            let launcher = launcher.clone();
            tokio::spawn(async move {
                while signals.recv().await.is_some()
                    && launcher.tell(&Inward::Signal(kind.as_raw())).await.is_ok()
                {}
            });
        }
        while let Some(stream) = outward.recv().await {
            tokio::spawn(launcher.clone().pass_out(stream));
        }
        std::future::pending().await
    };
    tokio::select! {
        status = child.wait() => Ok(status?.code().unwrap_or(1)),
        failed = serve => failed,
    }
}

impl Launcher {
    async fn tell(&self, message: &Inward) -> io::Result<Stream> {
        let mut stream = self.mux.open().await?;
        write_frame(&mut stream, message).await.and(Ok(stream))
    }

    async fn pass_in(self: Arc<Self>, listener: TcpListener, port: u16) {
        while let Ok((mut client, _)) = listener.accept().await {
            let launcher = self.clone();
            tokio::spawn(async move {
                client.set_nodelay(true)?;
                copy_bidirectional(&mut client, &mut launcher.tell(&Inward::Port(port)).await?)
                    .await
            });
        }
    }

    async fn pass_out(self: Arc<Self>, mut stream: Stream) -> io::Result<()> {
        match read_frame(&mut (&mut stream).take(4096)).await? {
            Outward::Proxy => {
                Proxy(&self.spec).serve(stream, async |address| self.report(address).await).await
            }
            Outward::Loopback(rule) => Proxy(&self.spec).serve_loopback(stream, &rule).await,
            Outward::Login(name) => {
                let named = self.spec.start.logins().find(|it| it.name == name);
                login::answer(stream, &named.ok_or(io::ErrorKind::PermissionDenied)?.source).await
            }
        }
    }

    /// Has a refused address reported, the first time. A command's output is all that a person sees of it.
    async fn report(&self, address: NetworkRule) {
        {
            let mut refused = self.refused.lock();
            if refused.contains(&address) || refused.len() >= MOST_REFUSED {
                return;
            }
            refused.push(address.clone());
        }
        if self.spec.agent.is_none() {
            let _ = writeln!(io::stderr(), "ao: {}", confinement::refused(&address).join("; "));
        }
        // The stream ends once that is written, so the program cannot exit before.
        if let Ok(mut stream) = self.tell(&Inward::Refused(address)).await {
            let _ = stream.read_u8().await;
        }
    }
}
