//! Reading a TOML file that a person has written.

use crate::text::nearest;

/// The text of a file, which is UTF-8 unless its byte-order mark says UTF-16. Line endings become
/// LF, so that a script in a multi-line string gets no carriage returns.
pub(crate) fn decode(bytes: &[u8]) -> Option<String> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    (!is_malformed).then(|| text.replace("\r\n", "\n"))
}

/// The number of the line that holds the byte at `offset`.
pub(crate) fn line_at(text: &str, offset: usize) -> usize {
    text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1
}

/// A message and a hint for one of serde's errors. Serde lists every name that it expected, and the
/// nearest one is of more use. `noun` is the file's word for a key, and `page` lists its keys.
pub(crate) fn explain(message: &str, noun: &str, page: &str) -> (String, String) {
    let quoted: Vec<&str> = message.split('`').skip(1).step_by(2).collect();
    let what = [("unknown field", noun), ("unknown variant", "value")]
        .into_iter()
        .find(|(start, _)| message.starts_with(start));
    match (what, &quoted[..]) {
        (Some((_, what)), [given, known @ ..]) => {
            let hint = nearest(given, known.iter().copied()).map_or_else(
                || format!("use one of: {}", known.join(", ")),
                |near| format!("did you mean `{near}`?"),
            );
            (format!("unknown {what} `{given}`"), hint)
        }
        _ => (
            message.trim().replace('\n', ", "),
            format!("mend that line; {page} lists every {noun}"),
        ),
    }
}
