//! `journal.jsonl`: one event to a line, each ending in the checksum of what comes before it.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Seek, SeekFrom},
    os::unix::fs::{FileExt, MetadataExt},
    path::Path,
};

use ao_core::Event;
use serde::{Deserialize, Serialize};

/// `,"crc":"` + 8 digits + `"}` + newline.
const TRAILER: usize = 19;

pub(super) fn encode(event: &Event, out: &mut Vec<u8>) -> io::Result<()> {
    let mut line = serde_json::to_vec(event)?;
    line.pop();
    out.extend_from_slice(&line);
    out.extend_from_slice(trailer(&line).as_bytes());
    Ok(())
}

fn trailer(body: &[u8]) -> String {
    format!(",\"crc\":\"{:08x}\"}}\n", crc32fast::hash(body))
}

/// A place between two lines.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Position {
    pub(super) offset: u64,
    /// How many lines come before it.
    pub(super) lines: u64,
}

/// One whole line.
#[derive(Debug)]
pub(super) struct Line {
    pub(super) offset: u64,
    pub(super) end: Position,
    bytes: Vec<u8>,
}

impl Line {
    /// The checksum, if the line matches it.
    pub(super) fn checksum(&self) -> Option<u32> {
        // An editor may have changed the line's end, and that damages nothing.
        let line = self.bytes.trim_ascii_end();
        let (body, given) = line.split_at_checked(line.len().checked_sub(TRAILER - 1)?)?;
        (trailer(body).trim_end().as_bytes() == given).then(|| crc32fast::hash(body))
    }

    pub(super) fn is_blank(&self) -> bool {
        self.bytes.trim_ascii().is_empty()
    }

    pub(super) fn event(&self) -> Option<Event> {
        self.checksum().and_then(|_| serde_json::from_slice(&self.bytes).ok())
    }
}

/// The whole lines from `from` on. A last line with no end is a write in progress, or a torn one.
pub(super) fn lines(
    path: &Path,
    from: Position,
) -> io::Result<impl Iterator<Item = io::Result<Line>> + use<>> {
    let mut reader = match File::open(path) {
        Ok(mut file) => {
            file.seek(SeekFrom::Start(from.offset)).map(|_| Some(BufReader::new(file)))?
        }
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        Err(error) => return Err(error),
    };
    let mut at = from;
    Ok(std::iter::from_fn(move || {
        let mut bytes = Vec::new();
        match reader.as_mut()?.read_until(b'\n', &mut bytes) {
            Ok(length) if bytes.ends_with(b"\n") => {
                let offset = at.offset;
                at = Position { offset: offset + length as u64, lines: at.lines + 1 };
                Some(Ok(Line { offset, end: at, bytes }))
            }
            Ok(_) => None,
            Err(error) => Some(Err(error)),
        }
    }))
}

pub(super) fn line_at(path: &Path, offset: u64) -> io::Result<Option<Line>> {
    lines(path, Position { offset, lines: 0 })?.next().transpose()
}

/// Tells a file that nobody has touched from one that somebody has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct FileStamp {
    inode: u64,
    length: u64,
    changed: (i64, i64),
}

/// The journal, open for appending. There is one writer.
#[derive(Debug)]
pub(super) struct Appender {
    file: File,
    end: u64,
}

impl Appender {
    /// Opens the journal, and ends it with a whole line. A torn line was never synced, so nothing
    /// was done because of it; it goes to `journal.torn` all the same.
    pub(super) fn open(path: &Path) -> io::Result<Self> {
        let is_new = !path.exists();
        let file = crate::files::disk::private().read(true).truncate(false).open(path)?;
        if let Some(folder) = path.parent().filter(|_| is_new) {
            File::open(folder)?.sync_all()?;
        }
        let length = file.metadata()?.len();
        let (mut end, mut tail) = (length, Vec::new());
        while end > 0 {
            let mut block = vec![0; end.min(4096) as usize];
            file.read_exact_at(&mut block, end - end.min(4096))?;
            let torn = block
                .split_off(block.iter().rposition(|byte| *byte == b'\n').map_or(0, |at| at + 1));
            end -= torn.len() as u64;
            tail.splice(..0, torn);
            if !block.is_empty() {
                break;
            }
        }
        let mut appender = Self { file, end };
        if !tail.is_empty() {
            tail.push(b'\n');
            let line = Line { offset: end, end: Position::default(), bytes: tail };
            if line.checksum().is_some() {
                appender.append(&line.bytes)?;
            } else {
                tracing::warn!("the journal's last line is torn, and is set aside");
                let aside =
                    crate::files::disk::private().append(true).open(path.with_extension("torn"));
                let _ = aside.and_then(|mut aside| io::Write::write_all(&mut aside, &line.bytes));
                appender.file.set_len(end)?;
            }
        }
        Ok(appender)
    }

    /// Writes and syncs. After a failure, no part of `lines` remains.
    pub(super) fn append(&mut self, lines: &[u8]) -> io::Result<()> {
        let written = self.file.write_all_at(lines, self.end).and_then(|()| self.file.sync_data());
        match written {
            Ok(()) => self.end += lines.len() as u64,
            Err(_) => self.file.set_len(self.end)?,
        }
        written
    }

    pub(super) fn stamp(&self) -> Option<FileStamp> {
        let metadata = self.file.metadata().ok()?;
        Some(FileStamp {
            inode: metadata.ino(),
            length: metadata.len(),
            changed: (metadata.ctime(), metadata.ctime_nsec()),
        })
    }
}

/// The checksum of the line that was encoded last into `lines`.
pub(super) fn last_checksum(lines: &[u8], start: usize) -> u32 {
    crc32fast::hash(&lines[start..lines.len() - TRAILER])
}
