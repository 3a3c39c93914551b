//! The table of routes. Each line adds a route to the router and to the OpenAPI document.

use std::sync::{Arc, LazyLock};

use ao_core::{Error, ErrorCode};
use axum::extract::{DefaultBodyLimit, Request};
use axum::handler::Handler;
use axum::http::Method;
use axum::middleware::Next;
use axum::response::Response;
use axum::routing::{MethodFilter, get, on};
use axum::{Json, Router, middleware};
use serde_json::Value;
use tokio::sync::Semaphore;

use super::app::App;
use super::failure::Failure;
use super::limits::COSTLY_AT_ONCE;
use super::openapi::{Document, Signature};
use super::routes::{
    backlog, board, bulk, change_session, daemon, events, hosts, landing, projects, read_sessions,
    spawn, terminal, usage,
};
use super::{confined, connections, failure};
use crate::api;

/// Any release may call these, or `ao restart` could not replace an older daemon.
const FOR_ANY_RELEASE: [&str; 3] = ["/healthz", "/readyz", "/api/v1/shutdown"];

/// The endings of the paths whose replies are large or costly to make. Their handlers may block.
#[rustfmt::skip]
const COSTLY: &[&str] =
    &["/transcript", "/sessions", "/log", "/why", "/timeline", "/output", "/screen", "/diff", "/disk", "/doctor", "/inbox", "/compare", "/usage"];

#[derive(Default)]
struct Table {
    router: Router<App>,
    document: Document,
}

impl Table {
    fn add<H, Extractors: 'static, Arguments>(&mut self, route: &str, handler: H, summary: &str)
    where
        H: Handler<Extractors, App> + Signature<Arguments>,
    {
        let (method, path) = route.split_once(' ').expect("a route is a method and a path");
        let filter = method.parse::<Method>().ok().and_then(|it| MethodFilter::try_from(it).ok());
        let mut served = on(filter.expect("a route's method is a usual one"), handler);
        if method == "GET" && COSTLY.iter().any(|ending| path.ends_with(ending)) {
            let turns = Arc::new(Semaphore::new(COSTLY_AT_ONCE));
            let layer = middleware::from_fn_with_state(turns, connections::take_turns);
            served = served.route_layer(layer);
        }
        if !FOR_ANY_RELEASE.contains(&path) {
            served = served.route_layer(middleware::from_fn(same_release));
        }
        self.router = std::mem::take(&mut self.router).route(path, served);
        self.document.add::<H, Arguments>(method, path, summary);
    }
}

