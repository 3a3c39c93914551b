//! The first process inside a sandbox. It has no more rights than the program that it starts.

use std::{
    ffi::OsString,
    fs, io,
    net::{Ipv4Addr, Ipv6Addr},
    os::unix::{fs::symlink, process::ExitStatusExt},
    sync::Arc,
    time::Duration,
};

use rustix::process::{Signal, kill_current_process_group};
use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream, UnixStream},
    process::Command,
    signal::unix::{SignalKind, signal},
};

use super::{login, spec::*};
use crate::wire::{Mux, Stream, read_frame, write_frame};

/// The signals that a terminal or a supervisor sends to every process of a session. Only the program is to act on them.
pub(super) const IGNORED: [Signal; 4] = [Signal::INT, Signal::QUIT, Signal::HUP, Signal::TERM];

/// Runs the program, and returns its status as a shell would.
pub(super) async fn run(argv: Vec<OsString>) -> io::Result<i32> {
    // They are ignored so far. Once they are caught, the program starts with the usual handling of them.
    let [_, _, _, terminate] = IGNORED.map(|it| signal(SignalKind::from_raw(it.as_raw())));
    let (reader, writer) = UnixStream::connect(LAUNCHER).await?.into_split();
    let (mux, mut inbound) = Mux::new(reader, writer, true);
    let mut first = inbound.recv().await.ok_or(io::ErrorKind::UnexpectedEof)?;
    let Inward::Start(start) = read_frame(&mut first).await? else {
        return Err(io::ErrorKind::InvalidData.into());
    };
    let (mux, start) = (Arc::new(mux), Arc::<Start>::from(start));
    make_home(&start)?;
    compare_logins(&start, &mux).await;

    let proxy = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let url = format!("http://{}", proxy.local_addr()?);
    tokio::spawn(pass_out(proxy, Outward::Proxy, mux.clone()));
    for rule in &start.loopback {
        // Two rules may name one address.
        if let Some(address) = rule.loopback().zip(rule.port())
            && let Ok(listener) = TcpListener::bind(address).await
        {
            tokio::spawn(pass_out(listener, Outward::Loopback(rule.clone()), mux.clone()));
        }
    }

    let (program, arguments) = argv.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let mut command = Command::new(program);
    command
        .args(arguments)
        .current_dir(&start.directory)
        .envs(start.env.iter())
        .env("PWD", &start.directory);
    for (name, value) in
        [("http_proxy", &*url), ("https_proxy", &url), ("no_proxy", "localhost,127.0.0.1,::1")]
    {
        command.env(name, value).env(name.to_uppercase(), value);
    }
    let started = command.env("NODE_USE_ENV_PROXY", "1").spawn();
    let mut child = started
        .map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", program.display())))?;
    let serve = async {
        while let Some(stream) = inbound.recv().await {
            tokio::spawn(pass_in(stream, start.clone()));
        }
    };
    let renew_logins = async {
        while start.logins().next().is_some() {
            tokio::time::sleep(login::ROUND).await;
            compare_logins(&start, &mux).await;
        }
        std::future::pending().await
    };
    let status = tokio::select! {
        status = child.wait() => status?,
        never = renew_logins => never,
        () = serve => return Err(io::Error::other("its launcher has gone")),
    };
    compare_logins(&start, &mux).await;
    // Its exit ends the sandbox. In a teardown, the other processes get their time to stop first.
    if tokio::time::timeout(Duration::ZERO, terminate?.recv()).await.is_ok() {
        while has_other_processes() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }
    Ok(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1))
}

/// Beside this one and bubblewrap's.
fn has_other_processes() -> bool {
    let names = fs::read_dir("/proc").into_iter().flatten().flatten();
    names.filter(|it| it.file_name().to_string_lossy().parse::<u32>().is_ok()).count() > 2
}

/// What the agent has put in the way of a file stays. A link follows the settings.
fn make_home(start: &Start) -> io::Result<()> {
    fs::create_dir_all(&start.home)?;
    for HomeFile { name, source, kind } in &start.home_files {
        let path = start.home.join(name);
        if *kind == HomeFileKind::Cache {
            let _ = fs::create_dir_all(source);
        }
        // Through a link above it, it may be a file of the user's.
        let is_direct = name.ancestors().skip(1).all(|it| !start.home.join(it).is_symlink());
        if is_direct && fs::read_link(&path).is_ok_and(|target| target != *source) {
            let _ = fs::remove_file(&path);
        }
        if path.symlink_metadata().is_err() {
            let _ = path.parent().map(fs::create_dir_all);
            let _ = match kind {
                HomeFileKind::Copy => fs::copy(source, &path).map(drop),
                HomeFileKind::Link | HomeFileKind::Cache => symlink(source, &path),
                HomeFileKind::Login => Ok(()),
            };
        }
    }
    Ok(())
}

/// What fails is tried again at the next round.
async fn compare_logins(start: &Start, mux: &Mux) {
    for HomeFile { name, .. } in start.logins() {
        let compare = async {
            let mut stream = mux.open().await?;
            write_frame(&mut stream, &Outward::Login(name.clone())).await?;
            login::offer(stream, &start.home, name).await
        };
        let _ = compare.await;
    }
}

async fn pass_out(listener: TcpListener, purpose: Outward, mux: Arc<Mux>) {
    loop {
        let Ok((mut client, _)) = listener.accept().await else {
            // It has too many files open.
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let (purpose, mux) = (purpose.clone(), mux.clone());
        tokio::spawn(async move {
            let mut stream = mux.open().await?;
            client.set_nodelay(true)?;
            write_frame(&mut stream, &purpose).await?;
            copy_bidirectional(&mut client, &mut stream).await
        });
    }
}

async fn pass_in(mut stream: Stream, start: Arc<Start>) -> io::Result<()> {
    match read_frame(&mut stream).await? {
        Inward::Port(port) => {
            let addresses =
                [(Ipv4Addr::LOCALHOST, port).into(), (Ipv6Addr::LOCALHOST, port).into()];
            let mut server = TcpStream::connect(&addresses[..]).await?;
            server.set_nodelay(true)?;
            copy_bidirectional(&mut stream, &mut server).await.map(drop)
        }
        Inward::Signal(number) => {
            Ok(Signal::from_named_raw(number).map_or(Ok(()), kill_current_process_group)?)
        }
        Inward::Refused(address) => {
            let name = start
                .refusals
                .with_added_extension(crc32fast::hash(address.to_string().as_bytes()).to_string());
            crate::files::write(&name, address.to_string()).map_err(io::Error::other)
        }
        Inward::Start(_) => Ok(()),
    }
}
