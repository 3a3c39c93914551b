//! Where the journal has each session's events.
//!
//! sled takes memory for each of its keys, so one key holds a run of events. The run that is still
//! being filled has a key of its own, which comes after those of the full ones.

use ao_core::SessionId;

use super::{
    index::{Batch, Index, IndexError},
    keys,
};

/// An event's number and its offset, as they are stored.
type Place = [[u8; 8]; 2];

/// How many events a full run has.
const RUN: usize = 64;

/// The last run of a session's events, and those that are being added to it.
#[derive(Debug)]
pub(super) struct LastRun(Vec<Place>);

impl LastRun {
    pub(super) fn read(index: &Index, id: &SessionId) -> Result<Self, IndexError> {
        Ok(Self(places(&index.get(&keys::last_run(id))?.unwrap_or_default()).to_vec()))
    }

    pub(super) fn push(&mut self, seq: u64, offset: u64) {
        self.0.push([seq.to_be_bytes(), offset.to_be_bytes()]);
    }

    pub(super) fn write(self, id: &SessionId, batch: &mut Batch) {
        let bytes = |run: &[Place]| Some(run.as_flattened().as_flattened().to_vec());
        let (full, rest) = self.0.as_chunks::<RUN>();
        for run @ [.., [seq, _]] in full {
            batch.insert(keys::full_run(id, u64::from_be_bytes(*seq)), bytes(run));
        }
        batch.insert(keys::last_run(id), bytes(rest));
    }
}

/// The offsets of a session's events with a number past `after`, as far as `last`.
pub(super) fn offsets(
    index: &Index,
    id: &SessionId,
    after: u64,
    last: u64,
) -> Result<Vec<u64>, IndexError> {
    let runs = index.scan(keys::runs_after(id, after), |_, run| places(run).to_vec())?;
    let all = runs.into_iter().flatten().map(|place| place.map(u64::from_be_bytes));
    Ok(all.filter(|&[seq, _]| after < seq && seq <= last).map(|[_, offset]| offset).collect())
}

fn places(run: &[u8]) -> &[Place] {
    run.as_chunks().0.as_chunks().0
}
