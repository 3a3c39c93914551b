//! Completion. The script that `ao completion` prints only calls `ao` back, so it never goes stale.

use ao_actors::{Records, SessionFilter};
use ao_core::text::one_line;
use ao_core::{Error, ProjectInfo, Result, SessionInfo, Status};
use clap::Args;
use clap_complete::env::{Bash, EnvCompleter, Fish, Zsh};
use clap_complete::{ArgValueCandidates, CompletionCandidate};

use super::context::Context;
use crate::api::SessionsQuery;
use crate::client::Client;
use crate::format::Outcome;
use crate::system::paths::Paths;

/// The script sets this when it calls back.
pub(crate) const VARIABLE: &str = "AO_COMPLETE";

#[derive(Debug, Args)]
#[command(after_help = "\
In ~/.bashrc or ~/.zshrc:     eval \"$(ao completion bash)\"    (or zsh)
In fish's config.fish:        ao completion fish | source")]
pub(crate) struct Completion {
    /// The shell
    #[arg(value_parser = ["bash", "zsh", "fish"])]
    shell: String,
}

impl Completion {
    pub(crate) fn run(self, context: &Context) -> Result<Outcome> {
        let shell: &dyn EnvCompleter = match self.shell.as_str() {
            "bash" => &Bash,
            "zsh" => &Zsh,
            _ => &Fish,
        };
        let mut script = Vec::new();
        shell
            .write_registration(VARIABLE, "ao", "ao", "ao", &mut script)
            .map_err(|error| Error::io("write", "the script".as_ref(), &error))?;
        let script = String::from_utf8_lossy(&script);
        context.finish(&serde_json::json!({ "script": script }), |_| script.trim())
    }
}

/// The only argument of a command that reads one session.
#[derive(Debug, Args)]
pub(crate) struct SessionArg {
    /// The session
    #[arg(default_value = ".", add = sessions())]
    pub session: String,
}

pub(super) fn sessions() -> ArgValueCandidates {
    ArgValueCandidates::new(|| session_names(true))
}

pub(super) fn unterminated_sessions() -> ArgValueCandidates {
    ArgValueCandidates::new(|| session_names(false))
}

pub(crate) fn projects() -> ArgValueCandidates {
    ArgValueCandidates::new(|| {
        let known: Vec<ProjectInfo> =
            look_up(|client| Ok(client.projects()?.projects), |records| Ok(records.projects()));
        known.iter().map(|project| CompletionCandidate::new(project.id.as_str())).collect()
    })
}

pub(super) fn statuses() -> ArgValueCandidates {
    ArgValueCandidates::new(|| {
        Status::ALL.iter().map(|status| CompletionCandidate::new(status.as_str())).collect()
    })
}

fn session_names(include_terminated: bool) -> Vec<CompletionCandidate> {
    let mut filter = SessionFilter::default();
    filter.include_terminated = include_terminated;
    let query = SessionsQuery { include_terminated, ..SessionsQuery::default() };
    let known: Vec<SessionInfo> = look_up(
        |client| Ok(client.sessions(&query)?.sessions),
        |records| records.sessions(&filter),
    );
    // Bash inserts a candidate as it is, and an agent may have chosen the name.
    let is_one_word = |name: &&str| name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
    let candidates = known.iter().flat_map(|session| {
        let help = one_line(&format!("{}: {}", session.status.label(), session.summary), 60);
        let name = session.display_name.as_deref().filter(is_one_word);
        let names = std::iter::once(session.id.as_str()).chain(name);
        names.map(move |name| CompletionCandidate::new(name).help(Some(help.clone().into())))
    });
    candidates.collect()
}

/// A press of Tab starts no daemon and shows no error.
fn look_up<T>(
    from_daemon: impl FnOnce(&Client) -> Result<Vec<T>>,
    from_disk: impl FnOnce(&Records) -> Result<Vec<T>>,
) -> Vec<T> {
    let client = Paths::from_environment().map(Client::new);
    let found = client.and_then(|client| client.ask_or_read_disk(from_daemon, from_disk));
    found.ok().flatten().unwrap_or_default()
}
