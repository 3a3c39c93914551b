//! Many streams over one, by the yamux protocol. Either end may open one.

use std::{
    collections::VecDeque,
    future::poll_fn,
    io,
    sync::Arc,
    task::Poll,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio::{
    io::{AsyncRead, AsyncWrite, BufReader, BufWriter},
    sync::{mpsc, oneshot},
};
use tokio_util::{
    compat::{Compat, FuturesAsyncReadCompatExt, TokioAsyncReadCompatExt},
    io::InspectReader,
    sync::{CancellationToken, DropGuard},
};
use yamux::{Config, Connection, Mode};

/// A session takes two for as long as it runs.
const MOST_STREAMS: usize = 4000;
/// Streams that the other end has opened and nobody has taken yet. More are refused.
const BACKLOG: usize = 1024;
const BUFFER: usize = 64 << 10;

/// One stream of a link. Dropping it tells the other end.
pub type Stream = Compat<yamux::Stream>;

/// Dropping it closes the link.
#[derive(Debug)]
pub(crate) struct Mux {
    requests: mpsc::UnboundedSender<oneshot::Sender<Stream>>,
    heard_at: Arc<Mutex<Instant>>,
    closed: CancellationToken,
    _close_on_drop: DropGuard,
}

impl Mux {
    /// Also returns the streams that the other end opens. Just one of the two ends `is_client`.
    pub(crate) fn new(
        reader: impl AsyncRead + Unpin + Send + 'static,
        writer: impl AsyncWrite + Unpin + Send + 'static,
        is_client: bool,
    ) -> (Self, mpsc::Receiver<Stream>) {
        let (heard_at, closed) = (Arc::new(Mutex::new(Instant::now())), CancellationToken::new());
        let clock = heard_at.clone();
        let reader = InspectReader::new(reader, move |_| *clock.lock() = Instant::now());
        let io = tokio::io::join(
            BufReader::with_capacity(BUFFER, reader),
            BufWriter::with_capacity(BUFFER, writer),
        );
        let mut config = Config::default();
        config.set_max_num_streams(MOST_STREAMS);
        let mut connection = Connection::new(
            io.compat(),
            config,
            if is_client { Mode::Client } else { Mode::Server },
        );

        let (requests, mut asked) = mpsc::unbounded_channel::<oneshot::Sender<Stream>>();
        let ((opened, inbound), mut waiting) = (mpsc::channel(BACKLOG), VecDeque::new());
        let drive = poll_fn(move |context| {
            while let Poll::Ready(Some(request)) = asked.poll_recv(context) {
                waiting.push_back(request);
            }
            while !waiting.is_empty()
                && let Poll::Ready(stream) = connection.poll_new_outbound(context)
            {
                let (Ok(stream), Some(request)) = (stream, waiting.pop_front()) else {
                    return Poll::Ready(());
                };
                let _ = request.send(stream.compat());
            }
            loop {
                match std::task::ready!(connection.poll_next_inbound(context)) {
                    Some(Ok(stream)) => drop(opened.try_send(stream.compat())),
                    Some(Err(_)) | None => return Poll::Ready(()),
                }
            }
        });
        let token = closed.clone();
        tokio::spawn(async move {
            token.run_until_cancelled(drive).await;
            token.cancel();
        });
        (Self { requests, heard_at, _close_on_drop: closed.clone().drop_guard(), closed }, inbound)
    }

    pub(crate) async fn open(&self) -> io::Result<Stream> {
        let (request, stream) = oneshot::channel();
        let _ = self.requests.send(request);
        stream.await.map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    /// How long ago the last byte came.
    pub(crate) fn silence(&self) -> Duration {
        self.heard_at.lock().elapsed()
    }

    /// It is cancelled when the link has closed, and cancelling it closes the link.
    pub(crate) fn closed(&self) -> &CancellationToken {
        &self.closed
    }
}
