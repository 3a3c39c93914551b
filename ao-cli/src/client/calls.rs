//! One method of [`Client`] for each route. A session's `name` is its id, its name or `project:name`.

use std::path::Path;
use std::time::Duration;

use ao_actors::{Config, Diagnosis, MergeTicket};
use ao_core::settings::Proposal;
use ao_core::{Plan, Queue, Result, SessionId, Transcript, UsageReport};
use serde_json::json;

use super::events::EventStream;
use super::handle::Client;
use super::http;
use crate::api::*;

/// Each line is a method's signature, and the request that it makes.
macro_rules! calls {
    ($($name:ident($($arg:ident: $type:ty),*) -> $reply:ty = $how:ident($($part:expr),*);)*) => {
        impl Client {
            $(pub(crate) fn $name(&self, $($arg: $type),*) -> Result<$reply> { self.$how($($part),*) })*
        }
    };
}

calls! {
    identity() -> Identity = get("/healthz", ());
    overview() -> Overview = get("/api/v1/overview", ());
    disk() -> Disk = get("/api/v1/disk", DiskQuery { largest: Some(0) });
    doctor() -> Diagnosis = get_slow("/api/v1/doctor");
    accept_damage() -> Acknowledged = post("/api/v1/doctor/accept-damage", json!({}));
    shut_down(reason: &str) -> ShuttingDown = post("/api/v1/shutdown", json!({ "reason": reason }));
    open_board() -> Board = post("/api/v1/board", ());
    close_board() -> Acknowledged = call("DELETE", "/api/v1/board", ());
    agents(query: &AgentsQuery) -> Agents = get("/api/v1/agents", query);
    log(query: &LogQuery) -> Log = get("/api/v1/log", query);
    events(query: &LogQuery) -> EventStream = stream("/api/v1/events", query);
    locate(path: &Path) -> Location = get("/api/v1/locate", LocateQuery { path: path.into() });

    config(query: &ConfigQuery) -> Config = get("/api/v1/config", query);
    propose(path: &Path) -> Proposal = get("/api/v1/init", LocateQuery { path: path.into() });
    init(init: &Init) -> OneProject = post("/api/v1/init", init);
    projects() -> Projects = get("/api/v1/projects", ());
    project(id: &str) -> OneProject = get(&project(id, ""), ());
    add_project(new: &AddProject) -> OneProject = post("/api/v1/projects", new);
    remove_project(id: &str) -> OneProject = call("DELETE", &project(id, ""), json!({}));
    unapproved(id: &str) -> Approval = get(&project(id, "/trust"), ());
    trust(id: &str, digest: Option<String>) -> Approval = post(&project(id, "/trust"), Trust { digest });
    reset_breaker(id: &str) -> OneProject = post(&project(id, "/reset-breaker"), json!({}));

    hosts() -> Hosts = get_slow("/api/v1/hosts");
    add_host(new: &AddHost) -> OneHost = post("/api/v1/hosts", new);
    remove_host(name: &str, terms: &RemoveHost) -> OneHost = call("DELETE", &format!("/api/v1/hosts/{}", escaped(name)), terms);
    sessions(query: &SessionsQuery) -> Sessions = get("/api/v1/sessions", query);
    session(name: &str) -> OneSession = get(&session(name, ""), ());
    started(id: &SessionId) -> OneSession = get_slow(&session(id.as_str(), "/started"));
    why(name: &str) -> Why = get(&session(name, "/why"), ());
    output(name: &str, lines: Option<usize>) -> Output = get(&session(name, "/output"), OutputQuery { lines });
    screen(name: &str) -> Terminal = get(&session(name, "/screen"), ());
    transcript(name: &str) -> Transcript = get(&session(name, "/transcript"), ());
    workplace(name: &str) -> Workplace = get_slow(&session(name, "/workplace"));

    spawn(spawn: &Spawn) -> OneSession = post("/api/v1/sessions", spawn);
    kill(name: &str, terms: &KillTerms) -> Ordered = post(&session(name, "/kill"), terms);
    restore(name: &str, terms: &RestoreTerms) -> Ordered = post(&session(name, "/restore"), terms);
    purge(name: &str, terms: &KillTerms) -> Ordered = post(&session(name, "/purge"), terms);
    pin(name: &str) -> Ordered = post(&session(name, "/pin"), json!({}));
    unpin(name: &str) -> Ordered = call("DELETE", &session(name, "/pin"), json!({}));
    rename(name: &str, new: &Rename) -> OneSession = call("PATCH", &session(name, ""), new);
    send(name: &str, message: &SendMessage) -> Sent = post(&session(name, "/send"), message);
    claim_pr(name: &str, pr: &str) -> OneSession = post(&session(name, "/pr/claim"), ClaimPr { pr: pr.into() });
    plan(bulk: &Bulk) -> Plan = post("/api/v1/bulk", Bulk { dry_run: true, ..bulk.clone() });

    spawn_all(all: &SpawnAll) -> SpawnedAll = post("/api/v1/backlog", all);
    start(name: &str) -> OneSession = post(&session(name, "/start"), json!({}));
    done(name: &str, done: &Done) -> OneSession = post(&session(name, "/done"), done);
    comment(name: &str, comment: &Comment) -> OneSession = post(&session(name, "/comments"), comment);
    review(name: &str, review: &Review) -> Reviewed = post(&session(name, "/review"), review);
    inbox(query: &InboxQuery) -> Inbox = get("/api/v1/inbox", query);
    clear_inbox() -> Acknowledged = call("DELETE", "/api/v1/inbox", json!({}));
    compare(query: &CompareQuery) -> Compared = get("/api/v1/compare", query);
    wait_for_any(wait: &WaitForAny) -> OneSession = post("/api/v1/wait", wait);
    send_all(message: &SendAll) -> SentAll = post("/api/v1/send", message);
    press_keys(name: &str, keys: &Keys) -> Acknowledged = post(&session(name, "/keys"), keys);

    usage(query: &UsageQuery) -> UsageReport = get("/api/v1/usage", query);
    sleep(name: &str, terms: &KillTerms) -> Ordered = post(&session(name, "/sleep"), terms);
    switch(name: &str, terms: &SwitchTerms) -> Ordered = post(&session(name, "/switch"), terms);

    queue(project: Option<String>) -> Queue = get("/api/v1/queue", QueueQuery { project });
    enqueue(orders: &Enqueue) -> Enqueued = post("/api/v1/queue", orders);
    merge(name: &str, merge: &Merge) -> Landed = post(&session(name, "/merge"), merge);
    wait_for_merge(id: &SessionId, ticket: &MergeTicket) -> Landed = post(&session(id.as_str(), "/merge/wait"), ticket);
    cancel_landing(name: &str) -> Ordered = call("DELETE", &session(name, "/merge"), json!({}));
    check(name: &str, check: &Check) -> Passed = post(&session(name, "/check"), check);
    check_log(name: &str) -> Output = get(&session(name, "/check-log"), ());
    open_pr(name: &str, terms: &OpenPr) -> PrPushed = post(&session(name, "/pr"), terms);
}

