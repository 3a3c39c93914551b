//! A machine of a test's own: home folder, data folder, settings, programs and repos.

use std::{
    collections::BTreeMap,
    env,
    ffi::{OsStr, OsString},
    fs,
    os::unix::fs::{PermissionsExt, lchown, symlink},
    path::{Path, PathBuf},
    process::Command,
    thread,
};

use tempfile::TempDir;

use crate::{Call, Repo, processes};

const NOBODY: u32 = 65534;
const GIT_CONFIG: &str = "\
[user]\nname = Test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\n\
[gc]\nauto = 0\n[maintenance]\nauto = false\n";

/// Commands get nothing of the test's environment but its `PATH`. Dropping the lab, in a panic
/// too, ends every process that it caused and deletes its files.
///
/// ```text
/// <root>/app     a repo with one commit, where commands run unless told otherwise
///        bin     first on the PATH: `ao`, and the test's own programs
///        data    AO_HOME
///        home    HOME
/// ```
#[derive(Debug)]
pub struct Lab {
    root: PathBuf,
    variables: BTreeMap<String, OsString>,
    /// The user whose it is, unless that is the test's own.
    user: Option<u32>,
    _folder: TempDir,
}

impl Lab {
    /// `ao` is the program under test.
    pub fn new(ao: impl AsRef<Path>) -> Self {
        // Not in TMPDIR, whose path may be too long for the sockets to stay in the lab.
        let folder = tempfile::Builder::new().prefix("ao-test-").tempdir_in("/tmp").unwrap();
        let root = folder.path().canonicalize().unwrap();
        let outer = env::var_os("PATH").unwrap_or_default();
        let path = env::join_paths([root.join("bin")].into_iter().chain(env::split_paths(&outer)));
        let variables = [
            ("PATH", path.unwrap()),
            ("HOME", root.join("home").into()),
            ("AO_HOME", root.join("data").into()),
            // A bare `tmux` must not find the server of whoever runs the tests.
            ("TMUX_TMPDIR", root.clone().into()),
            ("GIT_CONFIG_NOSYSTEM", "1".into()),
            ("GIT_CEILING_DIRECTORIES", root.clone().into()),
            ("LANG", "C.UTF-8".into()),
            ("SHELL", "/bin/sh".into()),
            ("TERM", "xterm-256color".into()),
            ("TZ", "UTC".into()),
        ];
        let variables = variables.map(|(name, value)| (name.to_owned(), value)).into();
        let lab = Self { root, variables, user: None, _folder: folder };
        lab.write("home/.gitconfig", GIT_CONFIG);
        // Nor may a notice reach that person's desktop.
        lab.program("notify-send", r#"printf '%s\n' "$*" >> "$HOME/../desktop""#);
        symlink(ao.as_ref().canonicalize().unwrap(), lab.path("bin/ao")).unwrap();
        lab.repo("app");
        lab
    }

    /// Gives the lab to the user `nobody`, who then runs every command. Only root can do this.
    pub fn give_to_nobody(&mut self) {
        // The program may have been built in a folder that `nobody` cannot enter.
        self.app()
            .sh(&format!("cd ..; cp -L bin/ao ao; mv ao bin/ao; chown -R {NOBODY}:{NOBODY} ."));
        self.user = Some(NOBODY);
    }

    /// The value of a variable that every command gets.
    pub fn variable(&self, name: &str) -> Option<&OsStr> {
        self.variables.get(name).map(OsString::as_os_str)
    }

    /// Sets a variable for every later command, such as another `AO_HOME`. `HOME` must stay: it is
    /// how the lab knows its processes.
    pub fn set(&mut self, name: &str, value: impl AsRef<OsStr>) {
        assert_ne!(name, "HOME");
        self.variables.insert(name.to_owned(), value.as_ref().to_owned());
    }

    /// A path in the lab. An absolute one stays as it is.
    pub fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.root.join(relative).components().collect()
    }

    /// The data folder.
    pub fn home(&self) -> PathBuf {
        self.path(&self.variables["AO_HOME"])
    }

