//! Accepts connections, and keeps their number and their memory within the [`limits`].
//!
//! At a limit, the connection that has waited longest is closed to make room. So callers that send
//! or read nothing cannot shut out the others. A request that is being worked on is never cut off.

use std::collections::HashMap;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ao_core::{Error, ErrorCode, SessionId};
use axum::body::{Body, HttpBody};
use axum::extract::{ConnectInfo, Request, State};
use axum::middleware::Next;
use axum::response::Response;
use axum::serve::Listener;
use axum::{Extension, Router};
use futures_util::{FutureExt, StreamExt};
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::task::block_in_place;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::failure::{Failure, malformed};
use super::limits::{self, MAX_BODY, MAX_BUFFER, MAX_HELD_BYTES, REQUEST_TIMEOUT};

/// How long a caller has to send a body or read a reply before its memory may be taken back.
const GRACE: Duration = Duration::from_secs(1);

/// The other end of a connection.
#[derive(Clone, Debug)]
pub(crate) enum Peer {
    /// A process on the Unix socket.
    Process { uid: u32, pid: Option<u32> },
    /// On the port, with the page's token.
    Board,
    /// On the port, with the token for programs.
    Api,
    /// Through the link to this host, or to a sandbox.
    Bridged { session: Option<SessionId>, host: Option<String> },
}

/// The open connections of one listener, by number.
#[derive(Clone, Debug, Default)]
struct Table(Arc<Mutex<HashMap<u64, Entry>>>);

#[derive(Debug)]
struct Entry {
    close: CancellationToken,
    /// Since when it has waited for its caller or for its turn. `None` while it is worked on.
    waiting_since: Option<Instant>,
    /// The size of the request body or the reply that it holds.
    bytes: usize,
}

/// The connection that a request came on.
#[derive(Clone, Debug)]
pub(super) struct Connection {
    table: Table,
    number: u64,
    /// The limit on its listener's connections.
    most: usize,
}

/// Serves at most `most` connections at once, until `closing` is cancelled and the last reply has
/// been sent. Each request gets the listener's address for its caller as its `ConnectInfo`.
pub(crate) async fn serve(
    mut listener: impl Listener<Addr: Clone + Sync>,
    router: Router,
    most: usize,
    closing: CancellationToken,
) {
    let (table, slots, tasks) =
        (Table::default(), Arc::new(Semaphore::new(most)), TaskTracker::new());
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(REQUEST_TIMEOUT).max_buf_size(MAX_BUFFER);
    for number in 0.. {
        let accepted = closing.run_until_cancelled(listener.accept()).await;
        let Some((stream, caller)) = accepted else { break };
        if table.0.lock().len() >= most {
            table.longest_waiting(0).inspect(|(_, number)| table.close(*number));
        }
        // This waits until a connection that was just closed has given up its descriptor.
        let Ok(slot) = slots.clone().acquire_owned().await else { break };
        let close = CancellationToken::new();
        let entry = Entry { close: close.clone(), waiting_since: Some(Instant::now()), bytes: 0 };
        table.0.lock().insert(number, entry);

        let connection = Connection { table: table.clone(), number, most };
        let routes = TowerToHyperService::new(router.clone());
        let service = service_fn(move |mut request: hyper::Request<hyper::body::Incoming>| {
            request.extensions_mut().insert(ConnectInfo(caller.clone()));
            request.extensions_mut().insert(connection.clone());
            routes.call(request)
        });
        let mut served =
            Box::pin(http.serve_connection(TokioIo::new(stream), service).with_upgrades());
        let closing = closing.clone();
        let task = tasks.spawn(close.run_until_cancelled_owned(async move {
            if closing.run_until_cancelled(&mut served).await.is_none() {
                served.as_mut().graceful_shutdown();
                served.await.ok();
            }
        }));
        // A second task, so that the entry and the slot go even if a handler panics.
        let table = table.clone();
        tokio::spawn(task.map(move |_| (table.close(number), drop(slot))));
    }
    drop(listener);
    tasks.close();
    tasks.wait().await;
}

impl Table {
    /// The connection that has waited longest, of those that hold at least `bytes`.
    fn longest_waiting(&self, bytes: usize) -> Option<(Instant, u64)> {
        let open = self.0.lock();
        let holders = open.iter().filter(|(_, entry)| entry.bytes >= bytes);
        holders.filter_map(|(number, entry)| Some((entry.waiting_since?, *number))).min()
    }

