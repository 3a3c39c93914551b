//! Opening the store, whatever state it was left in.

use std::{io, path::Path};

use super::{
    index::{Broken, Doubt, Index},
    journal::{self, Appender, Position},
    ledger::Ledger,
};
use crate::home::Home;

pub(super) fn open(home: &Home) -> io::Result<(Ledger, Appender)> {
    let (journal, index, doubt) = (home.journal(), home.index(), Doubt::of(&home.index()));
    let appender = Appender::open(&journal)?;
    let was_doubted = doubt.stands();
    doubt.raise();
    let loaded = if was_doubted {
        Err(Broken("it was left in doubt".to_owned()))
    } else {
        Index::open(&index).and_then(Ledger::load)
    };
    let known_seq = loaded.as_ref().map_or(0, |ledger| ledger.summary.seq);
    let ledger = match loaded.and_then(|ledger| resume(ledger, &journal, &appender)) {
        Ok(ledger) => ledger,
        Err(Broken(why)) => {
            let mut ledger = Ledger::replay(&journal, u64::MAX)?;
            if ledger.summary.seq > 0 {
                tracing::warn!("the index was built again from the journal, because {why}");
            }
            if ledger.summary.seq < known_seq
                && ledger.found.last() != Some(&ledger.summary.end.lines)
            {
                // The index knew of events that the journal has lost, so its end was cut off.
                ledger.found.insert(ledger.summary.end.lines + 1);
            }
            match ledger.index.copy_to(&index) {
                Ok(sled) => ledger.index = sled,
                Err(Broken(why)) => {
                    tracing::warn!("the index stays in memory, because {why}");
                    return Ok((ledger, appender));
                }
            }
            ledger
        }
    };
    doubt.lift();
    Ok((ledger, appender))
}

fn resume(mut ledger: Ledger, journal: &Path, appender: &Appender) -> Result<Ledger, Broken> {
    if ledger.summary.stamp.is_some() && ledger.summary.stamp == appender.stamp() {
        return Ok(ledger);
    }
    if let Some((offset, checksum)) = ledger.summary.last_line
        && journal::line_at(journal, offset)?.and_then(|line| line.checksum()) != Some(checksum)
    {
        return Err(Broken("it does not match the journal".to_owned()));
    }
    // After a crash or an edit, what the index has already added up may be damaged too.
    let known = ledger.summary.end.offset;
    ledger.found = damaged_lines(journal, known)?.into_iter().collect();
    ledger.catch_up(journal, u64::MAX)?;
    Ok(ledger)
}

/// The numbers of the lines before the offset `until` that fail their checksum.
pub(super) fn damaged_lines(journal: &Path, until: u64) -> io::Result<Vec<u64>> {
    let mut damaged = Vec::new();
    for line in journal::lines(journal, Position::default())? {
        let line = line?;
        if line.offset >= until {
            break;
        }
        damaged.extend((line.checksum().is_none() && !line.is_blank()).then_some(line.end.lines));
    }
    Ok(damaged)
}
