//! Starting and stopping a real Gitea.

mod runner;
mod users;

use std::{
    fs::{self, File},
    net::TcpListener,
    os::unix::{
        fs::{MetadataExt, chown},
        process::CommandExt,
    },
    path::Path,
    process::{Child, Command, Stdio},
};

use ao_core::{settings::ForgeKind, testkit::eventually};
use tempfile::TempDir;

use self::users::PASSWORD;
pub use self::{
    runner::GiteaRunner,
    users::{GiteaRepo, GiteaUser},
};
use crate::host::Host;

const NOBODY: u32 = 65534;

/// A Gitea on loopback, with its data in a temporary folder. It is killed when dropped.
///
/// Its pages hold three items, so that every test of a list is a test of paging.
#[derive(Debug)]
pub struct Gitea {
    server: Child,
    admin: GiteaUser,
    address: String,
    _folder: TempDir,
}

impl Gitea {
    /// Starts one, or returns `None` if Gitea is not [`installed`](super::installed).
    pub fn start() -> Option<Self> {
        let program = super::installed("gitea/bin/gitea")?;
        let folder = tempfile::Builder::new().prefix("ao-gitea-").tempdir().expect("a folder");
        let home = folder.path().to_owned();
        // Gitea refuses to run as root, and another user may not be able to reach `target/`.
        if fs::hard_link(&program, home.join("gitea")).is_err() {
            // If this process made the copy, a child of another thread could inherit the open
            // file, and running it would fail with "text file busy".
            run(Command::new("cp").arg(&program).arg(&home));
        }
        let is_root = fs::metadata(&home).expect("the folder").uid() == 0;
        let gitea = |arguments: &str| command(&home, is_root, arguments);
        let address = configure(&home);
        if is_root {
            for path in [&home, &home.join("app.ini")] {
                chown(path, Some(NOBODY), Some(NOBODY)).expect("to give the folder away");
            }
        }
        run(&mut gitea("migrate"));
        run(&mut gitea(&format!(
            "admin user create --admin --username admin1 --password {PASSWORD} \
             --email admin1@example.com --must-change-password=false"
        )));
        let token =
            run(&mut gitea("admin user generate-access-token -u admin1 --scopes all --raw"));
        let token = token.lines().last().expect("a token").trim();

        let serve = |address: &str| {
            let log = File::create(home.join("output")).expect("a log file");
            let server =
                gitea("web").stdout(log.try_clone().expect("a log file")).stderr(log).spawn();
            (server.expect("Gitea to run"), GiteaUser::new(address, "admin1", token))
        };
        let (server, admin) = serve(&address);
        let mut started = Self { server, admin, address, _folder: folder };
        eventually("Gitea answered", || {
            if started.server.try_wait().expect("Gitea's status").is_some() {
                // Another program can take the port between its choice and its use.
                let output = fs::read_to_string(home.join("output")).unwrap_or_default();
                assert!(output.contains("address already in use"), "Gitea ended: {output}");
                started.address = configure(&home);
                (started.server, started.admin) = serve(&started.address);
            }
            started.admin.is_known()
        });
        Some(started)
    }

    /// `127.0.0.1:PORT`.
    pub fn address(&self) -> String {
        self.address.clone()
    }

    /// Its web root.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The host, which looks for its token in `GITEA_TOKEN`.
    pub fn host(&self) -> Host {
        Host::new(self.address(), ForgeKind::Gitea).url(self.url())
    }

    /// Makes an ordinary user, with a token.
    pub fn user(&self, login: &str) -> GiteaUser {
        self.admin.create_user(login)
    }
}

impl Drop for Gitea {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}

/// Writes the settings for a port that is free now, and returns the address.
fn configure(home: &Path) -> String {
    let free = TcpListener::bind("127.0.0.1:0").and_then(|listener| listener.local_addr());
    let address = free.expect("a free port");
    let (folder, port) = (home.display(), address.port());
    let settings = format!(
        "[server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {port}\nROOT_URL = http://{address}/\n\
         DISABLE_SSH = true\nOFFLINE_MODE = true\n\
         [database]\nDB_TYPE = sqlite3\nPATH = {folder}/gitea.db\nSQLITE_JOURNAL_MODE = WAL\nSQLITE_TIMEOUT = 60000\n\
         [security]\nINSTALL_LOCK = true\nPASSWORD_HASH_ALGO = pbkdf2_v1\n\
         [api]\nMAX_RESPONSE_ITEMS = 3\n\
         [queue]\nTYPE = channel\n\
         [indexer]\nISSUE_INDEXER_TYPE = db\n\
         [cron]\nENABLED = false\n[cron.update_checker]\nENABLED = false\n\
         [log]\nLEVEL = Error\n"
    );
    fs::write(home.join("app.ini"), settings).expect("to write app.ini");
    address.to_string()
}

fn command(home: &Path, is_root: bool, arguments: &str) -> Command {
    let mut command = Command::new(home.join("gitea"));
    command.arg("-c").arg(home.join("app.ini")).arg("-w").arg(home).args(arguments.split(' '));
    command.env_clear().env("HOME", home).envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    // Each push runs Gitea three more times, as hooks, and those runs inherit these.
    command.env("GOMAXPROCS", "1").env("GOGC", "400");
    command.current_dir(home).stdin(Stdio::null());
    if is_root {
        command.uid(NOBODY).gid(NOBODY);
    }
    command
}

fn run(command: &mut Command) -> String {
    let output = command.output().expect("the program to run");
    assert!(output.status.success(), "{command:?}: {output:?}");
    String::from_utf8_lossy(&output.stdout).into_owned()
}