    fn close(&self, number: u64) {
        self.0.lock().remove(&number).inspect(|entry| entry.close.cancel());
    }

    /// Closes connections until the bytes that they hold are within the limit. Returns false if
    /// requests that are being worked on hold too many.
    async fn free_memory(&self) -> bool {
        loop {
            // The largest is not counted, so that a reply of any size can be read.
            let add = |(sum, max): (usize, usize), it: &Entry| (sum + it.bytes, max.max(it.bytes));
            let (total, largest) = self.0.lock().values().fold((0, 0), add);
            match self.longest_waiting(1) {
                _ if total - largest <= MAX_HELD_BYTES => return true,
                Some((since, number)) if since.elapsed() >= GRACE => self.close(number),
                Some((since, _)) => tokio::time::sleep_until((since + GRACE).into()).await,
                None => return false,
            }
        }
    }
}

impl Connection {
    fn update(&self, change: impl FnOnce(&mut Entry)) {
        self.table.0.lock().get_mut(&self.number).map(change);
    }

    fn start_waiting(&self, bytes: usize) {
        self.update(|entry| (entry.waiting_since, entry.bytes) = (Some(Instant::now()), bytes));
    }

    /// One connection is always left over, so that the next caller can be told of the limit.
    fn start_working(&self) -> Result<(), Error> {
        let working = self.table.0.lock().values().filter(|it| it.waiting_since.is_none()).count();
        if working + 1 >= self.most {
            return Err(limits::reached(self.most, "connections"));
        }
        self.update(|entry| entry.waiting_since = None);
        Ok(())
    }

    async fn read(&self, body: Body) -> Result<Vec<u8>, Error> {
        let too_large = || {
            let message = format!("the request is over the limit of {MAX_BODY} bytes");
            Error::new(ErrorCode::TooLarge, message).hint("put the text in a file, and name that")
        };
        if body.size_hint().lower() > MAX_BODY as u64 {
            return Err(too_large());
        }
        let (mut chunks, mut bytes) = (body.into_data_stream(), Vec::new());
        while let Some(chunk) = chunks.next().await {
            bytes.extend_from_slice(&chunk.map_err(|error| malformed(error.to_string()))?);
            if bytes.len() > MAX_BODY {
                return Err(too_large());
            }
            self.update(|entry| entry.bytes = bytes.len());
            // A small body is always taken, so that a kill gets through.
            if bytes.len() > MAX_BUFFER && !self.table.free_memory().await {
                return Err(limits::reached(MAX_HELD_BYTES, "bytes of requests"));
            }
        }
        Ok(bytes)
    }
}

/// Middleware for every route. It reads the whole body first, and keeps the connection's entry.
pub(super) async fn track(
    Extension(connection): Extension<Connection>,
    request: Request,
    next: Next,
) -> Result<Response, Failure> {
    let (head, body) = request.into_parts();
    connection.start_waiting(0);
    let body = tokio::time::timeout(REQUEST_TIMEOUT, connection.read(body)).await;
    let body = body.map_err(|_| malformed(format!("the body took over {REQUEST_TIMEOUT:?}")))??;
    connection.start_working()?;
    let reply = next.run(Request::from_parts(head, body.into())).await;
    // A reply with no size is an event stream, which is worked on for as long as it is open.
    if let Some(size) = reply.body().size_hint().exact() {
        connection.start_waiting(size as usize);
    }
    Ok(reply)
}

/// Middleware for a route whose replies are large or costly. Its requests wait for one of `turns`.
pub(super) async fn take_turns(
    State(turns): State<Arc<Semaphore>>,
    Extension(connection): Extension<Connection>,
    request: Request,
    next: Next,
) -> Result<Response, Failure> {
    connection.start_waiting(0);
    let _turn = turns.acquire().await;
    connection.table.free_memory().await;
    connection.start_working()?;
    // Encoding a large reply would otherwise hold up every other task of this thread.
    let mut reply = pin!(next.run(request));
    Ok(poll_fn(|context| block_in_place(|| reply.as_mut().poll(context))).await)
}
