//! Adding up the sessions' ledgers.

use std::collections::BTreeMap;

use ao_core::{Error, ErrorCode, Result, Spent, UsageBy, UsageFilter, UsageReport, UsageRow};
use jiff::tz::TimeZone;

use super::Records;
use crate::files::ledgers;

impl Records {
    /// What agents have used, in sessions that are terminated or purged too. It reads a file for each
    /// session, and so blocks.
    pub fn usage(&self, filter: &UsageFilter) -> Result<UsageReport> {
        let zone = filter.time_zone.as_deref().map_or(Ok(TimeZone::system()), TimeZone::get);
        let zone = zone.map_err(|error| {
            Error::new(ErrorCode::InvalidInput, error.to_string())
                .hint("give a name such as Europe/Paris")
        })?;
        let (since, mut sums) = (filter.since.unwrap_or_default(), BTreeMap::<_, Spent>::new());
        let (mut report, by_session) = (UsageReport::default(), filter.by == UsageBy::Session);
        for id in ledgers::changed_since(self.home(), since) {
            if filter.project.as_ref().is_some_and(|only| only != id.project())
                || (by_session && filter.before.as_ref().is_some_and(|before| id >= *before))
            {
                continue;
            }
            let ledger = ledgers::load(self.home(), &id)?;
            for (entry, spent) in ledger.spending().filter(|(entry, _)| entry.at >= since) {
                let day = || {
                    let at = jiff::Timestamp::from_millisecond(entry.at.as_millis()).ok()?;
                    Some(zone.to_datetime(at).date().to_string())
                };
                // The id goes first, since app-10 comes after app-9.
                let key = match filter.by {
                    UsageBy::Project => (None, Some(id.project().to_string())),
                    UsageBy::Day => (None, day()),
                    UsageBy::Model => (None, entry.model.clone()),
                    _ => (Some(id.clone()), Some(id.to_string())),
                };
                let sum = sums.entry(key).or_default();
                *sum = *sum + spent;
            }
            if by_session
                && filter.latest.is_some_and(|most| sums.len() > most)
                && let Some((_, spent)) = sums.pop_first()
            {
                report.earlier = Some(report.earlier.unwrap_or_default() + spent);
            }
        }
        (report.by, report.total) = (filter.by, report.earlier.unwrap_or_default());
        for ((_, key), spent) in sums {
            let mut row = UsageRow::default();
            (row.key, row.spent, report.total) = (key, spent, report.total + spent);
            report.rows.push(row);
        }
        Ok(report)
    }
}
