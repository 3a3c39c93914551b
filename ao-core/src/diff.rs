//! Reading a unified diff, as [`Workspace::diff`](crate::ports::Workspace::diff) gives it.

use serde::{Deserialize, Serialize};

/// What a diff does to one file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct FileChange {
    /// Its path after the change.
    pub path: String,
    /// Its path before, if it was renamed.
    #[serde(default)]
    pub from: Option<String>,
    /// The lines that are added.
    pub added: usize,
    /// The lines that are removed.
    pub removed: usize,
}

/// One line of a diff.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Line<'a> {
    /// The line itself.
    pub text: &'a str,
    /// Its number in the new file, or that of the line which follows a removed one. A heading has none.
    pub number: Option<u32>,
}

impl Line<'_> {
    /// Whether a file's part of the diff begins here.
    pub fn begins_file(&self) -> bool {
        self.text.starts_with("diff --git ")
    }
}

/// Every line of the diff, with its place.
pub fn lines(diff: &str) -> Vec<Line<'_>> {
    let mut next = None;
    let place = |text| {
        let mut line = Line { text, number: None };
        let start = text
            .strip_prefix("@@ ")
            .and_then(|it| it.split_once(" +")?.1.split([',', ' ']).next()?.parse::<u32>().ok());
        line.number = next.filter(|_| text.starts_with([' ', '+', '-'])).map(|it: u32| it.max(1));
        next = start
            .or(next.map(|it| it + u32::from(text.starts_with([' ', '+']))))
            .filter(|_| !line.begins_file());
        line
    };
    diff.lines().map(place).collect()
}

/// The files that the diff changes.
pub fn files(diff: &str) -> Vec<FileChange> {
    let summarise = |part: &[Line<'_>]| {
        let count = |sign| {
            part.iter().filter(|it| it.number.is_some() && it.text.starts_with(sign)).count()
        };
        let (path, from) = paths_of(part);
        FileChange { path, from, added: count('+'), removed: count('-') }
    };
    let lines = lines(diff);
    lines
        .chunk_by(|_, next| !next.begins_file())
        .filter(|part| part[0].begins_file())
        .map(summarise)
        .collect()
}

/// A file's path, and the one that it was renamed from.
fn paths_of(part: &[Line<'_>]) -> (String, Option<String>) {
    let heading = part.iter().map(|line| line.text).take_while(|text| !text.starts_with("@@"));
    let field = |name| heading.clone().find_map(|text| text.strip_prefix(name));
    // Without a rename, the heading has the same path twice, as in `a/x y b/x y`.
    let both = field("diff --git ").unwrap_or_default();
    let second = unquoted(both.get(both.len() / 2 + 1..).unwrap_or_default());
    let path = field("rename to ").map_or(second.get(2..).unwrap_or_default().to_owned(), unquoted);
    (path, field("rename from ").map(unquoted))
}

/// git writes a path that has an unusual character as a string of C.
fn unquoted(path: &str) -> String {
    let Some(inner) = path.strip_prefix('"').and_then(|it| it.strip_suffix('"')) else {
        return path.to_owned();
    };
    let (mut rest, mut bytes) = (inner.bytes(), Vec::new());
    while let Some(byte) = rest.next() {
        bytes.push(match (byte == b'\\').then(|| rest.next()).flatten() {
            Some(digit @ b'0'..=b'3') => {
                rest.by_ref().take(2).fold(digit - b'0', |sum, it| sum * 8 + (it & 7))
            }
            Some(letter) => (7..)
                .zip(b"abtnvfr")
                .find(|(_, it)| **it == letter)
                .map_or(letter, |(code, _)| code),
            None => byte,
        });
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    const DIFF: &str = "\
diff --git a/a b/c b/a b/c\n--- a/a b/c\n+++ b/a b/c\n@@ -4,2 +4,3 @@ fn x() +9\n same\n--- old\n+++ new\n+more\n\
diff --git a/old b/new name\nrename from old\nrename to new name\n\
diff --git a/gone b/gone\n--- a/gone\n+++ /dev/null\n@@ -1 +0,0 @@\n-bye\n";

    #[test]
    fn files_are_counted_whatever_their_names_and_lines_look_like() {
        let found: Vec<_> =
            files(DIFF).into_iter().map(|it| (it.path, it.added, it.removed)).collect();
        assert_eq!(
            found,
            [("a b/c".into(), 2, 1), ("new name".into(), 0, 0), ("gone".into(), 0, 1)]
        );
    }

    #[test]
    fn a_quoted_name_is_read() {
        let renamed =
            &files("diff --git a/x \"b/y\"\nrename from x\nrename to \"caf\\303\\251\\t\\\"\"\n")
                [0];
        assert_eq!((&*renamed.path, renamed.from.as_deref()), ("café\t\"", Some("x")));
        assert_eq!(files(r#"diff --git "a/é\\" "b/é\\""#)[0].path, "é\\");
    }

    #[test]
    fn a_line_has_its_number_in_the_new_file() {
        let numbers: Vec<_> = lines(DIFF).iter().filter_map(|line| line.number).collect();
        assert_eq!(numbers, [4, 5, 5, 6, 1]);
    }
}
