//! `send`: typing a message into an agent.

use std::thread;

use ao_core::{Error, ErrorCode, LONGEST_MESSAGE, Result, Span, Status};
use clap::{ArgGroup, Args};

use super::context::Context;
use super::{completion, value_parsers};
use crate::api::{KillTerms, OneSession, SendAll, SendMessage, WaitQuery};
use crate::format::session::joined;
use crate::format::{Console, Outcome, Text, replies};

#[derive(Debug, Args)]
#[command(
    group = ArgGroup::new("to").args(["session", "session_flag"]),
    group = ArgGroup::new("what").args(["text", "message"]),
    // With --all, the first argument is the text.
    group = ArgGroup::new("for_all").args(["session", "message"]).multiple(true),
    override_usage = "ao send [OPTIONS] <SESSION> <TEXT>\n       ao send --all [OPTIONS] <TEXT>",
)]
pub(crate) struct Send {
    /// The session
    #[arg(required_unless_present_any = ["session_flag", "all"], add = completion::unterminated_sessions())]
    session: Option<String>,
    /// The message, or - to read it from standard input
    #[arg(required_unless_present_any = ["message", "anyway", "all"])]
    text: Option<String>,
    /// The session, as a flag
    #[arg(long = "session", value_name = "SESSION", add = completion::unterminated_sessions())]
    session_flag: Option<String>,
    /// The message, as a flag
    #[arg(long, short, value_name = "TEXT", allow_hyphen_values = true)]
    message: Option<String>,
    /// To every agent that is starting or running
    #[arg(long, requires = "for_all", conflicts_with_all = ["text", "session_flag", "raw", "anyway", "wait"])]
    all: bool,
    /// With --all: only this project's
    #[arg(long, short, requires = "all", add = completion::projects())]
    project: Option<String>,
    /// Type it as it is, so that the agent may read it as a command (/clear) or as keys
    #[arg(long)]
    raw: bool,
    /// With --raw, which could end the agent: also if the session is pinned
    #[arg(long, requires = "raw")]
    force: bool,
    /// With --raw: also if it is an orchestrator
    #[arg(long, requires = "raw")]
    include_orchestrator: bool,
    /// With --raw: do not count Ctrl-C or /exit towards the breaker
    #[arg(long, short, requires = "raw")]
    yes: bool,
    /// Hold it until the agent is idle
    #[arg(long)]
    when_idle: bool,
    /// Type the messages that wait, and TEXT if given, although the agent's input box is not found
    #[arg(long)]
    anyway: bool,
    /// Return after the turn that the message begins
    #[arg(long)]
    wait: bool,
    /// With --wait: give up after this long, such as 5m
    #[arg(long, value_name = "DURATION", requires = "wait", value_parser = value_parsers::parsed::<Span>)]
    timeout: Option<Span>,
}

impl Send {
    pub(crate) fn run(mut self, context: &Context) -> Result<Outcome> {
        let text = if self.all { self.session.take() } else { self.text };
        if text.is_some() && self.message.is_some() {
            return Err(Error::new(ErrorCode::InvalidInput, "both a session and --all were given")
                .hint("give one of them"));
        }
        let mut message = text.or(self.message).unwrap_or_default();
        if message == "-" {
            message = value_parsers::read_text("-".as_ref(), "the message", LONGEST_MESSAGE)?;
            // The newline that ends a file or an `echo` is not part of what was said.
            if !self.raw && message.ends_with('\n') {
                message.pop();
            }
        }
        let Self {
            raw, force, include_orchestrator, yes, when_idle, anyway, wait, timeout, ..
        } = self;
        if self.all {
            let project_id = context.only_project(self.project.as_deref())?;
            return send_to_all(context, &SendAll { message, project_id, when_idle });
        }
        let session = context.session(&self.session.or(self.session_flag).unwrap_or_default())?;
        let terms = KillTerms { force, include_orchestrator, confirmed: yes, reason: None };
        let message = SendMessage { message, raw, terms, when_idle, anyway, wait, timeout };
        let progress = || format!("waiting for {session}");
        if wait && !context.console.is_json() {
            tell_when_it_needs_input(context, &session);
        }
        let sent =
            context.console.with_progress(progress, || context.client.send(&session, &message))?;
        context.console.print(&sent, |sent| replies::sent(sent, wait));
        Ok(Outcome::of_receipts([&sent.receipt]))
    }
}

fn send_to_all(context: &Context, message: &SendAll) -> Result<Outcome> {
    let all = context.daemon()?.send_all(message)?;
    if all.sent.is_empty() && all.failed.is_empty() {
        return Err(Error::new(ErrorCode::WrongState, "no agent is running")
            .hint("`ao ls` shows the sessions"));
    }
    context
        .console
        .print(&all, |all| joined(all.sent.iter().map(|sent| replies::sent(sent, false)), "\n"));
    all.failed.iter().for_each(|it| context.console.note(Text::default().error(&it.error).clone()));
    Ok(match Outcome::of_all(all.failed.iter().map(|it| &it.error)) {
        Outcome::Done => Outcome::of_receipts(all.sent.iter().map(|sent| &sent.receipt)),
        failed => failed,
    })
}

/// Says once why a wait will not end without a person. The thread ends with the process.
fn tell_when_it_needs_input(context: &Context, session: &str) {
    let (client, session) = (context.client.clone(), session.to_owned());
    thread::spawn(move || {
        let query = WaitQuery { goal: Status::NeedsInput.into(), timeout: None };
        if let Ok(OneSession { session }) = client.wait(&session, &query) {
            let why = session.note.map(|note| format!(": {note}")).unwrap_or_default();
            Console::new(false).note(format!("{} needs input{why}", session.id));
        }
    });
}
