//! `status` and `version`, which start nothing.

use std::path::{Path, PathBuf};
use std::time::Duration;

use ao_actors::{Records, SessionFilter};
use ao_core::text::counted;
use ao_core::{Error, ErrorCode, Result, State, Timestamp};
use serde::Serialize;

use super::context::Context;
use crate::api::{self, Overview};
use crate::format::{Outcome, Text, lists, units};

/// A daemon that is silent for this long is reported as such.
const TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    running: bool,
    pid: Option<u32>,
    socket: PathBuf,
    home: PathBuf,
    log: PathBuf,
    version: Option<String>,
    started_at: Option<Timestamp>,
    /// Why the other fields are missing although a daemon runs: it is frozen, or of another release.
    problem: Option<Error>,
    #[serde(flatten)]
    overview: Option<Overview>,
    /// What the saved work of terminated sessions takes on disk.
    saved_bytes: Option<u64>,
}

pub(crate) fn status(context: &Context) -> Result<Outcome> {
    let client = context.client.with_timeout(Some(TIMEOUT));
    let paths = &client.paths;
    let pid = paths.daemon_pid();
    let mut status = Status {
        running: pid.is_some(),
        pid,
        socket: paths.socket.clone(),
        home: paths.home.clone(),
        log: paths.file("log"),
        ..Status::default()
    };
    let mut ask = || {
        let identity = client.identity()?;
        (status.version, status.started_at) = (Some(identity.version), Some(identity.started_at));
        status.overview = Some(client.overview()?);
        // Walking a great deal of saved work may take too long, and is no sign of a frozen daemon.
        let disk = client.disk().ok();
        status.saved_bytes = disk.map(|all| all.other_saved_bytes);
        Ok(())
    };
    status.problem = pid.and_then(|pid| {
        let problem: Error = ask().err()?;
        let hint = format!("if this lasts, end it with `kill -9 {pid}`; the agents keep running");
        Some(if problem.code == ErrorCode::Unavailable { problem.hint(hint) } else { problem })
    });
    context.finish(&status, words)
}

fn words(status: &Status) -> Text {
    let mut fields = vec![("data", status.home.display().to_string())];
    let Some(pid) = status.pid else {
        let mut text = Text::from("The daemon is not running.");
        text.fields(&fields);
        text.append(last_known(&status.home));
        return text;
    };
    fields.push(("socket", status.socket.display().to_string()));
    fields.push(("log", status.log.display().to_string()));
    let url = status.overview.as_ref().and_then(|overview| overview.url.clone());
    fields.extend(url.map(|url| ("board", url)));
    fields.extend(status.version.clone().map(|version| ("version", version)));
    fields.extend(status.started_at.map(|at| ("started", units::ago(at))));
    fields.extend(status.saved_bytes.map(|bytes| ("saved work", units::bytes(bytes))));
    let mut text = Text::from(format!("The daemon is running (pid {pid})."));
    text.fields(&fields);
    text.warn_of(&status.problem);
    let Some(overview) = &status.overview else { return text };
    for project in &overview.projects {
        let sessions = counted(project.sessions, "session");
        text.line(format!("{}: {sessions}, and {} terminated", project.id, project.terminated));
        for standby in overview.standbys.iter().filter(|it| *it.id.project() == project.id) {
            let disk =
                standby.bytes.map(|bytes| format!(", {}", units::bytes(bytes))).unwrap_or_default();
            text.fields(&[("standby", format!("{}: {}{disk}", standby.id, standby.state))]);
        }
        if let Some(why) = &project.not_watched {
            let hint = why.hint.clone().unwrap_or_default();
            text.fields(&[("not watched", format!("its pull requests: {why}\n{hint}"))]);
        }
    }
    text.append(lists::warnings(&overview.projects, &overview.health));
    text.warn_of(overview.standbys.iter().filter_map(|it| it.problem.as_ref()));
    text.warn_of(overview.settings_problem.iter().chain(&overview.port_problem));
    text
}

/// What the journal says of the sessions. With no daemon, nobody has checked that an agent lives.
fn last_known(home: &Path) -> Text {
    let mut text = Text::default();
    let Ok(records) = Records::read(home) else { return text };
    let sessions = records.sessions(&SessionFilter::default()).unwrap_or_default();
    let running = sessions.iter().filter(|session| session.state == State::Running).count();
    if running > 0 {
        let running = counted(running, "session");
        text.line(format!("{running} last seen running; `ao ls` starts the daemon and checks."));
    }
    text.warn_of(&lists::stopped_warning(&records.projects()));
    text
}

pub(crate) fn version(context: &Context) -> Result<Outcome> {
    let version = api::version();
    context.finish(&serde_json::json!({ "version": version }), |_| format!("ao {version}"))
}
