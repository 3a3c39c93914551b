//! The tools. The doc comments of [`Tool`] are what the model reads.
//!
//! No tool takes a permission mode, a command, variables or `force`. With those, one approved tool
//! would let an agent out of its own sandbox.

use ao_core::ports::MergeMethod;
use ao_core::{Error, ErrorCode, Queue, QueueEntry, Result, SessionInfo, Span};
use rmcp::model::{self, JsonObject, ToolAnnotations};
use schemars::{JsonSchema, schema_for};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::api::*;
use crate::client::Client;
use crate::system::environment;
use crate::system::paths::current_dir;

/// The most bytes of a screen or a diff that go into a model's context.
const MAX_TEXT: usize = 60_000;
const DEFAULT_LINES: usize = 100;
/// Under the minute after which many agents give up on a tool.
const DEFAULT_WAIT: Span = Span::seconds(50);

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum Tool {
    /// Lists the sessions, with those that need a person first.
    ListSessions {
        /// Only this project's. The default is your own project, if you are a session.
        project: Option<String>,
        #[serde(default)]
        include_terminated: bool,
    },
    /// Lists what needs attention and what has happened: questions, failures, blocked tasks, and
    /// finished or landed work with its report.
    ListInbox {},
    /// Gives all that is known of one session, including who last changed its state and why.
    GetSession { session: String },
    /// Reads the end of a session's terminal. Works after it has ended too.
    ReadOutput {
        session: String,
        /// How many lines. The default is 100.
        lines: Option<usize>,
    },
    /// Reads all of a session's work, committed or not, as a diff against its base.
    ReadDiff { session: String },
    /// Waits until a session is idle, needs input or has ended, and is an error if its turn failed.
    /// An orchestrator need not: it is sent a message.
    WaitForSession {
        session: String,
        /// The default is 50.
        timeout_seconds: Option<u32>,
    },
    /// Lists the installed agents that a worker can be.
    ListAgents {},
    /// Starts a worker in a worktree and on a branch of its own, and returns once it is up or is known to wait.
    SpawnWorker {
        /// The whole task. The worker knows nothing else.
        prompt: String,
        /// A short name for it.
        name: Option<String>,
        /// One of list_agents.
        agent: Option<String>,
        model: Option<String>,
        /// The branch or commit to start from, or a session to stack on. An orchestrator's default
        /// is its own base.
        base: Option<String>,
        /// The sessions whose work must land before it starts.
        #[serde(default)]
        after: Vec<String>,
        /// Check and land its work once it is done. Refused unless the person's settings allow it.
        #[serde(default)]
        land: bool,
        /// The number of an issue that the task is about.
        issue: Option<u64>,
        /// The host to run on, or `any` for the least loaded. The default is where you run.
        host: Option<String>,
    },
    /// Starts a waiting or blocked worker without the sessions that it waits for.
    StartSession { session: String },
    /// Gives a session's agent a message. It is queued while the agent shows a dialog, which it
    /// cannot answer.
    SendMessage {
        session: String,
        message: String,
        /// Hold it until the agent's turn is over.
        #[serde(default)]
        when_idle: bool,
    },
    /// Protects a session from being ended. Only a person can take the pin off.
    PinSession { session: String },
    /// Ties a pull request to a session, which then hears of its checks and reviews.
    ClaimPr {
        session: String,
        /// Its number or URL.
        pr: String,
    },
    /// Brings back a session that has ended, with its work and its conversation.
    RestoreSession {
        session: String,
        /// Begin a new conversation, with the first prompt.
        #[serde(default)]
        fresh: bool,
    },
    /// Ends a session and removes its worktree. Its work is saved, and it can be restored.
    KillSession {
        session: String,
        /// Why, for the record.
        reason: String,
    },
    /// Runs the project's checks on a session's commits merged into its base, and lands nothing. If
    /// that takes over 50 seconds it goes on, and list_queue has the result.
    CheckSession { session: String },
    /// Lists what is being checked or merged, what waits, and the latest results.
    ListQueue {},
    /// Lands a worker's commits in its base if the project's checks pass, which ends the worker. If
    /// that takes over 50 seconds it goes on, and list_queue has the result. Refused unless the
    /// person's settings allow it.
    MergeSession {
        session: String,
        /// Refuse unless its work is at this commit: the head that you have reviewed.
        head: Option<String>,
        /// merge, squash or rebase.
        #[serde(default)]
        #[schemars(with = "String")]
        method: MergeMethod,
    },
}

