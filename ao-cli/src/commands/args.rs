//! The command line: its tree of commands, and what runs for each.

use ao_core::{Error, ErrorCode, Kind, Result};
use ao_runtime_tmux::Subreaper;
use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use clap_complete::CompleteEnv;

use super::completion::SessionArg;
use super::context::Context;
use super::list::Orchestrators;
use super::top::Top;
use super::{
    adopt, attach_exec, board, bridge, completion, doctor, done, help, host, inbox, kill, landing,
    list, mcp, output, pin_rename, project, pulls, restore, review, send, settings, sleep_switch,
    spawn, start_stop, status, transcript, usage, wait, why_log,
};
use crate::client::Client;
use crate::format::{Console, Outcome};
use crate::server;
use crate::system::paths::Paths;
use crate::views::top;

const AFTER_HELP: &str = "\
A session is named by its id (app-1), its name, or project:name. Inside a worktree, `.` is that session.

Exit status: 0 done, 1 failed, 2 usage, 3 refused by the guard, 124 timed out.";

/// Carry a backlog to landed code with coding agents, each in its own worktree
#[derive(Debug, Parser)]
#[command(name = "ao", version, after_help = AFTER_HELP, max_term_width = 100)]
pub(crate) struct Cli {
    /// Print the result, or the error, as JSON on standard output
    #[arg(long, global = true, display_order = 100)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Watch and steer every session here, as `ao` alone does
    Top(Top),
    /// Start agents in new worktrees, for one task or a backlog
    Spawn(Box<spawn::Spawn>),
    /// Take over a worktree that you have made, with its conversation
    Adopt(adopt::Adopt),
    /// Show what needs you, and what happened while you were away
    Inbox(inbox::Inbox),
    /// Say, inside a session, that its work is finished and committed
    Done(done::Done),
    /// Send a message to an agent
    Send(send::Send),
    /// Print what an agent has printed, also after its end
    Output(output::Output),
    /// Show an agent's terminal; Ctrl-q leaves it running
    Attach(attach_exec::Attach),
    /// Run a shell or a command in a session's worktree
    Exec(attach_exec::Exec),
    /// Open a session's worktree in $VISUAL or $EDITOR
    Open(SessionArg),
    /// Print the path of a session's worktree
    Path(attach_exec::Path),
    /// Show a session's task, and its agent's conversation
    Transcript(SessionArg),
    /// Show all of a session's work against its base
    Diff(review::Diff),
    /// Keep a comment on a line, for the next review
    Comment(review::Comment),
    /// Send the comments to the agent, and note the work as reviewed
    Review(review::Review),
    /// Show attempts side by side: changes, checks, times and reports
    Compare(review::Compare),
    /// Land work through its pull request, or check it and land it here
    Merge(landing::Merge),
    /// Run the checks on the base with a session's work merged in
    Check(landing::Check),
    /// Show what is being checked, what waits, and the latest results
    Queue(landing::Queue),
    /// Push a session's branch, and open its pull request
    Pr(pulls::Pr),
    /// Wait until sessions have finished, or reach a state or status
    Wait(wait::Wait),
    /// Add up the tokens that agents have used, and their cost
    Usage(usage::Usage),
    /// Say who ended a session, why, and how to get its work back
    Why(SessionArg),
    /// Print every change with its cause
    Log(why_log::Log),
    #[command(flatten)]
    Short(SharedCommand),
    /// Show, start, sleep, switch, rename and purge sessions
    #[command(subcommand)]
    Session(SessionCommand),
    /// Add, approve and remove projects
    #[command(subcommand)]
    Project(project::Command),
    /// Add, list and remove other machines for sessions to run on
    #[command(subcommand)]
    Host(host::Command),
    /// Propose settings for this repo, and write those that you confirm
    Init(settings::Init),
    /// Show each setting in force, and where it comes from
    Config(settings::Config),
    /// List agents
    #[command(subcommand)]
    Agent(list::AgentCommand),
    /// List orchestrators
    #[command(subcommand)]
    Orchestrator(Orchestrators),
    /// Open the board: the whole fleet, live, in your browser
    Board(board::Board),
    /// Serve the session commands as MCP tools
    Mcp,
    /// Start the daemon, and restore every stopped session
    Start(start_stop::Start),
    /// Suspend every session, and stop the daemon; worktrees stay
    Stop(start_stop::Stop),
    /// Replace the daemon with this program; agents keep running
    Restart,
    /// Show how the daemon and the projects stand; it starts nothing
    Status,
    /// Check the tools, the store and the disk, and say what to mend
    Doctor(doctor::Doctor),
    /// Run the daemon in the foreground, for systemd or launchd
    Daemon {
        /// Report the start on standard error, to the command that made it
        #[arg(long, hide = true)]
        detached: bool,
    },
    /// Serve a daemon that is elsewhere, on standard input and output
    #[command(hide = true)]
    Bridge(bridge::Bridge),
    /// Print a shell's script for completing commands and sessions
    Completion(completion::Completion),
    /// Print this program's release
    Version,
}

