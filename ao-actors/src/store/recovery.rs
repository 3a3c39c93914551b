//! Opening the store, whatever state it was left in.

use std::{io, path::Path};

use super::{
    index::{DirtyMarker, Index, IndexError},
    journal::{self, Appender, Position},
    projection::Projection,
};
use crate::files::DataFolder;

pub(super) fn open(home: &DataFolder) -> io::Result<(Projection, Appender)> {
    let (journal, index, dirty) = (home.journal(), home.index(), DirtyMarker::of(&home.index()));
    let appender = Appender::open(&journal)?;
    let was_dirty = dirty.is_set();
    dirty.set();
    let loaded = if was_dirty {
        Err(IndexError("it was marked as dirty".to_owned()))
    } else {
        Index::open(&index).and_then(Projection::load)
    };
    let known_seq = loaded.as_ref().map_or(0, |projection| projection.summary.seq);
    let projection = match loaded.and_then(|projection| resume(projection, &journal, &appender)) {
        Ok(projection) => projection,
        Err(IndexError(why)) => {
            let mut projection = Projection::replay(&journal, u64::MAX)?;
            if projection.summary.seq > 0 {
                tracing::warn!("the index was built again from the journal, because {why}");
            }
            if projection.summary.seq < known_seq
                && projection.damaged.last() != Some(&projection.summary.end.lines)
            {
                // The index knew of events that the journal has lost, so its end was cut off.
                projection.damaged.insert(projection.summary.end.lines + 1);
            }
            match projection.index.copy_to(&index) {
                Ok(sled) => projection.index = sled,
                Err(IndexError(why)) => {
                    tracing::warn!("the index stays in memory, because {why}");
                    return Ok((projection, appender));
                }
            }
            projection
        }
    };
    dirty.clear();
    Ok((projection, appender))
}

fn resume(
    mut projection: Projection,
    journal: &Path,
    appender: &Appender,
) -> Result<Projection, IndexError> {
    if projection.summary.stamp.is_some() && projection.summary.stamp == appender.stamp() {
        return Ok(projection);
    }
    if let Some((offset, checksum)) = projection.summary.last_line
        && journal::line_at(journal, offset)?.and_then(|line| line.checksum()) != Some(checksum)
    {
        return Err(IndexError("it does not match the journal".to_owned()));
    }
    // After a crash or an edit, what the index has already added up may be damaged too.
    let known = projection.summary.end.offset;
    projection.damaged = damaged_lines(journal, known)?.into_iter().collect();
    projection.catch_up(journal, u64::MAX)?;
    Ok(projection)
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
