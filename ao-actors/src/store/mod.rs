//! The journal, which is the record of every change, and what is added up from it.

mod history;
mod inbox;
mod index;
mod journal;
mod keys;
mod lookup;
mod projection;
mod records;
mod recovery;
mod session_events;
mod usage;
mod writer;

#[cfg(test)]
mod tests;

use std::{
    fs::File,
    sync::{Arc, mpsc},
};

use ao_core::{Change, Error, Result, ports::Runtime, rules::NewEvent};
pub use history::{Changes, EventFilter, Events};
pub use lookup::SessionFilter;
pub use records::Records;
pub(crate) use records::shut_down;
use tokio::sync::oneshot;
use writer::{Job, Writer};

use crate::files::DataFolder;

/// The right to write. The writer ends, and the data folder is free, when this is closed or dropped.
#[derive(Debug)]
pub(crate) struct Store {
    records: Records,
    jobs: mpsc::Sender<Job>,
}

impl Store {
    /// It blocks.
    pub(crate) fn open(
        home: DataFolder,
        lock: File,
        runtime: Option<Arc<dyn Runtime>>,
    ) -> Result<Self> {
        let path = home.journal();
        let (projection, appender) =
            recovery::open(&home).map_err(|error| Error::io("open", &path, &error))?;
        let records = Records::new(home, projection, runtime);
        let (jobs, queue) = mpsc::channel();
        let writer = Writer { records: records.clone(), appender, lock };
        let thread = std::thread::Builder::new()
            .name("ao-journal".to_owned())
            .spawn(move || writer.run(&queue));
        thread.map_err(|error| Error::io("start the writer of", &path, &error))?;
        Ok(Self { records, jobs })
    }

    pub(crate) fn records(&self) -> &Records {
        &self.records
    }

    /// Returns once the events are synced and visible to readers, with the number of the last.
    pub(crate) async fn commit(&self, events: impl IntoIterator<Item = NewEvent>) -> Result<u64> {
        let events: Vec<NewEvent> = events.into_iter().collect();
        if events.is_empty() {
            return Ok(self.records.last_seq());
        }
        let points: Vec<_> = events
            .iter()
            .filter(|_| fail::has_failpoints())
            .map(|draft| fail_points(&draft.change))
            .collect();
        points.iter().for_each(|(_before, _)| fail::fail_point!(_before));
        let (reply, answer) = oneshot::channel();
        self.jobs.send(Job::Commit(events, reply)).map_err(|_| shut_down())?;
        let seq = answer.await.map_err(|_| shut_down())??;
        points.iter().for_each(|(_, _after)| fail::fail_point!(_after));
        Ok(seq)
    }

    /// Returns once every commit that has begun is over. One whose caller was killed still lands,
    /// so whoever takes over from that caller must not read before this.
    pub(crate) async fn flush(&self) {
        fail::fail_point!("store:flush");
        let (reply, answer) = oneshot::channel();
        if self.jobs.send(Job::Commit(Vec::new(), reply)).is_ok() {
            let _ = answer.await;
        }
    }

    pub(crate) async fn close(&self) {
        let (reply, answer) = oneshot::channel();
        if self.jobs.send(Job::Close(reply)).is_ok() {
            let _ = answer.await;
        }
    }
}

/// Each step lies between two commits, so these are the points before and after every step.
fn fail_points(change: &Change) -> (String, String) {
    let json = serde_json::to_value(change).unwrap_or_default();
    let name = json["type"].as_str().unwrap_or_default();
    (format!("before:{name}"), format!("after:{name}"))
}