/// One entry for each variant of [`Tool`].
pub(super) fn list() -> Vec<model::Tool> {
    let entry = |variant: &Value| {
        let (name, arguments) = variant["properties"].as_object()?.iter().next()?;
        let mut arguments = arguments.as_object()?.clone();
        arguments.entry("properties").or_insert_with(|| json!({}));
        // Agents decide from these hints whether to ask the person first.
        let verb = name.split('_').next()?;
        let hints = ToolAnnotations::new()
            .read_only(matches!(verb, "list" | "get" | "read" | "wait"))
            .destructive(matches!(verb, "kill" | "merge"));
        let description = variant["description"].as_str()?.replace('\n', " ");
        Some(model::Tool::new(name.clone(), description, arguments).annotate(hints))
    };
    let schema = schema_for!(Tool).to_value();
    schema["oneOf"].as_array().into_iter().flatten().filter_map(entry).collect()
}

pub(super) fn call(name: &str, arguments: JsonObject, client: &Client) -> Result<String> {
    let tool = serde_json::from_value(json!({ name: arguments })).map_err(|error| {
        Error::new(ErrorCode::InvalidInput, format!("the arguments do not fit: {error}"))
            .hint("compare them with the tool's input schema")
    })?;
    client.start_daemon()?;
    let reply = run(tool, client)?;
    Ok(reply.as_str().map_or_else(|| reply.to_string(), str::to_owned))
}

