//! The terminal: taking it over, reading its keys, and giving it back however the program ends.

use std::io::{BufWriter, Stdout};
use std::mem::ManuallyDrop;
use std::sync::mpsc::{self, Sender};
use std::{io, panic, process, thread};

use ratatui::backend::CrosstermBackend;
use ratatui::crossterm::cursor::Show;
use ratatui::crossterm::event::{DisableBracketedPaste, EnableBracketedPaste};
use ratatui::crossterm::terminal::{EnterAlternateScreen, LeaveAlternateScreen};
use ratatui::crossterm::{event, execute, terminal};
use ratatui::style::Color;
use ratatui::{Frame, Terminal};
use rustix::process::{Signal, kill_current_process_group};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

use super::message::Message;
use crate::format::has_colour;

/// Dropping it gives the terminal back.
pub(super) struct Tty {
    /// Its own drop prints to standard error, and so panics, if the terminal has hung up.
    screen: ManuallyDrop<Terminal<CrosstermBackend<BufWriter<Stdout>>>>,
    has_colour: bool,
    next_key: Sender<()>,
}

impl Tty {
    pub(super) fn open(outbox: &Sender<Message>) -> io::Result<Self> {
        forward_signals(outbox.clone())?;
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            restore_terminal();
            report(panic);
            // In any thread: without that thread, what is shown would quietly go stale.
            process::exit(101);
        }));
        let backend = CrosstermBackend::new(BufWriter::with_capacity(1 << 16, io::stdout()));
        let screen = ManuallyDrop::new(Terminal::new(backend)?);
        let (next_key, permits) = mpsc::channel();
        let mut tty = Self { screen, has_colour: has_colour(&io::stdout()), next_key };
        tty.enter()?;

        // It reads only when asked to, or it would take the keys that are meant for an attached agent.
        let outbox = outbox.clone();
        thread::spawn(move || {
            for () in permits {
                outbox.send(event::read().map_or(Message::End(SIGHUP), Message::Input)).ok();
            }
        });
        tty.next_key();
        Ok(tty)
    }

    /// Asks for the next key, once the last has been dealt with.
    pub(super) fn next_key(&self) {
        self.next_key.send(()).ok();
    }

    pub(super) fn draw(&mut self, view: impl FnOnce(&mut Frame)) -> io::Result<()> {
        let drawn = self.screen.draw(|frame| {
            view(frame);
            if !self.has_colour {
                for cell in &mut frame.buffer_mut().content {
                    (cell.fg, cell.bg) = (Color::Reset, Color::Reset);
                }
            }
        });
        let is_asked_to_panic = || std::env::var_os("AO_PANIC_IN_TOP").is_some();
        assert!(!(fail::has_failpoints() && is_asked_to_panic()), "AO_PANIC_IN_TOP is set");
        drawn.map(drop)
    }

    /// Makes the next frame a whole one. `Terminal::clear` would wait for the terminal to answer.
    pub(super) fn clear(&mut self) -> io::Result<()> {
        let size = self.screen.size()?;
        self.screen.resize(size.into())
    }

    /// Gives the terminal back for as long as `work` runs.
    pub(super) fn release_for<T>(&mut self, work: impl FnOnce() -> T) -> io::Result<T> {
        restore_terminal();
        let result = work();
        self.enter().map(|()| result)
    }

    /// Ends as the signal would have ended it, which is what a shell expects to see.
    pub(super) fn exit_by_signal(&self, signal: i32) -> ! {
        restore_terminal();
        emulate_default_handler(signal).ok();
        process::exit(128 + signal)
    }

    fn enter(&mut self) -> io::Result<()> {
        terminal::enable_raw_mode()?;
        // Without bracketed paste, pasted text would be read as key commands.
        execute!(io::stdout(), EnterAlternateScreen, EnableBracketedPaste)?;
        self.clear()
    }
}

impl Drop for Tty {
    fn drop(&mut self) {
        restore_terminal();
    }
}

fn restore_terminal() {
    if terminal::is_raw_mode_enabled().unwrap_or(false) {
        execute!(io::stdout(), DisableBracketedPaste, LeaveAlternateScreen, Show).ok();
        terminal::disable_raw_mode().ok();
    }
}

/// What Ctrl-z does outside raw mode. It returns when the shell continues the job.
pub(super) fn suspend() {
    kill_current_process_group(Signal::TSTP).ok();
}

fn forward_signals(outbox: Sender<Message>) -> io::Result<()> {
    let mut signals = Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGCHLD])?;
    thread::spawn(move || {
        for signal in &mut signals {
            let message = match signal {
                SIGCHLD => Message::ChildChanged,
                signal => Message::End(signal),
            };
            outbox.send(message).ok();
        }
    });
    Ok(())
}
