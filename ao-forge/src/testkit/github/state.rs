//! What the fake's server and the test's handles share.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use serde::Serialize;
use serde_json::Value;

use super::graphql::Graph;

pub(super) type Shared = Arc<Mutex<State>>;

#[derive(Debug, Default)]
pub(super) struct State {
    pub(super) address: String,
    /// The server that logs are downloaded from.
    pub(super) store_address: String,
    pub(super) token: String,
    pub(super) graph: Graph,
    /// By job id.
    pub(super) logs: HashMap<u64, String>,
    /// With the number of requests that are still answered well before it.
    pub(super) fault: Option<(usize, Fault)>,
    pub(super) requests: Vec<Request>,
}

/// A way for the fake to answer badly.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fault {
    /// This HTTP status, with an error in JSON.
    Status(u16),
    /// 403, with `retry-after` set to this many seconds.
    RetryAfter(u64),
    /// 200 with a GraphQL error, and an allowance that is renewed in this many seconds.
    RateLimit(u64),
    /// 403 for REST requests alone, whose allowance is renewed in this many seconds.
    RestRateLimit(u64),
    /// 200 with the GraphQL error of a server that is too old to know a field.
    UnknownField,
    /// 200 with a web page.
    NotJson,
    /// The first half of the true reply.
    CutOff,
    /// The true reply, with a GraphQL error that says a part of it is missing.
    Partial,
    /// A reply of this many bytes.
    Huge(usize),
    /// 307 to this URL.
    Redirect(String),
}

/// A request that the fake has answered.
#[derive(Clone, Debug, Serialize)]
pub struct Request {
    /// `GET` or `POST`.
    pub method: String,
    /// Logs are stored under `/store/`, on another port; the API is under `/api/`.
    pub path: String,
    /// The bearer token.
    pub token: Option<String>,
    /// The GraphQL text.
    pub query: Option<String>,
    /// Its GraphQL points, by GitHub's published formula; 0 for a REST request.
    pub cost: u64,
    /// The reply's status.
    pub status: u16,
    /// The reply, if it was JSON.
    pub reply: Option<Value>,
}
