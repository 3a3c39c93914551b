//! The runtime of a session on a host, which is the host's own tmux at the far end of the link.

use std::{sync::Arc, time::Duration};

use ao_core::{Error, ErrorCode, Result, SessionId, ports::*, text::one_line};
use tokio::{
    io::{AsyncReadExt, ReadHalf, WriteHalf},
    sync::Mutex,
};

use super::session::{Remote, Way};
use crate::wire::*;

/// How often a host that does not answer is asked again whether an agent has exited.
const RETRY: Duration = Duration::from_millis(500);

#[derive(Debug)]
pub(super) struct HostRuntime(pub(super) Arc<Remote>);

impl HostRuntime {
    async fn lost_pod(&self) -> Exit {
        Exit::Lost(if let Way::Pod(pod) = &self.0.way { pod.loss().await } else { String::new() })
    }

    /// The far end's words go into the journal, with the name of the host.
    fn exit(&self, exit: Exit) -> Exit {
        let host = self.0.site().host.as_deref().unwrap_or_default();
        if let Exit::Lost(how) = exit {
            Exit::Lost(format!("{}, on {host}", one_line(&how, 300)))
        } else {
            exit
        }
    }
}

#[async_trait]
impl Runtime for HostRuntime {
    async fn check(&self) -> Result<String> {
        self.0.running().await.map(|it| format!("ao {}", it.hello.version))
    }

    async fn launch(&self, seat: &Seat, launch: &Launch) -> Result<()> {
        self.0.running().await?.slow().launch(seat.clone(), launch.clone()).await
    }

    async fn probe(&self, seat: &Seat, launch: u32) -> Probe {
        let asking = async {
            let Some(connection) = self.0.if_running().await? else {
                return Ok(Probe::Dead(self.lost_pod().await));
            };
            let probe = connection.quick().probe(seat.clone(), launch).await?;
            Ok(if let Probe::Dead(exit) = probe { Probe::Dead(self.exit(exit)) } else { probe })
        };
        asking.await.unwrap_or_else(|error: Error| Probe::Unknown(error.message))
    }

    async fn wait(&self, seat: &Seat, launch: u32) -> Exit {
        loop {
            match self.0.if_running().await {
                Ok(None) => return self.lost_pod().await,
                Ok(Some(connection))
                    if let Ok(exit) = connection.slow().wait(seat.clone(), launch).await =>
                {
                    return self.exit(exit);
                }
                _ => tokio::time::sleep(RETRY).await,
            }
        }
    }

    async fn screen(&self, seat: &Seat, extent: Extent) -> Result<Option<Screen>> {
        let Some(connection) = self.0.if_running().await? else { return Ok(None) };
        let mut screen = connection.quick().screen(seat.clone(), extent).await?;
        let times =
            screen.iter_mut().flat_map(|it| [&mut it.typed_at, &mut it.printed_at]).flatten();
        times.for_each(|time| *time = connection.local_time(*time));
        Ok(screen)
    }

    async fn type_in(&self, seat: &Seat, input: &Input) -> Result<Typed> {
        let Some(connection) = self.0.if_running().await? else { return Ok(Typed::NoAgent) };
        self.0.lend_base_before(&connection, input).await;
        connection.quick().type_in(seat.clone(), input.clone()).await
    }

    async fn attach(&self, seat: &Seat, size: TerminalSize) -> Result<Box<dyn Attachment>> {
        let connection = self.0.running().await?;
        let (mut stream, in_use) = connection.request(&Request::Attach(seat.clone(), size)).await?;
        connection.reply::<()>(&mut stream).await?;
        let (output, input) = tokio::io::split(stream);
        Ok(Box::new(View { output: output.into(), input: input.into(), _in_use: in_use }))
    }

    async fn run(&self, seat: &Seat, job: &Job) -> Result<JobResult> {
        self.0.connect().await?.slow().run(seat.clone(), job.clone()).await
    }

    async fn end(&self, seat: &Seat, grace: Duration) -> Result<Ended> {
        let remote = &self.0;
        let found = if remote.placement.has_started { remote.if_running().await } else { Ok(None) };
        let connection = match (found, &remote.way) {
            // Whatever runs in it goes with it. The next pod has the image that is set now.
            (Err(error), Way::Pod(pod))
                if error.code == ErrorCode::VersionMismatch || !remote.holds_work() =>
            {
                let _closed = remote.link.close().await;
                pod.delete(false).await.and(Ok(None))?
            }
            (found, _) => found?,
        };
        let Some(connection) = connection else { return Ok(Ended::default()) };
        let mut ended = connection.slow().end(seat.clone(), grace).await?;
        ended.terminal_left = ended.terminal_left.map(|why| one_line(&why, 300));
        remote.sync_after_end().await;
        Ok(ended)
    }

    async fn owner(&self, _: u32, _: &[Seat]) -> Option<SessionId> {
        None
    }

    async fn listeners(&self, _: &[Seat]) -> Vec<Listener> {
        let asking = async {
            self.0.running().await?.quick().listeners(self.0.placement.seat.clone()).await
        };
        let mut listeners = asking.await.unwrap_or_default();
        listeners.retain(|it| it.session == self.0.site().session);
        listeners
    }

    async fn terminals(&self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
}

struct View {
    output: Mutex<ReadHalf<Stream>>,
    input: Mutex<WriteHalf<Stream>>,
    _in_use: Arc<()>,
}

impl View {
    async fn send(&self, input: ViewerInput) -> Result<()> {
        let sent = write_frame(&mut *self.input.lock().await, &input).await;
        sent.map_err(|_| {
            Error::new(ErrorCode::HostUnreachable, "the link to the terminal has broken")
        })
    }
}

#[async_trait]
impl Attachment for View {
    async fn read(&self) -> Option<Vec<u8>> {
        let mut bytes = Vec::with_capacity(16 << 10);
        self.output
            .lock()
            .await
            .read_buf(&mut bytes)
            .await
            .ok()
            .filter(|length| *length > 0)
            .and(Some(bytes))
    }

    async fn write(&self, bytes: &[u8]) -> Result<()> {
        self.send(ViewerInput::Keys(bytes.to_vec())).await
    }

    async fn resize(&self, size: TerminalSize) -> Result<()> {
        self.send(ViewerInput::Resize(size)).await
    }
}
