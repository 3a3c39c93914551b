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
    read_on: Sender<()>,
}

impl Tty {
    pub(super) fn open(outbox: &Sender<Message>) -> io::Result<Self> {
        pass_on_signals(outbox.clone())?;
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            give_back();
            report(panic);
            // In any thread: without that thread, what is shown would quietly go stale.
            process::exit(101);
        }));
        let backend = CrosstermBackend::new(BufWriter::with_capacity(1 << 16, io::stdout()));
        let screen = ManuallyDrop::new(Terminal::new(backend)?);
        let (read_on, permits) = mpsc::channel();
        let mut tty = Self { screen, has_colour: has_colour(&io::stdout()), read_on };
        tty.take_over()?;

        // One event for each permit, or this thread would steal the keys of an attached agent.
        let outbox = outbox.clone();
        thread::spawn(move || {
            for () in permits {
                outbox.send(event::read().map_or(Message::End(SIGHUP), Message::Input)).ok();
            }
        });
        tty.read_on();
        Ok(tty)
    }

    /// Asks for the next key, once the last has been dealt with.
    pub(super) fn read_on(&self) {
        self.read_on.send(()).ok();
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
        assert!(!panics_for_a_test(), "AO_PANIC_IN_TOP is set");
        drawn.map(drop)
    }

    /// Makes the next frame a whole one. `Terminal::clear` would wait for the terminal to answer.
    pub(super) fn wipe(&mut self) -> io::Result<()> {
        let size = self.screen.size()?;
        self.screen.resize(size.into())
    }

    /// Gives the terminal back for as long as `borrower` runs.
    pub(super) fn lend<T>(&mut self, borrower: impl FnOnce() -> T) -> io::Result<T> {
        give_back();
        let result = borrower();
        self.take_over().map(|()| result)
    }

    /// Ends as the signal would have ended it, which is what a shell expects to see.
    pub(super) fn die_of(&self, signal: i32) -> ! {
        give_back();
        emulate_default_handler(signal).ok();
        process::exit(128 + signal)
    }

    fn take_over(&mut self) -> io::Result<()> {
        terminal::enable_raw_mode()?;
        // Unbracketed, a paste would be read as orders.
        execute!(io::stdout(), EnterAlternateScreen, EnableBracketedPaste)?;
        self.wipe()
    }
}

impl Drop for Tty {
    fn drop(&mut self) {
        give_back();
    }
}

fn give_back() {
    if terminal::is_raw_mode_enabled().unwrap_or(false) {
        execute!(io::stdout(), DisableBracketedPaste, LeaveAlternateScreen, Show).ok();
        terminal::disable_raw_mode().ok();
    }
}

/// What Ctrl-z does outside raw mode. It returns when the shell continues the job.
pub(super) fn suspend() {
    kill_current_process_group(Signal::TSTP).ok();
}

fn pass_on_signals(outbox: Sender<Message>) -> io::Result<()> {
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

fn panics_for_a_test() -> bool {
    fail::has_failpoints() && std::env::var_os("AO_PANIC_IN_TOP").is_some()
}