#[rustfmt::skip]
fn table() -> Table {
    let mut t = Table::default();
    t.add("GET /healthz", daemon::identity, "Say which daemon this is");
    t.add("GET /readyz", daemon::ready, "The same, unless it cannot take orders");
    t.add("GET /api/v1/openapi.json", document, "Get this document");
    t.add("GET /api/v1/overview", daemon::overview, "Show how the fleet stands");
    t.add("GET /api/v1/agents", daemon::agents, "List the agent profiles");
    t.add("GET /api/v1/disk", daemon::disk, "Measure the saved work");
    t.add("GET /api/v1/doctor", daemon::doctor, "Check the tools, the store and the disk");
    t.add("POST /api/v1/doctor/accept-damage", daemon::accept_damage, "Accept a damaged journal");
    t.add("POST /api/v1/shutdown", daemon::shut_down, "Stop the daemon; agents keep running");
    t.add("POST /api/v1/board", board::open, "Turn the port on; only for `ao board`");
    t.add("DELETE /api/v1/board", board::close, "Turn the port off; only for `ao board`");

    t.add("GET /api/v1/log", events::log, "Read the journal");
    t.add("GET /api/v1/events", events::stream, "Follow the journal");

    t.add("GET /api/v1/locate", projects::locate, "Find the project and session of a path");
    t.add("GET /api/v1/config", projects::config, "Show each setting in force, and where it comes from");
    t.add("GET /api/v1/init", projects::propose, "Propose settings for a repo");
    t.add("POST /api/v1/init", projects::init, "Write settings into a repo's checkout");
    t.add("GET /api/v1/projects", projects::list, "List the projects");
    t.add("POST /api/v1/projects", projects::add, "Make a repo a project");
    t.add("GET /api/v1/projects/{id}", projects::get, "Show a project");
    t.add("DELETE /api/v1/projects/{id}", projects::remove, "Forget a project whose sessions are terminated");
    t.add("GET /api/v1/projects/{id}/trust", projects::unapproved, "Show what in ao.toml awaits approval");
    t.add("POST /api/v1/projects/{id}/trust", projects::trust, "Approve ao.toml");
    t.add("POST /api/v1/projects/{id}/reset-breaker", projects::reset_breaker, "Close the open breakers");

    t.add("GET /api/v1/hosts", hosts::list, "List the hosts, and ask each whether it answers");
    t.add("POST /api/v1/hosts", hosts::add, "Check a host, and add it");
    t.add("DELETE /api/v1/hosts/{id}", hosts::remove, "Forget a host");
    t.add("GET /api/v1/sessions", read_sessions::list, "List sessions");
    t.add("POST /api/v1/sessions", spawn::one, "Start an agent in a new worktree");
    t.add("POST /api/v1/sessions/cleanup", bulk::cleanup, "End the exited, and finish stuck teardowns");
    t.add("POST /api/v1/bulk", bulk::order, "Plan or carry out an order for many sessions");

    t.add("GET /api/v1/sessions/{id}", read_sessions::get, "Show a session");
    t.add("GET /api/v1/sessions/{id}/started", read_sessions::started, "Wait for the outcome of its latest start");
    t.add("GET /api/v1/sessions/{id}/wait", read_sessions::wait, "Wait for a state or status");
    t.add("GET /api/v1/sessions/{id}/why", read_sessions::why, "Show it with its events");
    t.add("GET /api/v1/sessions/{id}/timeline", read_sessions::timeline, "Read its events in words");
    t.add("GET /api/v1/sessions/{id}/output", read_sessions::output, "Read what its agent has printed");
    t.add("GET /api/v1/sessions/{id}/screen", read_sessions::screen, "Read its terminal, with colours and cursor");
    t.add("GET /api/v1/sessions/{id}/transcript", read_sessions::transcript, "Read its whole task, prompts and answers");
    t.add("GET /api/v1/sessions/{id}/diff", read_sessions::diff, "Show its work against its base");
    t.add("GET /api/v1/sessions/{id}/workplace", read_sessions::workplace, "Get its worktree and its variables");

    t.add("PATCH /api/v1/sessions/{id}", change_session::rename, "Name it");
    t.add("POST /api/v1/sessions/{id}/kill", change_session::kill, "Save its work and tear it down");
    t.add("POST /api/v1/sessions/{id}/restore", change_session::restore, "Bring it back");
    t.add("POST /api/v1/sessions/{id}/purge", change_session::purge, "Delete its saved work for good");
    t.add("POST /api/v1/sessions/{id}/pin", change_session::pin, "Pin it");
    t.add("DELETE /api/v1/sessions/{id}/pin", change_session::unpin, "Take its pin away");
    t.add("POST /api/v1/sessions/{id}/send", change_session::send, "Send its agent a message");
    t.add("POST /api/v1/sessions/{id}/keys", change_session::keys, "Press keys in its terminal");
    t.add("POST /api/v1/sessions/{id}/seen", change_session::seen, "Note that a person has looked");
    t.add("POST /api/v1/sessions/{id}/pr/claim", change_session::claim_pr, "Tie a pull request to it");

    t.add("POST /api/v1/backlog", spawn::several, "Spawn several tasks, or attempts at one");
    t.add("POST /api/v1/sessions/{id}/start", backlog::start, "Start it without what it waits for");
    t.add("POST /api/v1/sessions/{id}/done", backlog::done, "Say that its work is finished");
    t.add("POST /api/v1/sessions/{id}/comments", backlog::comment, "Keep a comment on a line");
    t.add("GET /api/v1/sessions/{id}/comments", backlog::comments, "List the comments that are kept");
    t.add("DELETE /api/v1/sessions/{id}/comments", backlog::remove_comment, "Take a comment back");
    t.add("POST /api/v1/sessions/{id}/review", backlog::review, "Send its comments as one message");
    t.add("GET /api/v1/inbox", backlog::inbox, "Show what needs a person, and what has happened");
    t.add("DELETE /api/v1/inbox", backlog::clear_inbox, "Clear the inbox's news");
    t.add("GET /api/v1/compare", backlog::compare, "Show attempts side by side");
    t.add("POST /api/v1/wait", backlog::wait_for_any, "Wait for the first of several sessions");
    t.add("POST /api/v1/send", backlog::send_all, "Send every agent a message");

    t.add("GET /api/v1/usage", usage::usage, "Add up the tokens that agents have used, and their cost");
    t.add("POST /api/v1/sessions/{id}/sleep", usage::sleep, "Suspend its agent until the next message");
    t.add("POST /api/v1/sessions/{id}/switch", usage::switch, "Carry on with another agent or model");

    t.add("GET /api/v1/queue", landing::queue, "Show the landing queues");
    t.add("POST /api/v1/queue", landing::enqueue, "Order merges together, without waiting");
    t.add("POST /api/v1/sessions/{id}/merge", landing::merge, "Land its work");
    t.add("POST /api/v1/sessions/{id}/merge/wait", landing::wait_for_merge, "Wait for the result of a merge, by its ticket");
    t.add("DELETE /api/v1/sessions/{id}/merge", landing::cancel, "Take it out of the landing queue");
    t.add("POST /api/v1/sessions/{id}/check", landing::check, "Run the checks on its work, merged into its base");
    t.add("GET /api/v1/sessions/{id}/check-log", landing::check_log, "Read the output of its last check");
    t.add("POST /api/v1/sessions/{id}/pr", landing::open_pr, "Push its branch, and open its pull request");
    t
}

