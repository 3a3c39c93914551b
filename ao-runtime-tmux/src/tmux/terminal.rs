//! A session's terminal: opening, reading, typing into and removing it.

use std::{ffi::OsString, time::Duration};

use ao_core::{
    Error, Result, SessionId, Timestamp,
    ports::{Extent, Input, Marker, Screen, Seat, Typed},
};
use tmux_interface::{
    CapturePane, DisplayMessage, IfShell, ListClients, ListSessions, LoadBuffer, NewSession,
    SetOption, TmuxCommand,
};

use super::{
    client::{self, Commands, LONG_TIMEOUT, SHORT_TIMEOUT},
    server::{Server, parse_version},
};
use crate::state::{json_link, paths};

/// The session option that says which launch opened a terminal.
const LAUNCH: &str = "@ao-launch";

/// The flag of the clients that are views, which keeps them from sizing a window under a person.
pub(super) const VIEW_FLAG: &str = "ignore-size";

/// A teardown waits this long for the last screen.
const READ_LIMIT: Duration = Duration::from_secs(4);

const PANE_FORMAT: &str = "#{pane_width} #{pane_height} #{cursor_flag} #{cursor_x} #{cursor_y} \
                     #{window_activity} #{pane_title}";

/// Names exactly this session. A plain `app-1` would also match `app-10`.
pub(crate) fn target(session: &str) -> String {
    format!("={session}:")
}

/// Runs `then` if the format `test` holds for `target`. tmux runs the test even if there is no such
/// target, so the test must check the target's name.
pub(crate) fn only_if<'a>(
    target: &str,
    test: &str,
    then: &str,
    otherwise: &str,
) -> TmuxCommand<'a> {
    let mut command = IfShell::new().not_execute().target_pane(target.to_owned()).build();
    for word in [test, then, otherwise] {
        command.push_param(word.to_owned());
    }
    command
}

/// The agent's pane. A person may have opened others beside it.
pub(crate) struct Pane<'a> {
    pub session: &'a SessionId,
    pub id: u32,
}

impl Pane<'_> {
    /// Pane ids start at 0 with each server, so the session is named too.
    fn target(&self) -> String {
        format!("{}.%{}", target(self.session.as_str()), self.id)
    }
}

impl Server {
    pub(crate) async fn open(&self, seat: &Seat, launch: u32, argv: &[OsString]) -> Result<()> {
        let name = seat.session.as_str();
        let new = NewSession::new().detached().session_name(name).window_name(name);
        let label =
            SetOption::new().target_pane(target(name)).option(LAUNCH).value(launch.to_string());
        let commands =
            Commands::of(new.environment(Marker::VARIABLE, seat.marker.as_str()).build())
                .words(["--"])
                .words(argv)
                .then(label.build())
                .then(
                    SetOption::new()
                        .window()
                        .target_pane(target(name))
                        .option("window-size")
                        .value("latest")
                        .build(),
                );
        let opened = self.call(&commands, &[], LONG_TIMEOUT).await?;
        opened.map(drop).ok_or_else(|| client::failure("the tmux server has exited"))
    }

    pub(crate) async fn has_terminal_of(&self, session: &SessionId, launch: u32) -> Result<bool> {
        let format = format!("#{{{LAUNCH}}} #{{session_name}}");
        let list = Commands::of(ListSessions::new().format(format).build());
        let (all, wanted) =
            (self.call(&list, &[], SHORT_TIMEOUT).await?, format!("{launch} {session}"));
        Ok(all.is_some_and(|all| all.lines().any(|line| line == wanted)))
    }

    /// Removes the terminal of this launch or an earlier one, and says whether there was one. A
    /// call that timed out may run much later, and must not then hit the terminal of a later
    /// launch.
    pub(crate) async fn remove(&self, session: &SessionId, launch: u32) -> Result<bool> {
        let target = target(session.as_str());
        let ours = format!("#{{&&:#{{{LAUNCH}}},#{{e|<=:#{{{LAUNCH}}},{launch}}}}}");
        let test = format!("#{{&&:#{{==:#{{session_name}},{session}}},{ours}}}");
        let kill = format!("kill-session -t {target} ; display-message -p removed");
        let answer = self
            .call(&Commands::of(only_if(&target, &test, &kill, "")), &[], SHORT_TIMEOUT)
            .await?;
        Ok(answer.is_some_and(|answer| !answer.is_empty()))
    }

    /// Records a terminal that could not be removed, for [`retry_removals`](Self::retry_removals).
    pub(crate) fn defer_removal(&self, session: &SessionId, launch: u32) -> Result<()> {
        paths::make_private(&self.paths.pending_removals())?;
        let link = self.paths.pending_removals().join(session.as_str());
        paths::remove(&link)?;
        json_link::write(&link, &launch).map_err(|error| Error::io("write", &link, &error))
    }

    pub(crate) async fn retry_removals(&self) -> Result<()> {
        for name in paths::names(&self.paths.pending_removals())? {
            let link = self.paths.pending_removals().join(&name);
            if let (Ok(session), Ok(Some(launch))) = (name.parse(), json_link::read(&link)) {
                self.remove(&session, launch).await?;
                if json_link::read(&link).is_ok_and(|now| now == Some(launch)) {
                    paths::remove(&link)?;
                }
            }
        }
        Ok(())
    }