impl Client {
    /// Carries out the order for the sessions of its `plan`, and no others.
    pub(crate) fn carry_out(&self, bulk: &Bulk, plan: &Plan) -> Result<Plan> {
        let confirmed = Some(plan.sessions.iter().map(|session| session.id.clone()).collect());
        self.post("/api/v1/bulk", Bulk { confirmed, ..bulk.clone() })
    }

    pub(crate) fn diff(&self, name: &str, query: &DiffQuery) -> Result<Diff> {
        self.with_timeout(None).get(&session(name, "/diff"), query)
    }

    pub(crate) fn wait(&self, name: &str, query: &WaitQuery) -> Result<OneSession> {
        // The daemon enforces the timeout. This one is for a daemon that is frozen.
        let timeout = query.timeout.map(|timeout| timeout.0 + Duration::from_secs(5));
        self.with_timeout(timeout).get(&session(name, "/wait"), query)
    }

    /// This is not worth a long wait, so it has the time limit of a read.
    pub(crate) fn mark_seen(&self, name: &str) -> Result<Acknowledged> {
        let (route, timeout) = (session(name, "/seen"), self.read_timeout);
        http::request(&self.paths, ("POST", &route), String::new(), timeout)?.json(timeout)
    }
}

fn session(name: &str, rest: &str) -> String {
    format!("/api/v1/sessions/{}{rest}", escaped(name))
}

fn project(id: &str, rest: &str) -> String {
    format!("/api/v1/projects/{}{rest}", escaped(id))
}

/// Every byte is escaped, so that a session named `cleanup` is not taken for that route.
fn escaped(name: &str) -> String {
    name.bytes().map(|byte| format!("%{byte:02X}")).collect()
}
