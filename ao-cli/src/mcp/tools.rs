//! The tools. A tool is the type of its arguments, whose doc comments are what the model reads.
//!
//! None takes a permission mode, a command, variables or `force`: with those, one approved tool
//! would let an agent out of its own sandbox.

use ao_core::{Error, ErrorCode, Result, SessionInfo, Span, ports::MergeMethod};
use rmcp::{handler::server::common::schema_for_type, model::ToolAnnotations};
use schemars::JsonSchema;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{
    api::{
        AgentsQuery, KillTerms, Merge, RestoreTerms, SendMessage, SessionsQuery, Spawn, WaitQuery,
    },
    client::Client,
    environment,
    places::here,
};

/// The most bytes of a screen or a diff that go into a model's context.
const LONGEST_TEXT: usize = 60_000;
const USUAL_LINES: usize = 100;
/// Under the minute after which many agents give up on a tool.
const USUAL_WAIT: Span = Span::seconds(50);

#[derive(Debug)]
pub(super) struct Entry {
    pub listing: rmcp::model::Tool,
    pub call: fn(Value, &Client) -> Result<String>,
}

/// What a tool may do, from which agents decide whether to ask the person first.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Effect {
    Reads,
    Adds,
    Ends,
}

trait Tool: DeserializeOwned + JsonSchema + 'static {
    fn run(self, client: &Client) -> Result<String>;
}

pub(super) fn all() -> Vec<Entry> {
    vec![
        entry::<ListSessions>("list_sessions", Effect::Reads),
        entry::<GetSession>("get_session", Effect::Reads),
        entry::<ReadOutput>("read_output", Effect::Reads),
        entry::<ReadDiff>("read_diff", Effect::Reads),
        entry::<WaitForSession>("wait_for_session", Effect::Reads),
        entry::<ListAgents>("list_agents", Effect::Reads),
        entry::<SpawnWorker>("spawn_worker", Effect::Adds),
        entry::<SendToSession>("send_message", Effect::Adds),
        entry::<PinSession>("pin_session", Effect::Adds),
        entry::<ClaimPr>("claim_pr", Effect::Adds),
        entry::<RestoreSession>("restore_session", Effect::Adds),
        entry::<KillSession>("kill_session", Effect::Ends),
        entry::<MergeSession>("merge_session", Effect::Ends),
    ]
}

fn entry<T: Tool>(name: &'static str, effect: Effect) -> Entry {
    let mut schema = (*schema_for_type::<T>()).clone();
    let description = schema.remove("description");
    let description = description.as_ref().and_then(Value::as_str).unwrap_or_default();
    schema.remove("title");
    schema.entry("properties").or_insert_with(|| json!({}));
    let hints = ToolAnnotations::new()
        .read_only(effect == Effect::Reads)
        .destructive(effect == Effect::Ends);
    Entry {
        listing: rmcp::model::Tool::new(name, description.replace('\n', " "), schema)
            .annotate(hints),
        call: |arguments, client| {
            let tool: T = serde_json::from_value(arguments).map_err(|error| {
                Error::new(ErrorCode::InvalidInput, format!("the arguments do not fit: {error}"))
                    .hint("compare them with the tool's input schema")
            })?;
            client.start_daemon()?;
            tool.run(client)
        },
    }
}

/// Lists the sessions, with those that need a person first.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ListSessions {
    /// Only this project's. The default is your own project, if you are a session.
    project: Option<String>,
    #[serde(default)]
    include_terminated: bool,
}

impl Tool for ListSessions {
    fn run(self, client: &Client) -> Result<String> {
        let project = self.project.or_else(|| Some(own_session(client)?.project_id.to_string()));
        let query = SessionsQuery {
            project,
            include_terminated: self.include_terminated,
            ..Default::default()
        };
        Ok(client.sessions(&query)?.sessions.iter().map(in_brief).collect::<Value>().to_string())
    }
}

/// Gives all that is known of one session, including who last changed its state and why.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct GetSession {
    session: String,
}

impl Tool for GetSession {
    fn run(self, client: &Client) -> Result<String> {
        Ok(json!(client.session(&self.session)?.session).to_string())
    }
}

/// Reads the end of a session's terminal, where a finished worker's report is. Works after it has ended too.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ReadOutput {
    session: String,
    /// How many lines. The default is 100.
    lines: Option<usize>,
}

impl Tool for ReadOutput {
    fn run(self, client: &Client) -> Result<String> {
        let text = client.output(&self.session, self.lines.or(Some(USUAL_LINES)))?.output;
        Ok(match text.ceil_char_boundary(text.len().saturating_sub(LONGEST_TEXT)) {
            0 => text,
            start => format!("[{start} earlier bytes are left out]\n{}", &text[start..]),
        })
    }
}

/// Reads all of a session's work, committed or not, as a diff against its base.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ReadDiff {
    session: String,
}

impl Tool for ReadDiff {
    fn run(self, client: &Client) -> Result<String> {
        let reply = client.diff(&self.session)?;
        let problem =
            reply.problem.map(|problem| format!("[uncommitted work may be missing: {problem}]\n"));
        let diff = problem.unwrap_or_default() + &reply.diff;
        Ok(match diff.split_at(diff.floor_char_boundary(LONGEST_TEXT)) {
            ("", _) => "It has changed nothing.".to_owned(),
            (_, "") => diff,
            (start, rest) => {
                format!(
                    "{start}\n[{} more bytes are left out; read its branch with git]",
                    rest.len()
                )
            }
        })
    }
}

/// Waits until a session is idle, needs input or has ended. An orchestrator need not: it is sent a message.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct WaitForSession {
    session: String,
    /// The default is 50.
    timeout_seconds: Option<u32>,
}

