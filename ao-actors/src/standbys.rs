//! What this supervisor has prepared its standbys from, and which of them are spoken for.
//!
//! None of it is stored. What a set-up has started may not outlast a supervisor, so each makes its own standbys.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use ao_core::{
    SessionId,
    rules::{record::Record, standby::Inputs},
};
use parking_lot::Mutex;

use crate::store::Records;

#[derive(Debug, Default)]
pub(crate) struct Standbys {
    prepared: Mutex<HashMap<SessionId, Preparation>>,
    claimed: Mutex<HashSet<SessionId>>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Preparation {
    pub(crate) inputs: Inputs,
    pub(crate) commit: String,
    pub(crate) bytes: Option<u64>,
    /// Whether its processes have been ended since, or a spawn that failed has written in its folder.
    pub(crate) is_spoiled: bool,
}

/// The sole right to give a standby a task, or an order, until this is dropped.
#[derive(Debug)]
pub(crate) struct Claim<'a> {
    standbys: &'a Standbys,
    /// As it was when it was claimed.
    pub(crate) record: Arc<Record>,
}

impl Standbys {
    pub(crate) fn get(&self, id: &SessionId) -> Option<Preparation> {
        self.prepared.lock().get(id).cloned()
    }

    pub(crate) fn begin(&self, id: &SessionId, inputs: Inputs, commit: String) {
        self.prepared
            .lock()
            .insert(id.clone(), Preparation { inputs, commit, ..Preparation::default() });
    }

    pub(crate) fn update(&self, id: &SessionId, change: impl FnOnce(&mut Preparation)) {
        self.prepared.lock().get_mut(id).map(change);
    }

    pub(crate) fn forget(&self, id: &SessionId) {
        self.prepared.lock().remove(id);
    }

    /// `None` if it is claimed already, or is no standby any more.
    pub(crate) fn claim(&self, records: &Records, id: &SessionId) -> Option<Claim<'_>> {
        let mut claimed = self.claimed.lock();
        let record = records.active_record(id).filter(|it| it.is_standby)?;
        claimed.insert(id.clone()).then(|| Claim { standbys: self, record })
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.standbys.claimed.lock().remove(self.record.id());
    }
}
