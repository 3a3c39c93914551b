//! The names of projects and sessions.

use std::{cmp::Ordering, fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{Error, ErrorCode};

const LONGEST_PROJECT_ID: usize = 40;

/// A project's name. It is safe as it stands in a path, a git ref and a tmux target.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(try_from = "String", into = "String")]
pub struct ProjectId(String);

impl ProjectId {
    /// The id that a folder of this name gets, unless another project has it.
    pub fn for_folder(name: &str) -> Self {
        let slug = slug(name, LONGEST_PROJECT_ID - 4);
        Self(if slug.is_empty() { "project".to_owned() } else { slug })
    }

    /// This id, and then the ids to try when it is taken: `app`, `app_2`, `app_3`…
    ///
    /// The separator is not `-`, or the project `app-2` would read like a session of `app`.
    #[doc(hidden)]
    pub fn candidates(&self) -> impl Iterator<Item = Self> {
        std::iter::once(self.clone()).chain((2..).map(move |n| Self(format!("{self}_{n}"))))
    }

    /// The id as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for ProjectId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
        let fits = text.starts_with(plain) && text.len() <= LONGEST_PROJECT_ID;
        if fits && text.chars().all(|c| plain(c) || c == '-' || c == '_') {
            return Ok(Self(text.to_owned()));
        }
        Err(Error::new(ErrorCode::InvalidInput, format!("{text:?} is not a project id")).hint(format!(
            "use up to {LONGEST_PROJECT_ID} lower-case letters, digits, `-` and `_`, such as `{}`",
            Self::for_folder(text)
        )))
    }
}

/// A session's name: its project and a number that is never used again, such as `app-7`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(try_from = "String", into = "String")]
pub struct SessionId {
    text: String,
    project: ProjectId,
    number: u64,
}

impl SessionId {
    /// The session of `project` with this number.
    pub fn new(project: &ProjectId, number: u64) -> Self {
        Self { text: format!("{project}-{number}"), project: project.clone(), number }
    }

    /// The project that the session belongs to.
    pub fn project(&self) -> &ProjectId {
        &self.project
    }

    /// The session's number within its project.
    pub fn number(&self) -> u64 {
        self.number
    }

    /// The id as text.
    pub fn as_str(&self) -> &str {
        &self.text
    }
}

impl FromStr for SessionId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        text.rsplit_once('-')
            .and_then(|(project, number)| {
                Some(Self::new(&project.parse().ok()?, number.parse().ok()?))
            })
            .filter(|id| id.text == text)
            .ok_or_else(|| {
                Error::new(ErrorCode::InvalidInput, format!("{text:?} is not a session id"))
                    .hint("a session id is a project and a number, such as `app-1`")
            })
    }
}

impl Ord for SessionId {
    fn cmp(&self, other: &Self) -> Ordering {
        (&self.project, self.number).cmp(&(&other.project, other.number))
    }
}

impl PartialOrd for SessionId {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

macro_rules! reads_and_writes_as_text {
    ($($id:ty),*) => {$(
        impl fmt::Display for $id {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl AsRef<str> for $id {
            fn as_ref(&self) -> &str {
                self.as_str()
            }
        }

        impl TryFrom<String> for $id {
            type Error = Error;

            fn try_from(text: String) -> Result<Self, Error> {
                text.parse()
            }
        }

        impl From<$id> for String {
            fn from(id: $id) -> Self {
                id.as_str().to_owned()
            }
        }
    )*};
}

reads_and_writes_as_text!(ProjectId, SessionId);

/// The ASCII words of `text` in lower case, joined by `-`, cut between words to fit `longest`.
pub(crate) fn slug(text: &str, longest: usize) -> String {
    let mut slug = String::new();
    for word in text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()) {
        if slug.is_empty() {
            slug.extend(word.chars().take(longest));
        } else if slug.len() + 1 + word.len() <= longest {
            slug.push('-');
            slug.push_str(word);
        } else {
            break;
        }
    }
    slug.to_ascii_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_folder_name_gives_a_valid_id() {
        let long = "x".repeat(200);
        for (folder, id) in [
            (".x", "x"),
            ("a.b", "a-b"),
            ("a b", "a-b"),
            ("é", "project"),
            ("My_App", "my-app"),
            (&long, &long[..36]),
        ] {
            let made = ProjectId::for_folder(folder);
            assert_eq!(made.as_str(), id);
            assert!(made.candidates().take(100).all(|id| id.as_str().parse::<ProjectId>().is_ok()));
        }
    }

    #[test]
    fn a_session_id_has_one_spelling() {
        assert_eq!("my-app-12".parse::<SessionId>().unwrap().project().as_str(), "my-app");
        for bad in ["app", "app-", "-1", "app-01", "app-+1", "../x-1", "App-1"] {
            assert!(bad.parse::<SessionId>().is_err(), "{bad}");
        }
    }

    #[test]
    fn sessions_sort_by_number() {
        assert!("app-2".parse::<SessionId>().unwrap() < "app-10".parse().unwrap());
    }
}