    pub(crate) async fn terminals(&self) -> Result<Vec<String>> {
        let list = Commands::of(ListSessions::new().format("#{session_name}").build());
        let names = self.call(&list, &[], LONG_TIMEOUT).await?.unwrap_or_default();
        Ok(names.lines().map(str::to_owned).collect())
    }

    pub(crate) async fn read(&self, pane: &Pane<'_>, extent: Extent) -> Result<Option<Screen>> {
        let capture = CapturePane::new().stdout().target_pane(pane.target());
        let capture = match extent {
            Extent::Styled => capture.escape_sequences(),
            Extent::History => capture.join().start_line("-"),
            _ => capture,
        };
        let clients = ListClients::new()
            .format(format!("#{{?#{{m:*{VIEW_FLAG}*,#{{client_flags}}}},0,#{{client_activity}}}}"));
        let commands = Commands::of(clients.build())
            .words(["-t", &target(pane.session.as_str())])
            .then(
                DisplayMessage::new()
                    .print()
                    .target_pane(pane.target())
                    .message(PANE_FORMAT)
                    .build(),
            )
            .then(capture.build());
        match self.call(&commands, &[], READ_LIMIT).await {
            Ok(None) => Ok(None),
            Ok(Some(answer)) => parse_screen(&answer, extent)
                .map(Some)
                .ok_or_else(|| client::failure("tmux described the pane in an unknown form")),
            Err(error) if is_missing(&error) => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub(crate) async fn type_in(&self, pane: &Pane<'_>, input: &Input) -> Result<Typed> {
        let (text, brackets, enter) = match input {
            Input::Paste(text) => (text, "-p", false),
            Input::Keys(text) => (text, "", false),
            Input::Line(text) => (text, "-p", true),
            other => return Err(client::failure(format!("tmux cannot type {other:?}"))),
        };
        let (target, buffer) = (pane.target(), format!("ao-{}", paths::unique_name()));
        // From 3.7 on, tmux makes control characters visible unless it is told not to.
        let exact = parse_version(self.version().await?).is_none_or(|version| version >= (3, 7));
        let paste =
            format!("paste-buffer -dr{} -b {buffer} -t {target}", if exact { "S" } else { "" });

        // In copy mode a paste would lose its brackets.
        let mut then = vec![format!("copy-mode -q -t {target}")];
        let (mut commands, mut otherwise) = (Commands::default(), String::new());
        if !text.is_empty() {
            commands = commands.then(LoadBuffer::new().buffer_name(&buffer).path("-").build());
            then.push(format!("{paste} {brackets}"));
            otherwise = format!("delete-buffer -b {buffer}");
        }
        if enter {
            then.push(format!(r#"set-buffer -b {buffer} "\r" ; {paste}"#));
        }
        then.push("display-message -p sent".to_owned());
        // A paste into a dead pane crashes tmux 3.3a, so the server checks in the same command.
        let (session, id) = (pane.session, pane.id);
        let live =
            format!("#{{==:#{{session_name}} #{{pane_id}} #{{pane_dead}},{session} %{id} 0}}");
        let commands = commands.then(only_if(&target, &live, &then.join(" ; "), &otherwise));
        let answer = self.call(&commands, text.as_bytes(), LONG_TIMEOUT).await?;
        Ok(if answer.is_some_and(|sent| !sent.is_empty()) { Typed::Sent } else { Typed::NoAgent })
    }
}

fn is_missing(error: &Error) -> bool {
    ["can't find", "no current target"].iter().any(|words| error.message.contains(words))
}

/// Reads one number for each client, which is 0 for a view, a line of [`PANE_FORMAT`], and the text.
fn parse_screen(answer: &str, extent: Extent) -> Option<Screen> {
    let time =
        |seconds: &str| Some(Timestamp::from_millis(seconds.parse::<u32>().ok()? as i64 * 1000));
    let mut screen = Screen::default();
    let (mut about, mut text) = answer.split_once('\n')?;
    while let Some(pressed) = time(about) {
        screen.typed_at = screen.typed_at.max(Some(pressed).filter(|_| about != "0"));
        (about, text) = text.split_once('\n')?;
    }
    let fields: Vec<&str> = about.splitn(7, ' ').collect();
    let [columns, rows, shown, x, y, printed, title] = fields[..] else { return None };
    (screen.columns, screen.rows) = (columns.parse().ok()?, rows.parse().ok()?);
    screen.cursor = x.parse().ok().zip(y.parse().ok()).filter(|_| shown == "1");
    screen.printed_at = time(printed);
    // Until the program sets a title, tmux shows the host's name.
    if title.as_bytes() != rustix::system::uname().nodename().to_bytes() {
        title.clone_into(&mut screen.title);
    }
    screen.text = match (extent, text.trim_end()) {
        (Extent::History, "") => String::new(),
        (Extent::History, lines) => format!("{lines}\n"),
        _ => text.to_owned(),
    };
    Some(screen)
}
