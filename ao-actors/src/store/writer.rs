//! The one thread that writes. Callers who arrive together share a sync.

use std::{fs::File, io, sync::mpsc};

use ao_core::{Error, ErrorCode, Result, rules::NewEvent};
use tokio::sync::oneshot;

use super::{
    Records,
    index::{Batch, Index},
    journal::{self, Appender, Position},
    projection::Entry,
};
use crate::clock::now;

/// The index is flushed after this many events, which bounds the catching up after a crash.
const FLUSH_EVERY: u64 = 512;

#[derive(Debug)]
pub(super) enum Job {
    /// The answer is the number of the last of the events.
    Commit(Vec<NewEvent>, oneshot::Sender<Result<u64>>),
    Close(oneshot::Sender<()>),
}

#[derive(Debug)]
pub(super) struct Writer {
    pub(super) records: Records,
    pub(super) appender: Appender,
    /// The data folder's lock, which must outlast the last write.
    pub(super) lock: File,
}

impl Writer {
    pub(super) fn run(mut self, jobs: &mpsc::Receiver<Job>) {
        let mut closer = None;
        let mut flushed = self.records.last_seq();
        while closer.is_none() {
            let Ok(first) = jobs.recv() else { break };
            let (mut events, mut callers) = (Vec::new(), Vec::new());
            for job in std::iter::once(first).chain(jobs.try_iter()) {
                match job {
                    Job::Commit(more, reply) => {
                        events.extend(more);
                        callers.push((events.len() as u64, reply));
                    }
                    Job::Close(reply) => closer = Some(reply),
                }
            }
            let before = self.records.last_seq();
            let mut result = Ok(());
            if !events.is_empty() {
                result = self.write(events);
                self.records.observe(|seen| seen.store_problem = result.clone().err());
            }
            for (count, reply) in callers {
                let _ = reply.send(result.clone().map(|()| before + count));
            }
            if before - flushed >= FLUSH_EVERY {
                flushed = before;
                let _ = self.records.query(|projection| projection.index.flush());
            }
        }
        self.close();
        closer.map(|reply| reply.send(()));
    }

    fn write(&mut self, events: Vec<NewEvent>) -> Result<()> {
        fail::fail_point!(&format!("write:{}", self.records.home().path().display()), |_| {
            Err(self.failed(&io::ErrorKind::StorageFull.into()))
        });
        let (mut seq, start) = {
            let projection = self.records.projection();
            (projection.summary.seq, projection.summary.end)
        };
        let at = now();
        let (mut bytes, mut entries) = (Vec::new(), Vec::new());
        for draft in events {
            seq += 1;
            let (event, from) = (draft.number(seq, at), bytes.len());
            journal::encode(&event, &mut bytes).map_err(|error| self.failed(&error))?;
            entries.push(Entry {
                event,
                offset: start.offset + from as u64,
                checksum: journal::last_checksum(&bytes, from),
            });
        }
        self.appender.append(&bytes).map_err(|error| self.failed(&error))?;
        let end = Position {
            offset: start.offset + bytes.len() as u64,
            lines: start.lines + entries.len() as u64,
        };
        let mut projection = self.records.projection_mut();
        if let Err(error) = projection.apply(entries, end) {
            self.records.rebuild_index(&mut projection, &error)?;
            projection
                .catch_up(&self.records.home().journal(), end.offset)
                .map_err(|error| self.failed(&io::Error::other(error.0)))?;
        }
        Ok(())
    }

    fn failed(&self, error: &io::Error) -> Error {
        let mut error = Error::io("write", &self.records.home().journal(), error);
        error.code = ErrorCode::StoreFailed;
        error
    }

    fn close(self) {
        let mut projection = self.records.projection_mut();
        projection.summary.stamp = self.appender.stamp();
        if let Err(error) = projection.save(Batch::new()).and_then(|()| projection.index.flush()) {
            tracing::warn!("the index was not saved, because {}", error.0);
        }
        projection.index.replace(Index::Closed);
        drop(projection);
        // A child between fork and exec shares the file, so closing it would not free the lock.
        let _ = self.lock.unlock();
        self.records.observe(|seen| seen.is_closed = true);
    }
}