impl Tool for WaitForSession {
    fn run(self, client: &Client) -> Result<String> {
        let timeout = self.timeout_seconds.map_or(USUAL_WAIT, |limit| Span::seconds(limit.into()));
        let query = WaitQuery { timeout: Some(timeout), ..WaitQuery::default() };
        Ok(in_brief(&client.wait(&self.session, &query)?.session).to_string())
    }
}

/// Lists the installed agents that a worker can be.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ListAgents {}

impl Tool for ListAgents {
    fn run(self, client: &Client) -> Result<String> {
        let project = own_session(client).map(|own| own.project_id.to_string());
        let agents =
            client.agents(&AgentsQuery { project, path: std::env::var("PATH").ok() })?.agents;
        let installed = agents.iter().filter(|agent| agent.path.is_some());
        let listed =
            installed.map(|agent| json!({"name": agent.name, "isDefault": agent.is_default}));
        Ok(listed.collect::<Value>().to_string())
    }
}

/// Starts a worker in a worktree and on a branch of its own, and returns once it is up.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct SpawnWorker {
    /// The whole task. The worker knows nothing else.
    prompt: String,
    /// A short name for it.
    name: Option<String>,
    /// One of list_agents.
    agent: Option<String>,
    model: Option<String>,
    /// The branch or commit to start from. An orchestrator's default is its own base.
    base: Option<String>,
    /// The number of an issue that the task is about.
    issue: Option<u64>,
}

impl Tool for SpawnWorker {
    fn run(self, client: &Client) -> Result<String> {
        let mut spawn = Spawn {
            prompt: Some(self.prompt),
            display_name: self.name,
            harness: self.agent,
            model: self.model,
            base: self.base,
            issue: self.issue,
            ..Spawn::default()
        };
        match own_session(client) {
            // The daemon takes the environment and the base from that session.
            Some(own) => spawn.project_id = Some(own.project_id.to_string()),
            None => {
                spawn.path = Some(here()?);
                spawn.environment = Some(environment::for_agent());
            }
        }
        let mut reply = in_brief(&client.spawn(&spawn)?.session);
        let warnings = environment::warnings();
        if spawn.environment.is_some() && !warnings.is_empty() {
            reply["warnings"] = warnings.into();
        }
        Ok(reply.to_string())
    }
}

/// Gives a session's agent a message. It is queued while the agent shows a dialog, which it cannot answer.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct SendToSession {
    session: String,
    message: String,
    /// Hold it until the agent's turn is over.
    #[serde(default)]
    when_idle: bool,
}

impl Tool for SendToSession {
    fn run(self, client: &Client) -> Result<String> {
        let Self { session, message, when_idle } = self;
        let message = SendMessage { message, when_idle, ..SendMessage::default() };
        Ok(json!(client.send(&session, &message)?.receipt).to_string())
    }
}

/// Protects a session from being ended. Only a person can take the pin off.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct PinSession {
    session: String,
}

impl Tool for PinSession {
    fn run(self, client: &Client) -> Result<String> {
        Ok(in_brief(&client.pin(&self.session)?.session).to_string())
    }
}

/// Ties a pull request to a session, which then hears of its checks and reviews.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ClaimPr {
    session: String,
    /// Its number or URL.
    pr: String,
}

impl Tool for ClaimPr {
    fn run(self, client: &Client) -> Result<String> {
        Ok(in_brief(&client.claim_pr(&self.session, &self.pr)?.session).to_string())
    }
}

/// Brings back a session that has ended, with its work and its conversation.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct RestoreSession {
    session: String,
    /// Begin a new conversation, with the first prompt.
    #[serde(default)]
    fresh: bool,
}

impl Tool for RestoreSession {
    fn run(self, client: &Client) -> Result<String> {
        let terms = RestoreTerms { fresh: self.fresh, ..RestoreTerms::default() };
        Ok(in_brief(&client.restore(&self.session, &terms)?.session).to_string())
    }
}

/// Ends a session and removes its worktree. Its work is saved, and it can be restored.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct KillSession {
    session: String,
    /// Why, for the record.
    reason: String,
}

impl Tool for KillSession {
    fn run(self, client: &Client) -> Result<String> {
        let terms = KillTerms { reason: Some(self.reason), ..KillTerms::default() };
        Ok(in_brief(&client.kill(&self.session, &terms)?.session).to_string())
    }
}

/// Lands a worker's commits in its base, which ends the worker. Refused unless the person's settings allow it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct MergeSession {
    session: String,
    /// merge, squash or rebase.
    #[serde(default)]
    #[schemars(with = "String")]
    method: MergeMethod,
}

impl Tool for MergeSession {
    fn run(self, client: &Client) -> Result<String> {
        let landed = client.merge(&self.session, &Merge { method: self.method, reason: None })?;
        Ok(json!({"target": landed.target, "commit": landed.commit}).to_string())
    }
}

/// The session that this process belongs to. It gives defaults only: the guard does not go by it.
fn own_session(client: &Client) -> Option<SessionInfo> {
    Some(client.session(&std::env::var("AO_SESSION_ID").ok()?).ok()?.session)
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
        "problem": session.problem,
        "warnings": session.warnings,
        "isPinned": session.is_pinned,
        "branch": session.branch,
        "spawnedBy": session.spawned_by,
        "conversation": session.opening,
        "prs": session.prs.iter().map(|pull| &pull.url).collect::<Vec<_>>(),
    });
    if let Value::Object(fields) = &mut brief {
        fields.retain(|_, value| !value.is_null() && *value != json!([]));
    }
    brief
}
