//! Standard output, standard error, and questions for the person at the terminal.

use std::io::{IsTerminal, Write};
use std::os::fd::AsFd;
use std::sync::{OnceLock, mpsc};
use std::time::Duration;
use std::{env, io, thread};

use ao_core::Error;
use ao_core::text::one_line;
use serde::Serialize;

use super::exit_status::Outcome;
use super::table::clip;
use super::text::{BOLD, Text};

/// Work that is quicker than this shows no progress.
const PROGRESS_DELAY: Duration = Duration::from_secs(1);
const FRAME: Duration = Duration::from_millis(250);

/// Printing returns no error, because an order must be finished even if its output is lost.
#[derive(Debug)]
pub(crate) struct Console {
    json: bool,
    /// The first failure to write to standard output.
    broken: OnceLock<io::Error>,
}

impl Console {
    pub(crate) fn new(json: bool) -> Self {
        Self { json, broken: OnceLock::new() }
    }

    pub(crate) fn is_json(&self) -> bool {
        self.json
    }

    /// Prints a command's result: `value` under `--json`, and otherwise what `words` makes of it.
    pub(crate) fn print<T: Serialize, W: Into<Text>>(
        &self,
        value: &T,
        words: impl FnOnce(&T) -> W,
    ) {
        if !self.json {
            return self.write(words(value).into().render(has_colour(&io::stdout())).as_bytes());
        }
        match serde_json::to_string(value) {
            Ok(line) => self.write((line + "\n").as_bytes()),
            Err(error) => drop(self.broken.set(error.into())),
        }
    }

    /// Writes to standard output exactly, for what another program is to read.
    pub(crate) fn write(&self, bytes: &[u8]) {
        let mut stdout = io::stdout().lock();
        if let Err(error) = stdout.write_all(bytes).and_then(|()| stdout.flush()) {
            self.broken.set(error).ok();
        }
    }

    /// Whether standard output can still be written to.
    pub(crate) fn is_open(&self) -> bool {
        self.broken.get().is_none()
    }

    /// Prints to standard error, except under `--json`, where the result has the same facts.
    pub(crate) fn note(&self, text: impl Into<Text>) {
        if !self.json {
            self.eprint(&text.into());
        }
    }

    /// Prints to standard error, under `--json` too.
    pub(crate) fn eprint(&self, text: &Text) {
        io::stderr().write_all(text.render(has_colour(&io::stderr())).as_bytes()).ok();
    }

    /// Prints the warning, if there is one, to standard error.
    pub(crate) fn warn(&self, warning: Option<Error>) {
        warning.inspect(|warning| self.eprint(Text::default().warning(warning)));
    }

    pub(crate) fn fail(&self, error: &Error) {
        if self.json {
            self.print(error, |_| Text::default());
        } else {
            self.eprint(Text::default().error(error));
        }
    }

    /// The terminal's width, if standard output is one.
    pub(crate) fn width(&self) -> Option<usize> {
        width_of(io::stdout())
    }

    /// Whether a person is there to see a question and answer it.
    pub(crate) fn can_ask(&self) -> bool {
        io::stdin().is_terminal() && io::stderr().is_terminal()
    }

    /// Shows `context` and asks. An empty line gives the `default` answer, and the end of input no.
    pub(crate) fn confirm(&self, mut context: Text, question: &str, default: bool) -> bool {
        let choices = if default { "[Y/n]" } else { "[y/N]" };
        self.eprint(context.push(BOLD, format!("{question} {choices} ")));
        let mut answer = String::new();
        if !io::stdin().read_line(&mut answer).is_ok_and(|length| length > 0) {
            self.eprint(&"".into());
            return false;
        }
        match answer.trim().to_lowercase().as_str() {
            "" => default,
            answer => matches!(answer, "y" | "yes"),
        }
    }

    /// Does `work`. If that takes long, a terminal shows what `progress` says until it is done.
    pub(crate) fn with_progress<T>(
        &self,
        progress: impl Fn() -> String + Send,
        work: impl FnOnce() -> T,
    ) -> T {
        let Some(width) = width_of(io::stderr()).filter(|_| !is_dumb()) else { return work() };
        let (working, done) = mpsc::channel::<()>();
        thread::scope(|scope| {
            scope.spawn(move || {
                let show = |line: &str| write!(io::stderr(), "\r{line}\x1b[K").ok();
                let mut pause = PROGRESS_DELAY;
                while done.recv_timeout(pause) == Err(mpsc::RecvTimeoutError::Timeout) {
                    show(&clip(&one_line(&format!("{}…", progress()), width), width - 1));
                    pause = FRAME;
                }
                if pause == FRAME {
                    show("");
                }
            });
            let _working = working;
            work()
        })
    }

    /// Fails the command if its output was lost. A closed pipe does not count.
    pub(crate) fn finish(self, outcome: Outcome) -> Outcome {
        match self.broken.get().filter(|error| error.kind() != io::ErrorKind::BrokenPipe) {
            Some(error) => {
                let error = Error::io("write to", "standard output".as_ref(), error);
                self.eprint(Text::default().error(&error));
                Outcome::Failed
            }
            None => outcome,
        }
    }
}

pub(crate) fn has_colour(stream: &impl IsTerminal) -> bool {
    env::var_os("NO_COLOR").is_none_or(|set| set.is_empty()) && !is_dumb() && stream.is_terminal()
}

pub(crate) fn is_dumb() -> bool {
    env::var_os("TERM").is_some_and(|term| term == "dumb")
}

fn width_of(stream: impl AsFd) -> Option<usize> {
    let columns = rustix::termios::tcgetwinsize(stream).ok()?.ws_col;
    Some(columns.into()).filter(|columns| *columns > 0)
}
