//! One method for each route. A `session` is an id, a name or `project:name`.

use std::path::Path;

use ao_actors::Diagnosis;
use ao_core::{Plan, Result, SessionId};

use super::{Client, http};
use crate::api::{
    Acknowledged, AddProject, Agents, AgentsQuery, Approval, Board, Bulk, ClaimPr, Diff, Disk,
    Identity, KillTerms, Landed, LocateQuery, Location, Log, LogQuery, Merge, OneProject,
    OneSession, Order, Ordered, Output, OutputQuery, Overview, Projects, Rename, RestoreTerms,
    SendMessage, Sent, Sessions, SessionsQuery, Spawn, Terminal, Trust, WaitQuery, Why, Workplace,
};

/// Every byte of the name is escaped, so that none reads as part of a route, such as `cleanup`.
fn route(collection: &str, name: &str, rest: &str) -> String {
    let name: String = name.bytes().map(|byte| format!("%{byte:02X}")).collect();
    format!("/api/v1/{collection}/{name}{rest}")
}

fn of_session(name: &str, rest: &str) -> String {
    route("sessions", name, rest)
}

fn of_project(id: &str, rest: &str) -> String {
    route("projects", id, rest)
}

/// The daemon and the fleet.
impl Client {
    pub(crate) fn identity(&self) -> Result<Identity> {
        self.get("/healthz", &())
    }

    pub(crate) fn overview(&self) -> Result<Overview> {
        self.get("/api/v1/overview", &())
    }

    pub(crate) fn disk(&self) -> Result<Disk> {
        self.get("/api/v1/disk", &())
    }

    pub(crate) fn doctor(&self) -> Result<Diagnosis> {
        self.within(None).get("/api/v1/doctor", &())
    }

    pub(crate) fn accept_damage(&self) -> Result<Acknowledged> {
        self.order("POST", "/api/v1/doctor/accept-damage", &Order::default())
    }

    pub(crate) fn open_board(&self) -> Result<Board> {
        self.order("POST", "/api/v1/board", &())
    }

    pub(crate) fn close_board(&self) -> Result<Acknowledged> {
        self.order("DELETE", "/api/v1/board", &())
    }

    pub(crate) fn agents(&self, query: &AgentsQuery) -> Result<Agents> {
        self.get("/api/v1/agents", query)
    }

    pub(crate) fn log(&self, query: &LogQuery) -> Result<Log> {
        self.get("/api/v1/log", query)
    }

    pub(crate) fn locate(&self, path: &Path) -> Result<Location> {
        self.get("/api/v1/locate", &LocateQuery { path: path.to_owned() })
    }

    /// What the order would do.
    pub(crate) fn plan(&self, bulk: &Bulk) -> Result<Plan> {
        self.order("POST", "/api/v1/bulk", &Bulk { dry_run: true, ..bulk.clone() })
    }

    /// Carries out the order for the sessions of its `plan`, and no others.
    pub(crate) fn carry_out(&self, bulk: &Bulk, plan: &Plan) -> Result<Plan> {
        let confirmed = Some(plan.sessions.iter().map(|session| session.id.clone()).collect());
        self.order("POST", "/api/v1/bulk", &Bulk { confirmed, ..bulk.clone() })
    }
}

/// Projects.
impl Client {
    pub(crate) fn projects(&self) -> Result<Projects> {
        self.get("/api/v1/projects", &())
    }

    pub(crate) fn project(&self, id: &str) -> Result<OneProject> {
        self.get(&of_project(id, ""), &())
    }

    pub(crate) fn add_project(&self, new: &AddProject) -> Result<OneProject> {
        self.order("POST", "/api/v1/projects", new)
    }

    pub(crate) fn remove_project(&self, id: &str) -> Result<OneProject> {
        self.order("DELETE", &of_project(id, ""), &Order::default())
    }

    pub(crate) fn unapproved(&self, id: &str) -> Result<Approval> {
        self.get(&of_project(id, "/trust"), &())
    }

