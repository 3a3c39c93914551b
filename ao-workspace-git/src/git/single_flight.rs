//! Lets callers who ask the same thing at the same time share one answer.

use std::{collections::HashMap, sync::Arc, time::Instant};

use parking_lot::Mutex;

/// The latest answer to each question that somebody is still waiting on.
pub(crate) struct SingleFlight<T>(Mutex<HashMap<String, Slot<T>>>);

type Slot<T> = Arc<Mutex<Option<Answer<T>>>>;

struct Answer<T> {
    value: T,
    began: Instant,
    ended: Instant,
}

impl<T: Clone> SingleFlight<T> {
    pub(crate) fn new() -> Self {
        Self(Mutex::default())
    }

    /// The answer of work that was under way at this call, or with `must_begin` of work that began
    /// after it. An answer that `work` gives as an error is its caller's alone.
    pub(super) fn get(
        &self,
        key: String,
        must_begin: bool,
        work: impl FnOnce() -> Result<T, T>,
    ) -> T {
        let asked = Instant::now();
        let slot = {
            let mut slots = self.0.lock();
            slots.retain(|_, slot| Arc::strong_count(slot) > 1);
            slots.entry(key).or_default().clone()
        };
        let mut latest = slot.lock();
        if let Some(answer) =
            latest.as_ref().filter(|it| if must_begin { it.began } else { it.ended } >= asked)
        {
            return answer.value.clone();
        }
        let began = Instant::now();
        match work() {
            Ok(value) => {
                latest.insert(Answer { value, began, ended: Instant::now() }).value.clone()
            }
            Err(own) => own,
        }
    }
}