/// Each request must have a [`Peer`](connections::Peer) as its connection's info.
pub(crate) fn router(app: App) -> Router {
    (table().router)
        // It is the page's alone, and OpenAPI cannot describe a WebSocket.
        .route("/terminal/{id}", get(terminal::open))
        .fallback(failure::no_route)
        .method_not_allowed_fallback(failure::wrong_method)
        .layer(middleware::from_fn_with_state(app.clone(), confined::confine))
        .layer(DefaultBodyLimit::disable())
        .layer(middleware::from_fn(connections::track))
        .with_state(app)
}

async fn document() -> Json<&'static Value> {
    static DOCUMENT: LazyLock<Value> = LazyLock::new(|| table().document.finish());
    Json(&DOCUMENT)
}

async fn same_release(request: Request, next: Next) -> Result<Response, Failure> {
    let ours = api::version();
    match request.headers().get(api::VERSION_HEADER).filter(|theirs| **theirs != ours) {
        None => Ok(next.run(request).await),
        Some(theirs) => {
            let theirs = String::from_utf8_lossy(theirs.as_bytes());
            let message = format!("the daemon is ao {ours}, and this command is ao {theirs}");
            Err(Error::new(ErrorCode::VersionMismatch, message)
                .hint("run `ao restart`; the agents keep running")
                .into())
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    /// A router lists its paths only in its `Debug`. An end-to-end test compares the methods.
    #[test]
    fn the_document_has_exactly_the_routers_paths() {
        let router = format!("{:?}", table().router);
        let is_path = |quoted: &&str| quoted.len() > 1 && quoted.starts_with('/');
        let served = router.split('"').filter(is_path).filter(|path| !path.contains("__private"));
        let document = table().document.finish();
        let documented = document["paths"].as_object().unwrap();
        assert_eq!(served.collect::<BTreeSet<_>>(), documented.keys().map(|it| &**it).collect());
    }
}
