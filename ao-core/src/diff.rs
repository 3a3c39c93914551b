//! Reading a unified diff, as [`Workspace::diff`](crate::ports::Workspace::diff) gives it.

use serde::{Deserialize, Serialize};

/// What a diff does to one file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct FileChange {
    /// Its path after the change. One with a control character or a quote in it is as git quotes it.
    pub path: String,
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
    /// The file that it is about.
    pub path: &'a str,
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
    let all: Vec<&str> = diff.lines().collect();
    let mut lines = Vec::new();
    for part in all.chunk_by(|_, next| !next.starts_with("diff --git ")) {
        let (path, mut next) = (path_of(part), None);
        for &text in part {
            let start = text.strip_prefix("@@ ").and_then(|it| {
                it.split_once(" +")?.1.split([',', ' ']).next()?.parse::<u32>().ok()
            });
            let number =
                next.filter(|_| text.starts_with([' ', '+', '-'])).map(|it: u32| it.max(1));
            next = start.or(next.map(|it| it + u32::from(text.starts_with([' ', '+']))));
            lines.push(Line { text, path, number });
        }
    }
    lines
}

/// The files that the diff changes.
pub fn files(diff: &str) -> Vec<FileChange> {
    let summarise = |part: &[Line<'_>]| {
        let count = |sign| {
            part.iter().filter(|it| it.number.is_some() && it.text.starts_with(sign)).count()
        };
        FileChange { path: part[0].path.to_owned(), added: count('+'), removed: count('-') }
    };
    let lines = lines(diff);
    lines
        .chunk_by(|_, next| !next.begins_file())
        .filter(|part| part[0].begins_file())
        .map(summarise)
        .collect()
}

fn path_of<'a>(part: &[&'a str]) -> &'a str {
    let mut heading = part.iter().take_while(|line| !line.starts_with("@@"));
    let renamed = heading.find_map(|line| line.strip_prefix("rename to "));
    // Otherwise the heading has the same path twice, as in `a/x y b/x y`.
    let both = part.first().and_then(|line| line.strip_prefix("diff --git ")).unwrap_or_default();
    let second = both.get(both.len() / 2 + 1..).unwrap_or_default();
    renamed.unwrap_or_else(|| second.trim_matches('"').get(2..).unwrap_or_default())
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
    fn a_line_has_its_number_in_the_new_file() {
        let numbers: Vec<_> = lines(DIFF).iter().filter_map(|line| line.number).collect();
        assert_eq!(numbers, [4, 5, 5, 6, 1]);
    }
}
