//! A program on a pseudo-terminal, with the test as the person.

use std::{
    fs::File,
    io::{Read, Write},
    os::unix::process::CommandExt,
    process::{Child, Command},
    sync::{Arc, Condvar, Mutex},
    thread::{self, JoinHandle},
    time::Duration,
};

use rustix::{
    fs::{Mode, OFlags},
    pty::{self, OpenptFlags},
    termios::{Winsize, tcsetwinsize},
};

use crate::{PATIENCE, Ran, eventually, holding};

/// Dropping it ends the program.
#[derive(Debug)]
pub struct Terminal {
    line: String,
    child: Child,
    keyboard: File,
    shown: Arc<(Mutex<Vec<u8>>, Condvar)>,
    reader: JoinHandle<()>,
}

impl Terminal {
    #[allow(unsafe_code)]
    pub(crate) fn start(line: String, mut command: Command, columns: u16, rows: u16) -> Self {
        let ours =
            pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
        pty::grantpt(&ours).and_then(|()| pty::unlockpt(&ours)).unwrap();
        let size = Winsize { ws_col: columns, ws_row: rows, ws_xpixel: 0, ws_ypixel: 0 };
        tcsetwinsize(&ours, size).unwrap();
        let name = pty::ptsname(&ours, Vec::new()).unwrap();
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let theirs = || rustix::fs::open(&name, flags, Mode::empty()).unwrap();
        command.stdin(theirs()).stdout(theirs()).stderr(theirs());
        // SAFETY: between fork and exec this only makes two system calls.
        unsafe {
            command.pre_exec(|| {
                rustix::process::setsid()?;
                Ok(rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?)
            });
        }
        let child = command.spawn().unwrap();

        let keyboard = File::from(ours);
        let shown = Arc::<(Mutex<Vec<u8>>, Condvar)>::default();
        let (mut screen, all) = (keyboard.try_clone().unwrap(), shown.clone());
        let reader = thread::spawn(move || {
            let mut bytes = [0; 4096];
            while let Ok(count @ 1..) = screen.read(&mut bytes) {
                all.0.lock().unwrap().extend(&bytes[..count]);
                all.1.notify_all();
            }
        });
        Self { line, child, keyboard, shown, reader }
    }

    /// Types keys. Enter is `\r`.
    pub fn press(&mut self, keys: &str) -> &mut Self {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Presses Ctrl-q, once the answer to any earlier keys has been shown.
    pub fn leave(&mut self) -> &mut Self {
        // tmux takes a key that follows others within its `assume-paste-time`, 1 ms, for pasted
        // text, which triggers no binding. An answer can be shown sooner than that.
        thread::sleep(Duration::from_millis(2));
        self.press("\x11")
    }

    /// Types a key, and returns the moment that it is shown.
    pub fn echo(&mut self, key: &str) {
        let before = self.shown.0.lock().unwrap().len();
        self.press(key);
        let is_missing = |all: &mut Vec<u8>| !String::from_utf8_lossy(&all[before..]).contains(key);
        let waited =
            self.shown.1.wait_timeout_while(self.shown.0.lock().unwrap(), PATIENCE, is_missing);
        assert!(!waited.unwrap().1.timed_out(), "{key} was not shown");
    }

    /// Whether the program has yet to exit.
    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// All that was written to the terminal, escape codes included.
    pub fn raw(&self) -> String {
        String::from_utf8_lossy(&self.shown.0.lock().unwrap()).into_owned()
    }

    /// The same without escape codes, carriage returns, or progress lines that were erased.
    pub fn text(&self) -> String {
        let noise = r"\r[^\r\n\x1b]*\x1b\[K|\x1b\[[0-?]*[ -/]*[@-~]|\x1b[()][0-9A-Z]|\x1b[=>]|\r";
        regex_lite::Regex::new(noise).unwrap().replace_all(&self.raw(), "").into_owned()
    }

    /// Waits until `wanted` has been shown.
    #[track_caller]
    pub fn expect(&mut self, wanted: &str) -> &mut Self {
        eventually(&format!("`{}` showed {wanted:?}", self.line), || {
            holding(self.raw(), wanted).or_else(|_| holding(self.text(), wanted))
        });
        self
    }

    /// Waits until the program has ended and nothing holds its terminal. `stdout` is the
    /// [`text`](Self::text).
    #[track_caller]
    pub fn finish(&mut self) -> Ran {
        let status = eventually(&format!("`{}` left its terminal", self.line), || {
            let status = self.child.try_wait().unwrap().filter(|_| self.reader.is_finished());
            status.ok_or_else(|| self.text())
        });
        Ran {
            line: self.line.clone(),
            code: status.code(),
            stdout: self.text(),
            stderr: String::new(),
        }
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if self.child.kill().is_ok() {
            self.child.wait().ok();
        }
    }
}