    pub(crate) fn trust(&self, id: &str, digest: Option<String>) -> Result<Approval> {
        self.order("POST", &of_project(id, "/trust"), &Trust { digest })
    }

    pub(crate) fn reset_breaker(&self, id: &str) -> Result<OneProject> {
        self.order("POST", &of_project(id, "/reset-breaker"), &Order::default())
    }
}

/// Reading sessions.
impl Client {
    pub(crate) fn sessions(&self, query: &SessionsQuery) -> Result<Sessions> {
        self.get("/api/v1/sessions", query)
    }

    pub(crate) fn session(&self, session: &str) -> Result<OneSession> {
        self.get(&of_session(session, ""), &())
    }

    pub(crate) fn started(&self, session: &SessionId) -> Result<OneSession> {
        self.within(None).get(&of_session(session.as_str(), "/started"), &())
    }

    pub(crate) fn wait(&self, session: &str, query: &WaitQuery) -> Result<OneSession> {
        // The daemon keeps the time, unless it is frozen.
        let limit = query.timeout.map(|timeout| timeout.0 + std::time::Duration::from_secs(5));
        self.within(limit).get(&of_session(session, "/wait"), query)
    }

    pub(crate) fn why(&self, session: &str) -> Result<Why> {
        self.get(&of_session(session, "/why"), &())
    }

    pub(crate) fn output(&self, session: &str, lines: Option<usize>) -> Result<Output> {
        self.get(&of_session(session, "/output"), &OutputQuery { lines })
    }

    pub(crate) fn screen(&self, session: &str) -> Result<Terminal> {
        self.get(&of_session(session, "/screen"), &())
    }

    pub(crate) fn transcript(&self, session: &str) -> Result<ao_core::Transcript> {
        self.get(&of_session(session, "/transcript"), &())
    }

    pub(crate) fn diff(&self, session: &str) -> Result<Diff> {
        self.within(None).get(&of_session(session, "/diff"), &())
    }

    pub(crate) fn workplace(&self, session: &str) -> Result<Workplace> {
        self.get(&of_session(session, "/workplace"), &())
    }
}

/// Orders for one session.
impl Client {
    pub(crate) fn spawn(&self, spawn: &Spawn) -> Result<OneSession> {
        self.order("POST", "/api/v1/sessions", spawn)
    }

    pub(crate) fn kill(&self, session: &str, terms: &KillTerms) -> Result<Ordered> {
        self.order("POST", &of_session(session, "/kill"), terms)
    }

    pub(crate) fn restore(&self, session: &str, terms: &RestoreTerms) -> Result<Ordered> {
        self.order("POST", &of_session(session, "/restore"), terms)
    }

    pub(crate) fn purge(&self, session: &str, terms: &KillTerms) -> Result<Ordered> {
        self.order("POST", &of_session(session, "/purge"), terms)
    }

    pub(crate) fn set_pinned(&self, session: &str, pinned: bool) -> Result<Ordered> {
        let method = if pinned { "POST" } else { "DELETE" };
        self.order(method, &of_session(session, "/pin"), &Order::default())
    }

    pub(crate) fn rename(&self, session: &str, name: &str) -> Result<OneSession> {
        self.order("PATCH", &of_session(session, ""), &Rename { display_name: name.to_owned() })
    }

    pub(crate) fn send(&self, session: &str, message: &SendMessage) -> Result<Sent> {
        self.order("POST", &of_session(session, "/send"), message)
    }

    /// This is not worth a long wait, and so has the limit of a read.
    pub(crate) fn mark_seen(&self, session: &str) -> Result<Acknowledged> {
        let route = of_session(session, "/seen");
        http::request(&self.places, "POST", &route, &[], self.read_limit)?.json()
    }

    pub(crate) fn merge(&self, session: &str, merge: &Merge) -> Result<Landed> {
        self.order("POST", &of_session(session, "/merge"), merge)
    }

    pub(crate) fn claim_pr(&self, session: &str, pr: &str) -> Result<OneSession> {
        self.order("POST", &of_session(session, "/pr/claim"), &ClaimPr { pr: pr.to_owned() })
    }
}
