//! The one place that reads the time of day.

use std::time::SystemTime;

use ao_core::Timestamp;

pub(crate) fn now() -> Timestamp {
    SystemTime::now().into()
}
