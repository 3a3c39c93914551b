//! Running a program, and what it printed.

use std::{
    ffi::{OsStr, OsString},
    fs::File,
    io::{Seek, Write},
    os::unix::{fs::FileExt, process::CommandExt},
    path::{Path, PathBuf},
    process::{Child, Command},
};

use serde_json::Value;

use crate::{Process, Terminal, eventually, holding};

/// A command that is yet to run. With no [`terminal`](Self::terminal), `ao` takes it for a script's.
#[derive(Clone, Debug)]
#[must_use]
pub struct Call {
    program: OsString,
    args: Vec<OsString>,
    variables: Vec<(OsString, Option<OsString>)>,
    root: PathBuf,
    dir: PathBuf,
    stdin: Vec<u8>,
    user: Option<u32>,
}

impl Call {
    pub(crate) fn new(program: &OsStr, root: &Path, user: Option<u32>) -> Self {
        let (program, root, dir) = (program.to_owned(), root.to_owned(), root.to_owned());
        Self {
            program,
            args: Vec::new(),
            variables: Vec::new(),
            root,
            dir,
            stdin: Vec::new(),
            user,
        }
    }

    /// Adds arguments.
    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.args.extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    /// Runs it there. A relative path is in the lab.
    pub fn dir(self, dir: impl AsRef<Path>) -> Self {
        Self { dir: self.root.join(dir), ..self }
    }

    /// Sets a variable.
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.variables.push((name.into(), Some(value.as_ref().to_owned())));
        self
    }

    /// Removes a variable.
    pub fn without(mut self, name: &str) -> Self {
        self.variables.push((name.into(), None));
        self
    }

    /// Gives it standard input.
    pub fn stdin(self, input: impl Into<Vec<u8>>) -> Self {
        Self { stdin: input.into(), ..self }
    }

    /// The bare command, for a test that needs its pipes.
    pub fn to_command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&self.args).current_dir(&self.dir).env_clear();
        if let Some(user) = self.user {
            command.uid(user).gid(user);
        }
        for (name, value) in &self.variables {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command
    }

    /// Starts it, and does not wait.
    pub fn start(self) -> Running {
        let [mut stdin, stdout, stderr] = [(); 3].map(|()| tempfile::tempfile().unwrap());
        stdin.write_all(&self.stdin).and_then(|()| stdin.rewind()).unwrap();
        let mut command = self.to_command();
        command
            .stdin(stdin)
            .stdout(stdout.try_clone().unwrap())
            .stderr(stderr.try_clone().unwrap());
        let child = command.spawn().unwrap_or_else(|error| panic!("{}: {error}", self.line()));
        Running { line: self.line(), child, stdout, stderr }
    }

    /// Starts it on a terminal of 100 by 30, as a person would.
    pub fn terminal(self) -> Terminal {
        self.terminal_of(100, 30)
    }

    /// The same, at another size.
    pub fn terminal_of(self, columns: u16, rows: u16) -> Terminal {
        Terminal::start(self.line(), self.to_command(), columns, rows)
    }

    /// Runs it to its end, however it ends.
    #[track_caller]
    pub fn run(self) -> Ran {
        self.start().finish()
    }

    /// Runs it, expects success, and gives its standard output without the last newline.
    #[track_caller]
    pub fn ok(self) -> String {
        self.exits(0).stdout.trim_end_matches('\n').to_owned()
    }

    /// Runs it, and expects this exit status.
    #[track_caller]
    pub fn exits(self, code: i32) -> Ran {
        self.run().expect(code)
    }

    /// Runs `ao` with `--json`, and expects success.
    #[track_caller]
    pub fn json(self) -> Value {
        self.json_exiting(0)
    }

    /// Runs `ao` with `--json`, and expects this exit status.
    #[track_caller]
    pub fn json_exiting(self, code: i32) -> Value {
        self.with_json().exits(code).json()
    }

    /// Gives `ao` its `--json`, before any `--`.
    pub fn with_json(mut self) -> Self {
        self.args.insert(0, "--json".into());
        self
    }

    fn line(&self) -> String {
        let words = [&self.program].into_iter().chain(&self.args);
        words.map(|word| format!("{:.200}", word.to_string_lossy())).collect::<Vec<_>>().join(" ")
    }
}

/// A command that has been started. Dropping it ends it.
#[derive(Debug)]
pub struct Running {
    line: String,
    child: Child,
    stdout: File,
    stderr: File,
}

impl Running {
    /// Its process.
    pub fn process(&self) -> Process {
        Process::of(self.child.id()).unwrap()
    }

    /// Whether it has yet to exit.
    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// What it has printed on standard output so far.
    pub fn stdout(&self) -> String {
        text_of(&self.stdout)
    }

    /// Waits until its standard output holds `wanted`, and gives all of it.
    #[track_caller]
    pub fn await_stdout(&self, wanted: &str) -> String {
        eventually(&format!("`{}` printed {wanted:?}", self.line), || {
            holding(self.stdout(), wanted)
        })
    }

    /// Waits for its end.
    #[track_caller]
    pub fn finish(mut self) -> Ran {
        let what = format!("`{}` exited", self.line);
        let status = eventually(&what, || self.child.try_wait().unwrap());
        let (stdout, stderr) = (self.stdout(), text_of(&self.stderr));
        Ran { line: self.line.clone(), code: status.code(), stdout, stderr }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).ok();
    }
}

/// The child shares the file's position, so this must not move it.
fn text_of(file: &File) -> String {
    let mut bytes = vec![0; file.metadata().unwrap().len().try_into().unwrap()];
    file.read_exact_at(&mut bytes, 0).unwrap();
    String::from_utf8_lossy(&bytes).into_owned()
}

/// A command that has ended.
#[derive(Clone, Debug)]
pub struct Ran {
    pub(crate) line: String,
    /// Its exit status, unless a signal ended it.
    pub code: Option<i32>,
    /// Its standard output; or all that its terminal showed.
    pub stdout: String,
    /// Its standard error, unless it had a terminal.
    pub stderr: String,
}

impl Ran {
    /// Expects this exit status.
    #[track_caller]
    pub fn expect(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "`{}` printed:\n{}", self.line, self.all());
        self
    }

    /// Standard output, and then standard error.
    pub fn all(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    /// Standard output, which must be one JSON value.
    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.stdout) {
            Ok(value) => value,
            Err(error) => panic!("`{}` printed no JSON ({error}):\n{}", self.line, self.all()),
        }
    }
}