    /// Writes a file, making its folders.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        for own in path.ancestors().filter(|it| self.user.is_some() && it.starts_with(&self.root)) {
            lchown(own, self.user, self.user).unwrap();
        }
        path
    }

    /// A file's text; empty if there is no such file yet.
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        String::from_utf8_lossy(&fs::read(self.path(path)).unwrap_or_default()).into_owned()
    }

    /// Writes the user's `config.toml`.
    pub fn settings(&self, toml: &str) -> PathBuf {
        self.write("home/.config/ao/config.toml", toml)
    }

    /// Puts a shell script on the `PATH`.
    pub fn program(&self, name: &str, script: &str) -> PathBuf {
        let path = self.path("bin").join(name);
        let draft = self.write("bin/.draft", format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(&draft, fs::Permissions::from_mode(0o755)).unwrap();
        // A file that this process wrote may be open in another test's fork, and then cannot run.
        let mut copy = Command::new("cp");
        assert!(copy.args(["-pf"]).arg(&draft).arg(&path).status().unwrap().success());
        path
    }

    /// Makes a repo with one commit on `main`, which holds `README.md`.
    pub fn repo(&self, folder: impl AsRef<Path>) -> Repo<'_> {
        let repo = self.repo_at(folder);
        repo.write("README.md", "hello\n");
        repo.git(["init", "-q"]);
        repo.commit("Begin");
        repo
    }

    /// A repo or worktree that exists.
    pub fn repo_at(&self, folder: impl AsRef<Path>) -> Repo<'_> {
        Repo::new(self, self.path(folder))
    }

    /// The repo that every lab has.
    pub fn app(&self) -> Repo<'_> {
        self.repo_at("app")
    }

    /// An `ao` command.
    pub fn ao(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Call {
        self.command(self.path("bin/ao"), args)
    }

    /// A shell script, in which `ao` is the program under test.
    pub fn sh(&self, script: &str) -> Call {
        self.command("/bin/sh", ["-c", script])
    }

    /// Any program, in the lab's environment.
    pub fn command(
        &self,
        program: impl AsRef<OsStr>,
        args: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> Call {
        let app = Some(self.path("app")).filter(|app| app.is_dir());
        let call = Call::new(program.as_ref(), &self.root, self.user).args(args);
        let call = call.dir(app.as_ref().unwrap_or(&self.root));
        self.variables.iter().fold(call, |call, (name, value)| call.env(name, value))
    }

    /// `text` with what differs between runs masked, for a snapshot: the lab's path, pids,
    /// commits, times and ages.
    pub fn steady(&self, text: &str) -> String {
        let masks = [
            (r"\b(pid|uid) \d+", "$1 N"),
            (r"run by [^,)]+", "run by PARENT"),
            (r"\b(at|from) [0-9a-f]{7}\b", "$1 COMMIT"),
            (r"\d{4}-\d\d-\d\d", "DATE"),
            (r"\d\d:\d\d:\d\d", "TIME"),
            (r"\d+ (second|minute)s? ago|just now", "MOMENTS ago"),
            (r" \d+[sm]: ", " AGE: "),
            (r"  (\d[sm] |\d\d[sm])  (\d[sm] |\d\d[sm])( |$)", "  FOR  AGE$3"),
            (r"  (\d[sm] |\d\d[sm])( |$)", "  AGE$2"),
        ];
        let text = text.replace(self.root.to_str().unwrap(), "[lab]");
        masks.into_iter().fold(text, |text, (pattern, mask)| {
            regex_lite::Regex::new(pattern).unwrap().replace_all(&text, mask).into_owned()
        })
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        if thread::panicking() {
            #[allow(clippy::print_stderr)]
            {
                eprintln!("the daemon's log:\n{}", self.read(self.home().join("daemon/log")));
            }
        }
        processes::end_all(&self.path("home"));
        if let Some(folder) = env::var_os("AO_TEST_KEEP_JOURNALS") {
            let copy = Path::new(&folder).join(self.root.file_name().unwrap());
            fs::copy(self.home().join("journal.jsonl"), copy).ok();
        }
    }
}
