//! Times and sizes in words.

use std::time::{Duration, SystemTime};

use ao_core::Timestamp;
use ao_core::text::counted;
use jiff::tz::TimeZone;

pub(crate) fn now() -> Timestamp {
    SystemTime::now().into()
}

/// The whole number of the largest unit that has passed since `then`.
fn elapsed(then: Timestamp) -> (usize, &'static str) {
    let seconds = usize::try_from(now().since(then).as_secs()).unwrap_or(usize::MAX);
    let units = [(86_400, "day"), (3600, "hour"), (60, "minute")];
    let (size, unit) =
        units.into_iter().find(|(size, _)| seconds >= *size).unwrap_or((1, "second"));
    (seconds / size, unit)
}

/// "12m".
pub(crate) fn age(then: Timestamp) -> String {
    let (count, unit) = elapsed(then);
    format!("{count}{unit:.1}")
}

/// "12m 5s".
pub(crate) fn duration(time: Duration) -> String {
    format!("{:#}", jiff::SignedDuration::from_secs(time.as_secs().try_into().unwrap_or(i64::MAX)))
}

/// "12 minutes ago".
pub(crate) fn ago(then: Timestamp) -> String {
    match elapsed(then) {
        (0, _) => "just now".to_owned(),
        (count, unit) => format!("{} ago", counted(count, unit)),
    }
}

/// In the local time zone, by a `strftime` format.
pub(crate) fn local(time: Timestamp, format: &str) -> String {
    jiff::Timestamp::from_millisecond(time.as_millis()).map_or_else(
        |_| time.to_string(),
        |time| time.to_zoned(TimeZone::system()).strftime(format).to_string(),
    )
}

/// "950", "8.0k" or "1.2M".
pub(crate) fn count(count: u64) -> String {
    let units = [(1e9, "G"), (1e6, "M"), (1e3, "k")];
    match units.into_iter().find(|(size, _)| count as f64 >= *size) {
        Some((size, unit)) => format!("{:.1}{unit}", count as f64 / size),
        None => count.to_string(),
    }
}

/// "14:05" within the next day, and else "Mar 1 14:05".
pub(crate) fn soon(time: Timestamp) -> String {
    local(time, if time.since(now()).as_secs() < 86_400 { "%H:%M" } else { "%b %-d %H:%M" })
}

/// "1.5 MB".
pub(crate) fn bytes(count: u64) -> String {
    let units = [(1e9, "GB"), (1e6, "MB"), (1e3, "kB")];
    match units.into_iter().find(|(size, _)| count as f64 >= *size) {
        Some((size, unit)) => format!("{:.1} {unit}", count as f64 / size),
        None => format!("{count} B"),
    }
}