/// The session commands that work without the word `session` too.
#[derive(Debug, Subcommand)]
enum SharedCommand {
    /// List the sessions of every project, first those that need you
    #[command(alias = "list")]
    Ls(list::Ls),
    /// End sessions, save their work, and remove their worktrees
    Kill(kill::Kill),
    /// Bring sessions back, with their work and their conversations
    Restore(restore::Restore),
    /// End sessions whose agents have exited, and finish stuck teardowns
    Cleanup(kill::Cleanup),
    /// Protect a session from everything but --force
    Pin(pin_rename::Pin),
    /// Take a session's pin away
    Unpin(pin_rename::Pin),
}

#[derive(Debug, Subcommand)]
enum SessionCommand {
    /// Show one session
    Get(SessionArg),
    /// Start a session that waits, without what it waits for
    Start(SessionArg),
    #[command(flatten)]
    SharedCommand(SharedCommand),
    /// End an idle agent's processes, until a message or an attach wakes it
    Sleep(sleep_switch::Sleep),
    /// Carry on in the same worktree with another agent or model
    Switch(sleep_switch::Switch),
    /// Give a session a name to use in place of its id
    Rename(pin_rename::Rename),
    /// Forget terminated sessions, and delete their saved work for good
    Purge(kill::Purge),
    /// Tie a pull request to a session
    ClaimPr(pulls::ClaimPr),
}

/// Reads the arguments and runs the command. The console is for reporting its failure.
pub(crate) fn run(subreaper: Subreaper) -> (Console, Result<Outcome>) {
    // If a shell is asking for completions, this gives them and exits.
    CompleteEnv::with_factory(Cli::command).var(completion::VARIABLE).complete();
    let matches = help::grouped(Cli::command()).try_get_matches();
    let (console, cli) = match matches.and_then(|mut it| Cli::from_arg_matches_mut(&mut it)) {
        Ok(cli) => (Console::new(cli.json), cli),
        Err(_) if std::env::args_os().len() == 1 && top::has_a_terminal() => {
            (Console::new(false), Cli { json: false, command: Command::Top(Top::default()) })
        }
        Err(error) => {
            let mut ours = std::env::args_os().take_while(|word| word != "--");
            let console = Console::new(ours.any(|word| word == "--json"));
            let outcome = explain_usage(&console, &with_tip(error));
            return (console, Ok(outcome));
        }
    };
    let result = Paths::from_environment()
        .inspect(offer_ssh_agent)
        .and_then(|paths| cli.command.run(&Context::new(&console, Client::new(paths)), subreaper));
    (console, result)
}

/// Any command from a new login gives its ssh agent to the sessions that have lost theirs.
fn offer_ssh_agent(paths: &Paths) {
    let is_in_session = std::env::var_os(ao_core::ports::Marker::VARIABLE).is_some();
    if let Some(socket) = std::env::var_os("SSH_AUTH_SOCK").filter(|_| !is_in_session) {
        ao_actors::renew_ssh_agents(&paths.home, socket);
    }
}

impl Command {
    fn run(self, context: &Context, subreaper: Subreaper) -> Result<Outcome> {
        match self {
            Self::Start(_) | Self::Stop(_) | Self::Restart | Self::Status | Self::Daemon { .. }
                if context.client.paths.is_bridged() =>
            {
                let message = "a session in a sandbox or on a host may not manage its daemon";
                Err(Error::new(ErrorCode::NotPermitted, message)
                    .hint("ask a person to do it, from outside the session"))
            }
            Self::Top(top) => top.run(context),
            Self::Spawn(spawn) => spawn.run(context),
            Self::Send(send) => send.run(context),
            Self::Output(output) => output.run(context),
            Self::Attach(attach) => attach.run(context),
            Self::Exec(exec) => exec.run(context),
            Self::Path(path) => path.run(context),
            Self::Transcript(it) => transcript::transcript(context, &it.session),
            Self::Adopt(adopt) => adopt.run(context),
            Self::Open(it) => attach_exec::open(context, &it.session),
            Self::Init(init) => init.run(context),
            Self::Config(config) => config.run(context),
            Self::Inbox(inbox) => inbox.run(context),
            Self::Done(done) => done.run(context),
            Self::Diff(diff) => diff.run(context),
            Self::Comment(comment) => comment.run(context),
            Self::Review(review) => review.run(context),
            Self::Compare(compare) => compare.run(context),
            Self::Session(SessionCommand::Start(it)) => spawn::start(context, &it.session),
            Self::Merge(merge) => merge.run(context),
            Self::Check(check) => check.run(context),
            Self::Queue(queue) => queue.run(context),
            Self::Pr(pr) => pr.run(context),
            Self::Wait(wait) => wait.run(context),
            Self::Usage(usage) => usage.run(context),
            Self::Session(SessionCommand::Sleep(sleep)) => sleep.run(context),
            Self::Session(SessionCommand::Switch(switch)) => switch.run(context),
            Self::Why(it) => why_log::why(context, &it.session),
            Self::Log(log) => log.run(context),
            Self::Short(command) | Self::Session(SessionCommand::SharedCommand(command)) => {
                command.run(context)
            }
            Self::Session(SessionCommand::Get(it)) => list::get(context, &it.session),
            Self::Session(SessionCommand::Rename(rename)) => rename.run(context),
            Self::Session(SessionCommand::Purge(purge)) => purge.run(context),
            Self::Session(SessionCommand::ClaimPr(claim)) => claim.run(context),
            Self::Project(command) => command.run(context),
            Self::Host(command) => command.run(context),
            Self::Bridge(bridge) => bridge.run(subreaper),
            Self::Agent(command) => command.run(context),
            Self::Orchestrator(Orchestrators::Ls(ls)) => ls.run(context, Some(Kind::Orchestrator)),
            Self::Board(board) => board.run(context),
            Self::Mcp => mcp::serve(context.client.clone()).map(|()| Outcome::Done),
            Self::Start(start) => start.run(context),
            Self::Stop(stop) => stop.run(context),
            Self::Restart => start_stop::restart(context),
            Self::Status => status::status(context),
            Self::Doctor(doctor) => doctor.run(context),
            Self::Daemon { detached } => {
                let run = if detached { server::run_detached } else { server::run_in_foreground };
                run(&context.client.paths, subreaper).map(|()| Outcome::Done)
            }
            Self::Completion(completion) => completion.run(context),
            Self::Version => status::version(context),
        }
    }
}