fn run(tool: Tool, client: &Client) -> Result<Value> {
    // This gives defaults only. The guard does not go by the variable.
    let own_project = || {
        let own = client.session(&std::env::var("AO_SESSION_ID").ok()?).ok()?;
        Some(own.session.project_id.to_string())
    };
    Ok(match tool {
        Tool::ListSessions { project, include_terminated } => {
            let project = project.or_else(own_project);
            let query = SessionsQuery { project, include_terminated, ..Default::default() };
            client.sessions(&query)?.sessions.iter().map(in_brief).collect()
        }
        Tool::ListInbox {} => {
            json!(client.inbox(&InboxQuery { project: own_project(), all: false })?.items)
        }
        Tool::StartSession { session } => in_brief(&client.start(&session)?.session),
        Tool::GetSession { session } => json!(client.session(&session)?.session),
        Tool::ReadOutput { session, lines } => {
            let text = client.output(&session, lines.or(Some(DEFAULT_LINES)))?.output;
            match text.ceil_char_boundary(text.len().saturating_sub(MAX_TEXT)) {
                0 => text.into(),
                start => format!("[{start} earlier bytes are left out]\n{}", &text[start..]).into(),
            }
        }
        Tool::ReadDiff { session } => {
            start_of(client.diff(&session, &DiffQuery::default())?).into()
        }
        Tool::WaitForSession { session, timeout_seconds } => {
            let timeout = timeout_seconds.map_or(DEFAULT_WAIT, |it| Span::seconds(it.into()));
            let query = WaitQuery { timeout: Some(timeout), ..WaitQuery::default() };
            in_brief(&client.wait(&session, &query)?.session)
        }
        Tool::ListAgents {} => {
            let query = AgentsQuery { project: own_project(), path: std::env::var("PATH").ok() };
            let agents = client.agents(&query)?.agents;
            let installed = agents.iter().filter(|agent| agent.path.is_some());
            installed.map(|it| json!({"name": it.name, "isDefault": it.is_default})).collect()
        }
        Tool::SpawnWorker {
            prompt,
            name: display_name,
            agent: harness,
            model,
            base,
            after,
            land,
            issue,
            host,
        } => {
            let mut spawn = Spawn {
                display_name,
                harness,
                host,
                model,
                base,
                after,
                land,
                issue,
                ..Spawn::default()
            };
            (spawn.prompt, spawn.project_id) = (Some(prompt), own_project());
            // For a session's own spawn, the daemon takes the environment and the base from it.
            if spawn.project_id.is_none() {
                (spawn.path, spawn.environment) =
                    (Some(current_dir()?), Some(environment::for_agent()));
            }
            let mut session = client.spawn(&spawn)?.session;
            session.warnings.extend(spawn.environment.iter().flat_map(|_| environment::warnings()));
            in_brief(&session)
        }
        Tool::SendMessage { session, message, when_idle } => {
            let message = SendMessage { message, when_idle, ..SendMessage::default() };
            json!(client.send(&session, &message)?.receipt)
        }
        Tool::PinSession { session } => in_brief(&client.pin(&session)?.session),
        Tool::ClaimPr { session, pr } => in_brief(&client.claim_pr(&session, &pr)?.session),
        Tool::RestoreSession { session, fresh } => {
            let terms = RestoreTerms { fresh, ..RestoreTerms::default() };
            in_brief(&client.restore(&session, &terms)?.session)
        }
        Tool::KillSession { session, reason } => {
            let terms = KillTerms { reason: Some(reason), ..KillTerms::default() };
            in_brief(&client.kill(&session, &terms)?.session)
        }
        Tool::CheckSession { session } => {
            let passed =
                client.check(&session, &Check { timeout: Some(DEFAULT_WAIT), reason: None })?;
            json!({"passed": true, "head": passed.head})
        }
        Tool::ListQueue {} => {
            let Queue { checking, waiting, results, .. } = client.queue(own_project())?;
            let brief = |entries: Vec<QueueEntry>| -> Value {
                entries
                    .iter()
                    .map(|it| json!({"id": it.session_id, "head": it.head, "message": it.message}))
                    .collect()
            };
            json!({"checking": brief(checking), "waiting": brief(waiting), "results": brief(results)})
        }
        Tool::MergeSession { session, head, method } => {
            let terms = MergeTerms { method, head, ..MergeTerms::default() };
            let landed = client.merge(&session, &Merge { terms, timeout: Some(DEFAULT_WAIT) })?;
            json!({"target": landed.target, "commit": landed.commit})
        }
    })
}

/// As much of a diff as a model's context should hold.
fn start_of(Diff { diff, problem, .. }: Diff) -> String {
    let problem = problem.map(|problem| format!("[uncommitted work may be missing: {problem}]\n"));
    let diff = problem.unwrap_or_default() + &diff;
    match diff.split_at(diff.floor_char_boundary(MAX_TEXT)) {
        ("", _) => "It has changed nothing.".to_owned(),
        (_, "") => diff,
        (start, rest) => {
            format!("{start}\n[{} more bytes are left out; read its branch with git]", rest.len())
        }
    }
}

/// What a model needs to know of a session, since every field costs it context.
fn in_brief(session: &SessionInfo) -> Value {
    let mut brief = json!({
        "id": session.id,
        "name": session.display_name,
        "kind": session.kind,
        "task": session.summary,
        "status": session.status,
        "note": session.note,
        "report": session.report,
        "changes": session.changes.filter(|size| size.files > 0),
        "after": session.after,
        "problem": session.problem,
        "warnings": session.warnings,
        "isPinned": session.is_pinned,
        "branch": session.branch,
        "head": session.head,
        "conflictsWith": session.conflicts_with,
        "spawnedBy": session.spawned_by,
        "conversation": session.opening,
        "prs": session.prs.iter().map(|pull| &pull.url).collect::<Vec<_>>(),
    });
    if let Value::Object(fields) = &mut brief {
        fields.retain(|_, value| !value.is_null() && *value != json!([]));
    }
    brief
}
