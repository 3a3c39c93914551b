//! Instants and durations as people write them. This crate never reads a clock.

use std::{
    fmt,
    ops::{Add, Sub},
    str::FromStr,
    time::{Duration, SystemTime},
};

use serde::{Deserialize, Serialize};

use crate::{Error, ErrorCode};

/// An instant, to the millisecond. It reads and writes as RFC 3339.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(try_from = "String", into = "String")]
pub struct Timestamp(i64);

impl Timestamp {
    /// The instant this many milliseconds after 1970, kept within the years that RFC 3339 can write.
    pub fn from_millis(millis: i64) -> Self {
        Self(millis.clamp(0, jiff::Timestamp::MAX.as_second() * 1000))
    }

    /// Milliseconds since 1970.
    pub fn as_millis(self) -> i64 {
        self.0
    }

    /// The time from `earlier` to this instant, or zero if it is not earlier.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis((self.0 - earlier.0).try_into().unwrap_or(0))
    }
}

fn millis(duration: Duration) -> i64 {
    duration.as_millis().try_into().unwrap_or(i64::MAX)
}

impl From<SystemTime> for Timestamp {
    fn from(time: SystemTime) -> Self {
        Self::from_millis(millis(time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default()))
    }
}

impl Add<Duration> for Timestamp {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self::from_millis(self.0.saturating_add(millis(duration)))
    }
}

impl Sub<Duration> for Timestamp {
    type Output = Self;

    fn sub(self, duration: Duration) -> Self {
        Self::from_millis(self.0.saturating_sub(millis(duration)))
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{:.3}",
            jiff::Timestamp::from_millisecond(self.0).unwrap_or(jiff::Timestamp::MAX)
        )
    }
}

impl FromStr for Timestamp {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let time: jiff::Timestamp = text.parse().map_err(|_| {
            Error::new(ErrorCode::InvalidInput, format!("{text:?} is not a time"))
                .hint("write it like 2026-03-01T09:30:00Z")
        })?;
        Ok(Self::from_millis(time.as_millisecond()))
    }
}

impl TryFrom<String> for Timestamp {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}

impl From<Timestamp> for String {
    fn from(time: Timestamp) -> Self {
        time.to_string()
    }
}

/// A duration that reads and writes as `300ms`, `10s`, `5m`, `1h30m` or `30d`.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(try_from = "String", into = "String")]
pub struct Span(pub Duration);

const UNITS: [(&str, u64); 5] =
    [("d", 86_400_000), ("h", 3_600_000), ("m", 60_000), ("s", 1000), ("ms", 1)];

impl Span {
    /// A span of whole seconds.
    pub const fn seconds(seconds: u64) -> Self {
        Self(Duration::from_secs(seconds))
    }
}

impl From<Duration> for Span {
    fn from(duration: Duration) -> Self {
        Self(duration)
    }
}

impl From<Span> for Duration {
    fn from(span: Span) -> Self {
        span.0
    }
}

impl FromStr for Span {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let day_is_24_hours = jiff::SpanRelativeTo::days_are_24_hours();
        text.trim()
            .parse::<jiff::Span>()
            .and_then(|span| span.to_duration(day_is_24_hours))
            .and_then(Duration::try_from)
            .map(Self)
            .map_err(|_| {
                Error::new(
                    ErrorCode::InvalidInput,
                    format!("{text:?} is not a duration such as 10s, 5m or 30d"),
                )
                .hint("write a number and a unit: ms, s, m, h or d")
            })
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let total = millis(self.0).unsigned_abs();
        match UNITS.iter().find(|(_, size)| total >= *size && total.is_multiple_of(*size)) {
            Some((unit, size)) => write!(f, "{}{unit}", total / size),
            None => f.write_str("0s"),
        }
    }
}

impl TryFrom<String> for Span {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}

impl From<Span> for String {
    fn from(span: Span) -> Self {
        span.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_read_as_people_write_them() {
        for (text, shown) in [
            ("300ms", "300ms"),
            ("90s", "90s"),
            ("1h30m", "90m"),
            ("30d", "30d"),
            ("2w", "14d"),
            ("0s", "0s"),
        ] {
            assert_eq!(text.parse::<Span>().unwrap().to_string(), shown);
        }
        for bad in ["", "5", "-5m", "soon", "1 month"] {
            assert!(bad.parse::<Span>().is_err(), "{bad}");
        }
    }

    #[test]
    fn the_farthest_instant_still_reads_back() {
        let far = Timestamp::from_millis(1) + Duration::MAX;
        assert_eq!(far.to_string().parse::<Timestamp>().unwrap(), far);
        assert_eq!((far - Duration::MAX).to_string(), "1970-01-01T00:00:00.000Z");
    }
}