impl SharedCommand {
    fn run(self, context: &Context) -> Result<Outcome> {
        match self {
            Self::Ls(ls) => ls.run(context, None),
            Self::Kill(kill) => kill.run(context),
            Self::Restore(restore) => restore.run(context),
            Self::Cleanup(cleanup) => cleanup.run(context),
            Self::Pin(pin) => pin.run(context, "pinning", Client::pin),
            Self::Unpin(unpin) => unpin.run(context, "unpinning", Client::unpin),
        }
    }
}

/// Adds what clap cannot guess: for `ao purge` it would suggest `ao merge`.
fn with_tip(mut error: clap::Error) -> clap::Error {
    let said = |kind| error.get(kind).map(ToString::to_string).unwrap_or_default();
    let (word, usage) = (said(ContextKind::InvalidSubcommand), said(ContextKind::Usage));
    let command = match word.as_str() {
        "new" | "create" if usage.contains("ao project") => Some("ao project add".to_owned()),
        _ if usage.contains("ao project") || usage.contains("ao host") => None,
        "rm" | "remove" | "delete" => Some("ao kill".to_owned()),
        "new" | "run" | "create" => Some("ao spawn".to_owned()),
        word if SessionCommand::has_subcommand(word) && !Command::has_subcommand(word) => {
            Some(format!("ao session {word}"))
        }
        _ => None,
    };
    if let Some(command) = command {
        error.insert(ContextKind::SuggestedSubcommand, ContextValue::String(command));
    } else if error.kind() == ErrorKind::UnknownArgument
        && !said(ContextKind::InvalidArg).starts_with('-')
    {
        let tips = [
            ("ao exec", "put `--` before the command"),
            ("ao spawn", "put the prompt in quotes, or `--` before a command"),
            ("ao send", "put the message in quotes"),
            ("ao done", "put the report in quotes"),
            ("ao comment", "put the comment in quotes"),
            ("ao review", "put the text in quotes"),
        ];
        if let Some((_, tip)) = tips.iter().find(|(command, _)| usage.contains(command)) {
            error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
        }
    }
    error
}

/// clap calls `--help` and `--version` errors too.
fn explain_usage(console: &Console, error: &clap::Error) -> Outcome {
    if !error.use_stderr() {
        error.print().ok();
        return Outcome::Done;
    }
    if console.is_json() {
        let words = error.render().to_string();
        let (message, rest) = words.split_once("\n\n").unwrap_or((&words, ""));
        let message = message.strip_prefix("error: ").unwrap_or("a command is missing");
        let message = ao_core::text::one_line(message, 500);
        let usage = Error::new(ErrorCode::InvalidInput, message).detail(rest.trim());
        console.fail(&usage.hint("add --help to see what the command takes"));
    } else {
        error.print().ok();
    }
    Outcome::Usage
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_definition_is_consistent() {
        Cli::command().debug_assert();
    }

    #[test]
    fn the_help_has_one_short_line_for_each_command() {
        let text = help::grouped(Cli::command()).render_help().to_string();
        for command in Cli::command().get_subcommands().filter(|it| !it.is_hide_set()) {
            let start = format!("  {} ", command.get_name());
            let lines: Vec<_> = text.lines().filter(|line| line.starts_with(&start)).collect();
            assert!(matches!(lines[..], [line] if line.len() <= 80), "{start}has {lines:?}");
        }
    }
}
