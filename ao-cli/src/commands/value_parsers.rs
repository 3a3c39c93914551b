//! Arguments that need reading or parsing.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStringExt;
use std::path::Path;
use std::str::FromStr;

use ao_core::{Error, ErrorCode, Result, Span, Timestamp};
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use crate::format::units;
use crate::system::environment::split_assignment;

/// The content of a file, or of standard input for `-`. Reading stops one byte past `limit`.
pub(super) fn read_bytes(path: &Path, limit: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut read = |source: &mut dyn Read| source.take(limit as u64 + 1).read_to_end(&mut bytes);
    let was_read = match path.to_str() {
        Some("-") => read(&mut io::stdin()),
        _ => File::open(path).and_then(|mut file| read(&mut file)),
    };
    was_read.map(|_| bytes).map_err(|error| Error::io("read", path, &error))
}

/// The same as text, which `what` names in errors.
pub(super) fn read_text(path: &Path, what: &str, limit: usize) -> Result<String> {
    let bytes = read_bytes(path, limit)?;
    if bytes.len() > limit {
        let message = format!("{what} is over the limit of {limit} bytes ({} KiB)", limit / 1024);
        return Err(Error::new(ErrorCode::TooLarge, message)
            .hint("leave the text in a file, and name that file in a shorter one"));
    }
    String::from_utf8(bytes).map_err(|_| {
        Error::new(ErrorCode::InvalidInput, format!("{what} is not UTF-8 text"))
            .hint("convert it with iconv, or tell the agent to read the file")
    })
}

/// An argument as it is, or standard input for `-`.
pub(super) fn text_or_input(text: String, what: &str, limit: usize) -> Result<String> {
    if text == "-" { read_text("-".as_ref(), what, limit) } else { Ok(text) }
}

/// A line of a file, written as `src/main.rs:12`.
pub(super) fn place(text: &str) -> Result<(String, u32), String> {
    let place =
        text.rsplit_once(':').and_then(|(path, line)| Some((path.to_owned(), line.parse().ok()?)));
    place.ok_or_else(|| "write it as FILE:LINE, such as src/main.rs:12".to_owned())
}

/// A value parser for clap that keeps the error's hint.
pub(super) fn parsed<T: FromStr<Err = Error>>(text: &str) -> Result<T, String> {
    text.parse().map_err(|error: Error| match error.hint {
        Some(hint) => format!("{}; {hint}", error.message),
        None => error.message,
    })
}

/// A time in the past: how long ago, or an instant, or a local date and time.
pub(super) fn past(text: &str) -> Result<Timestamp, String> {
    let local = || {
        let zoned = text.parse::<DateTime>().ok()?.to_zoned(TimeZone::system()).ok()?;
        Some(Timestamp::from_millis(zoned.timestamp().as_millisecond()))
    };
    let ago = || text.parse::<Span>().ok().map(|span| units::now() - span.0);
    let time = text.parse().ok().or_else(local).or_else(ago);
    time.ok_or_else(|| {
        "write a duration such as 10m or 30d, or a time such as 2026-03-01T09:30".into()
    })
}

pub(super) fn variable(text: OsString) -> Result<(String, String), String> {
    let (name, value) = split_assignment(text.into_vec()).ok_or("write it as NAME=value")?;
    match (name.to_str(), value.into_string()) {
        (Some(name), Ok(value)) => Ok((name.to_owned(), value)),
        _ => Err(format!("the variable {} is not UTF-8: convert it with iconv", name.display())),
    }
}
