//! Each session's ledger of usage, and reading what is new in its agents' logs.
//!
//! A ledger's file has two lines: the session's totals, which is all that a list reads, and the ledger.

use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader, Read, Seek, SeekFrom},
    path::{Path, PathBuf},
};

use ao_core::{
    Error, Result, SessionId, Timestamp, Usage, agent::UsageSource, ports::UsageLogs,
    rules::ledger::Ledger,
};
use walkdir::WalkDir;

use super::{
    data_folder::DataFolder,
    disk::{self, Durability},
};
use crate::clock::now;

/// A longer line holds a picture or a tool's output, and is passed over.
const LONGEST_LINE: u64 = 16 << 20;

fn path(home: &DataFolder, id: &SessionId) -> PathBuf {
    home.usage().join(format!("{id}.jsonl"))
}

pub(crate) fn totals(home: &DataFolder, id: &SessionId) -> Option<Usage> {
    let first = BufReader::new(File::open(path(home, id)).ok()?).lines().next()?.ok()?;
    serde_json::from_str(&first).ok()?
}

pub(crate) fn load(home: &DataFolder, id: &SessionId) -> Result<Ledger> {
    let path = path(home, id);
    let parse = |text: String| Ok(serde_json::from_str(text.lines().nth(1).unwrap_or_default())?);
    match fs::read_to_string(&path).and_then(parse) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Ledger::default()),
        ledger => ledger.map_err(|error| {
            Error::io("read", &path, &error).hint("delete it, to count that session's usage anew")
        }),
    }
}

/// The sessions that have used anything since then.
pub(crate) fn changed_since(
    home: &DataFolder,
    since: Timestamp,
) -> impl Iterator<Item = SessionId> {
    let files = fs::read_dir(home.usage()).into_iter().flatten().flatten();
    files.filter_map(move |file| {
        let changed_at = Timestamp::from(file.metadata().ok()?.modified().ok()?);
        // File times are coarser than the clock.
        let is_recent = changed_at + std::time::Duration::from_secs(2) >= since;
        file.path().file_stem().filter(|_| is_recent)?.to_str()?.parse().ok()
    })
}

pub(crate) fn save(home: &DataFolder, id: &SessionId, ledger: &Ledger) -> Result<()> {
    let text = format!("{}\n{}\n", serde_json::json!(ledger.usage()), serde_json::json!(ledger));
    disk::write(&path(home, id), text.as_bytes(), Durability::Synced)
}

/// Adds what the session's agent has logged since the last call. `state` is its state folder.
pub(crate) fn read_logs(ledger: &mut Ledger, logs: UsageLogs, state: &Path) {
    let UsageLogs { agent, source, spawned_at, named, .. } = logs;
    let (agent, source) = (&agent, &source);
    for (log, is_subagents) in named {
        // The folder of the same name has the logs of its subagents.
        logs_in(&log.with_extension("")).for_each(|(it, _)| ledger.add_log(it, agent, true));
        ledger.add_log(log, agent, is_subagents);
    }
    for (log, depth) in source.logs.iter().flat_map(|name| logs_in(&state.join(name))) {
        ledger.add_log(log, agent, depth > 1);
    }
    let mut logs: Vec<_> =
        ledger.logs.iter().filter(|(_, log)| log.agent == *agent).map(|it| it.0.clone()).collect();
    // A profile's own logs may lack what the agent's have, such as the model.
    logs.sort_by_key(|log| (log.starts_with(state), !ledger.logs[log].is_subagents));
    for log in logs {
        match read_new_lines(ledger, &log, source, spawned_at) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                tracing::warn!("{}", Error::io("read", &log, &error));
            }
            _ => {}
        }
    }
}

/// The log at `path`, or those under it, each with its depth.
fn logs_in(path: &Path) -> impl Iterator<Item = (PathBuf, usize)> + use<> {
    let entries = WalkDir::new(path).max_depth(4).into_iter().flatten();
    let logs = entries.filter(|it| it.path().extension().is_some_and(|it| it == "jsonl"));
    logs.map(|it| (it.path().to_owned(), it.depth()))
}

fn read_new_lines(
    ledger: &mut Ledger,
    path: &Path,
    source: &UsageSource,
    spawned_at: Timestamp,
) -> io::Result<()> {
    let (metadata, known) = (path.metadata()?, ledger.logs[path].offset);
    // Opening a pipe would block.
    if !metadata.is_file() || metadata.len() == known {
        return Ok(());
    }
    // A log that has shrunk was written anew. The ledger knows the requests that it has had.
    let mut offset = if metadata.len() < known { 0 } else { known };
    let (mut file, mut line) = (BufReader::new(File::open(path)?), Vec::new());
    file.seek(SeekFrom::Start(offset))?;
    loop {
        line.clear();
        let length = file.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line)? as u64;
        if length < LONGEST_LINE && !line.ends_with(b"\n") {
            return Ok(());
        }
        if let Ok(json) = serde_json::from_slice(&line) {
            for reading in source.rules.iter().filter_map(|rule| rule.read(&json)) {
                ledger.record(path, reading, spawned_at, now());
            }
        }
        offset += length;
        ledger.logs.get_mut(path).into_iter().for_each(|log| log.offset = offset);
    }
}
